//! A factored matrix, as users hold it.

use std::fmt;
use std::sync::Arc;

use cudirect_faer::LogDeterminant;

use super::auto::{self, Choice, Chosen};
use super::complex::Spare;
use super::factorization::Factorization;
use super::inertia::Inertia;
use super::options::Options;
use super::ordering::Orderer;
use super::symbolic::Symbolic;
use crate::amg::{AlgebraicMultigrid, Hierarchy};
use crate::control::Report;
use crate::csr::{CsrMatrix, Pattern};
use crate::error::{Error, Result, check_len};
use crate::handle::Handle;
use crate::method::DirectMethod;
use crate::operator::Preconditioner;
use crate::precond::MatrixPreconditioner;
use crate::scalar::{Number, Scalar};
use crate::vector::{MultiVector, Vector, check_vectors};

/// The factors of a matrix, from [`SolverDirect::factor`](crate::SolverDirect::factor).
///
/// As a [`Preconditioner`] they are the coarse solver of a [`Multigrid`](crate::Multigrid).
///
/// ```
/// use cudirect::{CsrMatrix, Handle, SolverControl, SolverDirect, Vector};
///
/// let handle = Handle::auto()?;
/// let mut a = CsrMatrix::from_triplets(&handle, (2, 2), &[(0, 1, 1.0), (1, 0, 1.0)])?;
/// let mut factors = SolverDirect::new(&handle, SolverControl::default(), "LU_dense").factor(&a)?;
///
/// a.set_values_from_triplets(&[(1, 0, 4.0), (0, 1, 2.0)])?;
/// factors.refactor(&a)?;
/// let (mut x, b) = (Vector::zeros(&handle, 2)?, Vector::from_slice(&handle, &[1.0, 1.0])?);
/// factors.solve(&mut x, &b)?;
/// assert_eq!(x.to_vec()?, [0.25, 0.5]);
/// # Ok::<(), cudirect::Error>(())
/// ```
pub struct Factors<T: Scalar = f64> {
    pub(super) handle: Handle,
    /// As the caller gives it.
    pub(super) pattern: Arc<Pattern>,
    pub(super) chosen: Chosen<T>,
    /// Under a method that may turn to another.
    choice: Option<Choice>,
    /// False after a failed `refactor`.
    pub(super) valid: bool,
    pub(super) spare: Spare<T>,
}

impl<T: Scalar> Factors<T> {
    /// `known` is an analysis of the pattern by the method of the options.
    pub(super) fn new(
        options: &Options,
        multigrid: &AlgebraicMultigrid,
        a: &CsrMatrix<T>,
        known: Option<&Symbolic>,
    ) -> Result<Self> {
        let mut choice = Choice::new(options, multigrid, a, known)?;
        let chosen = match &mut choice {
            Some(choice) => choice.factor(a)?,
            None => Chosen::Direct(Box::new(Factorization::new(options, &Orderer::default(), a, known)?)),
        };
        Ok(Self {
            handle: options.handle.clone(),
            pattern: a.pattern.clone(),
            chosen,
            choice,
            valid: true,
            spare: Spare::default(),
        })
    }

    /// Factors new values on the same pattern, without a new analysis.
    /// On a GPU, `Cholesky`, `LDLT` and `LU` read them there and allocate nothing, unless `a` has a null space, the
    /// planned pivots no longer suit the values, or these turn from Hermitian to complex symmetric or back.
    /// `auto` keeps its method for as long as that succeeds.
    ///
    /// Another pattern is refused and changes nothing. After any other error, solves are refused
    /// until a `refactor` succeeds.
    #[inline(never)]
    pub fn refactor(&mut self, a: &CsrMatrix<T>) -> Result<()> {
        let _span = tracing::info_span!("refactor").entered();
        self.handle.check_same("the matrix", a.handle())?;
        let fits = match (&self.choice, &self.chosen) {
            (Some(choice), _) => choice.fits(a)?,
            (None, chosen) => chosen.fits(a)?,
        };
        if !fits {
            return Err(Error::PatternMismatch);
        }
        self.valid = false;
        match &mut self.choice {
            Some(choice) => choice.refactor(&mut self.chosen, a),
            None => self.chosen.refactor(a),
        }?;
        self.valid = true;
        Ok(())
    }

