//! Fronts of a positive definite matrix: `F11 = L11 L11ᵀ`, `L21 = F21 L11⁻ᵀ`, and the update `F22 - L21 L21ᵀ`.

use cudirect_analysis::{SMALL, Tree};
use cudirect_faer::LogDeterminant;
use cusolver_sys::blas::Block;
use cusolver_sys::dense::Square;

use super::{FrontKind, SingleFront};
use crate::backend::Buffer;
use crate::backend::cuda::{BLOCK, Call, Grid, In, Out, kernels};
use crate::direct::multifrontal::assembly::{ASSEMBLY_HEADER, Fronts};
use crate::direct::multifrontal::indices::Numbering;
use crate::direct::multifrontal::schedule::{self, Front, Items, Launch, Schedule, TILE};
use crate::error::Result;
use crate::handle::Handle;
use crate::real::Real;

kernels! {
    source!("cholesky.cu", ASSEMBLY_HEADER), [real = T, stored = F];
    fn factor_first_columns | factor_columns | make_updates | invert_panels(
        fronts: &Fronts<F>, table: &In<Items>, count: u32, items: usize, start: u32,
    );
    fn mirror(fronts: &Fronts<F>, index: u32);
    fn form_inverse(n: usize, leading: usize, panel: &In<F>, numbering: &Numbering<T>, inverse: &Out<T>);
    fn log_determinant(count: usize, fronts: &In<Front>, factor: &In<F>, partials: &Out<f64>, result: &Out<f64>);
}

pub(in crate::direct) struct Cholesky {
    potrf_workspace: Buffer<u8>,
}

pub(in crate::direct) enum Step {
    /// The 32 columns from this one on.
    FactorColumns(u32, Launch),
    MakeUpdates(Launch),
    /// potrf, trsm and syrk on this front.
    Libraries(u32),
    InvertPanels(Launch),
}

impl FrontKind for Cholesky {
    type Step = Step;

    const HAS_FULL_TILES: bool = false;
    const BYTES_FOR_EACH_PIVOT: usize = 0;

    /// Large fronts go to the libraries, which are faster on them and need the update as a square.
    fn update_leading(front: &cudirect_analysis::Front) -> Option<u32> {
        let flops = f64::from(front.width) * f64::from(front.height).powi(2);
        let large = front.width > SMALL as u32 || front.width >= 128 && flops > 3e10;
        large.then(|| front.below().max(1).next_multiple_of(16))
    }

    fn schedule_stage(schedule: &mut Schedule<Step>, fronts: &[u32]) {
        let (large, mut small): (Vec<u32>, _) =
            fronts.iter().partition(|&&front| is_large(&schedule.fronts[front as usize]));
        let mut start = 0;
        while !small.is_empty() {
            // Each warp of a block but the first takes a tile below the diagonal.
            let blocks = |front: &Front| {
                let rows = front.height - front.width.min(start + TILE);
                rows.div_ceil(TILE * (BLOCK as u32 / TILE - 1)).max(1)
            };
            schedule.add_launch(&small, &blocks, |launch| Step::FactorColumns(start, launch));
            start += TILE;
            small.retain(|&front| schedule.fronts[front as usize].width > start);
        }
        schedule.add_launch(fronts, &Front::update_tiles, Step::MakeUpdates);
        schedule.steps.extend(large.into_iter().map(Step::Libraries).map(schedule::Step::Factor));
    }

    fn schedule_inversion(schedule: &mut Schedule<Step>, fronts: &[u32]) {
        schedule.add_launch(fronts, &|front| front.height.div_ceil(TILE), Step::InvertPanels);
    }

