//! The elimination tree of an ordering, and the number of entries in each column of its factor.

use crate::graph::{Graph, NONE, inverse, representative};

/// The elimination tree with its column counts. Columns are numbered in postorder, which changes nothing about the
/// fill.
pub struct Elimination {
    /// The vertex of each column.
    pub permutation: Vec<u32>,
    pub(crate) parents: Vec<u32>,
    /// The entries below the diagonal in each column.
    pub(crate) below: Vec<u32>,
    /// Whether each column is the first of a pair, which must share a tile with the next.
    pub(crate) tied: Vec<bool>,
}

impl Elimination {
    /// Takes time in proportion to the graph, however large the factor is.
    pub fn new(graph: &Graph, order: &[u32]) -> Self {
        let parents = parents(graph, order);
        let visits = postorder(&parents);
        let columns = inverse(&visits);
        let permutation: Vec<u32> = visits.iter().map(|&step| order[step as usize]).collect();
        let renumber = |step: u32| columns.get(step as usize).copied().unwrap_or(NONE);
        let parents: Vec<u32> = visits.iter().map(|&step| renumber(parents[step as usize])).collect();
        Self {
            below: counts(graph, &permutation, &parents),
            tied: vec![false; order.len()],
            permutation,
            parents,
        }
    }

    /// Makes a chain with equal rows of each pair whose first column is the child of its second, as a 2 × 2 pivot would.
    pub(crate) fn tie(&mut self, partners: &[u32]) {
        for (column, next) in self.permutation.windows(2).enumerate() {
            if partners[next[0] as usize] == next[1] && self.parents[column] as usize == column + 1 {
                (self.tied[column], self.below[column]) = (true, self.below[column + 1] + 1);
            }
        }
        for (column, parent) in (0..).zip(&mut self.parents).filter(|(_, parent)| **parent != NONE) {
            *parent -= u32::from(self.tied[*parent as usize - 1] && *parent != column + 1);
        }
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

/// Liu's algorithm, with path compression.
fn parents(graph: &Graph, order: &[u32]) -> Vec<u32> {
    let steps = inverse(order);
    let (mut parents, mut ancestors) = (vec![NONE; order.len()], vec![NONE; order.len()]);
    for (step, &vertex) in (0..).zip(order) {
        for other in graph.around(vertex as usize) {
            let mut node = steps[other];
            while node < step {
                let next = std::mem::replace(&mut ancestors[node as usize], step);
                if next == NONE {
                    parents[node as usize] = step;
                }
                node = next;
            }
        }
    }
    parents
}

/// The nodes of a forest with each subtree in one run, its root last. Parents follow their children.
pub(crate) fn postorder(parents: &[u32]) -> Vec<u32> {
    let top = parents.len();
    let mut sizes = vec![1; top + 1];
    for (node, &parent) in parents.iter().enumerate() {
        sizes[top.min(parent as usize)] += sizes[node];
    }
    // For each node, where the room that is left for its children ends.
    let (mut ends, mut visits) = (vec![top; top + 1], vec![0; top]);
    for (node, &parent) in parents.iter().enumerate().rev() {
        let end = &mut ends[top.min(parent as usize)];
        let place = *end - 1;
        *end -= sizes[node];
        (ends[node], visits[place]) = (place, node as u32);
    }
    visits
}

/// Gilbert, Ng and Peyton's counts. Row `i` of the factor is a subtree with root `i`; marking its
/// leaves with +1, and with -1 where two of them meet and at the root, makes each count a subtree's sum.
fn counts(graph: &Graph, permutation: &[u32], parents: &[u32]) -> Vec<u32> {
    let (order, columns) = (permutation.len(), inverse(permutation));
    let (mut marks, mut previous) = (vec![0_i64; order], vec![NONE; order]);
    let mut sets: Vec<u32> = (0..order as u32).collect();
    for (column, &vertex) in (0..).zip(permutation) {
        for row in graph.around(vertex as usize).map(|other| columns[other]).filter(|&row| row > column) {
            // An entry that is no leaf meets its predecessor at itself, and the two marks cancel.
            let meeting = match std::mem::replace(&mut previous[row as usize], column) {
                NONE => row,
                earlier => representative(&mut sets, earlier),
            };
            marks[column as usize] += 1;
            marks[meeting as usize] -= 1;
        }
        if let Some(&parent) = parents.get(column as usize).filter(|&&parent| parent != NONE) {
            marks[parent as usize] += marks[column as usize];
            sets[column as usize] = parent;
        }
    }
    marks.into_iter().map(|count| count as u32).collect()
}
