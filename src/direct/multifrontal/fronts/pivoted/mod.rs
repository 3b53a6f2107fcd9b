//! Fronts of LDLᵀ and LU, with pivots from inside their diagonal tiles.
//!
//! LU treats its two sides alike: each is a lower triangle that is updated by its product with the other. LDLᵀ is the
//! case of one side, with the signs of the pivots between the factors.

use cudirect_faer::{LogDeterminant, NOTED_MULTIPLIER, Pivot};

use super::{FrontKind, SingleFront};
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, In, Out, Source, device_struct, kernels, source};
use crate::direct::engine::Counts;
use crate::direct::multifrontal::assembly::{ASSEMBLY_HEADER, Fronts};
use crate::direct::multifrontal::indices::Numbering;
use crate::direct::multifrontal::schedule::{Front, Items, Launch, Schedule, TILE};
use crate::error::Result;
use crate::handle::Handle;
use crate::real::Real;

static PIVOTED_HEADER: Source = source!("pivoted.cuh", ASSEMBLY_HEADER);
static DIAGONAL_HEADER: Source = source!("diagonal.cuh", PIVOTED_HEADER);

/// As in pivoted.cu.
const BLOCK_COLUMNS: u32 = 256;
/// Wider panels are inverted by whole blocks.
const WIDE: u32 = 256;

device_struct! {
    /// As pivoted.cuh describes them.
    struct Pivots<'a> {
        values: Out<'a, f64>,
        places: Out<'a, u16>,
        largest: Out<'a, u64>,
        counts: Out<'a, u32>,
        declared: In<'a, u8>,
        least: f64,
        noted: f64,
    }
}

kernels! {
    source!("pivoted.cu", DIAGONAL_HEADER), [real = T, stored = F];
    fn factor_symmetric_tiles | factor_unsymmetric_tiles | solve_columns | update_panels | make_updates
        | invert_panels | invert_wide_panels(
        fronts: &Fronts<F>, pivots: &Pivots, table: &In<Items>, count: u32, items: usize, start: u32,
    );
    fn form_inverse(
        n: usize, leading: usize, forward: &In<F>, backward: &In<F>, signs: &In<f64>, equations: &Numbering<T>,
        unknowns: &Numbering<T>, inverse: &Out<T>,
    );
}

pub(in crate::direct) struct Pivoted {
    values: Buffer<f64>,
    places: Buffer<u16>,
    largest: Buffer<u64>,
    counts: Buffer<u32>,
    declared: Option<Buffer<u8>>,
    least: f64,
    symmetric: bool,
}

/// A launch, with the first column of the tile that it is about.
pub(in crate::direct) struct Step {
    work: Work,
    start: u32,
    launch: Launch,
}

#[derive(Clone, Copy)]
enum Work {
    FactorTiles,
    SolveColumns,
    UpdatePanels,
    MakeUpdates,
    InvertPanels,
    InvertWidePanels,
}

impl FrontKind for Pivoted {
    type Step = Step;

    const HAS_FULL_TILES: bool = true;
    const BYTES_FOR_EACH_PIVOT: usize = 19;

    fn update_leading(_: &cudirect_analysis::Front) -> Option<u32> {
        None
    }

    fn schedule_stage(schedule: &mut Schedule<Step>, fronts: &[u32]) {
        let (mut unfinished, mut start) = (fronts.to_vec(), 0);
        while !unfinished.is_empty() {
            let (end, step) = (start + TILE, |work| move |launch| Step { work, start, launch });
            let tiles_below = |front: &Front| (front.height - front.width.min(end)).div_ceil(TILE);
            schedule.add_launch(&unfinished, &|_| 1, step(Work::FactorTiles));
            schedule.add_launch(&unfinished, &tiles_below, step(Work::SolveColumns));
            unfinished.retain(|&front| schedule.fronts[front as usize].width > end);
            let reach = if end % BLOCK_COLUMNS == 0 { u32::MAX } else { end.next_multiple_of(BLOCK_COLUMNS) };
            let tiles =
                |front: &Front| 2 * (front.width.min(reach) - end).div_ceil(2 * TILE) * tiles_below(front);
            schedule.add_launch(&unfinished, &tiles, step(Work::UpdatePanels));
            start = end;
        }
        schedule.add_launch(fronts, &Front::update_tiles, |launch| Step {
            work: Work::MakeUpdates,
            start: 0,
            launch,
        });
    }

    fn schedule_inversion(schedule: &mut Schedule<Step>, fronts: &[u32]) {
        let (wide, narrow) =
            fronts.split_at(fronts.partition_point(|&front| schedule.fronts[front as usize].width > WIDE));
        for (fronts, work) in [(wide, Work::InvertWidePanels), (narrow, Work::InvertPanels)] {
            schedule.add_launch(fronts, &|front| front.height.div_ceil(TILE), |launch| Step {
                work,
                start: 0,
                launch,
            });
        }
    }

