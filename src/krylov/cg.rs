//! Conjugate gradients that believe only the true residual.

use std::fmt;

use super::iteration::{CgIteration, Factors};
use super::recurrence::{BATCH, Breakdown, Progress};
use crate::backend::Loop;
use crate::control::{Report, SolverControl};
use crate::error::{Error, Result, check_square};
use crate::handle::Handle;
use crate::operator::{DiagonalPreconditioner, Operator, Preconditioner};
use crate::real::{Real, reciprocal_power_of_two};
use crate::vector::{Vector, check_vectors};

/// Preconditioned conjugate gradients, for symmetric positive definite operators.
///
/// ```
/// use cudirect::{CsrMatrix, Handle, Jacobi, SolverCg, SolverControl, Vector};
///
/// let handle = Handle::auto()?;
/// let a = CsrMatrix::from_triplets(&handle, (2, 2), &[(0, 0, 2.0), (1, 1, 4.0)])?;
/// let b = Vector::from_slice(&handle, &[2.0, 8.0])?;
/// let mut x = Vector::zeros(&handle, 2)?;
///
/// let report = SolverCg::new(&handle, SolverControl::default()).solve(&a, &mut x, &b, Jacobi::new(&a)?)?;
/// assert_eq!((report.steps, x.to_vec()?), (1, vec![1.0, 2.0]));
/// # Ok::<(), cudirect::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct SolverCg {
    handle: Handle,
    control: SolverControl,
}

impl SolverCg {
    /// A solver on this handle.
    pub fn new(handle: impl AsRef<Handle>, control: SolverControl) -> Self {
        Self { handle: handle.as_ref().clone(), control }
    }

    /// When the solver stops.
    pub fn control(&self) -> &SolverControl {
        &self.control
    }

    /// Prepares and solves once. See [`Cg::solve`].
    pub fn solve<T: Real>(
        &self,
        a: impl Operator<T>,
        x: &mut Vector<T>,
        b: &Vector<T>,
        preconditioner: impl Preconditioner<T>,
    ) -> Result<Report> {
        check_vectors(&self.handle, check_square(a.shape())?, x, b)?;
        self.prepare(a, preconditioner)?.solve(x, b)
    }

    /// Allocates the vectors and records the graph, for any number of solves.
    pub fn prepare<T: Real, A: Operator<T>, P: Preconditioner<T>>(
        &self,
        a: A,
        preconditioner: P,
    ) -> Result<Cg<T, A, P>> {
        self.prepare_variant(a, preconditioner, None)
    }

    /// The same for merged CG, whose steps are one update pass, one product and one pass of sums.
    ///
    /// It moves less memory and waits for one reduction in place of three. Its solves are checked
    /// against the true residual like any other.
    pub fn prepare_merged<T: Real, A: Operator<T>, P: DiagonalPreconditioner<T>>(
        &self,
        a: A,
        preconditioner: P,
    ) -> Result<Cg<T, A, P>> {
        self.prepare_variant(a, preconditioner, Some(P::factors))
    }

    fn prepare_variant<T: Real, A: Operator<T>, P: Preconditioner<T>>(
        &self,
        a: A,
        preconditioner: P,
        merged: Option<Factors<T, P>>,
    ) -> Result<Cg<T, A, P>> {
        self.control.validate()?;
        let mut iteration =
            CgIteration::new(&self.handle, check_square(a.shape())?, a, preconditioner, merged)?;
        let repeat = Some(iteration.record()?);
        Ok(Cg { repeat, iteration, solver: self.clone() })
    }
}

/// A true residual within this factor of the recurrence's keeps the direction, once: a restart
/// would throw away all that CG has learnt.
const NEAR_MISS: f64 = 1.05;

/// The steps since CG last started from the true residual alone.
#[derive(Clone, Copy, Default)]
struct Pass {
    progress: Progress,
    /// What the residual was multiplied by.
    scale: f64,
    resumed: bool,
}

/// CG made ready for one operator and one preconditioner. Its solves allocate no device memory.
pub struct Cg<T: Real, A, P> {
    /// Absent after the user may have changed what it recorded.
    repeat: Option<Loop>,
    iteration: CgIteration<T, A, P>,
    solver: SolverCg,
}

