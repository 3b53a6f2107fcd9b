//! Iterative refinement, which turns an unchecked solve into a judged one.

use std::mem::swap;

use super::inverse::Inverse;
use super::residual::{Trial, backward_error};
use super::scaled::ScaledFactors;
use crate::control::Report;
use crate::csr::CsrMatrix;
use crate::error::{Error, Result};
use crate::real::Real;
use crate::vector::Vector;

/// The solver's own copy of the matrix, and the vectors that a checked solve needs.
pub(super) struct Refiner<T: Real> {
    pub(super) a: CsrMatrix<T>,
    /// The best answer of the last `run`.
    pub(super) best: Vector<T>,
    next: Vector<T>,
    residual: Vector<T>,
}

impl<T: Real> Refiner<T> {
    pub(super) fn new(a: &CsrMatrix<T>) -> Result<Self> {
        let vector = || Vector::zeros(a.handle(), a.shape().0);
        Ok(Self { a: a.try_clone()?, best: vector()?, next: vector()?, residual: vector()? })
    }

    /// Refines from zero until the backward error is one rounding or stops halving. The report
    /// describes `best`, and has no backward error if even the first solve was not finite.
    pub(super) fn run(
        &mut self,
        factors: &mut ScaledFactors<T>,
        inverse: Option<&Inverse<T>>,
        b: &Vector<T>,
    ) -> Result<Report> {
        let norm = b.norm2()?;
        if !norm.is_finite() {
            return Err(Error::Overflow { what: "the norm of b" });
        }
        let mut report = Report {
            initial_residual_norm: norm,
            residual_norm: norm,
            condition: Some(factors.condition),
            history: vec![norm],
            ..Report::default()
        };
        self.best.fill(T::zero())?;
        self.residual.copy_from(b)?;
        let mut previous = f64::INFINITY;
        loop {
            match inverse {
                Some(inverse) => inverse.apply(&mut self.next, &self.residual)?,
                None => factors.solve(&mut self.next, &self.residual)?,
            }
            self.next.axpy(T::one(), &self.best)?;
            let error = self.judge(factors, b)?;
            if error < previous {
                swap(&mut self.best, &mut self.next);
                report.steps += 1;
                report.backward_error = Some(error);
                report.residual_norm = self.residual.norm2()?;
                report.history.push(report.residual_norm);
            }
            if !(error > T::EPSILON && error < 0.5 * previous) {
                return Ok(report);
            }
            previous = error;
        }
    }

    /// The backward error of one product with `inverse`, for an answer without a dominant
    /// direction: the case in which an inverse falls furthest behind triangular solves.
    pub(super) fn probe(&mut self, factors: &ScaledFactors<T>, inverse: &Inverse<T>) -> Result<f64> {
        self.next.copy_from_slice(&crate::host::probe(self.next.len()))?;
        self.next.pointwise_scale(&factors.columns)?;
        // The residual against zero is a product, and needs no library.
        let mut b = Vector::zeros(self.a.handle(), self.next.len())?;
        self.judge(factors, &b)?;
        swap(&mut b, &mut self.residual);
        inverse.apply(&mut self.next, &b)?;
        self.judge(factors, &b)
    }

    fn judge(&mut self, factors: &ScaledFactors<T>, b: &Vector<T>) -> Result<f64> {
        backward_error(
            &mut self.residual,
            &Trial { a: &self.a, x: &self.next, b, rows: &factors.rows, columns: &factors.columns },
        )
    }
}
