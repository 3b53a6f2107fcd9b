//! One column's refinement: which steps to keep, when to stop, how far off the answer may be, and the verdict.
//!
//! There are two bounds on the error. The residual times the estimated norm of the inverse costs nothing, and suffices
//! on a well-conditioned matrix. Otherwise the corrections themselves tell: while they shrink by a ratio ρ, the error
//! is at most the last one over 1 - ρ (Demmel and others, "Error bounds from extra-precise iterative refinement").

use super::residual::Sizes;
use super::scaled::ScaledFactors;
use crate::control::{Report, SolverControl};
use crate::error::{Error, Result, Stop};
use crate::null_space::NullSpace;
use crate::real::least_normal;
use crate::scalar::Scalar;

/// A backward error or a relative correction of up to so many ε is at rounding level.
pub(super) const ROUNDINGS: f64 = 8.0;
/// Without a limit, the error and the residual could halve alternately for ever.
const MOST_STEPS: usize = 100;
/// In so many first steps, a correction may be as large as the answer without counting as divergence.
const NOISY_STEPS: usize = 5;
/// Corrections that shrink by less than this have stalled.
pub(super) const SLOWEST_RATIO: f64 = 0.9;
/// For the estimate of the inverse's norm, which is a lower bound and seldom further off.
const MARGIN: f64 = 3.0;
/// An answer with a larger error bound has no correct digit.
pub(super) const ONE_DIGIT: f64 = 0.1;

/// The largest error bound of these solves. It fails if one has no correct digit, even under `with_nearly_singular`,
/// since their reports do not reach the user.
pub(super) fn largest_error(reports: &[Report]) -> Result<f64> {
    reports.iter().try_fold(0.0, |largest, report| match (report.backward_error, report.error_bound) {
        (Some(backward_error), Some(error_bound)) if error_bound >= ONE_DIGIT => {
            Err(Error::Inaccurate { backward_error, error_bound })
        }
        (_, bound) => Ok(bound.map_or(largest, |bound| bound.max(largest))),
    })
}

/// An answer with this error bound has half the digits of its precision, and needs no further solve.
pub(super) fn accurate<T: Scalar>() -> f64 {
    T::EPSILON.sqrt() / 4.0
}

pub(super) struct Refinement {
    /// The measures of the best answer. There is no backward error if even the first solve was not finite.
    report: Report,
    sizes: Sizes,
    /// The bound on the relative error that follows from the residual and the estimated norm of the inverse.
    residual_bound: f64,
    /// The normwise backward error, ‖r‖ / (‖A‖ ‖x‖) in the scaled system.
    normwise_error: f64,
    /// The last ‖dx‖ / ‖x‖, and the largest ratio of successive ones (Demmel's ρ).
    correction: f64,
    ratio: f64,
    /// A bound on the error that is the same in every correction, and that shrinking corrections thus do not reveal.
    bias: f64,
    goes_past_first: bool,
    /// These two are as in the factors.
    amplification: f64,
    nearly_singular: bool,
}

/// What becomes of a step.
pub(super) struct Decision {
    pub(super) keep: bool,
    pub(super) go_on: bool,
}

impl Refinement {
    /// From the answer zero, for a right-hand side with this norm.
    pub(super) fn new<T: Scalar>(factors: &ScaledFactors<T>, transposed: bool, norm: f64) -> Self {
        let report = Report {
            initial_residual_norm: norm,
            rhs_norm: norm,
            residual_norm: norm,
            condition: Some(factors.condition),
            method: Some(factors.method),
            history: vec![norm],
            ..Report::default()
        };
        let unknown = f64::INFINITY;
        Self {
            report,
            sizes: Sizes::default(),
            residual_bound: unknown,
            normwise_error: unknown,
            correction: unknown,
            ratio: 0.0,
            bias: 0.0,
            goes_past_first: false,
            amplification: factors.amplification[usize::from(transposed)],
            nearly_singular: factors.nearly_singular,
        }
    }

    /// Judges a corrected answer.
    ///
    /// Refinement goes on for either of two reasons: the backward error is above ε and still halves, or the answer is
    /// not yet known to be accurate and the corrections still shrink. A step is kept if it serves one of them.
    pub(super) fn step<T: Scalar>(&mut self, factors: &ScaledFactors<T>, sizes: Sizes) -> Decision {
        let norm = sizes.residual_norm;
        let (error, previous) = (sizes.backward_error, self.report.backward_error.unwrap_or(f64::INFINITY));
        let (rounding, correction) = (ROUNDINGS * T::EPSILON, quotient(sizes.correction, sizes.x));
        // Unknowns in tiny units may be all noise at first, and their corrections then say nothing about the ratio.
        let is_noise = correction > 0.25 && self.report.steps < NOISY_STEPS;
        let ratio = if is_noise { 0.0 } else { correction / self.correction };
        if correction.is_finite() {
            self.ratio = if correction > rounding { self.ratio.max(ratio) } else { self.ratio };
            self.correction = correction;
        }
        // Tiny entries that a factor in f32 has not reached yet hold the error near 1 while the rest converges.
        let shrinks = error.is_finite() && previous > rounding && norm < 0.5 * self.report.residual_norm;
        // On an ill-conditioned matrix, x still gains digits when the backward error no longer falls.
        let converges =
            self.report.steps > 0 && ratio < SLOWEST_RATIO && error <= rounding.max(2.0 * previous);
        let keep = error < previous || shrinks || converges && self.residual_bound > accurate::<T>();
        if keep {
            self.report.steps += 1;
            (self.report.backward_error, self.report.residual_norm) = (Some(error), norm);
            self.report.history.push(norm);
            self.residual_bound = quotient(MARGIN * self.amplification * sizes.scaled_residual, sizes.x);
            self.normwise_error = quotient(sizes.scaled_residual, factors.scaling.norm * sizes.scaled_x);
            // Rounding x leaves a residual that no step removes. A solve with it errs by a few roundings of the
            // factors, times what the inverse can make of that residual.
            self.bias = 10.0 * factors.solve_error * self.residual_bound;
            self.sizes = sizes;
        }
        let next_is_rounding = ratio * correction <= T::EPSILON && self.correction_bound() <= accurate::<T>();
        let is_accurate = self.residual_bound <= accurate::<T>() || next_is_rounding;
        let settled = is_accurate && error <= rounding || correction <= rounding;
        let falls = error > T::EPSILON && (error < 0.5 * previous || shrinks);
        let go_on = keep && (falls || !settled && ratio < SLOWEST_RATIO) && self.report.steps < MOST_STEPS;
        self.goes_past_first |= go_on;
        Decision { keep, go_on }
    }

