//! What every recurrence works on.

use super::scalars::Scalars;
use super::weights::{RowWeights, Weights};
use crate::control::Norm;
use crate::error::{Error, Result, check_square};
use crate::handle::Handle;
use crate::null_space::Projector;
use crate::operator::{Operator, Preconditioner};
use crate::real::{Real, reciprocal_power_of_two};
use crate::vector::Vector;

/// Where GMRES and BiCGStab put the preconditioner `M⁻¹`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[non_exhaustive]
pub enum Side {
    /// They iterate on `M⁻¹A`, and so reduce the preconditioned residual.
    Left,
    /// They iterate on `A M⁻¹`, and so reduce the residual itself.
    #[default]
    Right,
}

/// `A correction = residual`. The user's vectors stay outside, so one graph serves any.
pub(super) struct System<T: Real, A, P> {
    pub(super) parts: Parts<T, A, P>,
    pub(super) correction: Vector<T>,
    pub(super) residual: Vector<T>,
    pub(super) scalars: Scalars,
    /// Of the operator when it was first asked. Kernels trust no later answer.
    pub(super) order: usize,
    /// What stands for `b` if the operator has a null space.
    compatible: Option<Vector<T>>,
}

pub(super) struct Parts<T: Real, A, P> {
    pub(super) operator: A,
    pub(super) preconditioner: P,
    pub(super) side: Side,
    pub(super) work: Vector<T>,
    /// Absent if the rows are alike, or the control does not ask.
    pub(super) weights: Option<RowWeights<T>>,
    projector: Option<Projector>,
}

/// Sizes of one true residual.
#[derive(Clone, Copy)]
pub(super) struct Norms {
    pub(super) plain: f64,
    /// In the control's norm, with an allowance for rounding if the claim is doubtful.
    pub(super) tested: f64,
    /// Of the vector that a recurrence starts from, with the weights that it uses.
    pub(super) start: f64,
    /// With the row weights, if there are any.
    pub(super) weighted: Option<f64>,
}

impl Norms {
    /// The control's norm without the allowance for rounding.
    pub(super) fn shown(self, norm: Norm) -> f64 {
        if norm == Norm::Residual { self.plain } else { self.tested }
    }
}

/// The residual norm that would end a solve, and the one that the recurrence has arrived at.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub(super) target: f64,
    pub(super) expected: f64,
}

impl Claim {
    /// Whether a true residual of this norm meets the target while rounding has left a trace in it.
    fn is_doubtful(self, norm: f64) -> bool {
        norm > 0.0 && norm <= self.target && (norm - self.expected).abs() > 1e-3 * norm
    }
}

impl<T: Real, A: Operator<T>, P: Preconditioner<T>> System<T, A, P> {
    /// Makes sure of room for so many `more` vectors too.
    pub(super) fn new(
        handle: &Handle,
        operator: A,
        preconditioner: P,
        side: Side,
        more: usize,
    ) -> Result<Self> {
        let order = handle.agree(check_square(operator.shape()))?;
        let bytes = (3 + more) as u128 * order as u128 * size_of::<T>() as u128;
        handle.agree(handle.context().require_memory("the vectors of the iteration", bytes))?;
        let zeros = || Vector::zeros(handle, order);
        let parts = Parts { operator, preconditioner, side, work: zeros()?, weights: None, projector: None };
        Ok(Self {
            parts,
            correction: zeros()?,
            residual: zeros()?,
            scalars: Scalars::new(handle)?,
            order,
            compatible: None,
        })
    }

    /// Replaces vectors that the user's operator has swapped for others before it was refused.
    pub(super) fn restore_vectors(&mut self) -> Result<()> {
        for vector in [&mut self.correction, &mut self.residual, &mut self.parts.work] {
            if vector.check("", &self.scalars.handle, self.order).is_err() {
                *vector = Vector::zeros(&self.scalars.handle, self.order)?;
            }
        }
        Ok(())
    }

