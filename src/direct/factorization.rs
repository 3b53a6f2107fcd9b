//! A matrix factored by one method, with the checked solve around it.

use super::anchored::Anchored;
use super::dense_lu;
use super::engine::RHS_BLOCK;
use super::inverse::Inverse;
use super::options::Options;
use super::refine::{Refiner, Unchecked};
use super::refinement::Refinement;
use super::residual::SIZES;
use super::scaled::ScaledFactors;
use super::symbolic::Symbolic;
use super::system::System;
use crate::control::Report;
use crate::csr::CsrMatrix;
use crate::error::{Error, Result};
use crate::method::DirectMethod;
use crate::operator::Operator;
use crate::real::Real;
use crate::vector::{MultiVector, Vector};

/// Its callers check the sizes of the vectors, and that the last `refactor` has succeeded.
pub(super) struct Factorization<T: Real> {
    options: Options,
    scaled: ScaledFactors<T>,
    /// Its room is kept even while it is too inaccurate to use, so that `refactor` need not allocate.
    inverse: Option<Inverse<T>>,
    inverse_is_accurate: bool,
    refiner: Refiner<T>,
    anchored: Option<Anchored<T>>,
    /// With a null space: the part of `b` in the range of the matrix, which a checked solve takes for `b`.
    compatible: Option<Vector<T>>,
}

impl<T: Real> Factorization<T> {
    pub(super) fn new(options: &Options, a: &CsrMatrix<T>, symbolic: Option<&Symbolic>) -> Result<Self> {
        let _span = tracing::info_span!("factor").entered();
        options.check(a)?;
        let mut refiner = Refiner::new(System::new(a, options.triangle)?)?;
        let anchored = Anchored::new(a, &mut refiner.system.a)?;
        let analyse =
            || symbolic.cloned().map_or_else(|| Symbolic::new(options, a, true, Self::vector_bytes(a)), Ok);
        let (whole, scratch) = refiner.lend();
        let scaled = ScaledFactors::new(options, whole, &analyse, scratch)?;
        let (options, inverse) = (options.clone(), room_for_inverse(options, &scaled)?);
        let mut factors = Self {
            options,
            scaled,
            inverse,
            inverse_is_accurate: false,
            refiner,
            anchored,
            compatible: None,
        };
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

    /// For a matrix that `fits` has accepted.
    pub(super) fn refactor(&mut self, a: &CsrMatrix<T>) -> Result<()> {
        self.inverse_is_accurate = false;
        self.refiner.system.copy_values(a)?;
        self.anchored = Anchored::new(a, &mut self.refiner.system.a)?;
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
        let report = refined.verdict::<T>(&self.options.control, incompatible_part)?;
        x.copy_from(&self.refiner.best)?;
        Ok(report)
    }

    pub(super) fn solve_many(&mut self, x: &mut MultiVector<T>, b: &MultiVector<T>) -> Result<Vec<Report>> {
        let (mut answers, mut reports) = (MultiVector::zeros(&self.options.handle, b.shape())?, Vec::new());
        let (compatible, parts) = self.split_many(b)?;
        let (b, columns) = (compatible.as_ref().unwrap_or(b), b.shape().1);
        for first in (0..columns).step_by(RHS_BLOCK) {
            let block = first..columns.min(first + RHS_BLOCK);
            let (refiner, solver) = self.parts(true);
            let mut found = refiner.run_many(solver, &mut answers, b, block.clone())?;
            if found.iter().any(|refined| self.needs_the_factors(refined)) {
                let (refiner, solver) = self.parts(false);
                found = refiner.run_many(solver, &mut answers, b, block)?;
            }
            for refined in found {
                reports.push(refined.verdict::<T>(&self.options.control, parts.get(reports.len()).copied())?);
            }
        }
        x.values.copy_from(&answers.values)?;
        Ok(reports)
    }

    /// The unchecked solve, for each column.
    pub(super) fn apply(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<()> {
        self.parts(true).1.apply(x, b)
    }

    pub(super) fn options(&self) -> &Options {
        &self.options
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
        a.set_null_space(self.anchored.as_ref().map(|anchored| anchored.projector.space().clone()))?;
        Ok(a)
    }

    /// Forms the inverse of what was factored, and takes the anchors out of the copy of `a`.
    fn complete(&mut self, a: &CsrMatrix<T>) -> Result<()> {
        if let Some(inverse) = &mut self.inverse {
            inverse.compute(&mut self.scaled)?;
            // It may lose a quarter of the digits that triangular solves keep.
            self.inverse_is_accurate = self.refiner.probe(&self.scaled, inverse)? <= T::EPSILON.powf(0.75);
        }
        self.compatible = self.anchored.as_ref().map(|_| self.refiner.best.try_clone()).transpose()?;
        if self.anchored.is_some() {
            self.refiner.system.copy_values(a)?;
        }
        Ok(())
    }

    /// With a null space: keeps the compatible part of `b`, and returns the share of the rest.
    fn split(&mut self, b: &Vector<T>) -> Result<Option<f64>> {
        let anchored = self.anchored.as_mut().zip(self.compatible.as_mut());
        let tolerance = self.options.control.tolerance();
        let row_sizes = |sizes: &mut Vector<T>| self.refiner.system.a.row_sizes(sizes);
        anchored
            .map(|(anchored, compatible)| anchored.projector.split(compatible, b, tolerance, &row_sizes))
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
        if self.anchored.is_none() {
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
            Unchecked { factors: &mut self.scaled, inverse, anchored: self.anchored.as_mut() },
        )
    }

    /// Whether this answer came from the inverse, and triangular solves may do better.
    fn needs_the_factors(&self, refined: &Refinement) -> bool {
        self.inverse_is_accurate && !(refined.is_at_rounding_level::<T>() && refined.is_accurate::<T>())
    }
}

fn room_for_inverse<T: Real>(options: &Options, scaled: &ScaledFactors<T>) -> Result<Option<Inverse<T>>> {
    let order = scaled.scaling.rows.len();
    let pays = (1..=scaled.engine.inverse_pays_up_to()).contains(&order);
    if !(options.explicit_inverse && pays && options.budget().allows(2 * dense_lu::bytes::<T>(order))) {
        return Ok(None);
    }
    let still_room = || scaled.engine.require_room();
    match Inverse::zeros(&options.handle, order).and_then(|inverse| still_room().and(Ok(inverse))) {
        Err(Error::OutOfMemory { .. }) => Ok(None),
        other => other.map(Some),
    }
}
