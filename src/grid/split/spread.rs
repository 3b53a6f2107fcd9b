//! Copies between a rank's own points and boxes that reach into other ranks' parts.

use super::partition::{Partition, Region};
use crate::backend::cuda::{Grid, device_struct, kernels};
use crate::backend::{Buffer, Target};
use crate::error::{Result, check_index};
use crate::grid::stored::{STORED_HEADER, Size};
use crate::handle::Handle;
use crate::ranks::{Ghost, Halo, HaloPlan};
use crate::real::Real;

kernels! {
    source!("spread.cu", STORED_HEADER), [real = T];
    fn copy_box(size: Size, y: &Out<T>, to: View, x: &In<T>, from: View);
}

device_struct! {
    /// A box in a vector: its first entry, and the distances between its lines and between its planes.
    #[derive(Clone, Copy)]
    struct View { first: u32, line: u32, plane: u32 }
}

/// The boxes follow each other in one "wide" vector.
pub(in crate::grid) struct Spread<T: Real> {
    handle: Handle,
    halo: Halo<T>,
    /// For each box, the size of its overlap with the own points, and where that lies in both vectors.
    overlaps: Vec<([usize; 3], [View; 2])>,
    /// The lengths of the wide and of the own vector.
    lens: [usize; 2],
}

impl<T: Real> Spread<T> {
    pub(in crate::grid) fn new(handle: &Handle, partition: &Partition, boxes: &[Region]) -> Result<Self> {
        let len = boxes.iter().map(|region| region.points() as u128).sum();
        let len = handle.agree(check_index("the number of a rank's points with their ghosts", len))?;
        let (own, mut wanted, mut overlaps, mut first) = (partition.own, Vec::new(), Vec::new(), 0);
        for &region in boxes {
            let (both, xs) = (region.overlap(own), region.range(0));
            for [_, y, z] in region.lines() {
                let skipped =
                    if both.contains([both.start[0], y, z]) { both.range(0) } else { xs.end..xs.end };
                wanted.extend((xs.start..skipped.start).chain(skipped.end..xs.end).map(|x| {
                    let (rank, key) = partition.locate([x, y, z]);
                    Ghost { rank, key, place: (first + region.index([x, y, z])) as u32 }
                }));
            }
            let view = |of: Region, first: usize| View {
                first: (first + of.index(both.start)) as u32,
                line: of.size[0] as u32,
                plane: (of.size[0] * of.size[1]) as u32,
            };
            overlaps.extend((both.points() > 0).then(|| (both.size, [view(region, first), view(own, 0)])));
            first += region.points();
        }
        let halo = Halo::new(handle, &HaloPlan::new(handle, wanted, |key| partition.find(key))?, 0)?;
        Ok(Self { handle: handle.clone(), halo, overlaps, lens: [len, own.points()] })
    }

    /// Fills the boxes. The own points are copied, and `meanwhile` runs, while the ghosts travel.
    pub(in crate::grid) fn widen(
        &mut self,
        wide: &mut Buffer<T>,
        own: &Buffer<T>,
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let Self { handle, halo, overlaps, lens } = self;
        assert_eq!([wide.len(), own.len()], *lens);
        halo.fetch(wide, own, |wide| {
            overlaps
                .iter()
                .try_for_each(|&(size, [to, from])| copy(handle, size, (wide, to), (own, from)))?;
            meanwhile()
        })
    }

    /// Takes the own points out of the boxes.
    pub(in crate::grid) fn crop(&self, own: &mut Buffer<T>, wide: &Buffer<T>) -> Result<()> {
        assert_eq!([wide.len(), own.len()], self.lens);
        self.overlaps
            .iter()
            .try_for_each(|&(size, [from, to])| copy(&self.handle, size, (own, to), (wide, from)))
    }
}

fn copy<T: Real>(
    handle: &Handle,
    size: [usize; 3],
    (y, to): (&mut Buffer<T>, View),
    (x, from): (&Buffer<T>, View),
) -> Result<()> {
    let [nx, ny, nz] = size;
    match handle.enter()? {
        Target::Cpu(_) => {
            let (y, x) = (y.host_mut(), x.host());
            for (j, k) in (0..nz).flat_map(|k| (0..ny).map(move |j| (j, k))) {
                let start =
                    |view: View| view.first as usize + j * view.line as usize + k * view.plane as usize;
                y[start(to)..][..nx].copy_from_slice(&x[start(from)..][..nx]);
            }
        }
        Target::Cuda(call) => {
            let (y, x) = (call.write(y), call.read(x));
            // SAFETY: each view has the box inside its vector, whose length fits 31 bits.
            unsafe {
                kernel::copy_box(&call, Grid::Threads(nx * ny * nz), Size::of(size), &y, to, &x, from)
            }?;
        }
    }
    Ok(())
}
