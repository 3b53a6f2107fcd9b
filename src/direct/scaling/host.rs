//! Scales rows and columns by powers of two, so that units do not pass for ill-conditioning.

use cudirect_faer::{Compressed, Pattern};

use crate::csr::host::{HostMatrix, entries, row};
use crate::error::{Error, Result};
use crate::real::reciprocal_power_of_two;
use crate::scalar::{Number, Scalar};

/// The scaled matrix is `diag(rows) A diag(columns)`.
pub(crate) struct Scales<T> {
    pub(crate) rows: Vec<T>,
    pub(crate) columns: Vec<T>,
}

impl<T: Scalar> Scales<T> {
    /// The scaled matrix in the precision `U`, with one more factor on its diagonal.
    pub(crate) fn apply<U: Scalar>(&self, a: HostMatrix<T>, diagonal: f64) -> HostMatrix<U> {
        let scaled =
            |(i, j, value)| self.entry(i, j, value).times(if i == j { diagonal } else { 1.0 }).convert();
        let (shape, values) = (a.shape(), entries(&a).map(scaled).collect());
        let (offsets, indices, _) = a.into_raw_storage();
        HostMatrix::new(shape, offsets, indices, values)
    }

    /// The 1-norm of the scaled matrix.
    pub(crate) fn norm(&self, a: &HostMatrix<T>) -> f64 {
        let mut sums = vec![0.0; a.cols()];
        entries(a).for_each(|(i, j, value)| sums[j] += self.entry(i, j, value).magnitude());
        sums.into_iter().fold(0.0, f64::max)
    }

    fn entry(&self, i: usize, j: usize, value: T) -> T::Wide {
        value.widen() * self.rows[i].real_part() * self.columns[j].real_part()
    }
}

/// Brings the largest entry of each row, then of each column, near 1.
pub(crate) fn general<T: Scalar>(a: &HostMatrix<T>) -> Result<Scales<T>> {
    let rows = (0..a.rows()).map(|i| row_size(a, i).map(reciprocal::<T>)).collect::<Result<Vec<T>>>()?;
    fit_columns(a, rows)
}

/// Like [`general`], but after Curtis and Reid's column scaling, so that the units of the unknowns do not matter and
/// one large column cannot decide the scales of its rows. It is the second choice, as it weighs tiny entries like large
/// ones.
pub(crate) fn unit_free<T: Scalar>(a: &HostMatrix<T>) -> Result<Scales<T>> {
    let (offsets, values) =
        (a.proper_indptr(), Vec::from_iter(a.data().iter().map(|value| value.magnitude())));
    let pattern = Pattern { offsets: &offsets, indices: a.indices() };
    let columns = cudirect_analysis::column_exponents(Compressed { pattern, values: &values }, 200);
    let size = |i| row(a, i).map(|(j, value)| value.magnitude().log2() + columns[j]).fold(f64::MIN, f64::max);
    fit_columns(a, (0..a.rows()).map(|i| reciprocal(size(i).exp2())).collect())
}

fn fit_columns<T: Scalar>(a: &HostMatrix<T>, rows: Vec<T>) -> Result<Scales<T>> {
    let mut sizes = vec![0.0_f64; a.cols()];
    for (i, j, value) in entries(a) {
        sizes[j] = sizes[j].max(rows[i].real_part() * value.magnitude());
    }
    if sizes.contains(&0.0) {
        return Err(Error::Singular { row: None });
    }
    Ok(Scales { rows, columns: sizes.into_iter().map(reciprocal).collect() })
}

/// Brings the diagonal near 1 and keeps symmetry.
pub(crate) fn symmetric<T: Scalar>(a: &HostMatrix<T>) -> Result<Scales<T>> {
    let factor = |i: usize| match a.get(i, i) {
        Some(diagonal) if diagonal.real_part() > 0.0 => Ok(reciprocal(diagonal.real_part().sqrt())),
        _ => row_size(a, i).and(Err(Error::NotPositiveDefinite { what: "the matrix", row: Some(i) })),
    };
    let factors = (0..a.rows()).map(factor).collect::<Result<Vec<T>>>()?;
    Ok(Scales { rows: factors.clone(), columns: factors })
}

/// Fails if an entry is more than `dominance` times the geometric mean of its diagonal entries.
pub(crate) fn check_dominance<T: Scalar>(a: &HostMatrix<T>, dominance: f64) -> Result<()> {
    let roots: Vec<f64> =
        (0..a.rows()).map(|i| a.get(i, i).map_or(0.0, |entry| entry.real_part().sqrt())).collect();
    match entries(a).any(|(i, j, value)| value.magnitude() > dominance * roots[i] * roots[j]) {
        true => Err(Error::NotPositiveDefinite { what: "the matrix", row: None }),
        false => Ok(()),
    }
}

fn row_size<T: Scalar>(a: &HostMatrix<T>, i: usize) -> Result<f64> {
    let size = row(a, i).map(|(_, value)| value.magnitude()).fold(0.0, f64::max);
    if size > 0.0 { Ok(size) } else { Err(Error::Singular { row: Some(i) }) }
}

fn reciprocal<T: Scalar>(size: f64) -> T {
    T::of(reciprocal_power_of_two::<T>(size))
}