impl<T: Real, A: Operator<T>, P: Preconditioner<T>> Cg<T, A, P> {
    /// Solves `A x = b`, starting from what `x` holds.
    ///
    /// Success means that `b - A x`, computed anew, meets the control. Where the recurrence has
    /// drifted from it, CG restarts for as long as that helps. Bad input leaves `x` untouched;
    /// after any other failure it holds the last finite iterate.
    pub fn solve(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<Report> {
        let _span = tracing::debug_span!("cg", order = x.len()).entered();
        let control = self.solver.control;
        check_vectors(&self.solver.handle, self.iteration.correction.len(), x, b)?;
        x.check_finite("x")?;
        if self.repeat.is_none() {
            self.repeat = Some(self.iteration.record()?);
        }
        let initial = self.true_residual(x, b)?;
        let target = control.target(initial);
        let mut report = Report {
            residual_norm: initial,
            initial_residual_norm: initial,
            captured: self.repeat.as_ref().is_some_and(Loop::is_graph),
            history: Vec::from_iter(control.history().then_some(initial)),
            ..Report::default()
        };

        let (mut previous, mut pass) = (f64::INFINITY, Pass::default());
        while report.residual_norm > target {
            let Report { steps, residual_norm, .. } = report;
            let stop = |reason| Err(Error::NotConverged { reason, steps, residual_norm, tolerance: target });
            if let Some(breakdown) = pass.progress.breakdown {
                return Err(explain(breakdown));
            } else if steps >= control.max_steps() {
                return stop("the step limit was reached");
            } else if residual_norm >= 0.9 * previous {
                return stop("the residual stopped falling");
            }
            let drift = residual_norm * pass.scale / pass.progress.norm;
            let aim = if steps > 0 && !pass.resumed && drift < NEAR_MISS {
                pass.resumed = true;
                target / drift.max(1.0)
            } else {
                // With a residual near 1, the dot products neither overflow nor vanish.
                pass = Pass { scale: reciprocal_power_of_two::<T>(residual_norm), ..Pass::default() };
                previous = residual_norm;
                // A restart that aimed just below the target would look like stagnation.
                if steps == 0 { target } else { target.min(residual_norm / 4.0) }
            };
            pass.progress = self.correct(x, pass, aim.max(T::EPSILON * residual_norm), &mut report)?;
            report.residual_norm = self.true_residual(x, b)?;
            if let Some(last) = report.history.last_mut() {
                *last = report.residual_norm;
            }
        }
        Ok(report)
    }

    /// When the solver stops.
    pub fn control(&self) -> &SolverControl {
        &self.solver.control
    }

    /// Changes when later solves stop.
    pub fn set_control(&mut self, control: SolverControl) -> Result<()> {
        control.validate()?;
        self.solver.control = control;
        Ok(())
    }

    /// The operator.
    pub fn operator(&self) -> &A {
        &self.iteration.operator
    }

    /// The operator, to change it. The next solve records the graph again.
    pub fn operator_mut(&mut self) -> &mut A {
        self.repeat = None;
        &mut self.iteration.operator
    }

    /// The preconditioner.
    pub fn preconditioner(&self) -> &P {
        &self.iteration.preconditioner
    }

    /// The preconditioner, to change it. The next solve records the graph again.
    pub fn preconditioner_mut(&mut self) -> &mut P {
        self.repeat = None;
        &mut self.iteration.preconditioner
    }

    fn true_residual(&mut self, x: &Vector<T>, b: &Vector<T>) -> Result<f64> {
        let CgIteration { operator, residual, correction, .. } = &mut self.iteration;
        operator.accurate_residual(residual, x, b)?;
        // The user's operator may have put another vector in its place.
        correction.check_like("r", residual)?;
        let norm = residual.norm2()?;
        if !norm.is_finite() {
            b.check_finite("b")?;
            return Err(Error::Overflow { what: "the residual" });
        }
        Ok(norm)
    }

    /// Iterates from the true residual until the recurrence reaches `aim`, and adds the result to `x`.
    fn correct(&mut self, x: &mut Vector<T>, pass: Pass, aim: f64, report: &mut Report) -> Result<Progress> {
        let (iteration, control) = (&mut self.iteration, &self.solver.control);
        let repeat = self.repeat.as_mut().expect("recorded by solve");
        let Pass { mut progress, scale, .. } = pass;
        iteration.residual.scale(T::of(scale))?;
        iteration.correction.fill(T::zero())?;

        loop {
            iteration.scalars.begin_batch(progress, control.max_steps() - report.steps, aim * scale)?;
            repeat.run(iteration)?;
            progress = iteration.end_batch()?;
            report.steps += progress.steps;
            if control.history() {
                let mut norms = [0.0; BATCH];
                iteration.scalars.history.download(&mut norms)?;
                report.history.extend(norms[..progress.steps].iter().map(|norm| norm / scale));
            }
            let unfinished = progress.breakdown.is_none() && progress.norm > aim * scale;
            if !unfinished || report.steps >= control.max_steps() {
                break;
            }
        }

        if !T::of(iteration.correction.norm_max()? / scale).is_finite() {
            progress.breakdown = Some(Breakdown::NotFinite);
        } else {
            x.axpy(T::of(scale.recip()), &iteration.correction)?;
        }
        Ok(progress)
    }
}

impl<T: Real, A, P> fmt::Debug for Cg<T, A, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cg").field("solver", &self.solver).finish_non_exhaustive()
    }
}

fn explain(breakdown: Breakdown) -> Error {
    match breakdown {
        Breakdown::Preconditioner => Error::NotPositiveDefinite { what: "the preconditioner", row: None },
        Breakdown::Operator => Error::NotPositiveDefinite { what: "the operator", row: None },
        Breakdown::NotFinite => Error::Overflow { what: "the iterate of CG" },
    }
}
