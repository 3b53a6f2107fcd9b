//! Coarsens a graph by heavy-edge matching, which about halves its vertices.

use std::hint::select_unpredictable;

use super::random::Random;
use crate::graph::{Graph, NONE};

/// Vertices are shuffled within runs of this length, which keeps the visits in cache.
const RUN: usize = 4096;

/// A graph whose vertices and edges each stand for several of the original's.
#[derive(Clone, Copy)]
pub(super) struct Weighted<'a> {
    pub(super) graph: &'a Graph,
    pub(super) vertices: &'a [u32],
    /// Empty if all are 1.
    pub(super) edges: &'a [u32],
}

impl Weighted<'_> {
    #[inline]
    fn edge(self, edge: usize) -> u32 {
        self.edges.get(edge).copied().unwrap_or(1)
    }
}

pub(super) struct Coarse {
    graph: Graph,
    vertices: Vec<u32>,
    edges: Vec<u32>,
    /// The coarse vertex of each fine one.
    pub(super) of_fine: Vec<u32>,
}

impl Coarse {
    /// No joined vertex outweighs `heaviest`. Without `random`, vertices are joined in their own
    /// order, which keeps the shape of a mesh that is numbered line by line.
    pub(super) fn new(fine: Weighted, heaviest: u32, random: Option<&mut Random>) -> Self {
        let partners = matching(fine, heaviest, random);
        let leaders: Vec<usize> = (0..partners.len()).filter(|&v| partners[v] as usize >= v).collect();
        let mut of_fine = vec![0; partners.len()];
        for (&leader, index) in leaders.iter().zip(0..) {
            of_fine[leader] = index;
            of_fine[partners[leader] as usize] = index;
        }
        // The edges inside a pair go to a spare place at the end, so that the loop has no branch to mispredict.
        let spare = fine.graph.neighbours.len();
        let (mut neighbours, mut edges) = (vec![0; spare + 1], vec![0_u32; spare + 1]);
        let (mut offsets, mut vertices) = (vec![0; leaders.len() + 1], vec![0; leaders.len()]);
        // One past the place of the last edge to each coarse vertex.
        let (mut places, mut end) = (vec![0_u32; leaders.len()], 0);
        for (index, &leader) in leaders.iter().enumerate() {
            let (start, pair) = (end, [leader, partners[leader] as usize]);
            places[index] = spare as u32 + 1;
            for &member in &pair[..1 + usize::from(pair[0] != pair[1])] {
                vertices[index] += fine.vertices[member];
                for (edge, other) in fine.graph.edges(member).zip(fine.graph.around(member)) {
                    let other = of_fine[other];
                    let is_new = places[other as usize] <= start;
                    end += u32::from(is_new);
                    let past = select_unpredictable(is_new, end, places[other as usize]);
                    (places[other as usize], neighbours[past as usize - 1]) = (past, other);
                    // A new place is written before it is read, so that its page faults only once.
                    edges[end as usize] = 0;
                    edges[past as usize - 1] = edges[past as usize - 1].wrapping_add(fine.edge(edge));
                }
            }
            (places[index], offsets[index + 1]) = (0, end);
        }
        neighbours.truncate(end as usize);
        edges.truncate(end as usize);
        let graph = Graph { offsets, neighbours };
        Self { graph, vertices, edges, of_fine }
    }

    pub(super) fn weighted(&self) -> Weighted<'_> {
        Weighted { graph: &self.graph, vertices: &self.vertices, edges: &self.edges }
    }
}

/// The partner of each vertex, which is itself if it found none.
fn matching(fine: Weighted, heaviest: u32, random: Option<&mut Random>) -> Vec<u32> {
    let mut visits: Vec<u32> = (0..fine.graph.len() as u32).collect();
    if let Some(random) = random {
        visits.chunks_mut(RUN).for_each(|run| random.shuffle(run));
    }
    let mut partners = vec![NONE; visits.len()];
    for vertex in visits.into_iter().map(|vertex| vertex as usize) {
        if partners[vertex] != NONE {
            continue;
        }
        let (mut partner, mut best) = (vertex, 0);
        for (edge, other) in fine.graph.edges(vertex).zip(fine.graph.around(vertex)) {
            let fits = (partners[other] == NONE) & (fine.vertices[vertex] + fine.vertices[other] <= heaviest);
            (partner, best) = select_unpredictable(
                fits & (fine.edge(edge) > best),
                (other, fine.edge(edge)),
                (partner, best),
            );
        }
        partners[vertex] = partner as u32;
        partners[partner] = vertex as u32;
    }
    partners
}
