//! A factored matrix, as users hold it.

use std::fmt;

use super::engine::Budget;
use super::inverse::Inverse;
use super::refine::Refiner;
use super::scaled::ScaledFactors;
use super::{DirectMethod, SolverDirect, dense};
use crate::control::Report;
use crate::csr::CsrMatrix;
use crate::error::{Error, Result, check_len, check_square};
use crate::host::{HostMatrix, validate};
use crate::operator::Preconditioner;
use crate::real::Real;
use crate::vector::{MultiVector, Vector, check_vectors};

/// Roundings in the backward error that still count as rounding level.
const ROUNDINGS: f64 = 8.0;

/// The factors of a matrix, from [`SolverDirect::factor`].
///
/// As a [`Preconditioner`] they are the coarse solver of a [`Multigrid`](crate::Multigrid).
pub struct Factors<T: Real = f64> {
    solver: SolverDirect,
    scaled: ScaledFactors<T>,
    inverse: Option<Inverse<T>>,
    refiner: Refiner<T>,
    /// False after a failed `refactor`.
    valid: bool,
}

impl<T: Real> Factors<T> {
    pub(super) fn new(solver: SolverDirect, a: &CsrMatrix<T>) -> Result<Self> {
        let _span = tracing::info_span!("factor").entered();
        let method = solver.method()?;
        solver.control.validate()?;
        solver.handle.check_same("the matrix", a.handle())?;
        check_square(a.shape())?;
        let scaled = ScaledFactors::new(budget(&solver), method, &finite_on_host(a)?)?;
        let mut factors = Self { solver, scaled, inverse: None, refiner: Refiner::new(a)?, valid: true };
        factors.inverse = factors.accurate_inverse()?;
        Ok(factors)
    }

    /// Factors new values on the same pattern, without a new analysis.
    ///
    /// Another pattern is refused and changes nothing. After any other error, solves are refused
    /// until a `refactor` succeeds.
    pub fn refactor(&mut self, a: &CsrMatrix<T>) -> Result<()> {
        let _span = tracing::info_span!("refactor").entered();
        self.solver.handle.check_same("the matrix", a.handle())?;
        if !self.refiner.a.pattern.equals(&a.pattern)? {
            return Err(Error::PatternMismatch);
        }
        (self.valid, self.inverse) = (false, None);
        self.scaled.refactor(&finite_on_host(a)?)?;
        self.refiner.a.copy_values_from(a.values())?;
        self.inverse = self.accurate_inverse()?;
        self.valid = true;
        Ok(())
    }

