//! Where the entries of a member's factor lie: in the order in which a solve reads them.
//!
//! With `F11 = L D U` for the pivots' block of each front, the factor has three parts:
//!
//! - the rows of `-F21 F11⁻¹` across all fronts, by the level of the front that eliminates each row;
//! - a square for each front, by columns, with `L⁻¹` below `D⁻¹` and `U⁻¹` above it;
//! - the rows of `-F11⁻¹ F12`, from the highest level down.
//!
//! So both sweeps are products with sparse rows, and only the squares know of a member's own pivots.

use std::cmp::Reverse;

use super::order::Supernode;
use crate::backend::cuda::device_element;
use crate::backend::{NONE, require_host_memory};
use crate::error::check_index;

device_element! {
    /// As member.cuh describes it.
    pub(super) struct Front {
        pub(super) first: u32,
        pub(super) width: u32,
        pub(super) below: u32,
        pub(super) square: u32,
        pub(super) upper: u32,
        pub(super) lower: u32,
        pub(super) targets: u32,
        pub(super) abreast: u32,
    }
}

device_element! {
    /// As member.cuh describes it.
    #[repr(align(16))]
    pub(super) struct Row {
        pub(super) start: u32,
        pub(super) len: u32,
        pub(super) indices: u32,
        pub(super) target: u32,
    }
}

impl Front {
    /// The numbers that a GPU factors it in.
    pub(super) fn work_len(&self) -> usize {
        2 * (self.width * ((self.width | 1) + self.below)) as usize
    }

    /// The distance between its rows of the backward sweep.
    pub(super) fn upper_stride(&self) -> u32 {
        self.below.next_multiple_of(2)
    }
}

#[derive(Default)]
pub(super) struct Layout {
    pub(super) fronts: Vec<Front>,
    /// The front that eliminates each pivot.
    pub(super) owners: Vec<u32>,
    /// These five are as in member.cuh.
    pub(super) lower: Vec<u32>,
    pub(super) targets: Vec<u32>,
    pub(super) rows: Vec<Row>,
    pub(super) indices: Vec<u32>,
    pub(super) mirrors: Vec<u32>,
    /// Where each level of each sweep ends in `rows`. Both sweeps have as many.
    pub(super) phase_ends: Vec<u32>,
    /// The numbers in a factor.
    pub(super) len: u32,
}

impl Layout {
    /// Whether its indices have 32 bits, and the host has room for them.
    pub(super) fn fits(supernodes: &[Supernode]) -> bool {
        let height = |node: &Supernode| u128::from(node.width) + node.rows.len() as u128 + 1;
        let (what, entries) =
            ("the fronts of a member", supernodes.iter().map(|node| height(node).pow(2)).sum());
        check_index(what, entries).is_ok() && require_host_memory(what, 16 * entries).is_ok()
    }

    /// For supernodes that fit.
    pub(super) fn new(supernodes: &[Supernode]) -> Self {
        let mut layout = Self::default();
        let levels = layout.add_fronts(supernodes);
        levels.iter().skip(1).for_each(|level| layout.add_forward(level, supernodes));
        for front in &mut layout.fronts {
            front.square = layout.len;
            layout.len += front.width.pow(2);
        }
        layout.len = layout.len.next_multiple_of(2);
        levels.iter().rev().skip(1).for_each(|level| layout.add_backward(level, supernodes));
        layout.add_maps(supernodes);
        layout
    }

    /// The place of an entry of the permuted matrix, which the factor must have.
    pub(super) fn place(&self, supernodes: &[Supernode], row: u32, column: u32) -> u32 {
        let owner = self.owners[row.min(column) as usize] as usize;
        let (front, later) = (&self.fronts[owner], row.max(column));
        if later < front.first + front.width {
            return front.square + (row - front.first) + (column - front.first) * front.width;
        }
        let below = supernodes[owner].rows.binary_search(&later).expect("the front has the row") as u32;
        match row > column {
            true => self.lower[(front.lower + below) as usize] + (column - front.first),
            false => front.upper + (row - front.first) * front.upper_stride() + below,
        }
    }

