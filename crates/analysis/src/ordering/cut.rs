//! A vertex separator, and its improvement by Fiduccia and Mattheyses's moves.

use super::hierarchy::Level;
use super::queue::Queue;
use crate::graph::Graph;
use crate::parallel::tabulate;

/// The label of the vertices that separate the parts 0 and 1.
pub(super) const SEPARATOR: u8 = 2;

pub(super) struct Cut {
    pub(super) parts: Vec<u8>,
    weights: [u32; 3],
    /// The vertices between the sides.
    separator: Vec<u32>,
}

/// What a pass needs beside the cut.
pub(super) struct Moves {
    /// By how much the separator gets lighter if a vertex leaves it.
    gains: Vec<i32>,
    /// A vertex is pushed again when its gain changes. Gains only rise in a pass, so its newest entry comes out before
    /// the stale ones.
    queue: Queue,
    /// Each change: the vertex and its former part.
    log: Vec<(u32, u8)>,
    /// The neighbours that a move changes.
    found: Vec<u32>,
}

impl Moves {
    /// For graphs of up to so many vertices.
    pub(super) fn new(order: usize) -> Self {
        Self { gains: vec![0; order], queue: Queue::new(), log: Vec::new(), found: Vec::new() }
    }
}

impl Cut {
    pub(super) fn new(level: &Level, parts: Vec<u8>) -> Self {
        let mut weights = [0; 3];
        parts.iter().zip(&level.weights).for_each(|(&part, weight)| weights[part as usize] += weight);
        Self { separator: separator_of(&parts), parts, weights }
    }

    /// The same cut on the next finer level.
    pub(super) fn project(&mut self, fine: &Level) {
        self.parts = tabulate(fine.coarser.len(), |vertex| self.parts[fine.coarser[vertex] as usize]);
        self.separator = separator_of(&self.parts);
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

    /// Moves the separator towards each side in turn, until a pass after the first hardly helps.
    pub(super) fn improve(&mut self, level: &Level, moves: &mut Moves) {
        const MOST_PASSES: usize = 20;
        let lighter = usize::from(self.weights[1] < self.weights[0]);
        for pass in lighter..lighter + MOST_PASSES {
            let before = self.cost();
            self.pass(&level.graph, &level.weights, (pass % 2) as u8, moves);
            if pass > lighter && self.cost() >= 0.998 * before {
                break;
            }
        }
    }

    /// Moves separator vertices to side `to` in the order of their gains, even while the cut gets worse, and then rolls
    /// back to the best cut seen.
    fn pass(
        &mut self,
        graph: &Graph,
        weights: &[u32],
        to: u8,
        Moves { gains, queue, log, found }: &mut Moves,
    ) {
        let from = 1 - to;
        queue.reset(self.weights[2] / self.separator.len().max(1) as u32);
        log.clear();
        for vertex in self.separator.iter().map(|&vertex| vertex as usize) {
            let pulled =
                graph.around(vertex).map(|other| weights[other] * u32::from(self.parts[other] == from));
            gains[vertex] = weights[vertex] as i32 - pulled.sum::<u32>() as i32;
            queue.push(vertex, gains[vertex]);
        }
        let patience = (2 * self.separator.len() + 4).min(4000);
        let (mut best, mut best_weight, mut kept, mut fruitless) = (self.cost(), self.weights[2], 0, 0);
        while let Some(vertex) = queue.pop().filter(|_| fruitless < patience) {
            if self.parts[vertex] != SEPARATOR {
                continue;
            }
            log.push((vertex as u32, self.assign(weights, vertex, to)));
            for pulled in graph.around(vertex) {
                if self.parts[pulled] != from {
                    continue;
                }
                log.push((pulled as u32, self.assign(weights, pulled, SEPARATOR)));
                // Sorting the neighbours first leaves no branch to mispredict.
                let (others, weight) = (graph.list(pulled), weights[pulled] as i32);
                found.resize(found.len().max(others.len()), 0);
                let (mut count, mut loss) = (0, 0);
                for &other in others {
                    let part = self.parts[other as usize];
                    found[count] = other;
                    count += usize::from(part == SEPARATOR);
                    loss += weights[other as usize] * u32::from(part == from);
                }
                for other in found[..count].iter().map(|&other| other as usize) {
                    gains[other] += weight;
                    queue.push(other, gains[other]);
                }
                gains[pulled] = weight - loss as i32;
                queue.push(pulled, gains[pulled]);
            }
            fruitless += 1;
            if f64::from(self.weights[2]) < best && self.cost() < best {
                (best, best_weight, kept, fruitless) = (self.cost(), self.weights[2], log.len(), 0);
            }
            // A cut seldom recovers from a long climb. On a lattice it may cross a wide plateau, and then drop.
            let limit = if fruitless < 200 { 1.1 * best } else { 1.01 * f64::from(best_weight) };
            if f64::from(self.weights[2]) > limit {
                break;
            }
        }
        for (vertex, part) in log.drain(kept..).rev() {
            self.assign(weights, vertex as usize, part);
        }
        self.separator.extend(log.iter().filter(|&&(_, part)| part == from).map(|&(vertex, _)| vertex));
        self.separator.retain(|&vertex| self.parts[vertex as usize] == SEPARATOR);
    }

    /// Returns the vertex's former part.
    #[inline]
    fn assign(&mut self, weights: &[u32], vertex: usize, part: u8) -> u8 {
        let former = std::mem::replace(&mut self.parts[vertex], part);
        self.weights[former as usize] -= weights[vertex];
        self.weights[part as usize] += weights[vertex];
        former
    }
}

fn separator_of(parts: &[u8]) -> Vec<u32> {
    // Most runs have none, which a test of the whole run tells in a few instructions.
    let runs = (0..).step_by(16).zip(parts.chunks(16));
    let runs = runs.filter(|(_, run)| run.iter().fold(0, |any, part| any | part) & SEPARATOR != 0);
    runs.flat_map(|(first, run)| (first..).zip(run))
        .filter(|own| *own.1 == SEPARATOR)
        .map(|own| own.0)
        .collect()
}
