//! The explicit inverse. Triangular solves wait on each row; a product reads at full bandwidth.

use super::scaled::ScaledFactors;
use crate::backend::Target;
use crate::backend::cuda::{Grid, kernels};
use crate::error::Result;
use crate::handle::Handle;
use crate::scalar::Scalar;
use crate::vector::Vector;

kernels! {
    source!("inverse.cu"), [scalar = T];
    fn set_diagonal(n: usize, square: &Out<T>, diagonal: &In<T>);
    fn multiply_one | multiply_many(n: usize, columns: usize, x: &Out<T>, inverse: &In<T>, b: &In<T>);
}

pub(super) struct Inverse<T: Scalar> {
    order: usize,
    /// Row after row.
    values: Vector<T>,
}

impl<T: Scalar> Inverse<T> {
    pub(super) fn zeros(handle: &Handle, order: usize) -> Result<Self> {
        Ok(Self { order, values: Vector::zeros(handle, order * order)? })
    }

    pub(super) fn compute(&mut self, factors: &mut ScaledFactors<T>) -> Result<()> {
        let ScaledFactors { engine, scaling, .. } = factors;
        if engine.invert(&mut self.values, scaling)? {
            return Ok(());
        }
        // Solving with `Aᵀ` for each row keeps `X A - I` small, and so the error of `X b`.
        self.set_diagonal(&scaling.columns)?;
        engine.solve(&mut self.values, true)?;
        self.values.scale_rows(&scaling.rows)
    }

    /// Enqueues `x = A⁻¹ b` for each column. Both hold the same number of whole columns.
    pub(super) fn apply(&self, x: &mut Vector<T>, b: &Vector<T>) -> Result<()> {
        let (order, columns, inverse) = (self.order, b.len() / self.order, &self.values.buffer);
        match self.values.handle().enter()? {
            Target::Cpu(_) => T::dense_product(order, x.buffer.host_mut(), inverse.host(), b.buffer.host()),
            Target::Cuda(call) => {
                let multiply = if columns == 1 { kernel::multiply_one } else { kernel::multiply_many };
                let warps = if columns == 1 { order } else { order.div_ceil(2) * columns.div_ceil(4) };
                let (x, inverse, b) = (call.write(&mut x.buffer), call.read(inverse), call.read(&b.buffer));
                // SAFETY: `inverse` holds order² numbers, and `x` and `b` each hold `columns` columns.
                unsafe { multiply(&call, Grid::Threads(32 * warps), order, columns, &x, &inverse, &b) }?;
            }
        }
        Ok(())
    }

    /// Overwrites the values with a diagonal matrix.
    fn set_diagonal(&mut self, diagonal: &Vector<T>) -> Result<()> {
        self.values.fill(T::zero())?;
        let (order, square) = (self.order, &mut self.values.buffer);
        match diagonal.handle().enter()? {
            Target::Cpu(_) => {
                let entries = square.host_mut().iter_mut().step_by(order + 1);
                entries.zip(diagonal.buffer.host()).for_each(|(entry, &value)| *entry = value);
            }
            // SAFETY: `square` holds order² numbers, and `diagonal` has that order.
            Target::Cuda(call) => unsafe {
                kernel::set_diagonal(
                    &call,
                    Grid::Threads(order),
                    order,
                    &call.write(square),
                    &call.read(&diagonal.buffer),
                )?;
            },
        }
        Ok(())
    }
}
