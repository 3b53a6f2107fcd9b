use super::SourceTerm;
use crate::backend::Buffer;
use crate::backend::cuda::{BLOCK, Call, Grid, device_struct, kernels};
use crate::error::Result;
use crate::grid::stored::{STORED_HEADER, Size};
use crate::grid::tiling::{TILING_HEADER, Tiling};
use crate::real::Real;

kernels! {
    specialised source!("jacobi.cu", STORED_HEADER, TILING_HEADER), [real = T];
    fn sweep(size: Size, block: Block, value: T, stored: &In<T>, to: &Out<T>, u: &In<T>);
    fn sweep_many(tiling: Tiling, block: Block, value: T, to: &Out<T>, u: &In<T>);
}

device_struct! { struct Block { axes: [Interval; 3] } }
device_struct! { struct Interval { first: u32, end: u32 } }

/// The sweeps in a pass, the warps of a block, and the rows of 64 points that each warp holds.
const SHAPE: [usize; 3] = [4, 16, 2];

/// With as many sweeps as the device has shared memory for.
pub(super) fn shape<T>(call: &Call) -> Result<[usize; 3]> {
    let [sweeps, warps, rows] = SHAPE;
    Ok([sweeps.min(call.shared_memory()? / edge_bytes::<T>(warps)), warps, rows])
}

/// For one sweep: two copies of each warp's first and last row.
fn edge_bytes<T>(warps: usize) -> usize {
    2 * warps * 2 * 64 * size_of::<T>()
}

fn defines([sweeps, warps, rows]: [usize; 3]) -> String {
    format!("constexpr int SWEEPS = {sweeps}, WARPS = {warps}, ROWS = {rows};\n")
}

pub(super) fn pass<T: Real>(
    call: &Call,
    size: [usize; 3],
    source: &SourceTerm<T>,
    to: &mut Buffer<T>,
    from: &Buffer<T>,
    many: bool,
) -> Result<()> {
    let [sweeps, warps, rows] = shape::<T>(call)?;
    let (defines, points) = (defines([sweeps, warps, rows]), to.len());
    let axes =
        source.block.each_ref().map(|range| Interval { first: range.start as u32, end: range.end as u32 });
    let (block, value, to, from) = (Block { axes }, source.value, call.write(to), call.read(from));
    let specialise = |name, block| call.specialise(kernel::instance::<T>(), &defines, name, block);
    if !many {
        let (sweep, stored) =
            (specialise("sweep", (BLOCK, 0))?, source.stored.as_ref().map(|all| &all.buffer));
        let grid = Grid::Specialised(&sweep, points.div_ceil(BLOCK));
        // SAFETY: each vector has an entry for every point, and only inner points read their neighbours.
        return unsafe {
            kernel::sweep(call, grid, Size::of(size), block, value, &call.read_if(stored), &to, &from)
        };
    }
    let sweep = specialise("sweep_many", (32 * warps, sweeps * edge_bytes::<T>(warps)))?;
    let tiling = Tiling::new(size, [64, warps * rows], 2 * sweeps, call.resident_blocks(&sweep)?);
    // SAFETY: both vectors have an entry for every point, and the kernel skips points outside the box.
    unsafe {
        kernel::sweep_many(call, Grid::Specialised(&sweep, tiling.blocks()), tiling, block, value, &to, &from)
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn kernels_take_what_is_declared() {
    kernel::check::<f64>(&defines(SHAPE), (9, 0));
    kernel::check::<f32>(&defines(SHAPE), (7, 5));
}
