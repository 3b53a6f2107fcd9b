use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, Source};
use crate::error::Result;
use crate::grid::axis::Axis;
use crate::real::Real;

const KERNELS: Source = Source { name: "transfer.cu", text: include_str!("transfer.cu") };

pub(super) fn transfer<T: Real>(
    call: &Call,
    kernel: &'static str,
    axes: [Axis; 3],
    out: &mut Buffer<T>,
    input: &Buffer<T>,
) -> Result<()> {
    let (fine, last) = (axes.map(|axis| axis.len as u32), axes.map(|axis| T::of(axis.last_weight())));
    // One thread for each cell of 2 x 2 x 2 fine points, which is at least one for each coarse point.
    let cells = Grid::Threads(axes.iter().map(|axis| axis.len.div_ceil(2)).product());
    // SAFETY: the vectors have the sizes of the fine and the coarse grid, and the kernels skip
    // points outside them.
    unsafe { call.launch::<T>(&KERNELS, kernel, cells, &[&fine, &last, &call.write(out), &call.read(input)]) }
}
