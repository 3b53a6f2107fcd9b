//! faer on the host as its users call it, with the data already there.

use cudirect::{CsrMatrix, Error, Handle, Result, Vector};
use cudirect_faer::peer::{Matrix, set_threaded};

use super::direct::Timing;
use super::measure::{median, per_call};
use crate::clock::time;

pub fn dense_lu(a: &CsrMatrix, b: &Vector) -> Result<Timing> {
    measure("faer dense LU", &Matrix::new(b.len(), &a.to_triplets()?, true).map_err(failed)?, b)
}

pub fn sparse_cholesky(a: &CsrMatrix, b: &Vector) -> Result<Timing> {
    measure("faer sparse Cholesky", &Matrix::new(b.len(), &a.to_triplets()?, false).map_err(failed)?, b)
}

/// Takes the better of one thread and all, since small systems lose time to threads.
fn measure(solver: &'static str, a: &Matrix, b: &Vector) -> Result<Timing> {
    let (host, source) = (Handle::cpu(), b.to_vec()?);
    let mut x = source.clone();
    let (mut factor_seconds, mut apply_seconds) = (f64::INFINITY, f64::INFINITY);
    // One thread needs too long to factor the large ones, and never wins there.
    let is_large = b.len() > 2500;
    for threaded in [false, true] {
        set_threaded(threaded || is_large);
        let (factors, seconds) = median(|| time(&host, || a.factor().map_err(failed)))?;
        factor_seconds = factor_seconds.min(seconds);
        set_threaded(threaded);
        apply_seconds = apply_seconds.min(per_call(&host, || {
            x.copy_from_slice(&source);
            factors.solve(&mut x);
            Ok(())
        })?);
    }
    Ok(Timing::new(solver, Some(factor_seconds), apply_seconds, Vector::from_slice(b.handle(), &x)?))
}

fn failed(cause: String) -> Error {
    Error::Device(format!("faer failed: {cause}"))
}
