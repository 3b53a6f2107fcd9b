//! Small matrices applied along the axes of a cube of values, x fastest.

use std::ops::Index;

use crate::backend::cuda::{Source, source};
use crate::real::Real;

pub(super) static LINE_HEADER: Source = source!("line.cuh");

/// The most points along an axis.
pub(super) const LONGEST: usize = 11;

/// Row by row. One that is applied along an axis has at most `LONGEST` rows and columns, and at least two columns.
#[derive(Clone)]
pub(super) struct Matrix<T> {
    pub(super) rows: usize,
    pub(super) columns: usize,
    entries: Vec<T>,
}

impl<T: Real> Matrix<T> {
    pub(super) fn from_fn(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> T) -> Self {
        Self {
            rows,
            columns,
            entries: (0..rows * columns).map(|i| entry(i / columns, i % columns)).collect(),
        }
    }

    pub(super) fn transposed(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |row, column| self[(column, row)])
    }

    pub(super) fn cast<U: Real>(&self) -> Matrix<U> {
        Matrix::from_fn(self.rows, self.columns, |row, column| U::of(self[(row, column)].widen()))
    }

    pub(super) fn entries(&self) -> &[T] {
        &self.entries
    }

    /// For line.cuh: each row's even part on the left, and its odd part mirrored on the right.
    pub(super) fn folded(&self) -> Vec<T> {
        let entry = |row, column| {
            let (own, mirror) = (self[(row, column)], self[(row, self.columns - 1 - column)]);
            T::of(0.5) * if 2 * column < self.columns { mirror + own } else { mirror - own }
        };
        Self::from_fn(self.rows, self.columns, entry).entries
    }

    /// Applies the matrix along the axis whose neighbours lie `stride` apart.
    #[inline(never)]
    pub(super) fn along(&self, stride: usize, input: &[T], output: &mut [T]) {
        macro_rules! unrolled {
            ($($columns:literal)*) => {
                match self.columns {
                    $($columns => self.along_with::<$columns>(stride, input, output),)*
                    _ => unreachable!("degrees and rules are checked"),
                }
            };
        }
        unrolled!(2 3 4 5 6 7 8 9 10 11)
    }

    fn along_with<const COLUMNS: usize>(&self, stride: usize, input: &[T], output: &mut [T]) {
        let (rows, _) = self.entries.as_chunks::<COLUMNS>();
        let slabs = input.chunks_exact(COLUMNS * stride).zip(output.chunks_exact_mut(self.rows * stride));
        for (input, output) in slabs {
            for start in 0..stride {
                let line: [T; COLUMNS] = std::array::from_fn(|m| input[start + m * stride]);
                for (index, row) in rows.iter().enumerate() {
                    output[start + index * stride] =
                        (1..COLUMNS).fold(row[0] * line[0], |sum, m| sum + row[m] * line[m]);
                }
            }
        }
    }
}

impl<T> Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.entries[row * self.columns + column]
    }
}

/// Room for applying one matrix along each axis.
#[derive(Clone, Default)]
pub(super) struct Product<T>([Vec<T>; 3]);

impl<T: Real> Product<T> {
    pub(super) fn apply(&mut self, [x, y, z]: [&Matrix<T>; 3], input: &[T]) -> &[T] {
        let [first, second, third] = &mut self.0;
        first.resize(x.rows * y.columns * z.columns, T::zero());
        second.resize(x.rows * y.rows * z.columns, T::zero());
        third.resize(x.rows * y.rows * z.rows, T::zero());
        x.along(1, input, first);
        y.along(x.rows, first, second);
        z.along(x.rows * y.rows, second, third);
        third
    }
}

/// The place of entry `index` in a cube of this `side`.
pub(super) fn place(side: usize, index: usize) -> [usize; 3] {
    [index % side, index / side % side, index / (side * side)]
}

/// Fills the start of `cube` with an element's values. Unknowns past the end of `from` count as zero.
pub(super) fn gather<'c, T: Real>(cube: &'c mut [T], from: &[T], dofs: &[u32]) -> &'c [T] {
    for (value, &dof) in cube.iter_mut().zip(dofs) {
        *value = from.get(dof as usize).copied().unwrap_or_default();
    }
    &cube[..dofs.len()]
}
