//! The sizes of a matrix's entries under a scaling, and the scaling that a strong diagonal gives without a matching.

use cudirect_faer::Compressed;

use super::constraints::Constraints;
use super::weighted::exponent;
use crate::graph::Graph;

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
        let mut involved = Graph::with_capacity(is_weak.len(), 0);
        for (i, &weak) in is_weak.iter().enumerate() {
            let is_large = |j: usize| self.size(i, j).min(self.size(j, i)) >= LARGE;
            let columns = self.a.pattern.indices[self.a.pattern.row(i)].iter();
            involved
                .neighbours
                .extend(columns.filter(|&&j| !weak && is_weak[j as usize] && is_large(j as usize)));
            involved.end_vertex();
        }
        Constraints::new(is_weak, involved)
    }
}

fn entry(a: Compressed<f64>, i: usize, j: usize) -> f64 {
    let row = a.pattern.row(i);
    a.pattern.indices[row.clone()].binary_search(&(j as u32)).map_or(0.0, |place| a.values[row.start + place])
}

/// If the diagonal is strong but for a block of zeros: the scaling that brings it near 1, and with it the largest entry
/// of each row and column of that block; and whether each vertex is in the block.
pub(super) fn strong_diagonal(a: Compressed<f64>) -> Option<(Exponents, Vec<bool>)> {
    let roots: Vec<f64> = (0..a.pattern.order()).map(|i| entry(a, i, i).abs().sqrt()).collect();
    let (mut rows, mut columns) = (roots.clone(), roots.clone());
    for (i, k) in (0..roots.len()).flat_map(|i| a.pattern.row(i).map(move |k| (i, k))) {
        let (j, size) = (a.pattern.indices[k] as usize, a.values[k].abs());
        match (roots[i] == 0.0, roots[j] == 0.0) {
            (true, false) => rows[i] = rows[i].max(size / roots[j]),
            (false, true) => columns[j] = columns[j].max(size / roots[i]),
            _ if size <= DOMINANCE * roots[i] * roots[j] => {}
            _ => return None,
        }
    }
    let exponents =
        |sizes: Vec<f64>| sizes.into_iter().map(|size| Some(-exponent(size)?)).collect::<Option<_>>();
    Some(([exponents(rows)?, exponents(columns)?], roots.iter().map(|&root| root == 0.0).collect()))
}
