//! A matching of rows with columns whose entries have nearly the largest product, and the scaling that shows it.
//!
//! Shortest augmenting paths find it, as in Duff and Koster's MC64. The costs are binary exponents. That makes the
//! dual variables scale by powers of two, and leaves many ties, which end most searches after a few steps.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use cudirect_faer::{Compressed, Pattern};

use crate::curtis_reid::column_exponents;
use crate::graph::NONE;

/// The cost of an entry that is zero, and the distance of a column that no path has reached.
const FAR: i32 = i32::MAX;
/// Whenever the searches have visited so many times the entries of the matrix, they accept paths that cost one
/// more than before.
const PATIENCE: usize = 4;
/// The reduced cost that two mirrored entries may have together and still be taken without a search.
const PAIR_SLACK: i32 = 2;
/// Columns whose sizes differ by larger exponents than this have their units found first, in so many steps.
const SAME_UNITS: i32 = 6;
const SCALING_STEPS: usize = 32;

/// With `2^(rows[i] + columns[j])` on entry (i, j), the matched entries are near 1 and no other is much larger.
pub(super) struct Matching {
    /// The column of each row, or `NONE` if the matrix is structurally singular and none was left.
    pub(super) column_of: Vec<u32>,
    pub(super) rows: Vec<i32>,
    pub(super) columns: Vec<i32>,
}

/// The integer nearest to `log2 |value|`, or `None` for zero and for what is not finite.
pub(super) fn exponent(value: f64) -> Option<i32> {
    const HALF_WAY: u64 = (2.0_f64.to_bits()) - std::f64::consts::SQRT_2.to_bits();
    (value != 0.0 && value.is_finite()).then(|| ((value.abs().to_bits() + HALF_WAY) >> 52) as i32 - 1023)
}

impl Matching {
    pub(super) fn new(a: Compressed<f64>, symmetric: bool) -> Self {
        let mut search = Search::new(a, symmetric);
        search.match_greedily();
        for row in 0..a.pattern.order() {
            if search.matching.column_of[row] == NONE {
                search.augment(row);
            }
        }
        search.matching
    }
}

/// Duals that give every row and every column an entry of reduced cost 0, from a guess at those of the columns.
fn first_duals(a: Pattern, costs: &[i32], guess: &[i32]) -> [Vec<i32>; 2] {
    let (mut rows, mut columns) = (vec![0; a.order()], vec![FAR; a.order()]);
    for (i, least) in rows.iter_mut().enumerate() {
        let links = a.row(i).filter(|&k| costs[k] != FAR).map(|k| (a.indices[k] as usize, costs[k]));
        *least = links.clone().map(|(j, cost)| cost.saturating_sub(guess[j])).min().unwrap_or(0);
        links.for_each(|(j, cost)| columns[j] = columns[j].min(cost.saturating_sub(*least)));
    }
    columns.iter_mut().filter(|column| **column == FAR).for_each(|column| *column = 0);
    [rows, columns]
}

/// The sum of the squared deviations of the costs from their rows' means, once the columns are in these units.
fn scatter(a: Pattern, costs: &[i32], units: &[i32]) -> f64 {
    let of_row = |i: usize| {
        let sizes = a
            .row(i)
            .filter(|&k| costs[k] != FAR)
            .map(|k| f64::from(costs[k]) - f64::from(units[a.indices[k] as usize]));
        let mean = sizes.clone().sum::<f64>() / sizes.clone().count() as f64;
        sizes.map(|size| (size - mean).powi(2)).sum::<f64>()
    };
    (0..a.order()).map(of_row).sum()
}

struct Search<'a> {
    a: Compressed<'a, f64>,
    costs: Vec<i32>,
    matching: Matching,
    row_of: Vec<u32>,
    /// For each column: its distance in the running search, and the row that it was reached from.
    distances: Vec<i32>,
    reached_from: Vec<u32>,
    /// The columns with a distance, and those among them whose distance is final.
    reached: Vec<u32>,
    settled: Vec<u32>,
    /// Columns to visit: those as near as the last one, and those further off.
    level: VecDeque<u32>,
    heap: BinaryHeap<Reverse<(i32, u32)>>,
    visits: usize,
}

impl<'a> Search<'a> {
    fn new(a: Compressed<'a, f64>, symmetric: bool) -> Self {
        let (order, mut costs) = (a.pattern.order(), Vec::with_capacity(a.values.len()));
        for i in 0..order {
            // The diagonal counts double, since leaving it costs symmetry and so fill.
            let bonus = |k: usize| i32::from(a.pattern.indices[k] as usize == i);
            costs.extend(
                a.pattern.row(i).map(|k| exponent(a.values[k]).map_or(FAR, |exponent| -exponent - bonus(k))),
            );
        }
        let mut duals = first_duals(a.pattern, &costs, &vec![0; order]);
        // Many duals prove the same matching, and those near a poor start can scale a good matrix into an ill-conditioned
        // one. For a symmetric matrix, the mean of the two scales cancels that.
        if !symmetric && duals[1].iter().any(|&column| column > SAME_UNITS) {
            let units =
                column_exponents(a, SCALING_STEPS).into_iter().map(|exponent| exponent.round() as i32);
            let units = Vec::from_iter(units);
            // Entries that are small in any units mislead that scaling.
            if 10.0 * scatter(a.pattern, &costs, &units) < scatter(a.pattern, &costs, &vec![0; order]) {
                duals = first_duals(a.pattern, &costs, &units);
            }
        }
        let [rows, columns] = duals;
        Self {
            a,
            costs,
            matching: Matching { column_of: vec![NONE; order], rows, columns },
            row_of: vec![NONE; order],
            distances: vec![FAR; order],
            reached_from: vec![NONE; order],
            reached: Vec::new(),
            settled: Vec::new(),
            level: VecDeque::new(),
            heap: BinaryHeap::new(),
            visits: 0,
        }
    }

