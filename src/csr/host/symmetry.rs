//! Checks symmetry up to rounding, and completes a matrix that stores one triangle.

use super::{HostMatrix, entries, row, transpose};
use crate::error::{Error, Result, check_index};
use crate::real::Real;

/// The half in which a symmetric matrix is stored, with its diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Triangle {
    /// No entry lies right of the diagonal.
    Lower,
    /// No entry lies left of the diagonal.
    Upper,
}

/// Assembly sums the two triangles in different orders, which leaves them a few roundings apart.
pub(crate) const ROUNDINGS: f64 = 100.0;

/// `diagonal` is the geometric mean of the two diagonal entries.
pub(crate) fn agree<T: Real>(value: f64, mirrored: f64, diagonal: f64) -> bool {
    // An entry that cancelled to nearly nothing has the errors of its larger terms.
    (value - mirrored).abs() <= ROUNDINGS * T::EPSILON * value.abs().max(mirrored.abs()).max(diagonal)
}

/// Fails with the first pair of entries that differ by more than rounding.
pub(crate) fn check<T: Real>(a: &HostMatrix<T>) -> Result<()> {
    let at = |i: usize, j: usize| a.get(i, j).map_or(0.0, |value| value.widen());
    let roots: Vec<f64> = (0..a.rows()).map(|i| at(i, i).abs().sqrt()).collect();
    for (row, column, value) in entries(a) {
        let (value, mirrored) = (value.widen(), at(column, row));
        if !agree::<T>(value, mirrored, roots[row] * roots[column]) {
            return Err(Error::NotSymmetric { row, column, value, mirrored });
        }
    }
    Ok(())
}

/// With the diagonal.
pub(crate) fn lower_triangle<V: Copy>(a: &HostMatrix<V>) -> HostMatrix<V> {
    let (mut offsets, mut kept) = (vec![0], (Vec::new(), Vec::new()));
    for i in 0..a.rows() {
        kept.extend(row(a, i).take_while(|&(j, _)| j <= i).map(|(j, value)| (j as u32, value)));
        offsets.push(kept.0.len() as u32);
    }
    HostMatrix::new(a.shape(), offsets, kept.0, kept.1)
}

/// The symmetric matrix with the one triangle that `a` stores.
pub(crate) fn from_triangle<V: Copy + Default>(a: &HostMatrix<V>) -> Result<HostMatrix<V>> {
    let positions = || entries(a).map(|(i, j, _)| (i, j));
    let mirrored = transpose(a);
    let (lower, upper) = match (positions().find(|(i, j)| i > j), positions().find(|(i, j)| i < j)) {
        (Some((i, j)), Some((k, l))) => {
            return Err(Error::InvalidMatrix(format!(
                "one triangle is expected, but ({i}, {j}) and ({k}, {l}) are both stored"
            )));
        }
        (_, None) => (a, &mirrored),
        (None, _) => (&mirrored, a),
    };
    check_index("the number of entries", (a.nnz() + positions().filter(|(i, j)| i != j).count()) as u128)?;
    let (mut offsets, mut whole) = (vec![0], (Vec::new(), Vec::new()));
    for i in 0..a.rows() {
        let both = row(lower, i).chain(row(upper, i).filter(|&(j, _)| j > i));
        whole.extend(both.map(|(j, value)| (j as u32, value)));
        offsets.push(whole.0.len() as u32);
    }
    Ok(HostMatrix::new(a.shape(), offsets, whole.0, whole.1))
}
