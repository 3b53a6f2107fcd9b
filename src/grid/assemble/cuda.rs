use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, Source};
use crate::error::Result;
use crate::grid::coefficients::Coefficients;
use crate::real::Real;

const KERNELS: Source =
    Source { name: "assemble.cu", text: concat!(include_str!("../stored.cuh"), include_str!("assemble.cu")) };

pub(super) fn fill<T: Real>(
    call: &Call,
    a: &Coefficients<T>,
    offsets: &mut Buffer<u32>,
    indices: &mut Buffer<u32>,
    values: &mut Buffer<T>,
) -> Result<()> {
    let (size, reach, table) = (a.size().map(|len| len as u32), a.reach(), a.table());
    let layers = call.read_if(a.stored.as_ref().map(|stored| &stored.layers.buffer));
    let (offsets, indices, values) = (call.write(offsets), call.write(indices), call.write(values));
    // SAFETY: the arrays have room for each weight of the reach that stays in the box.
    unsafe {
        call.launch::<T>(
            &KERNELS,
            "fill",
            Grid::Threads(a.points()),
            &[&size, &reach.0, &table, &layers, &reach.rounded().0, &offsets, &indices, &values],
        )
    }
}
