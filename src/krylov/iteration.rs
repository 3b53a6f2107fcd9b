//! One step of preconditioned CG, and the vectors it works on.

use super::recurrence::{self, Scalars};
use crate::backend::{Buffer, Iteration, Loop};
use crate::error::Result;
use crate::handle::Handle;
use crate::operator::{Operator, Preconditioner};
use crate::real::Real;
use crate::vector::Vector;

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
}

impl<T: Real, A: Operator<T>, P: Preconditioner<T>> CgIteration<T, A, P> {
    pub(super) fn new(handle: &Handle, order: usize, operator: A, preconditioner: P) -> Result<Self> {
        handle.context().require_memory("the vectors of CG", 4 * order as u128 * size_of::<T>() as u128)?;
        Ok(Self {
            operator,
            preconditioner,
            correction: Vector::zeros(handle, order)?,
            residual: Vector::zeros(handle, order)?,
            scalars: Scalars::new(handle)?,
            direction: Vector::zeros(handle, order)?,
            work: Vector::zeros(handle, order)?,
        })
    }

    pub(super) fn record(&mut self) -> Result<Loop> {
        let handle = self.residual.handle().clone();
        let capturable = self.operator.capturable() && self.preconditioner.capturable();
        Loop::new(handle.context(), self, capturable)
    }
}

impl<T: Real, A: Operator<T>, P: Preconditioner<T>> Iteration for CgIteration<T, A, P> {
    fn step(&mut self) -> Result<()> {
        let Self { operator, preconditioner, correction, residual, scalars, direction, work } = self;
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
