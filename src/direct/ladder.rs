//! Factors by LDLᵀ or LU, judges the factors, and plans anew until they are a usable solve.
//!
//! The remedies, cheapest first: smaller perturbations, a matching of the current values, failed pivots moved up the
//! tree, and pairs in the place of constraints that wait. What helps stays for the next `refactor`.

use cudirect_analysis::FailedPivot;
use cudirect_faer::NOTED_MULTIPLIER;

use super::condition::{self, Estimate, Rejection};
use super::engine::{Counts, Empty, Engine};
use super::options::Options;
use super::ordering::Orderer;
use super::probe::{self, Probe};
use super::scaled::Scratch;
use super::scaling::{Scaled, Scaling};
use super::symbolic::{Matched, Symbolic};
use crate::csr::CsrMatrix;
use crate::error::{Error, Result};
use crate::real::Real;
use crate::vector::Vector;

/// How often pivots are moved under one matching.
const MOST_DELAYS: usize = 16;
/// A backward error of up to so many ε leaves nothing for pivoting to gain.
const STABLE: f64 = 64.0;
/// Factors that shrink the error by this much refine in a few steps.
const FAST: f64 = 0.01;
/// A pivot with a larger multiplier is moved whatever the others have.
const SEVERE: f32 = 1e4;

pub(super) struct Ladder<T: Real> {
    options: Options,
    orderer: Orderer,
    pub(super) symbolic: Symbolic,
    /// The matching's scales of the rows and of the columns, from which each scaling starts.
    start: [Vector<T>; 2],
    /// False while the engine is not that of `symbolic`.
    has_engine: bool,
    /// Whether pivots are perturbed only at rounding level, and not from √ε down.
    trusts_small_pivots: bool,
    /// Whether every remedy has been tried, so that usable factors are good enough from now on.
    is_exhausted: bool,
}

/// What the ladder changes.
pub(super) struct Rung<'a, T: Real> {
    pub(super) engine: &'a mut Box<dyn Engine<T>>,
    pub(super) scaling: &'a mut Scaling<T>,
}

/// What is known of one set of factors.
pub(super) struct Judgement {
    pub(super) estimate: Estimate,
    pub(super) probe: Probe,
    pub(super) counts: Counts,
    epsilon: f64,
}

impl Judgement {
    fn is_stable(&self) -> bool {
        self.probe.backward_error <= STABLE * self.epsilon
    }

    fn is_usable(&self, nearly_singular: bool) -> bool {
        let excused = nearly_singular && self.estimate.rejection == Some(Rejection::NullVector);
        (self.estimate.rejection.is_none() || excused) && self.probe.backward_error <= self.epsilon.sqrt()
    }

    fn is_good(&self, nearly_singular: bool) -> bool {
        self.is_usable(nearly_singular)
            && (self.is_stable() || self.probe.error.max(self.estimate.lost) <= FAST)
    }
}

impl<T: Real> Ladder<T> {
    pub(super) fn new(options: &Options, orderer: &Orderer, symbolic: Symbolic) -> Result<Self> {
        let vector = || Vector::zeros(&options.handle, symbolic.permutation().len());
        let mut ladder = Self {
            options: options.clone(),
            orderer: orderer.clone(),
            start: [vector()?, vector()?],
            symbolic,
            has_engine: false,
            trusts_small_pivots: options.nearly_singular,
            is_exhausted: false,
        };
        ladder.start_from(&ladder.matched().clone())?;
        Ok(ladder)
    }

    /// `is_matched` says that the plan was made from these very values.
    pub(super) fn climb(
        &mut self,
        Rung { engine, scaling }: Rung<T>,
        a: &CsrMatrix<T>,
        mut is_matched: bool,
        [first, second]: Scratch<T>,
    ) -> Result<Judgement> {
        let (nearly_singular, mut delays) = (self.options.nearly_singular, 0);
        is_matched &= self.options.signs.is_none();
        loop {
            if is_matched && !self.matched().pivoting.has_full_rank() && !nearly_singular {
                return Err(Error::Singular { row: None });
            }
            let judgement = self.attempt(Rung { engine, scaling }, a, [first, second])?;
            let is_usable = judgement.is_usable(nearly_singular);
            if judgement.is_good(nearly_singular) || is_usable && self.is_exhausted {
                return Ok(judgement);
            }
            let failures = worst(engine.failures()?);
            let may_trust = judgement.counts.perturbed > 0 && !self.trusts_small_pivots;
            let Probe { backward_error, error, .. } = judgement.probe;
            let (failed, perturbed) = (failures.len(), judgement.counts.perturbed);
            tracing::debug!(backward_error, error, failed, perturbed, "the factors are not good enough");
            let is_null = judgement.estimate.rejection == Some(Rejection::NullVector);
            // A perturbed pivot with a large column must move first, or its growth would spoil all after it.
            if may_trust && failures.iter().all(|failure| failure.multiplier < SEVERE) {
                self.trusts_small_pivots = true;
            } else if !is_matched {
                self.match_again(engine, a, false)?;
                is_matched = true;
            } else if is_null && judgement.is_stable() {
                return Err(self.refusal(&judgement));
            } else if delays < MOST_DELAYS && !failures.is_empty() {
                self.drop_engine(engine);
                self.symbolic = self.symbolic.delayed(&self.options, a, self.matched().clone(), &failures)?;
                delays += 1;
                // Perturbations that have outlasted so many moves stand for pivots that are truly small.
                self.trusts_small_pivots |= delays == MOST_DELAYS / 4;
            } else if self.matched().pivoting.has_constraints() {
                self.match_again(engine, a, true)?;
                delays = 0;
            } else {
                self.is_exhausted = is_usable;
                return if is_usable { Ok(judgement) } else { Err(self.refusal(&judgement)) };
            }
        }
    }

