//! The arrays of a factorisation as its kernels see them, and the headers that those kernels share.

use cudirect_analysis::Tree;

use super::indices::NUMBERING_HEADER;
use super::layout::Layout;
use super::schedule::{TILE, Task};
use crate::backend::cuda::{In, Out, Source, device_element, device_struct, source};

pub(super) static WARP_HEADER: Source = source!("warp.cuh");
pub(super) static FRONT_HEADER: Source = source!("front.cuh", WARP_HEADER, NUMBERING_HEADER);
static TILE_HEADER: Source = source!("tile.cuh", FRONT_HEADER);
static ASSEMBLY_HEADER: Source = source!("assembly.cuh", TILE_HEADER);
static PRODUCT_HEADER: Source = source!("product.cuh", TILE_HEADER);
static BLOCK_PRODUCT_HEADER: Source = source!("block_product.cuh", PRODUCT_HEADER);
pub(super) static STAGE_HEADER: Source = source!("stage.cuh", ASSEMBLY_HEADER, BLOCK_PRODUCT_HEADER);

device_element! {
    /// A front of the assembly tree with its places in the factor and in the workspace. See front.cuh.
    pub(in crate::direct) struct Front {
        panel: u64,
        update: u64,
        first: u32,
        width: u32,
        height: u32,
        leading: u32,
        rows: u32,
        children: u32,
        children_end: u32,
        progress: u32,
    }
}

device_element! {
    /// As front.cuh describes it.
    #[repr(align(16))]
    pub(in crate::direct) struct Child {
        update: u64,
        rows: u32,
        below: u32,
    }
}

device_struct! {
    /// As front.cuh describes them.
    pub(in crate::direct) struct Fronts<'a, F> {
        pub(super) fronts: In<'a, Front>,
        pub(super) children: In<'a, Child>,
        pub(super) rows: In<'a, u32>,
        pub(super) source_offsets: In<'a, u32>,
        pub(super) sources: In<'a, u32>,
        pub(super) factor: Out<'a, F>,
        pub(super) updates: Out<'a, F>,
        pub(super) progress: Out<'a, u32>,
        pub(super) factor_stride: usize,
        pub(super) updates_stride: usize,
        pub(super) progress_stride: usize,
        pub(super) sides: u32,
        pub(super) hermitian: bool,
    }
}

device_struct! {
    /// As stage.cuh describes it.
    pub(in crate::direct) struct Launch<'a> {
        pub(super) tasks: In<'a, Task>,
        pub(super) bundles: In<'a, u32>,
        pub(super) tickets: Out<'a, u32>,
        pub(super) count: u32,
    }
}

/// The fronts and their children, given where each update starts.
pub(super) fn records(tree: &Tree, layout: &Layout, updates: &[u64]) -> (Vec<Front>, Vec<Child>) {
    let placed = |(index, front): (usize, &cudirect_analysis::Front)| Front {
        panel: layout.panels[index].start,
        update: updates[index],
        first: front.first,
        width: front.width,
        height: front.height,
        leading: layout.panels[index].leading,
        rows: front.rows,
        children: tree.child_offsets[index],
        children_end: tree.child_offsets[index + 1],
        progress: counters_before(index, (front.first + front.rows) as usize) as u32,
    };
    let child = |&index: &u32| {
        let front = &tree.fronts[index as usize];
        Child { update: updates[index as usize], rows: front.rows, below: front.below() }
    };
    (tree.fronts.iter().enumerate().map(placed).collect(), tree.children.iter().map(child).collect())
}

/// The counters of one side.
pub(super) fn progress_len(tree: &Tree) -> usize {
    counters_before(tree.fronts.len(), tree.permutation.len() + tree.rows.len())
}

/// Room for a counter for each row of tiles in so many fronts, with so many rows in all. Each has up to two partial tiles.
fn counters_before(fronts: usize, rows: usize) -> usize {
    rows / TILE as usize + 2 * fronts
}
