//! The explicit inverse. Triangular solves wait on each row; a product reads at full bandwidth.

mod cpu;
mod cuda;

use super::scaled::ScaledFactors;
use crate::backend::Target;
use crate::error::Result;
use crate::handle::Handle;
use crate::real::Real;
use crate::vector::Vector;

pub(super) struct Inverse<T: Real> {
    order: usize,
    /// Row after row.
    values: Vector<T>,
}

impl<T: Real> Inverse<T> {
    pub(super) fn zeros(handle: &Handle, order: usize) -> Result<Self> {
        Ok(Self { order, values: Vector::zeros(handle, order * order)? })
    }

    pub(super) fn compute(&mut self, factors: &mut ScaledFactors<T>) -> Result<()> {
        factors.engine.invert(&mut self.values, &factors.scaling)
    }

    /// Enqueues `x = A⁻¹ b` for each column. Both hold the same number of whole columns.
    pub(super) fn apply(&self, x: &mut Vector<T>, b: &Vector<T>) -> Result<()> {
        let (order, inverse) = (self.order, &self.values.buffer);
        match self.values.handle().enter()? {
            Target::Cpu(_) => cpu::multiply(order, x.buffer.host_mut(), inverse.host(), b.buffer.host()),
            Target::Cuda(call) => cuda::multiply(&call, order, &mut x.buffer, inverse, &b.buffer)?,
        }
        Ok(())
    }
}

/// Makes `square` a diagonal matrix.
pub(super) fn set_diagonal<T: Real>(square: &mut Vector<T>, diagonal: &Vector<T>) -> Result<()> {
    square.fill(T::zero())?;
    match diagonal.handle().enter()? {
        Target::Cpu(_) => cpu::set_diagonal(square.buffer.host_mut(), diagonal.buffer.host()),
        Target::Cuda(call) => cuda::set_diagonal(&call, &mut square.buffer, &diagonal.buffer)?,
    }
    Ok(())
}
