//! One step of CG, plain or merged.
//!
//! Merged CG measures a step at the end of one iteration and takes it at the start of the next, so
//! that one pass finds every sum. The residual's norm after it is predicted from those sums.

use super::{cpu, cuda};
use crate::backend::{Buffer, Target};
use crate::control::Norm;
use crate::error::Result;
use crate::handle::Handle;
use crate::krylov::scalars::{OWN, Progress, Scalars};
use crate::krylov::symmetry;
use crate::krylov::system::{Parts, System};
use crate::krylov::weights::{RowWeights, Weights};
use crate::operator::{Operator, Preconditioner};
use crate::real::Real;
use crate::vector::{Vector, span};

// Places in the state; cg.cu has the same list.
/// 0 before the first step, which has no direction to follow.
pub(super) const PREVIOUS_RZ: usize = OWN;
/// Of merged CG: the length of the step that is counted but not yet taken, and the turn after it.
pub(super) const ALPHA: usize = OWN + 1;
pub(super) const BETA: usize = OWN + 2;

/// Gets the diagonal of a preconditioner that CG merges.
pub(super) type Scales<T, P> = fn(&P) -> Option<&Vector<T>>;

/// The system's work vector holds first the preconditioned residual `z`, then `q = A p`.
pub(in crate::krylov) struct Cg<T: Real, P> {
    direction: Vector<T>,
    sums: Sums,
    merged: Option<Scales<T, P>>,
    norm: Norm,
}

pub(super) struct Sums {
    pub(super) rz: Vector<f64>,
    pub(super) pq: Vector<f64>,
}

impl<T: Real, P: Preconditioner<T>> Cg<T, P> {
    pub(super) fn new(handle: &Handle, order: usize, merged: Option<Scales<T, P>>) -> Result<Self> {
        let sums = Sums { rz: Vector::zeros(handle, 1)?, pq: Vector::zeros(handle, 1)? };
        Ok(Self { direction: Vector::zeros(handle, order)?, sums, merged, norm: Norm::Residual })
    }

    /// Merged CG knows the plain norm alone.
    pub(in crate::krylov) fn follow(&mut self, norm: Norm) {
        self.norm = if self.merged.is_some() { Norm::Residual } else { norm };
    }

    /// Whether it counts steps by a norm of `z`, which must then be found at their end.
    pub(in crate::krylov) fn is_preconditioned(&self) -> bool {
        self.norm != Norm::Residual
    }

    pub(in crate::krylov) fn begin<A>(&mut self, system: &mut System<T, A, P>) -> Result<()> {
        if self.is_preconditioned() { self.precondition(&mut system.parts, &system.residual) } else { Ok(()) }
    }

    pub(in crate::krylov) fn step<A: Operator<T>>(&mut self, system: &mut System<T, A, P>) -> Result<()> {
        let System { parts, correction: x, residual: r, scalars, .. } = system;
        parts.keep_in_range(r)?;
        if let Some(factors) = self.merged {
            let d = factors(&parts.preconditioner);
            d.map_or(Ok(()), |d| r.check_like("the preconditioner", d))?;
            update([x, r, &mut self.direction], &parts.work, d, scalars)?;
            parts.operator.apply(&mut parts.work, &self.direction)?;
            return measure(
                [r, &self.direction, &parts.work],
                d,
                parts.weights.as_ref().map(RowWeights::floored),
                scalars,
            );
        }
        if !self.is_preconditioned() {
            self.precondition(parts, r)?;
        }
        self.turn(&parts.work, scalars)?;
        parts.operator.apply_dot(&mut parts.work, &self.direction, &mut self.sums.pq)?;
        self.advance([x, r], &parts.work, parts.weights.as_ref().map(RowWeights::floored), scalars)?;
        if self.is_preconditioned() {
            self.judge(r, parts.precondition(r)?, scalars)?;
        }
        Ok(())
    }

    /// Between two steps. It leaves the work vector as the next one expects it.
    pub(in crate::krylov) fn check_symmetry<A: Operator<T>>(
        &self,
        system: &mut System<T, A, P>,
    ) -> Result<()> {
        let System { parts, correction, residual, .. } = system;
        symmetry::check(&parts.operator, [correction, &self.direction], &mut parts.work)?;
        if self.is_preconditioned() {
            parts.precondition(residual)?;
        }
        Ok(())
    }

    /// Takes the last step of a pass if merged CG has only measured it.
    pub(in crate::krylov) fn take_measured_step<A>(
        &self,
        system: &mut System<T, A, P>,
        progress: &mut Progress,
    ) -> Result<()> {
        let alpha = std::mem::take(&mut progress.0[ALPHA]);
        if alpha != 0.0 {
            system.correction.axpy(T::of(alpha), &self.direction)?;
            system.residual.axpy(T::of(-alpha), &system.parts.work)?;
        }
        Ok(())
    }

