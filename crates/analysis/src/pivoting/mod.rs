//! Static pivoting: what the values decide before a factorisation whose pivots stay inside tiles of its fronts.
//!
//! A weighted matching finds large entries. A strong diagonal entry stays a pivot. Where two vertices are matched with
//! each other, they are a pair that shares a tile, or one is a constraint that waits for its neighbours. What is left
//! of an unsymmetric matrix has its rows permuted.

mod constraints;
mod delay;
mod scaled;
#[cfg(test)]
mod tests;
mod weighted;

use cudirect_faer::{Compressed, Pattern};

use constraints::Constraints;
pub use delay::FailedPivot;
pub use scaled::{DOMINANCE, Exponents};
use scaled::{LARGE, Scaled, strong_diagonal};
use weighted::Matching;

use crate::elimination::Elimination;
use crate::graph::{Graph, NONE};

/// A vertex is a column and the row that goes with it.
#[derive(Clone, PartialEq)]
pub struct Pivoting {
    symmetric: bool,
    /// The row of each vertex.
    rows: Vec<u32>,
    /// The other member of each vertex's pair, or `NONE`.
    partners: Vec<u32>,
    constraints: Option<Constraints>,
    has_structural_rank: bool,
}

impl Pivoting {
    /// Every pivot on the diagonal.
    pub fn diagonal(order: usize, symmetric: bool) -> Self {
        let (rows, partners) = ((0..order as u32).collect(), vec![NONE; order]);
        Self { symmetric, rows, partners, constraints: None, has_structural_rank: true }
    }

    /// For a matrix with both triangles. With `only_pairs`, constraints are paired even where they could wait, which
    /// fills more and depends less on the values.
    pub fn new(a: Compressed<f64>, symmetric: bool, only_pairs: bool) -> (Self, Exponents) {
        let _span = tracing::debug_span!("matching").entered();
        let mut pivoting = Self::diagonal(a.pattern.order(), symmetric);
        if let Some(([rows, columns], is_constraint)) = strong_diagonal(a) {
            let scaled = Scaled { a, rows: &rows, columns: &columns, symmetric };
            let has_constraints = is_constraint.contains(&true);
            pivoting.constraints =
                (has_constraints && !only_pairs).then(|| scaled.constraints(is_constraint)).flatten();
            if !has_constraints || pivoting.has_constraints() {
                return (pivoting, scaled.exponents());
            }
        }
        let Matching { mut column_of, rows, columns } = Matching::new(a, symmetric);
        pivoting.has_structural_rank = complete(&mut column_of);
        let scaled = Scaled { a, rows: &rows, columns: &columns, symmetric };
        let is_weak: Vec<bool> = (0..rows.len()).map(|i| scaled.size(i, i) < LARGE).collect();
        if !only_pairs && pivoting.has_structural_rank && is_weak.contains(&true) {
            pivoting.constraints = scaled.constraints(is_weak.clone());
        }
        if pivoting.constraints.is_none() {
            for_each_cycle(&column_of, |cycle| pivoting.split_cycle(cycle, &scaled, &is_weak));
        }
        (pivoting, scaled.exponents())
    }

    /// The row of each vertex, for an unsymmetric matrix.
    pub fn rows(&self) -> Option<&[u32]> {
        (!self.symmetric).then_some(&self.rows)
    }

    /// False if no permutation brings entries other than zero onto the whole diagonal, which proves the matrix singular.
    pub fn has_structural_rank(&self) -> bool {
        self.has_structural_rank
    }

    /// Whether constraints wait in place of being paired.
    pub fn has_constraints(&self) -> bool {
        self.constraints.is_some()
    }

    /// Whether any row has left its place.
    pub fn permutes_rows(&self) -> bool {
        !self.rows.is_sorted()
    }

    /// Whether any vertices are paired.
    pub fn has_pairs(&self) -> bool {
        self.partners.iter().any(|&partner| partner != NONE)
    }

    /// The graph of the lower triangle, or that of the permuted pattern plus its transpose.
    pub fn graph(&self, a: Pattern) -> Graph {
        if self.symmetric || !self.permutes_rows() && is_symmetric(a) {
            return Graph::from_triangle(a.offsets, a.indices, false);
        }
        let row = |vertex: usize| a.indices[a.row(self.rows[vertex] as usize)].iter();
        Graph::from_edges(a.order(), (0..a.order()).flat_map(|i| row(i).map(move |&j| (i as u32, j))))
    }

