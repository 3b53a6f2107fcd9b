//! Cuts a box into overlapping tiles, which blocks of threads climb along z. See tiling.cuh.

use cudarc::driver::DeviceRepr;

/// `Tiling` of tiling.cuh.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Tiling {
    size: [u32; 3],
    count: [u32; 3],
    depth: u32,
}

// SAFETY: it is `repr(C)` and holds only numbers.
unsafe impl DeviceRepr for Tiling {}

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
        Self { size: size.map(|len| len as u32), count: count.map(|len| len as u32), depth: depth as u32 }
    }

    pub(super) fn blocks(&self) -> usize {
        self.count.iter().map(|&len| len as usize).product()
    }
}

/// Over more planes, neighbouring blocks drift apart and no longer find their shared points in the cache.
const MOST_PLANES: usize = 256;
