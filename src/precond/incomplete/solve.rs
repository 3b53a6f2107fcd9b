//! The two triangular solves on a GPU, without barriers: a row polls for the entries of the solution that it needs.

use crate::backend::Buffer;
use crate::backend::cuda::{BLOCK, Call, Grid, In, Out, Source, device_struct, kernels, source};
use crate::error::Result;
use crate::scalar::Scalar;

pub(super) static TICKETS_HEADER: Source = source!("tickets.cuh");

kernels! {
    source!("solve.cu", TICKETS_HEADER), [scalar = T];
    fn mark_unknown(n: usize, lower: &Out<T>, upper: &Out<T>, tickets: &Out<u32>);
    fn forward(n: usize, triangle: &DeviceTriangle<T>, rows: &In<u32>, r: &In<T>, tickets: &Out<u32>);
    fn backward(
        n: usize, triangle: &DeviceTriangle<T>, rows: &In<u32>, lower: &In<T>, tickets: &Out<u32>, sources: &In<u32>,
        pivots: &In<T>, z: &Out<T>,
    );
}

device_struct! {
    struct DeviceTriangle<'a, T> {
        lanes: u32,
        offsets: In<'a, u32>,
        columns: In<'a, u32>,
        values: In<'a, T>,
        solution: Out<'a, T>,
    }
}

/// The entries that a lane polls for at a time, as in solve.cu.
const IN_FLIGHT: usize = 4;
/// Blocks on a multiprocessor. More of them mostly poll, and slow down those that can work.
const RESIDENT: usize = 2;

pub(super) struct Factors<T: Scalar> {
    pub(super) lower: Triangle<T>,
    pub(super) upper: Triangle<T>,
    /// For each place of the upper triangle: its pivot, and its row's place in the lower one.
    pub(super) pivots: Buffer<T>,
    pub(super) sources: Buffer<u32>,
    /// One counter for each triangle.
    pub(super) tickets: Buffer<u32>,
}

/// A triangle without its diagonal. Rows and columns are places in its schedule, so that
/// neighbouring threads read neighbouring numbers.
pub(super) struct Triangle<T: Scalar> {
    pub(super) rows: Buffer<u32>,
    pub(super) offsets: Buffer<u32>,
    pub(super) columns: Buffer<u32>,
    pub(super) values: Buffer<T>,
    pub(super) solution: Buffer<T>,
}

impl<T: Scalar> Factors<T> {
    pub(super) fn solve(&mut self, call: &Call, z: &mut Buffer<T>, r: &Buffer<T>) -> Result<()> {
        let (n, tickets) = (r.len(), call.write(&mut self.tickets));
        let [(lower, lower_rows), (upper, upper_rows)] = [&mut self.lower, &mut self.upper].map(|triangle| {
            let Triangle { rows, offsets, columns, values, solution } = triangle;
            let lanes = values.len().div_ceil(IN_FLIGHT * n.max(1)).next_power_of_two().min(32) as u32;
            let (offsets, columns, values) = (call.read(offsets), call.read(columns), call.read(values));
            (
                DeviceTriangle { lanes, offsets, columns, values, solution: call.write(solution) },
                call.read(rows),
            )
        });
        let grid =
            |lanes: u32| Grid::Resident { blocks: (n * lanes as usize).div_ceil(BLOCK), each: RESIDENT };
        let (r, z, halfway) = (call.read(r), call.write(z), &lower.solution);
        let (sources, pivots) = (call.read(&self.sources), call.read(&self.pivots));
        // SAFETY: all vectors have `n` entries, and a triangle refers only to earlier places, so every wait ends.
        unsafe {
            kernel::mark_unknown(call, Grid::Threads(n), n, halfway, &upper.solution, &tickets)?;
            kernel::forward(call, grid(lower.lanes), n, &lower, &lower_rows, &r, &tickets)?;
            kernel::backward(
                call,
                grid(upper.lanes),
                n,
                &upper,
                &upper_rows,
                halfway,
                &tickets,
                &sources,
                &pivots,
                &z,
            )
        }
    }
}
