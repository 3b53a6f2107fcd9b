//! Scales rows and columns by powers of two, so that units do not pass for ill-conditioning.

use super::{HostMatrix, balance, entries, row};
use crate::error::{Error, Result};
use crate::real::{Real, reciprocal_power_of_two};

/// `matrix = diag(rows) A diag(columns)`.
pub(crate) struct Scaled<T> {
    pub(crate) matrix: HostMatrix<T>,
    pub(crate) rows: Vec<T>,
    pub(crate) columns: Vec<T>,
}

/// Brings the largest entry of each row, then of each column, near 1.
pub(crate) fn general<T: Real>(a: &HostMatrix<T>) -> Result<Scaled<T>> {
    let rows = (0..a.rows()).map(|i| row_size(a, i).map(reciprocal::<T>)).collect::<Result<Vec<T>>>()?;
    fit_columns(a, rows)
}

/// Like [`general`], but blind to the units of the unknowns, where that lets a large column hide
/// the rest of its rows. It is the second choice, as tiny entries pull on it as much as large ones.
pub(crate) fn unit_free<T: Real>(a: &HostMatrix<T>) -> Result<Scaled<T>> {
    let columns = balance::column_exponents(a);
    let size =
        |i| row(a, i).map(|(j, value)| value.widen().abs().log2() + columns[j]).fold(f64::MIN, f64::max);
    fit_columns(a, (0..a.rows()).map(|i| reciprocal(size(i).exp2())).collect())
}

fn fit_columns<T: Real>(a: &HostMatrix<T>, rows: Vec<T>) -> Result<Scaled<T>> {
    let mut sizes = vec![0.0_f64; a.cols()];
    for (i, j, value) in entries(a) {
        sizes[j] = sizes[j].max((rows[i].widen() * value.widen()).abs());
    }
    if sizes.contains(&0.0) {
        return Err(Error::Singular { row: None });
    }
    Ok(apply(a, rows, sizes.into_iter().map(reciprocal).collect()))
}

/// Brings the diagonal near 1 and keeps symmetry.
pub(crate) fn symmetric<T: Real>(a: &HostMatrix<T>) -> Result<Scaled<T>> {
    let factor = |i: usize| match a.get(i, i) {
        Some(diagonal) if *diagonal > T::zero() => Ok(reciprocal(diagonal.widen().sqrt())),
        _ => row_size(a, i).and(Err(Error::NotPositiveDefinite { what: "the matrix", row: Some(i) })),
    };
    let factors = (0..a.rows()).map(factor).collect::<Result<Vec<T>>>()?;
    Ok(apply(a, factors.clone(), factors))
}

fn row_size<T: Real>(a: &HostMatrix<T>, i: usize) -> Result<f64> {
    let size = row(a, i).map(|(_, value)| value.widen().abs()).fold(0.0, f64::max);
    if size > 0.0 { Ok(size) } else { Err(Error::Singular { row: Some(i) }) }
}

fn reciprocal<T: Real>(size: f64) -> T {
    T::of(reciprocal_power_of_two::<T>(size))
}

fn apply<T: Real>(a: &HostMatrix<T>, rows: Vec<T>, columns: Vec<T>) -> Scaled<T> {
    let mut matrix = a.clone();
    for (scaled, (i, j, value)) in matrix.data_mut().iter_mut().zip(entries(a)) {
        *scaled = T::of(rows[i].widen() * value.widen() * columns[j].widen());
    }
    Scaled { matrix, rows, columns }
}
