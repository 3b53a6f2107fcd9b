//! Coarsens a graph by heavy-edge matching, which about halves its vertices.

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
        let mut graph = Graph::with_capacity(leaders.len(), fine.graph.neighbours.len());
        let mut edges: Vec<u32> = Vec::with_capacity(fine.graph.neighbours.len());
        let mut vertices = vec![0; leaders.len()];
        // One past the place of the last edge to each coarse vertex.
        let mut places = vec![0_u32; leaders.len()];
        for (index, &leader) in leaders.iter().enumerate() {
            let (start, pair) = (edges.len() as u32, [leader, partners[leader] as usize]);
            for &member in &pair[..1 + usize::from(pair[0] != pair[1])] {
                vertices[index] += fine.vertices[member];
                for (edge, other) in fine.graph.edges(member).zip(fine.graph.around(member)) {
                    let other = of_fine[other] as usize;
                    if places[other] > start {
                        edges[places[other] as usize - 1] += fine.edge(edge);
                    } else if other != index {
                        graph.neighbours.push(other as u32);
                        edges.push(fine.edge(edge));
                        places[other] = edges.len() as u32;
                    }
                }
            }
            graph.end_vertex();
        }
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
            if partners[other] == NONE
                && fine.edge(edge) > best
                && fine.vertices[vertex] + fine.vertices[other] <= heaviest
            {
                (partner, best) = (other, fine.edge(edge));
            }
        }
        partners[vertex] = partner as u32;
        partners[partner] = vertex as u32;
    }
    partners
}
