//! The sensitivity of a sensor to the wind, by one adjoint solve with the factors of the forward problem.
//!
//! A source of smoke lies in a square, and `A(w) u = f` is its diffusion and convection at wind speed w. The sensor
//! reads `J = u[SENSOR]`. With `Aᵀ λ = ∂J/∂u`, the derivative is `dJ/dw = −λ · (dA/dw) u`.

use cudirect::{CsrMatrix, Handle, Operator, SolverControl, SolverDirect, Vector};

const EDGE: usize = 80;
const ORDER: usize = EDGE * EDGE;
const SOURCE: usize = 40 * EDGE + 10;
const SENSOR: usize = 45 * EDGE + 60;

fn main() -> cudirect::Result<()> {
    let handle = Handle::auto()?;
    let matrix =
        |diffusion, wind| CsrMatrix::from_triplets(&handle, (ORDER, ORDER), &transport(diffusion, wind));
    let spike = |at| Vector::from_slice(&handle, &Vec::from_iter((0..ORDER).map(|i| f64::from(i == at))));
    let vector = || Vector::zeros(&handle, ORDER);
    let (mut u, mut adjoint, mut change) = (vector()?, vector()?, vector()?);

    let mut factors =
        SolverDirect::new(&handle, SolverControl::default(), "LU").factor(&matrix(1.0, 0.5)?)?;
    factors.solve(&mut u, &spike(SOURCE)?)?;
    factors.solve_transpose(&mut adjoint, &spike(SENSOR)?)?;
    matrix(0.0, 1.0)?.apply(&mut change, &u)?;
    let (reading, derivative) = (u.to_vec()?[SENSOR], -adjoint.dot(&change)?);

    // A difference quotient needs another factorisation for each parameter.
    factors.refactor(&matrix(1.0, 0.5 + 1e-7)?)?;
    factors.solve(&mut u, &spike(SOURCE)?)?;
    let quotient = (u.to_vec()?[SENSOR] - reading) / 1e-7;
    println!("the sensor reads {reading:.6}; dJ/dw is {derivative:.6}, and by differences {quotient:.6}");
    assert!((derivative / quotient - 1.0).abs() < 1e-5);
    Ok(())
}

/// Five points, with upwind differences for a wind along the rows.
fn transport(diffusion: f64, wind: f64) -> Vec<(usize, usize, f64)> {
    let mut entries: Vec<_> = (0..ORDER).map(|i| (i, i, 4.0 * diffusion + wind)).collect();
    for i in (0..ORDER).filter(|i| i % EDGE > 0) {
        entries.extend([(i, i - 1, -diffusion - wind), (i - 1, i, -diffusion)]);
    }
    entries.extend((EDGE..ORDER).flat_map(|i| [(i, i - EDGE, -diffusion), (i - EDGE, i, -diffusion)]));
    entries
}
