//! The explicit inverse. Triangular solves wait on each row; a product reads at full bandwidth.

mod cpu;
mod cuda;

use super::scaled::ScaledFactors;
use crate::backend::Target;
use crate::error::Result;
use crate::real::Real;
use crate::vector::Vector;

pub(super) struct Inverse<T: Real> {
    order: usize,
    /// Row after row.
    values: Vector<T>,
}

impl<T: Real> Inverse<T> {
    /// Solves with `Aᵀ` for each row. That keeps `X A - I` small, and so the error of `X b`.
    pub(super) fn new(factors: &mut ScaledFactors<T>) -> Result<Self> {
        let (diagonal, order) = (&factors.columns, factors.columns.len());
        let mut values = Vector::zeros(diagonal.handle(), order * order)?;
        match diagonal.handle().enter()? {
            Target::Cpu(_) => cpu::set_diagonal(values.buffer.host_mut(), diagonal.buffer.host()),
            Target::Cuda(call) => cuda::set_diagonal(&call, &mut values.buffer, &diagonal.buffer)?,
        }
        factors.engine.solve(&mut values, true)?;
        values.scale_rows(&factors.rows)?;
        Ok(Self { order, values })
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
