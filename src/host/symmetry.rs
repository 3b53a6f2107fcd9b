//! Checks symmetry up to rounding, and makes it exact.

use super::{HostMatrix, entries, transpose, validate};
use crate::error::{Error, Result};
use crate::real::Real;

/// Assembly sums the two triangles in different orders, which leaves them a few roundings apart.
const ROUNDINGS: f64 = 100.0;

/// Fails with the first pair of entries that differ by more than rounding.
pub(crate) fn check<T: Real>(a: &HostMatrix<T>) -> Result<()> {
    let at = |i: usize, j: usize| a.get(i, j).map_or(0.0, |value| value.widen());
    let roots: Vec<f64> = (0..a.rows()).map(|i| at(i, i).abs().sqrt()).collect();
    for (row, column, value) in entries(a) {
        let (value, mirrored) = (value.widen(), at(column, row));
        // An entry that cancelled to nearly nothing has the errors of its larger terms.
        let size = value.abs().max(mirrored.abs()).max(roots[row] * roots[column]);
        if (value - mirrored).abs() > ROUNDINGS * T::EPSILON * size {
            return Err(Error::NotSymmetric { row, column, value, mirrored });
        }
    }
    Ok(())
}

/// The symmetric matrix with the lower triangle of `a`. Its pattern does not depend on the values.
pub(crate) fn mirror_lower<T: Real>(a: &HostMatrix<T>) -> Result<HostMatrix<T>> {
    let lower = entries(a).filter(|(i, j, _)| i >= j);
    let upper = entries(a).filter(|(i, j, _)| i > j).map(|(i, j, value)| (j, i, value));
    validate::from_triplets(a.shape(), &lower.chain(upper).collect::<Vec<_>>())
}

/// The symmetric matrix with the one triangle that `a` stores.
pub(crate) fn from_triangle<T: Real>(a: &HostMatrix<T>) -> Result<HostMatrix<T>> {
    match (entries(a).find(|(i, j, _)| i > j), entries(a).find(|(i, j, _)| i < j)) {
        (Some((i, j, _)), Some((k, l, _))) => Err(Error::InvalidMatrix(format!(
            "one triangle is expected, but ({i}, {j}) and ({k}, {l}) are both stored"
        ))),
        (_, None) => mirror_lower(a),
        (None, _) => mirror_lower(&transpose(a)),
    }
}
