//! The multilevel search for a separator: cut the coarsest graph, and improve the cut on each finer one.

use rayon::prelude::*;

use super::cut::{Cut, Moves, SEPARATOR};
use super::hierarchy::{Hierarchy, Level};
use super::random::Random;

/// The part of each vertex in the best of several searches; `None` if even that is poor.
pub(super) fn find(Hierarchy { levels }: &Hierarchy, searches: usize, seed: u64) -> Option<Vec<u8>> {
    let (coarsest, finer) = levels.split_last().expect("there is a finest level");
    if let Some(parts) = components(coarsest) {
        return Some(
            finer.iter().rev().fold(parts, |parts, fine| {
                fine.coarser.iter().map(|&vertex| parts[vertex as usize]).collect()
            }),
        );
    }
    let starts = if levels[0].graph.len() > 2000 { 2 + usize::from(searches == 1) } else { 1 };
    let search = |index: usize| {
        let (mut random, mut moves) = (Random(seed ^ index as u64), Moves::new(levels[0].graph.len()));
        // Searches that start on different levels end in different places.
        let first = finer.len() - (index % 2).min(finer.len());
        let grown = (0..starts).map(|_| {
            let mut cut = grow(&levels[first], &mut random);
            cut.improve(&levels[first], &mut moves);
            cut
        });
        let mut cut = cheapest(grown).expect("there is a start");
        for fine in finer[..first].iter().rev() {
            cut.project(fine);
            cut.improve(fine, &mut moves);
        }
        cut
    };
    let cuts: Vec<Cut> =
        if searches == 1 { vec![search(0)] } else { (0..searches).into_par_iter().map(search).collect() };
    cheapest(cuts).filter(Cut::is_worthwhile).map(|cut| cut.parts)
}

fn cheapest(cuts: impl IntoIterator<Item = Cut>) -> Option<Cut> {
    cuts.into_iter().min_by(|a, b| a.cost().total_cmp(&b.cost()))
}

/// Grows side 0 breadth first from a random vertex, at most through its component, with its rim as the separator.
fn grow(level: &Level, random: &mut Random) -> Cut {
    let (order, start) = (level.graph.len(), random.below(level.graph.len()));
    let (mut parts, mut reached) = (vec![1; order], Vec::with_capacity(order));
    let (mut inside, mut outside) = (0, level.weights.iter().sum::<u32>() - level.weights[start]);
    reached.push(start);
    for next in 0..order {
        let Some(&vertex) = reached.get(next).filter(|_| inside < outside) else { break };
        parts[vertex] = 0;
        inside += level.weights[vertex];
        for other in level.graph.around(vertex) {
            if parts[other] == 1 {
                parts[other] = SEPARATOR;
                outside -= level.weights[other];
                reached.push(other);
            }
        }
    }
    Cut::new(level, parts)
}

/// Two sides with nothing between them, if the graph is not connected.
fn components(level: &Level) -> Option<Vec<u8>> {
    let graph = &*level.graph;
    let (mut parts, mut sizes, mut stack) = (vec![SEPARATOR; graph.len()], [0; 2], Vec::new());
    for start in 0..graph.len() {
        if parts[start] != SEPARATOR {
            continue;
        }
        let side = u8::from(sizes[1] < sizes[0]);
        parts[start] = side;
        stack.push(start);
        while let Some(vertex) = stack.pop() {
            sizes[side as usize] += level.weights[vertex];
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
