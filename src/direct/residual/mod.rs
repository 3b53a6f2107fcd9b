//! One step of refinement: the corrected answer, its residual in twice the precision of f64, and their sizes.

mod cpu;
mod cuda;

use crate::backend::{Buffer, Target};
use crate::csr::CsrMatrix;
use crate::error::Result;
use crate::real::Real;
use crate::vector::Vector;

/// How many numbers `Sizes` has.
pub(super) const SIZES: usize = 6;

/// A system and the answer so far. All vectors have the order of `a`.
pub(super) struct Trial<'a, T: Real> {
    pub(super) a: &'a CsrMatrix<T>,
    /// `None` for zero.
    pub(super) start: Option<&'a Vector<T>>,
    pub(super) b: &'a Vector<T>,
    /// The factors that scale the rows and columns of `a` near 1.
    pub(super) rows: &'a Vector<T>,
    pub(super) columns: &'a Vector<T>,
}

/// Largest magnitudes, in the order of residual.cu. After an overflow they are not finite.
#[derive(Clone, Copy, Default)]
pub(super) struct Sizes {
    pub(super) correction: f64,
    pub(super) x: f64,
    /// In the units of the scaled system, as `scaled_residual` is.
    pub(super) scaled_x: f64,
    /// `|r| / (|A| |x| + |b|)`. Where b and the true x are zero, rounding noise would be measured against itself, so
    /// a row without a source is measured against at least one rounding of the largest scaled entry of x.
    pub(super) backward_error: f64,
    /// The same with that floor under every row.
    pub(super) floored_backward_error: f64,
    pub(super) scaled_residual: f64,
}

/// Turns the correction in `x` into the next answer, and sets `r = b - A x`. `scratch` has room for the sizes.
pub(super) fn step<T: Real>(
    [x, r]: [&mut Vector<T>; 2],
    trial: &Trial<T>,
    scratch: &mut Buffer<f64>,
) -> Result<Sizes> {
    let mut sizes = [0.0; SIZES];
    match trial.a.handle().enter()? {
        Target::Cpu(_) => sizes = cpu::step(x.buffer.host_mut(), r.buffer.host_mut(), trial),
        Target::Cuda(call) => {
            cuda::step(&call, &mut x.buffer, &mut r.buffer, trial, scratch)?;
            scratch.download(&mut sizes)?;
        }
    }
    let [correction, x, scaled_x, backward_error, floored_backward_error, scaled_residual] = sizes;
    Ok(Sizes { correction, x, scaled_x, backward_error, floored_backward_error, scaled_residual })
}
