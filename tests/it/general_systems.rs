//! Indefinite and unsymmetric matrices, and what dense algorithms say of them.

use crate::reference::{Matrix, combine};

/// Seeded numbers without a pattern.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    /// Between -1 and 1, never 0, and exact in f32.
    pub fn entry(&mut self) -> f64 {
        (self.below(1024) as f64 - 511.5) / 512.0
    }

    /// Powers of two with exponents up to `reach` either way.
    pub fn units(&mut self, len: usize, reach: f64) -> Vec<f64> {
        (0..len).map(|_| (reach * self.entry()).round().exp2()).collect()
    }

    pub fn permutation(&mut self, len: usize) -> Vec<usize> {
        let mut order = Vec::from_iter(0..len);
        (1..len).for_each(|i| order.swap(i, self.below(i + 1)));
        order
    }
}

pub fn square(order: usize, entries: impl IntoIterator<Item = (usize, usize, f64)>) -> Matrix {
    Matrix { shape: (order, order), entries: entries.into_iter().collect() }
}

pub fn permuted(a: &Matrix, rows: &[usize], columns: &[usize]) -> Matrix {
    square(a.shape.0, a.entries.iter().map(|&(i, j, value)| (rows[i], columns[j], value)))
}

/// `[H Bᵀ; B 0]`, for the entries of B.
pub fn saddle(mut h: Matrix, constraints: usize, b: impl IntoIterator<Item = (usize, usize, f64)>) -> Matrix {
    let first = h.shape.0;
    h.entries.extend(b.into_iter().flat_map(|(i, j, value)| [(first + i, j, value), (j, first + i, value)]));
    square(first + constraints, h.entries)
}

/// Flow on a staggered grid of m² cells, with this wind. The pressures come last, from that of cell `first` on.
pub fn flow(m: usize, wind: f64, first: usize) -> Matrix {
    let momentum = |size| {
        Matrix::laplacian(size)
            .map(|i, j, value| value + wind * (f64::from(i == j) + value * f64::from(i == j + 1)))
    };
    let across = (0..m * (m - 1)).map(|face| (face / (m - 1) * m + face % (m - 1), 1));
    let faces = across.chain((0..m * (m - 1)).map(|face| (face, m))).enumerate();
    let slopes = faces.flat_map(|(face, (cell, step))| [(cell, face, -1.0), (cell + step, face, 1.0)]);
    let kept = slopes.filter(|entry| entry.0 >= first).map(|(cell, face, value)| (cell - first, face, value));
    saddle(Matrix::side_by_side([momentum([m - 1, m, 1]), momentum([m, m - 1, 1])]), m * m - first, kept)
}

/// The KKT matrix of a control problem on m² points, with this diagonal for the states and then the controls.
pub fn control(m: usize, diagonal: &[f64]) -> Matrix {
    let controls = (0..m * m).map(|i| (i, m * m + i, -1.0 / 64.0));
    let hessian = square(2 * m * m, diagonal.iter().enumerate().map(|(i, &value)| (i, i, value)));
    saddle(hessian, m * m, Matrix::laplacian([m, m, 1]).entries.into_iter().chain(controls))
}

/// A shifted Laplacian, and its number of negative eigenvalues.
pub fn helmholtz(m: usize, shift: f64) -> (Matrix, usize) {
    let line = |k: usize| 2.0 - 2.0 * (std::f64::consts::PI * (k + 1) as f64 / (m + 1) as f64).cos();
    let negative = (0..m * m * m).filter(|k| line(k % m) + line(k / m % m) + line(k / m / m) < shift).count();
    (Matrix::laplacian([m; 3]).map(|i, j, value| value - shift * f64::from(i == j)), negative)
}

fn rows(a: &Matrix) -> Vec<Vec<f64>> {
    let mut rows = vec![vec![0.0; a.shape.0]; a.shape.0];
    a.entries.iter().for_each(|&(i, j, value)| rows[i][j] += value);
    rows
}

/// The pivots of Gaussian elimination with complete pivoting, with a sign for each exchange.
pub fn pivots(a: &Matrix) -> Vec<f64> {
    let (mut rows, n) = (rows(a), a.shape.0);
    let step = |k: usize| {
        let places = (k..n).flat_map(|i| (k..n).map(move |j| (i, j)));
        let (p, q) = places.max_by(|&(i, j), &(p, q)| rows[i][j].abs().total_cmp(&rows[p][q].abs())).unwrap();
        rows.swap(k, p);
        rows.iter_mut().for_each(|row| row.swap(k, q));
        let pivot = rows[k][k];
        for i in (k + 1..n).filter(|_| pivot != 0.0) {
            rows[i] = combine(1.0, &rows[i], -rows[i][k] / pivot, &rows[k]);
        }
        if (p == k) == (q == k) { pivot } else { -pivot }
    };
    (0..n).map(step).collect()
}

/// By Jacobi's rotations.
pub fn negative_eigenvalues(a: &Matrix) -> usize {
    let (mut rows, n) = (rows(a), a.shape.0);
    for (p, q) in (0..10).flat_map(|_| (0..n).flat_map(|p| (0..p).map(move |q| (p, q)))) {
        if rows[p][q].abs() < 1e-14 {
            continue;
        }
        let (sine, cosine) = (0.5 * (2.0 * rows[p][q] / (rows[p][p] - rows[q][q])).atan()).sin_cos();
        (rows[p], rows[q]) =
            (combine(cosine, &rows[p], sine, &rows[q]), combine(-sine, &rows[p], cosine, &rows[q]));
        for row in &mut rows {
            (row[p], row[q]) = (cosine * row[p] + sine * row[q], cosine * row[q] - sine * row[p]);
        }
    }
    (0..n).filter(|&i| rows[i][i] < 0.0).count()
}
