//! A level of p-multigrid, whose Chebyshev steps are fused with the operator's product.

use super::form::Form;
use super::kernels::Finish;
use super::operator::ElementOperator;
use super::space::Space;
use super::transfer::Transfer;
use crate::error::Result;
use crate::multigrid::{Level, Steps, first_kind, on_iterates};
use crate::operator::Operator;
use crate::precond::chebyshev::{LANCZOS_STEPS, estimate_bound, positive_reciprocals};
use crate::real::Real;
use crate::vector::Vector;

/// Each step overwrites the iterate before the last, so the iterates alternate between `work` and
/// the cycle's `x`. The first is in `work`, and an odd number follow.
struct FusedLevel<T: Real> {
    smoother: Smoother<T>,
    transfer: Transfer<T>,
    work: Vector<T>,
}

struct Smoother<T: Real> {
    operator: ElementOperator<T>,
    reciprocals: Vector<T>,
    weights: Vec<(f64, f64)>,
}

/// With polynomials of this `degree` as the smoother.
pub(super) fn new<'a, T: Real>(
    space: &Space,
    form: &Form,
    coarse: &Space,
    degree: usize,
) -> Result<Level<'a, T>> {
    let operator = ElementOperator::new(space, form)?;
    let reciprocals = positive_reciprocals(&operator.diagonal()?)?;
    let weights = first_kind(degree, estimate_bound(&operator, &reciprocals, LANCZOS_STEPS)?);
    let steps = FusedLevel {
        smoother: Smoother { operator, reciprocals, weights },
        transfer: Transfer::new(space, coarse)?,
        work: Vector::zeros(space.handle(), space.unknowns())?,
    };
    Ok(Level::from_steps(space.handle(), space.unknowns(), coarse.unknowns(), steps))
}

/// The vector with the latest iterate, and the other one.
type Iterates<'v, T> = (&'v mut Vector<T>, &'v mut Vector<T>);

impl<T: Real> Smoother<T> {
    /// Takes the steps from `first` on. Before step 1 lies a zero that is not stored.
    fn smooth<'v>(
        &self,
        first: usize,
        (mut x, mut other): Iterates<'v, T>,
        b: &Vector<T>,
    ) -> Result<Iterates<'v, T>> {
        for (k, &step) in self.weights.iter().enumerate().skip(first) {
            let [own, old, fresh] = on_iterates(step, k == first);
            let finish = Finish::Smooth { b, reciprocals: &self.reciprocals, own, old, fresh };
            self.operator.kernels.run(other, x, finish)?;
            (x, other) = (other, x);
        }
        Ok((x, other))
    }
}

impl<T: Real> Steps<T> for FusedLevel<T> {
    fn descend(&mut self, x: &mut Vector<T>, b: &Vector<T>, coarse_b: &mut Vector<T>) -> Result<()> {
        let Self { smoother, transfer, work } = self;
        work.add_scaled_rows(T::of(smoother.weights[0].1), &smoother.reciprocals, b, T::zero())?;
        let (x, residual) = smoother.smooth(1, (work, x), b)?;
        smoother.operator.residual(residual, x, b)?;
        transfer.restrict(coarse_b, residual)
    }

    fn ascend(&mut self, x: &mut Vector<T>, b: &Vector<T>, coarse_x: &Vector<T>) -> Result<()> {
        let Self { smoother, transfer, work } = self;
        let iterates = if smoother.weights.len().is_multiple_of(2) { (x, work) } else { (work, x) };
        transfer.prolong(iterates.0, coarse_x)?;
        smoother.smooth(0, iterates, b).map(drop)
    }

    fn capturable(&self) -> bool {
        true
    }
}
