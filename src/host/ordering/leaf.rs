//! Orders the small pieces that dissection leaves, by exact minimum degree on bit sets.

use crate::host::graph::Graph;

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
    let mut left: Vec<Vertex> = (piece.iter())
        .map(|&name| {
            let mut reach = vec![0; words];
            around(name).iter().map(|&other| bit(other)).for_each(|bit| reach[bit / 64] |= 1 << (bit % 64));
            Vertex { name, bit: bit(name), degree: around(name).len() as u32, height: 0, reach }
        })
        .collect();
    for place in piece {
        // Among equals, the lowest in the elimination tree keeps that tree shallow.
        let next = (0..left.len()).min_by_key(|&index| (left[index].degree, left[index].height));
        let pivot = left.swap_remove(next.expect("one vertex is left for each place"));
        *place = pivot.name;
        for vertex in
            left.iter_mut().filter(|vertex| pivot.reach[vertex.bit / 64] >> (vertex.bit % 64) & 1 == 1)
        {
            vertex.reach.iter_mut().zip(&pivot.reach).for_each(|(own, more)| *own |= more);
            for gone in [pivot.bit, vertex.bit] {
                vertex.reach[gone / 64] &= !(1 << (gone % 64));
            }
            vertex.degree = vertex.reach.iter().map(|word| word.count_ones()).sum();
            vertex.height = vertex.height.max(pivot.height + 1);
        }
    }
}

struct Vertex {
    name: u32,
    bit: usize,
    degree: u32,
    height: u32,
    /// Its neighbours after the eliminations so far.
    reach: Vec<u64>,
}
