//! How many lanes of a warp share a row.

use crate::backend::cuda::{Call, Grid, Record};
use crate::csr::Pattern;

/// Threads that keep a GPU busy.
const BUSY: usize = 1 << 17;

/// `Teams` of teams.cuh.
#[derive(Clone, Copy)]
pub(crate) struct Teams<'a> {
    pattern: &'a Pattern,
    lanes: usize,
}

impl<'a> Teams<'a> {
    /// A lane gets up to four entries of a row of mean length, or fewer in a small matrix.
    pub(crate) fn new(pattern: &'a Pattern) -> Self {
        let (rows, mean) = (pattern.shape.0.max(1), pattern.mean_row_length());
        Self::with_lanes(pattern, mean.div_ceil(4).max(mean.min(BUSY / rows)))
    }

    /// At least so many, up to a warp.
    pub(crate) fn with_lanes(pattern: &'a Pattern, lanes: usize) -> Self {
        Self { pattern, lanes: lanes.min(32).next_power_of_two() }
    }

    pub(crate) fn lanes(self) -> usize {
        self.lanes
    }

    pub(crate) fn threads(self) -> usize {
        self.pattern.shape.0 * self.lanes
    }

    pub(crate) fn grid(self) -> Grid {
        Grid::Threads(self.threads())
    }

    pub(crate) fn record(self, call: &'a Call) -> Record<'a> {
        let Pattern { offsets, indices, shape, .. } = self.pattern;
        Record::new([call.read(offsets), call.read(indices)], [shape.0, self.lanes.ilog2() as usize])
    }
}
