//! One step of preconditioned CG, and the vectors it works on.

use super::recurrence::{self, Progress, Scalars, merged};
use crate::backend::{Buffer, Iteration, Loop};
use crate::error::Result;
use crate::handle::Handle;
use crate::operator::{Operator, Preconditioner};
use crate::real::Real;
use crate::vector::Vector;

/// Gets the diagonal of a preconditioner that CG merges.
pub(super) type Factors<T, P> = fn(&P) -> Option<&Vector<T>>;

/// Solves `A correction = residual`. The user's vectors stay outside, so one graph serves any.
pub(super) struct CgIteration<T: Real, A, P> {
    pub(super) operator: A,
    pub(super) preconditioner: P,
    pub(super) correction: Vector<T>,
    pub(super) residual: Vector<T>,
    pub(super) scalars: Scalars,
    direction: Vector<T>,
    /// First the preconditioned residual, then the operator times the direction.
    work: Vector<T>,
    merged: Option<Factors<T, P>>,
}

impl<T: Real, A: Operator<T>, P: Preconditioner<T>> CgIteration<T, A, P> {
    pub(super) fn new(
        handle: &Handle,
        order: usize,
        operator: A,
        preconditioner: P,
        merged: Option<Factors<T, P>>,
    ) -> Result<Self> {
        handle.context().require_memory("the vectors of CG", 4 * order as u128 * size_of::<T>() as u128)?;
        Ok(Self {
            operator,
            preconditioner,
            correction: Vector::zeros(handle, order)?,
            residual: Vector::zeros(handle, order)?,
            scalars: Scalars::new(handle)?,
            direction: Vector::zeros(handle, order)?,
            work: Vector::zeros(handle, order)?,
            merged,
        })
    }

    pub(super) fn record(&mut self) -> Result<Loop> {
        let handle = self.residual.handle().clone();
        let capturable = self.operator.capturable() && self.preconditioner.capturable();
        Loop::new(handle.context(), self, capturable)
    }

    /// Reads where the steps ended, and takes the last one if merged CG has only measured it.
    pub(super) fn end_batch(&mut self) -> Result<Progress> {
        let progress = self.scalars.progress()?;
        if progress.alpha != 0.0 {
            self.correction.axpy(T::of(progress.alpha), &self.direction)?;
            self.residual.axpy(T::of(-progress.alpha), &self.work)?;
        }
        Ok(progress)
    }
}

impl<T: Real, A: Operator<T>, P: Preconditioner<T>> Iteration for CgIteration<T, A, P> {
    fn step(&mut self) -> Result<()> {
        let Self { operator, preconditioner, correction, residual, scalars, direction, work, merged } = self;
        if let Some(factors) = merged.map(|factors| factors(preconditioner)) {
            merged::update([correction, residual, direction], work, factors, scalars)?;
            operator.apply(work, direction)?;
            return merged::measure([residual, direction, work], factors, scalars);
        }
        preconditioner.apply(work, residual)?;
        residual.dot_into(work, &mut scalars.rz)?;
        recurrence::turn(direction, work, scalars)?;
        operator.apply_dot(work, direction, &mut scalars.pq)?;
        recurrence::advance(correction, residual, direction, work, scalars)
    }

    fn running(&self) -> &Buffer<f64> {
        &self.scalars.running
    }
}
