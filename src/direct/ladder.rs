//! Factors by LDLᵀ or LU, judges the factors, and plans anew until they are a usable solve.
//!
//! The remedies, cheapest first: smaller perturbations, a matching of the current values, failed pivots moved up the
//! tree, and pairs in the place of constraints that wait. What helps stays for the next `refactor`.

use cudirect_analysis::FailedPivot;
use cudirect_faer::NOTED_MULTIPLIER;

use super::engine::{Empty, Engine};
use super::judgement::Judgement;
use super::options::Options;
use super::ordering::Orderer;
use super::scaling::{Scaled, Scaling};
use super::symbolic::{Matched, Symbolic};
use super::system::HostPattern;
use super::tally::Scratch;
use crate::csr::CsrMatrix;
use crate::error::{Error, Result};
use crate::real::least_normal;
use crate::scalar::Scalar;
use crate::vector::Vector;

/// How often pivots are moved under one matching, and how often in a row that may fail to lower the number of failures.
const MOST_DELAYS: usize = 16;
const MOST_STALLS: usize = 3;
/// Moves may multiply the operations of a factorisation by this, and add so many more. Pivots that all move behind one
/// dense row would otherwise make a dense block.
const MOST_GROWTH: f64 = 32.0;
const CHEAP_FLOPS: f64 = 1e9;
/// A pivot with a larger multiplier is moved whatever the others have.
const SEVERE: f32 = 1e4;

pub(super) struct Ladder<T: Scalar> {
    options: Options,
    orderer: Orderer,
    pub(super) symbolic: Symbolic,
    /// The matching's scales of the rows and of the columns, from which each scaling starts.
    start: [Vector<T>; 2],
    /// False while the engine is not that of `symbolic`.
    has_engine: bool,
    /// What the engine has taken the matrix for.
    hermitian: bool,
    /// Whether pivots are perturbed only at rounding level, and not from √ε down.
    trusts_small_pivots: bool,
    /// The contraction that was left when every remedy had been tried. Factors about as good pass from then on.
    settled_for: f64,
}

/// What the ladder changes.
pub(super) struct Parts<'a, T: Scalar> {
    pub(super) engine: &'a mut Box<dyn Engine<T>>,
    pub(super) scaling: &'a mut Scaling<T>,
}

impl<T: Scalar> Ladder<T> {
    pub(super) fn new(options: &Options, orderer: &Orderer, symbolic: Symbolic) -> Result<Self> {
        let vector = || Vector::zeros(&options.handle, symbolic.permutation().len());
        let mut ladder = Self {
            options: options.clone(),
            orderer: orderer.clone(),
            start: [vector()?, vector()?],
            symbolic,
            has_engine: false,
            hermitian: false,
            trusts_small_pivots: options.nearly_singular,
            settled_for: 0.0,
        };
        ladder.start_from(&ladder.symbolic.matched.clone().expect("the method pivots"))?;
        Ok(ladder)
    }

