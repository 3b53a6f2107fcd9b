//! When a solver stops, and what it says afterwards.

use crate::error::{Error, Result};
use crate::method::DirectMethod;

/// How an iterative solver measures the residual `r = b - A x`, given the preconditioner `M⁻¹`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Norm {
    /// The 2-norm of `r`.
    #[default]
    Residual,
    /// The 2-norm of `M⁻¹ r`, which is PETSc's default.
    Preconditioned,
    /// The square root of `r · M⁻¹ r`, for a positive definite preconditioner.
    Natural,
}

/// The most steps and the tolerance of a solve.
///
/// A solve has converged once the 2-norm of `b - A x` is at most the largest of three bounds: the absolute
/// tolerance, the relative tolerance times the norm of `b`, and the reduction times its own starting value.
/// From `x = 0` the last two are the same. A direct solve starts there, and refines for as long as that helps,
/// whatever the most steps.
///
/// Under the last two bounds, an iteration must also converge with each row divided by its size, so that large rows
/// cannot hide unsolved ones. See [`with_row_weights`](Self::with_row_weights).
///
/// ```
/// use cudirect::SolverControl;
///
/// let absolute = SolverControl::new(100, 1e-10);
/// let relative = SolverControl::new(10_000, 0.0).with_relative_tolerance(1e-8);
/// assert_eq!(relative, SolverControl::default());
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SolverControl {
    max_steps: usize,
    tolerance: f64,
    relative_tolerance: f64,
    reduction: f64,
    norm: Norm,
    row_weights: bool,
    history: bool,
}

impl SolverControl {
    /// At most `max_steps` steps towards an absolute `tolerance`.
    pub const fn new(max_steps: usize, tolerance: f64) -> Self {
        Self {
            max_steps,
            tolerance,
            relative_tolerance: 0.0,
            reduction: 0.0,
            norm: Norm::Residual,
            row_weights: true,
            history: false,
        }
    }

    /// Also stops once the residual is this small beside `b`, so that a good start saves steps. If `b` is zero,
    /// so is the answer.
    #[must_use]
    pub const fn with_relative_tolerance(self, relative_tolerance: f64) -> Self {
        Self { relative_tolerance, ..self }
    }

    /// Also stops once the residual has fallen by this factor. That asks more of a good start than of a poor one.
    #[must_use]
    pub const fn with_reduction(self, reduction: f64) -> Self {
        Self { reduction, ..self }
    }

    /// Measures the residual and `b` in this norm. Direct solvers ignore it.
    #[must_use]
    pub const fn with_norm(self, norm: Norm) -> Self {
        Self { norm, ..self }
    }

    /// Whether the relative tolerance and the reduction must also hold, within a factor of 4, with each row of
    /// `b - A x` and of `b` divided by its [size](crate::Operator::row_sizes). By default they must, in
    /// [`Norm::Residual`].
    ///
    /// Turn it off only to reproduce the iteration counts of another library.
    #[must_use]
    pub const fn with_row_weights(self, row_weights: bool) -> Self {
        Self { row_weights, ..self }
    }

    /// Keeps the residual norm of every step in [`Report::history`].
    #[must_use]
    pub const fn with_history(self, history: bool) -> Self {
        Self { history, ..self }
    }

    /// The most steps.
    pub const fn max_steps(&self) -> usize {
        self.max_steps
    }

    /// The absolute tolerance.
    pub const fn tolerance(&self) -> f64 {
        self.tolerance
    }

    /// The relative tolerance, or 0 if none was asked for.
    pub const fn relative_tolerance(&self) -> f64 {
        self.relative_tolerance
    }

    /// The reduction, or 0 if none was asked for.
    pub const fn reduction(&self) -> f64 {
        self.reduction
    }

    /// The norm that is tested.
    pub const fn norm(&self) -> Norm {
        self.norm
    }

    /// Whether the history is kept.
    pub const fn keeps_history(&self) -> bool {
        self.history
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let bounds = [self.tolerance, self.relative_tolerance, self.reduction];
        for (name, value) in ["tolerance", "relative tolerance", "reduction"].into_iter().zip(bounds) {
            if !(value.is_finite() && value >= 0.0) {
                return Err(Error::InvalidArgument(format!(
                    "the {name} must be finite and not negative, but is {value}"
                )));
            }
        }
        Ok(())
    }

    /// Whether an iteration has the second test, on rows divided by their sizes.
    pub(crate) fn weighs_rows(&self) -> bool {
        self.row_weights && self.norm == Norm::Residual && self.relative_tolerance.max(self.reduction) > 0.0
    }

    /// The residual norm to reach from `initial`, if `b` has this norm.
    pub(crate) fn target(&self, initial: f64, b: f64) -> f64 {
        self.tolerance.max(self.relative_target(initial, b))
    }

    /// The same without the absolute tolerance.
    pub(crate) fn relative_target(&self, initial: f64, b: f64) -> f64 {
        (self.relative_tolerance * b).max(self.reduction * initial)
    }
}

impl Default for SolverControl {
    /// At most 10,000 steps towards a relative tolerance of 1e-8.
    fn default() -> Self {
        Self::new(10_000, 0.0).with_relative_tolerance(1e-8)
    }
}

/// How a successful solve went, for every solver.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Iterations, or steps of refinement.
    pub steps: usize,
    /// The 2-norm of `b - A x`, computed from the returned `x`.
    pub residual_norm: f64,
    /// The same at the start, which for a direct solve is `x = 0`.
    pub initial_residual_norm: f64,
    /// The 2-norm of `b`.
    pub rhs_norm: f64,
    /// With a declared null space: the share of `b`, by norm, that was removed as incompatible. The
    /// other figures are those of the rest.
    pub incompatible_part: Option<f64>,
    /// Direct solves: the largest `|b - A x| / (|A| |x| + |b|)` over the rows.
    pub backward_error: Option<f64>,
    /// Direct solves: an estimated bound on the error of `x`, as `max |x - exact| / max |x|`, where `exact` solves the
    /// system with just the numbers that were given.
    pub error_bound: Option<f64>,
    /// Direct solves: an estimate of the 1-norm condition number after scaling.
    pub condition: Option<f64>,
    /// The direct method that found `x`, or `None` after an iteration.
    pub method: Option<DirectMethod>,
    /// Whether the iteration was replayed as a CUDA graph, and not launched step by step.
    pub captured: bool,
    /// The control's norm at the start and after each step, if it asked for that. Between two true
    /// residuals, these are estimates.
    pub history: Vec<f64>,
}

impl Report {
    /// The norm of the residual over that of `b`, or 0 if the residual is.
    pub fn relative_residual(&self) -> f64 {
        if self.residual_norm > 0.0 { self.residual_norm / self.rhs_norm } else { 0.0 }
    }
}
