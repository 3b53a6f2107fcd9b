//! A graph with its coarser versions. It is coarsened once, and each side of a separator inherits its part of them.

use std::borrow::Cow;

use super::coarsen::Coarse;
use super::matching::Fine;
use crate::graph::Graph;
use crate::parallel::{for_parts, map_parts, places_among, tabulate, vertices_where};

pub(super) struct Level<'a> {
    pub(super) graph: Cow<'a, Graph>,
    /// How many unknowns each vertex stands for.
    pub(super) weights: Vec<u32>,
    /// The vertex of the next level that each belongs to. Empty on the last.
    pub(super) coarser: Vec<u32>,
}

pub(super) struct Hierarchy<'a> {
    /// The finest first.
    pub(super) levels: Vec<Level<'a>>,
}

/// A level of up to so many vertices is cut directly, in a graph of this order.
fn coarsest(order: usize) -> usize {
    (order / 8).clamp(30, 100)
}

impl<'a> Hierarchy<'a> {
    pub(super) fn new(graph: Cow<'a, Graph>, weights: Vec<u32>) -> Self {
        let mut hierarchy = Self { levels: vec![Level { graph, weights, coarser: Vec::new() }] };
        hierarchy.deepen();
        hierarchy
    }

    /// Adds levels until the last is small, or hardly shrinks.
    fn deepen(&mut self) {
        let levels = &mut self.levels;
        let (smallest, total) =
            (coarsest(levels[0].graph.len()), levels[levels.len() - 1].weights.iter().sum::<u32>());
        let (heaviest, mut edges) = ((2 * total as usize / smallest) as u32, Vec::new());
        let mut is_irregular = false;
        while let Some(last) = levels.last_mut().filter(|last| last.graph.len() > smallest) {
            let coarse = Coarse::new(
                Fine { graph: &last.graph, weights: &last.weights, edges: &edges },
                heaviest,
                is_irregular,
            );
            // Only a regular pattern leaves hardly a vertex without a partner.
            is_irregular |= 2 * coarse.graph.len() > last.graph.len() + last.graph.len() / 2000;
            if coarse.graph.len() >= last.graph.len() - last.graph.len() / 10 {
                break;
            }
            (last.coarser, edges) = (coarse.of_fine, coarse.edges);
            levels.push(Level {
                graph: Cow::Owned(coarse.graph),
                weights: coarse.weights,
                coarser: Vec::new(),
            });
            // Cuts come out as well from every second level, which halves the work on the coarse ones.
            if let [.., fine, between, next] = &mut levels[..]
                && 2 * fine.graph.len() <= 9 * next.graph.len()
            {
                let coarser = &between.coarser;
                for_parts(&mut fine.coarser, &|_, part| {
                    part.iter_mut().for_each(|own| *own = coarser[*own as usize])
                });
                levels.remove(levels.len() - 2);
            }
        }
    }

    /// Whether coarsening removes edges about as fast as vertices, as it does only where separators are small.
    pub(super) fn is_like_a_mesh(&self) -> bool {
        let size = |level: &Level| [level.graph.len(), level.graph.neighbours.len()];
        let [vertices, edges] = size(&self.levels[0]);
        let coarse = self.levels.iter().map(size).find(|coarse| coarse[0] <= vertices / 32);
        coarse.is_some_and(|coarse| coarse[1] <= edges / 8)
    }

    /// The hierarchy of these vertices, which rise. A coarse vertex keeps what it has of them, and its edges to the
    /// others that are left. With `is_shared`, threads that have no piece of their own yet help to copy the edges.
    pub(super) fn restricted(&self, vertices: &[u32], is_shared: bool) -> Hierarchy<'static> {
        let whole = &self.levels[0];
        let weights = tabulate(vertices.len(), |place| whole.weights[vertices[place] as usize]);
        let part = Part { members: vertices, places: &places_among(whole.graph.len(), vertices), weights };
        let mut levels = part.levels(&self.levels, coarsest(vertices.len()), is_shared);
        levels.reverse();
        let mut part = Hierarchy { levels };
        // Many small components may have stopped the coarsening of the whole.
        if part.levels[part.levels.len() - 1].graph.len() > 4 * coarsest(vertices.len()) {
            part.deepen();
        }
        part
    }
}

/// Some vertices of a level.
struct Part<'a> {
    members: &'a [u32],
    /// The place of each of the level's vertices among them, or `NONE`.
    places: &'a [u32],
    weights: Vec<u32>,
}

impl Part<'_> {
    /// Its levels, from one of at most `smallest` vertices back to the first of these.
    fn levels(self, levels: &[Level], smallest: usize, is_shared: bool) -> Vec<Level<'static>> {
        let (level, Self { members, places, weights }) = (&levels[0], self);
        let coarsen = || {
            let Some(next) = levels.get(1).filter(|_| members.len() > smallest) else {
                return Default::default();
            };
            let mut sums = vec![0; next.graph.len()];
            members
                .iter()
                .zip(&weights)
                .for_each(|(&own, weight)| sums[level.coarser[own as usize] as usize] += weight);
            let kept = vertices_where(sums.len(), &|vertex| sums[vertex] > 0);
            let places = places_among(sums.len(), &kept);
            let coarser =
                tabulate(members.len(), |own| places[level.coarser[members[own] as usize] as usize]);
            let weights = tabulate(kept.len(), |place| sums[kept[place] as usize]);
            (
                coarser,
                Part { members: &kept, places: &places, weights }.levels(&levels[1..], smallest, is_shared),
            )
        };
        let ((coarser, mut coarse), graph): ((_, Vec<Level>), _) = if is_shared {
            let copy = || {
                Graph::join(map_parts(members.len(), &|part| level.graph.restricted(&members[part], places)))
            };
            rayon::join(coarsen, copy)
        } else {
            (coarsen(), level.graph.restricted(members, places))
        };
        coarse.push(Level { graph: Cow::Owned(graph), weights, coarser });
        coarse
    }
}
