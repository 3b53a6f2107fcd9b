//! Reads the files of `cudirect solve`, and notes what may not be meant as it stands.

use std::collections::HashSet;
use std::path::Path;

use cudirect::io::{self, Columns, Triplets};
use cudirect::{
    AlgebraicMultigrid, CsrMatrix, Error, Handle, MultiVector, NullSpace, Real, Result, Triangle,
};

use super::options::{Arguments, Half, Null};
use crate::output::remark;

/// How far the rows may outnumber the entries of a matrix with a declared null space.
const MOST_EMPTY_ROWS: usize = 1 << 22;

pub struct System<T: Real> {
    pub a: CsrMatrix<T>,
    /// The shape of the right-hand sides, which `b` holds one after another.
    pub shape: (usize, usize),
    pub b: Vec<T>,
    pub amg: AlgebraicMultigrid,
}

pub fn read<T: Real>(handle: &Handle, arguments: &Arguments) -> Result<System<T>> {
    let mut a = square_matrix(handle, entries(arguments)?, arguments.null_space.is_some())?;
    // Factors solve with the transpose themselves.
    if arguments.transpose && arguments.method.is_iterative() {
        a = a.to_transpose()?;
    }
    let order = a.shape().0;
    let (shape, b) = match arguments.rhs() {
        Some(path) => columns(path, order).map(|b| (b.shape, b.values))?,
        None => ((order, 1), vec![T::one(); order]),
    };
    let vectors = |path: &Path| {
        let Columns { shape, values, .. } = columns::<f64>(path, order)?;
        MultiVector::from_slice(handle, shape, order, &values)
    };
    let amg = AlgebraicMultigrid::new().with_block_size(arguments.block_size.unwrap_or(1));
    let mut amg = arguments.coarse_size.into_iter().fold(amg, AlgebraicMultigrid::with_coarse_size);
    if let Some(path) = &arguments.near_null_space {
        amg = amg.with_near_null_space(&vectors(path)?)?;
    }
    match &arguments.null_space {
        Some(Null::Constant) => a.set_null_space(a.constants()?)?,
        Some(Null::Vectors(path)) => a.set_null_space(NullSpace::from_vectors(&vectors(path)?)?)?,
        None => {}
    }
    Ok(System { a, shape, b, amg })
}

fn entries<T: Real>(arguments: &Arguments) -> Result<Triplets<T>> {
    let triplets = io::read_matrix(&arguments.matrix)?;
    if triplets.has_right_hand_side() && arguments.rhs().is_none() {
        remark("note: b is all ones; to use the one in the matrix's file, give that file to --rhs too");
    }
    match (arguments.triangle, triplets.triangle()) {
        (Some(Half::Lower), _) => triplets.mirrored(Triangle::Lower),
        (Some(Half::Upper), _) => triplets.mirrored(Triangle::Upper),
        (None, found) => {
            if let Some(half) = found.map(|half| if half == Triangle::Lower { "lower" } else { "upper" }) {
                remark(format_args!(
                    "note: the matrix is solved as {half} triangular; if it is half of a symmetric one, give --triangle {half}"
                ));
            }
            Ok(triplets)
        }
    }
}

fn columns<T: Real>(path: &Path, rows: usize) -> Result<Columns<T>> {
    let columns = io::read_columns::<T>(path, rows)?;
    let counts_from =
        |first: usize| (first..).zip(&columns.values[..rows]).all(|(row, value)| value.widen() == row as f64);
    if columns.shape.1 > 1 && rows > 2 && (counts_from(0) || counts_from(1)) {
        remark(format_args!(
            "note: the first column of {} is taken for a vector; if it only numbers the rows, delete it",
            path.display()
        ));
    }
    Ok(columns)
}

fn square_matrix<T: Real>(handle: &Handle, triplets: Triplets<T>, singular: bool) -> Result<CsrMatrix<T>> {
    let (rows, columns) = triplets.shape();
    if rows != columns {
        return Err(Error::NotSquare { rows, columns });
    }
    // Found here, an empty row spares arrays of whatever size the header claims.
    if triplets.nnz() + if singular { MOST_EMPTY_ROWS } else { 0 } < rows {
        let filled: HashSet<usize> = triplets.iter().map(|(row, ..)| row).collect();
        return Err(Error::Singular { row: (0..rows).find(|row| !filled.contains(row)) });
    }
    triplets.to_csr(handle)
}
