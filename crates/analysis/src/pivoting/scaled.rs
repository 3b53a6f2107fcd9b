//! The sizes of a matrix's entries under a scaling, and the scaling that a strong diagonal gives without a matching.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use cudirect_faer::Compressed;

use super::constraints::Constraints;
use super::weighted::exponent;
use crate::graph::Graph;
use crate::parallel::{map_parts, tabulate};

/// A diagonal is strong if no entry exceeds the geometric mean of its two diagonal entries by more than this.
pub const DOMINANCE: f64 = 8.0;
/// After scaling, an entry is large if its binary exponent is at least this.
pub(super) const LARGE: f64 = -4.0;

/// The binary exponents of the scales of the rows, and of the columns.
pub type Exponents = [Vec<i32>; 2];

/// A symmetric matrix is scaled by the means of the two.
pub(super) struct Scaled<'a> {
    pub(super) a: Compressed<'a, f64>,
    pub(super) rows: &'a [i32],
    pub(super) columns: &'a [i32],
    pub(super) symmetric: bool,
}

impl Scaled<'_> {
    /// The binary exponent of an entry.
    pub(super) fn size(&self, i: usize, j: usize) -> f64 {
        let shift = |i: usize, j: usize| f64::from(self.rows[i]) + f64::from(self.columns[j]);
        let shift = if self.symmetric { shift(i, j).midpoint(shift(j, i)) } else { shift(i, j) };
        exponent(entry(self.a, i, j)).map_or(f64::NEG_INFINITY, |exponent| f64::from(exponent) + shift)
    }

    pub(super) fn exponents(&self) -> Exponents {
        let means =
            || self.rows.iter().zip(self.columns).map(|(&row, &column)| row.midpoint(column)).collect();
        [self.rows, self.columns].map(|own| if self.symmetric { means() } else { own.to_vec() })
    }

    /// The weak vertices as constraints on the strong ones that they are coupled with by large entries.
    pub(super) fn constraints(&self, is_weak: Vec<bool>) -> Option<Constraints> {
        let involved = Graph::from_lists(is_weak.len(), &|i, list| {
            let is_large = |j: usize| self.size(i, j).min(self.size(j, i)) >= LARGE;
            let columns = self.a.pattern.indices[self.a.pattern.row(i)].iter();
            list.extend(columns.filter(|&&j| !is_weak[i] && is_weak[j as usize] && is_large(j as usize)));
        });
        Constraints::new(is_weak, involved)
    }
}

fn entry(a: Compressed<f64>, i: usize, j: usize) -> f64 {
    a.pattern.find(i, j).map_or(0.0, |place| a.values[place])
}

/// If the diagonal is strong but for a block of zeros: the scaling that brings it near 1, and with it the largest entry
/// of each row and column of that block; and whether each vertex is in the block.
pub(super) fn strong_diagonal(a: Compressed<f64>) -> Option<(Exponents, Vec<bool>)> {
    let roots = tabulate(a.pattern.order(), |i| entry(a, i, i).abs().sqrt());
    // The bits of numbers that are not negative are in the order of those numbers.
    let sizes =
        || Vec::from_iter(tabulate(roots.len(), |i| roots[i].to_bits()).into_iter().map(AtomicU64::new));
    let (rows, columns) = (sizes(), sizes());
    let is_strong = |i: usize, k: usize| {
        let (j, size) = (a.pattern.indices[k] as usize, a.values[k].abs());
        match (roots[i] == 0.0, roots[j] == 0.0) {
            (true, false) => rows[i].fetch_max((size / roots[j]).to_bits(), Relaxed),
            (false, true) => columns[j].fetch_max((size / roots[i]).to_bits(), Relaxed),
            _ => return size <= DOMINANCE * roots[i] * roots[j],
        };
        true
    };
    if map_parts(roots.len(), &|mut part| part.all(|i| a.pattern.row(i).all(|k| is_strong(i, k))))
        .contains(&false)
    {
        return None;
    }
    let exponents = |sizes: Vec<AtomicU64>| {
        let of = |i: usize| {
            exponent(f64::from_bits(sizes[i].load(Relaxed))).map_or(i32::MIN, |exponent| -exponent)
        };
        Some(tabulate(sizes.len(), of)).filter(|exponents| !exponents.contains(&i32::MIN))
    };
    Some(([exponents(rows)?, exponents(columns)?], tabulate(roots.len(), |i| roots[i] == 0.0)))
}
