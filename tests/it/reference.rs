//! Serial textbook algorithms in f64. They share no code with the crate.

#[derive(Clone, Debug)]
pub struct Matrix {
    pub shape: (usize, usize),
    pub entries: Vec<(usize, usize, f64)>,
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

    pub fn map(&self, value: impl Fn(usize, usize, f64) -> f64) -> Self {
        Self {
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

    pub fn times(&self, x: &[f64]) -> Vec<f64> {
        let mut y = vec![0.0; self.shape.0];
        for &(i, j, value) in &self.entries {
            y[i] += value * x[j];
        }
        y
    }

    pub fn residual(&self, x: &[f64], b: &[f64]) -> Vec<f64> {
        combine(1.0, b, -1.0, &self.times(x))
    }

    /// Gaussian elimination with row pivoting.
    pub fn solve(&self, b: &[f64]) -> Vec<f64> {
        let n = b.len();
        let mut rows: Vec<Vec<f64>> = b.iter().map(|&b| [vec![0.0; n], vec![b]].concat()).collect();
        for &(i, j, value) in &self.entries {
            rows[i][j] += value;
        }
        for k in 0..n {
            let pivot = (k..n).max_by(|&i, &j| rows[i][k].abs().total_cmp(&rows[j][k].abs())).unwrap();
            rows.swap(k, pivot);
            for i in k + 1..n {
                rows[i] = combine(1.0, &rows[i], -rows[i][k] / rows[k][k], &rows[k]);
            }
        }
        let mut x = vec![0.0; n];
        for i in (0..n).rev() {
            x[i] = (rows[i][n] - dot(&rows[i][i + 1..n], &x[i + 1..])) / rows[i][i];
        }
        x
    }

    /// The residual norms of plain CG from zero, the initial one first.
    pub fn cg_history(&self, b: &[f64], steps: usize) -> Vec<f64> {
        let (mut r, mut p, mut history) = (b.to_vec(), b.to_vec(), vec![norm(b)]);
        for _ in 0..steps {
            let (q, before) = (self.times(&p), dot(&r, &r));
            r = combine(1.0, &r, -before / dot(&p, &q), &q);
            p = combine(1.0, &r, dot(&r, &r) / before, &p);
            history.push(norm(&r));
        }
        history
    }

    /// The same for BiCGStab.
    pub fn bicgstab_history(&self, b: &[f64], steps: usize) -> Vec<f64> {
        let (mut r, mut p, mut history) = (b.to_vec(), b.to_vec(), vec![norm(b)]);
        for _ in 0..steps {
            let (v, rho) = (self.times(&p), dot(b, &r));
            let alpha = rho / dot(b, &v);
            let s = combine(1.0, &r, -alpha, &v);
            let t = self.times(&s);
            let omega = dot(&t, &s) / dot(&t, &t);
            r = combine(1.0, &s, -omega, &t);
            p = combine(1.0, &r, dot(b, &r) / rho * alpha / omega, &combine(1.0, &p, -omega, &v));
            history.push(norm(&r));
        }
        history
    }

    /// The least residual norm in each Krylov space: what is left of `b` beside `A b`, `A² b` and so on.
    pub fn least_residuals(&self, b: &[f64], steps: usize) -> Vec<f64> {
        let (mut r, mut basis, mut history) = (b.to_vec(), Vec::<Vec<f64>>::new(), vec![norm(b)]);
        for _ in 0..steps {
            let next = self.times(basis.last().map_or(b, |last| last));
            let next = basis.iter().fold(next, |next, old| combine(1.0, &next, -dot(&next, old), old));
            let unit = combine(norm(&next).recip(), &next, 0.0, &next);
            r = combine(1.0, &r, -dot(&r, &unit), &unit);
            basis.push(unit);
            history.push(norm(&r));
        }
        history
    }

    /// Gaussian elimination that changes only stored entries.
    pub fn incomplete_solve(&self, b: &[f64]) -> Vec<f64> {
        let (n, mut x) = (b.len(), b.to_vec());
        let mut rows = vec![vec![None; n]; n];
        self.entries.iter().for_each(|&(i, j, value)| rows[i][j] = Some(value));
        for (k, i) in (0..n).flat_map(|k| (k + 1..n).map(move |i| (k, i))) {
            let Some(factor) = rows[i][k].map(|entry| entry / rows[k][k].unwrap()) else { continue };
            let above = rows[k].clone();
            for (entry, above) in rows[i].iter_mut().zip(above).skip(k + 1) {
                *entry = entry.map(|entry| entry - factor * above.unwrap_or(0.0));
            }
            x[i] -= factor * x[k];
        }
        for i in (0..n).rev() {
            x[i] = (x[i] - (i + 1..n).map(|j| rows[i][j].unwrap_or(0.0) * x[j]).sum::<f64>())
                / rows[i][i].unwrap();
        }
        x
    }
}

pub fn combine(a: f64, x: &[f64], b: f64, y: &[f64]) -> Vec<f64> {
    x.iter().zip(y).map(|(x, y)| a * x + b * y).collect()
}

pub fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

pub fn norm(x: &[f64]) -> f64 {
    dot(x, x).sqrt()
}