    /// Takes up the null space that the operator has now.
    pub(super) fn follow_null_space(&mut self) -> Result<()> {
        let Self { parts, correction, residual, compatible, .. } = self;
        (parts.projector, *compatible) = (None, None);
        if let Some(space) = parts.operator.null_space() {
            space.check(correction.handle(), correction.len())?;
            let mut projector = Projector::new(space)?;
            projector.verify(|y, x| parts.operator.apply(y, x), [correction, residual])?;
            (parts.projector, *compatible) = (Some(projector), Some(correction.try_clone()?));
        }
        Ok(())
    }

    /// Takes up the row sizes that the operator has now, if they are `wanted`.
    pub(super) fn follow_row_sizes(&mut self, wanted: bool) -> Result<()> {
        let Parts { operator, weights, work, .. } = &mut self.parts;
        let old = weights.take();
        if wanted {
            *weights = RowWeights::of(operator, work, old)?;
        }
        Ok(())
    }

    /// With a null space: keeps the compatible part of `b` for `measure`, and returns the share of the rest.
    pub(super) fn split(&mut self, b: &Vector<T>, tolerance: f64) -> Result<Option<f64>> {
        let singular = self.parts.projector.as_mut().zip(self.compatible.as_mut());
        let row_sizes = |sizes: &mut Vector<T>| self.parts.operator.row_sizes(sizes);
        singular
            .map(|(projector, compatible)| projector.split(compatible, b, tolerance, &row_sizes))
            .transpose()
    }

    /// Computes `b - A x` anew, with `x` freed of the null space, and leaves in `residual` what a
    /// recurrence starts from.
    pub(super) fn measure(
        &mut self,
        x: &mut Vector<T>,
        b: &Vector<T>,
        norm: Norm,
        claim: Claim,
    ) -> Result<Norms> {
        let Self { parts, residual, correction, compatible, .. } = self;
        let b = compatible.as_ref().unwrap_or(b);
        parts.projector.as_mut().map_or(Ok(()), |projector| projector.solution(x))?;
        parts.operator.accurate_residual(residual, x, b)?;
        // The user's operator may have put another vector in its place.
        correction.check_like("r", residual)?;
        let plain = residual.norm2()?;
        let mut confirmed = plain;
        if norm == Norm::Residual && claim.is_doubtful(plain) {
            // A success must survive the user's own check, whose product is in the working precision.
            parts.operator.residual(&mut parts.work, x, b)?;
            parts.work.axpy(-T::one(), residual)?;
            confirmed += parts.work.norm2()?.min(f64::MAX);
        }
        parts.norms(residual, b, norm, [plain, confirmed])
    }

    /// The same for `x = 0`, which takes no product.
    pub(super) fn measure_rhs(&mut self, b: &Vector<T>, norm: Norm) -> Result<Norms> {
        let b = self.compatible.as_ref().unwrap_or(b);
        self.residual.copy_from(b)?;
        self.parts.norms(&mut self.residual, b, norm, [b.norm2()?; 2])
    }

    /// Turns a solution of the preconditioned system into the correction.
    pub(super) fn unprecondition(&mut self) -> Result<()> {
        if self.parts.side == Side::Right {
            in_use(&self.parts.weights).map_or(Ok(()), |weights| weights.undo(&mut self.correction, None))?;
            let work = self.parts.precondition(&self.correction)?;
            self.correction.copy_from(work)?;
        }
        Ok(())
    }
}

impl<T: Real, A, P: Preconditioner<T>> Parts<T, A, P> {
    /// Leaves `M⁻¹ r` in `work`.
    pub(super) fn precondition(&mut self, r: &Vector<T>) -> Result<&Vector<T>> {
        precondition(&mut self.preconditioner, &mut self.projector, &mut self.work, r)?;
        Ok(&self.work)
    }

