//! A multigrid level on a box, with smoothing fused into the stencil's pass.

use super::axis::Axis;
use super::smoother::step_lengths;
use super::sweep::{Sweep, Terms};
use super::transfer;
use super::weights::Weights;
use crate::error::Result;
use crate::handle::Handle;
use crate::multigrid::{Level, Steps};
use crate::real::Real;
use crate::vector::Vector;

struct GridLevel<T: Real> {
    axes: [Axis; 3],
    residual: Sweep<T>,
    smoothing: [Sweep<T>; 2],
    /// Both smoothing steps from zero as one stencil on `b`, if the step lengths are the same everywhere.
    from_zero: Option<Sweep<T>>,
    work: Vector<T>,
}

pub(super) fn new<T: Real>(handle: &Handle, weights: &Weights, axes: [Axis; 3]) -> Result<Level<'static, T>> {
    let lengths = step_lengths(weights)?;
    let [first, second] = lengths.map(|by_class| by_class[0]);
    let both = |_| Terms { product: -first * second, kept: first + second, source: 0.0 };
    let level = GridLevel {
        axes,
        residual: Sweep::residual(handle, weights),
        smoothing: lengths.map(|length| {
            Sweep::new(handle, weights, |class| Terms {
                product: -length[class],
                kept: 1.0,
                source: length[class],
            })
        }),
        from_zero: weights.is_uniform().then(|| Sweep::new(handle, weights, both)),
        work: Vector::zeros(handle, weights.points())?,
    };
    let coarse_points = axes.iter().map(|axis| axis.coarsened().len).product();
    Ok(Level::from_steps(handle, weights.points(), coarse_points, level))
}

impl<T: Real> Steps<T> for GridLevel<T> {
    fn descend(&mut self, x: &mut Vector<T>, b: &Vector<T>, coarse_b: &mut Vector<T>) -> Result<()> {
        if let Some(both) = &self.from_zero {
            both.run(x, Some(b), None)?;
        } else {
            self.smoothing[0].run(&mut self.work, None, Some(b))?;
            self.smoothing[1].run(x, Some(&self.work), Some(b))?;
        }
        self.residual.run(&mut self.work, Some(x), Some(b))?;
        transfer::restrict(self.axes, coarse_b, &self.work)
    }

    fn ascend(&mut self, x: &mut Vector<T>, b: &Vector<T>, coarse_x: &Vector<T>) -> Result<()> {
        transfer::prolong_add(self.axes, x, coarse_x)?;
        self.smoothing[1].run(&mut self.work, Some(x), Some(b))?;
        self.smoothing[0].run(x, Some(&self.work), Some(b))
    }

    fn capturable(&self) -> bool {
        true
    }
}
