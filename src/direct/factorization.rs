//! A matrix factored by one method, with the checked solve around it.

use super::engine::BATCH;
use super::inverse::Inverse;
use super::refine::{Refiner, Unchecked};
use super::refinement::Refinement;
use super::residual::SIZES;
use super::scaled::ScaledFactors;
use super::singular::Singular;
use super::system::System;
use super::{Analysis, DirectMethod, SolverDirect, dense};
use crate::control::Report;
use crate::csr::CsrMatrix;
use crate::error::{Error, Result};
use crate::operator::Operator;
use crate::real::Real;
use crate::vector::{MultiVector, Vector};

/// Its callers check the sizes of the vectors, and that the last `refactor` has succeeded.
pub(super) struct Factorization<T: Real> {
    solver: SolverDirect,
    scaled: ScaledFactors<T>,
    /// Its room is kept even while it is too inaccurate to use, so that `refactor` need not allocate.
    inverse: Option<Inverse<T>>,
    inverse_is_accurate: bool,
    refiner: Refiner<T>,
    singular: Option<Singular<T>>,
    /// What stands for `b` in a checked solve with a null space.
    compatible: Option<Vector<T>>,
}

impl<T: Real> Factorization<T> {
    pub(super) fn new(
        solver: &SolverDirect,
        a: &CsrMatrix<T>,
        analysis: Option<&Analysis<T>>,
    ) -> Result<Self> {
        let _span = tracing::info_span!("factor").entered();
        solver.check(a)?;
        let mut refiner = Refiner::new(System::new(a, solver.triangle)?)?;
        let singular = Singular::anchor(a, &mut refiner.system.a)?;
        let analyse = || analysis.map_or_else(|| Analysis::new(solver, a, true), |known| Ok(known.clone()));
        let (whole, scratch) = refiner.lend();
        let scaled = ScaledFactors::new(solver, whole, &analyse, scratch)?;
        let (solver, inverse) = (solver.clone(), room_for_inverse(solver, &scaled)?);
        let mut factors =
            Self { solver, scaled, inverse, inverse_is_accurate: false, refiner, singular, compatible: None };
        factors.complete(a)?;
        Ok(factors)
    }

    /// The refiner's three vectors and its sizes, the two of the scaling, and three for a null space.
    pub(super) fn vector_bytes(a: &CsrMatrix<T>) -> u128 {
        let vectors = if a.null_space().is_some() { 8 } else { 5 };
        vectors * a.shape().0 as u128 * size_of::<T>() as u128 + 8 * SIZES as u128
    }

    pub(super) fn fits(&self, a: &CsrMatrix<T>) -> Result<bool> {
        self.refiner.system.fits(a)
    }

    /// For a matrix that fits.
    pub(super) fn refactor(&mut self, a: &CsrMatrix<T>) -> Result<()> {
        self.inverse_is_accurate = false;
        self.refiner.system.copy_values(a)?;
        self.singular = Singular::anchor(a, &mut self.refiner.system.a)?;
        let (whole, scratch) = self.refiner.lend();
        self.scaled.refactor(whole, scratch)?;
        self.complete(a)
    }

