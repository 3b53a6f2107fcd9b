//! Determinants, which overflow unless they are kept as logarithms.

/// The determinant `sign · exp(log_abs)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogDeterminant {
    /// The natural logarithm of its magnitude.
    pub log_abs: f64,
    /// 1, -1 or, for a singular matrix, 0.
    pub sign: f64,
}

impl LogDeterminant {
    /// The product of these pivots, negated if the rows and columns were exchanged an odd number of times.
    pub fn of(pivots: impl Iterator<Item = f64>, is_odd: bool) -> Self {
        let start = Self { log_abs: 0.0, sign: if is_odd { -1.0 } else { 1.0 } };
        pivots.fold(start, |product, pivot| Self {
            log_abs: product.log_abs + pivot.abs().ln(),
            sign: product.sign * pivot.signum(),
        })
    }
}

/// Whether a permutation takes an odd number of exchanges.
pub fn is_odd(permutation: &[u32]) -> bool {
    let (mut seen, mut cycles) = (vec![false; permutation.len()], 0);
    for mut index in 0..permutation.len() {
        cycles += usize::from(!seen[index]);
        while !std::mem::replace(&mut seen[index], true) {
            index = permutation[index] as usize;
        }
    }
    (permutation.len() - cycles) % 2 == 1
}
