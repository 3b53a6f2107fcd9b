//! Puts the matrix and the children's updates into the panels.

use super::indices::{Indices, NUMBERING_HEADER, Numbering};
use super::schedule::{Front, Items, Launch};
use crate::backend::cuda::{Call, Grid, In, Out, Source, device_struct, kernels, source};
use crate::csr::describe;
use crate::direct::scaling::Scaled;
use crate::error::Result;
use crate::real::Real;

pub(super) static WARP_HEADER: Source = source!("warp.cuh");
static TILE_HEADER: Source = source!("tile.cuh", WARP_HEADER);
pub(super) static ASSEMBLY_HEADER: Source = source!("assembly.cuh", TILE_HEADER, NUMBERING_HEADER);

device_struct! {
    /// The arrays of a factorisation, as assembly.cuh describes them.
    pub(in crate::direct) struct Fronts<'a, F> {
        pub(super) fronts: In<'a, Front>,
        pub(super) children: In<'a, u32>,
        pub(super) rows: In<'a, u32>,
        pub(super) source_offsets: In<'a, u32>,
        pub(super) sources: In<'a, u32>,
        pub(super) factor: Out<'a, F>,
        pub(super) reciprocals: Out<'a, F>,
        pub(super) updates: Out<'a, F>,
        pub(super) other_factor: Out<'a, F>,
        pub(super) other_updates: Out<'a, F>,
        pub(super) status: Out<'a, u32>,
        pub(super) sides: u32,
    }
}

kernels! {
    source!("assembly.cu", ASSEMBLY_HEADER), [real = T, stored = F];
    fn scatter(
        fronts: &Fronts<F>, n: usize, offsets: &In<u32>, indices: &In<u32>, values: &In<T>,
        equations: &Numbering<T>, unknowns: &Numbering<T>, diagonal: f64, front_of: &In<u32>,
    );
    fn assemble_panels(fronts: &Fronts<F>, table: &In<Items>, count: u32, items: usize, start: u32);
}

/// Enqueues copying the scaled matrix into the cleared panels.
///
/// # Safety
/// All arrays were made for a plan for the pattern of this matrix.
pub(super) unsafe fn scatter<T: Real, F: Real>(
    call: &Call,
    fronts: &Fronts<F>,
    s: Scaled<T>,
    plan: &Indices,
) -> Result<()> {
    let (n, (_, (offsets, indices, values))) = (s.a.shape().0, describe(call, s.a));
    let ([equations, unknowns], front_of) =
        (plan.numberings(call, Some(s.scaling)), call.read(&plan.front_of_column));
    // SAFETY: the caller vouches for the arrays.
    unsafe {
        kernel::scatter(
            call,
            Grid::Threads(8 * n),
            fronts,
            n,
            &offsets,
            &indices,
            &values,
            &equations,
            &unknowns,
            s.diagonal,
            &front_of,
        )
    }
}

/// Enqueues the extend-add into the panels.
///
/// # Safety
/// The launch and all arrays belong to one plan.
pub(super) unsafe fn add_updates<T: Real, F: Real>(
    call: &Call,
    fronts: &Fronts<F>,
    table: &In<Items>,
    launch: &Launch,
) -> Result<()> {
    let (grid, table) =
        (Grid::Threads(32 * launch.items * fronts.sides as usize), table.skip(launch.fronts.start));
    // SAFETY: the plan keeps each front inside the factor and the workspace.
    unsafe {
        kernel::assemble_panels::<T, F>(
            call,
            grid,
            fronts,
            &table,
            launch.fronts.len() as u32,
            launch.items,
            0,
        )
    }
}
