//! The residual norms that end one solve.

use super::system::Norms;
use super::weights::SLACK;
use crate::control::SolverControl;
use crate::error::{Error, Stop};
use crate::scalar::Scalar;

#[derive(Clone, Copy)]
pub(super) struct Goal {
    /// In the control's norm.
    pub(super) target: f64,
    /// With the rows weighted, if there are weights.
    pub(super) weighted: Option<f64>,
    /// The absolute tolerance is in the caller's units, and so needs no second test.
    absolute: f64,
    rhs: Norms,
}

impl Goal {
    pub(super) fn new(control: &SolverControl, initial: Norms, rhs: Norms) -> Self {
        Self {
            target: control.target(initial.tested, rhs.tested),
            weighted: initial
                .weighted
                .zip(rhs.weighted)
                .map(|(initial, b)| control.relative_target(initial, b)),
            absolute: control.tolerance(),
            rhs,
        }
    }

    pub(super) fn is_met(&self, norms: Norms) -> bool {
        norms.tested <= self.target && !self.fails_only_weighted(norms)
    }

    /// Whether only the weighted test still fails.
    pub(super) fn fails_only_weighted(&self, norms: Norms) -> bool {
        let fails = norms.weighted.zip(self.weighted).is_some_and(|(norm, target)| norm > SLACK * target);
        fails && norms.tested <= self.target && norms.tested > self.absolute
    }

    /// Whether only the weighted test fails, and that at the attainable accuracy: `‖W r‖ ≤ min(8 ε size, ∛ε ‖W b‖)`,
    /// where `size` estimates `‖W A‖ ‖x‖`.
    pub(super) fn is_met_but_for_rounding<T: Scalar>(&self, norms: Norms, size: f64) -> bool {
        let floor = self.rhs.weighted.map(|b| f64::min(8.0 * T::EPSILON * size, T::EPSILON.cbrt() * b));
        self.fails_only_weighted(norms) && norms.weighted <= floor
    }

    /// With the figures of the test that failed. `least` is the size of a row of weight 1.
    pub(super) fn missed(&self, reason: Stop, steps: usize, norms: Norms, least: f64) -> Error {
        let weighted = self.fails_only_weighted(norms);
        let [residual_norm, tolerance, rhs_norm] = match weighted {
            true => {
                [norms.weighted, self.weighted, self.rhs.weighted].map(|norm| norm.unwrap_or(0.0) / least)
            }
            false => [norms.tested, self.target, self.rhs.tested],
        };
        Error::NotConverged { reason, steps, residual_norm, tolerance, rhs_norm, weighted }
    }
}
