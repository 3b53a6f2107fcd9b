//! Serial textbook algorithms in f64, real or complex. They share no code with the crate.

use std::iter::Sum;

use cudirect::num_complex::ComplexFloat;

pub trait Number: ComplexFloat<Real = f64> + From<f64> + Sum {}

impl<N: ComplexFloat<Real = f64> + From<f64> + Sum> Number for N {}

#[derive(Clone, Debug)]
pub struct Matrix<N = f64> {
    pub shape: (usize, usize),
    pub entries: Vec<(usize, usize, N)>,
}

impl Matrix {
    /// Zeros are not stored.
    pub fn dense<const N: usize>(rows: &[[f64; N]]) -> Self {
        let all = rows
            .iter()
            .enumerate()
            .flat_map(|(i, row)| row.iter().enumerate().map(move |(j, &value)| (i, j, value)));
        Self { shape: (rows.len(), N), entries: all.filter(|entry| entry.2 != 0.0).collect() }
    }

    pub fn tridiagonal(n: usize, diagonal: f64) -> Self {
        Self::stencil([n, 1, 1], |offset| if offset == [0; 3] { diagonal } else { -1.0 })
    }

    /// The 5- or 7-point Laplacian.
    pub fn laplacian(size: [usize; 3]) -> Self {
        let axes = size.iter().filter(|&&len| len > 1).count();
        Self::stencil(size, |offset| {
            [2.0 * axes as f64, -1.0, 0.0, 0.0][offset.iter().filter(|&&d| d != 0).count()]
        })
    }

    /// The same with insulated walls.
    pub fn neumann(size: [usize; 3]) -> Self {
        let links = Self::laplacian(size).map(|i, j, value| if i == j { 0.0 } else { value });
        let sums = links.times(&vec![1.0; links.shape.0]);
        links.map(|i, j, value| if i == j { -sums[i] } else { value })
    }

    /// The block diagonal matrix of these.
    pub fn side_by_side(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().fold(Self { shape: (0, 0), entries: Vec::new() }, |mut all, part| {
            let first = all.shape.0;
            all.entries.extend(part.entries.iter().map(|&(i, j, value)| (first + i, first + j, value)));
            Self { shape: (first + part.shape.0, first + part.shape.0), ..all }
        })
    }

    pub fn stencil(size: [usize; 3], weight: impl Fn([i64; 3]) -> f64) -> Self {
        let [nx, ny, nz] = size.map(|len| len as i64);
        let mut entries = Vec::new();
        for row in 0..nx * ny * nz {
            for k in 0..27 {
                let offset = [k % 3 - 1, k / 3 % 3 - 1, k / 9 - 1];
                let (x, y, z) =
                    (row % nx + offset[0], row / nx % ny + offset[1], row / (nx * ny) + offset[2]);
                if (0..nx).contains(&x)
                    && (0..ny).contains(&y)
                    && (0..nz).contains(&z)
                    && weight(offset) != 0.0
                {
                    entries.push((row as usize, (x + nx * (y + ny * z)) as usize, weight(offset)));
                }
            }
        }
        Self { shape: (size.iter().product(), size.iter().product()), entries }
    }
}

impl<N: Number> Matrix<N> {
    pub fn map<M>(&self, value: impl Fn(usize, usize, N) -> M) -> Matrix<M> {
        Matrix {
            shape: self.shape,
            entries: self.entries.iter().map(|&(i, j, old)| (i, j, value(i, j, old))).collect(),
        }
    }

    pub fn transposed(&self) -> Self {
        Self {
            shape: (self.shape.1, self.shape.0),
            entries: self.entries.iter().map(|&(i, j, value)| (j, i, value)).collect(),
        }
    }

    pub fn adjoint(&self) -> Self {
        self.transposed().map(|_, _, value| value.conj())
    }

    pub fn times(&self, x: &[N]) -> Vec<N> {
        let mut y = vec![N::zero(); self.shape.0];
        for &(i, j, value) in &self.entries {
            y[i] = y[i] + value * x[j];
        }
        y
    }

    pub fn residual(&self, x: &[N], b: &[N]) -> Vec<N> {
        combine(N::one(), b, -N::one(), &self.times(x))
    }

    /// Gaussian elimination with row pivoting: the triangle with `b` beside it, and whether the exchanges were odd.
    fn eliminate(&self, b: &[N]) -> (Vec<Vec<N>>, bool) {
        let (n, mut is_odd) = (b.len(), false);
        let mut rows: Vec<Vec<N>> = b.iter().map(|&b| [vec![N::zero(); n], vec![b]].concat()).collect();
        for &(i, j, value) in &self.entries {
            rows[i][j] = rows[i][j] + value;
        }
        for k in 0..n {
            let pivot = (k..n).max_by(|&i, &j| rows[i][k].abs().total_cmp(&rows[j][k].abs())).unwrap();
            rows.swap(k, pivot);
            is_odd ^= k != pivot;
            for i in k + 1..n {
                rows[i] = combine(N::one(), &rows[i], -rows[i][k] / rows[k][k], &rows[k]);
            }
        }
        (rows, is_odd)
    }

