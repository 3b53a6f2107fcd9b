//! The variances of a Gaussian field, before and after some of its points are measured.
//!
//! The field has a Matérn covariance: its precision matrix is Q = (κ² + K)², where K is the 5-point Laplacian. A
//! measurement with the variance σ² adds 1 / σ² to the diagonal of Q. The variances are the diagonal of Q⁻¹.

use cudirect::{CsrMatrix, Handle, SolverControl, SolverDirect, Vector};

const EDGE: usize = 100;
const ORDER: usize = EDGE * EDGE;
const KAPPA: f64 = 0.2;
const NOISE: f64 = 0.01;

fn main() -> cudirect::Result<()> {
    let handle = Handle::auto()?;
    let root = CsrMatrix::from_triplets(&handle, (ORDER, ORDER), &shifted_laplacian())?;
    let prior = root.times(&root)?;
    let mut factors = SolverDirect::new(&handle, SolverControl::default(), "Cholesky").factor(&prior)?;
    let (mut variances, centre) = (Vector::zeros(&handle, ORDER)?, ORDER / 2 + EDGE / 2);
    let error = factors.inverse_diagonal(&mut variances)?;
    // Far from the edges, a continuous field would have this variance.
    let (before, continuous) =
        (variances.to_vec()?[centre], 1.0 / (4.0 * std::f64::consts::PI * KAPPA * KAPPA));
    println!("at the centre: {before:.4} beside {continuous:.4}, within {error:.0e} on {handle}");
    assert!((before / continuous - 1.0).abs() < 0.05);

    let sensors = (0..ORDER).filter(|point| point % 10 == 0 && (point / EDGE).is_multiple_of(10));
    let measured =
        CsrMatrix::from_triplets(&handle, (ORDER, ORDER), &Vec::from_iter(sensors.map(|i| (i, i, 1.0))))?;
    factors.refactor(&prior.plus(1.0 / NOISE, &measured)?)?;
    factors.inverse_diagonal(&mut variances)?;
    let after = variances.to_vec()?;
    let (at_sensor, between) = (after[centre], after[centre + 5 * EDGE + 5]);
    println!("with a sensor at every tenth point: {at_sensor:.4} at one, and {between:.4} between four");
    assert!(at_sensor < NOISE && at_sensor < between && between < before);
    Ok(())
}

/// κ² + K, with zero around the square.
fn shifted_laplacian() -> Vec<(usize, usize, f64)> {
    let across = (0..ORDER).filter(|i| i % EDGE > 0).map(|i| (i, i - 1));
    let links =
        across.chain((EDGE..ORDER).map(|i| (i, i - EDGE))).flat_map(|(i, j)| [(i, j, -1.0), (j, i, -1.0)]);
    links.chain((0..ORDER).map(|i| (i, i, 4.0 + KAPPA * KAPPA))).collect()
}
