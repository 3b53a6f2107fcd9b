//! `cudirect bench direct --batch`.

use cudirect::{CsrMatrix, MultiVector, Report, Result, Scalar, SolverDirect};
use serde_json::{Value, json};

use super::direct::sines;
use super::measure::{copy_bandwidth, median, per_call};
use crate::clock::time;

pub fn figures<T: Scalar>(solver: &SolverDirect, a: &CsrMatrix<T>, members: usize) -> Result<Value> {
    let (handle, order, values) = (a.handle(), a.shape().0, variations(a, members)?);
    let (mut batch, first_seconds) = time(handle, || solver.factor_batch(&a.pattern(), &values))?;
    let ((), factor_seconds) = median(|| time(handle, || batch.refactor(&values)))?;
    let (mut x, mut b) =
        (MultiVector::zeros(handle, (order, members))?, MultiVector::zeros(handle, (order, members))?);
    let column = sines(order);
    (0..members).try_for_each(|member| b.column_mut(member)?.copy_from_slice(&column))?;
    let apply_seconds = per_call(handle, || batch.apply(&mut x, &b))?;
    let ((), solve_seconds) = median(|| time(handle, || batch.solve(&mut x, &b)))?;
    let reports = Vec::from_iter((0..members).filter_map(|member| batch.report(member)?.ok()));
    let worst = |figure: fn(&Report) -> Option<f64>| reports.iter().filter_map(figure).reduce(f64::max);
    Ok(json!({
        "solver": solver.method()?.name(),
        "members": members,
        "alone": batch.alone().count(),
        "first_factor_seconds": first_seconds,
        "factor_seconds": factor_seconds,
        "apply_seconds": apply_seconds,
        "solve_seconds": solve_seconds,
        "factor_bytes": batch.factor_bytes(),
        "floor_share": batch.factor_bytes() as f64 / copy_bandwidth(handle)? / apply_seconds,
        "backward_error": worst(|report| report.backward_error),
    }))
}

/// Each member is `D A D` with its own `D` between 0.5 and 2, and with up to a quarter added to each entry of its
/// diagonal. That keeps a matrix symmetric, and definite.
fn variations<T: Scalar>(a: &CsrMatrix<T>, members: usize) -> Result<MultiVector<T>> {
    let (triplets, mut values) = (a.to_triplets()?, MultiVector::zeros(a.handle(), (a.nnz(), members))?);
    for member in 0..members {
        let waves = Vec::from_iter((0..a.shape().0).map(|i| (((member + 1) * (i + 1)) as f64).sin()));
        let (scales, weight) = (Vec::from_iter(waves.iter().map(|wave| wave.exp2())), |i: usize| {
            1.0 + (7.0 * waves[i]).sin().powi(2) / 4.0
        });
        let vary = |&(i, j, value): &(usize, usize, T)| {
            value * T::of(scales[i] * scales[j] * if i == j { weight(i) } else { 1.0 })
        };
        values.column_mut(member)?.copy_from_slice(&Vec::from_iter(triplets.iter().map(vary)))?;
    }
    Ok(values)
}
