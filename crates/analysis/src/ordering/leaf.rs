//! Orders the small pieces that dissection leaves, by approximate minimum fill on bit sets.

use crate::graph::{Graph, NONE};

/// Pieces of up to this many vertices are not cut. A key has room for 512.
pub(super) const LARGEST: usize = 128;

/// Reorders `piece`. Its other neighbours in `graph` come later, but count towards the degrees.
pub(super) fn order(graph: &Graph, piece: &mut [u32]) {
    let (bits, known) = number_neighbours(graph, piece);
    let (len, words, own_words) = (piece.len(), known.div_ceil(64), piece.len().div_ceil(64));
    // The neighbours of each vertex after the eliminations so far, itself included.
    let (mut sets, mut bits) = (vec![0_u64; len * words], bits.into_iter());
    // Among equals, the lowest in the elimination tree keeps that tree shallow.
    let (mut heights, mut keys) = (vec![0; len], vec![0_i32; len]);
    // The score is about twice the fill that a vertex would add beside the last clique that it has joined.
    let key = |degree: u32, clique: u32, height: i32, vertex: usize| {
        ((degree * degree - clique * clique).min(0xFFFF) as i32) << 15 | height.min(63) << 9 | vertex as i32
    };
    for (vertex, set) in sets.chunks_exact_mut(words.max(1)).enumerate() {
        let degree = graph.edges(piece[vertex] as usize).len();
        bits.by_ref()
            .take(degree)
            .chain([vertex as u32])
            .for_each(|bit| set[bit as usize / 64] |= 1 << (bit % 64));
        keys[vertex] = key(degree.min(0xFFF) as u32 + 1, 1, 0, vertex);
    }
    let (given, mut pivot_set) = (piece.to_vec(), vec![0; words]);
    for place in piece {
        let pivot = (keys.iter().fold(i32::MAX, |least, &key| least.min(key)) % 512) as usize;
        (*place, keys[pivot]) = (given[pivot], i32::MAX);
        let without_pivot = !(1 << (pivot % 64));
        pivot_set.copy_from_slice(&sets[pivot * words..][..words]);
        pivot_set[pivot / 64] &= without_pivot;
        let clique = pivot_set.iter().map(|word| word.count_ones()).sum::<u32>().min(0xFFF);
        for (index, mut word) in pivot_set[..own_words].iter().copied().enumerate() {
            while word != 0 && 64 * index + (word.trailing_zeros() as usize) < len {
                let vertex = 64 * index + word.trailing_zeros() as usize;
                word &= word - 1;
                let set = &mut sets[vertex * words..][..words];
                set[pivot / 64] &= without_pivot;
                let mut degree = 0;
                for (own, more) in set.iter_mut().zip(&pivot_set) {
                    *own |= more;
                    degree += own.count_ones();
                }
                heights[vertex] = heights[vertex].max(heights[pivot] + 1);
                keys[vertex] = key(degree.min(0xFFF), clique, heights[vertex], vertex);
            }
        }
    }
}

/// Numbers the piece's vertices as they are listed, and then their other neighbours. Returns the numbers in all their
/// lists, and how many there are.
fn number_neighbours(graph: &Graph, piece: &[u32]) -> (Vec<u32>, usize) {
    let edges: usize = piece.iter().map(|&vertex| graph.edges(vertex as usize).len()).sum();
    // A hash table with linear probing, which is never full.
    let mut table = vec![[NONE; 2]; (2 * piece.len() + edges + 2).next_power_of_two()];
    let (shift, mask, mut known) = (64 - table.len().ilog2(), table.len() - 1, 0);
    let mut number = |vertex: u32| {
        let mut slot = (u64::from(vertex).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> shift) as usize;
        while table[slot][0] != vertex {
            if table[slot][0] == NONE {
                (table[slot], known) = ([vertex, known], known + 1);
            } else {
                slot = (slot + 1) & mask;
            }
        }
        table[slot][1]
    };
    piece.iter().for_each(|&vertex| _ = number(vertex));
    let mut bits = Vec::with_capacity(edges);
    piece
        .iter()
        .for_each(|&vertex| bits.extend(graph.list(vertex as usize).iter().map(|&other| number(other))));
    (bits, known as usize)
}
