//! Nested dissection. Each piece has its own seed, so the result does not depend on the threads.

use std::borrow::Cow;

use super::cut::SEPARATOR;
use super::hierarchy::Hierarchy;
use super::random::Random;
use super::reduce::Reduced;
use super::{approximate_minimum_degree, leaf, separator};
use crate::Result;
use crate::graph::{Graph, is_dense};
use crate::parallel::{for_parts, tabulate, vertices_where};

/// A graph that is ready to be dissected.
pub(super) struct Dissection<'a> {
    whole: &'a Graph,
    /// The hubs, which would join every separator and go last at once.
    hubs: Vec<u32>,
    /// The other vertices, and their graph.
    vertices: Vec<u32>,
    pub(super) hierarchy: Hierarchy<'a>,
}

impl<'a> Dissection<'a> {
    pub(super) fn new(Reduced { core, weights, .. }: &'a Reduced) -> Self {
        let (order, degree) = (core.len(), |vertex: usize| core.edges(vertex).len());
        let large = core.hub_degree();
        let mut hubs = vertices_where(order, &|vertex| degree(vertex) > large);
        // Many of them would be a large dense block.
        if hubs.len() > 2 * order.isqrt() {
            hubs.retain(|&hub| is_dense(degree(hub as usize), order));
        }
        let vertices = vertices_where(order, &|vertex| hubs.binary_search(&(vertex as u32)).is_err());
        let graph =
            if hubs.is_empty() { Cow::Borrowed(&**core) } else { Cow::Owned(core.induced(&vertices)) };
        let weights = tabulate(vertices.len(), |place| weights[vertices[place] as usize]);
        Self { whole: core, hubs, vertices, hierarchy: Hierarchy::new(graph, weights) }
    }

    /// The vertex at each position.
    pub(super) fn order(mut self) -> Result<Vec<u32>> {
        split(self.whole, Some(self.hierarchy), &mut self.vertices, 1)?;
        self.vertices.extend(self.hubs);
        Ok(self.vertices)
    }
}

/// Reorders `vertices`, the sorted vertices of the whole graph that `piece` consists of. A leaf needs no hierarchy.
fn split(whole: &Graph, piece: Option<Hierarchy>, vertices: &mut [u32], seed: u64) -> Result<()> {
    let Some(piece) = piece.filter(|_| vertices.len() > leaf::LARGEST) else {
        leaf::order(whole, vertices);
        return Ok(());
    };
    // The first separators decide most of the fill, and have idle threads beside them.
    let share = whole.len() / vertices.len();
    let searches = match share {
        0..3 => 8,
        3..12 => 4,
        12..48 => 2,
        _ => 1,
    };
    let mut random = Random(seed);
    let Some(parts) = separator::find(&piece, searches, random.next()) else {
        // Cliques end here.
        rearrange(vertices, &[approximate_minimum_degree(&piece.levels[0].graph)?]);
        return Ok(());
    };
    let members = [0, 1, SEPARATOR].map(|part| vertices_where(parts.len(), &|vertex| parts[vertex] == part));
    rearrange(vertices, &members);
    let (left_vertices, rest) = vertices.split_at_mut(members[0].len());
    let right_vertices = &mut rest[..members[1].len()];
    let restrict = |side: &[u32]| (side.len() > leaf::LARGEST).then(|| piece.restricted(side, share < 6));
    let (left, right) = rayon::join(|| restrict(&members[0]), || restrict(&members[1]));
    drop((piece, members, parts));
    let seeds = [random.next(), random.next()];
    let (left, right) = rayon::join(
        || split(whole, left, left_vertices, seeds[0]),
        || split(whole, right, right_vertices, seeds[1]),
    );
    left.and(right)
}

/// Puts the vertices in the order of these lists of their places.
fn rearrange(vertices: &mut [u32], lists: &[Vec<u32>]) {
    let (given, mut done) = (tabulate(vertices.len(), |place| vertices[place]), 0);
    for list in lists {
        for_parts(&mut vertices[done..][..list.len()], &|first, part| {
            part.iter_mut().zip(&list[first..]).for_each(|(own, &place)| *own = given[place as usize]);
        });
        done += list.len();
    }
}
