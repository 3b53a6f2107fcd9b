//! The solve that refinement repeats.

use super::anchored::Anchored;
use super::gmres;
use super::inverse::Inverse;
use super::scaled::ScaledFactors;
use super::system::System;
use crate::error::Result;
use crate::scalar::Scalar;
use crate::vector::{Vector, Window};

/// It multiplies with the inverse if there is one, or else solves with the factors.
pub(super) struct Unchecked<'a, T: Scalar> {
    pub(super) factors: &'a mut ScaledFactors<T>,
    pub(super) inverse: Option<&'a Inverse<T>>,
    pub(super) anchored: Option<&'a mut Anchored<T>>,
    pub(super) transposed: bool,
    /// Whether GMRES improves each correction.
    pub(super) by_gmres: bool,
}

impl<T: Scalar> Unchecked<'_, T> {
    /// Enqueues `x = A⁻¹ b` or `x = A⁻ᵀ b` for each column.
    pub(super) fn apply(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<()> {
        let mut solve = |x: &mut Vector<T>, b: &Vector<T>| match self.inverse {
            Some(inverse) => inverse.apply(x, b),
            None => self.factors.solve(x, b, self.transposed),
        };
        match &mut self.anchored {
            _ if b.is_empty() => Ok(()),
            Some(anchored) => anchored.apply(x, b, self.transposed, &mut solve),
            None => solve(x, b),
        }
    }

    /// The corrections for these residuals.
    pub(super) fn corrections(&mut self, x: &mut Vector<T>, r: &Vector<T>, system: &System<T>) -> Result<()> {
        self.apply(x, r)?;
        if !self.by_gmres {
            return Ok(());
        }
        let (a, units) =
            (system.matrix(self.transposed)?, self.factors.scaling.sides(self.transposed)[1].try_clone()?);
        let (column, mut own) = (Window::whole(units.len()), Vector::zeros(x.handle(), units.len())?);
        for first in (0..x.len()).step_by(column.len) {
            own.copy_window(x, Window { from: first, ..column })?;
            gmres::improve(&mut own, a, &units, &mut |x, b| self.apply(x, b))?;
            x.copy_window(&own, Window { to: first, ..column })?;
        }
        Ok(())
    }
}
