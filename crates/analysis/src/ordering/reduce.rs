//! Takes out of a graph what needs no ordering: rows with the pattern of another, trees, chains, and what hangs on hubs.

use std::borrow::Cow;

use super::random::Random;
use crate::elimination::postorder;
use crate::graph::{Graph, NONE, inverse, running_sums};
use crate::parallel::{places_among, tabulate, vertices_where};

/// A reduction must take so large a share of the vertices to repay a new copy of the graph.
const LEAST_SHARE: usize = 16;

/// A vertex whose neighbours are all hubs goes first if it has at most so many. Minimum degree would take it too, but
/// go through each hub's long list for each.
const MOST_HUBS: usize = 12;

/// Only separators see the weights of merged rows. With groups no larger, a degree still tells about the fill.
const LARGEST_GROUP: u32 = 6;

/// In which order the vertices of a tree go.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Peeling {
    /// All leaves before any other vertex. That fills nothing in a tree, but leaves a chain as deep as it is long.
    LeavesFirst,
    /// Every other vertex of a chain too, which takes a logarithmic number of rounds (rake and compress).
    Shallow,
}

pub(super) struct Reduced<'a> {
    pub(super) core: Cow<'a, Graph>,
    /// How many of the given vertices each of the core's stands for.
    pub(super) weights: Vec<u32>,
    /// If rows were merged, the group of each. All that follows is about groups.
    group_of: Option<Vec<u32>>,
    /// If any were peeled, the group that each vertex of the core is.
    names: Option<Vec<u32>>,
    peeled: Peeled,
}

/// Vertices in the order of their elimination, and the neighbours that each had left.
struct Peeled {
    vertices: Vec<u32>,
    neighbours: Graph,
}

impl Peeled {
    fn new() -> Self {
        Self { vertices: Vec::new(), neighbours: Graph::with_capacity(0, 0) }
    }

    fn push(&mut self, vertex: u32, neighbours: impl Iterator<Item = u32>) {
        self.vertices.push(vertex);
        self.neighbours.neighbours.extend(neighbours);
        self.neighbours.end_vertex();
    }
}

impl<'a> Reduced<'a> {
    pub(super) fn new(graph: &'a Graph, peeling: Peeling) -> Self {
        let weights = tabulate(graph.len(), |_| 1);
        let mut reduced =
            Self { core: Cow::Borrowed(graph), weights, group_of: None, names: None, peeled: Peeled::new() };
        reduced.merge_equal_rows();
        while reduced.peel(peeling) {}
        reduced
    }

    /// The order of the given graph, for one of the core.
    pub(super) fn expand(&self, mut order: Vec<u32>) -> Vec<u32> {
        if let Some(names) = &self.names {
            // Each peeled vertex hangs on the neighbour that goes first. A postorder then keeps subdomains in one piece.
            let (peeled, core) = (&self.peeled, order.iter().map(|&vertex| names[vertex as usize]));
            let vertices = Vec::from_iter(peeled.vertices.iter().copied().chain(core));
            let steps = inverse(&vertices);
            let parent =
                |step: usize| peeled.neighbours.around(step).map(|other| steps[other]).min().unwrap_or(NONE);
            let parents =
                tabulate(steps.len(), |step| if step < peeled.vertices.len() { parent(step) } else { NONE });
            let visits = inverse(&postorder(&parents).0);
            order = tabulate(visits.len(), |place| vertices[visits[place] as usize]);
        }
        let Some(group_of) = &self.group_of else { return order };
        let (places, mut sizes) = (inverse(&order), vec![0; order.len()]);
        group_of.iter().for_each(|&group| sizes[places[group as usize] as usize] += 1);
        let (mut ends, mut expanded) = (running_sums(sizes), vec![0; group_of.len()]);
        for (&group, vertex) in group_of.iter().zip(0..) {
            let end = &mut ends[places[group as usize] as usize];
            expanded[*end as usize] = vertex;
            *end += 1;
        }
        expanded
    }

    /// Such vertices are neighbours, and the first of each group stands for it.
    fn merge_equal_rows(&mut self) {
        let graph = &*self.core;
        let codes = tabulate(graph.len(), |vertex| Random(vertex as u64).next() as u32);
        let hash = |vertex: usize| {
            graph.around(vertex).fold(codes[vertex], |sum, other| sum.wrapping_add(codes[other]))
        };
        let hashes = tabulate(graph.len(), hash);
        let leaders = tabulate(graph.len(), |vertex| {
            let is_equal = |&other: &usize| {
                hashes[other] == hashes[vertex] && graph.are_twins(other as u32, vertex as u32)
            };
            graph.around(vertex).take_while(|&other| other < vertex).find(is_equal).unwrap_or(vertex) as u32
        });
        if vertices_where(graph.len(), &|vertex| leaders[vertex] as usize != vertex).len()
            <= graph.len() / LEAST_SHARE
        {
            return;
        }
        // `open` has the newest group of each set of equal rows.
        let (mut group_of, mut open) = (leaders, vec![NONE; graph.len()]);
        let (mut kept, mut weights) = (Vec::new(), Vec::new());
        for (own, vertex) in group_of.iter_mut().zip(0..) {
            let group = &mut open[*own as usize];
            if weights.get(*group as usize).is_none_or(|&weight| weight == LARGEST_GROUP) {
                *group = kept.len() as u32;
                kept.push(vertex);
                weights.push(0);
            }
            weights[*group as usize] += 1;
            *own = *group;
        }
        (self.core, self.weights, self.group_of) =
            (Cow::Owned(graph.induced(&kept)), weights, Some(group_of));
    }