    /// Whether a second step was tried, kept or not.
    pub(super) fn took_several_steps(&self) -> bool {
        self.goes_past_first
    }

    /// Whether only the worst case of the bias keeps the answer from being accurate, as it does when the unknowns have
    /// very different units.
    pub(super) fn needs_a_sharper_bias<T: Scalar>(&self) -> bool {
        self.bias > accurate::<T>() / 2.0 && self.correction_bound() < ONE_DIGIT
    }

    /// Lowers `bias` by a statistical estimate: `largest` is ‖A⁻¹ r‖∞ with random signs in r. That may fall
    /// short of the worst signs, and so gets a further factor of 10. It holds if each unknown of a solve errs by its
    /// own size; `measured` is the error of `x` where that may be false.
    pub(super) fn sharpen_bias<T: Scalar>(
        &mut self,
        factors: &ScaledFactors<T>,
        largest: f64,
        measured: f64,
    ) {
        let estimate = 100.0 * factors.engine.epsilon() * largest + 2.0 * measured;
        self.bias = self.bias.min(quotient(estimate, self.sizes.x));
    }

    /// The most that a scaled residual of this size can change an entry of `x`, and whether that is below its rounding.
    pub(super) fn effect_of<T: Scalar>(&self, scaled_residual: f64) -> (f64, bool) {
        let effect = MARGIN * self.amplification * scaled_residual;
        (effect, effect <= T::EPSILON * self.sizes.x)
    }

    pub(super) fn is_at_rounding_level<T: Scalar>(&self) -> bool {
        self.report.backward_error.is_some_and(|error| error <= ROUNDINGS * T::EPSILON)
    }

    pub(super) fn is_accurate<T: Scalar>(&self) -> bool {
        self.error_bound::<T>() <= accurate::<T>()
    }

    /// With a null space, `incompatible_part` is that of `b`.
    pub(super) fn verdict<T: Scalar>(
        &self,
        control: &SolverControl,
        incompatible_part: Option<f64>,
    ) -> Result<Report> {
        let Report { rhs_norm, residual_norm, steps, .. } = self.report;
        let backward_error =
            self.report.backward_error.ok_or(Error::Overflow { what: "the solution or its residual" })?;
        let (tolerance, error_bound) = (control.target(rhs_norm, rhs_norm), self.error_bound::<T>());
        let is_stable = self.is_at_rounding_level::<T>();
        let may_grow = self.report.method.is_some_and(|method| method.properties().growth);
        let misses_in_norm = self.normwise_error > ROUNDINGS * ROUNDINGS * T::EPSILON;
        let accepted = || {
            let history = if control.keeps_history() { self.report.history.clone() } else { Vec::new() };
            Report { incompatible_part, error_bound: Some(error_bound), history, ..self.report }
        };
        // Inverse iteration needs only an answer to a nearby matrix: its error lies along the wanted vector.
        if self.nearly_singular && !misses_in_norm {
            return Ok(accepted());
        } else if may_grow
            && !is_stable
            && misses_in_norm
            && incompatible_part.is_none()
            && self.sizes.x > least_normal::<T>()
        {
            return Err(Error::Unstable);
        } else if !(is_stable || residual_norm <= tolerance) {
            let reason = Stop::Stalled;
            return Err(Error::NotConverged {
                reason,
                steps,
                residual_norm,
                tolerance,
                rhs_norm,
                weighted: false,
            });
        }
        // The componentwise backward error cannot reach ε where x is below ε ‖x‖, or where a declared null vector is
        // inexact.
        let is_excused = match incompatible_part {
            Some(_) => self.normwise_error <= NullSpace::TOLERANCE.max(accurate::<T>()),
            None => self.sizes.floored_backward_error <= ROUNDINGS * T::EPSILON,
        };
        if !(is_stable && error_bound < ONE_DIGIT || is_excused && self.is_accurate::<T>()) {
            return Err(Error::Inaccurate { backward_error, error_bound });
        }
        Ok(accepted())
    }

    fn correction_bound(&self) -> f64 {
        // The factor 2 allows for a ρ that underestimates the next ratio.
        2.0 * self.correction / (1.0 - self.ratio.min(SLOWEST_RATIO))
    }

    fn error_bound<T: Scalar>(&self) -> f64 {
        self.residual_bound.min(self.correction_bound() + self.bias) + T::EPSILON
    }
}

/// With 0 / 0 = 0.
pub(super) fn quotient(size: f64, of: f64) -> f64 {
    if size == 0.0 { 0.0 } else { size / of }
}
