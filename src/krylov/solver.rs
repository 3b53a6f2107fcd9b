//! The loop around every recurrence, which believes only the true residual.

use std::fmt;
use std::hash::Hash;

use super::goal::Goal;
use super::iteration::{Method, Recurrence};
use super::pass::Pass;
use super::scalars::{BATCH, Breakdown};
use super::system::{Claim, Norms, Side, System, in_use};
use super::weights::RowWeights;
use crate::backend::Loop;
use crate::control::{Report, SolverControl};
use crate::error::{Result, Stop};
use crate::handle::Handle;
use crate::operator::{Operator, Preconditioner};
use crate::real::Real;
use crate::vector::{Vector, check_vectors};

/// CG checks the operator's symmetry after so many steps of its first long solve, and then after every batch. Short
/// solves, where the check's two products would count, are spared it.
const SYMMETRY_AFTER: usize = 32;

/// Fails unless all ranks have the same `method` and control, since they would wait for each other for ever.
pub(super) fn check_options(handle: &Handle, method: impl Hash, control: &SolverControl) -> Result<()> {
    handle.check_alike("the solver with its control", (method, format!("{control:?}")))?;
    control.validate()
}

/// A Krylov method made ready for one operator and one preconditioner, by its solver's `prepare`.
/// Its solves allocate no device memory, unless CG has cause to search the operator for unsymmetric entries.
///
/// If it owns both, it can be kept in a struct and be given new values:
///
/// ```
/// use cudirect::{CsrMatrix, Handle, Jacobi, Krylov, MatrixPreconditioner, SolverCg, SolverControl, Vector};
///
/// let handle = Handle::auto()?;
/// let a = CsrMatrix::from_triplets(&handle, (2, 2), &[(0, 0, 2.0), (1, 1, 4.0)])?;
/// let chosen: Box<dyn MatrixPreconditioner> = Box::new(Jacobi::new(&a)?);
/// let mut cg: Krylov<CsrMatrix, _> = SolverCg::new(&handle, SolverControl::default()).prepare(a, chosen)?;
///
/// let (a, preconditioner) = cg.parts_mut();
/// a.set_values(&[1.0, 8.0])?;
/// preconditioner.update(a)?;
/// let (mut x, b) = (Vector::zeros(&handle, 2)?, Vector::from_slice(&handle, &[1.0, 4.0])?);
/// assert_eq!(cg.solve(&mut x, &b)?.steps, 1);
/// assert_eq!(cg.solve(&mut x, &b)?.steps, 0);
/// # Ok::<(), cudirect::Error>(())
/// ```
pub struct Krylov<A, P, T: Real = f64> {
    /// Absent after the user may have changed what it recorded.
    repeat: Option<Loop>,
    /// With row weights in the operator, recorded when a solve first needs them.
    repeat_weighted: Option<Loop>,
    symmetry_is_due: bool,
    recurrence: Recurrence<T, A, P>,
    control: SolverControl,
    history: Vec<f64>,
}

impl<T: Real, A: Operator<T>, P: Preconditioner<T>> Krylov<A, P, T> {
    pub(super) fn new(control: SolverControl, system: System<T, A, P>, method: Method<T, P>) -> Result<Self> {
        let mut krylov = Self {
            repeat: None,
            repeat_weighted: None,
            symmetry_is_due: false,
            recurrence: Recurrence { system, method },
            control,
            history: Vec::new(),
        };
        krylov.record()?;
        Ok(krylov)
    }

