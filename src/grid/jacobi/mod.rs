//! Jacobi's iteration for the 7-point Laplacian.

mod cpu;
mod cuda;

use std::ops::Range;

use super::weights::check_size;
use crate::backend::{Buffer, Target};
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::real::Real;
use crate::vector::Vector;

/// Sweeps `u = (west + east + south + north + below + above + source) / 6` over a box, summed in that order.
///
/// The outer layer of the box holds the boundary values and never changes. For `-Δu = f` at spacing
/// `h`, the source is `h² f`. Both kinds of source give the same bits.
///
/// ```
/// use cudirect::{Handle, Vector, grid::JacobiSweeps};
///
/// let handle = Handle::auto()?;
/// let mut u = Vector::zeros(&handle, 27)?;
/// JacobiSweeps::with_block_source(&handle, [3; 3], [1..2, 1..2, 1..2], 12.0)?.run(&mut u, 10)?;
/// assert_eq!(u.to_vec()?[13], 2.0);
/// # Ok::<(), cudirect::Error>(())
/// ```
#[derive(Debug)]
pub struct JacobiSweeps<T: Real = f64> {
    size: [usize; 3],
    source: Source<T>,
    spare: Vector<T>,
}

/// `value` in the block, unless there is a stored one.
#[derive(Debug)]
struct Source<T: Real> {
    stored: Option<Vector<T>>,
    block: [Range<usize>; 3],
    value: T,
}

impl<T: Real> JacobiSweeps<T> {
    /// With a source for each point, x fastest. Each sweep is one pass over memory.
    pub fn with_stored_source(size: [usize; 3], source: Vector<T>) -> Result<Self> {
        let handle = source.handle().clone();
        source.check("the source", &handle, check_size(size)?)?;
        source.check_finite("the source")?;
        Self::new(&handle, size, Source { stored: Some(source), block: Default::default(), value: T::zero() })
    }

    /// With a source of `value` in one block of points, and of zero elsewhere. A GPU then takes several
    /// sweeps in each pass over memory.
    pub fn with_block_source(
        handle: &Handle,
        size: [usize; 3],
        block: [Range<usize>; 3],
        value: T,
    ) -> Result<Self> {
        if !value.is_finite() {
            return Err(Error::NotFinite { what: "the source", row: None });
        }
        let block = [0, 1, 2].map(|axis| block[axis].start.min(size[axis])..block[axis].end.min(size[axis]));
        Self::new(handle, size, Source { stored: None, block, value })
    }

    fn new(handle: &Handle, size: [usize; 3], source: Source<T>) -> Result<Self> {
        Ok(Self { size, source, spare: Vector::zeros(handle, check_size(size)?)? })
    }

    /// How many sweeps share one pass over memory. Those that a run has left over take a pass each.
    pub fn sweeps_per_pass(&self) -> Result<usize> {
        match self.spare.handle().enter()? {
            Target::Cuda(call) if self.source.stored.is_none() => Ok(cuda::shape::<T>(&call)?[0]),
            _ => Ok(1),
        }
    }

    /// Enqueues exactly so many sweeps, with no test of convergence.
    pub fn run(&mut self, u: &mut Vector<T>, sweeps: usize) -> Result<()> {
        self.spare.check_like("u", u)?;
        let _span = tracing::debug_span!("jacobi sweeps", sweeps).entered();
        let (handle, mut left, mut in_spare) = (u.handle().clone(), sweeps, false);
        while left > 0 {
            let (from, to) = if in_spare { (&self.spare, &mut *u) } else { (&*u, &mut self.spare) };
            left -= pass(&handle, self.size, &self.source, &mut to.buffer, &from.buffer, left)?;
            in_spare = !in_spare;
        }
        if in_spare { u.copy_from(&self.spare) } else { Ok(()) }
    }
}

/// Takes up to `most` sweeps, and tells how many.
fn pass<T: Real>(
    handle: &Handle,
    size: [usize; 3],
    source: &Source<T>,
    to: &mut Buffer<T>,
    from: &Buffer<T>,
    most: usize,
) -> Result<usize> {
    match handle.enter()? {
        Target::Cpu(_) => Ok(cpu::pass(size, source, to.host_mut(), from.host())),
        Target::Cuda(call) => cuda::pass(&call, size, source, to, from, most),
    }
}
