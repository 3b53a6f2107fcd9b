//! Newton's method for the Allen-Cahn energy on a square, with one analysis for all steps.
//!
//! The energy is ½ uᵀ K u + Σ (u² − 1)² / 4, where K is a multiple of the 5-point Laplacian. Near
//! u = 0 its Hessian K + diag(3u² − 1) is indefinite. `refactor` then says so and keeps the analysis,
//! and the step is tried again with a shifted diagonal.

use cudirect::{CsrMatrix, Error, Handle, Operator, SolverControl, SolverDirect, Vector};

const EDGE: usize = 60;
const ORDER: usize = EDGE * EDGE;

fn main() -> cudirect::Result<()> {
    let handle = Handle::auto()?;
    let stiffness = CsrMatrix::from_triplets(&handle, (ORDER, ORDER), &laplacian())?;
    let (entries, mut hessian) = (stiffness.to_triplets()?, stiffness.try_clone()?);
    let analysis = SolverDirect::new(&handle, SolverControl::default(), "Cholesky").analyse(&hessian)?;
    println!("{} entries in L, {} bytes on {handle}", analysis.factor_nnz(), analysis.device_bytes());
    let mut factors = analysis.factor(&hessian)?;

    let mut u = Vector::from_slice(&handle, &[0.1; ORDER])?;
    let (mut gradient, mut step) = (Vector::zeros(&handle, ORDER)?, Vector::zeros(&handle, ORDER)?);
    let mut refusals = 0;
    for iteration in 0..50 {
        let now: Vec<f64> = u.to_vec()?;
        let reaction: Vec<f64> = now.iter().map(|u| u * (u * u - 1.0)).collect();
        stiffness.apply(&mut gradient, &u)?;
        gradient.axpy(1.0, &Vector::from_slice(&handle, &reaction)?)?;
        let norm = gradient.norm2()?;
        if norm < 1e-10 {
            println!(
                "converged after {iteration} steps and {refusals} refusals; the mean of u is {:.6}",
                u.mean()?
            );
            assert!(refusals > 0 && u.mean()? > 0.5, "the minimum, and not the saddle at zero");
            return Ok(());
        }

        let mut shift = 0.0;
        loop {
            let value = |&(i, j, value): &(usize, usize, f64)| {
                if i == j { value + 3.0 * now[i] * now[i] - 1.0 + shift } else { value }
            };
            hessian.set_values(&entries.iter().map(value).collect::<Vec<f64>>())?;
            match factors.refactor(&hessian) {
                Ok(()) => break,
                Err(error @ (Error::NotPositiveDefinite { .. } | Error::Singular { .. })) => {
                    println!("  with shift {shift}, {error}");
                    (shift, refusals) = (f64::max(0.5, 3.0 * shift), refusals + 1);
                }
                Err(other) => return Err(other),
            }
        }
        println!("step {iteration}: gradient {norm:.2e}, shift {shift}");
        factors.solve(&mut step, &gradient)?;
        u.axpy(-1.0, &step)?;
    }
    Err(Error::External("Newton's method did not converge".into()))
}

/// Twice the 5-point Laplacian, with u = 0 around the square.
fn laplacian() -> Vec<(usize, usize, f64)> {
    let mut entries: Vec<_> = (0..ORDER).map(|i| (i, i, 8.0)).collect();
    let across = (0..ORDER).filter(|i| i % EDGE > 0).map(|i| (i, i - 1));
    for (i, j) in across.chain((EDGE..ORDER).map(|i| (i, i - EDGE))) {
        entries.extend([(i, j, -2.0), (j, i, -2.0)]);
    }
    entries
}
