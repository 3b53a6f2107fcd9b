//! Coarsens a graph by joining matched vertices, which about halves their number.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::matching::{self, Fine};
use crate::graph::Graph;
use crate::parallel::{concatenate, map_parts, places_among, tabulate, vertices_where};

pub(super) struct Coarse {
    pub(super) graph: Graph,
    pub(super) weights: Vec<u32>,
    pub(super) edges: Vec<u32>,
    /// The coarse vertex of each fine one.
    pub(super) of_fine: Vec<u32>,
}

impl Coarse {
    /// The last two are as for `matching::partners`.
    pub(super) fn new(fine: Fine, heaviest: u32, in_blocks: bool) -> Self {
        let partners = matching::partners(fine, heaviest, in_blocks);
        let leaders = vertices_where(partners.len(), &|vertex| partners[vertex] as usize >= vertex);
        let pair = |index: usize| [leaders[index] as usize, partners[leaders[index] as usize] as usize];
        let numbers = places_among(partners.len(), &leaders);
        let of_fine = tabulate(partners.len(), |vertex| numbers[vertex.min(partners[vertex] as usize)]);
        let weight = |[first, second]: [usize; 2]| {
            fine.weights[first] + u32::from(first != second) * fine.weights[second]
        };
        let weights = tabulate(leaders.len(), |index| weight(pair(index)));
        let part = |indices: Range<usize>| {
            // The edges inside a pair go to a spare place at the end, so that the loop has no branch to mispredict.
            let spare: usize =
                indices.clone().flat_map(pair).map(|member| fine.graph.edges(member).len()).sum();
            let (mut neighbours, mut edges) = (vec![0; spare + 1], vec![0_u32; spare + 1]);
            // One past the place of the last edge to each coarse vertex.
            let (mut places, mut offsets, mut end) = (vec![0_u32; leaders.len()], vec![0], 0);
            for index in indices {
                let (start, pair) = (end, pair(index));
                places[index] = spare as u32 + 1;
                for &member in &pair[..1 + usize::from(pair[0] != pair[1])] {
                    for (edge, other) in fine.graph.edges(member).zip(fine.graph.around(member)) {
                        let other = of_fine[other];
                        let is_new = places[other as usize] <= start;
                        end += u32::from(is_new);
                        let past = select_unpredictable(is_new, end, places[other as usize]);
                        (places[other as usize], neighbours[past as usize - 1]) = (past, other);
                        // The next place is written before it is read, so that its page faults only once.
                        edges[end as usize] = 0;
                        edges[past as usize - 1] = edges[past as usize - 1].wrapping_add(fine.edge(edge));
                    }
                }
                places[index] = 0;
                offsets.push(end);
            }
            neighbours.truncate(end as usize);
            edges.truncate(end as usize);
            (Graph { offsets, neighbours }, edges)
        };
        let (parts, edges) = map_parts(leaders.len(), &part).into_iter().unzip();
        Self { graph: Graph::join(parts), weights, edges: concatenate(edges), of_fine }
    }
}
