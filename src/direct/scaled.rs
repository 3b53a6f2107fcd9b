//! A factorisation of the scaled matrix, accepted only if the matrix is nonsingular.

use super::condition::{self, Estimate, Rejection};
use super::engine::{Determinant, Empty, Engine, Pivots, Size};
use super::ladder::{Ladder, Parts};
use super::options::Options;
use super::ordering::Orderer;
use super::scaling::{self, Scaled, Scaling};
use super::symbolic::Symbolic;
use super::tally::Scratch;
use super::{dense_lu, host_engine};
use crate::control::SolverControl;
use crate::csr::CsrMatrix;
use crate::error::{Error, Result};
use crate::method::DirectMethod;
use crate::scalar::Scalar;
use crate::vector::Vector;

/// The most bytes of a factorisation that is made only to confirm or to explain another's failure.
pub(super) const SECOND_OPINION: usize = 256 << 20;

pub(super) struct ScaledFactors<T: Scalar> {
    pub(super) method: DirectMethod,
    pub(super) engine: Box<dyn Engine<T>>,
    pub(super) scaling: Scaling<T>,
    pub(super) size: Size,
    /// An estimate of the condition number of the scaled matrix in the 1-norm.
    pub(super) condition: f64,
    /// An estimate of the most that a scaled residual of largest entry 1 can change an entry of `x`; then the same for
    /// the transpose.
    pub(super) amplification: [f64; 2],
    /// The normwise backward error of a solve, where that is measured, and at least the ε of the factors.
    pub(super) solve_error: f64,
    /// The relative error of a solve, in the worst direction that was tried.
    pub(super) contraction: f64,
    /// The bytes that count against the user's budget.
    pub(super) held: u128,
    /// The number of negative eigenvalues, where it is certain.
    pub(super) negative: Option<usize>,
    /// Whether the user accepts a nearly singular matrix.
    pub(super) nearly_singular: bool,
    /// For a method with static pivoting.
    ladder: Option<Ladder<T>>,
}

/// Where a multifrontal method gets its plan.
pub(super) struct Source<'a> {
    pub(super) orderer: &'a Orderer,
    /// One that was made earlier, perhaps for other values.
    pub(super) known: Option<&'a Symbolic>,
    /// It is called only once the cheap refusals are past.
    pub(super) analyse: &'a dyn Fn() -> Result<Symbolic>,
}

impl<T: Scalar> ScaledFactors<T> {
    pub(super) fn new(
        options: &Options,
        a: &CsrMatrix<T>,
        source: Source,
        scratch: &mut Scratch<T>,
    ) -> Result<Self> {
        let (method, order, budget) = (options.method()?, a.shape().0, options.budget());
        let (mut scaling, mut ladder) = (Scaling::new(options, a)?, None);
        let symbolic = || source.known.cloned().map_or_else(source.analyse, Ok);
        let mut held = None;
        let (size, engine): (Size, Box<dyn Engine<T>>) = match method {
            _ if order == 0 => (Size::default(), Box::new(Empty)),
            DirectMethod::Cholesky => {
                let plan = symbolic()?;
                held = Some(plan.device_bytes());
                (plan.size, plan.engine(options, a)?)
            }
            DirectMethod::Ldlt | DirectMethod::Lu => {
                scaling.balance(a, None, method.properties().symmetric, options.nearly_singular)?;
                ladder = Some(Ladder::new(options, source.orderer, symbolic()?)?);
                (Size::default(), Box::new(Empty))
            }
            DirectMethod::LuDense => dense_lu::engine(budget, order)?,
            DirectMethod::LuHost => host_engine::sparse_lu(budget, a)?,
            DirectMethod::QrHost => host_engine::sparse_qr(budget, a)?,
            DirectMethod::Auto => unreachable!("it chooses another method first"),
        };
        let (condition, amplification, nearly_singular) = (1.0, [0.0; 2], options.nearly_singular);
        let mut factors = Self {
            method,
            engine,
            scaling,
            size,
            condition,
            amplification,
            solve_error: 0.0,
            contraction: 0.0,
            held: held.unwrap_or(size.bytes),
            negative: None,
            nearly_singular,
            ladder,
        };
        factors.factor(a, source.known.is_none(), scratch)?;
        Ok(factors)
    }

    pub(super) fn refactor(&mut self, a: &CsrMatrix<T>, scratch: &mut Scratch<T>) -> Result<()> {
        self.scaling.fit(self.method.properties(), a, f64::INFINITY)?;
        self.factor(a, false, scratch)
    }

    /// Enqueues `x = A⁻¹ b` or `x = A⁻ᵀ b` for each column.
    pub(super) fn solve(&mut self, x: &mut Vector<T>, b: &Vector<T>, transposed: bool) -> Result<()> {
        self.engine.solve_unscaled(x, b, &self.scaling, transposed)
    }

