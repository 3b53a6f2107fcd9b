//! How kernels share the rows of a matrix among threads. See rows.cuh.

use crate::backend::cuda::{Source, source};
use crate::csr::Pattern;

pub(super) static ROWS_HEADER: Source = source!("rows.cuh");

/// The lanes for each row, so that each has about so many entries of an average row.
pub(super) fn team(pattern: &Pattern, entries_each: usize) -> u32 {
    1 << (pattern.indices.len() / (entries_each * pattern.shape.0).max(1)).clamp(1, 32).ilog2()
}