    /// Whether the matching has exchanged rows an odd number of times.
    pub(super) fn is_odd(&self) -> bool {
        self.matched().pivoting.rows().is_some_and(cudirect_faer::is_odd)
    }

    fn matched(&self) -> &Matched {
        self.symbolic.matched.as_ref().expect("the method pivots")
    }

    fn attempt(
        &mut self,
        Rung { engine, scaling }: Rung<T>,
        a: &CsrMatrix<T>,
        [first, second]: Scratch<T>,
    ) -> Result<Judgement> {
        let symmetric = self.options.method()?.properties().symmetric;
        scaling.balance(a, Some(&self.start), symmetric)?;
        if !self.has_engine {
            *engine = self.symbolic.engine(&self.options, a)?;
            self.has_engine = true;
        }
        let epsilon = engine.epsilon();
        let least_pivot = if self.trusts_small_pivots { epsilon / 4.0 } else { epsilon.sqrt() };
        let s = Scaled { a, scaling, diagonal: 1.0, least_pivot };
        engine.factor(s)?;
        let probe = probe::run(&mut **engine, s, [first, second])?;
        let mut estimate = condition::estimate(&mut **engine, s, symmetric, [first, second])?;
        // Growth can hide a null vector from the estimate, but not from the probe.
        estimate.rejection = estimate.rejection.or(probe.rejection);
        Ok(Judgement { estimate, probe, counts: engine.counts()?, epsilon })
    }

    /// It takes the place of declared signs, too.
    fn match_again(
        &mut self,
        engine: &mut Box<dyn Engine<T>>,
        a: &CsrMatrix<T>,
        only_pairs: bool,
    ) -> Result<()> {
        let options = Options { signs: None, ..self.options.clone() };
        let matched = Matched::new(&options, a, only_pairs)?;
        self.start_from(&matched)?;
        if matched.pivoting != self.matched().pivoting || self.options.signs.is_some() {
            self.drop_engine(engine);
            self.symbolic =
                Symbolic::pivoted(&options, &self.orderer, a, matched, self.symbolic.other_bytes())?;
        }
        (self.trusts_small_pivots, self.is_exhausted) = (options.nearly_singular, false);
        self.options = options;
        Ok(())
    }

    /// Before a new plan, so that the old factor and the new are never held together.
    fn drop_engine(&mut self, engine: &mut Box<dyn Engine<T>>) {
        (*engine, self.has_engine) = (Box::new(Empty), false);
    }

    fn start_from(&mut self, matched: &Matched) -> Result<()> {
        // The product of two scales must stay in range.
        let reach = -T::min_positive_value().widen().log2() / 2.0;
        let scale = |&exponent: &i32| T::of(f64::from(exponent).clamp(-reach, reach).exp2());
        for (side, start) in self.start.iter_mut().enumerate() {
            match &matched.exponents {
                Some(exponents) => start.copy_from_slice(&Vec::from_iter(exponents[side].iter().map(scale))),
                None => start.fill(T::one()),
            }?;
        }
        Ok(())
    }

    fn refusal(&self, judgement: &Judgement) -> Error {
        match judgement.estimate.rejection {
            _ if judgement.epsilon > T::EPSILON => Error::NeedsDoublePrecision,
            Some(Rejection::NullVector) if judgement.probe.backward_error <= judgement.epsilon.sqrt() => {
                Error::Singular { row: None }
            }
            _ => Error::Unstable,
        }
    }
}

/// Those within the square root of the largest multiplier. Growth from them may be all that is wrong with the others.
fn worst(mut failures: Vec<FailedPivot>) -> Vec<FailedPivot> {
    let largest = failures.iter().map(|failure| failure.multiplier).fold(0.0, f32::max);
    failures.retain(|failure| failure.multiplier >= largest.sqrt().clamp(NOTED_MULTIPLIER as f32, SEVERE));
    failures
}