    fn add_fronts(&mut self, supernodes: &[Supernode]) -> Vec<Level> {
        for (index, &Supernode { first, width, ref rows }) in (0..).zip(supernodes) {
            let (below, lower) = (rows.len() as u32, self.lower.len() as u32);
            self.fronts.push(Front { first, width, below, lower, ..Front::default() });
            self.owners.resize((first + width) as usize, index);
            self.lower.resize(self.lower.len() + rows.len(), 0);
        }
        let (mut levels, mut sources) = (Vec::<Level>::new(), vec![Vec::new(); self.owners.len()]);
        let mut heights = vec![0_usize; supernodes.len()];
        for (index, node) in supernodes.iter().enumerate() {
            let level = heights[index];
            for (below, &row) in (0..).zip(&node.rows) {
                sources[row as usize].push((index, below));
                let ancestor = &mut heights[self.owners[row as usize] as usize];
                *ancestor = (level + 1).max(*ancestor);
            }
            levels.resize_with(levels.len().max(level + 1), Level::default);
            let own = &mut levels[level];
            own.fronts.push(index);
            let pivots = node.first..node.first + node.width;
            own.pivots.extend(pivots.map(|pivot| (pivot, std::mem::take(&mut sources[pivot as usize]))));
        }
        // Rows that the lanes of a warp take side by side should end together.
        for level in &mut levels {
            level.fronts.sort_by_key(|&front| Reverse(self.fronts[front].below));
            level.pivots.sort_by_cached_key(|(_, sources)| {
                Reverse(sources.iter().map(|&(front, _)| self.fronts[front].width).sum::<u32>())
            });
        }
        levels
    }

    fn add_forward(&mut self, level: &Level, supernodes: &[Supernode]) {
        for (target, sources) in level.pivots.iter().filter(|pivot| !pivot.1.is_empty()) {
            let start = self.indices.len() as u32;
            for &(index, below) in sources {
                let Supernode { first, width, .. } = supernodes[index];
                self.lower[(self.fronts[index].lower + below) as usize] = self.indices.len() as u32;
                self.indices.extend(first..first + width);
            }
            self.len = self.end_indices();
            self.rows.push(Row { start, len: self.len - start, indices: start, target: *target });
        }
        self.phase_ends.push(self.rows.len() as u32);
    }

    fn add_backward(&mut self, level: &Level, supernodes: &[Supernode]) {
        for &index in level.fronts.iter().filter(|&&index| !supernodes[index].rows.is_empty()) {
            let (indices, front) = (self.indices.len() as u32, self.fronts[index]);
            self.indices.extend(&supernodes[index].rows);
            let len = self.end_indices() - indices;
            self.fronts[index].upper = self.len;
            for target in front.first..front.first + front.width {
                self.rows.push(Row { start: self.len, len, indices, target });
                self.len += len;
            }
        }
        self.phase_ends.push(self.rows.len() as u32);
    }

    /// Entries are read in pairs, so an odd row gets a zero. Returns the number of indices.
    fn end_indices(&mut self) -> u32 {
        if self.indices.len() % 2 == 1 {
            self.indices.extend_from_within(self.indices.len() - 1..);
        }
        self.indices.len() as u32
    }

    fn add_maps(&mut self, supernodes: &[Supernode]) {
        let (mut targets, mut mirrors) =
            (Vec::new(), vec![NONE; if self.rows.is_empty() { 0 } else { self.len as usize }]);
        for (index, Supernode { first, width, rows }) in supernodes.iter().enumerate() {
            self.fronts[index].targets = targets.len() as u32;
            for &row in rows {
                targets.extend(rows.iter().map(|&column| self.place(supernodes, row, column)));
                for pivot in *first..first + width {
                    let (lower, upper) =
                        (self.place(supernodes, row, pivot), self.place(supernodes, pivot, row));
                    (mirrors[lower as usize], mirrors[upper as usize]) = (upper, lower);
                }
            }
        }
        (self.targets, self.mirrors) = (targets, mirrors);
    }
}

/// Fronts that need nothing of each other.
#[derive(Default)]
struct Level {
    fronts: Vec<usize>,
    /// Each with the earlier fronts that update it, and its place among their rows.
    pivots: Vec<(u32, Vec<(usize, u32)>)>,
}
