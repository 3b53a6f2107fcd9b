//! Static pivoting: what the values decide before a factorisation whose pivots stay inside tiles of its fronts.
//!
//! A weighted matching finds large entries. A strong diagonal entry stays a pivot. Where two vertices are matched with
//! each other, they are a pair that shares a tile, or one is a constraint that waits for its neighbours. What is left
//! of an unsymmetric matrix has its rows permuted.

mod assignment;
mod constraints;
mod delay;
mod paths;
mod scaled;
#[cfg(test)]
mod tests;
mod weighted;

use cudirect_faer::{Compressed, Pattern};

use assignment::Matching;
use constraints::Constraints;
pub use delay::FailedPivot;
pub use scaled::{DOMINANCE, Exponents};
use scaled::{LARGE, Scaled, strong_diagonal};

use crate::elimination::Elimination;
use crate::graph::{Graph, NONE};
use crate::parallel::tabulate;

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
        Self::with(a, symmetric, only_pairs, false)
    }

    /// The same with more fill, for matrices whose entries may have other sizes than these. Constraints wait for all
    /// their unknowns, and are paired if the matching joins any two of them.
    pub fn for_other_sizes(a: Compressed<f64>, symmetric: bool, only_pairs: bool) -> (Self, Exponents) {
        let (mut pivoting, exponents) = Self::with(a, symmetric, only_pairs, true);
        pivoting.constraints.iter_mut().for_each(|constraints| constraints.wait_for_all = true);
        (pivoting, exponents)
    }

    fn with(
        a: Compressed<f64>,
        symmetric: bool,
        only_pairs: bool,
        pairs_the_weak: bool,
    ) -> (Self, Exponents) {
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
        let diagonal = tabulate(rows.len(), |i| scaled.size(i, i));
        let is_weak = tabulate(rows.len(), |i| diagonal[i] < LARGE);
        let has_weak_partner = |(&own, &other): (&bool, &u32)| own && is_weak[other as usize];
        let only_pairs = only_pairs || pairs_the_weak && is_weak.iter().zip(&column_of).any(has_weak_partner);
        if !only_pairs && pivoting.has_structural_rank && is_weak.contains(&true) {
            pivoting.constraints = scaled.constraints(is_weak.clone());
        }
        if pivoting.constraints.is_none() {
            for_each_cycle(&column_of, |cycle| pivoting.split_cycle(cycle, &scaled, &diagonal));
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
        match self.symmetric {
            true => Graph::from_triangle(a.offsets, a.indices, false),
            false => Graph::from_rows(a.order(), &|vertex| &a.indices[a.row(self.rows[vertex] as usize)]),
        }
    }

    /// The graph with one vertex for each pair, and a member of each of its vertices.
    pub fn merge_pairs(&self, graph: &Graph) -> (Graph, Vec<u32>) {
        let leaders: Vec<u32> = (0..graph.len() as u32).filter(|&v| v < self.partners[v as usize]).collect();
        let mut merged = vec![0; graph.len()];
        for (index, &leader) in (0..).zip(&leaders) {
            self.with_partner(leader as usize).for_each(|member| merged[member] = index);
        }
        let list = |index: usize, list: &mut Vec<u32>| {
            let members = self.with_partner(leaders[index] as usize);
            members.for_each(|member| list.extend(graph.around(member).map(|other| merged[other])));
        };
        (Graph::from_lists(leaders.len(), &list), leaders)
    }

    /// The elimination in this order, once pairs are joined and constraints have waited. It may list one member of a
    /// pair only.
    pub fn eliminate(&self, graph: &Graph, order: &[u32]) -> Elimination {
        let mut order = if self.has_pairs() { self.join_pairs(order) } else { order.to_vec() };
        if let Some(constraints) = self.constraints.as_ref().filter(|_| !self.has_pairs()) {
            constraints.arrange(graph, &mut order);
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

    /// In a cycle of the matching, each row is matched with the column that follows it. `diagonal` has the sizes.
    fn split_cycle(&mut self, cycle: &mut [usize], scaled: &Scaled, diagonal: &[f64]) {
        let is_weak = |vertex: usize| diagonal[vertex] < LARGE;
        if !cycle.iter().any(|&vertex| is_weak(vertex)) {
            return;
        }
        if cycle.len() % 2 == 1 {
            // The strongest diagonal is the one left without a partner.
            let strongest =
                (0..cycle.len()).max_by(|&a, &b| diagonal[cycle[a]].total_cmp(&diagonal[cycle[b]]));
            cycle.rotate_left(strongest.unwrap_or(0) + 1);
        }
        let serves = |members: &[usize]| match *members {
            [i, j] => scaled.size(j, i) >= LARGE,
            _ => !is_weak(members[0]),
        };
        if self.symmetric || cycle.chunks(2).all(serves) {
            for pair in cycle.chunks_exact(2).filter(|pair| is_weak(pair[0]) || is_weak(pair[1])) {
                (self.partners[pair[0]], self.partners[pair[1]]) = (pair[1] as u32, pair[0] as u32);
            }
        } else {
            (0..cycle.len()).for_each(|k| self.rows[cycle[(k + 1) % cycle.len()]] = cycle[k] as u32);
        }
    }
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
