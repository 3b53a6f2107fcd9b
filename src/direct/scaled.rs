//! A factorisation of the scaled matrix, accepted only if the matrix is regular.

use super::analysis::{self, Analysis};
use super::condition::Rejection;
use super::engine::{Empty, Engine, Pivots};
use super::host_lu::HostLu;
use super::host_qr::HostQr;
use super::scaling::{Scaled, Scaling};
use super::{DirectMethod, SolverDirect, condition, dense};
use crate::control::SolverControl;
use crate::csr::CsrMatrix;
use crate::error::{Error, Result};
use crate::host;
use crate::real::Real;
use crate::vector::Vector;

/// The most bytes of a QR factorisation that is made only to name the cause of LU's failure.
const SECOND_OPINION: usize = 256 << 20;

pub(super) struct ScaledFactors<T: Real> {
    pub(super) method: DirectMethod,
    pub(super) engine: Box<dyn Engine<T>>,
    pub(super) scaling: Scaling<T>,
    /// An estimate of the condition number of the scaled matrix in the 1-norm.
    pub(super) condition: f64,
    /// An estimate of the most that a scaled residual of largest entry 1 can change an entry of `x`.
    pub(super) amplification: f64,
}

/// Vectors that factoring may overwrite.
pub(super) type Scratch<'a, T> = [&'a mut Vector<T>; 2];

impl<T: Real> ScaledFactors<T> {
    /// `analyse` is called for Cholesky alone, and only once the cheap refusals are past.
    pub(super) fn new(
        solver: &SolverDirect,
        a: &CsrMatrix<T>,
        analyse: &dyn Fn() -> Result<Analysis<T>>,
        scratch: Scratch<T>,
    ) -> Result<Self> {
        let (method, order, budget) = (solver.method()?, a.shape().0, solver.budget());
        let scaling = Scaling::new(method, a)?;
        let engine: Box<dyn Engine<T>> = match method {
            _ if order == 0 => Box::new(Empty),
            DirectMethod::LuDense => dense::lu(budget, order)?,
            DirectMethod::LuHost => {
                a.pattern.require_on_host("the analysis", [128, 48])?;
                Box::new(HostLu::new(budget, &a.to_host()?)?)
            }
            DirectMethod::QrHost => {
                a.pattern.require_on_host("the analysis", [256, 64])?;
                Box::new(HostQr::new(budget, &Scaled { a, scaling: &scaling, diagonal: 1.0 }.to_host()?)?)
            }
            DirectMethod::Auto => unreachable!("it chooses another method first"),
            DirectMethod::Cholesky => {
                let analysis = analyse()?;
                budget.require(analysis::WHAT, analysis.plan.bytes().total)?;
                let spare = budget.limit.unwrap_or(usize::MAX) - analysis.device_bytes();
                analysis.plan.engine(budget.handle, spare)?
            }
        };
        let mut factors = Self { method, engine, scaling, condition: 1.0, amplification: 0.0 };
        factors.factor(a, scratch)?;
        Ok(factors)
    }

    pub(super) fn refactor(&mut self, a: &CsrMatrix<T>, scratch: Scratch<T>) -> Result<()> {
        self.scaling.fit(self.method, a)?;
        self.factor(a, scratch)
    }

    /// Enqueues `x = A⁻¹ b` for each column.
    pub(super) fn solve(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<()> {
        self.engine.solve_unscaled(x, b, &self.scaling)
    }

    fn factor(&mut self, a: &CsrMatrix<T>, [first, second]: Scratch<T>) -> Result<()> {
        const SINGULAR: Error = Error::Singular { row: None };
        let Some(rejection) = self.factor_scaled(a, [first, second])? else { return Ok(()) };
        if self.method == DirectMethod::Cholesky {
            return Err(match rejection {
                Rejection::Pivot(row) if self.is_indefinite(a)? => {
                    Error::NotPositiveDefinite { what: "the matrix", row }
                }
                _ if self.engine.epsilon() > T::EPSILON => Error::NeedsDoublePrecision,
                Rejection::Pivot(row) => Error::Singular { row },
                _ => SINGULAR,
            });
        }
        self.scaling.fit_on_host(a, host::scaling::unit_free)?;
        let Some(again) = self.factor_scaled(a, [first, second])? else { return Ok(()) };
        if self.method == DirectMethod::QrHost || [rejection, again] == [Rejection::NullVector; 2] {
            return Err(SINGULAR);
        }
        // Growth in LU can end in a zero pivot or an overflow, just as singularity does. QR has no growth.
        let qr = SolverDirect::new(a.handle(), SolverControl::default(), DirectMethod::QrHost)
            .with_memory_budget(SECOND_OPINION);
        let never = || unreachable!("only Cholesky is analysed");
        match Self::new(&qr, a, &never, [first, second]) {
            Ok(_) => Err(Error::Unstable),
            Err(Error::Singular { .. }) => Err(SINGULAR),
            Err(_) if [rejection, again].contains(&Rejection::Inexact) => Err(Error::Unstable),
            Err(_) => Err(SINGULAR),
        }
    }

    fn factor_scaled(&mut self, a: &CsrMatrix<T>, scratch: Scratch<T>) -> Result<Option<Rejection>> {
        let scaled = Scaled { a, scaling: &self.scaling, diagonal: 1.0 };
        if let Pivots::Bad(row) = self.engine.factor(scaled)? {
            return Ok(Some(Rejection::Pivot(row)));
        }
        // Both triangles are judged, since Cholesky's mirror image of one may hide singularity.
        let symmetric = self.method == DirectMethod::Cholesky;
        Ok(match condition::estimate(&mut *self.engine, scaled, symmetric, scratch)? {
            Ok([by_columns, by_rows]) => {
                self.condition = self.scaling.norm * by_columns;
                self.amplification = by_rows * self.scaling.columns.norm_inf()?;
                None
            }
            Err(rejection) => Some(rejection),
        })
    }

    /// After a bad pivot in Cholesky. A few roundings more on the diagonal let a semidefinite matrix factor, but no
    /// indefinite one. Long rows gather more of them.
    fn is_indefinite(&mut self, a: &CsrMatrix<T>) -> Result<bool> {
        let diagonal = 1.0 + f64::max(64.0, 4.0 * self.scaling.norm) * self.engine.epsilon();
        Ok(self.engine.factor(Scaled { a, scaling: &self.scaling, diagonal })? != Pivots::Good)
    }
}
