//! What follows from the pivots of LDLᵀ or LU, on either backend.

use cudirect_analysis::{FailedPivot, Front, Tree};
use cudirect_faer::{Pivot, TILE, is_odd};

use crate::direct::engine::Determinant;

/// That of the matrix as it was factored, with its rows in the order of the matching.
pub(super) fn determinant(tree: &Tree, pivots: &[Pivot], symmetric: bool) -> Determinant {
    let mut column_of_row: Vec<u32> = (0..pivots.len() as u32).collect();
    if !symmetric {
        placed(tree, pivots).for_each(|(_, [row, column], _)| column_of_row[row as usize] = column);
    }
    cudirect_faer::product_of(pivots.iter().map(Pivot::number), is_odd(&column_of_row))
}

/// The pivots with a noted multiplier, in the order of elimination.
pub(super) fn failures(tree: &Tree, pivots: &[Pivot]) -> Vec<FailedPivot> {
    let failed = placed(tree, pivots).filter(|(_, _, pivot)| pivot.multiplier > 0.0);
    failed
        .map(|(front, [row, column], pivot)| {
            let largest = match pivot.row_of_largest.checked_sub(front.width) {
                None => front.first + pivot.row_of_largest,
                Some(below) => tree.rows[(front.rows + below) as usize],
            };
            FailedPivot { row, column, largest, multiplier: pivot.multiplier }
        })
        .collect()
}

/// Each pivot with its front, and with its row and column in the order of elimination.
fn placed<'a>(tree: &'a Tree, pivots: &'a [Pivot]) -> impl Iterator<Item = (&'a Front, [u32; 2], &'a Pivot)> {
    tree.fronts.iter().flat_map(move |front| {
        let own = pivots[front.first as usize..][..front.width as usize].iter().enumerate();
        own.map(move |(k, pivot)| {
            let corner = front.first + (k / TILE * TILE) as u32;
            (front, [pivot.row, pivot.column].map(|place| corner + u32::from(place)), pivot)
        })
    })
}
