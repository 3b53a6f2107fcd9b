//! An estimate of the largest eigenvalue.

use crate::backend::threads;
use crate::error::{Error, Result};
use crate::real::Real;
use crate::vector::{Map, Vector};

/// Writes the product of an operator with its second argument to its first.
pub(crate) type Apply<'a, T> = &'a mut dyn FnMut(&mut Vector<T>, &Vector<T>) -> Result<()>;

/// The largest Ritz value of `B A`, a lower bound. `B` is positive definite, and about as large as the `reciprocals` of
/// the diagonal of `A`. The vectors are orthogonal in its inner product, and are left with their norms `β`.
pub(super) fn largest_eigenvalue<T: Real>(
    [a, b]: [Apply<T>; 2],
    reciprocals: &Vector<T>,
    steps: usize,
) -> Result<f64> {
    let (handle, order) = (reciprocals.handle(), reciprocals.len());
    let whole = reciprocals.global_len()?;
    if whole == 0 {
        return Ok(1.0);
    }
    let (mut scaled, mut current) = (reciprocals.try_clone()?, Vector::zeros(handle, order)?);
    scaled.map(Map::Root)?;
    scaled.map(Map::Reciprocal)?;
    current.map(Map::Probe)?;
    current.pointwise_scale(&scaled)?;
    let (mut previous, mut product) = (Vector::zeros(handle, order)?, Vector::zeros(handle, order)?);

    // Each row holds its entry on the diagonal, and the one before it.
    let mut tridiagonal = vec![[0.0; 2]; steps + 1];
    let [mut alpha, mut last_beta] = [0.0_f64, 1.0];
    for (step, row) in tridiagonal[..steps.min(whole)].iter_mut().enumerate() {
        b(&mut scaled, &current)?;
        let beta = scaled.dot(&current)?.abs().sqrt();
        if step > 0 && beta <= T::EPSILON.sqrt() * alpha.abs() {
            break;
        }
        a(&mut product, &scaled)?;
        previous.axpby(T::of(beta.recip()), &product, T::of(-beta / last_beta))?;
        alpha = previous.dot(&scaled)? / beta;
        if !alpha.is_finite() {
            return Err(Error::Overflow { what: "the operator's product" });
        } else if step == 0 && alpha <= 0.0 {
            return Err(Error::NotPositiveDefinite { what: "the operator", row: None });
        }
        (*row, last_beta) = ([alpha, beta], beta);
        previous.axpy(T::of(-alpha / beta), &current)?;
        std::mem::swap(&mut previous, &mut current);
    }
    current.handle().agree(threads::prepare_for_products())?;
    let entry = |row: usize, column: usize| tridiagonal[row].get(row - column).copied().unwrap_or(0.0);
    let eigenvalues = cudirect_faer::symmetric_eigenvalues(steps + 1, &entry)
        .ok_or(Error::Overflow { what: "the eigenvalue estimate" })?;
    Ok(eigenvalues.into_iter().fold(0.0, f64::max))
}
