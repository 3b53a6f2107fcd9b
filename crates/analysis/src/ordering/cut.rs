//! A vertex separator, and its improvement by Fiduccia and Mattheyses's moves.

use std::collections::BinaryHeap;

use super::coarsen::Weighted;

/// The label of the vertices that separate the parts 0 and 1.
pub(super) const SEPARATOR: u8 = 2;

pub(super) struct Cut {
    pub(super) parts: Vec<u8>,
    weights: [u32; 3],
    /// The vertices between the sides.
    separator: Vec<u32>,
}

/// What a pass needs beside the cut.
#[derive(Default)]
struct Moves {
    /// By how much the separator gets lighter if a vertex leaves it.
    gains: Vec<i32>,
    /// Gain, age and vertex. A vertex is pushed again when its gain changes. Gains only rise in a pass, so its
    /// newest entry comes out before the stale ones.
    queue: BinaryHeap<(i32, u32, u32)>,
    /// Each change: the vertex and its former part.
    log: Vec<(u32, u8)>,
}

impl Cut {
    pub(super) fn new(graph: Weighted, parts: Vec<u8>) -> Self {
        let mut weights = [0; 3];
        parts.iter().zip(graph.vertices).for_each(|(&part, weight)| weights[part as usize] += weight);
        let separator = (0..).zip(&parts).filter(|&(_, &part)| part == SEPARATOR).map(|(v, _)| v).collect();
        Self { parts, weights, separator }
    }

    /// The separator's weight, raised for unequal sides. Infinite if one has less than a tenth,
    /// since peeling off such pieces would take quadratic time.
    pub(super) fn cost(&self) -> f64 {
        let [left, right, between] = self.weights.map(f64::from);
        if 10.0 * left.min(right) <= left + right {
            return f64::INFINITY;
        }
        let balance = (left + right) * (left + right) / (4.0 * left * right);
        (between + 0.5) * (1.0 + 0.7 * (balance - 1.0))
    }

    /// A separator of a third of the graph would be a larger dense block than minimum degree leaves.
    pub(super) fn is_worthwhile(&self) -> bool {
        self.cost().is_finite() && self.weights[2] < (self.weights[0] + self.weights[1]) / 2
    }

    /// Moves the separator towards each side in turn, until neither direction helps.
    pub(super) fn improve(&mut self, graph: Weighted) {
        const MOST_PASSES: usize = 20;
        let mut moves = Moves { gains: vec![0; self.parts.len()], ..Moves::default() };
        let (lighter, mut failures) = (usize::from(self.weights[1] < self.weights[0]), 0);
        for pass in lighter..lighter + MOST_PASSES {
            failures = if self.pass(graph, (pass % 2) as u8, &mut moves) { 0 } else { failures + 1 };
            if failures == 2 {
                break;
            }
        }
    }

    /// Moves separator vertices to side `to` in the order of their gains, even while the cut gets worse, and then rolls
    /// back to the best cut seen. Returns whether that is better than the first.
    fn pass(&mut self, graph: Weighted, to: u8, moves: &mut Moves) -> bool {
        let (from, mut age) = (1 - to, 0);
        let mut enqueue = |moves: &mut Moves, vertex: usize| {
            age += 1;
            moves.queue.push((moves.gains[vertex], age, vertex as u32));
        };
        moves.queue.clear();
        moves.log.clear();
        for vertex in self.separator.iter().map(|&vertex| vertex as usize) {
            let pulled = graph
                .graph
                .around(vertex)
                .map(|other| graph.vertices[other] * u32::from(self.parts[other] == from));
            moves.gains[vertex] = graph.vertices[vertex] as i32 - pulled.sum::<u32>() as i32;
            enqueue(moves, vertex);
        }
        let patience = (2 * self.separator.len() + 4).min(1000);
        let (mut best, mut kept, mut fruitless) = (self.cost(), 0, 0);
        while let Some((_, _, vertex)) = moves.queue.pop().filter(|_| fruitless < patience) {
            if self.parts[vertex as usize] != SEPARATOR {
                continue;
            }
            moves.log.push((vertex, self.assign(graph, vertex as usize, to)));
            for pulled in graph.graph.around(vertex as usize) {
                if self.parts[pulled] != from {
                    continue;
                }
                moves.log.push((pulled as u32, self.assign(graph, pulled, SEPARATOR)));
                let weight = graph.vertices[pulled] as i32;
                moves.gains[pulled] = weight;
                for other in graph.graph.around(pulled) {
                    if self.parts[other] == from {
                        moves.gains[pulled] -= graph.vertices[other] as i32;
                    } else if self.parts[other] == SEPARATOR {
                        moves.gains[other] += weight;
                        enqueue(moves, other);
                    }
                }
                enqueue(moves, pulled);
            }
            fruitless += 1;
            if self.cost() < best {
                (best, kept, fruitless) = (self.cost(), moves.log.len(), 0);
            }
        }
        for (vertex, part) in moves.log.drain(kept..).rev() {
            self.assign(graph, vertex as usize, part);
        }
        self.separator.extend(moves.log.iter().filter(|&&(_, part)| part == from).map(|&(vertex, _)| vertex));
        self.separator.retain(|&vertex| self.parts[vertex as usize] == SEPARATOR);
        kept > 0
    }

    /// Returns the vertex's former part.
    #[inline]
    fn assign(&mut self, graph: Weighted, vertex: usize, part: u8) -> u8 {
        let former = std::mem::replace(&mut self.parts[vertex], part);
        self.weights[former as usize] -= graph.vertices[vertex];
        self.weights[part as usize] += graph.vertices[vertex];
        former
    }
}
