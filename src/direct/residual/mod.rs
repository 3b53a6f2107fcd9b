//! The residual in twice the working precision, and the componentwise backward error.

mod cpu;
mod cuda;

use crate::backend::Target;
use crate::csr::CsrMatrix;
use crate::error::Result;
use crate::real::Real;
use crate::vector::Vector;

/// A system and an answer to judge. All vectors have the order of `a`.
pub(super) struct Trial<'a, T: Real> {
    pub(super) a: &'a CsrMatrix<T>,
    pub(super) x: &'a Vector<T>,
    pub(super) b: &'a Vector<T>,
    /// The factors that scale the rows and columns of `a` near 1.
    pub(super) rows: &'a Vector<T>,
    pub(super) columns: &'a Vector<T>,
}

/// Sets `r = b - A x` and returns the largest `|r| / (|A| |x| + |b|)` of any row, which is not
/// finite after an overflow.
pub(super) fn backward_error<T: Real>(r: &mut Vector<T>, trial: &Trial<T>) -> Result<f64> {
    // Where b and the true x are zero, rounding noise would be measured against itself. Such a row
    // is measured against one rounding of the largest scaled entry of x instead.
    let floor = T::EPSILON * trial.x.largest_ratio(trial.columns)?;
    match trial.a.handle().enter()? {
        Target::Cpu(_) => Ok(cpu::backward_error(r.buffer.host_mut(), trial, floor)),
        Target::Cuda(call) => cuda::backward_error(&call, &mut r.buffer, trial, floor),
    }
}
