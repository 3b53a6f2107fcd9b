//! What is known about a factorisation before it is made.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::factorization::analyse;
use super::factors::Factors;
use super::options::Options;
use super::ordering::Orderer;
use super::symbolic::{FACTOR_MEMORY, Symbolic};
use crate::amg::AlgebraicMultigrid;
use crate::csr::{CsrMatrix, Pattern};
use crate::error::{Error, Result};
use crate::scalar::Scalar;

/// The ordering and the schedule for one pattern, from [`SolverDirect::analyse`](crate::SolverDirect::analyse).
///
/// It holds nothing on the device, and serves any number of factorisations. Clones share it. `LDLT` and `LU` choose
/// their pivots by the analysed values, and a factorisation whose own values do not suit those plans anew for itself.
/// On a GPU, factors of one analysis that are alive together share their indices.
///
/// ```
/// # use cudirect::{CsrMatrix, Handle, SolverControl, SolverDirect};
/// # let handle = Handle::auto()?;
/// let a = CsrMatrix::from_triplets(&handle, (2, 2), &[(0, 0, 4.0), (0, 1, 2.0), (1, 0, 2.0), (1, 1, 4.0)])?;
/// let analysis = SolverDirect::new(&handle, SolverControl::default(), "Cholesky").analyse(&a)?;
/// assert_eq!(analysis.factor_nnz(), 3);
/// assert!(analysis.device_bytes() < handle.memory_available()?);
/// let factors = analysis.factor(&a)?;
/// # Ok::<(), cudirect::Error>(())
/// ```
#[derive(Clone)]
pub struct Analysis<T: Scalar = f64> {
    options: Options,
    symbolic: Symbolic,
    pattern: Arc<Pattern>,
    precision: PhantomData<T>,
}

impl<T: Scalar> Analysis<T> {
    /// Unless the values are known to be `symmetric`, the pattern is checked for an undeclared triangle.
    pub(super) fn new(options: &Options, a: &CsrMatrix<T>, symmetric: bool) -> Result<Self> {
        let method = options.check(a)?;
        if !method.has_analysis() {
            return Err(Error::InvalidArgument(
                "only Cholesky, LDLT and LU have an analysis of their own".to_owned(),
            ));
        }
        let needs_both = method.properties().symmetric && !symmetric && options.triangle.is_none();
        let symbolic = analyse(options, &Orderer::default(), a, needs_both)?;
        Ok(Self { options: options.clone(), symbolic, pattern: a.pattern.clone(), precision: PhantomData })
    }

    /// Factors a matrix with the analysed pattern, with the options of the solver that analysed it.
    #[inline(never)]
    pub fn factor(&self, a: &CsrMatrix<T>) -> Result<Factors<T>> {
        self.options.check(a)?;
        if !self.pattern.equals(a.handle(), &a.pattern)? {
            return Err(Error::PatternMismatch);
        }
        self.options.budget().require(FACTOR_MEMORY, self.symbolic.device_bytes())?;
        Factors::new(&self.options, &AlgebraicMultigrid::new(), a, Some(&self.symbolic))
    }

    /// The number of rows.
    pub fn unknowns(&self) -> usize {
        self.pattern.shape.0
    }

    /// The entries that elimination can make non-zero: those of L with its diagonal and, for `LU`, those of U above it.
    pub fn factor_nnz(&self) -> u64 {
        self.symbolic.size.entries
    }

    /// The additions and multiplications that those entries take to compute, in the numbers of the matrix.
    pub fn flops(&self) -> f64 {
        self.symbolic.flops
    }

    /// The bytes of the stored factor, whose dense blocks hold zeros too.
    pub fn factor_bytes(&self) -> usize {
        self.symbolic.size.bytes as usize
    }

    /// The bytes that [`Factors`] take on the device: the factor, its indices and workspace, a copy
    /// of the matrix and some vectors. The libraries' own scratch comes on top.
    pub fn device_bytes(&self) -> usize {
        self.symbolic.device_bytes() as usize
    }

    /// The unknowns in the order of their elimination, fit for [`Ordering::Given`](crate::Ordering::Given).
    pub fn permutation(&self) -> Vec<usize> {
        self.symbolic.permutation().iter().map(|&row| row as usize).collect()
    }
}

impl<T: Scalar> fmt::Debug for Analysis<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Analysis")
            .field("unknowns", &self.unknowns())
            .field("factor_nnz", &self.factor_nnz())
            .field("device_bytes", &self.device_bytes())
            .finish_non_exhaustive()
    }
}
