//! The factorisations and dense products that `cudirect` runs on the host.
//!
//! faer is generic, so every crate that called it would compile it again. Here it is compiled once for each
//! type with [`Routines`], and no signature has a type of faer's.

mod cholesky;
mod dense;
mod determinant;
mod front;
mod lu;
mod minimum_degree;
mod number;
#[cfg(feature = "peer")]
pub mod peer;
mod qr;
mod sparse;
mod tile;

use std::sync::Arc;

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::sparse::FaerError;
use faer::{MatMut, Par};
use num_complex::{Complex32, Complex64};

pub use cholesky::CholeskyAnalysis;
pub use dense::{Operand, allocate_product_buffer, symmetric_eigenpairs, symmetric_eigenvalues};
pub use determinant::{LogDeterminant, is_odd, product_of};
pub use front::{FrontSide, NOTED_MULTIPLIER, PanelShape};
pub use lu::LuAnalysis;
pub use minimum_degree::minimum_degree;
pub use number::Number;
pub use qr::{QrAnalysis, SparseQr};
pub use sparse::{Compressed, Pattern};
pub use tile::{Pivot, PivotRule, TILE};

/// Why an analysis or a factorisation could not be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// The factors have too many entries for 32-bit indices.
    IndexOverflow,
    /// An allocation failed.
    OutOfMemory,
}

impl Error {
    fn of(error: FaerError) -> Self {
        if error == FaerError::IndexOverflow { Self::IndexOverflow } else { Self::OutOfMemory }
    }
}

/// Whether a factorisation ran to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pivots {
    /// It did. A pivot of zero may still pass, and then makes solves overflow.
    Good,
    /// A pivot was zero or, for Cholesky, negative: in this row of the matrix, if known.
    /// LU names none, as the row at a zero pivot may have no part in the dependence.
    Bad(Option<usize>),
}

/// The factors of square matrices with one pattern.
///
/// The caller provides all scratch, so that it can refuse a size before anything is allocated.
pub trait Factorization<T>: Send {
    /// What [`factor`](Self::factor) needs.
    fn factor_scratch(&self) -> ScratchSize;

    /// Factors a matrix that is stored by rows and has the analysed pattern.
    fn factor(&mut self, a: Compressed<T>, scratch: &mut Scratch) -> Result<Pivots, Error>;

    /// What [`solve`](Self::solve) needs for up to so many right-hand sides.
    fn solve_scratch(&self, columns: usize) -> ScratchSize;

    /// Overwrites each column of `x` with its solution, on one thread. Panics unless `factor` has succeeded.
    fn solve(&self, x: &mut [T], transposed: bool, scratch: &mut Scratch);

    /// From the pivots, where faer shows them.
    fn determinant(&self) -> Option<LogDeterminant<Complex64>> {
        None
    }
}

/// A number type for which the routines are compiled. A transposed solve does not conjugate.
pub trait Routines: Number {
    /// Room for the sparse Cholesky factor of the Hermitian matrix with this lower triangle.
    fn cholesky(analysis: Arc<CholeskyAnalysis>) -> Result<Box<dyn Factorization<Self>>, Error>;

    /// Room for the LU factors of a dense copy, with partial pivoting.
    fn dense_lu(order: usize) -> Result<Box<dyn Factorization<Self>>, Error>;

    /// Sparse LU with partial pivoting. It allocates while it factors, as the fill depends on the pivots.
    fn sparse_lu(analysis: LuAnalysis) -> Box<dyn Factorization<Self>>;

    /// `x = A b`, for a square `A` stored by rows, and `x` and `b` stored by columns.
    fn dense_product(order: usize, x: &mut [Self], a: &[Self], b: &[Self]);

    /// `c += a b`, where `c` has `sizes[0]` rows and no padding, and `a` has `sizes[1]` columns.
    fn add_product(c: &mut [Self], sizes: [usize; 2], operands: [Operand<Self>; 2]);

    /// Factors the panel of a front with one side or two, and subtracts its product from the updates.
    fn factor_front(shape: PanelShape, sides: &mut [FrontSide<Self>], rule: PivotRule, pivots: &mut [Pivot]);

    /// A factored panel's step in the forward sweep, or its transpose's in the backward sweep. `work` has the front's
    /// rows one after another, each with an entry for each right-hand side.
    fn sweep_front(shape: PanelShape, panel: &[Self], work: &mut [Self], backward: bool);
}

