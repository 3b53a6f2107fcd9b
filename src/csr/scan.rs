//! Exclusive prefix sums, which turn the lengths of rows into offsets.

use crate::backend::cuda::{Grid, Source, kernels, source};
use crate::backend::{Buffer, Target};
use crate::error::{Result, check_index};
use crate::handle::Handle;

pub(super) static SCAN_HEADER: Source = source!("scan.cuh");

kernels! {
    source!("scan.cu", SCAN_HEADER), [];
    fn sum_parts(n: usize, counts: &In<u32>, sums: &Out<f64>);
    fn scan_parts(n: usize, counts: &Out<u32>, sums: &In<f64>, total: &Out<f64>);
}

/// Turns counts, followed by a zero, into offsets. Returns the total.
pub(crate) fn scan(handle: &Handle, counts: &mut Buffer<u32>) -> Result<usize> {
    let total = match handle.enter()? {
        Target::Cpu(_) => counts
            .host_mut()
            .iter_mut()
            .fold(0, |sum, count| sum + u64::from(std::mem::replace(count, sum as u32))),
        Target::Cuda(call) => {
            let (n, counts, sums) = (counts.len(), call.write(counts), call.partials());
            // SAFETY: both kernels stay below `n`, and a wave has a partial result for each block.
            call.fetch(|total| unsafe {
                kernel::sum_parts(&call, Grid::Wave(n), n, &counts, &sums)?;
                kernel::scan_parts(&call, Grid::Wave(n), n, &counts, &sums, &total)
            })? as u64
        }
    };
    check_index("the number of entries", total.into())
}

/// Scratch for `list_bits` of scan.cuh, by which a block sorts a row of any length: a cleared bitmap for each block.
pub(super) struct Bitmaps {
    pub(super) blocks: usize,
    /// In each bitmap.
    pub(super) words: usize,
    pub(super) bits: Buffer<u32>,
}

impl Bitmaps {
    const MOST_BLOCKS: usize = 1024;
    const MOST_WORDS: usize = 1 << 24;

    /// For so many rows of a matrix with so many columns.
    pub(super) fn new(handle: &Handle, rows: usize, columns: usize) -> Result<Self> {
        let words = columns.div_ceil(32).max(1);
        let blocks = rows.min(Self::MOST_BLOCKS).min(Self::MOST_WORDS.div_ceil(words));
        Ok(Self { blocks, words, bits: Buffer::zeros(handle.context(), blocks * words)? })
    }
}
