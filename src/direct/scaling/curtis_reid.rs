//! Curtis and Reid's scaling, which brings the logarithms of all entries nearest to zero.

use crate::csr::host::{HostMatrix, entries};
use crate::real::Real;

/// The steps of CG on the normal equations. It removes abrupt changes of unit within a few steps, and the rest matters
/// little.
const MOST_STEPS: usize = 200;

/// The `c` of the least sum of `(log2 |a_ij| + r_i + c_j)²` over the non-zero entries.
pub(super) fn column_exponents<T: Real>(a: &HostMatrix<T>) -> Vec<f64> {
    // The unknowns are `r`, then `c`. An entry links one of each.
    let links =
        || entries(a).filter(|entry| entry.2 != T::zero()).map(|(i, j, value)| (i, a.rows() + j, value));
    let gather = |term: &dyn Fn(usize, usize, T) -> f64| {
        let mut sums = vec![0.0; a.rows() + a.cols()];
        for (i, j, value) in links() {
            let term = term(i, j, value);
            sums[i] += term;
            sums[j] += term;
        }
        sums
    };
    let counts = gather(&|_, _, _| 1.0);
    let mut residual = gather(&|_, _, value| -value.widen().abs().log2());
    let (mut exponents, mut direction) = (vec![0.0; counts.len()], vec![0.0; counts.len()]);
    let mut previous = f64::INFINITY;
    for _ in 0..MOST_STEPS {
        let mean: Vec<f64> = residual.iter().zip(&counts).map(|(sum, count)| sum / count.max(1.0)).collect();
        let misfit = dot(&residual, &mean);
        if misfit < 1e-6 {
            break;
        }
        for (direction, mean) in direction.iter_mut().zip(mean) {
            *direction = mean + misfit / previous * *direction;
        }
        let image = gather(&|i, j, _| direction[i] + direction[j]);
        let length = misfit / dot(&direction, &image);
        for k in 0..counts.len() {
            exponents[k] += length * direction[k];
            residual[k] -= length * image[k];
        }
        previous = misfit;
    }
    exponents.split_off(a.rows())
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}