    /// Of a `residual` whose 2-norm is known without and with the allowance for rounding.
    fn norms(
        &mut self,
        residual: &mut Vector<T>,
        b: &Vector<T>,
        norm: Norm,
        known: [f64; 2],
    ) -> Result<Norms> {
        let (side, [plain, confirmed]) = (self.side, known);
        self.keep_in_range(residual)?;
        if !plain.is_finite() {
            b.check_finite("b")?;
            return Err(Error::Overflow { what: "the residual" });
        }
        let weighted = self
            .weights
            .as_ref()
            .map(|weights| weights.exact().norm(residual, &mut self.work))
            .transpose()?;
        if plain == 0.0 || (norm, side) == (Norm::Residual, Side::Right) {
            return Ok(Norms { plain, tested: confirmed, start: plain, weighted });
        }

        // A preconditioner in f32 needs a residual near 1.
        let scale = reciprocal_power_of_two::<T>(plain);
        residual.scale(T::of(scale))?;
        let work = self.precondition(residual)?;
        let preconditioned = work.norm2()? / scale;
        let tested = match norm {
            Norm::Residual => confirmed,
            Norm::Preconditioned => preconditioned,
            Norm::Natural => residual.dot(work)?.sqrt() / scale,
        };
        if !preconditioned.is_finite() || tested.is_infinite() {
            return Err(Error::Overflow { what: "the preconditioned residual" });
        } else if preconditioned == 0.0 {
            return Err(Error::Breakdown { cause: "the preconditioner turns the residual into zero" });
        } else if tested.is_nan() || tested == 0.0 {
            return Err(Error::NotPositiveDefinite { what: "the preconditioner", row: None });
        }
        match side {
            Side::Left => residual.axpby(T::of(scale.recip()), work, T::zero())?,
            Side::Right => residual.scale(T::of(scale.recip()))?,
        }
        Ok(Norms { plain, tested, start: if side == Side::Left { preconditioned } else { plain }, weighted })
    }

    /// Removes the rounding errors that no step could remove from a singular operator's residual.
    pub(super) fn keep_in_range(&mut self, r: &mut Vector<T>) -> Result<()> {
        self.projector.as_mut().map_or(Ok(()), |projector| projector.residual(r))
    }
}

impl<T: Real, A: Operator<T>, P: Preconditioner<T>> Parts<T, A, P> {
    /// `y = M⁻¹A x` or `y = A M⁻¹ x`, or the latter as `W A M⁻¹ W⁻¹ x` while row weights are in use.
    pub(super) fn apply(&mut self, y: &mut Vector<T>, x: &Vector<T>) -> Result<()> {
        match self.side {
            Side::Left => {
                self.operator.apply(&mut self.work, x)?;
                x.check_like("y", &self.work)?;
                precondition(&mut self.preconditioner, &mut self.projector, y, &self.work)
            }
            Side::Right => {
                let unweighted = in_use(&self.weights).map(|weights| weights.undo(y, Some(x))).transpose()?;
                self.precondition(if unweighted.is_some() { y } else { x })?;
                self.operator.apply(y, &self.work)?;
                x.check_like("y", y)?;
                self.keep_in_range(y)?;
                in_use(&self.weights).map_or(Ok(()), |weights| weights.apply(y, None))
            }
        }
    }
}

/// The weights that the recurrence works with, once the plain test has passed without the weighted one.
pub(super) fn in_use<T: Real>(weights: &Option<RowWeights<T>>) -> Option<Weights<'_, T>> {
    weights.as_ref().filter(|weights| weights.are_in_use()).map(RowWeights::floored)
}

fn precondition<T: Real>(
    preconditioner: &mut impl Preconditioner<T>,
    projector: &mut Option<Projector>,
    z: &mut Vector<T>,
    r: &Vector<T>,
) -> Result<()> {
    let _span = tracing::trace_span!("precondition").entered();
    preconditioner.apply(z, r)?;
    r.check_like("z", z)?;
    projector.as_mut().map_or(Ok(()), |projector| projector.solution(z))
}
