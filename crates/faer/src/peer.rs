//! faer's solvers as its own users call them, with its orderings and its allocations, for benchmarks.

use faer::linalg::solvers::{PartialPivLu, Solve};
use faer::sparse::linalg::solvers::Llt;
use faer::sparse::{SparseColMat, Triplet};
use faer::{ColMut, Mat, Par, Side};

/// A matrix in the form that one of the solvers takes.
pub struct Matrix(Storage);

enum Storage {
    Dense(Mat<f64>),
    Sparse(SparseColMat<u32, f64>),
}

/// The factors of a [`Matrix`].
pub struct Factors(Method);

enum Method {
    Lu(PartialPivLu<f64>),
    Cholesky(Llt<u32, f64>),
}

impl Matrix {
    /// From `(row, column, value)`: a `dense` one for LU, or a sparse one for Cholesky.
    pub fn new(order: usize, entries: &[(usize, usize, f64)], dense: bool) -> Result<Self, String> {
        let entries =
            entries.iter().map(|&(row, column, value)| Triplet::new(row as u32, column as u32, value));
        let sparse = SparseColMat::try_new_from_triplets(order, order, &entries.collect::<Vec<_>>());
        let sparse = sparse.map_err(|error| error.to_string())?;
        Ok(Self(if dense { Storage::Dense(sparse.to_dense()) } else { Storage::Sparse(sparse) }))
    }

    /// Analyses and factors it.
    pub fn factor(&self) -> Result<Factors, String> {
        Ok(Factors(match &self.0 {
            Storage::Dense(a) => Method::Lu(a.partial_piv_lu()),
            Storage::Sparse(a) => {
                Method::Cholesky(a.sp_cholesky(Side::Lower).map_err(|error| error.to_string())?)
            }
        }))
    }
}

impl Factors {
    /// Overwrites a right-hand side with its solution.
    pub fn solve(&self, x: &mut [f64]) {
        match &self.0 {
            Method::Lu(factors) => factors.solve_in_place(ColMut::from_slice_mut(x)),
            Method::Cholesky(factors) => factors.solve_in_place(ColMut::from_slice_mut(x)),
        }
    }
}

/// Whether these solvers use all of rayon's threads, or one. It holds for the whole process.
pub fn set_threaded(threaded: bool) {
    faer::set_global_parallelism(if threaded { Par::rayon(0) } else { Par::Seq });
}