    /// The graph with one vertex for each pair, and a member of each of its vertices.
    pub fn merge_pairs(&self, graph: &Graph) -> (Graph, Vec<u32>) {
        let leaders: Vec<u32> = (0..graph.len() as u32).filter(|&v| v < self.partners[v as usize]).collect();
        let mut merged = vec![0; graph.len()];
        for (index, &leader) in (0..).zip(&leaders) {
            self.with_partner(leader as usize).for_each(|member| merged[member] = index);
        }
        let merged = &merged;
        let lower = |i: usize| graph.around(i).filter(move |&j| j < i).map(move |j| (merged[i], merged[j]));
        (Graph::from_edges(leaders.len(), (0..graph.len()).flat_map(lower)), leaders)
    }

    /// The elimination in this order, once pairs are joined and constraints have waited. It may list one member of a
    /// pair only.
    pub fn eliminate(&self, graph: &Graph, order: &[u32]) -> Elimination {
        let mut order = self.join_pairs(order);
        if let Some(constraints) = self.constraints.as_ref().filter(|_| !self.has_pairs()) {
            constraints.arrange(&mut order);
        }
        let mut elimination = Elimination::new(graph, &order);
        elimination.tie(&self.partners);
        elimination
    }

    /// Puts both members of each pair where the later one is.
    fn join_pairs(&self, order: &[u32]) -> Vec<u32> {
        let (mut joined, mut is_placed) = (Vec::with_capacity(self.rows.len()), vec![false; self.rows.len()]);
        for &vertex in order.iter().rev() {
            let members = self.with_partner(vertex as usize);
            let new = members.filter(|&member| !std::mem::replace(&mut is_placed[member], true));
            joined.extend(new.map(|member| member as u32));
        }
        joined.reverse();
        joined
    }

    fn with_partner(&self, vertex: usize) -> impl Iterator<Item = usize> + use<> {
        let partner = self.partners[vertex];
        [vertex].into_iter().chain((partner != NONE).then_some(partner as usize))
    }

    /// In a cycle of the matching, each row is matched with the column that follows it.
    fn split_cycle(&mut self, cycle: &mut [usize], scaled: &Scaled, is_weak: &[bool]) {
        if !cycle.iter().any(|&vertex| is_weak[vertex]) {
            return;
        }
        if cycle.len() % 2 == 1 {
            // The strongest diagonal is the one left without a partner.
            let diagonal = |place: usize| scaled.size(cycle[place], cycle[place]);
            let strongest = (0..cycle.len()).max_by(|&a, &b| diagonal(a).total_cmp(&diagonal(b)));
            cycle.rotate_left(strongest.unwrap_or(0) + 1);
        }
        let serves = |members: &[usize]| match *members {
            [i, j] => scaled.size(j, i) >= LARGE,
            _ => !is_weak[members[0]],
        };
        if self.symmetric || cycle.chunks(2).all(serves) {
            for pair in cycle.chunks_exact(2).filter(|pair| is_weak[pair[0]] || is_weak[pair[1]]) {
                (self.partners[pair[0]], self.partners[pair[1]]) = (pair[1] as u32, pair[0] as u32);
            }
        } else {
            (0..cycle.len()).for_each(|k| self.rows[cycle[(k + 1) % cycle.len()]] = cycle[k] as u32);
        }
    }
}

/// Read row by row, a symmetric pattern meets the entries of each column in the order of that column's row.
fn is_symmetric(a: Pattern) -> bool {
    let mut unread: Vec<_> = (0..a.order()).map(|row| a.row(row)).collect();
    (0..a.order()).all(|i| {
        a.indices[a.row(i)]
            .iter()
            .all(|&j| unread[j as usize].next().is_some_and(|k| a.indices[k] as usize == i))
    })
}

/// Gives the unmatched rows the free columns. Returns whether there were none.
fn complete(column_of: &mut [u32]) -> bool {
    let mut is_free = vec![true; column_of.len()];
    column_of.iter().filter(|&&column| column != NONE).for_each(|&column| is_free[column as usize] = false);
    let free = (0..).zip(&is_free).filter(|(_, is_free)| **is_free);
    column_of
        .iter_mut()
        .filter(|column| **column == NONE)
        .zip(free)
        .for_each(|(column, (free, _))| *column = free);
    !is_free.contains(&true)
}

fn for_each_cycle(permutation: &[u32], mut visit: impl FnMut(&mut [usize])) {
    let (mut seen, mut cycle) = (vec![false; permutation.len()], Vec::new());
    for mut vertex in 0..permutation.len() {
        while !std::mem::replace(&mut seen[vertex], true) {
            cycle.push(vertex);
            vertex = permutation[vertex] as usize;
        }
        if cycle.len() > 1 {
            visit(&mut cycle);
        }
        cycle.clear();
    }
}
