//! Cuts a box into overlapping tiles, through which blocks of threads march along z (2.5-D blocking). See tiling.cuh.

use crate::backend::cuda::{Source, device_struct, source};

pub(super) static TILING_HEADER: Source = source!("tiling.cuh");

device_struct! {
    /// The size of the box, the number of tiles along each axis, and the planes in each.
    #[derive(Clone, Copy)]
    pub(super) struct Tiling { len: [u32; 3], count: [u32; 3], depth: u32 }
}

impl Tiling {
    /// Neighbouring tiles share `overlap` points, and so do slabs. `resident` blocks run at a time.
    pub(super) fn new(size: [usize; 3], tile: [usize; 2], overlap: usize, resident: usize) -> Self {
        let [across, along] =
            [0, 1].map(|axis| 1 + size[axis].saturating_sub(tile[axis]).div_ceil(tile[axis] - overlap));
        // Deep slabs repeat less, but the last wave of blocks should be full too.
        let planes = |depth: &usize| {
            (across * along * size[2].div_ceil(*depth)).div_ceil(resident) * (depth + overlap)
        };
        let depth = (2..=size[2].min(MOST_PLANES) + 1).step_by(2).min_by_key(planes).unwrap_or(2);
        let count = [across, along, size[2].div_ceil(depth)];
        Self { len: size.map(|len| len as u32), count: count.map(|len| len as u32), depth: depth as u32 }
    }

    pub(super) fn blocks(&self) -> usize {
        self.count.iter().map(|&len| len as usize).product()
    }
}

/// Over more planes, neighbouring blocks drift apart and no longer find their shared points in the cache.
const MOST_PLANES: usize = 256;
