//! The kinds of front: all that differs between multifrontal factorisations.

mod cholesky;
mod pivoted;

pub(in crate::direct) use cholesky::Cholesky;
use cudirect_analysis::Tree;
use cudirect_faer::{LogDeterminant, Pivot};
pub(in crate::direct) use pivoted::Pivoted;

use super::assembly::Fronts;
use super::indices::Numbering;
use super::schedule::{Front, Items, Schedule};
use crate::backend::Buffer;
use crate::backend::cuda::{Call, In, Out};
use crate::direct::engine::Counts;
use crate::error::Result;
use crate::real::Real;

/// The factor of a matrix that is one front.
pub(in crate::direct) struct SingleFront<'a, T: Real, F: Real> {
    pub(super) order: usize,
    /// The distance between the columns of a panel.
    pub(super) leading: usize,
    /// Those of the forward and of the backward sweep.
    pub(super) panels: [In<'a, F>; 2],
    /// Those of the equations and of the unknowns.
    pub(super) numberings: [Numbering<'a, T>; 2],
}

/// How assembled panels are factored and inverted, and how their updates are made and stored.
///
/// A value holds what one factorisation needs beside the engine's arrays. `T` is the precision of the vectors, and `F`
/// that of the factor.
pub(in crate::direct) trait FrontKind: Sized + Send + 'static {
    /// A launch, or a call of a library.
    type Step: Send + Sync;

    /// Whether the tiles on the diagonal of an inverted panel are full, as pivoting inside them makes them.
    const HAS_FULL_TILES: bool;

    /// What a value holds on the device, at most.
    const BYTES_FOR_EACH_PIVOT: usize;

    /// The distance between the columns of a front's update, or `None` for a packed lower triangle.
    fn update_leading(front: &cudirect_analysis::Front) -> Option<u32>;

    /// The numbers that one side of the update takes in the workspace. Rounded up, since cuBLAS is slower on unaligned
    /// matrices.
    fn update_len(front: &cudirect_analysis::Front) -> u64 {
        let below = u64::from(front.below());
        let len =
            Self::update_leading(front).map_or(below * (below + 1) / 2, |leading| below * u64::from(leading));
        len.next_multiple_of(4)
    }

    /// Adds the steps that factor the assembled panels of independent fronts, and make their updates.
    fn schedule_stage(schedule: &mut Schedule<Self::Step>, fronts: &[u32]);

    /// Adds the last steps, which turn each factored panel `[L11; L21]` into `[L11⁻¹; -L21 L11⁻¹]`.
    fn schedule_inversion(schedule: &mut Schedule<Self::Step>, fronts: &[u32]);

    /// Enqueues what comes before the steps. Where pivots are sought, smaller ones than this are perturbed.
    fn begin(&mut self, _call: &Call, _least_pivot: f64) -> Result<()> {
        Ok(())
    }

    /// Enqueues a step. `table` holds the schedule's items.
    ///
    /// # Safety
    /// The step, the fronts and all arrays belong to one plan.
    unsafe fn enqueue<T: Real, F: Real>(
        &mut self,
        call: &Call,
        step: &Self::Step,
        on_host: &[Front],
        fronts: &Fronts<F>,
        table: &In<Items>,
    ) -> Result<()>;

    /// Numbers whose signs come between the two sweeps, one for each pivot.
    fn signs(&self) -> Option<&Buffer<f64>> {
        None
    }

    fn counts(&self) -> Result<Counts> {
        Ok(Counts::default())
    }

    /// What the last factorisation has noted of each pivot, if it has sought them.
    fn pivots(&self) -> Result<Vec<Pivot>> {
        Ok(Vec::new())
    }

    /// # Safety
    /// The tree, its fronts on the device and the factor belong to one plan.
    unsafe fn determinant<T: Real, F: Real>(
        &self,
        call: &Call,
        tree: &Tree,
        fronts: &In<Front>,
        factor: &In<F>,
    ) -> Result<LogDeterminant>;

    /// Enqueues `A⁻¹`, row after row.
    ///
    /// # Safety
    /// The panels are square, and the inverse has their order.
    unsafe fn form_inverse<T: Real, F: Real>(
        &self,
        call: &Call,
        front: SingleFront<T, F>,
        inverse: &Out<T>,
    ) -> Result<()>;
}
