//! The column counts of Gilbert, Ng and Peyton, subtree by subtree.
//!
//! Row `i` of the factor is a subtree of the elimination tree with root `i`. Marking its leaves with +1, and with -1
//! where two of them meet and at the root, makes each count the sum over a subtree.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::ops::Range;

use rayon::prelude::*;

use crate::graph::{Graph, NONE, inverse};
use crate::parallel::{carve, tabulate};
use crate::runs;

/// A finished subtree's root, and its rows.
type Root = (usize, Vec<u32>);

/// The entries below the diagonal in each column, for a tree in postorder with the first column of each subtree. A
/// column that `repeats` has the entries of its child, and so is no leaf of any row.
pub(crate) fn column_counts(
    graph: &Graph,
    permutation: &[u32],
    parents: &[u32],
    firsts: &[u32],
    repeats: &(dyn Fn(usize) -> bool + Sync),
) -> Vec<u32> {
    let (order, columns) = (permutation.len(), inverse(permutation));
    let mut nodes = tabulate(order, |column| Node { marks: 0, set: column as u32 });
    let (mut shorter, mut roots) = (Vec::new(), Vec::<Vec<Root>>::new());
    for longest in runs::lengths(order) {
        let runs = runs::next_round(firsts, longest, &shorter);
        let count_run = |(nodes, run): (&mut [Node], &Range<usize>)| {
            let mut counter = Counter::new(run, nodes);
            let mut rows = Vec::new();
            for (gap, next) in runs::gaps(run, &shorter) {
                for column in gap {
                    let others = if repeats(column) { &[] } else { graph.list(permutation[column] as usize) };
                    rows.resize(rows.len().max(others.len()), 0);
                    let count = others.iter().fold(0, |count, &other| {
                        rows[count] = columns[other as usize];
                        count + usize::from(rows[count] as usize > column)
                    });
                    counter.add_column(column, &rows[..count], parents[column]);
                }
                // To the columns above it, a subtree is one leaf with all the rows of its root.
                for (root, rows) in next.map_or(&[][..], |index| &roots[index]) {
                    counter.nodes[root - run.start].marks = 0;
                    counter.add_column(*root, rows, parents[*root]);
                }
            }
            counter.roots
        };
        roots = carve(&mut nodes, runs.iter().cloned()).into_par_iter().zip(&runs).map(count_run).collect();
        shorter = runs;
    }
    tabulate(order, |column| nodes[column].marks as u32)
}

#[derive(Clone, Copy, Default)]
struct Node {
    marks: i32,
    /// Leads to the lowest ancestor that is not yet finished.
    set: u32,
}

/// Counts in the columns of one run.
struct Counter<'a> {
    first: usize,
    nodes: &'a mut [Node],
    /// For each row of the run, and each row past it, one more than the last column with an entry in it, or 0.
    previous: Vec<u32>,
    previous_outside: HashMap<u32, u32, BuildHasherDefault<RowHasher>>,
    /// The rows past the run that the current tree has entries in, and the trees that are finished.
    outside: Vec<u32>,
    roots: Vec<Root>,
}

impl<'a> Counter<'a> {
    fn new(run: &Range<usize>, nodes: &'a mut [Node]) -> Self {
        let (previous, previous_outside) = (vec![0; run.len()], HashMap::default());
        Self { first: run.start, nodes, previous, previous_outside, outside: Vec::new(), roots: Vec::new() }
    }

    fn add_column(&mut self, column: usize, rows: &[u32], parent: u32) {
        self.nodes[column - self.first].marks += rows.len() as i32;
        for &row in rows {
            let previous = match self.previous.get_mut(row as usize - self.first) {
                Some(previous) => previous,
                None => self.previous_outside.entry(row).or_insert(0),
            };
            let earlier = (std::mem::replace(previous, column as u32 + 1) as usize).checked_sub(1);
            // An entry that is no leaf meets its predecessor at itself, and the two marks cancel.
            let meeting = earlier.map(|earlier| self.unfinished_ancestor(earlier));
            let meeting = meeting.filter(|&meeting| meeting >= column).unwrap_or(row as usize);
            match self.nodes.get_mut(meeting - self.first) {
                Some(node) => node.marks -= 1,
                None => self.outside.push(row),
            }
        }
        let own = self.nodes[column - self.first].marks;
        if let Some(node) = self.nodes.get_mut(parent as usize - self.first) {
            node.marks += own;
            self.nodes[column - self.first].set = parent;
        } else if parent != NONE {
            self.roots.push((column, std::mem::take(&mut self.outside)));
        }
    }

    /// For a column of an earlier tree of the run, this is its root.
    #[inline]
    fn unfinished_ancestor(&mut self, mut column: usize) -> usize {
        loop {
            let next = self.nodes[column - self.first].set as usize;
            if next == column {
                return column;
            }
            let after = self.nodes[next - self.first].set;
            (self.nodes[column - self.first].set, column) = (after, after as usize);
        }
    }
}

/// One multiplication. The standard hasher would take longer than all else that an entry needs.
#[derive(Default)]
struct RowHasher(u64);

impl Hasher for RowHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("rows are 32-bit numbers");
    }

    fn write_u32(&mut self, row: u32) {
        self.0 = u64::from(row).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    }

    fn finish(&self) -> u64 {
        self.0 ^ self.0 >> 32
    }
}
