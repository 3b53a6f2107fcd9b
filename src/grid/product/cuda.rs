use super::Operands;
use crate::backend::Buffer;
use crate::backend::cuda::{BLOCK, Call, Grid, Source};
use crate::error::Result;
use crate::grid::coefficients::Coefficients;
use crate::grid::stencil::Reach;
use crate::grid::stored::Stored;
use crate::real::Real;

const KERNELS: Source =
    Source { name: "product.cu", text: concat!(include_str!("../stored.cuh"), include_str!("product.cu")) };

/// The rows of a column, as in product.cu.
const ROWS: usize = 2;
/// The most planes in a column. Each column reads two more.
const DEPTH: usize = 16;
/// Columns are shorter where there would be too few threads to hide the latency.
const THREADS: usize = 1 << 16;

pub(super) fn run<T: Real>(
    call: &Call,
    a: &Coefficients<T>,
    Operands { out, x, b, dot }: Operands<T>,
) -> Result<()> {
    let ([nx, ny, nz], points) = (a.size(), a.points());
    let size = a.size().map(|len| len as u32);
    let (out, x, b, dot) = (call.write(out), call.read(x), call.read_if(b), call.write_if(dot));
    let partials = call.partials();
    if let Some(stored) = &a.stored {
        let kernel = if stored.reach.rounded() == Reach::STAR { "stored_star" } else { "stored_all" };
        let layers = call.read(&stored.layers.buffer);
        // SAFETY: each vector and layer has an entry for every point, whose number fits 31 bits, and
        // the kernel skips neighbours outside the box.
        return unsafe {
            call.launch::<T>(
                &KERNELS,
                kernel,
                Grid::Threads(points),
                &[&size, &layers, &out, &x, &b, &partials, &dot],
            )
        };
    }
    debug_assert!(a.weights.is_uniform());
    let (depth, row) = ((points / (ROWS * THREADS)).clamp(1, DEPTH), a.weights.classes[0].map(T::of));
    let blocks = Grid::Blocks((nx * ny.div_ceil(ROWS)).div_ceil(BLOCK) * nz.div_ceil(depth));
    // SAFETY: as above.
    unsafe {
        call.launch::<T>(
            &KERNELS,
            "uniform",
            blocks,
            &[&size, &(depth as u32), &row, &out, &x, &b, &partials, &dot],
        )
    }
}

pub(super) fn largest_weights<T: Real>(call: &Call, stored: &Stored<T>, sizes: &mut Buffer<T>) -> Result<()> {
    let kernel = if stored.reach.rounded() == Reach::STAR { "largest_of_star" } else { "largest_of_all" };
    let (size, grid) = (stored.size.map(|len| len as u32), Grid::Threads(stored.points()));
    // SAFETY: the vector and each layer have an entry for every point.
    unsafe {
        call.launch::<T>(
            &KERNELS,
            kernel,
            grid,
            &[&size, &call.read(&stored.layers.buffer), &call.write(sizes)],
        )
    }
}
