//! Products and residuals of a grid's operator.

pub(super) mod cpu;
mod cuda;

use super::coefficients::Coefficients;
use super::stored::Stored;
use crate::backend::{Buffer, Target};
use crate::error::Result;
use crate::real::Real;
use crate::vector::Vector;

struct Operands<'a, T: Real> {
    out: &'a mut Buffer<T>,
    x: &'a Buffer<T>,
    b: Option<&'a Buffer<T>>,
    dot: Option<&'a mut Buffer<f64>>,
}

/// `out = A x`, or `b - A x`, on a finest or a stored level. `dot` receives `x · out` over this rank.
pub(super) fn run<T: Real>(
    a: &Coefficients<T>,
    out: &mut Vector<T>,
    x: &Vector<T>,
    b: Option<&Vector<T>>,
    dot: Option<&mut Vector<f64>>,
) -> Result<()> {
    for (what, vector) in [("the result", Some(&*out)), ("x", Some(x)), ("b", b)] {
        vector.map_or(Ok(()), |vector| vector.check(what, &a.handle, a.points()))?;
    }
    if let Some(dot) = &dot {
        dot.check("the dot product's vector", &a.handle, 1)?;
    }
    if a.points() == 0 {
        return dot.map_or(Ok(()), |dot| dot.fill(0.0));
    }
    let operands = Operands {
        out: &mut out.buffer,
        x: &x.buffer,
        b: b.map(|b| &b.buffer),
        dot: dot.map(|dot| &mut dot.buffer),
    };
    match a.handle.enter()? {
        Target::Cpu(_) => cpu::run(a, operands),
        Target::Cuda(call) => cuda::run(&call, a, operands)?,
    }
    Ok(())
}

/// The largest magnitude among each point's weights. `sizes` has an entry for each point.
pub(super) fn largest_weights<T: Real>(stored: &Stored<T>, sizes: &mut Vector<T>) -> Result<()> {
    match stored.layers.handle().enter()? {
        Target::Cpu(_) => cpu::largest_weights(stored, sizes.buffer.host_mut()),
        Target::Cuda(call) => cuda::largest_weights(&call, stored, &mut sizes.buffer)?,
    }
    Ok(())
}