    /// The logarithm of its magnitude, and its sign.
    pub fn log_determinant(&self) -> (f64, N) {
        let (rows, is_odd) = self.eliminate(&vec![N::zero(); self.shape.0]);
        let pivots = rows.iter().enumerate().map(|(k, row)| row[k]);
        let start = (0.0, if is_odd { -N::one() } else { N::one() });
        pivots.fold(start, |(sum, sign), pivot| {
            (sum + pivot.abs().ln(), sign * pivot / <N as From<f64>>::from(pivot.abs()))
        })
    }

    pub fn solve(&self, b: &[N]) -> Vec<N> {
        let (n, (rows, _)) = (b.len(), self.eliminate(b));
        let mut x = vec![N::zero(); n];
        for i in (0..n).rev() {
            x[i] = (rows[i][n] - (i + 1..n).map(|j| rows[i][j] * x[j]).sum()) / rows[i][i];
        }
        x
    }

    /// By Gauss-Jordan elimination with row pivoting, row after row.
    pub fn inverse(&self) -> Vec<Vec<N>> {
        let n = self.shape.0;
        let unit =
            |i: usize| Vec::from_iter((0..2 * n).map(|j| if j == n + i { N::one() } else { N::zero() }));
        let mut rows = Vec::from_iter((0..n).map(unit));
        self.entries.iter().for_each(|&(i, j, value)| rows[i][j] = rows[i][j] + value);
        for k in 0..n {
            let pivot = (k..n).max_by(|&i, &j| rows[i][k].abs().total_cmp(&rows[j][k].abs())).unwrap();
            rows.swap(k, pivot);
            let own = combine(rows[k][k].recip(), &rows[k], N::zero(), &rows[k]);
            for row in rows.iter_mut().filter(|row| !row[k].is_zero()) {
                *row = combine(N::one(), row, -row[k], &own);
            }
            rows[k] = own;
        }
        rows.into_iter().map(|row| row[n..].to_vec()).collect()
    }

    /// The residual norms of plain CG from zero, the initial one first.
    pub fn cg_history(&self, b: &[N], steps: usize) -> Vec<f64> {
        let (mut r, mut p, mut history) = (b.to_vec(), b.to_vec(), vec![norm(b)]);
        for _ in 0..steps {
            let (q, before) = (self.times(&p), dot(&r, &r));
            r = combine(N::one(), &r, -before / dot(&p, &q), &q);
            p = combine(N::one(), &r, dot(&r, &r) / before, &p);
            history.push(norm(&r));
        }
        history
    }

    /// The same for BiCGStab.
    pub fn bicgstab_history(&self, b: &[N], steps: usize) -> Vec<f64> {
        let (mut r, mut p, mut history) = (b.to_vec(), b.to_vec(), vec![norm(b)]);
        for _ in 0..steps {
            let (v, rho) = (self.times(&p), dot(b, &r));
            let alpha = rho / dot(b, &v);
            let s = combine(N::one(), &r, -alpha, &v);
            let t = self.times(&s);
            let omega = dot(&t, &s) / dot(&t, &t);
            r = combine(N::one(), &s, -omega, &t);
            p = combine(N::one(), &r, dot(b, &r) / rho * alpha / omega, &combine(N::one(), &p, -omega, &v));
            history.push(norm(&r));
        }
        history
    }

    /// The least residual norm in each Krylov space: what is left of `b` beside `A b`, `A² b` and so on.
    pub fn least_residuals(&self, b: &[N], steps: usize) -> Vec<f64> {
        let (mut r, mut basis, mut history) = (b.to_vec(), Vec::<Vec<N>>::new(), vec![norm(b)]);
        for _ in 0..steps {
            let next = self.times(basis.last().map_or(b, |last| last));
            let next = basis.iter().fold(next, |next, old| combine(N::one(), &next, -dot(old, &next), old));
            let unit = combine(norm(&next).recip().into(), &next, N::zero(), &next);
            r = combine(N::one(), &r, -dot(&unit, &r), &unit);
            basis.push(unit);
            history.push(norm(&r));
        }
        history
    }

    /// Gaussian elimination that changes only stored entries.
    pub fn incomplete_solve(&self, b: &[N]) -> Vec<N> {
        let (n, mut x) = (b.len(), b.to_vec());
        let mut rows = vec![vec![None; n]; n];
        self.entries.iter().for_each(|&(i, j, value)| rows[i][j] = Some(value));
        for (k, i) in (0..n).flat_map(|k| (k + 1..n).map(move |i| (k, i))) {
            let Some(factor) = rows[i][k].map(|entry| entry / rows[k][k].unwrap()) else { continue };
            let above = rows[k].clone();
            for (entry, above) in rows[i].iter_mut().zip(above).skip(k + 1) {
                *entry = entry.map(|entry| entry - factor * above.unwrap_or(N::zero()));
            }
            x[i] = x[i] - factor * x[k];
        }
        for i in (0..n).rev() {
            x[i] = (x[i] - (i + 1..n).map(|j| rows[i][j].unwrap_or(N::zero()) * x[j]).sum::<N>())
                / rows[i][i].unwrap();
        }
        x
    }
}

pub fn combine<N: Number>(a: N, x: &[N], b: N, y: &[N]) -> Vec<N> {
    x.iter().zip(y).map(|(&x, &y)| a * x + b * y).collect()
}

pub fn dot<N: Number>(x: &[N], y: &[N]) -> N {
    x.iter().zip(y).map(|(x, &y)| x.conj() * y).sum()
}

pub fn norm<N: Number>(x: &[N]) -> f64 {
    dot(x, x).re().sqrt()
}
