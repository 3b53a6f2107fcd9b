//! Dense LU, products and symmetric eigenproblems.

use faer::linalg::lu::partial_pivoting::{factor, solve};
use faer::linalg::matmul::matmul;
use faer::perm::PermRef;
use faer::traits::ComplexField;
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};
use num_complex::Complex64;
use rayon::prelude::*;

use crate::front::{STRIP, WORTH_THREADS};
use crate::{
    Compressed, Error, Factorization, LogDeterminant, Number, Pivots, Scratch, ScratchSize, columns_of,
    is_odd, parallelism, product_of, zeros,
};

pub(crate) struct Lu<T> {
    factors: Vec<T>,
    /// The row of the matrix at each pivot, and the pivot of each row.
    permutation: Vec<u32>,
    inverse: Vec<u32>,
}

impl<T: Clone + Default> Lu<T> {
    pub(crate) fn new(order: usize) -> Result<Self, Error> {
        Ok(Self { factors: zeros(order * order)?, permutation: zeros(order)?, inverse: zeros(order)? })
    }
}

impl<T: ComplexField + Number> Factorization<T> for Lu<T> {
    fn factor_scratch(&self) -> ScratchSize {
        let order = self.permutation.len();
        ScratchSize(factor::lu_in_place_scratch::<u32, T>(
            order,
            order,
            parallelism(order),
            Default::default(),
        ))
    }

    fn factor(&mut self, a: Compressed<T>, scratch: &mut Scratch) -> Result<Pivots, Error> {
        let (order, zero) = (self.permutation.len(), T::default());
        self.factors.fill(zero);
        let mut dense = columns_of(&mut self.factors, order);
        for row in 0..order {
            a.pattern
                .row(row)
                .for_each(|entry| dense[(row, a.pattern.indices[entry] as usize)] = a.values[entry]);
        }
        factor::lu_in_place(
            dense.as_mut(),
            &mut self.permutation,
            &mut self.inverse,
            parallelism(order),
            scratch.stack(),
            Default::default(),
        );
        Ok(if (0..order).any(|k| dense[(k, k)] == zero) { Pivots::Bad(None) } else { Pivots::Good })
    }

    fn solve_scratch(&self, columns: usize) -> ScratchSize {
        ScratchSize(solve::solve_in_place_scratch::<u32, T>(self.permutation.len(), columns, Par::Seq))
    }

    fn solve(&self, x: &mut [T], transposed: bool, scratch: &mut Scratch) {
        let order = self.permutation.len();
        let factors = MatRef::from_column_major_slice(&self.factors, order, order);
        let rows = PermRef::new_checked(&self.permutation, &self.inverse, order);
        let solve = if transposed { solve::solve_transpose_in_place } else { solve::solve_in_place };
        solve(factors, factors, rows, columns_of(x, order), Par::Seq, scratch.stack());
    }

    fn determinant(&self) -> Option<LogDeterminant<Complex64>> {
        let diagonal = self.factors.iter().step_by(self.permutation.len() + 1).copied();
        Some(product_of(diagonal, is_odd(&self.permutation)))
    }
}

pub(crate) fn product<T: ComplexField>(order: usize, x: &mut [T], a: &[T], b: &[T]) {
    let a = MatRef::from_row_major_slice(a, order, order);
    let b = MatRef::from_column_major_slice(b, order, b.len() / order);
    matmul(
        columns_of(x, order),
        Accum::Replace,
        a,
        b,
        faer::traits::math_utils::one::<T>(),
        parallelism(order),
    );
}

/// A factor of a product: a matrix by columns that are `leading` apart, or the transpose of one.
#[derive(Clone, Copy)]
pub struct Operand<'a, T> {
    /// From its first entry on.
    pub values: &'a [T],
    /// The distance between the stored columns.
    pub leading: usize,
    /// Whether those are the factor's rows.
    pub transposed: bool,
}

impl<'a, T> Operand<'a, T> {
    fn view(&self, rows: usize, columns: usize) -> MatRef<'a, T> {
        match self.transposed {
            true => MatRef::from_column_major_slice_with_stride(self.values, columns, rows, self.leading)
                .transpose(),
            false => MatRef::from_column_major_slice_with_stride(self.values, rows, columns, self.leading),
        }
    }
}

/// The strips are the same for any number of threads, and so is the result.
pub(crate) fn add_product<T: ComplexField + Number>(
    c: &mut [T],
    [rows, inner]: [usize; 2],
    [a, b]: [Operand<T>; 2],
) {
    if c.is_empty() || inner == 0 {
        return;
    }
    let (a, b, work) = (a.view(rows, inner), b.view(inner, c.len() / rows), c.len() * inner);
    let strip = |(index, c): (usize, &mut [T])| {
        let b = b.subcols(index * STRIP, c.len() / rows);
        matmul(MatMut::from_column_major_slice_mut(c, rows, b.ncols()), Accum::Add, a, b, T::one(), Par::Seq);
    };
    match work < WORTH_THREADS {
        true => c.chunks_mut(STRIP * rows).enumerate().for_each(strip),
        false => c.par_chunks_mut(STRIP * rows).enumerate().for_each(strip),
    }
}

/// Makes faer allocate this thread's buffer for packing the operands of products, as its first large product would.
#[inline(never)]
pub fn allocate_product_buffer() {
    let (a, mut product) = (Mat::<f64>::zeros(128, 128), Mat::zeros(128, 128));
    matmul(&mut product, Accum::Replace, &a, a.transpose(), 1.0, Par::Seq);
}

/// The eigenvalues in increasing order, given the entries on and below the diagonal. `None` if the iteration fails.
#[inline(never)]
pub fn symmetric_eigenvalues(order: usize, lower: &dyn Fn(usize, usize) -> f64) -> Option<Vec<f64>> {
    lower_triangle(order, lower).self_adjoint_eigenvalues(Side::Lower).ok()
}

/// The same, each with an eigenvector of length 1.
#[inline(never)]
pub fn symmetric_eigenpairs(
    order: usize,
    lower: &dyn Fn(usize, usize) -> f64,
) -> Option<Vec<(f64, Vec<f64>)>> {
    let eigen = lower_triangle(order, lower).self_adjoint_eigen(Side::Lower).ok()?;
    Some((0..order).map(|k| (eigen.S()[k], eigen.U().col(k).iter().copied().collect())).collect())
}

fn lower_triangle(order: usize, lower: &dyn Fn(usize, usize) -> f64) -> Mat<f64> {
    Mat::from_fn(order, order, |row, column| if row < column { 0.0 } else { lower(row, column) })
}
