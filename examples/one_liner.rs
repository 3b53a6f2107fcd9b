//! Solves a tridiagonal system in one call.

use cudirect::{CsrMatrix, Handle, Result, SolverControl, SolverDirect, Vector};

fn main() -> Result<()> {
    let handle = Handle::auto()?;
    let n = 30;
    let mut triplets: Vec<_> = (0..n).map(|i| (i, i, 4.0)).collect();
    triplets.extend((1..n).flat_map(|i| [(i, i - 1, -1.0), (i - 1, i, -1.0)]));
    let a = CsrMatrix::from_triplets(&handle, (n, n), &triplets)?;
    let b = Vector::from_slice(&handle, &vec![1.0; n])?;
    let mut x = Vector::zeros(&handle, n)?;
    let control = SolverControl::new(100, 1e-12);

    let report = SolverDirect::new(handle, control, "LU_dense").solve(&a, &mut x, &b)?;

    println!("x[0] = {:.12} on {}, residual {:.1e}", x.to_vec()?[0], x.handle(), report.residual_norm);
    Ok(())
}