    /// The column of an entry of this row and its reduced cost, unless the entry is zero.
    fn link(&self, row: usize, entry: usize) -> Option<(usize, i32)> {
        let (column, cost) = (self.a.pattern.indices[entry] as usize, self.costs[entry]);
        let duals = self.matching.rows[row].saturating_add(self.matching.columns[column]);
        (cost != FAR).then(|| (column, cost.saturating_sub(duals).max(0)))
    }

    /// Takes diagonal entries of reduced cost 0, then pairs of mirrored entries, then any others of reduced cost 0.
    fn match_greedily(&mut self) {
        let order = self.row_of.len();
        for row in 0..order {
            if self.reduced_cost(row, row) == Some(0) {
                self.assign(row, row);
            }
        }
        // Without the pairs, the free rows and columns of a saddle point drift apart, and the last searches are long.
        for row in 0..order {
            if self.matching.column_of[row] != NONE || self.row_of[row] != NONE {
                continue;
            }
            let is_unpaired = |other: usize| {
                let ends = [self.matching.column_of[other], self.row_of[other]];
                other != row && (ends == [other as u32; 2] || ends == [NONE; 2])
            };
            let links = self
                .a
                .pattern
                .row(row)
                .filter_map(|k| self.link(row, k))
                .filter(|&(other, _)| is_unpaired(other));
            let pairs = links.filter_map(|(other, cost)| {
                Some((cost.saturating_add(self.reduced_cost(other, row)?), other))
            });
            if let Some((..=PAIR_SLACK, other)) = pairs.min() {
                self.assign(row, other);
                self.assign(other, row);
            }
        }
        for row in 0..order {
            let mut links = self.a.pattern.row(row).filter_map(|k| self.link(row, k));
            if self.matching.column_of[row] == NONE
                && let Some((column, _)) =
                    links.find(|&(column, cost)| cost == 0 && self.row_of[column] == NONE)
            {
                self.assign(row, column);
            }
        }
    }

    fn reduced_cost(&self, row: usize, column: usize) -> Option<i32> {
        let entries = self.a.pattern.row(row);
        let place = self.a.pattern.indices[entries.clone()].binary_search(&(column as u32)).ok()?;
        Some(self.link(row, entries.start + place)?.1)
    }

    fn assign(&mut self, row: usize, column: usize) {
        (self.matching.column_of[row], self.row_of[column]) = (column as u32, row as u32);
    }

    /// Matches one more row along a shortest path, and moves the duals so that the path costs 0.
    fn augment(&mut self, root: usize) {
        let found = self.nearest_free_column(root);
        if let Some((length, mut column)) = found {
            // The duals move only as far as all distances are known, so that no reduced cost becomes negative.
            self.matching.rows[root] = self.matching.rows[root].saturating_add(length);
            for column in self.settled.iter().map(|&column| column as usize) {
                let (gap, row) = (length - self.distances[column], self.row_of[column] as usize);
                self.matching.columns[column] = self.matching.columns[column].saturating_sub(gap);
                self.matching.rows[row] = self.matching.rows[row].saturating_add(gap);
            }
            while column != NONE {
                let row = self.reached_from[column as usize];
                self.row_of[column as usize] = row;
                column = std::mem::replace(&mut self.matching.column_of[row as usize], column);
            }
        }
        // No later path can leave the columns of a failed search either, and a negative distance keeps it out of them.
        let reset = if found.is_some() { FAR } else { -1 };
        self.reached.drain(..).for_each(|column| self.distances[column as usize] = reset);
        self.settled.clear();
        self.level.clear();
        self.heap.clear();
    }

    /// Dijkstra's search. Gives the column, and a distance within which no other is free.
    fn nearest_free_column(&mut self, root: usize) -> Option<(i32, u32)> {
        let (mut row, mut here, mut best) = (root, 0_i32, (FAR, NONE));
        loop {
            self.visits += self.a.pattern.row(row).len();
            for entry in self.a.pattern.row(row) {
                let Some((column, cost)) = self.link(row, entry) else { continue };
                let distance = here.saturating_add(cost);
                // Among equals the root's own column wins: a symmetric choice leaves the other rows theirs.
                if distance >= self.distances[column] || (distance, column != root) > (best.0, false) {
                    continue;
                }
                if std::mem::replace(&mut self.distances[column], distance) == FAR {
                    self.reached.push(column as u32);
                }
                self.reached_from[column] = row as u32;
                match self.row_of[column] {
                    NONE => best = (distance, column as u32),
                    _ if cost == 0 => self.level.push_back(column as u32),
                    _ => self.heap.push(Reverse((distance, column as u32))),
                }
            }
            let slack = (self.visits / (PATIENCE * self.costs.len() + 1000)) as i32;
            let next = self.next_column().map(|column| (self.distances[column], column));
            match next.filter(|&(distance, _)| distance.saturating_add(slack) < best.0) {
                Some((distance, column)) => {
                    self.settled.push(column as u32);
                    (row, here) = (self.row_of[column] as usize, distance);
                }
                None => {
                    return (best.1 != NONE).then_some((best.0.min(next.map_or(FAR, |next| next.0)), best.1));
                }
            }
        }
    }

    fn next_column(&mut self) -> Option<usize> {
        let mut heap = std::iter::from_fn(|| self.heap.pop());
        let is_current = |&Reverse((distance, column)): &_| self.distances[column as usize] == distance;
        let column =
            self.level.pop_front().or_else(|| heap.find(is_current).map(|Reverse((_, column))| column));
        column.map(|column| column as usize)
    }
}
