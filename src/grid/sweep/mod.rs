//! One pass over a grid: `out = W x + c b`. Products, residuals and smoothing steps all have this form.

mod cpu;
mod cuda;

use super::stencil::CENTRE;
use super::weights::{CLASSES, Weights};
use crate::backend::{Buffer, Target};
use crate::error::Result;
use crate::handle::Handle;
use crate::real::Real;
use crate::vector::Vector;

/// The 27 weights of `W`, then `c`.
const ROW: usize = 28;

#[derive(Debug, Clone)]
pub(super) struct Sweep<T> {
    handle: Handle,
    size: [usize; 3],
    table: [[T; ROW]; CLASSES],
    uniform: bool,
}

/// The factors in `out = product * A x + kept * x + source * b`, for one class.
pub(super) struct Terms {
    pub(super) product: f64,
    pub(super) kept: f64,
    pub(super) source: f64,
}

/// Absent vectors count as zero. `dot` receives `x · out`.
struct Operands<'a, T: Real> {
    out: &'a mut Buffer<T>,
    x: Option<&'a Buffer<T>>,
    b: Option<&'a Buffer<T>>,
    dot: Option<&'a mut Buffer<f64>>,
}

impl<T: Real> Sweep<T> {
    pub(super) fn new(handle: &Handle, weights: &Weights, terms: impl Fn(usize) -> Terms) -> Self {
        let table = std::array::from_fn(|class| {
            let Terms { product, kept, source } = terms(class);
            std::array::from_fn(|k| match k {
                27 => T::of(source),
                CENTRE => T::of(product * weights.classes[class][k] + kept),
                _ => T::of(product * weights.classes[class][k]),
            })
        });
        Self {
            handle: handle.clone(),
            size: weights.size,
            table,
            uniform: table.iter().all(|row| *row == table[0]),
        }
    }

    /// `b - A x`.
    pub(super) fn residual(handle: &Handle, weights: &Weights) -> Self {
        Self::new(handle, weights, |_| Terms { product: -1.0, kept: 0.0, source: 1.0 })
    }

    pub(super) fn run(
        &self,
        out: &mut Vector<T>,
        x: Option<&Vector<T>>,
        b: Option<&Vector<T>>,
    ) -> Result<()> {
        self.run_with_dot(out, x, b, None)
    }

    pub(super) fn run_with_dot(
        &self,
        out: &mut Vector<T>,
        x: Option<&Vector<T>>,
        b: Option<&Vector<T>>,
        dot: Option<&mut Vector<f64>>,
    ) -> Result<()> {
        let points = self.size.iter().product();
        for (what, vector) in [("the result", Some(&*out)), ("x", x), ("b", b)] {
            vector.map_or(Ok(()), |vector| vector.check(what, &self.handle, points))?;
        }
        if let Some(dot) = &dot {
            dot.check("the dot product's vector", &self.handle, 1)?;
        }
        let operands = Operands {
            out: &mut out.buffer,
            x: x.map(|x| &x.buffer),
            b: b.map(|b| &b.buffer),
            dot: dot.map(|dot| &mut dot.buffer),
        };
        match self.handle.enter()? {
            Target::Cpu(_) => cpu::sweep(self, operands),
            Target::Cuda(call) => cuda::sweep(&call, self, operands)?,
        }
        Ok(())
    }
}