    pub(super) fn solve(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<Report> {
        let incompatible_part = self.split(b)?;
        let mut refined = self.refine(b, true)?;
        if self.needs_the_factors(&refined) {
            refined = self.refine(b, false)?;
        }
        let report = refined.verdict::<T>(&self.solver.control, incompatible_part)?;
        x.copy_from(&self.refiner.best)?;
        Ok(report)
    }

    pub(super) fn solve_many(&mut self, x: &mut MultiVector<T>, b: &MultiVector<T>) -> Result<Vec<Report>> {
        let (mut answers, mut reports) = (MultiVector::zeros(&self.solver.handle, b.shape())?, Vec::new());
        let (compatible, parts) = self.split_many(b)?;
        let (b, columns) = (compatible.as_ref().unwrap_or(b), b.shape().1);
        for first in (0..columns).step_by(BATCH) {
            let batch = first..columns.min(first + BATCH);
            let (refiner, solver) = self.parts(true);
            let mut found = refiner.run_many(solver, &mut answers, b, batch.clone())?;
            if found.iter().any(|refined| self.needs_the_factors(refined)) {
                let (refiner, solver) = self.parts(false);
                found = refiner.run_many(solver, &mut answers, b, batch)?;
            }
            for refined in found {
                reports.push(refined.verdict::<T>(&self.solver.control, parts.get(reports.len()).copied())?);
            }
        }
        x.values.copy_from(&answers.values)?;
        Ok(reports)
    }

    /// For each column.
    pub(super) fn apply(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<()> {
        self.parts(true).1.apply(x, b)
    }

    pub(super) fn solver(&self) -> &SolverDirect {
        &self.solver
    }

    pub(super) fn unknowns(&self) -> usize {
        self.refiner.best.len()
    }

    pub(super) fn method(&self) -> DirectMethod {
        self.scaled.method
    }

    pub(super) fn uses_explicit_inverse(&self) -> bool {
        self.inverse_is_accurate
    }

    pub(super) fn capturable(&self) -> bool {
        self.scaled.engine.capturable()
    }

    /// A copy of what was factored, with both triangles and its null space.
    pub(super) fn matrix(&self) -> Result<CsrMatrix<T>> {
        let mut a = self.refiner.system.a.try_clone()?;
        a.set_null_space(self.singular.as_ref().map(|singular| singular.projector.space().clone()))?;
        Ok(a)
    }

    /// Forms the inverse of what was factored, and takes the anchors out of the copy of `a`.
    fn complete(&mut self, a: &CsrMatrix<T>) -> Result<()> {
        if let Some(inverse) = &mut self.inverse {
            inverse.compute(&mut self.scaled)?;
            // It may lose a quarter of the digits that triangular solves keep.
            self.inverse_is_accurate = self.refiner.probe(&self.scaled, inverse)? <= T::EPSILON.powf(0.75);
        }
        self.compatible = self.singular.as_ref().map(|_| self.refiner.best.try_clone()).transpose()?;
        if self.singular.is_some() {
            self.refiner.system.copy_values(a)?;
        }
        Ok(())
    }

    /// With a null space: keeps the compatible part of `b`, and returns the share of the rest.
    fn split(&mut self, b: &Vector<T>) -> Result<Option<f64>> {
        let singular = self.singular.as_mut().zip(self.compatible.as_mut());
        let tolerance = self.solver.control.tolerance();
        let row_sizes = |sizes: &mut Vector<T>| self.refiner.system.a.row_sizes(sizes);
        singular
            .map(|(singular, compatible)| singular.projector.split(compatible, b, tolerance, &row_sizes))
            .transpose()
    }

    /// For `b`, or for what `split` has kept of it.
    fn refine(&mut self, b: &Vector<T>, with_inverse: bool) -> Result<Refinement> {
        let compatible = self.compatible.take();
        let (refiner, solver) = self.parts(with_inverse);
        let refined = refiner.run(solver, compatible.as_ref().unwrap_or(b));
        self.compatible = compatible;
        refined
    }

    fn split_many(&mut self, b: &MultiVector<T>) -> Result<(Option<MultiVector<T>>, Vec<f64>)> {
        if self.singular.is_none() {
            return Ok((None, Vec::new()));
        }
        let (handle, mut parts) = (b.values.handle(), Vec::new());
        let (mut all, mut column) =
            (MultiVector::zeros(handle, b.shape())?, Vector::zeros(handle, self.unknowns())?);
        for index in 0..b.shape().1 {
            b.get_column(index, &mut column)?;
            parts.extend(self.split(&column)?);
            all.set_column(index, self.compatible.as_ref().unwrap_or(&column))?;
        }
        Ok((Some(all), parts))
    }

    fn parts(&mut self, with_inverse: bool) -> (&mut Refiner<T>, Unchecked<'_, T>) {
        let inverse = self.inverse.as_ref().filter(|_| with_inverse && self.inverse_is_accurate);
        (
            &mut self.refiner,
            Unchecked { factors: &mut self.scaled, inverse, singular: self.singular.as_mut() },
        )
    }

    /// Whether this answer came from the inverse, and triangular solves may do better.
    fn needs_the_factors(&self, refined: &Refinement) -> bool {
        self.inverse_is_accurate && !(refined.is_at_rounding_level::<T>() && refined.is_accurate::<T>())
    }
}

fn room_for_inverse<T: Real>(solver: &SolverDirect, scaled: &ScaledFactors<T>) -> Result<Option<Inverse<T>>> {
    let order = scaled.scaling.rows.len();
    let pays = (1..=scaled.engine.inverse_pays_up_to()).contains(&order);
    if !(solver.explicit_inverse && pays && solver.budget().allows(2 * dense::bytes::<T>(order))) {
        return Ok(None);
    }
    let still_room = || match scaled.method {
        DirectMethod::LuDense => solver.handle.context().require_library_room(),
        _ => Ok(()),
    };
    match Inverse::zeros(&solver.handle, order).and_then(|inverse| still_room().and(Ok(inverse))) {
        Err(Error::OutOfMemory { .. }) => Ok(None),
        other => other.map(Some),
    }
}
