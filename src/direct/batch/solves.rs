//! The solves of a batch: first the engine's, and then those of the members that it has left.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::BatchFactors;
use super::alone::{Failures, of_member};
use super::engine::{Figures, Form};
use crate::control::Report;
use crate::error::{Error, Result, check_len};
use crate::operator::Preconditioner;
use crate::scalar::Scalar;
use crate::vector::{MultiVector, Vector, check_vectors};

const PLAIN: Form = Form { transposed: false, conjugated: false };
const TRANSPOSE: Form = Form { transposed: true, conjugated: false };
const ADJOINT: Form = Form { transposed: true, conjugated: true };

/// What the last checked solve has found of its columns.
#[derive(Default)]
pub(super) struct LastSolve {
    columns: usize,
    /// Those of the engine.
    figures: Option<Figures>,
    /// Why they cannot be read.
    unread: OnceLock<Error>,
    /// Where the engine has not accepted a column.
    reports: BTreeMap<usize, Report>,
    failures: Failures,
}

impl<T: Scalar> BatchFactors<T> {
    /// Solves for each column, refines it, and checks it as [`Factors::solve`](crate::Factors::solve) does.
    ///
    /// If columns fail, they stay as they were, all others are solved, and the error is [`Error::Member`].
    /// [`report`](Self::report) then tells of each.
    pub fn solve(&mut self, x: &mut MultiVector<T>, b: &MultiVector<T>) -> Result<()> {
        self.solve_in(x, b, PLAIN)
    }

    /// The same with each member's transpose.
    pub fn solve_transpose(&mut self, x: &mut MultiVector<T>, b: &MultiVector<T>) -> Result<()> {
        self.solve_in(x, b, TRANSPOSE)
    }

    /// The same with each member's conjugate transpose.
    pub fn solve_adjoint(&mut self, x: &mut MultiVector<T>, b: &MultiVector<T>) -> Result<()> {
        self.solve_in(x, b, ADJOINT)
    }

    /// Enqueues the solves with no check of the answers and no allocation: one launch, and those of the members that
    /// are [`alone`](Self::alone). The columns of failed members become NaN, and the error is then [`Error::Member`].
    pub fn apply(&mut self, x: &mut MultiVector<T>, b: &MultiVector<T>) -> Result<()> {
        self.check_shapes(x, b).and_then(|each| self.apply_in(&mut x.values, &b.values, each, PLAIN))
    }

    /// The same with each member's transpose.
    pub fn apply_transpose(&mut self, x: &mut MultiVector<T>, b: &MultiVector<T>) -> Result<()> {
        self.check_shapes(x, b).and_then(|each| self.apply_in(&mut x.values, &b.values, each, TRANSPOSE))
    }

    /// The same with each member's conjugate transpose.
    pub fn apply_adjoint(&mut self, x: &mut MultiVector<T>, b: &MultiVector<T>) -> Result<()> {
        self.check_shapes(x, b).and_then(|each| self.apply_in(&mut x.values, &b.values, each, ADJOINT))
    }

    /// How the last checked solve went for a column, or `None` if it had no such column. The history is empty unless
    /// the member had to be solved alone.
    pub fn report(&self, column: usize) -> Option<Result<Report, &Error>> {
        let LastSolve { columns, figures, unread, reports, failures } = &self.last;
        if let Some(error) = failures.get(&column) {
            return Some(Err(error));
        } else if column >= *columns || reports.contains_key(&column) {
            return reports.get(&column).cloned().map(Ok);
        }
        let [steps, rhs_norm, residual_norm, backward_error, error_bound, condition] =
            match figures.as_ref()?.all() {
                Ok(all) => all[column],
                Err(error) => return Some(Err(unread.get_or_init(|| error))),
            };
        Some(Ok(Report {
            steps: steps as usize,
            residual_norm,
            initial_residual_norm: rhs_norm,
            rhs_norm,
            backward_error: Some(backward_error),
            error_bound: Some(error_bound),
            condition: Some(condition),
            method: self.method(column / (columns / self.members())),
            ..Report::default()
        }))
    }