    /// Solves `A x = b`, refines, and checks the answer. An error leaves `x` as it was.
    ///
    /// It refines until the componentwise backward error reaches rounding level and, on an ill-conditioned matrix,
    /// until `x` stops changing. The report bounds the error, and an answer with no correct digit is refused.
    pub fn solve(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<Report> {
        self.solve_one(x, b, false)
    }

    /// The same for `Aᵀ x = b`, without conjugation. The first call after new values stores the transpose.
    pub fn solve_transpose(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<Report> {
        self.solve_one(x, b, true)
    }

    /// Enqueues `x = A⁻¹ b` with no check of the answer and no allocation.
    /// Only the methods on the host wait for the device, and `auto` where it iterates.
    pub fn apply(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<()> {
        self.apply_one(x, b, false)
    }

    /// The same for `x = A⁻ᵀ b`.
    pub fn apply_transpose(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<()> {
        self.apply_one(x, b, true)
    }

    /// [`solve`](Self::solve) for each column, with the solves shared as in
    /// [`apply_many`](Self::apply_many). An error leaves all of `x` as it was.
    pub fn solve_many(&mut self, x: &mut MultiVector<T>, b: &MultiVector<T>) -> Result<Vec<Report>> {
        self.solve_columns(x, b, false)
    }

    /// The same for `Aᵀ X = B`.
    pub fn solve_many_transpose(
        &mut self,
        x: &mut MultiVector<T>,
        b: &MultiVector<T>,
    ) -> Result<Vec<Report>> {
        self.solve_columns(x, b, true)
    }

    /// [`apply`](Self::apply) for all columns at once.
    ///
    /// On a GPU, `Cholesky`, `LDLT` and `LU` read their factor once for every 16 columns, or 8 of `Complex<f64>`, and
    /// allocate a workspace for them in the first call. If the device or the budget has no room, they take them one
    /// by one.
    pub fn apply_many(&mut self, x: &mut MultiVector<T>, b: &MultiVector<T>) -> Result<()> {
        self.apply_columns(x, b, false)
    }

    /// The same for `X = A⁻ᵀ B`.
    pub fn apply_many_transpose(&mut self, x: &mut MultiVector<T>, b: &MultiVector<T>) -> Result<()> {
        self.apply_columns(x, b, true)
    }

    /// The signs of the eigenvalues, after `Cholesky` or `LDLT` of a real symmetric or a Hermitian matrix, and only
    /// where they are certain: rounding and perturbed pivots must be too small to have carried an eigenvalue across
    /// zero.
    pub fn inertia(&self) -> Option<Inertia> {
        self.chosen.factorization().filter(|_| self.valid)?.inertia()
    }

    /// The determinant, to the accuracy of the factors. With a declared null space it is zero.
    ///
    /// `LU_host` and `QR_host` find it by one more factorisation on the host. Where `auto` iterates, there is none.
    #[inline(never)]
    pub fn log_determinant(&self) -> Result<LogDeterminant<T::Wide>> {
        match self.chosen.factorization() {
            _ if !self.valid => Err(Error::NotFactored),
            Some(factors) => factors
                .log_determinant()
                .map(|LogDeterminant { log_abs, sign }| LogDeterminant { log_abs, sign: sign.convert() }),
            None => Err(Error::InvalidArgument(
                "the factor does not fit, so auto iterates and has no determinant".to_owned(),
            )),
        }
    }

    /// The entries of the factors, as [`Analysis::factor_nnz`](crate::Analysis::factor_nnz) counts them. For `LU_host`
    /// it is a bound, for `QR_host` it includes the reflections, and where `auto` iterates it is 0.
    pub fn factor_nnz(&self) -> u64 {
        self.chosen.factorization().map_or(0, |factors| factors.size().entries)
    }

    /// The bytes that those are stored in.
    pub fn factor_bytes(&self) -> usize {
        self.chosen.factorization().map_or(0, |factors| factors.size().bytes as usize)
    }

    /// The number of rows.
    pub fn unknowns(&self) -> usize {
        self.pattern.shape.0
    }

    /// The method that made these factors. It is `Auto` only where that iterates, and so has none.
    pub fn method(&self) -> DirectMethod {
        self.chosen.factorization().map_or(DirectMethod::Auto, Factorization::method)
    }

    /// Why `auto`, `LDLT` or `LU` has turned to multigrid or to a slower method, if it has, in a sentence for the user.
    pub fn fallback(&self) -> Option<&str> {
        self.choice.as_ref()?.fallback.as_deref()
    }

    /// The levels of multigrid, where `auto` iterates.
    pub fn hierarchy(&self) -> Option<&Hierarchy> {
        if let Chosen::Iterative(iterative) = &self.chosen { Some(iterative.hierarchy()) } else { None }
    }

    /// Whether `apply` is one product with the explicit inverse.
    pub fn uses_explicit_inverse(&self) -> bool {
        self.chosen.factorization().is_some_and(Factorization::uses_explicit_inverse)
    }

    pub(super) fn check_columns(&self, x: &Vector<T>, b: &Vector<T>, columns: usize) -> Result<()> {
        check_vectors(&self.handle, self.unknowns() * columns, x, b)?;
        if self.valid { Ok(()) } else { Err(Error::NotFactored) }
    }

    pub(super) fn check_shapes(&self, x: &MultiVector<T>, b: &MultiVector<T>) -> Result<usize> {
        check_len("a column of x", self.unknowns(), x.shape().0)?;
        check_len("a column of b", self.unknowns(), b.shape().0)?;
        check_len("a row of x", b.shape().1, x.shape().1)?;
        self.check_columns(&x.values, &b.values, b.shape().1).and(Ok(b.shape().1))
    }

    #[inline(never)]
    pub(super) fn solve_one(&mut self, x: &mut Vector<T>, b: &Vector<T>, transposed: bool) -> Result<Report> {
        self.check_columns(x, b, 1)?;
        let _span = tracing::info_span!("direct solve").entered();
        auto::solve(self.choice.as_mut(), &mut self.chosen, &mut |chosen| chosen.solve(x, b, transposed))
    }

    #[inline(never)]
    pub(super) fn apply_one(&mut self, x: &mut Vector<T>, b: &Vector<T>, transposed: bool) -> Result<()> {
        self.check_columns(x, b, 1)?;
        self.chosen.apply(x, b, transposed)
    }

    #[inline(never)]
    pub(super) fn solve_columns(
        &mut self,
        x: &mut MultiVector<T>,
        b: &MultiVector<T>,
        transposed: bool,
    ) -> Result<Vec<Report>> {
        let columns = self.check_shapes(x, b)?;
        let _span = tracing::info_span!("direct solve", columns).entered();
        auto::solve(self.choice.as_mut(), &mut self.chosen, &mut |chosen| chosen.solve_many(x, b, transposed))
    }

    #[inline(never)]
    pub(super) fn apply_columns(
        &mut self,
        x: &mut MultiVector<T>,
        b: &MultiVector<T>,
        transposed: bool,
    ) -> Result<()> {
        self.check_shapes(x, b)?;
        self.chosen.apply(&mut x.values, &b.values, transposed)
    }
}

impl<T: Scalar> Preconditioner<T> for Factors<T> {
    fn apply(&mut self, z: &mut Vector<T>, r: &Vector<T>) -> Result<()> {
        Factors::apply(self, z, r)
    }

    fn capturable(&self) -> bool {
        self.chosen.factorization().is_some_and(Factorization::capturable)
    }
}

impl<T: Scalar> MatrixPreconditioner<T> for Factors<T> {
    fn update(&mut self, a: &CsrMatrix<T>) -> Result<()> {
        self.refactor(a)
    }
}

impl<T: Scalar> fmt::Debug for Factors<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Factors")
            .field("method", &self.method())
            .field("unknowns", &self.unknowns())
            .finish_non_exhaustive()
    }
}
