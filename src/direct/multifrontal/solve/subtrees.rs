//! The subtrees at the bottom of the tree, each of which one warp sweeps alone.
//!
//! Their fronts are too small to repay a task's wait and its gather through the device's memory.

use cudirect_analysis::{Front, NONE, Tree, split_at_ends};
use rayon::prelude::*;

use crate::backend::cuda::device_element;

/// The columns and the update of a subtree, which must fit a warp's share of the shared memory.
const MOST_VALUES: u32 = 512;
/// Each lane keeps one.
const MOST_FRONTS: u32 = 32;

device_element! {
    /// A run of fronts, with its root last.
    #[repr(align(16))]
    pub(in crate::direct::multifrontal) struct Subtree {
        /// Its first front, its first column, and where the rows of its root's update start.
        pub(super) front: u32,
        pub(super) first: u32,
        pub(super) rows: u32,
        /// How many it has of each.
        pub(super) columns: u16,
        pub(super) fronts: u8,
        pub(super) below: u8,
    }
}

#[derive(Default)]
pub(in crate::direct::multifrontal) struct Bottom {
    /// The longest first.
    pub(in crate::direct::multifrontal) subtrees: Vec<Subtree>,
    /// Beside the tree's `rows`: the place of each among its subtree's columns, which the rows of the root's
    /// update follow.
    pub(in crate::direct::multifrontal) places: Vec<u16>,
}

/// What lies under a front, itself included.
#[derive(Clone, Copy, Default)]
struct Extent {
    fronts: u32,
    columns: u32,
    pieces: u32,
    fits: bool,
}

impl Bottom {
    /// The pieces are shared among about as many warps as a large GPU runs at once. With fewer than 12 each, the two
    /// launches cost more than they save; with more than 48, the last warps finish late.
    pub(super) fn new(tree: &Tree, divisor: u32) -> Self {
        let small = tree.fronts.iter().filter(|front| front.height <= u8::MAX.into());
        match small.map(|front| u64::from(pieces(front))).sum::<u64>() / 3000 {
            ..12 => Self::default(),
            each => Self::with_limit(tree, each.min(48) as u32, divisor),
        }
    }

    /// The largest subtrees of at most so many pieces.
    pub(super) fn with_limit(tree: &Tree, most_pieces: u32, divisor: u32) -> Self {
        let mut extents: Vec<Extent> = Vec::with_capacity(tree.fronts.len());
        for (index, front) in tree.fronts.iter().enumerate() {
            let own = Extent { fronts: 1, columns: front.width, pieces: pieces(front), fits: true };
            let mut all = tree.children_of(index).map(|child| extents[child]).fold(own, |a, b| Extent {
                fronts: a.fronts + b.fronts,
                columns: a.columns + b.columns,
                pieces: a.pieces.saturating_add(b.pieces),
                fits: a.fits && b.fits,
            });
            all.fits &= all.fronts <= MOST_FRONTS && all.pieces <= most_pieces;
            all.fits &=
                front.below() <= u8::MAX.into() && all.columns + front.below() <= MOST_VALUES / divisor;
            extents.push(all);
        }
        let is_root = |&index: &usize| {
            let parent = tree.fronts[index].parent;
            extents[index].fits && (parent == NONE || !extents[parent as usize].fits)
        };
        let mut roots = Vec::from_iter((0..extents.len()).filter(is_root));
        let run = |root: usize| &tree.fronts[root + 1 - extents[root].fronts as usize..=root];
        let mut places = vec![0; tree.rows.len()];
        let ends = roots.iter().map(|&root| tree.fronts[root].update_rows().end);
        let parts = split_at_ends(&mut places, ends);
        parts.into_par_iter().zip(&roots).for_each(|(places, &root)| place_rows(tree, run(root), places));
        roots.sort_by_key(|&root| std::cmp::Reverse(extents[root].pieces));
        let subtree = |root: usize| Subtree {
            front: (root + 1 - run(root).len()) as u32,
            first: run(root)[0].first,
            rows: tree.fronts[root].rows,
            columns: extents[root].columns as u16,
            fronts: extents[root].fronts as u8,
            below: tree.fronts[root].below() as u8,
        };
        Self { subtrees: roots.into_iter().map(subtree).collect(), places }
    }

    /// Whether each front lies above the subtrees.
    pub(super) fn top(&self, tree: &Tree) -> Vec<bool> {
        let mut is_top = vec![true; tree.fronts.len()];
        for subtree in &self.subtrees {
            is_top[subtree.front as usize..][..subtree.fronts.into()].fill(false);
        }
        is_top
    }
}

/// The pieces of 32 x 8 entries in its panel, for each of which a warp waits.
fn pieces(front: &Front) -> u32 {
    front.height.div_ceil(32) * front.width.div_ceil(8)
}

/// `places` ends with the rows of the run.
fn place_rows(tree: &Tree, run: &[Front], places: &mut [u16]) {
    let (first, root) = (run[0].first, &run[run.len() - 1]);
    let (end, outside) = (root.first + root.width, &tree.rows[root.update_rows()]);
    let rows = &tree.rows[run[0].rows as usize..root.update_rows().end];
    for (place, &row) in places.iter_mut().rev().zip(rows.iter().rev()) {
        let beyond = if row < end { 0 } else { outside.partition_point(|&other| other < row) as u32 };
        *place = (row.min(end) - first + beyond) as u16;
    }
}
