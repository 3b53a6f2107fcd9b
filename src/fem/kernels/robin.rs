//! A Robin term, which is diagonal and follows the product of the elements.

use super::Finish;
use crate::backend::cuda::{Grid, kernels};
use crate::backend::{Buffer, Target};
use crate::error::Result;
use crate::fem::space::{FaceWeights, Space};
use crate::ranks::Factor;
use crate::real::Real;

kernels! {
    source!("robin.cu"), [real = T];
    fn robin(
        n: usize, dofs: &In<u32>, weights: &In<T>, y: &Out<T>, x: &In<T>, scale: T, rows: &In<T>, dot: &Out<f64>,
        partials: &Out<f64>,
    );
}

pub(in crate::fem) struct Robin<T: Real> {
    /// Distinct free unknowns.
    pub(in crate::fem) dofs: Buffer<u32>,
    weights: Buffer<T>,
}

impl<T: Real> Robin<T> {
    pub(super) fn new(space: &Space, weights: &FaceWeights) -> Result<Self> {
        let (lumped, context) = (weights.lumped(space)?, space.handle().context());
        space.handle().agree(lumped.in_precision("the Robin coefficient").and_then(|weights| {
            Ok(Self {
                dofs: Buffer::from_slice(context, &lumped.dofs)?,
                weights: Buffer::from_slice(context, &weights)?,
            })
        }))
    }

    /// Adds its share to the result and, on a GPU, to `dot`. The vectors have the space's length.
    pub(super) fn add(
        &self,
        target: &Target,
        y: &mut Buffer<T>,
        x: &Buffer<T>,
        finish: Finish<T>,
        dot: Option<&mut Buffer<f64>>,
    ) -> Result<()> {
        let (Factor { scale, rows }, n) = (finish.factor(), self.dofs.len());
        let Target::Cuda(call) = target else {
            let (y, x, rows) = (y.host_mut(), x.host(), rows.map(Buffer::host));
            for (dof, &weight) in self.dofs.host().iter().map(|&dof| dof as usize).zip(self.weights.host()) {
                y[dof] += scale * rows.map_or(T::one(), |rows| rows[dof]) * (weight * x[dof]);
            }
            return Ok(());
        };
        let (dofs, weights, rows) = (call.read(&self.dofs), call.read(&self.weights), call.read_if(rows));
        let (y, x, dot) = (call.write(y), call.read(x), call.write_if(dot));
        // SAFETY: the unknowns are distinct and of the vectors' space.
        unsafe {
            kernel::robin(
                call,
                Grid::Wave(n),
                n,
                &dofs,
                &weights,
                &y,
                &x,
                scale,
                &rows,
                &dot,
                &call.partials(),
            )
        }
    }
}
