//! The multilevel search for a separator: coarsen, cut the small graph, and improve on the way back.

use rayon::prelude::*;

use super::coarsen::{Coarse, Weighted};
use super::cut::{Cut, SEPARATOR};
use super::random::Random;
use crate::graph::Graph;

/// The part of each vertex in the best of several searches; `None` if even that is poor.
pub(super) fn find(graph: &Graph, searches: usize, seed: u64) -> Option<Vec<u8>> {
    let ones = vec![1; graph.len()];
    let search = |index: usize| {
        let mut search =
            Search { random: Random(seed ^ index as u64), shuffled: index != 1, total: graph.len() };
        search.cut(Weighted { graph, vertices: &ones, edges: &[] })
    };
    let cuts: Vec<Cut> = (0..searches).into_par_iter().map(search).collect();
    cheapest(cuts).filter(Cut::is_worthwhile).map(|cut| cut.parts)
}

fn cheapest(cuts: impl IntoIterator<Item = Cut>) -> Option<Cut> {
    cuts.into_iter().min_by(|a, b| a.cost().total_cmp(&b.cost()))
}

struct Search {
    random: Random,
    shuffled: bool,
    /// The sum of the vertex weights, at every level.
    total: usize,
}

impl Search {
    fn cut(&mut self, fine: Weighted) -> Cut {
        let smallest = (self.total / 8).clamp(30, 100);
        if fine.graph.len() > smallest {
            let heaviest = (2 * self.total / smallest) as u32;
            let coarse = Coarse::new(fine, heaviest, self.shuffled.then_some(&mut self.random));
            // Around a hub few vertices find a partner, and more levels would not help.
            if coarse.weighted().graph.len() < fine.graph.len() - fine.graph.len() / 10 {
                let parts = self.cut(coarse.weighted()).parts;
                let mut cut = Cut::new(fine, coarse.of_fine.iter().map(|&v| parts[v as usize]).collect());
                cut.improve(fine);
                return cut;
            }
        }
        let starts = if self.total > 2000 { 6 } else { 2 };
        cheapest((0..starts).map(|_| self.grow(fine))).expect("there is a start")
    }

    /// Grows side 0 breadth first from a random vertex, with its rim as the separator.
    fn grow(&mut self, graph: Weighted) -> Cut {
        let (order, start) = (graph.graph.len(), self.random.below(graph.graph.len()));
        let (mut parts, mut reached) = (vec![1; order], Vec::new());
        let mut seeds = (start..order).chain(0..start);
        let (mut inside, mut outside) = (0, self.total as u32);
        for next in 0..order {
            if inside >= outside {
                break;
            }
            if next == reached.len() {
                let seed = seeds.find(|&seed| parts[seed] == 1).expect("a vertex is left");
                outside -= graph.vertices[seed];
                reached.push(seed);
            }
            let vertex = reached[next];
            parts[vertex] = 0;
            inside += graph.vertices[vertex];
            for other in graph.graph.around(vertex) {
                if parts[other] == 1 {
                    parts[other] = SEPARATOR;
                    outside -= graph.vertices[other];
                    reached.push(other);
                }
            }
        }
        let mut cut = Cut::new(graph, parts);
        cut.improve(graph);
        cut
    }
}
