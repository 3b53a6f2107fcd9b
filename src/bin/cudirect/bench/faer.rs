//! faer on the host as its users call it, with the data already there.

use cudirect::{CsrMatrix, Error, Handle, Result, Vector};
use faer::linalg::solvers::Solve;
use faer::sparse::{SparseColMat, Triplet};
use faer::{Col, Par, Side};

use super::direct::Timing;
use super::measure::{median, per_call};
use crate::clock::time;

pub fn dense_lu(a: &CsrMatrix, b: &Vector) -> Result<Timing> {
    let dense = on_host(a)?.to_dense();
    measure("faer dense LU", b, || Ok(dense.partial_piv_lu()))
}

pub fn sparse_cholesky(a: &CsrMatrix, b: &Vector) -> Result<Timing> {
    let sparse = on_host(a)?;
    measure("faer sparse Cholesky", b, || sparse.sp_cholesky(Side::Lower).map_err(failed))
}

/// Takes the better of one thread and all, since small systems lose time to threads.
fn measure<F: Solve<f64>>(
    solver: &'static str,
    b: &Vector,
    factor: impl Fn() -> Result<F>,
) -> Result<Timing> {
    let (host, source) = (Handle::cpu(), Col::from_iter(b.to_vec()?));
    let mut x = source.clone();
    let (mut factor_seconds, mut apply_seconds) = (f64::INFINITY, f64::INFINITY);
    // One thread needs too long to factor the large ones, and never wins there.
    let factor_alone = b.len() <= 2500;
    for threads in [Par::Seq, Par::rayon(0)] {
        faer::set_global_parallelism(if factor_alone { threads } else { Par::rayon(0) });
        let (factors, seconds) = median(|| time(&host, &factor))?;
        factor_seconds = factor_seconds.min(seconds);
        faer::set_global_parallelism(threads);
        apply_seconds = apply_seconds.min(per_call(&host, || {
            x.copy_from(&source);
            factors.solve_in_place(&mut x);
            Ok(())
        })?);
    }
    let x = Vector::from_slice(b.handle(), &x.iter().copied().collect::<Vec<_>>())?;
    Ok(Timing::new(solver, Some(factor_seconds), apply_seconds, x))
}

fn on_host(a: &CsrMatrix) -> Result<SparseColMat<usize, f64>> {
    let entries: Vec<_> =
        a.to_triplets()?.into_iter().map(|(row, column, value)| Triplet::new(row, column, value)).collect();
    SparseColMat::try_new_from_triplets(a.shape().0, a.shape().1, &entries).map_err(failed)
}

fn failed(error: impl std::fmt::Debug) -> Error {
    Error::Device(format!("faer failed: {error:?}"))
}
