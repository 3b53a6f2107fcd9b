//! A mode of a membrane near a given eigenvalue, by inverse iteration with `A − σ I`.
//!
//! The inertia at the first shift counts the modes below it. Later shifts are Rayleigh quotients, which make the matrix
//! singular to working precision: that is the point of the method, so the solver is told to accept it.

use cudirect::grid::{Stencil, StencilOperator};
use cudirect::{CsrMatrix, Handle, Operator, SolverControl, SolverDirect, Vector};

const SIZE: [usize; 3] = [47, 30, 1];
const ORDER: usize = SIZE[0] * SIZE[1];
const TARGET: f64 = 2.5;

fn main() -> cudirect::Result<()> {
    let handle = Handle::auto()?;
    let a = StencilOperator::new(&handle, SIZE, Stencil::seven_point())?.to_csr()?;
    let identity =
        CsrMatrix::from_triplets(&handle, a.shape(), &Vec::from_iter((0..ORDER).map(|i| (i, i, 1.0))))?;
    let solver = SolverDirect::new(&handle, SolverControl::default(), "LDLT").with_nearly_singular(true);
    let mut factors = solver.factor(&a.plus(-TARGET, &identity)?)?;
    if let Some(inertia) = factors.inertia() {
        println!("{} eigenvalues lie below {TARGET}", inertia.negative);
    }

    let mut x = Vector::from_slice(&handle, &Vec::from_iter((0..ORDER).map(|i| ((i * i) as f64).sin())))?;
    let (mut y, mut eigenvalue) = (Vector::zeros(&handle, ORDER)?, TARGET);
    for step in 0..14 {
        // The fixed shift picks the mode, and the moving one then converges cubically.
        if step >= 10 {
            factors.refactor(&a.plus(-eigenvalue, &identity)?)?;
        }
        factors.solve(&mut y, &x)?;
        x.axpby(1.0 / y.norm2()?, &y, 0.0)?;
        a.apply(&mut y, &x)?;
        eigenvalue = x.dot(&y)?;
    }
    y.axpy(-eigenvalue, &x)?;
    println!("the eigenvalue {eigenvalue:.15} leaves a residual of {:.1e}", y.norm2()?);
    assert!(y.norm2()? < 1e-12 && (eigenvalue - TARGET).abs() < 0.02);
    Ok(())
}
