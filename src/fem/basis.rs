//! Quadrature rules and Lagrange polynomials on [-1, 1].

use std::f64::consts::PI;

use super::tensor::Matrix;

/// Ascending points with their weights.
#[derive(Clone)]
pub(super) struct Rule {
    pub(super) points: Vec<f64>,
    pub(super) weights: Vec<f64>,
}

impl Rule {
    /// The roots of the Legendre polynomial of degree `len`.
    pub(super) fn gauss(len: usize) -> Self {
        let n = len as f64;
        let slope = |x: f64| {
            let (value, lower) = legendre(len, x);
            n * (x * value - lower) / (x * x - 1.0)
        };
        let guess = |i: f64| -(PI * (i + 0.75) / (n + 0.5)).cos();
        let points = roots(len, guess, |x| legendre(len, x).0 / slope(x));
        Self { weights: points.iter().map(|&x| 2.0 / ((1.0 - x * x) * slope(x).powi(2))).collect(), points }
    }

    /// The ends, and the extrema of the Legendre polynomial of degree `len - 1`.
    pub(super) fn lobatto(len: usize) -> Self {
        let (n, degree) = (len as f64, len - 1);
        let step = |x: f64| {
            let (value, lower) = legendre(degree, x);
            (x * value - lower) / (n * value)
        };
        let points = roots(len, |i| -(PI * i / (n - 1.0)).cos(), step);
        let weight = |&x: &f64| 2.0 / (n * (n - 1.0) * legendre(degree, x).0.powi(2));
        Self { weights: points.iter().map(weight).collect(), points }
    }

    /// Equally spaced points, with the weights of the trapezoidal rule.
    pub(super) fn uniform(len: usize) -> Self {
        let gaps = (len - 1) as f64;
        let weight = |i| if i == 0 || i == len - 1 { 1.0 / gaps } else { 2.0 / gaps };
        let points = (0..len).map(|i| (2.0 * i as f64 - gaps) / gaps).collect();
        Self { points, weights: (0..len).map(weight).collect() }
    }

    /// The value at one point.
    pub(super) fn at(point: f64) -> Self {
        Self { points: vec![point], weights: vec![1.0] }
    }

    pub(super) fn len(&self) -> usize {
        self.points.len()
    }

    /// Takes values at this rule's points to values at the points of `at`.
    pub(super) fn values(&self, at: &Self) -> Matrix<f64> {
        Matrix::from_fn(at.len(), self.len(), |row, node| self.lagrange(node, node, at.points[row]))
    }

    /// The same for the first derivative.
    pub(super) fn derivatives(&self, at: &Self) -> Matrix<f64> {
        Matrix::from_fn(at.len(), self.len(), |row, node| {
            let term = |m| self.lagrange(node, m, at.points[row]) / (self.points[node] - self.points[m]);
            (0..self.len()).filter(|&m| m != node).map(term).sum()
        })
    }

    /// Takes values at this rule's points to means round the points of `at`, where each point stands for an interval as
    /// long as its weight. Unlike interpolation, that keeps the integral and the sign of a rough function.
    pub(super) fn means(&self, at: &Self) -> Matrix<f64> {
        let end = |rule: &Self, len: usize| rule.weights[..len].iter().sum::<f64>();
        Matrix::from_fn(at.len(), self.len(), |row, node| {
            let overlap = end(at, row + 1).min(end(self, node + 1)) - end(at, row).max(end(self, node));
            overlap.max(0.0) / at.weights[row]
        })
    }

    /// The polynomial that is 1 at `node`, less the factor of the point `without`.
    fn lagrange(&self, node: usize, without: usize, x: f64) -> f64 {
        let others = (0..self.len()).filter(|&m| m != node && m != without);
        others.map(|m| (x - self.points[m]) / (self.points[node] - self.points[m])).product()
    }
}

/// The polynomials of `degree` and of one less.
fn legendre(degree: usize, x: f64) -> (f64, f64) {
    (1..degree)
        .map(|k| k as f64)
        .fold((x, 1.0), |(value, lower), k| (((2.0 * k + 1.0) * x * value - k * lower) / (k + 1.0), value))
}

/// Newton's method, then made symmetric to the bit, so that turning an element changes nothing.
fn roots(len: usize, guess: impl Fn(f64) -> f64, step: impl Fn(f64) -> f64) -> Vec<f64> {
    let root = |i: usize| (0..12).fold(guess(i as f64), |x, _| x - step(x));
    (0..len).map(|i| (root(i) - root(len - 1 - i)) / 2.0).collect()
}

#[cfg(test)]
mod tests {
    use super::Rule;

    #[test]
    fn rules_integrate_and_differentiate_polynomials() {
        for len in 2..=11 {
            for (rule, exact) in [(Rule::gauss(len), 2 * len - 1), (Rule::lobatto(len), 2 * len - 3)] {
                let terms = rule.points.iter().zip(&rule.weights);
                let integral: f64 = terms.map(|(x, w)| w * (0.5 + x / 2.0).powi(exact as i32)).sum();
                assert!((integral - 2.0 / (exact + 1) as f64).abs() < 1e-14, "{len} points");

                let (at, degree) = (Rule::gauss(5), len as i32 - 1);
                let values: Vec<f64> = rule.points.iter().map(|x| x.powi(degree)).collect();
                let mut slopes = [0.0; 5];
                rule.derivatives(&at).along(1, &values, &mut slopes);
                for (x, slope) in at.points.iter().zip(slopes) {
                    assert!((slope - f64::from(degree) * x.powi(degree - 1)).abs() < 1e-13, "{len} points");
                }
            }
        }
    }
}