    /// Solves `A x = b`, refines, and checks the answer. An error leaves `x` as it was.
    ///
    /// It succeeds if the componentwise backward error reaches rounding level or, failing that, if
    /// the residual meets the control's tolerance.
    pub fn solve(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<Report> {
        self.check_columns(x, b, 1)?;
        let report = self.refine(b)?;
        x.copy_from(&self.refiner.best)?;
        Ok(report)
    }

    /// Enqueues `x = A⁻¹ b` with no check of the answer and no allocation.
    /// Only `LU_host` and the GPU's sparse Cholesky wait for the device.
    pub fn apply(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<()> {
        self.apply_to_columns(x, b, 1)
    }

    /// [`solve`](Self::solve) for each column. An error leaves all of `x` as it was.
    pub fn solve_many(&mut self, x: &mut MultiVector<T>, b: &MultiVector<T>) -> Result<Vec<Report>> {
        let columns = self.check_shapes(x, b)?;
        self.check_columns(&x.values, &b.values, columns)?;
        let mut answers = MultiVector::zeros(&self.solver.handle, b.shape())?;
        let mut column = Vector::zeros(&self.solver.handle, self.order())?;
        let mut reports = Vec::new();
        for index in 0..columns {
            b.get_column(index, &mut column)?;
            reports.push(self.refine(&column)?);
            answers.set_column(index, &self.refiner.best)?;
        }
        x.values.copy_from(&answers.values)?;
        Ok(reports)
    }

    /// [`apply`](Self::apply) for all columns at once.
    pub fn apply_many(&mut self, x: &mut MultiVector<T>, b: &MultiVector<T>) -> Result<()> {
        let columns = self.check_shapes(x, b)?;
        self.apply_to_columns(&mut x.values, &b.values, columns)
    }

    /// The number of rows.
    pub fn order(&self) -> usize {
        self.refiner.a.shape().0
    }

    /// The method that made these factors.
    pub fn method(&self) -> DirectMethod {
        self.scaled.method
    }

    /// Whether `apply` is one product with the explicit inverse.
    pub fn uses_explicit_inverse(&self) -> bool {
        self.inverse.is_some()
    }

    fn accurate_inverse(&mut self) -> Result<Option<Inverse<T>>> {
        let order = self.order();
        let pays = (1..=self.scaled.engine.inverse_pays_up_to()).contains(&order);
        if !(self.solver.explicit_inverse
            && pays
            && budget(&self.solver).allows(2 * dense::bytes::<T>(order)))
        {
            return Ok(None);
        }
        let inverse = match Inverse::new(&mut self.scaled) {
            Err(Error::OutOfMemory { .. }) => return Ok(None),
            other => other?,
        };
        // It may lose a quarter of the digits that triangular solves keep.
        Ok((self.refiner.probe(&self.scaled, &inverse)? <= T::EPSILON.powf(0.75)).then_some(inverse))
    }

    fn refine(&mut self, b: &Vector<T>) -> Result<Report> {
        let _span = tracing::info_span!("direct solve").entered();
        b.check_finite("b")?;
        let rounded =
            |report: &Report| report.backward_error.is_some_and(|error| error <= ROUNDINGS * T::EPSILON);
        let mut report = self.refiner.run(&mut self.scaled, self.inverse.as_ref(), b)?;
        if !rounded(&report) && self.inverse.is_some() {
            report = self.refiner.run(&mut self.scaled, None, b)?;
        }
        let tolerance = self.solver.control.target(report.initial_residual_norm);
        if report.backward_error.is_none() {
            return Err(Error::Overflow { what: "the solution or its residual" });
        }
        if !(rounded(&report) || report.residual_norm <= tolerance) {
            return Err(Error::NotConverged {
                reason: "refinement stalled",
                steps: report.steps,
                residual_norm: report.residual_norm,
                tolerance,
            });
        }
        if !self.solver.control.history() {
            report.history.clear();
        }
        Ok(report)
    }

    fn apply_to_columns(&mut self, x: &mut Vector<T>, b: &Vector<T>, columns: usize) -> Result<()> {
        self.check_columns(x, b, columns)?;
        match &self.inverse {
            _ if b.is_empty() => Ok(()),
            Some(inverse) => inverse.apply(x, b),
            None => self.scaled.solve(x, b),
        }
    }

    fn check_columns(&self, x: &Vector<T>, b: &Vector<T>, columns: usize) -> Result<()> {
        check_vectors(&self.solver.handle, self.order() * columns, x, b)?;
        if self.valid { Ok(()) } else { Err(Error::NotFactored) }
    }

    fn check_shapes(&self, x: &MultiVector<T>, b: &MultiVector<T>) -> Result<usize> {
        check_len("a column of x", self.order(), x.shape().0)?;
        check_len("a column of b", self.order(), b.shape().0)?;
        check_len("a row of x", b.shape().1, x.shape().1)?;
        Ok(b.shape().1)
    }
}

impl<T: Real> Preconditioner<T> for Factors<T> {
    fn apply(&mut self, z: &mut Vector<T>, r: &Vector<T>) -> Result<()> {
        Factors::apply(self, z, r)
    }

    fn capturable(&self) -> bool {
        self.scaled.engine.capturable()
    }
}

impl<T: Real> fmt::Debug for Factors<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Factors")
            .field("method", &self.method())
            .field("order", &self.order())
            .finish_non_exhaustive()
    }
}

fn budget(solver: &SolverDirect) -> Budget<'_> {
    Budget { handle: &solver.handle, limit: solver.memory_budget }
}

/// A user's kernel may have written the values since they were last checked.
fn finite_on_host<T: Real>(a: &CsrMatrix<T>) -> Result<HostMatrix<T>> {
    let a = a.to_host()?;
    validate::check_finite(&a)?;
    Ok(a)
}
