//! `cudirect bench direct --complement` and `--inverse-diagonal`, each beside the factorisation that it is made of.

use cudirect::{CsrMatrix, Error, Ordering, Result, Scalar, SolverDirect, Vector};
use serde_json::{Value, json};

use super::measure::median;
use crate::clock::time;

pub fn complement<T: Scalar>(solver: &SolverDirect, a: &CsrMatrix<T>, kept: usize) -> Result<Value> {
    let (handle, order) = (a.handle(), a.shape().0);
    let too_many =
        || Error::InvalidArgument(format!("--complement {kept} is more than the {order} unknowns"));
    let interior = order.checked_sub(kept).ok_or_else(too_many)?;
    let (mut schur, first_seconds) = time(handle, || solver.schur(a, &Vec::from_iter(interior..order)))?;
    let ((), complement_seconds) = median(|| time(handle, || schur.refactor(a)))?;
    drop(schur);

    let mut block = a.to_triplets()?;
    block.retain(|&(i, j, _)| i.max(j) < interior);
    let mut permutation =
        solver.analyse(&CsrMatrix::from_triplets(handle, (interior, interior), &block)?)?.permutation();
    permutation.extend(interior..order);
    let mut factors = solver.clone().with_ordering(Ordering::Given(permutation)).factor(a)?;
    let ((), factor_seconds) = median(|| time(handle, || factors.refactor(a)))?;
    Ok(json!({
        "solver": factors.method().name(),
        "kept": kept,
        "first_complement_seconds": first_seconds,
        "complement_seconds": complement_seconds,
        "factor_seconds": factor_seconds,
        "factorisations": complement_seconds / factor_seconds,
    }))
}

pub fn inverse_diagonal<T: Scalar>(solver: &SolverDirect, a: &CsrMatrix<T>) -> Result<Value> {
    let (handle, mut factors) = (a.handle(), solver.factor(a)?);
    let ((), factor_seconds) = median(|| time(handle, || factors.refactor(a)))?;
    let mut diagonal = Vector::zeros(handle, a.shape().0)?;
    let (_, first_seconds) = time(handle, || factors.inverse_diagonal(&mut diagonal))?;
    let (error, inverse_seconds) = median(|| time(handle, || factors.inverse_diagonal(&mut diagonal)))?;
    Ok(json!({
        "solver": factors.method().name(),
        "first_inverse_seconds": first_seconds,
        "inverse_seconds": inverse_seconds,
        "factor_seconds": factor_seconds,
        "factorisations": inverse_seconds / factor_seconds,
        "error_estimate": error,
    }))
}
