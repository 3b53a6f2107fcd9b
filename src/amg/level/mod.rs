//! A level of the cycle. It takes vectors of precision `T`, and smooths the scaled matrix in precision `S`.

mod cpu;
mod cuda;
mod matrix;
mod packed;

use std::mem::swap;

pub(super) use matrix::Smoother;

use self::matrix::Finish;
use crate::backend::Target;
use crate::csr::CsrMatrix;
use crate::error::Result;
use crate::multigrid::{Level, Steps, first_kind, on_iterates};
use crate::real::Real;
use crate::vector::Vector;

struct FusedLevel<T: Real, S: Real> {
    smoother: Smoother<T, S>,
    weights: Vec<(f64, f64)>,
    prolongation: CsrMatrix<S>,
    restriction: CsrMatrix<S>,
    scales: Scales,
    b: Vector<S>,
    x: Vector<S>,
    /// The iterate before `x`, which each step overwrites with the next.
    other: Vector<S>,
}

/// Between the caller's vectors and those of the scaled matrix.
struct Scales {
    of_rows: Vector<f64>,
    /// A further factor on `b`, taken off the result again, which keeps both in the range of f32.
    unit: f64,
}

/// A level with `degree` Chebyshev steps of smoothing before the coarse correction, and as many after it.
pub(super) fn new<T: Real, S: Real>(
    smoother: Smoother<T, S>,
    degree: usize,
    [prolongation, restriction]: [CsrMatrix<S>; 2],
    scales: Vector<f64>,
) -> Result<Level<'static, T>> {
    let (handle, (order, coarse_order)) = (scales.handle().clone(), prolongation.shape());
    let scales = Scales { unit: scales.norm_inf()?.max(f64::MIN_POSITIVE).recip(), of_rows: scales };
    let (weights, vector) = (first_kind(degree, smoother.bound), || Vector::zeros(&handle, order));
    let steps = FusedLevel {
        smoother,
        weights,
        prolongation,
        restriction,
        scales,
        b: vector()?,
        x: vector()?,
        other: vector()?,
    };
    Ok(Level::from_steps(&handle, order, coarse_order, steps))
}

impl<T: Real, S: Real> FusedLevel<T, S> {
    fn smooth(&mut self, steps: std::ops::Range<usize>) -> Result<()> {
        for k in steps.clone() {
            let finish = Finish::Smooth {
                b: &self.b,
                factors: on_iterates(self.weights[k], k == steps.start),
                result: None,
            };
            self.smoother.run(&mut self.other, &self.x, finish)?;
            swap(&mut self.x, &mut self.other);
        }
        Ok(())
    }

    fn correct_and_smooth(
        &mut self,
        x: &mut Vector<T>,
        coarse_x: &Vector<T>,
        dot: Option<&mut Vector<f64>>,
    ) -> Result<()> {
        let (p, last) = (&self.prolongation, self.weights.len() - 1);
        let span = tracing::trace_span!("prolong", bytes = p.bytes() + 2 * self.x.bytes()).entered();
        match p.handle().enter()? {
            Target::Cpu(_) => cpu::transfer(p, self.x.buffer.host_mut(), coarse_x.buffer.host(), true),
            Target::Cuda(call) => {
                self.smoother.kernels().prolong(&call, p, &mut self.x.buffer, &coarse_x.buffer)?
            }
        }
        drop(span);
        self.smooth(0..last)?;
        let finish = Finish::Smooth {
            b: &self.b,
            factors: on_iterates(self.weights[last], last == 0),
            result: Some((&self.scales, x, dot)),
        };
        self.smoother.run(&mut self.other, &self.x, finish)
    }
}

impl<T: Real, S: Real> Steps<T> for FusedLevel<T, S> {
    fn descend(&mut self, _: &mut Vector<T>, b: &Vector<T>, coarse_b: &mut Vector<T>) -> Result<()> {
        let length = S::of(self.weights[0].1);
        self.smoother.start([&mut self.b, &mut self.x], b, &self.scales, length)?;
        self.smooth(1..self.weights.len())?;
        self.smoother.run(&mut self.other, &self.x, Finish::Residual(&self.b))?;
        let (r, residual, coarse_b) = (&self.restriction, &self.other.buffer, &mut coarse_b.buffer);
        let _span = tracing::trace_span!("restrict", bytes = r.bytes() + self.x.bytes()).entered();
        match r.handle().enter()? {
            Target::Cpu(_) => cpu::transfer(r, coarse_b.host_mut(), residual.host(), false),
            Target::Cuda(call) => self.smoother.kernels().restrict(&call, r, coarse_b, residual)?,
        }
        Ok(())
    }

    fn ascend(&mut self, x: &mut Vector<T>, _: &Vector<T>, coarse_x: &Vector<T>) -> Result<()> {
        self.correct_and_smooth(x, coarse_x, None)
    }

    fn ascend_dot(
        &mut self,
        x: &mut Vector<T>,
        _: &Vector<T>,
        coarse_x: &Vector<T>,
        dot: &mut Vector<f64>,
    ) -> Result<()> {
        self.correct_and_smooth(x, coarse_x, Some(dot))
    }

    fn capturable(&self) -> bool {
        true
    }
}