    /// `is_fresh` says that the plan was made from these very values.
    pub(super) fn climb(
        &mut self,
        Parts { engine, scaling }: Parts<T>,
        a: &CsrMatrix<T>,
        mut is_fresh: bool,
        scratch: &mut Scratch<T>,
    ) -> Result<Judgement> {
        is_fresh &= self.options.signs.is_none();
        let (mut progress, mut best) = (Progress::default(), None::<(Judgement, Symbolic, bool)>);
        loop {
            if is_fresh && !self.matched().pivoting.has_structural_rank() && !self.options.nearly_singular {
                return Err(Error::Singular { row: None });
            }
            let judgement = self.attempt(Parts { engine, scaling }, a, scratch)?;
            if judgement.is_good()
                || judgement.is_usable() && judgement.contraction() < 4.0 * self.settled_for
            {
                return Ok(judgement);
            } else if is_fresh && judgement.is_singular() {
                return Err(judgement.refusal::<T>());
            } else if is_fresh
                && judgement.is_usable()
                && best.as_ref().is_none_or(|best| judgement.beats(&best.0))
            {
                best = Some((judgement, self.symbolic.clone(), self.trusts_small_pivots));
            }
            let failures = worst(engine.failures()?);
            tracing::debug!(
                judgement.probe.backward_error,
                failures = failures.len(),
                "the factors are poor"
            );
            // A perturbed pivot with a large column must move first, or its growth would spoil all after it.
            if judgement.may_trust && failures.iter().all(|failure| failure.multiplier < SEVERE) {
                self.trusts_small_pivots = true;
            } else if !is_fresh {
                self.match_again(engine, a, false)?;
                is_fresh = true;
            } else if let Some(delayed) = self.delay(a, &failures, &mut progress)? {
                self.drop_engine(engine);
                self.symbolic = delayed;
            } else if let Some((judgement, symbolic, trusts)) = best.take() {
                self.drop_engine(engine);
                (self.symbolic, self.trusts_small_pivots) = (symbolic, trusts);
                self.settled_for = judgement.contraction().max(f64::MIN_POSITIVE);
            } else if self.matched().pivoting.has_constraints() {
                self.match_again(engine, a, true)?;
                progress = Progress::default();
            } else {
                return Err(judgement.refusal::<T>());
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
        Parts { engine, scaling }: Parts<T>,
        a: &CsrMatrix<T>,
        scratch: &mut Scratch<T>,
    ) -> Result<Judgement> {
        let symmetric = self.options.method()?.properties().symmetric;
        scaling.balance(a, Some(&self.start), symmetric, self.options.nearly_singular)?;
        // A graph of the user's has recorded the symmetry, and only an allocation tells them to record it again.
        if std::mem::replace(&mut self.hermitian, scaling.hermitian) != scaling.hermitian {
            self.drop_engine(engine);
        }
        if !self.has_engine {
            *engine = self.symbolic.engine(&self.options, a)?;
            self.has_engine = true;
        }
        let epsilon = engine.epsilon();
        let least_pivot = if self.trusts_small_pivots { epsilon / 4.0 } else { epsilon.sqrt() };
        let s = Scaled { a, scaling, diagonal: 1.0, least_pivot };
        engine.factor(s)?;
        Judgement::new(&mut **engine, s, &self.options, scratch)
    }

    /// The plan with these pivots moved, unless moves have stopped helping or would cost too much.
    fn delay(
        &self,
        a: &CsrMatrix<T>,
        failures: &[FailedPivot],
        progress: &mut Progress,
    ) -> Result<Option<Symbolic>> {
        if !progress.goes_on(failures) {
            return Ok(None);
        }
        let most_flops = *progress.most_flops.get_or_insert(CHEAP_FLOPS + MOST_GROWTH * self.symbolic.flops);
        self.symbolic.delayed(&self.options, a, self.matched().clone(), failures, most_flops)
    }

    /// Matches the current values, and plans anew if that changes the pivots. Declared signs are dropped.
    fn match_again(
        &mut self,
        engine: &mut Box<dyn Engine<T>>,
        a: &CsrMatrix<T>,
        only_pairs: bool,
    ) -> Result<()> {
        let options = Options { signs: None, ..self.options.clone() };
        let pattern = HostPattern::of(a, true)?;
        let matched = Matched::new(&options, a, &pattern, only_pairs)?;
        self.start_from(&matched)?;
        if matched.pivoting != self.matched().pivoting || self.options.signs.is_some() {
            self.drop_engine(engine);
            self.symbolic = Symbolic::pivoted::<T>(
                &options,
                &self.orderer,
                pattern,
                matched,
                self.symbolic.other_bytes(),
            )?;
        }
        (self.trusts_small_pivots, self.settled_for) = (options.nearly_singular, 0.0);
        self.options = options;
        Ok(())
    }

    /// Before a new plan, so that the old factor and the new are never held together.
    fn drop_engine(&mut self, engine: &mut Box<dyn Engine<T>>) {
        (*engine, self.has_engine) = (Box::new(Empty), false);
    }

    fn start_from(&mut self, matched: &Matched) -> Result<()> {
        // The product of two scales must stay in range.
        let reach = -least_normal::<T>().log2() / 2.0;
        let scale = |&exponent: &i32| T::of(f64::from(exponent).clamp(-reach, reach).exp2());
        for (side, start) in self.start.iter_mut().enumerate() {
            match &matched.exponents {
                Some(exponents) => start.copy_from_slice(&Vec::from_iter(exponents[side].iter().map(scale))),
                None => start.fill(T::one()),
            }?;
        }
        Ok(())
    }
}

/// Whether moving pivots still helps.
#[derive(Default)]
struct Progress {
    delays: usize,
    stalls: usize,
    fewest: Option<usize>,
    most_flops: Option<f64>,
}

impl Progress {
    fn goes_on(&mut self, failures: &[FailedPivot]) -> bool {
        // A handful may take several moves each.
        let falls = self.fewest.is_none_or(|fewest| 3 * failures.len() <= 2 * fewest) || failures.len() <= 8;
        (self.stalls, self.fewest) =
            if falls { (0, Some(failures.len())) } else { (self.stalls + 1, self.fewest) };
        self.delays += 1;
        !failures.is_empty() && self.delays <= MOST_DELAYS && self.stalls < MOST_STALLS
    }
}

/// Those whose multiplier is severe, or at least the square root of the largest. Growth from them may be all that is wrong
/// with the others.
fn worst(mut failures: Vec<FailedPivot>) -> Vec<FailedPivot> {
    let largest = failures.iter().map(|failure| failure.multiplier).fold(0.0, f32::max);
    failures.retain(|failure| failure.multiplier >= largest.sqrt().clamp(NOTED_MULTIPLIER as f32, SEVERE));
    failures
}
