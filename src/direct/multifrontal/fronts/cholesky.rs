//! Fronts of a positive definite matrix: `F11 = L11 L11ᴴ`, `L21 = F21 L11⁻ᴴ`, and the update `F22 - L21 L21ᴴ`.

use cudirect_analysis::Tree;

use super::{FrontKind, grid};
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, In, Out, kernels};
use crate::direct::engine::{Determinant, Pivots};
use crate::direct::multifrontal::arrays::{Front, Fronts, Launch, STAGE_HEADER};
use crate::error::Result;
use crate::handle::Handle;
use crate::scalar::Scalar;

kernels! {
    source!("cholesky.cu", STAGE_HEADER), [scalar = T, stored = F];
    fn factor_stage(fronts: &Fronts<F>, launch: &Launch, reciprocals: &Out<F>, status: &Out<u32>);
    fn log_determinant(count: usize, fronts: &In<Front>, factor: &In<F>, partials: &Out<f64>, result: &Out<f64>);
}

pub(in crate::direct) struct Cholesky {
    /// As in cholesky.cu.
    status: Buffer<u32>,
}

impl Cholesky {
    /// What a value holds on the device.
    pub(in crate::direct) const BYTES: usize = 4;

    pub(in crate::direct) fn new(handle: &Handle) -> Result<Self> {
        Ok(Self { status: Buffer::zeros(handle.context(), 1)? })
    }
}

impl FrontKind for Cholesky {
    fn begin(&mut self, call: &Call, _: f64) -> Result<()> {
        call.clear(&mut self.status)
    }

    unsafe fn enqueue<T: Scalar, F: Scalar>(
        &mut self,
        call: &Call,
        fronts: &Fronts<F>,
        launch: &Launch,
        scratch: &Out<F>,
    ) -> Result<()> {
        let status = call.write(&mut self.status);
        // SAFETY: the plan keeps each front inside the factor and the workspace.
        unsafe { kernel::factor_stage::<T, F>(call, grid::<T>(launch), fronts, launch, scratch, &status) }
    }

    fn verdict(&self, tree: &Tree) -> Result<Pivots> {
        Ok(match self.status.get(0)? {
            0 => Pivots::Good,
            complement => Pivots::Bad(Some(tree.permutation[!complement as usize] as usize)),
        })
    }

    unsafe fn determinant<T: Scalar, F: Scalar>(
        &self,
        call: &Call,
        tree: &Tree,
        fronts: &In<Front>,
        factor: &In<F>,
    ) -> Result<Determinant> {
        let count = tree.fronts.len();
        // SAFETY: the caller vouches for the arrays.
        let log_abs = call.fetch(|sum| unsafe {
            kernel::log_determinant::<T, F>(
                call,
                Grid::Wave(32 * count),
                count,
                fronts,
                factor,
                &call.partials(),
                &sum,
            )
        })?;
        Ok(Determinant { log_abs, sign: 1.0.into() })
    }
}
