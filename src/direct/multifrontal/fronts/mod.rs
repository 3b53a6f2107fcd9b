//! The kinds of front: all that differs between multifrontal factorisations.

mod cholesky;

pub(in crate::direct) use cholesky::Cholesky;

use super::assembly::Fronts;
use super::schedule::{Front, Items, Schedule};
use crate::backend::Buffer;
use crate::backend::cuda::{Call, In, Out};
use crate::direct::scaling::Scaling;
use crate::error::Result;
use crate::handle::Handle;
use crate::real::Real;

/// How assembled panels are factored and inverted, and how their updates are made and stored.
///
/// A value holds what one factorisation needs beside the engine's arrays. `T` is the precision of the vectors, and `F`
/// that of the factor.
pub(in crate::direct) trait FrontKind: Sized + Send + 'static {
    /// A launch, or a call of a library.
    type Step: Send + Sync;

    /// Whether the backward sweep reads the same panels as the forward sweep.
    const SYMMETRIC: bool;

    /// The distance between the columns of a front's update, or `None` for a packed lower triangle.
    fn update_leading(front: &cudirect_analysis::Front) -> Option<u32>;

    /// The numbers that the update takes in the workspace.
    fn update_len(front: &cudirect_analysis::Front) -> u64;

    /// Adds the steps that factor the assembled panels of independent fronts, and make their updates.
    fn schedule_stage(schedule: &mut Schedule<Self::Step>, fronts: &[u32]);

    /// Adds the last steps, which turn each factored panel `[L11; L21]` into `[L11⁻¹; -L21 L11⁻¹]`.
    fn schedule_inversion(schedule: &mut Schedule<Self::Step>, fronts: &[u32]);

    fn new<F: Real>(handle: &Handle, fronts: &[Front], factor: &Buffer<F>) -> Result<Self>;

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

    /// Enqueues `A⁻¹`, row after row, for a matrix that is one front. `columns` has the pivot of each row.
    ///
    /// # Safety
    /// The panel is the whole factor, with `leading` between its columns. The other arrays have the matrix's order.
    unsafe fn form_inverse<T: Real, F: Real>(
        call: &Call,
        panel: &In<F>,
        leading: usize,
        columns: &In<u32>,
        scaling: &Scaling<T>,
        inverse: &Out<T>,
    ) -> Result<()>;
}