/// Without `inline(never)`, the compiler would copy these short functions into their callers, and all of faer after
/// them.
macro_rules! routines {
    ($($type:ty),*) => {$(
        impl Routines for $type {
            #[inline(never)]
            fn cholesky(analysis: Arc<CholeskyAnalysis>) -> Result<Box<dyn Factorization<Self>>, Error> {
                Ok(Box::new(cholesky::Cholesky::new(analysis)?))
            }

            #[inline(never)]
            fn dense_lu(order: usize) -> Result<Box<dyn Factorization<Self>>, Error> {
                Ok(Box::new(dense::Lu::new(order)?))
            }

            #[inline(never)]
            fn sparse_lu(analysis: LuAnalysis) -> Box<dyn Factorization<Self>> {
                Box::new(lu::Lu::new(analysis))
            }

            #[inline(never)]
            fn dense_product(order: usize, x: &mut [Self], a: &[Self], b: &[Self]) {
                dense::product(order, x, a, b);
            }

            #[inline(never)]
            fn add_product(c: &mut [Self], sizes: [usize; 2], operands: [Operand<Self>; 2]) {
                dense::add_product(c, sizes, operands);
            }

            #[inline(never)]
            fn factor_front(shape: PanelShape, sides: &mut [FrontSide<Self>], rule: PivotRule, pivots: &mut [Pivot]) {
                front::factor(shape, sides, rule, pivots);
            }

            #[inline(never)]
            fn sweep_front(shape: PanelShape, panel: &[Self], work: &mut [Self], backward: bool) {
                front::sweep(shape, panel, work, backward);
            }
        }
    )*};
}

routines!(f32, f64, Complex32, Complex64);

/// The size and alignment of a [`Scratch`].
#[derive(Clone, Copy, Debug)]
pub struct ScratchSize(StackReq);

impl ScratchSize {
    /// The bytes that it takes.
    pub fn bytes(self) -> usize {
        self.0.size_bytes()
    }
}

/// Memory that a call may overwrite.
pub struct Scratch(MemBuffer);

impl Scratch {
    /// Allocates it.
    pub fn new(size: ScratchSize) -> Result<Self, Error> {
        MemBuffer::try_new(size.0).map(Self).map_err(|_| Error::OutOfMemory)
    }

    fn stack(&mut self) -> &mut MemStack {
        MemStack::new(&mut self.0)
    }
}

/// Small matrices lose more time to threads than they gain.
fn parallelism(order: usize) -> Par {
    if order < 256 { Par::Seq } else { Par::rayon(0) }
}

fn zeros<T: Clone + Default>(len: usize) -> Result<Vec<T>, Error> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|_| Error::OutOfMemory)?;
    values.resize(len, T::default());
    Ok(values)
}

fn columns_of<T>(x: &mut [T], order: usize) -> MatMut<'_, T> {
    let columns = x.len() / order;
    MatMut::from_column_major_slice_mut(x, order, columns)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The residual of both solves with a tridiagonal matrix whose diagonal is 4, and whose other entries are these.
    fn worst_residual(make: fn(Pattern) -> Box<dyn Factorization<f64>>, below: f64, above: f64) -> f64 {
        let (offsets, indices) = ([0, 2, 5, 7], [0, 1, 0, 1, 2, 1, 2]);
        let values = [4.0, above, below, 4.0, above, below, 4.0];
        let pattern = Pattern { offsets: &offsets, indices: &indices };
        let mut factors = make(pattern);
        let mut scratch = Scratch::new(factors.factor_scratch()).unwrap();
        assert_eq!(factors.factor(Compressed { pattern, values: &values }, &mut scratch), Ok(Pivots::Good));
        let (b, mut scratch) = ([1.0, 2.0, 3.0], Scratch::new(factors.solve_scratch(1)).unwrap());
        let residuals = [(false, below, above), (true, above, below)].map(|(transposed, below, above)| {
            let mut x = b;
            factors.solve(&mut x, transposed, &mut scratch);
            let product = [
                4.0 * x[0] + above * x[1],
                below * x[0] + 4.0 * x[1] + above * x[2],
                below * x[1] + 4.0 * x[2],
            ];
            product.iter().zip(b).map(|(product, b)| (product - b).abs()).sum::<f64>()
        });
        residuals[0] + residuals[1]
    }

    #[test]
    fn every_factorisation_solves_with_the_matrix_and_its_transpose() {
        assert!(worst_residual(|_| f64::dense_lu(3).unwrap(), -1.0, 2.0) < 1e-14);
        assert!(worst_residual(|a| f64::sparse_lu(LuAnalysis::new(a, false).unwrap()), -1.0, 2.0) < 1e-14);
        assert!(worst_residual(|a| f64::sparse_qr(QrAnalysis::new(a).unwrap()).unwrap(), -1.0, 2.0) < 1e-14);
        let cholesky = |_: Pattern| {
            let lower = Pattern { offsets: &[0, 1, 3, 5], indices: &[0, 0, 1, 1, 2] };
            f64::cholesky(Arc::new(CholeskyAnalysis::new(lower, vec![2, 0, 1]).unwrap())).unwrap()
        };
        assert!(worst_residual(cholesky, -1.0, -1.0) < 1e-14);
    }
}
