//! What every recurrence works on.

use super::scalars::Scalars;
use crate::control::Norm;
use crate::error::{Error, Result, check_square};
use crate::handle::Handle;
use crate::operator::{Operator, Preconditioner};
use crate::real::{Real, reciprocal_power_of_two};
use crate::vector::Vector;

/// Where GMRES and BiCGStab put the preconditioner `M⁻¹`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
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
}

pub(super) struct Parts<T: Real, A, P> {
    pub(super) operator: A,
    pub(super) preconditioner: P,
    pub(super) side: Side,
    pub(super) work: Vector<T>,
}

/// Sizes of one true residual.
#[derive(Clone, Copy)]
pub(super) struct Norms {
    pub(super) plain: f64,
    /// In the control's norm.
    pub(super) tested: f64,
    /// Of the vector that a recurrence starts from.
    pub(super) start: f64,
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
        let order = check_square(operator.shape())?;
        let bytes = (3 + more) as u128 * order as u128 * size_of::<T>() as u128;
        handle.context().require_memory("the vectors of the iteration", bytes)?;
        let zeros = || Vector::zeros(handle, order);
        let parts = Parts { operator, preconditioner, side, work: zeros()? };
        Ok(Self { parts, correction: zeros()?, residual: zeros()?, scalars: Scalars::new(handle)? })
    }

    /// Computes `b - A x` anew, and leaves in `residual` what a recurrence starts from.
    pub(super) fn measure(&mut self, x: &Vector<T>, b: &Vector<T>, norm: Norm) -> Result<Norms> {
        let Self { parts: Parts { operator, preconditioner, side, work }, residual, correction, .. } = self;
        operator.accurate_residual(residual, x, b)?;
        // The user's operator may have put another vector in its place.
        correction.check_like("r", residual)?;
        let plain = residual.norm2()?;
        if !plain.is_finite() {
            b.check_finite("b")?;
            return Err(Error::Overflow { what: "the residual" });
        } else if plain == 0.0 || (norm, *side) == (Norm::Residual, Side::Right) {
            return Ok(Norms { plain, tested: plain, start: plain });
        }

        // A preconditioner in f32 needs a residual near 1.
        let scale = reciprocal_power_of_two::<T>(plain);
        residual.scale(T::of(scale))?;
        precondition(preconditioner, work, residual)?;
        let preconditioned = work.norm2()? / scale;
        let tested = match norm {
            Norm::Residual => plain,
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
        Ok(Norms { plain, tested, start: if *side == Side::Left { preconditioned } else { plain } })
    }

    /// Turns a solution of the preconditioned system into the correction.
    pub(super) fn unprecondition(&mut self) -> Result<()> {
        let Parts { preconditioner, side, work, .. } = &mut self.parts;
        if *side == Side::Right {
            precondition(preconditioner, work, &self.correction)?;
            self.correction.copy_from(work)?;
        }
        Ok(())
    }
}

impl<T: Real, A: Operator<T>, P: Preconditioner<T>> Parts<T, A, P> {
    /// `y = M⁻¹A x` or `y = A M⁻¹ x`.
    pub(super) fn apply(&mut self, y: &mut Vector<T>, x: &Vector<T>) -> Result<()> {
        let Self { operator, preconditioner, side, work } = self;
        match side {
            Side::Left => operator.apply(work, x).and_then(|()| precondition(preconditioner, y, work))?,
            Side::Right => precondition(preconditioner, work, x).and_then(|()| operator.apply(y, work))?,
        }
        x.check_like("y", y)
    }
}

pub(super) fn precondition<T: Real>(
    preconditioner: &mut impl Preconditioner<T>,
    z: &mut Vector<T>,
    r: &Vector<T>,
) -> Result<()> {
    let _span = tracing::trace_span!("precondition").entered();
    preconditioner.apply(z, r)?;
    r.check_like("z", z)
}
