//! Orders the small pieces that dissection leaves, by exact minimum degree on bit sets.

use crate::graph::Graph;

/// Reorders `piece`, which is sorted. Its other neighbours in `graph` come later, but count
/// towards the degrees.
pub(super) fn order(graph: &Graph, piece: &mut [u32]) {
    let around = |vertex: u32| &graph.neighbours[graph.edges(vertex as usize)];
    let mut known: Vec<u32> =
        piece.iter().flat_map(|&vertex| around(vertex)).chain(&*piece).copied().collect();
    known.sort_unstable();
    known.dedup();
    let bit = |vertex: u32| known.partition_point(|&other| other < vertex);
    let words = known.len().div_ceil(64);
    let mut remaining: Vec<Vertex> = (piece.iter())
        .map(|&id| {
            let mut adjacent = vec![0; words];
            around(id).iter().map(|&other| bit(other)).for_each(|bit| adjacent[bit / 64] |= 1 << (bit % 64));
            Vertex { id, bit: bit(id), degree: around(id).len() as u32, height: 0, adjacent }
        })
        .collect();
    for place in piece {
        // Among equals, the lowest in the elimination tree keeps that tree shallow.
        let next =
            (0..remaining.len()).min_by_key(|&index| (remaining[index].degree, remaining[index].height));
        let pivot = remaining.swap_remove(next.expect("one vertex is left for each place"));
        *place = pivot.id;
        for vertex in remaining
            .iter_mut()
            .filter(|vertex| pivot.adjacent[vertex.bit / 64] >> (vertex.bit % 64) & 1 == 1)
        {
            vertex.adjacent.iter_mut().zip(&pivot.adjacent).for_each(|(own, more)| *own |= more);
            for gone in [pivot.bit, vertex.bit] {
                vertex.adjacent[gone / 64] &= !(1 << (gone % 64));
            }
            vertex.degree = vertex.adjacent.iter().map(|word| word.count_ones()).sum();
            vertex.height = vertex.height.max(pivot.height + 1);
        }
    }
}

struct Vertex {
    id: u32,
    bit: usize,
    degree: u32,
    height: u32,
    /// Its neighbours after the eliminations so far.
    adjacent: Vec<u64>,
}