    /// `each` is the number of columns for a member.
    #[inline(never)]
    pub(in crate::direct) fn apply_in(
        &mut self,
        x: &mut Vector<T>,
        b: &Vector<T>,
        each: usize,
        form: Form,
    ) -> Result<()> {
        match &mut self.shared.engine {
            _ if b.is_empty() => {}
            Some(engine) => engine.apply(x, b, form)?,
            None if self.failures.is_empty() => {}
            None => x.fill(T::of(f64::NAN))?,
        }
        let columns = Vec::from_iter(self.alone().flat_map(|member| member * each..(member + 1) * each));
        let outcomes = self.alone.solve((x, b), (&columns, each), form, false)?;
        outcomes.into_iter().try_for_each(|(_, outcome)| outcome.map(drop))?;
        first_of(&self.failures, 1)
    }

    #[inline(never)]
    pub(in crate::direct) fn solve_in(
        &mut self,
        x: &mut MultiVector<T>,
        b: &MultiVector<T>,
        form: Form,
    ) -> Result<()> {
        let (each, mut last) =
            (self.check_shapes(x, b)?, LastSolve { columns: b.shape().1, ..LastSolve::default() });
        let _span = tracing::info_span!("direct solve", last.columns).entered();
        self.last = LastSolve::default();
        let refused = match self.shared.engine.as_mut().filter(|_| each > 0) {
            Some(engine) => {
                let (figures, refused) =
                    engine.solve(&mut x.values, &b.values, form, &self.options.control)?;
                last.figures = Some(figures);
                refused
            }
            None => (0..last.columns).collect(),
        };
        let mut left = Vec::new();
        for column in refused {
            if let Some(error) = self.failures.get(&(column / each)) {
                last.failures.insert(column, error.clone());
            } else if let Err(error) = b.column(column)?.check_finite("b") {
                last.failures.insert(column, of_member(error)?);
            } else {
                left.push(column);
            }
        }
        let refusals = self.factor_alone(left.iter().map(|column| column / each))?;
        last.failures.extend(
            left.iter().filter_map(|&column| Some((column, refusals.get(&(column / each))?.clone()))),
        );
        for (column, outcome) in self.alone.solve((&mut x.values, &b.values), (&left, each), form, true)? {
            match outcome {
                Ok(report) => drop(last.reports.insert(column, report)),
                Err(error) => drop(last.failures.insert(column, of_member(error)?)),
            }
        }
        self.last = last;
        first_of(&self.last.failures, each)
    }

    /// Gives factors of their own to those of these members that have none, since an answer was not accepted.
    fn factor_alone(&mut self, members: impl Iterator<Item = usize>) -> Result<Failures> {
        let mut members = Vec::from_iter(members.filter(|member| !self.alone.factors.contains_key(member)));
        members.dedup();
        match &self.shared.engine {
            Some(engine) if !members.is_empty() => {
                self.alone.factor(&members, &engine.members.values, self.spare_bytes())
            }
            _ => Ok(Failures::new()),
        }
    }

    /// Returns the number of columns for each member.
    fn check_shapes(&self, x: &MultiVector<T>, b: &MultiVector<T>) -> Result<usize> {
        let (columns, members) = (b.shape().1, self.members());
        check_len("a column of x", self.unknowns(), x.shape().0)?;
        check_len("a column of b", self.unknowns(), b.shape().0)?;
        check_len("a row of x", columns, x.shape().1)?;
        if !columns.is_multiple_of(members) {
            return Err(Error::InvalidArgument(format!(
                "b has {columns} columns, which is no multiple of the {members} members"
            )));
        }
        self.check_vectors(&x.values, &b.values, columns).and(Ok(columns / members.max(1)))
    }

    fn check_vectors(&self, x: &Vector<T>, b: &Vector<T>, columns: usize) -> Result<()> {
        check_vectors(&self.options.handle, self.unknowns() * columns, x, b)?;
        if self.valid { Ok(()) } else { Err(Error::NotFactored) }
    }
}

/// The error for these failures, of which so many neighbouring ones are those of one member.
fn first_of(failures: &Failures, each: usize) -> Result<()> {
    let Some((first, cause)) = failures.first_key_value() else { return Ok(()) };
    let mut members = Vec::from_iter(failures.keys().map(|column| column / each));
    members.dedup();
    Err(Error::Member { member: first / each, count: members.len(), cause: cause.clone() })
}

impl<T: Scalar> Preconditioner<T> for BatchFactors<T> {
    fn apply(&mut self, z: &mut Vector<T>, r: &Vector<T>) -> Result<()> {
        self.check_vectors(z, r, self.members())?;
        self.apply_in(z, r, 1, PLAIN)
    }

    fn capturable(&self) -> bool {
        self.alone().all(|member| self.alone.factors.get(&member).is_some_and(Preconditioner::capturable))
    }
}
