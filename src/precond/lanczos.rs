//! An estimate of the largest eigenvalue.

use crate::backend::threads;
use crate::error::{Error, Result};
use crate::operator::Operator;
use crate::real::Real;
use crate::vector::{Map, Vector};

/// The largest Ritz value of `D⁻¹A`, a lower bound. Works on the symmetric `S A S`, where `S² = D⁻¹`.
pub(super) fn largest_eigenvalue<T: Real>(
    a: &dyn Operator<T>,
    reciprocals: &Vector<T>,
    steps: usize,
) -> Result<f64> {
    let (handle, order) = (reciprocals.handle(), reciprocals.len());
    let whole = reciprocals.global_len()?;
    if whole == 0 {
        return Ok(1.0);
    }
    let (mut roots, mut current) = (reciprocals.try_clone()?, Vector::zeros(handle, order)?);
    roots.map(Map::Root)?;
    current.map(Map::Probe)?;
    let mut previous = Vector::zeros(handle, order)?;
    let (mut scaled, mut next) = (previous.try_clone()?, previous.try_clone()?);

    // Each row holds its entry on the diagonal, and the one before it.
    let mut tridiagonal = vec![[0.0; 2]; steps + 1];
    let mut beta = current.norm2()?;
    for (step, row) in tridiagonal[..steps.min(whole)].iter_mut().enumerate() {
        current.scale(T::of(beta.recip()))?;
        scaled.pointwise_product(&roots, &current)?;
        a.apply(&mut next, &scaled)?;
        previous.add_scaled_rows(T::one(), &roots, &next, T::of(-beta))?;
        let alpha = previous.dot(&current)?;
        if !alpha.is_finite() {
            return Err(Error::Overflow { what: "the operator's product" });
        } else if step == 0 && alpha <= 0.0 {
            return Err(Error::NotPositiveDefinite { what: "the operator", row: None });
        }
        *row = [alpha, beta];
        previous.axpy(T::of(-alpha), &current)?;
        std::mem::swap(&mut previous, &mut current);
        beta = current.norm2()?;
        if beta <= T::EPSILON.sqrt() * alpha.abs() {
            break;
        }
    }
    current.handle().agree(threads::prepare_for_products())?;
    let entry = |row: usize, column: usize| tridiagonal[row].get(row - column).copied().unwrap_or(0.0);
    let eigenvalues = cudirect_faer::symmetric_eigenvalues(steps + 1, &entry)
        .ok_or(Error::Overflow { what: "the eigenvalue estimate" })?;
    Ok(eigenvalues.into_iter().fold(0.0, f64::max))
}
