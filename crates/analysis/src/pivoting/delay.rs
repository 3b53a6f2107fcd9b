//! Moves failed pivots up the tree, as a solver with dynamic pivoting would delay them.

use super::Pivoting;
use crate::graph::{NONE, inverse};

/// A pivot that was too small for an entry below it. The numbers are places in the order of elimination.
#[derive(Clone, Copy, Debug)]
pub struct FailedPivot {
    /// Its row. For a symmetric matrix, this and `column` are the members of a 2 × 2 pivot, or equal.
    pub row: u32,
    /// Its column.
    pub column: u32,
    /// The row of the largest entry below it.
    pub largest: u32,
    /// That entry over the pivot, in magnitude.
    pub multiplier: f32,
}

impl Pivoting {
    /// A new order, with each failed pivot just after the row of its largest entry, and where possible paired with it.
    /// The vertices of its row and of its column both move, so that the graph stays. `failures` go by rising place.
    pub fn delay(&mut self, order: &[u32], failures: &[FailedPivot]) -> Vec<u32> {
        let places = inverse(order);
        let vertex = |place: u32| order[place as usize] as usize;
        let (mut times, mut is_target) = (places.clone(), vec![false; order.len()]);
        for failure in failures {
            let (row, column, target) =
                (vertex(failure.row), vertex(failure.column), vertex(failure.largest));
            // Growth from an earlier failure reaches that one's target, which may be sound without it.
            if is_target[row] || is_target[column] {
                continue;
            }
            is_target[target] = true;
            let time = self.with_partner(target).map(|member| places[member]).max().unwrap_or(0);
            for member in [row, column].into_iter().flat_map(|member| self.with_partner(member)) {
                times[member] = times[member].max(time);
            }
            if row == column && [column, target].iter().all(|&member| self.partners[member] == NONE) {
                (self.partners[column], self.partners[target]) = (target as u32, column as u32);
            }
        }
        let mut delayed = order.to_vec();
        delayed.sort_by_key(|&vertex| {
            (times[vertex as usize], times[vertex as usize] != places[vertex as usize])
        });
        self.join_pairs(&delayed)
    }
}
