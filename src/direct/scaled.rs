//! A factorisation of the scaled matrix, accepted only if the matrix is nonsingular.

use super::condition::{self, Rejection};
use super::engine::{Empty, Engine, Pivots};
use super::options::Options;
use super::scaling::{self, Scaled, Scaling};
use super::symbolic::Symbolic;
use super::{dense_lu, host_engine};
use crate::control::SolverControl;
use crate::csr::CsrMatrix;
use crate::error::{Error, Result};
use crate::method::DirectMethod;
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
    /// `analyse` is called for a multifrontal method alone, and only once the cheap refusals are past.
    pub(super) fn new(
        options: &Options,
        a: &CsrMatrix<T>,
        analyse: &dyn Fn() -> Result<Symbolic>,
        scratch: Scratch<T>,
    ) -> Result<Self> {
        let (method, order, budget) = (options.method()?, a.shape().0, options.budget());
        let scaling = Scaling::new(method.properties(), a)?;
        let engine: Box<dyn Engine<T>> = match method {
            _ if order == 0 => Box::new(Empty),
            DirectMethod::Cholesky => analyse()?.engine(options)?,
            DirectMethod::LuDense => dense_lu::engine(budget, order)?,
            DirectMethod::LuHost => Box::new(host_engine::sparse_lu(budget, a)?),
            DirectMethod::QrHost => Box::new(host_engine::sparse_qr(budget, a)?),
            DirectMethod::Auto => unreachable!("it chooses another method first"),
        };
        let mut factors = Self { method, engine, scaling, condition: 1.0, amplification: 0.0 };
        factors.factor(a, scratch)?;
        Ok(factors)
    }

    pub(super) fn refactor(&mut self, a: &CsrMatrix<T>, scratch: Scratch<T>) -> Result<()> {
        self.scaling.fit(self.method.properties(), a)?;
        self.factor(a, scratch)
    }

    /// Enqueues `x = A⁻¹ b` for each column.
    pub(super) fn solve(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<()> {
        self.engine.solve_unscaled(x, b, &self.scaling)
    }

    fn factor(&mut self, a: &CsrMatrix<T>, [first, second]: Scratch<T>) -> Result<()> {
        const SINGULAR: Error = Error::Singular { row: None };
        let Some(rejection) = self.factor_scaled(a, [first, second])? else { return Ok(()) };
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
        self.scaling.fit_on_host(a, scaling::host::unit_free)?;
        let Some(again) = self.factor_scaled(a, [first, second])? else { return Ok(()) };
        if !properties.growth || [rejection, again] == [Rejection::NullVector; 2] {
            return Err(SINGULAR);
        }
        // Growth in LU can end in a zero pivot or an overflow, just as singularity does. QR has no growth.
        let qr = Options::new(a.handle(), SolverControl::default(), DirectMethod::QrHost.name());
        let qr = Options { memory_budget: Some(SECOND_OPINION), ..qr };
        let never = || unreachable!("QR is not multifrontal");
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
        // The estimate multiplies with both triangles: the matrix may be singular where the mirror image of one is not.
        let symmetric = self.method.properties().symmetric;
        Ok(match condition::estimate(&mut *self.engine, scaled, symmetric, scratch)? {
            Ok([by_columns, by_rows]) => {
                self.condition = self.scaling.norm * by_columns;
                self.amplification = by_rows * self.scaling.columns.norm_inf()?;
                None
            }
            Err(rejection) => Some(rejection),
        })
    }

    /// After a bad pivot, tells an indefinite matrix from a semidefinite one: only the latter factors once its diagonal
    /// is a few roundings larger. Rounding errors add up along a row, so the shift grows with the norm.
    fn is_indefinite(&mut self, a: &CsrMatrix<T>) -> Result<bool> {
        let diagonal = 1.0 + f64::max(64.0, 4.0 * self.scaling.norm) * self.engine.epsilon();
        Ok(self.engine.factor(Scaled { a, scaling: &self.scaling, diagonal })? != Pivots::Good)
    }
}
