use crate::backend::cuda::{Call, Grid, Source};
use crate::error::Result;
use crate::grid::axis::Axis;
use crate::grid::stored::Stored;
use crate::real::Real;

const KERNELS: Source = Source {
    name: "galerkin.cu",
    text: concat!(include_str!("../stored.cuh"), include_str!("../axis.cuh"), include_str!("galerkin.cu")),
};

pub(super) fn halve<T: Real>(
    call: &Call,
    coarse: &mut Stored<T>,
    fine: &Stored<T>,
    along: usize,
    axis: Axis,
) -> Result<()> {
    let (kernel, threads) = (["halve_x", "halve_y", "halve_z"][along], Grid::Threads(coarse.points()));
    let (size, ends) = (fine.size.map(|len| len as u32), axis.end_weights().map(T::of));
    let held = [fine.reach, coarse.reach].map(|reach| reach.rounded().0);
    let (from, to) = (call.read(&fine.layers.buffer), call.write(&mut coarse.layers.buffer));
    // SAFETY: both have the layers of their sets, on grids that differ by the halved axis alone.
    unsafe { call.launch::<T>(&KERNELS, kernel, threads, &[&size, &ends, &from, &held[0], &to, &held[1]]) }
}
