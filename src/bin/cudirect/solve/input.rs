//! Reads the files of `cudirect solve`, and notes what may not be meant as it stands.

use std::collections::HashSet;
use std::path::Path;

use cudirect::io::{self, Columns, Triplets};
use cudirect::{
    AlgebraicMultigrid, CsrMatrix, Error, Handle, MultiVector, NullSpace, Result, Scalar, Symmetry, Triangle,
};

use super::field::Field;
use super::options::{Arguments, Half, Method, Mirror, Null};
use crate::output::note;

/// How far the rows may outnumber the entries of a matrix with a declared null space.
const MOST_EMPTY_ROWS: usize = 1 << 22;

/// Right-hand sides, one after another. Only those of a real matrix can have another type than it.
pub enum Rhs<T: Field> {
    Alike(Vec<T>),
    Complex(Vec<T::Complex>),
}

pub struct System<T: Field> {
    pub a: CsrMatrix<T>,
    /// That of the right-hand sides.
    pub shape: (usize, usize),
    pub b: Rhs<T>,
    pub amg: AlgebraicMultigrid,
}

pub fn system<T: Field>(handle: &Handle, triplets: Triplets<T>, arguments: &Arguments) -> Result<System<T>> {
    let mut a = square_matrix(handle, triplets, arguments.null_space.is_some())?;
    // Factors solve with the transpose themselves.
    if arguments.method.is_iterative() && (arguments.transpose || arguments.adjoint) {
        a = if arguments.adjoint { a.to_adjoint() } else { a.to_transpose() }?;
    }
    let order = a.shape().0;
    let (shape, b) = match arguments.rhs().map(|path| columns::<T::Complex>(path, order)).transpose()? {
        Some(b) if b.is_complex && !T::IS_COMPLEX => (b.shape, Rhs::Complex(b.values)),
        Some(b) => {
            (b.shape, Rhs::Alike(b.values.iter().map(|value| T::from_complex(value.to_complex())).collect()))
        }
        None => ((order, 1), Rhs::Alike(vec![T::one(); order])),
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
        Some(Null::Constant) => T::set_null_space(&mut a, &CsrMatrix::constants)?,
        Some(Null::Vectors(path)) => {
            T::set_null_space(&mut a, &|_| NullSpace::from_vectors(&vectors(path)?))?
        }
        None => {}
    }
    Ok(System { a, shape, b, amg })
}

pub fn entries<T: Scalar>(arguments: &Arguments) -> Result<Triplets<T>> {
    let triplets = io::read_matrix(&arguments.matrix)?;
    if triplets.has_right_hand_side() && arguments.rhs().is_none() {
        note("b is all ones; to use the one in the matrix's file, give that file to --rhs too");
    }
    let triangle = arguments.triangle.map(|half| match half {
        Half::Lower => Triangle::Lower,
        Half::Upper => Triangle::Upper,
    });
    let is_definite = matches!(arguments.method, Method::Cholesky | Method::Cg);
    match (triangle, arguments.symmetry.or(is_definite.then_some(Mirror::Hermitian))) {
        (Some(half), Some(Mirror::Symmetric)) => triplets.mirrored_as(half, Symmetry::Symmetric),
        (Some(half), Some(Mirror::Hermitian)) => triplets.mirrored_as(half, Symmetry::Hermitian),
        (Some(half), None) => triplets.mirrored(half).inspect_err(|error| {
            if matches!(error, Error::InvalidArgument(_)) {
                note("give --symmetry symmetric or --symmetry hermitian");
            }
        }),
        (None, _) => {
            if let Some(half) =
                triplets.triangle().map(|half| if half == Triangle::Lower { "lower" } else { "upper" })
            {
                note(format_args!(
                    "the matrix is solved as {half} triangular; if it is half of a symmetric one, give --triangle {half}"
                ));
            }
            Ok(triplets)
        }
    }
}

fn columns<T: Scalar>(path: &Path, rows: usize) -> Result<Columns<T>> {
    let columns = io::read_columns::<T>(path, rows)?;
    let counts_from = |first: usize| {
        (first..).zip(&columns.values[..rows]).all(|(row, value)| value.to_complex() == (row as f64).into())
    };
    if columns.shape.1 > 1 && rows > 2 && (counts_from(0) || counts_from(1)) {
        note(format_args!(
            "the first column of {} is taken for a vector; if it only numbers the rows, delete it",
            path.display()
        ));
    }
    Ok(columns)
}

fn square_matrix<T: Scalar>(handle: &Handle, triplets: Triplets<T>, singular: bool) -> Result<CsrMatrix<T>> {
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
