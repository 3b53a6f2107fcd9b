//! Curtis and Reid's scaling, which brings the logarithms of all entries nearest to zero.

use cudirect_faer::Compressed;

/// The `c` of the least sum of `(log2 |a_ij| + r_i + c_j)²` over the non-zero entries, by so many steps of CG on the
/// normal equations. That removes abrupt changes of unit within a few steps, and the rest matters little.
pub fn column_exponents(a: Compressed<f64>, most_steps: usize) -> Vec<f64> {
    // The unknowns are `r`, then `c`. An entry links one of each.
    let order = a.pattern.order();
    let counts = gather(a, |_, _, _| 1.0);
    let mut residual = gather(a, |_, _, value| -value.abs().log2());
    let (mut exponents, mut direction) = (vec![0.0; counts.len()], vec![0.0; counts.len()]);
    let mut previous = f64::INFINITY;
    for _ in 0..most_steps {
        let mean: Vec<f64> = residual.iter().zip(&counts).map(|(sum, count)| sum / count.max(1.0)).collect();
        let misfit = dot(&residual, &mean);
        if misfit < 1e-6 {
            break;
        }
        for (direction, mean) in direction.iter_mut().zip(mean) {
            *direction = mean + misfit / previous * *direction;
        }
        let image = gather(a, |i, j, _| direction[i] + direction[j]);
        let length = misfit / dot(&direction, &image);
        for k in 0..counts.len() {
            exponents[k] += length * direction[k];
            residual[k] -= length * image[k];
        }
        previous = misfit;
    }
    exponents.split_off(order)
}

/// For each row and then each column, the sum of `term` over its entries.
fn gather(a: Compressed<f64>, term: impl Fn(usize, usize, f64) -> f64) -> Vec<f64> {
    let order = a.pattern.order();
    let mut sums = vec![0.0; 2 * order];
    for i in 0..order {
        for k in a.pattern.row(i).filter(|&k| a.values[k] != 0.0 && a.values[k].is_finite()) {
            let j = order + a.pattern.indices[k] as usize;
            let term = term(i, j, a.values[k]);
            sums[i] += term;
            sums[j] += term;
        }
    }
    sums
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}