    /// That of the matrix as it was before scaling, unless the engine hides its pivots.
    pub(super) fn determinant(&self) -> Result<Option<Determinant>> {
        let Some(scaled) = self.engine.determinant()? else { return Ok(None) };
        let scales = self.scaling.rows.to_vec()?.into_iter().chain(self.scaling.columns.to_vec()?);
        // Each is a power of two, so this sum is exact.
        let doublings: f64 = scales.map(|scale| scale.real_part().log2().round()).sum();
        let sign = if self.ladder.as_ref().is_some_and(Ladder::is_odd) { -scaled.sign } else { scaled.sign };
        Ok(Some(Determinant { log_abs: scaled.log_abs - doublings * std::f64::consts::LN_2, sign }))
    }

    /// `is_fresh` says that the plan, if there is one, was made from these very values.
    fn factor(&mut self, a: &CsrMatrix<T>, is_fresh: bool, scratch: &mut Scratch<T>) -> Result<()> {
        let (estimate, negative, [solve_error, probed]) = match &mut self.ladder {
            None => (self.factor_directly(a, scratch)?, 0, [0.0; 2]),
            Some(ladder) => {
                let parts = Parts { engine: &mut self.engine, scaling: &mut self.scaling };
                let judgement = ladder.climb(parts, a, is_fresh, scratch)?;
                (self.size, self.held) = (ladder.symbolic.size, ladder.symbolic.device_bytes());
                (
                    judgement.estimate,
                    judgement.counts.negative,
                    [judgement.probe.backward_error, judgement.probe.error],
                )
            }
        };
        let [by_columns, by_rows] = estimate.inverse_norms;
        self.negative = (self.scaling.hermitian && estimate.rejection.is_none()).then_some(negative);
        self.solve_error = solve_error.max(self.engine.epsilon());
        (self.condition, self.contraction) = (self.scaling.norm * by_columns, estimate.lost.max(probed));
        let [largest, of_rows] = scratch.tally.largest_of(&self.scaling.columns, &self.scaling.rows)?;
        self.amplification = [by_rows * largest, by_columns * of_rows];
        Ok(())
    }

    /// For a method that does not plan its pivots.
    fn factor_directly(&mut self, a: &CsrMatrix<T>, scratch: &mut Scratch<T>) -> Result<Estimate> {
        const SINGULAR: Error = Error::Singular { row: None };
        let rejection = match self.factor_scaled(a, scratch)? {
            Ok(estimate) => return Ok(estimate),
            Err(rejection) => rejection,
        };
        let properties = self.method.properties();
        if properties.definite {
            return Err(match rejection {
                Rejection::Pivot(row) if self.is_indefinite(a)? => {
                    Error::NotPositiveDefinite { what: "the matrix", row }
                }
                _ if self.engine.epsilon() > T::EPSILON => Error::NeedsDoublePrecision,
                Rejection::Pivot(row) => Error::Singular { row },
                _ => SINGULAR,
            });
        }
        self.scaling.fit_on_host(a, &scaling::host::unit_free)?;
        let again = match self.factor_scaled(a, scratch)? {
            Ok(estimate) => return Ok(estimate),
            Err(rejection) => rejection,
        };
        if !properties.growth || [rejection, again] == [Rejection::NullVector; 2] {
            return Err(SINGULAR);
        }
        // Growth in LU can end in a zero pivot or an overflow, just as singularity does. QR has no growth.
        let qr = Options::new(a.handle(), SolverControl::default(), DirectMethod::QrHost.name());
        let qr = Options { memory_budget: Some(SECOND_OPINION), ..qr };
        let source = Source {
            orderer: &Orderer::default(),
            known: None,
            analyse: &|| unreachable!("QR is not multifrontal"),
        };
        match Self::new(&qr, a, source, scratch) {
            Ok(_) => Err(Error::Unstable),
            Err(Error::Singular { .. }) => Err(SINGULAR),
            Err(_) if [rejection, again].contains(&Rejection::Inexact) => Err(Error::Unstable),
            Err(_) => Err(SINGULAR),
        }
    }

    fn factor_scaled(
        &mut self,
        a: &CsrMatrix<T>,
        scratch: &mut Scratch<T>,
    ) -> Result<Result<Estimate, Rejection>> {
        let scaled = Scaled::new(a, &self.scaling);
        if let Pivots::Bad(row) = self.engine.factor(scaled)? {
            return Ok(Err(Rejection::Pivot(row)));
        }
        // The estimate multiplies with both triangles: the matrix may be singular where the mirror image of one is not.
        let estimate =
            condition::estimate(&mut *self.engine, scaled, self.method.properties().symmetric, scratch)?;
        let refusal =
            estimate.rejection.filter(|&why| !(self.nearly_singular && why == Rejection::NullVector));
        Ok(refusal.map_or(Ok(estimate), Err))
    }

    /// After a bad pivot, tells an indefinite matrix from a semidefinite one: only the latter factors once its diagonal
    /// is a few roundings larger. Rounding errors add up along a row, so the shift grows with the norm.
    fn is_indefinite(&mut self, a: &CsrMatrix<T>) -> Result<bool> {
        let diagonal = 1.0 + f64::max(64.0, 4.0 * self.scaling.norm) * self.engine.epsilon();
        Ok(self.engine.factor(Scaled { diagonal, ..Scaled::new(a, &self.scaling) })? != Pivots::Good)
    }
}
