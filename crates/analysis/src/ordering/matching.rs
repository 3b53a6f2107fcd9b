//! Heavy-edge matching. Vertices are joined in their own order, which keeps the shape of a regularly numbered mesh.

use std::hint::select_unpredictable;

use rayon::prelude::*;

use crate::graph::{Graph, NONE};
use crate::parallel::tabulate;

/// The result depends on this number, which so must not follow that of the threads.
const BLOCKS: usize = 8;
const LEAST_BLOCK: usize = 8192;

/// A graph whose vertices and edges each stand for several of the original's.
#[derive(Clone, Copy)]
pub(super) struct Fine<'a> {
    pub(super) graph: &'a Graph,
    pub(super) weights: &'a [u32],
    /// Empty if all are 1.
    pub(super) edges: &'a [u32],
}

impl Fine<'_> {
    #[inline]
    pub(super) fn edge(self, edge: usize) -> u32 {
        self.edges.get(edge).copied().unwrap_or(1)
    }
}

/// The partner of each vertex, which is itself if it found none. No pair outweighs `heaviest`.
///
/// With `in_blocks`, threads first match blocks of vertices apart, which would break a regular pattern at their ends.
pub(super) fn partners(fine: Fine, heaviest: u32, in_blocks: bool) -> Vec<u32> {
    let order = fine.graph.len();
    let (mut partners, mut free) =
        (tabulate(order, |_| NONE), tabulate(order, |vertex| fine.weights[vertex]));
    let len = if in_blocks { order.div_ceil(BLOCKS).max(LEAST_BLOCK) } else { order.max(1) };
    let match_block = |(index, (partners, free)): (usize, (&mut [u32], &mut [u32]))| {
        let vertices = index * len..index * len + partners.len();
        let mut block = Block { fine, heaviest, first: vertices.start, partners, free };
        Vec::from_iter(vertices.filter(|&vertex| !block.pair(vertex)))
    };
    let blocks = partners.par_chunks_mut(len).zip(free.par_chunks_mut(len)).enumerate();
    let mut alone = blocks.map(match_block).collect::<Vec<_>>().concat();
    let mut whole = Block { fine, heaviest, first: 0, partners: &mut partners, free: &mut free };
    alone.retain(|&vertex| len >= order || !whole.pair(vertex));
    alone.retain(|&vertex| partners[vertex] == NONE);
    alone.iter().for_each(|&vertex| partners[vertex] = vertex as u32);
    // Around a hub few vertices find a partner, so those that are tied to the same neighbour are paired.
    if alone.len() > order / 3 {
        let mut waiting = vec![NONE; order];
        for vertex in alone.into_iter().filter(|&vertex| fine.weights[vertex] <= heaviest / 2) {
            let Some(edge) = fine.graph.edges(vertex).max_by_key(|&edge| fine.edge(edge)) else { continue };
            match &mut waiting[fine.graph.neighbours[edge] as usize] {
                other @ &mut NONE => *other = vertex as u32,
                other => {
                    (partners[vertex], partners[*other as usize], *other) = (*other, vertex as u32, NONE)
                }
            }
        }
    }
    partners
}

/// The vertices from `first` on.
struct Block<'a> {
    fine: Fine<'a>,
    heaviest: u32,
    first: usize,
    partners: &'a mut [u32],
    /// A vertex's weight while it is free, and then too much.
    free: &'a mut [u32],
}

impl Block<'_> {
    /// Joins a vertex with the free neighbour of its heaviest edge, unless that leaves the block. Returns whether it
    /// has a partner.
    #[inline]
    fn pair(&mut self, vertex: usize) -> bool {
        let (Fine { graph, edges, .. }, own) = (self.fine, vertex - self.first);
        if self.partners[own] != NONE {
            return true;
        }
        let room = self.heaviest.saturating_sub(self.free[own]);
        let mut others = graph.around(vertex).map(|other| other.wrapping_sub(self.first));
        let fits = |other: usize| self.free.get(other).is_none_or(|&weight| weight <= room);
        let heavier = |best: (usize, u32), (other, &edge): (usize, &u32)| {
            select_unpredictable(fits(other) & (edge > best.1), (other, edge), best)
        };
        let other = match edges.is_empty() {
            true => others.find(|&other| fits(other)).unwrap_or(usize::MAX),
            false => others.zip(&edges[graph.edges(vertex)]).fold((usize::MAX, 0), heavier).0,
        };
        let is_inside = other < self.partners.len();
        if is_inside {
            (self.partners[own], self.partners[other]) = ((self.first + other) as u32, vertex as u32);
            (self.free[own], self.free[other]) = (u32::MAX, u32::MAX);
        }
        is_inside
    }
}
