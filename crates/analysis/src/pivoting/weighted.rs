//! A matching of rows with columns whose entries have nearly the largest product, and the scaling that shows it.
//!
//! Shortest augmenting paths find it, as in Duff and Koster's MC64. The costs are binary exponents. That makes the
//! dual variables scale by powers of two, and leaves many ties, which end most searches after a few steps.

use std::ops::Range;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use cudirect_faer::{Compressed, Pattern};

use super::assignment::{Assignment, FAR, Matching};
use super::paths;
use crate::curtis_reid::column_exponents;
use crate::parallel::{concatenate, map_parts, tabulate};

/// Columns whose sizes differ by larger exponents than this have their units found first, in so many steps.
const SAME_UNITS: i32 = 6;
const SCALING_STEPS: usize = 32;

/// The integer nearest to `log2 |value|`, or `None` for zero and for what is not finite.
pub(super) fn exponent(value: f64) -> Option<i32> {
    const HALF_WAY: u64 = (2.0_f64.to_bits()) - std::f64::consts::SQRT_2.to_bits();
    (value != 0.0 && value.is_finite()).then(|| ((value.abs().to_bits() + HALF_WAY) >> 52) as i32 - 1023)
}

impl Matching {
    pub(super) fn new(a: Compressed<f64>, symmetric: bool) -> Self {
        let order = a.pattern.order();
        let costs_of = |rows: Range<usize>| {
            let mut costs =
                Vec::with_capacity((a.pattern.offsets[rows.end] - a.pattern.offsets[rows.start]) as usize);
            for i in rows {
                // The diagonal counts double, since leaving it costs symmetry and so fill.
                let bonus = |k: usize| i32::from(a.pattern.indices[k] as usize == i);
                costs.extend(
                    a.pattern.row(i).map(|k| exponent(a.values[k]).map_or(FAR, |own| -own - bonus(k))),
                );
            }
            costs
        };
        let costs = concatenate(map_parts(order, &costs_of));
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
        let mut state = Assignment::new(a.pattern, costs, duals);
        state.match_greedily();
        paths::complete(&mut state);
        state.matching
    }
}

/// Duals that give every row and every column an entry of reduced cost 0, from a guess at those of the columns.
fn first_duals(a: Pattern, costs: &[i32], guess: &[i32]) -> [Vec<i32>; 2] {
    let links = |i: usize| a.row(i).filter(|&k| costs[k] != FAR).map(|k| (a.indices[k] as usize, costs[k]));
    let rows =
        tabulate(a.order(), |i| links(i).map(|(j, cost)| cost.saturating_sub(guess[j])).min().unwrap_or(0));
    let columns = Vec::from_iter(tabulate(a.order(), |_| FAR).into_iter().map(AtomicI32::new));
    let lower = |i: usize| {
        links(i).for_each(|(j, cost)| _ = columns[j].fetch_min(cost.saturating_sub(rows[i]), Relaxed))
    };
    map_parts(a.order(), &|part| part.for_each(lower));
    [rows, tabulate(a.order(), |j| Some(columns[j].load(Relaxed)).filter(|&least| least != FAR).unwrap_or(0))]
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
