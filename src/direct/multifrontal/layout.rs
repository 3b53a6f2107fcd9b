//! Where the panels lie in the factor.

use cudirect_analysis::Tree;

use super::schedule::TILE;

/// A front's columns in the factor, one after another.
#[derive(Clone, Copy)]
pub(super) struct Panel {
    pub(super) start: u64,
    /// The distance between its columns.
    pub(super) leading: u32,
}

/// The factor is the panels of the forward sweep and then, unless it is symmetric, those of the backward sweep, in the
/// same shapes. The backward sweep multiplies with the transposes of its panels.
pub(in crate::direct) struct Layout {
    /// For each front.
    pub(super) panels: Vec<Panel>,
    /// What to add to the start of a forward panel for the backward one: 0 if they are the same.
    pub(super) backward_offset: u64,
    /// The numbers in the whole factor.
    pub(super) len: u64,
    /// Whether the tiles on a panel's diagonal are full, and not triangles.
    pub(super) has_full_tiles: bool,
}

/// Numbers in a cache line.
const LINE: u32 = 16;
/// From this height on, each column of a panel starts at a multiple of 16 bytes.
pub(super) const ALIGNED_FROM: u32 = 128;

impl Layout {
    pub(super) fn new(tree: &Tree, symmetric: bool, has_full_tiles: bool) -> Self {
        let (mut panels, mut end) = (Vec::with_capacity(tree.fronts.len()), 0_u64);
        for front in &tree.fronts {
            // Long columns start on a cache line. Short ones would be mostly padding.
            let alignment = match front.height {
                512.. => LINE,
                ALIGNED_FROM.. => 4,
                _ => 1,
            };
            let (start, leading) =
                (end.next_multiple_of(alignment.into()), front.height.next_multiple_of(alignment));
            end = start + u64::from(leading) * u64::from(front.width);
            panels.push(Panel { start, leading });
        }
        let backward_offset = if symmetric { 0 } else { end.next_multiple_of(LINE.into()) };
        Self { panels, backward_offset, len: backward_offset + end, has_full_tiles }
    }

    /// What a kernel ORs into a row to find the last column that it can have an entry in.
    pub(super) fn tile_mask(&self) -> u32 {
        if self.has_full_tiles { TILE - 1 } else { 0 }
    }

    /// The panels that each front has.
    pub(super) fn sides(&self) -> usize {
        if self.backward_offset == 0 { 1 } else { 2 }
    }
}