    fn precondition<A>(&mut self, parts: &mut Parts<T, A, P>, r: &Vector<T>) -> Result<()> {
        let _span = tracing::trace_span!("precondition").entered();
        parts.preconditioner.apply_dot(&mut parts.work, r, &mut self.sums.rz)
    }

    /// `p = z + β p`.
    fn turn(&mut self, z: &Vector<T>, scalars: &mut Scalars) -> Result<()> {
        self.check(z)?;
        let (_span, p) = (span!("vector update", 3, z), &mut self.direction.buffer);
        match z.handle().enter()? {
            Target::Cpu(_) => cpu::turn(p.host_mut(), z.buffer.host(), &self.sums, scalars),
            Target::Cuda(call) => cuda::turn(&call, p, &z.buffer, &self.sums, scalars)?,
        }
        Ok(())
    }

    /// `x += α p` and `r -= α q`. By the plain or the weighted norm, it then counts the step.
    fn advance(
        &self,
        [x, r]: [&mut Vector<T>; 2],
        q: &Vector<T>,
        weights: Option<Weights<T>>,
        scalars: &mut Scalars,
    ) -> Result<()> {
        self.check(q)?;
        let (_span, counts) = (span!("vector update", 6, q), !self.is_preconditioned());
        let (out, given) = ([&mut x.buffer, &mut r.buffer], [&self.direction.buffer, &q.buffer]);
        match q.handle().enter()? {
            Target::Cpu(_) => cpu::advance(
                out.map(Buffer::host_mut),
                given.map(Buffer::host),
                &self.sums,
                counts,
                weights,
                scalars,
            )?,
            Target::Cuda(call) => cuda::advance(&call, out, given, &self.sums, counts, weights, scalars)?,
        }
        Ok(())
    }

    /// Finds `r · z`, and counts the step by a norm of `z`.
    fn judge(&mut self, r: &Vector<T>, z: &Vector<T>, scalars: &mut Scalars) -> Result<()> {
        let (_span, natural, given) =
            (span!("vector sum", 2, z), self.norm == Norm::Natural, [&r.buffer, &z.buffer]);
        match z.handle().enter()? {
            Target::Cpu(_) => cpu::judge(given.map(Buffer::host), &mut self.sums, natural, scalars)?,
            Target::Cuda(call) => cuda::judge(&call, given, &mut self.sums, natural, scalars)?,
        }
        Ok(())
    }

    /// The user's operator or preconditioner may have replaced the vectors that it was given.
    fn check(&self, work: &Vector<T>) -> Result<()> {
        self.direction.check_like("the result", work)?;
        [&self.sums.rz, &self.sums.pq]
            .iter()
            .try_for_each(|sum| sum.check("the dot product's vector", work.handle(), 1))
    }
}

/// `x += α p`, `r -= α q` and `p = d r + β p`, with the preconditioner `d` or none.
fn update<T: Real>(
    [x, r, p]: [&mut Vector<T>; 3],
    q: &Vector<T>,
    d: Option<&Vector<T>>,
    scalars: &mut Scalars,
) -> Result<()> {
    [&*r, q].into_iter().try_for_each(|given| x.check_like("y", given))?;
    let _span = span!("vector update", 7 + usize::from(d.is_some()), q);
    let (buffers, d) = ([&mut x.buffer, &mut r.buffer, &mut p.buffer], d.map(|d| &d.buffer));
    match q.handle().enter()? {
        Target::Cpu(_) => {
            cpu::update(buffers.map(Buffer::host_mut), q.buffer.host(), d.map(Buffer::host), scalars)
        }
        Target::Cuda(call) => cuda::update(&call, buffers, &q.buffer, d, scalars)?,
    }
    Ok(())
}

/// Finds the next `α` and `β`; then counts the step and decides whether another follows.
///
/// A prediction loses half the digits when one step ends the solve. If `r` itself then meets the
/// target, no step is counted.
fn measure<T: Real>(
    [r, p, q]: [&Vector<T>; 3],
    d: Option<&Vector<T>>,
    weights: Option<Weights<T>>,
    scalars: &mut Scalars,
) -> Result<()> {
    r.check_like("y", q)?;
    let _span = span!("vector sum", 3 + usize::from(d.is_some()), q);
    let (buffers, d) = ([&r.buffer, &p.buffer, &q.buffer], d.map(|d| &d.buffer));
    match r.handle().enter()? {
        Target::Cpu(_) => cpu::measure(buffers.map(Buffer::host), d.map(Buffer::host), weights, scalars)?,
        Target::Cuda(call) => cuda::measure(&call, buffers, d, weights, scalars)?,
    }
    Ok(())
}
