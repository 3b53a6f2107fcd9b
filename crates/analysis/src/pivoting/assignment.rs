//! A weighted matching while it is sought, and its greedy start.

use cudirect_faer::Pattern;

use crate::graph::NONE;
use crate::parallel::{tabulate, vertices_where};

/// The cost of an entry that is zero, and the distance of a column that no path has reached.
pub(super) const FAR: i32 = i32::MAX;
/// The reduced cost that two mirrored entries may have together and still be taken without a search.
const PAIR_SLACK: i32 = 2;

/// With `2^(rows[i] + columns[j])` on entry (i, j), the matched entries are near 1 and no other is much larger.
pub(super) struct Matching {
    /// The column of each row, or `NONE` if the matrix is structurally singular and none was left.
    pub(super) column_of: Vec<u32>,
    pub(super) rows: Vec<i32>,
    pub(super) columns: Vec<i32>,
}

/// A cost less the duals of its row and its column. `FAR` stays.
#[inline]
pub(super) fn reduced(cost: i32, row: i32, column: i32) -> i32 {
    let rest = (i64::from(cost) - i64::from(row) - i64::from(column)).clamp(0, FAR.into());
    if cost == FAR { FAR } else { rest as i32 }
}

/// Until the matching is finished, its `rows` and `columns` are the duals, and no reduced cost is negative.
pub(super) struct Assignment<'a> {
    pub(super) pattern: Pattern<'a>,
    pub(super) costs: Vec<i32>,
    pub(super) matching: Matching,
    pub(super) row_of: Vec<u32>,
}

impl<'a> Assignment<'a> {
    pub(super) fn new(pattern: Pattern<'a>, costs: Vec<i32>, [rows, columns]: [Vec<i32>; 2]) -> Self {
        let [column_of, row_of] = [(); 2].map(|()| tabulate(pattern.order(), |_| NONE));
        Self { pattern, costs, matching: Matching { column_of, rows, columns }, row_of }
    }

    /// The column of an entry of this row and its reduced cost, unless the entry is zero.
    fn link(&self, row: usize, entry: usize) -> Option<(usize, i32)> {
        let (column, cost) = (self.pattern.indices[entry] as usize, self.costs[entry]);
        (cost != FAR).then(|| (column, reduced(cost, self.matching.rows[row], self.matching.columns[column])))
    }

    /// Takes diagonal entries of reduced cost 0, then pairs of mirrored entries, then any others of reduced cost 0.
    pub(super) fn match_greedily(&mut self) {
        let order = self.row_of.len();
        for row in vertices_where(order, &|row| self.reduced_cost(row, row) == Some(0)) {
            self.assign(row as usize, row as usize);
        }
        // Without the pairs, the free rows and columns of a saddle point drift apart, and the last searches are long.
        let can_pair = |row: usize| self.row_of[row] == NONE && self.pairs(row).next().is_some();
        for row in vertices_where(order, &can_pair).into_iter().map(|row| row as usize) {
            if self.row_of[row] == NONE
                && let Some((_, other)) = self.pairs(row).min()
            {
                self.assign(row, other);
                self.assign(other, row);
            }
        }
        for row in 0..order {
            let mut links = self.pattern.row(row).filter_map(|k| self.link(row, k));
            if self.matching.column_of[row] == NONE
                && let Some((column, _)) =
                    links.find(|&(column, cost)| cost == 0 && self.row_of[column] == NONE)
            {
                self.assign(row, column);
            }
        }
    }

    /// The cheap pairs of mirrored entries that join a row with one that is not yet in a pair, and their costs.
    fn pairs(&self, row: usize) -> impl Iterator<Item = (i32, usize)> {
        let is_unpaired =
            move |other: usize| other != row && [other as u32, NONE].contains(&self.row_of[other]);
        let links = self.pattern.row(row).filter_map(move |k| self.link(row, k));
        let links = links.filter(move |&(other, cost)| cost <= PAIR_SLACK && is_unpaired(other));
        let pairs = links.filter_map(move |(other, cost)| {
            Some((cost.saturating_add(self.reduced_cost(other, row)?), other))
        });
        pairs.filter(|&(cost, _)| cost <= PAIR_SLACK)
    }

    fn reduced_cost(&self, row: usize, column: usize) -> Option<i32> {
        Some(self.link(row, self.pattern.find(row, column)?)?.1)
    }

    fn assign(&mut self, row: usize, column: usize) {
        (self.matching.column_of[row], self.row_of[column]) = (column as u32, row as u32);
    }
}