    /// One round of eliminating vertices with few neighbours. Returns whether another may pay.
    fn peel(&mut self, peeling: Peeling) -> bool {
        let (graph, hub) = (&*self.core, self.core.hub_degree());
        let hangs_on_hubs = |vertex: usize| {
            graph.edges(vertex).len() <= MOST_HUBS
                && graph.around(vertex).all(|other| graph.edges(other).len() > hub)
        };
        let low =
            vertices_where(graph.len(), &|vertex| graph.edges(vertex).len() <= 2 || hangs_on_hubs(vertex));
        if low.len() <= graph.len() / (LEAST_SHARE * LEAST_SHARE) {
            return false;
        }
        let degrees = tabulate(graph.len(), |vertex| graph.edges(vertex).len() as u32);
        let mut round = Round { graph, degrees, names: self.names.take(), peeled: &mut self.peeled };
        round.rake(&low, peeling);
        round.compress(&low);
        let degrees = &round.degrees;
        let kept = vertices_where(graph.len(), &|vertex| degrees[vertex] < JOINED);
        let places = places_among(graph.len(), &kept);
        let core = Graph::from_lists(kept.len(), &|place, list| {
            for other in graph.list(kept[place] as usize) {
                let is_joined = degrees[*other as usize] == JOINED;
                let beyond =
                    if is_joined { graph.list(*other as usize) } else { std::slice::from_ref(other) };
                list.extend(
                    beyond.iter().map(|&other| places[other as usize]).filter(|&other| other != NONE),
                );
            }
        });
        self.names = Some(tabulate(kept.len(), |place| round.name(kept[place])));
        self.weights = tabulate(kept.len(), |place| self.weights[kept[place] as usize]);
        self.core = Cow::Owned(core);
        places.len() - kept.len() > places.len() / LEAST_SHARE
    }
}

/// In the place of a degree: a vertex whose elimination has joined its neighbours, and a leaf that is gone.
const JOINED: u32 = u32::MAX - 1;
const RAKED: u32 = u32::MAX;

struct Round<'a> {
    graph: &'a Graph,
    degrees: Vec<u32>,
    names: Option<Vec<u32>>,
    peeled: &'a mut Peeled,
}

impl Round<'_> {
    fn name(&self, vertex: u32) -> u32 {
        self.names.as_ref().map_or(vertex, |names| names[vertex as usize])
    }

    /// Takes the leaves layer by layer. `low` has those of the first.
    fn rake(&mut self, low: &[u32], peeling: Peeling) {
        let mut layer =
            Vec::from_iter(low.iter().copied().filter(|&vertex| self.degrees[vertex as usize] < 2));
        let mut in_chains = low.iter().filter(|&&vertex| self.degrees[vertex as usize] == 2).count();
        while !layer.is_empty() {
            for vertex in std::mem::take(&mut layer) {
                let other = self
                    .graph
                    .list(vertex as usize)
                    .iter()
                    .find(|&&other| self.degrees[other as usize] != RAKED);
                self.degrees[vertex as usize] = RAKED;
                self.peeled.push(self.name(vertex), other.map(|&other| self.name(other)).into_iter());
                if let Some(&other) = other {
                    let degree = &mut self.degrees[other as usize];
                    *degree -= 1;
                    in_chains = in_chains + usize::from(*degree == 2) - usize::from(*degree == 1);
                    layer.extend((*degree == 1).then_some(other));
                }
            }
            if peeling == Peeling::Shallow && 4 * layer.len() < in_chains {
                break;
            }
        }
    }

    /// Takes the vertices with two neighbours and what else is left of the `low` ones, but no two that are adjacent.
    fn compress(&mut self, low: &[u32]) {
        let (mut stays, mut left) = (vec![false; self.graph.len()], Vec::new());
        let chains = vertices_where(stays.len(), &|vertex| self.degrees[vertex] == 2);
        for &vertex in chains.iter().chain(low) {
            if (2..JOINED).contains(&self.degrees[vertex as usize]) && !stays[vertex as usize] {
                for other in self.graph.around(vertex as usize).filter(|&other| self.degrees[other] != RAKED)
                {
                    stays[other] = true;
                    left.push(self.name(other as u32));
                }
                self.degrees[vertex as usize] = JOINED;
                self.peeled.push(self.name(vertex), left.drain(..));
            }
        }
    }
}