    /// Solves `A x = b`, starting from what `x` holds.
    ///
    /// Success means that `b - A x`, computed anew, meets the control. Where the recurrence has
    /// drifted from it, the method restarts for as long as that helps. Bad input leaves `x` untouched;
    /// after any other failure it holds the last finite iterate.
    pub fn solve(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<Report> {
        let _span = tracing::debug_span!("iterative solve", order = x.len()).entered();
        let (control, system) = (self.control, &self.recurrence.system);
        self.history.clear();
        check_vectors(&system.scalars.handle, system.order, x, b)?;
        let largest = x.norm_inf()?;
        if !largest.is_finite() {
            x.check_finite("x")?;
        }
        let mut from_zero = largest == 0.0;
        self.record()?;
        let system = &mut self.recurrence.system;
        system.parts.weights.as_mut().map_or(Ok(()), |weights| weights.set_floor(1.0))?;
        let incompatible_part = system.split(b, control.tolerance())?;
        let rhs = system.measure_rhs(b, control.norm())?;
        if rhs.plain == 0.0 && control.relative_tolerance() > 0.0 {
            x.fill(T::zero())?;
            from_zero = true;
        }
        let claim = Claim { target: control.target(0.0, rhs.tested), expected: 0.0 };
        let initial = if from_zero { rhs } else { system.measure(x, b, control.norm(), claim)? };
        self.history.extend(control.keeps_history().then_some(initial.shown(control.norm())));
        let (norms, steps) = self.iterate(x, b, initial, Goal::new(&control, initial, rhs))?;
        Ok(Report {
            steps,
            residual_norm: norms.plain,
            initial_residual_norm: initial.plain,
            rhs_norm: rhs.plain,
            incompatible_part,
            captured: self.repeat.as_ref().is_some_and(Loop::is_graph),
            history: self.history.clone(),
            ..Report::default()
        })
    }

    /// Records the graph again now, if a change has left that to the next solve.
    pub fn record(&mut self) -> Result<()> {
        if self.repeat.is_none() {
            (self.repeat_weighted, self.symmetry_is_due) = (None, self.recurrence.is_cg());
            self.repeat = Some(self.recurrence.record(&self.control)?);
        }
        Ok(())
    }

    /// [`Report::history`] of the last solve, also if that failed.
    pub fn history(&self) -> &[f64] {
        &self.history
    }

    /// When the solver stops.
    pub fn control(&self) -> &SolverControl {
        &self.control
    }

    /// Changes when later solves stop. With another norm, or another kind of tolerance, the next solve records the
    /// graph again.
    pub fn set_control(&mut self, control: SolverControl) -> Result<()> {
        check_options(&self.recurrence.system.scalars.handle, (), &control)?;
        let kind = |control: &SolverControl| (control.norm(), control.weighs_rows());
        self.repeat.take_if(|_| kind(&control) != kind(&self.control));
        self.control = control;
        Ok(())
    }

    /// The operator.
    pub fn operator(&self) -> &A {
        &self.recurrence.system.parts.operator
    }

    /// The operator, to change it. The next solve records the graph again.
    pub fn operator_mut(&mut self) -> &mut A {
        self.parts_mut().0
    }

    /// The preconditioner.
    pub fn preconditioner(&self) -> &P {
        &self.recurrence.system.parts.preconditioner
    }

    /// The preconditioner, to change it. The next solve records the graph again.
    pub fn preconditioner_mut(&mut self) -> &mut P {
        self.parts_mut().1
    }

    /// Both, to give the preconditioner the operator's new values. The next solve records the graph again.
    pub fn parts_mut(&mut self) -> (&mut A, &mut P) {
        (self.repeat, self.repeat_weighted) = (None, None);
        let parts = &mut self.recurrence.system.parts;
        (&mut parts.operator, &mut parts.preconditioner)
    }

    /// Takes passes from a true residual with these norms until the goal is met. Returns the last norms and the steps.
    fn iterate(
        &mut self,
        x: &mut Vector<T>,
        b: &Vector<T>,
        mut norms: Norms,
        goal: Goal,
    ) -> Result<(Norms, usize)> {
        let (mut steps, mut pass, mut best, mut in_vain) = (0, Pass::default(), f64::INFINITY, 0);
        // The norm of x when the plain test first passed.
        let mut unweighted_size = 0.0;
        while !goal.is_met(norms) {
            let mut norm = self.recurrence.own_norm(&mut norms)?;
            let drift = pass.drift(norm);
            if goal.lacks_small_rows(norms) && in_use(&self.recurrence.system.parts.weights).is_none() {
                self.begin_to_weigh(x, b, goal)?;
                unweighted_size = x.norm2()?;
                norm = self.recurrence.own_norm(&mut norms)?;
                (pass, best) = (pass.in_another_norm(), f64::INFINITY);
            }
            if norm < 0.9 * best {
                (best, in_vain) = (norm, 0);
            }
            in_vain += usize::from(pass.was_in_vain(norm, self.recurrence.restart().is_some()));
            if let Some(reason) = self.reason_to_stop(&pass, in_vain >= self.recurrence.patience(), steps)? {
                let least = self.recurrence.system.parts.weights.as_ref().map_or(1.0, RowWeights::least);
                // An x that has grown since is running away on a singular part, and its roundings excuse nothing.
                let size = x.norm2()?;
                if size <= 2.0 * unweighted_size && goal.is_met_but_for_rounding::<T>(norms, least * size) {
                    break;
                }
                return Err(goal.missed(reason, steps, norms, least));
            }
            pass = pass.next::<T>(
                [norm, self.own_target(norm, norms, goal)],
                norms.start,
                drift,
                self.recurrence.is_cg(),
            );
            self.correct(x, &mut pass, norms, norm, &mut steps)?;
            let claim = Claim { target: goal.target, expected: pass.progress.norm() / pass.scale };
            norms = self.recurrence.system.measure(x, b, self.control.norm(), claim)?;
            if let Some(last) = self.history.last_mut() {
                *last = norms.shown(self.control.norm());
            }
        }
        Ok((norms, steps))
    }

    /// Gives the recurrence the row weights. Their floor makes a norm that meets the weighted target meet the plain
    /// one too.
    fn begin_to_weigh(&mut self, x: &mut Vector<T>, b: &Vector<T>, goal: Goal) -> Result<()> {
        if let Some((weights, target)) = self.recurrence.system.parts.weights.as_mut().zip(goal.weighted) {
            weights.set_floor(target / goal.target)?;
        }
        if self.recurrence.weighs_the_operator() && self.repeat_weighted.is_none() {
            self.repeat_weighted = Some(self.recurrence.record_step()?);
            self.recurrence.system.measure(
                x,
                b,
                self.control.norm(),
                Claim { target: 0.0, expected: 0.0 },
            )?;
        }
        Ok(())
    }

    /// What the recurrence must bring its own `norm` down to.
    fn own_target(&self, norm: f64, norms: Norms, goal: Goal) -> f64 {
        let (parts, plain) = (&self.recurrence.system.parts, goal.target * (norm / norms.tested));
        match norms.weighted.zip(goal.weighted).filter(|_| in_use(&parts.weights).is_some()) {
            Some((_, target)) if parts.side == Side::Right => plain.min(target),
            Some((weighted, target)) => plain.min(target * (norm / weighted)),
            None => plain,
        }
    }

    /// After a pass that left the true residual above the target.
    fn reason_to_stop(&mut self, pass: &Pass, stalled: bool, steps: usize) -> Result<Option<Stop>> {
        let curable = |kind: &Breakdown| *kind == Breakdown::Vanished && !stalled;
        match pass.progress.breakdown().filter(|kind| !curable(kind)) {
            Some(kind) => Err(self.recurrence.explain(kind)),
            None if steps >= self.control.max_steps() => Ok(Some(Stop::StepLimit)),
            None => Ok(stalled.then_some(Stop::Stalled)),
        }
    }

    /// Iterates from the true residual, whose `norm` is the recurrence's own, until the pass ends, and adds the
    /// result to `x`.
    fn correct(
        &mut self,
        x: &mut Vector<T>,
        pass: &mut Pass,
        norms: Norms,
        norm: f64,
        steps: &mut usize,
    ) -> Result<()> {
        let to_tested = norms.tested / norm;
        let (recurrence, scale, most) = (&mut self.recurrence, pass.scale, self.control.max_steps());
        let repeat =
            if recurrence.weighs_the_operator() { &mut self.repeat_weighted } else { &mut self.repeat };
        let repeat = repeat.as_mut().expect("recorded before the pass");
        let end = recurrence.restart().map_or(most, |restart| most.min(*steps + restart));
        recurrence.system.residual.scale(T::of(scale))?;
        pass.progress = recurrence.begin(norms.start * scale, pass.progress, pass.retry)?;

        loop {
            let limit = (end - *steps).min(if self.symmetry_is_due { SYMMETRY_AFTER } else { BATCH });
            recurrence.system.scalars.begin_batch(pass.progress, limit, pass.aim * scale)?;
            repeat.run(recurrence)?;
            pass.progress = recurrence.system.scalars.progress()?;
            (*steps, pass.steps) = (*steps + pass.progress.steps(), pass.steps + pass.progress.steps());
            if self.control.keeps_history() {
                let mut batch = [0.0; BATCH];
                recurrence.system.scalars.history.download(&mut batch)?;
                self.history
                    .extend(batch[..pass.progress.steps()].iter().map(|norm| norm / scale * to_tested));
            }
            let unfinished = pass.progress.breakdown().is_none() && pass.progress.norm() > pass.aim * scale;
            if unfinished && (self.symmetry_is_due || *steps < end) {
                recurrence.check_symmetry()?;
                self.symmetry_is_due = false;
            }
            if !unfinished || *steps >= end {
                break;
            }
        }

        recurrence.finish(&mut pass.progress)?;
        let correction = &recurrence.system.correction;
        if pass.progress.norm().is_nan() || !T::of(correction.norm_inf()? / scale).is_finite() {
            pass.progress.break_down(Breakdown::NotFinite);
            return Ok(());
        }
        x.axpy(T::of(scale.recip()), correction)
    }
}

impl<T: Real, A, P> fmt::Debug for Krylov<A, P, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Krylov").field("control", &self.control).finish_non_exhaustive()
    }
}