    unsafe fn enqueue<T: Real, F: Real>(
        &mut self,
        call: &Call,
        step: &Step,
        on_host: &[Front],
        fronts: &Fronts<F>,
        table: &In<Items>,
    ) -> Result<()> {
        let warps = |launch: &Launch| Grid::Threads(32 * launch.items);
        let (grid, launch, start) = match step {
            Step::FactorColumns(start, launch) => (Grid::Blocks(launch.items), launch, *start),
            Step::MakeUpdates(launch) | Step::InvertPanels(launch) => (warps(launch), launch, 0),
            &Step::Libraries(index) => {
                let front = &on_host[index as usize];
                // SAFETY: the plan keeps the front inside the arrays, and has given it a square update.
                return unsafe {
                    self.factor_by_libraries(call, front, fronts)?;
                    kernel::mirror::<T, F>(call, Grid::Threads((front.width as usize).pow(2)), fronts, index)
                };
            }
        };
        let kernel = match step {
            Step::FactorColumns(0, _) => kernel::factor_first_columns::<T, F>,
            Step::FactorColumns(..) => kernel::factor_columns::<T, F>,
            Step::MakeUpdates(_) => kernel::make_updates::<T, F>,
            _ => kernel::invert_panels::<T, F>,
        };
        let (table, count) = (table.skip(launch.fronts.start), launch.fronts.len() as u32);
        // SAFETY: the plan keeps each front inside the factor and the workspace.
        unsafe { kernel(call, grid, fronts, &table, count, launch.items, start) }
    }

    unsafe fn determinant<T: Real, F: Real>(
        &self,
        call: &Call,
        tree: &Tree,
        fronts: &In<Front>,
        factor: &In<F>,
    ) -> Result<LogDeterminant> {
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
        Ok(LogDeterminant { log_abs, sign: 1.0 })
    }

    unsafe fn form_inverse<T: Real, F: Real>(
        &self,
        call: &Call,
        front: SingleFront<T, F>,
        inverse: &Out<T>,
    ) -> Result<()> {
        let SingleFront { order, leading, panels: [panel, _], numberings: [numbering, _] } = front;
        // SAFETY: the caller vouches for the arrays.
        unsafe {
            kernel::form_inverse(
                call,
                Grid::Threads(32 * order * order),
                order,
                leading,
                &panel,
                &numbering,
                inverse,
            )
        }
    }
}

impl Cholesky {
    pub(in crate::direct) fn new<F: Real>(
        handle: &Handle,
        fronts: &[Front],
        factor: &Buffer<F>,
    ) -> Result<Self> {
        let (call, mut len) = (handle.enter()?.expect_cuda(), 0);
        for front in fronts.iter().filter(|front| is_large(front)) {
            // SAFETY: the block lies in the factor.
            len = len.max(unsafe {
                call.cusolver_dense()?.potrf_workspace(pivot_block(front, &call.read(factor)))
            }?);
        }
        let potrf_workspace = Buffer::zeros(handle.context(), len * size_of::<F>())?;
        if fronts.iter().any(is_large) {
            handle.context().require_library_room()?;
        }
        Ok(Self { potrf_workspace })
    }

    /// # Safety
    /// The front is one of those that `new` has seen, lies inside `fronts`, and has a square update.
    unsafe fn factor_by_libraries<F: Real>(
        &mut self,
        call: &Call,
        front: &Front,
        fronts: &Fronts<F>,
    ) -> Result<()> {
        let (pivots, rows) = (pivot_block(front, &fronts.factor), (front.height - front.width) as i32);
        let values = fronts.factor.skip(front.panel as usize + front.width as usize).address;
        let below = Block { rows, columns: pivots.order, leading: pivots.leading, values };
        let values = fronts.updates.skip(front.update as usize).address;
        let update = Square { order: rows, leading: front.update_leading as i32, values, ..pivots };
        let len = (self.potrf_workspace.len() / size_of::<F>()) as i32;
        let (workspace, info) = (call.write(&mut self.potrf_workspace), fronts.status.skip(1));
        // SAFETY: the workspace is the largest that potrf has asked for, and the caller vouches for the rest.
        unsafe {
            call.cusolver_dense()?.potrf(pivots, workspace.address, len, info.address)?;
            if rows > 0 {
                call.cublas()?.trsm(pivots, below)?;
                call.cublas()?.syrk(update, below)?;
            }
        }
        Ok(())
    }
}

fn is_large(front: &Front) -> bool {
    front.update_leading > 0
}

fn pivot_block<F: Real>(front: &Front, factor: &In<F>) -> Square {
    let values = factor.skip(front.panel as usize).address;
    Square { order: front.width as i32, leading: front.leading as i32, values, precision: F::PRECISION }
}
