//! A factorisation of the scaled matrix, accepted only if the matrix is regular.

use super::engine::{Budget, Empty, Engine, Pivots};
use super::host_lu::HostLu;
use super::{DirectMethod, condition, dense, sparse_cholesky};
use crate::error::{Error, Result};
use crate::host::scaling::{self, Scaled};
use crate::host::{HostMatrix, symmetry};
use crate::real::Real;
use crate::vector::Vector;

/// The factors of `S = diag(rows) A diag(columns)`.
pub(super) struct ScaledFactors<T: Real> {
    pub(super) method: DirectMethod,
    pub(super) engine: Box<dyn Engine<T>>,
    pub(super) rows: Vector<T>,
    pub(super) columns: Vector<T>,
    /// An estimate of the condition number of `S` in the 1-norm.
    pub(super) condition: f64,
}

impl<T: Real> ScaledFactors<T> {
    pub(super) fn new(budget: Budget, method: DirectMethod, a: &HostMatrix<T>) -> Result<Self> {
        let (input, order) = (Input::new(method, a)?, a.rows());
        let engine: Box<dyn Engine<T>> = match method {
            _ if order == 0 => Box::new(Empty),
            DirectMethod::LuDense => dense::lu(budget, order)?,
            DirectMethod::LuHost => Box::new(HostLu::new(budget, input.to_factor())?),
            DirectMethod::Cholesky => match dense::cholesky(budget, order)? {
                Some(dense) => dense,
                None => sparse_cholesky::new(budget, input.to_factor())?,
            },
        };
        let vector = || Vector::zeros(budget.handle, order);
        let mut factors = Self { method, engine, rows: vector()?, columns: vector()?, condition: 1.0 };
        factors.factor(a, &input)?;
        Ok(factors)
    }

    pub(super) fn refactor(&mut self, a: &HostMatrix<T>) -> Result<()> {
        self.factor(a, &Input::new(self.method, a)?)
    }

    /// Enqueues `x = A⁻¹ b` for each column.
    pub(super) fn solve(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<()> {
        x.add_scaled_rows(T::one(), &self.rows, b, T::zero())?;
        self.engine.solve(x, false)?;
        x.scale_rows(&self.columns)
    }

    fn factor(&mut self, a: &HostMatrix<T>, input: &Input<T>) -> Result<()> {
        match self.factor_scaled(input) {
            Err(singular @ Error::Singular { .. }) if self.method != DirectMethod::Cholesky => self
                .factor_scaled(&Input { scaled: scaling::unit_free(a)?, mirrored: None })
                .or(Err(singular)),
            other => other,
        }
    }

    fn factor_scaled(&mut self, input: &Input<T>) -> Result<()> {
        if let Pivots::Bad(row) = self.engine.factor(input.to_factor())? {
            let indefinite = self.method == DirectMethod::Cholesky
                && self.engine.factor(&nudged(input.to_factor().clone()))? != Pivots::Good;
            return Err(if indefinite {
                Error::NotPositiveDefinite { what: "the matrix", row }
            } else {
                Error::Singular { row }
            });
        }
        // The caller's matrix is judged, since mirroring may have made a singular one regular.
        let scaled = &input.scaled;
        self.condition = condition::estimate(self.rows.handle(), &mut *self.engine, &scaled.matrix)?;
        self.rows.copy_from_slice(&scaled.rows)?;
        self.columns.copy_from_slice(&scaled.columns)
    }
}

struct Input<T> {
    scaled: Scaled<T>,
    /// For Cholesky, the scaled matrix made exactly symmetric.
    mirrored: Option<HostMatrix<T>>,
}

impl<T: Real> Input<T> {
    fn new(method: DirectMethod, a: &HostMatrix<T>) -> Result<Self> {
        if method != DirectMethod::Cholesky {
            return Ok(Self { scaled: scaling::general(a)?, mirrored: None });
        }
        symmetry::check(a)?;
        let scaled = scaling::symmetric(a)?;
        // Only an entry far above its two diagonal entries can overflow in scaling.
        let indefinite = |_| Error::NotPositiveDefinite { what: "the matrix", row: None };
        Ok(Self { mirrored: Some(symmetry::mirror_lower(&scaled.matrix).map_err(indefinite)?), scaled })
    }

    fn to_factor(&self) -> &HostMatrix<T> {
        self.mirrored.as_ref().unwrap_or(&self.scaled.matrix)
    }
}

/// A few roundings more on the diagonal let a semidefinite matrix factor, but no indefinite one.
fn nudged<T: Real>(mut a: HostMatrix<T>) -> HostMatrix<T> {
    for diagonal in a.diag_iter_mut().flatten() {
        *diagonal *= T::of(1.0 + 64.0 * T::EPSILON);
    }
    a
}
