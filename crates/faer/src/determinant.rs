//! Determinants, which overflow unless they are kept as logarithms.

use num_complex::Complex64;

use crate::Number;

/// The determinant `sign · exp(log_abs)`. `S` is `f64`, or `Complex<f64>` for a complex matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogDeterminant<S = f64> {
    /// The natural logarithm of its magnitude.
    pub log_abs: f64,
    /// A number of magnitude 1 or, for a singular matrix, 0.
    pub sign: S,
}

/// The product of these pivots, negated if the rows and columns were exchanged an odd number of times.
pub fn product_of(pivots: impl Iterator<Item = impl Number>, is_odd: bool) -> LogDeterminant<Complex64> {
    let start = (0.0, if is_odd { -Complex64::ONE } else { Complex64::ONE });
    let (log_abs, sign) = pivots
        .map(Number::convert::<Complex64>)
        .fold(start, |(log_abs, sign), pivot| (log_abs + pivot.magnitude().ln(), sign * pivot.phase()));
    // Adding zero removes a negative one, whose angle would be -π.
    LogDeterminant { log_abs, sign: sign.phase() + Complex64::ZERO }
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
