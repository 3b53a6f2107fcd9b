//! What is known of one set of factors with static pivots, and whether that is enough.

use super::condition::{self, Estimate, Rejection};
use super::engine::{Counts, Engine};
use super::options::Options;
use super::probe::{self, Probe};
use super::scaling::Scaled;
use super::tally::Scratch;
use crate::error::{Error, Result};
use crate::scalar::Scalar;

/// A backward error of up to so many ε leaves nothing for pivoting to gain.
pub(super) const STABLE: f64 = 64.0;
/// Factors that shrink the error by this much refine in a few steps.
const FAST: f64 = 0.01;

#[derive(Clone, Copy)]
pub(super) struct Judgement {
    /// Its rejection is also the probe's.
    pub(super) estimate: Estimate,
    pub(super) probe: Probe,
    pub(super) counts: Counts,
    /// Whether pivots were perturbed by more than rounding.
    pub(super) may_trust: bool,
    /// That of the factors.
    epsilon: f64,
    nearly_singular: bool,
}

impl Judgement {
    /// For an engine that has factored `s`.
    pub(super) fn new<T: Scalar>(
        engine: &mut dyn Engine<T>,
        s: Scaled<T>,
        options: &Options,
        scratch: &mut Scratch<T>,
    ) -> Result<Self> {
        let probe = probe::run(engine, s, scratch)?;
        let mut estimate = condition::estimate(engine, s, options.method()?.properties().symmetric, scratch)?;
        // Growth can hide a null vector from the estimate, but not from the probe.
        estimate.rejection = estimate.rejection.or(probe.rejection);
        let (counts, epsilon) = (engine.counts()?, engine.epsilon());
        let may_trust = counts.perturbed > 0 && s.least_pivot > epsilon;
        Ok(Self { estimate, probe, counts, may_trust, epsilon, nearly_singular: options.nearly_singular })
    }

    /// The share of the error that a step of refinement leaves.
    pub(super) fn contraction(&self) -> f64 {
        self.probe.error.max(self.estimate.lost)
    }

    /// Whether the factors will do if no better ones can be had.
    pub(super) fn is_usable(&self) -> bool {
        let is_excused = self.nearly_singular && self.has_null_vector();
        (self.estimate.rejection.is_none() || is_excused) && self.probe.backward_error <= self.epsilon.cbrt()
    }

    pub(super) fn is_good(&self) -> bool {
        // Each perturbed pivot adds its own error to the determinant.
        let drift = self.counts.perturbed as f64 * self.contraction();
        let is_fast = self.probe.backward_error <= self.epsilon.sqrt() && self.contraction() <= FAST;
        self.is_usable() && (self.is_stable() || is_fast) && (!self.may_trust || drift <= self.epsilon.cbrt())
    }

    pub(super) fn beats(&self, other: &Self) -> bool {
        self.probe.backward_error < other.probe.backward_error / 4.0
    }

    /// Whether better pivots would show the same.
    pub(super) fn is_singular(&self) -> bool {
        !self.nearly_singular
            && (self.probe.proves_singular || self.has_null_vector() && self.is_stable() && !self.may_trust)
    }

    /// For vectors of `T`.
    pub(super) fn refusal<T: Scalar>(&self) -> Error {
        match self.is_singular() || self.has_null_vector() && self.probe.backward_error <= self.epsilon.sqrt()
        {
            _ if self.epsilon > T::EPSILON => Error::NeedsDoublePrecision,
            true => Error::Singular { row: None },
            false => Error::Unstable,
        }
    }

    fn is_stable(&self) -> bool {
        self.probe.backward_error <= STABLE * self.epsilon
    }

    fn has_null_vector(&self) -> bool {
        self.estimate.rejection == Some(Rejection::NullVector)
    }
}
