//! One level of a cycle.

use std::fmt;

use crate::error::{Result, check_len, check_square};
use crate::handle::Handle;
use crate::operator::{Operator, Preconditioner};
use crate::real::Real;
use crate::vector::Vector;

/// A level's work in two halves, so that it can fuse kernels within each.
pub(crate) trait Steps<T: Real>: Send {
    /// Smooths `A x = b` from zero, and restricts the residual. The iterate may stay in the level.
    fn descend(&mut self, x: &mut Vector<T>, b: &Vector<T>, coarse_b: &mut Vector<T>) -> Result<()>;

    /// Adds the coarse correction, and smooths again.
    fn ascend(&mut self, x: &mut Vector<T>, b: &Vector<T>, coarse_x: &Vector<T>) -> Result<()>;

    /// The same with `dot[0] = b · x`, where `b` may be rounded to the precision that the level smooths in.
    fn ascend_dot(
        &mut self,
        x: &mut Vector<T>,
        b: &Vector<T>,
        coarse_x: &Vector<T>,
        dot: &mut Vector<f64>,
    ) -> Result<()> {
        self.ascend(x, b, coarse_x)?;
        b.dot_into(x, dot)
    }

    fn capturable(&self) -> bool;
}

/// An operator, its smoother, and the transfers to and from the next coarser level.
/// See [`Multigrid`](crate::Multigrid) for an example.
pub struct Level<'a, T: Real = f64> {
    pub(super) handle: Handle,
    pub(super) order: usize,
    pub(super) coarse_order: usize,
    pub(super) steps: Box<dyn Steps<T> + 'a>,
}

impl<'a, T: Real> Level<'a, T> {
    /// A level from parts, owned or borrowed. The smoother runs before and after the coarse correction.
    pub fn new(
        handle: &Handle,
        operator: impl Operator<T> + Send + 'a,
        smoother: impl Preconditioner<T> + Send + 'a,
        prolongation: impl Operator<T> + Send + 'a,
        restriction: impl Operator<T> + Send + 'a,
    ) -> Result<Self> {
        let order = check_square(operator.shape())?;
        let (rows, coarse_order) = prolongation.shape();
        check_len("a column of the prolongation", order, rows)?;
        check_len("a column of the restriction", coarse_order, restriction.shape().0)?;
        check_len("a row of the restriction", order, restriction.shape().1)?;
        let (residual, correction) = (Vector::zeros(handle, order)?, Vector::zeros(handle, order)?);
        let parts = Parts { operator, smoother, prolongation, restriction, residual, correction };
        Ok(Self::from_steps(handle, order, coarse_order, parts))
    }

    pub(crate) fn from_steps(
        handle: &Handle,
        order: usize,
        coarse_order: usize,
        steps: impl Steps<T> + 'a,
    ) -> Self {
        Self { handle: handle.clone(), order, coarse_order, steps: Box::new(steps) }
    }

    pub(crate) fn into_steps(self) -> Box<dyn Steps<T> + 'a> {
        self.steps
    }
}

impl<T: Real> fmt::Debug for Level<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Level")
            .field("order", &self.order)
            .field("coarse_order", &self.coarse_order)
            .finish_non_exhaustive()
    }
}

struct Parts<T: Real, A, S, P, R> {
    operator: A,
    smoother: S,
    prolongation: P,
    restriction: R,
    residual: Vector<T>,
    correction: Vector<T>,
}

impl<T, A, S, P, R> Steps<T> for Parts<T, A, S, P, R>
where
    T: Real,
    A: Operator<T> + Send,
    S: Preconditioner<T> + Send,
    P: Operator<T> + Send,
    R: Operator<T> + Send,
{
    fn descend(&mut self, x: &mut Vector<T>, b: &Vector<T>, coarse_b: &mut Vector<T>) -> Result<()> {
        self.smoother.apply(x, b)?;
        self.operator.residual(&mut self.residual, x, b)?;
        self.restriction.apply(coarse_b, &self.residual)
    }

    fn ascend(&mut self, x: &mut Vector<T>, b: &Vector<T>, coarse_x: &Vector<T>) -> Result<()> {
        self.prolongation.apply(&mut self.correction, coarse_x)?;
        x.axpy(T::one(), &self.correction)?;
        self.operator.residual(&mut self.residual, x, b)?;
        self.smoother.apply(&mut self.correction, &self.residual)?;
        x.axpy(T::one(), &self.correction)
    }

    fn capturable(&self) -> bool {
        self.operator.capturable()
            && self.smoother.capturable()
            && self.prolongation.capturable()
            && self.restriction.capturable()
    }
}

/// The steps of Chebyshev smoothing, by the polynomial of the first kind on `[bound / 2 degree², bound]`. Each
/// is the first number times the step before, plus the second times `D⁻¹ r`. On sheared meshes, this needs a
/// fifth fewer iterations than the fourth kind.
pub(crate) fn first_kind(degree: usize, bound: f64) -> Vec<(f64, f64)> {
    first_kind_on(degree, [bound / (2 * degree * degree) as f64, bound])
}

/// The same on any interval.
pub(crate) fn first_kind_on(degree: usize, [least, bound]: [f64; 2]) -> Vec<(f64, f64)> {
    let (centre, radius) = ((bound + least) / 2.0, (bound - least) / 2.0);
    let (mut weights, mut ratio) = (vec![(0.0, 1.0 / centre)], radius / centre);
    for _ in 1..degree {
        let next = 1.0 / (2.0 * centre / radius - ratio);
        weights.push((next * ratio, 2.0 * next / radius));
        ratio = next;
    }
    weights
}

/// One of those steps as the factors of the iterate, of the one before it, and of `D⁻¹ r`. Where a run of
/// steps `starts`, the one before is not stored.
pub(crate) fn on_iterates<T: Real>((kept, fresh): (f64, f64), starts: bool) -> [T; 3] {
    let own = T::of(1.0 + kept);
    [own, if starts { T::zero() } else { T::one() - own }, T::of(fresh)]
}
