//! The two passes of merged CG, with the preconditioner `d` or none.
//!
//! A step is measured at the end of one iteration and taken at the start of the next, so that one
//! pass finds every sum. The residual's norm after it is predicted from those sums.

use super::{Scalars, cpu, cuda};
use crate::backend::{Buffer, Target};
use crate::error::Result;
use crate::real::Real;
use crate::vector::Vector;

/// `x += α p`, `r -= α q` and `p = d r + β p`.
pub(in crate::krylov) fn update<T: Real>(
    [x, r, p]: [&mut Vector<T>; 3],
    q: &Vector<T>,
    d: Option<&Vector<T>>,
    scalars: &Scalars,
) -> Result<()> {
    x.check_like("r", r)?;
    let d = checked(r, q, d)?;
    let buffers = [&mut x.buffer, &mut r.buffer, &mut p.buffer];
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
pub(in crate::krylov) fn measure<T: Real>(
    [r, p, q]: [&Vector<T>; 3],
    d: Option<&Vector<T>>,
    scalars: &mut Scalars,
) -> Result<()> {
    let (d, buffers) = (checked(r, q, d)?, [&r.buffer, &p.buffer, &q.buffer]);
    match r.handle().enter()? {
        Target::Cpu(_) => cpu::measure(buffers.map(Buffer::host), d.map(Buffer::host), scalars),
        Target::Cuda(call) => cuda::measure(&call, buffers, d, scalars)?,
    }
    Ok(())
}

/// The user's operator and preconditioner give `q` and `d`.
fn checked<'d, T: Real>(
    r: &Vector<T>,
    q: &Vector<T>,
    d: Option<&'d Vector<T>>,
) -> Result<Option<&'d Buffer<T>>> {
    r.check_like("y", q)?;
    d.map(|d| r.check_like("the preconditioner", d).map(|()| &d.buffer)).transpose()
}
