//! The elimination tree of an ordering, and the number of entries in each column of its factor.

use std::ops::Range;

use rayon::prelude::*;

use crate::counts::column_counts;
use crate::graph::{Graph, NONE, inverse};
use crate::parallel::{carve, in_pool, tabulate};
use crate::runs;

/// The elimination tree with its column counts. Columns are numbered in postorder, which changes nothing about the
/// fill.
pub struct Elimination {
    /// The vertex of each column.
    pub permutation: Vec<u32>,
    pub(crate) parents: Vec<u32>,
    /// The first column of each column's subtree.
    pub(crate) firsts: Vec<u32>,
    /// The entries below the diagonal in each column.
    pub(crate) below: Vec<u32>,
    /// Whether each column is the first of a pair, which must share a tile with the next.
    pub(crate) tied: Vec<bool>,
}

impl Elimination {
    /// Takes time in proportion to the graph, however large the factor is.
    pub fn new(graph: &Graph, order: &[u32]) -> Self {
        in_pool(|| Self::of(graph, order))
    }

    fn of(graph: &Graph, order: &[u32]) -> Self {
        let repeats = tabulate(order.len(), |step| step > 0 && graph.are_twins(order[step - 1], order[step]));
        let parents = parents(graph, order, &repeats);
        let (columns, starts) = postorder(&parents);
        let steps = inverse(&columns);
        let permutation = tabulate(order.len(), |column| order[steps[column] as usize]);
        let parent =
            |column: usize| columns.get(parents[steps[column] as usize] as usize).copied().unwrap_or(NONE);
        let parents = tabulate(order.len(), parent);
        let firsts = tabulate(order.len(), |column| starts[steps[column] as usize]);
        let below =
            column_counts(graph, &permutation, &parents, &firsts, &|column| repeats[steps[column] as usize]);
        Self { below, tied: vec![false; order.len()], permutation, parents, firsts }
    }

    /// Makes a chain with equal rows of each pair whose first column is the child of its second, as a 2 × 2 pivot would.
    /// The first adopts the second's other children.
    pub(crate) fn tie(&mut self, partners: &[u32]) {
        for (column, next) in self.permutation.windows(2).enumerate() {
            if partners[next[0] as usize] == next[1] && self.parents[column] as usize == column + 1 {
                (self.tied[column], self.below[column]) = (true, self.below[column + 1] + 1);
                self.firsts[column] = self.firsts[column + 1];
            }
        }
        for (column, parent) in (0..).zip(&mut self.parents).filter(|(_, parent)| **parent != NONE) {
            *parent -= u32::from(self.tied[*parent as usize - 1] && *parent != column + 1);
        }
    }

    /// Whether a column has only rows that the one before it, its child, passes on.
    pub(crate) fn inherits_all_rows(&self, column: usize) -> bool {
        let child = column.wrapping_sub(1);
        self.parents.get(child) == Some(&(column as u32))
            && self.below[child] == self.below[column] + 1
            && !self.tied[child]
    }

    /// nnz(L), the diagonal included.
    pub fn entries(&self) -> u64 {
        self.below.iter().map(|&below| u64::from(below) + 1).sum()
    }

    /// The additions and multiplications of a Cholesky factorisation.
    pub fn flops(&self) -> f64 {
        self.below.iter().map(|&below| f64::from(below + 1).powi(2)).sum()
    }
}

/// Liu's algorithm. A step that `repeats` has the neighbours of the one before, and so needs only that.
fn parents(graph: &Graph, order: &[u32], repeats: &[bool]) -> Vec<u32> {
    let steps = inverse(order);
    let neighbours =
        |step: usize| if repeats[step] { &order[step - 1..step] } else { graph.list(order[step] as usize) };
    let earliest = |step: usize| neighbours(step).iter().fold(step as u32, |a, &b| a.min(steps[b as usize]));
    let firsts = runs::closures(tabulate(order.len(), earliest));
    // The parent of each step, and an ancestor as far up as is known.
    let mut links = tabulate(order.len(), |_| [NONE; 2]);
    let mut shorter = Vec::new();
    for longest in runs::lengths(order.len()) {
        let runs = runs::next_round(&firsts, longest, &shorter);
        let link_run = |(links, run): (&mut [[u32; 2]], &Range<usize>)| {
            for step in runs::gaps(run, &shorter).flat_map(|gap| gap.0) {
                for &other in neighbours(step) {
                    let mut node = steps[other as usize];
                    while (node as usize) < step {
                        let [parent, ancestor] = &mut links[node as usize - run.start];
                        node = std::mem::replace(ancestor, step as u32);
                        *parent = (*parent).min(step as u32);
                    }
                }
            }
        };
        carve(&mut links, runs.iter().cloned()).into_par_iter().zip(&runs).for_each(link_run);
        shorter = runs;
    }
    tabulate(order.len(), |step| links[step][0])
}

/// The place of each node of a forest, with each subtree in one run and its root last, and where that run starts.
/// Parents follow their children.
pub(crate) fn postorder(parents: &[u32]) -> (Vec<u32>, Vec<u32>) {
    let top = parents.len();
    // First each subtree's size, and then where the room that is left for the node's children ends.
    let (mut ends, mut places) = (tabulate(top + 1, |_| 1_u32), tabulate(top, |_| 0));
    for (node, &parent) in parents.iter().enumerate() {
        ends[top.min(parent as usize)] += ends[node];
    }
    ends[top] = top as u32;
    for (node, &parent) in parents.iter().enumerate().rev() {
        let (size, end) = (ends[node], &mut ends[top.min(parent as usize)]);
        places[node] = *end - 1;
        *end -= size;
        ends[node] = places[node];
    }
    ends.pop();
    (places, ends)
}
