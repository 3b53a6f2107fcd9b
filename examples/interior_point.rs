//! An interior-point method for a problem that is not convex, with the inertia correction of Wächter and Biegler.
//!
//! It minimises Σ (x² − 1)² / 4 over x > 0, where each three neighbours must sum to 1.5. A Newton step descends only
//! if the KKT matrix has one negative eigenvalue for each constraint and no more. Where `inertia` says otherwise, the
//! Hessian is shifted and factored again.

use cudirect::{CsrMatrix, Error, Handle, Inertia, SolverControl, SolverDirect, Triangle, Vector};

const CONSTRAINTS: usize = 1000;
const UNKNOWNS: usize = 3 * CONSTRAINTS;
const ORDER: usize = UNKNOWNS + CONSTRAINTS;
const WANTED: Inertia = Inertia { positive: UNKNOWNS, negative: CONSTRAINTS, zero: 0 };

fn main() -> cudirect::Result<()> {
    let handle = Handle::auto()?;
    // The start is feasible, and every step keeps it so.
    let mut x: Vec<f64> = (0..UNKNOWNS).map(|i| [0.55, 0.5, 0.45][i % 3]).collect();
    let mut kkt = CsrMatrix::from_triplets(&handle, (ORDER, ORDER), &lower_triangle(&x, 1.0, 0.0))?;
    let solver = SolverDirect::new(&handle, SolverControl::default(), "LDLT").with_triangle(Triangle::Lower);
    let (mut factors, mut step) = (solver.factor(&kkt)?, Vector::zeros(&handle, ORDER)?);

    let mut corrections = 0;
    for iteration in 0..40 {
        let (barrier, mut shift) = (0.01 * 0.7_f64.powi(iteration), 0.0);
        loop {
            kkt.set_values_from_triplets(&lower_triangle(&x, barrier, shift))?;
            match factors.refactor(&kkt) {
                Ok(()) if factors.inertia() == Some(WANTED) => break,
                Ok(()) | Err(Error::Singular { .. }) => {
                    (shift, corrections) = (f64::max(0.1, 4.0 * shift), corrections + 1)
                }
                Err(other) => return Err(other),
            }
        }
        let descent = x.iter().map(|x| barrier / x - x * (x * x - 1.0)).chain([0.0; CONSTRAINTS]);
        factors.solve(&mut step, &Vector::from_slice(&handle, &descent.collect::<Vec<f64>>())?)?;
        // No unknown goes more than half of the way to its bound.
        let step = step.to_vec()?;
        let length = x.iter().zip(&step).map(|(x, step)| -2.0 * step / x).fold(1.0, f64::max).recip();
        x.iter_mut().zip(step).for_each(|(x, step)| *x += length * step);
    }
    println!("{corrections} corrections of the inertia; the first three unknowns are {:.4?}", &x[..3]);
    assert!(
        corrections > 0 && x[2] < 1e-3 && (x[0] - 0.75).abs() < 1e-3,
        "a minimum, and not the maximum at 0.5"
    );
    Ok(())
}

fn lower_triangle(x: &[f64], barrier: f64, shift: f64) -> Vec<(usize, usize, f64)> {
    let column = |(i, x): (usize, &f64)| {
        [(i, i, 3.0 * x * x - 1.0 + barrier / (x * x) + shift), (UNKNOWNS + i / 3, i, 1.0)]
    };
    x.iter().enumerate().flat_map(column).collect()
}
