//! Trilinear prolongation and its transpose.

mod cpu;
mod cuda;

use super::axis::Axis;
use crate::backend::Target;
use crate::error::Result;
use crate::real::Real;
use crate::vector::Vector;

/// `coarse = Pᵀ fine`, for the fine grid's axes.
pub(super) fn restrict<T: Real>(axes: [Axis; 3], coarse: &mut Vector<T>, fine: &Vector<T>) -> Result<()> {
    check(axes, fine, coarse)?;
    match fine.handle().enter()? {
        Target::Cpu(_) => cpu::restrict(axes, coarse.buffer.host_mut(), fine.buffer.host()),
        Target::Cuda(call) => cuda::transfer(&call, "restrict_to", axes, &mut coarse.buffer, &fine.buffer)?,
    }
    Ok(())
}

/// `fine += P coarse`.
pub(super) fn prolong_add<T: Real>(axes: [Axis; 3], fine: &mut Vector<T>, coarse: &Vector<T>) -> Result<()> {
    check(axes, fine, coarse)?;
    match coarse.handle().enter()? {
        Target::Cpu(_) => cpu::prolong_add(axes, fine.buffer.host_mut(), coarse.buffer.host()),
        Target::Cuda(call) => cuda::transfer(&call, "prolong_add", axes, &mut fine.buffer, &coarse.buffer)?,
    }
    Ok(())
}

fn check<T: Real>(axes: [Axis; 3], fine: &Vector<T>, coarse: &Vector<T>) -> Result<()> {
    fine.check("the fine vector", coarse.handle(), axes.iter().map(|axis| axis.len).product())?;
    coarse.check("the coarse vector", fine.handle(), axes.iter().map(|axis| axis.coarsened().len).product())
}