    fn begin(&mut self, call: &Call, least_pivot: f64) -> Result<()> {
        self.least = least_pivot;
        call.clear(&mut self.largest)?;
        call.clear(&mut self.counts)
    }

    unsafe fn enqueue<T: Real, F: Real>(
        &mut self,
        call: &Call,
        Step { work, start, launch }: &Step,
        _: &[Front],
        fronts: &Fronts<F>,
        table: &In<Items>,
    ) -> Result<()> {
        let pivots = Pivots {
            values: call.write(&mut self.values),
            places: call.write(&mut self.places),
            largest: call.write(&mut self.largest),
            counts: call.write(&mut self.counts),
            declared: call.read_if(self.declared.as_ref()),
            least: self.least,
            noted: NOTED_MULTIPLIER,
        };
        let kernel = match work {
            Work::FactorTiles if self.symmetric => kernel::factor_symmetric_tiles::<T, F>,
            Work::FactorTiles => kernel::factor_unsymmetric_tiles::<T, F>,
            Work::SolveColumns => kernel::solve_columns::<T, F>,
            Work::UpdatePanels => kernel::update_panels::<T, F>,
            Work::MakeUpdates => kernel::make_updates::<T, F>,
            Work::InvertPanels => kernel::invert_panels::<T, F>,
            Work::InvertWidePanels => kernel::invert_wide_panels::<T, F>,
        };
        let grid = match work {
            Work::FactorTiles => Grid::Blocks(launch.items),
            Work::InvertWidePanels => Grid::Blocks(launch.items * fronts.sides as usize),
            _ => Grid::Threads(32 * launch.items * fronts.sides as usize),
        };
        let (table, count) = (table.skip(launch.fronts.start), launch.fronts.len() as u32);
        // SAFETY: the plan keeps each front inside the factor and the workspace, and the pivots have its order.
        unsafe { kernel(call, grid, fronts, &pivots, &table, count, launch.items, *start) }
    }

    fn signs(&self) -> Option<&Buffer<f64>> {
        self.symmetric.then_some(&self.values)
    }

    fn counts(&self) -> Result<Counts> {
        let mut counts = [0; 2];
        self.counts.download(&mut counts)?;
        Ok(Counts { negative: counts[0] as usize, perturbed: counts[1] as usize })
    }

    fn pivots(&self) -> Result<Vec<Pivot>> {
        let (values, places, largest) =
            (self.values.to_vec()?, self.places.to_vec()?, self.largest.to_vec()?);
        let pivot = |k: usize| Pivot {
            value: values[k],
            row: (places[k] / 32) as u8,
            column: (places[k] % 32) as u8,
            multiplier: f32::from_bits((largest[k] >> 32) as u32),
            row_of_largest: largest[k] as u32,
            ..Pivot::default()
        };
        Ok((0..values.len()).map(pivot).collect())
    }

    unsafe fn determinant<T: Real, F: Real>(
        &self,
        _: &Call,
        tree: &cudirect_analysis::Tree,
        _: &In<Front>,
        _: &In<F>,
    ) -> Result<LogDeterminant> {
        Ok(super::super::pivots::determinant(tree, &self.pivots()?, self.symmetric))
    }

    unsafe fn form_inverse<T: Real, F: Real>(
        &self,
        call: &Call,
        front: SingleFront<T, F>,
        inverse: &Out<T>,
    ) -> Result<()> {
        let SingleFront { order, leading, panels: [forward, backward], numberings: [equations, unknowns] } =
            front;
        let (grid, signs) = (Grid::Threads(32 * order * order), call.read_if(self.signs()));
        // SAFETY: the caller vouches for the arrays, and there is a pivot for each row.
        unsafe {
            kernel::form_inverse(
                call, grid, order, leading, &forward, &backward, &signs, &equations, &unknowns, inverse,
            )
        }
    }
}

impl Pivoted {
    /// `signs` are those that the user has declared, in the order of elimination.
    pub(in crate::direct) fn new(
        handle: &Handle,
        order: usize,
        symmetric: bool,
        signs: Option<&[i8]>,
    ) -> Result<Self> {
        let context = handle.context();
        let negative = signs.map(|signs| signs.iter().map(|&sign| u8::from(sign < 0)).collect::<Vec<u8>>());
        Ok(Self {
            values: Buffer::zeros(context, order)?,
            places: Buffer::zeros(context, order)?,
            largest: Buffer::zeros(context, order)?,
            counts: Buffer::zeros(context, 2)?,
            declared: negative.map(|negative| Buffer::from_slice(context, &negative)).transpose()?,
            least: 0.0,
            symmetric,
        })
    }
}
