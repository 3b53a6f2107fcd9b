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
    method: DirectMethod,
    pub(super) engine: Box<dyn Engine<T>>,
    pub(super) rows: Vector<T>,
    pub(super) columns: Vector<T>,
    /// An estimate of the condition number of `S` in the 1-norm.
    pub(super) condition: f64,
}

impl<T: Real> ScaledFactors<T> {
    pub(super) fn new(budget: Budget, method: DirectMethod, a: &HostMatrix<T>) -> Result<Self> {
        let (scaled, order) = (scale(method, a)?, a.rows());
        let engine: Box<dyn Engine<T>> = match method {
            _ if order == 0 => Box::new(Empty),
            DirectMethod::LuDense => dense::lu(budget, order)?,
            DirectMethod::LuHost => Box::new(HostLu::new(budget, &scaled.matrix)?),
            DirectMethod::Cholesky => match dense::cholesky(budget, order)? {
                Some(dense) => dense,
                None => sparse_cholesky::new(budget, &scaled.matrix)?,
            },
        };
        let vector = || Vector::zeros(budget.handle, order);
        let mut factors = Self { method, engine, rows: vector()?, columns: vector()?, condition: 1.0 };
        factors.factor(a, scaled)?;
        Ok(factors)
    }

    pub(super) fn refactor(&mut self, a: &HostMatrix<T>) -> Result<()> {
        self.factor(a, scale(self.method, a)?)
    }

    /// Enqueues `x = A⁻¹ b` for each column.
    pub(super) fn solve(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<()> {
        x.add_scaled_rows(T::one(), &self.rows, b, T::zero())?;
        self.engine.solve(x, false)?;
        x.scale_rows(&self.columns)
    }

    fn factor(&mut self, a: &HostMatrix<T>, scaled: Scaled<T>) -> Result<()> {
        match self.factor_scaled(scaled) {
            Err(singular @ Error::Singular { .. }) if self.method != DirectMethod::Cholesky => {
                self.factor_scaled(scaling::unit_free(a)?).or(Err(singular))
            }
            other => other,
        }
    }

    fn factor_scaled(&mut self, scaled: Scaled<T>) -> Result<()> {
        if let Pivots::Bad(row) = self.engine.factor(&scaled.matrix)? {
            let indefinite = self.method == DirectMethod::Cholesky
                && self.engine.factor(&nudged(scaled.matrix))? != Pivots::Good;
            return Err(if indefinite {
                Error::NotPositiveDefinite { what: "the matrix", row }
            } else {
                Error::Singular { row }
            });
        }
        self.condition = condition::estimate(self.rows.handle(), &mut *self.engine, &scaled.matrix)?;
        self.rows.copy_from_slice(&scaled.rows)?;
        self.columns.copy_from_slice(&scaled.columns)
    }
}

fn scale<T: Real>(method: DirectMethod, a: &HostMatrix<T>) -> Result<Scaled<T>> {
    if method != DirectMethod::Cholesky {
        return scaling::general(a);
    }
    symmetry::check(a)?;
    let scaled = scaling::symmetric(a)?;
    // Only an entry far above its two diagonal entries can overflow in scaling.
    let indefinite = |_| Error::NotPositiveDefinite { what: "the matrix", row: None };
    Ok(Scaled { matrix: symmetry::mirror_lower(&scaled.matrix).map_err(indefinite)?, ..scaled })
}

/// A few roundings more on the diagonal let a semidefinite matrix factor, but no indefinite one.
fn nudged<T: Real>(mut a: HostMatrix<T>) -> HostMatrix<T> {
    for diagonal in a.diag_iter_mut().flatten() {
        *diagonal *= T::of(1.0 + 64.0 * T::EPSILON);
    }
    a
}
