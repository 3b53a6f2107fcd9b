//! Nested dissection. Each piece has its own seed, so the result does not depend on the threads.

use super::cut::SEPARATOR;
use super::random::Random;
use super::{leaf, minimum_degree, separator};
use crate::Result;
use crate::graph::{Graph, is_dense};

/// Pieces of up to this many vertices are not cut.
const LEAF: usize = 80;

/// The vertex at each position.
pub(super) fn order(graph: &Graph) -> Result<Vec<u32>> {
    // Dense rows would join every separator, and go last at once.
    let dense = |&vertex: &u32| is_dense(graph.edges(vertex as usize).len(), graph.len());
    let (last, rest): (Vec<u32>, Vec<u32>) = (0..graph.len() as u32).partition(dense);
    // A vertex with one neighbour fills nothing, and goes first.
    let (mut order, mut inner): (Vec<u32>, Vec<u32>) =
        rest.into_iter().partition(|&vertex| graph.edges(vertex as usize).len() <= 1);
    Dissection { whole: graph }.split(graph.induced(&inner), &mut inner, 1)?;
    order.extend(inner);
    order.extend(last);
    Ok(order)
}

struct Dissection<'a> {
    whole: &'a Graph,
}

impl Dissection<'_> {
    /// Reorders `vertices`, the sorted vertices of the whole graph that `piece` consists of.
    fn split(&self, piece: Graph, vertices: &mut [u32], seed: u64) -> Result<()> {
        if vertices.len() <= LEAF {
            leaf::order(self.whole, vertices);
            return Ok(());
        }
        // The first separators decide most of the fill, and have idle threads beside them.
        let searches = match self.whole.len() / vertices.len() {
            0..3 => 4,
            3..24 => 2,
            _ => 1,
        };
        let mut random = Random(seed);
        let Some(parts) = components(&piece).or_else(|| separator::find(&piece, searches, random.next()))
        else {
            // Cliques and stars end here.
            rearrange(vertices, &minimum_degree(&piece)?);
            return Ok(());
        };
        let members = [0, 1, SEPARATOR].map(|part| {
            (0..).zip(&parts).filter(|&(_, &own)| own == part).map(|(v, _)| v).collect::<Vec<u32>>()
        });
        rearrange(vertices, &members.concat());
        let (left, right) = rayon::join(|| piece.induced(&members[0]), || piece.induced(&members[1]));
        drop(piece);
        let (left_vertices, rest) = vertices.split_at_mut(left.len());
        let (right_vertices, seeds) = (&mut rest[..right.len()], [random.next(), random.next()]);
        let (left, right) = rayon::join(
            || self.split(left, left_vertices, seeds[0]),
            || self.split(right, right_vertices, seeds[1]),
        );
        left.and(right)
    }
}

fn rearrange(vertices: &mut [u32], order: &[u32]) {
    let moved: Vec<u32> = order.iter().map(|&vertex| vertices[vertex as usize]).collect();
    vertices.copy_from_slice(&moved);
}

/// Two sides with nothing between them, if the graph is not connected.
fn components(graph: &Graph) -> Option<Vec<u8>> {
    let (mut parts, mut sizes, mut stack) = (vec![SEPARATOR; graph.len()], [0_usize; 2], Vec::new());
    for start in 0..graph.len() {
        if parts[start] != SEPARATOR {
            continue;
        }
        let side = u8::from(sizes[1] < sizes[0]);
        parts[start] = side;
        stack.push(start);
        while let Some(vertex) = stack.pop() {
            sizes[side as usize] += 1;
            for other in graph.around(vertex) {
                if parts[other] == SEPARATOR {
                    parts[other] = side;
                    stack.push(other);
                }
            }
        }
    }
    (sizes[1] > 0).then_some(parts)
}
