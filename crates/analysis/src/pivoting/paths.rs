//! Completes a matching by shortest augmenting paths.

use std::collections::VecDeque;

use super::assignment::{Assignment, FAR, reduced};
use crate::graph::NONE;
use crate::parallel::vertices_where;

/// Whenever the searches have visited so many times the entries of the matrix, they accept paths that cost one
/// more than before.
const PATIENCE: usize = 4;

pub(super) fn complete(state: &mut Assignment) {
    let order = state.row_of.len();
    let free = vertices_where(order, &|row| state.matching.column_of[row] == NONE);
    let mut search = Search::new(if free.is_empty() { 0 } else { order });
    for root in free {
        let found = search.nearest_free_column(state, root);
        if let Some((length, column)) = found {
            search.augment(state, root as usize, length, column);
        }
        // No later path can leave the columns of a failed search either, and a negative distance keeps it out of them.
        search.reset(if found.is_some() { FAR } else { -1 });
    }
}

/// Dijkstra's search.
struct Search {
    /// For each column: its distance in the running search, and the row that it was reached from.
    distances: Vec<i32>,
    reached_from: Vec<u32>,
    /// The columns with a distance, and those among them whose distance is final.
    reached: Vec<u32>,
    settled: Vec<u32>,
    /// Columns to visit: those as near as the last one, and those further off.
    level: VecDeque<u32>,
    further: Vec<(i32, u32)>,
    visits: usize,
}

impl Search {
    fn new(order: usize) -> Self {
        let (distances, reached_from, level) = (vec![FAR; order], vec![0; order], VecDeque::new());
        Self {
            distances,
            reached_from,
            reached: Vec::new(),
            settled: Vec::new(),
            level,
            further: Vec::new(),
            visits: 0,
        }
    }

    fn reset(&mut self, distance: i32) {
        self.reached.drain(..).for_each(|column| self.distances[column as usize] = distance);
        self.settled.clear();
        self.level.clear();
        self.further.clear();
    }

    /// Gives the column, and a distance within which no other is free.
    fn nearest_free_column(&mut self, state: &Assignment, root: u32) -> Option<(i32, u32)> {
        let (mut row, mut here, mut best) = (root as usize, 0_i32, (FAR, NONE));
        loop {
            let (entries, dual) = (state.pattern.row(row), state.matching.rows[row]);
            self.visits += entries.len();
            for (&column, &cost) in state.pattern.indices[entries.clone()].iter().zip(&state.costs[entries]) {
                let cost = reduced(cost, dual, state.matching.columns[column as usize]);
                let (distance, known) = (here.saturating_add(cost), &mut self.distances[column as usize]);
                // Among equals the root's own column wins: a symmetric choice leaves the other rows theirs.
                if distance >= *known || (distance, column != root) > (best.0, false) {
                    continue;
                }
                if std::mem::replace(known, distance) == FAR {
                    self.reached.push(column);
                }
                self.reached_from[column as usize] = row as u32;
                match state.row_of[column as usize] {
                    NONE => best = (distance, column),
                    _ if cost == 0 => self.level.push_back(column),
                    _ => self.further.push((distance, column)),
                }
            }
            let next =
                self.next_column().map_or((FAR, 0), |column| (self.distances[column as usize], column));
            let slack = (self.visits / (PATIENCE * state.costs.len() + 1000)) as i32;
            if next.0.saturating_add(slack) >= best.0 {
                return (best.1 != NONE).then_some((best.0.min(next.0), best.1));
            }
            self.settled.push(next.1);
            (row, here) = (state.row_of[next.1 as usize] as usize, next.0);
        }
    }

    /// Distances are small integers, so a search has few levels, and finds each by going through the columns that wait.
    fn next_column(&mut self) -> Option<u32> {
        while self.level.is_empty() {
            let nearest = self.further.iter().map(|waiting| waiting.0).min()?;
            self.further.retain(|&(distance, column)| {
                if distance == nearest && self.distances[column as usize] == distance {
                    self.level.push_back(column);
                }
                distance > nearest
            });
        }
        self.level.pop_front()
    }

    /// Matches one more row along the path to this column, and moves the duals so that the path costs 0.
    fn augment(
        &self,
        Assignment { matching, row_of, .. }: &mut Assignment,
        root: usize,
        length: i32,
        mut column: u32,
    ) {
        // The duals move only as far as all distances are known, so that no reduced cost becomes negative.
        matching.rows[root] = matching.rows[root].saturating_add(length);
        for column in self.settled.iter().map(|&column| column as usize) {
            let (gap, row) = (length - self.distances[column], row_of[column] as usize);
            matching.columns[column] = matching.columns[column].saturating_sub(gap);
            matching.rows[row] = matching.rows[row].saturating_add(gap);
        }
        while column != NONE {
            let row = self.reached_from[column as usize];
            row_of[column as usize] = row;
            column = std::mem::replace(&mut matching.column_of[row as usize], column);
        }
    }
}
