//! The factors of many matrices on one pattern.

use cudirect::{
    BatchFactors, Error, ErrorKind, Handle, Inertia, MultiVector, Report, Result, SolverDirect, Vector,
};
use parking_lot::Mutex;

use crate::dense::{self, Dense, Start};
use crate::inverse::Form;
use crate::number::Number;
use crate::sparse::{Sparse, Structure};

/// Why a member or a column has failed: the class of its error, and the message.
pub type Failure = (ErrorKind, String);

/// Column `k` of the values belongs to member `k`, and so do equally many neighbouring columns of `x` and `b`.
pub trait Batch: Send + Sync {
    /// Takes new values for all members.
    fn refactor(&self, values: Dense) -> Result<()>;

    /// A checked solve. After [`Error::Member`], the columns that have not failed are solved.
    fn solve(&self, x: Dense, b: Dense, form: Form) -> Result<()>;

    /// Enqueues an unchecked one, in which failed members give NaN.
    fn apply(&self, x: Dense, b: Dense, form: Form) -> Result<()>;

    /// The number of members.
    fn members(&self) -> usize;

    /// The members without factors, in increasing order.
    fn failures(&self) -> Vec<(usize, Failure)>;

    /// The same for one member.
    fn failure(&self, member: usize) -> Option<Failure>;

    /// How the last checked solve went for a column, if it had that.
    fn report(&self, column: usize) -> Option<Result<Report, Failure>>;

    /// That of one member, if it is certain.
    fn inertia(&self, member: usize) -> Option<Inertia>;

    /// The members with factors of their own.
    fn alone(&self) -> Vec<usize>;
}

struct Members<T: Number> {
    structure: Structure,
    batch: Mutex<BatchFactors<T>>,
}

impl dyn Batch {
    /// Only the pattern of `a` is read.
    pub fn of(solver: &SolverDirect, handle: &Handle, a: &Sparse, values: Dense) -> Result<Box<Self>> {
        with_number!(values.element(), T => {
            let structure = Structure::new::<T>(handle, a, None)?;
            let pattern = structure.pattern();
            let batch = with_values::<T, _>(&structure, values, |values| solver.factor_batch(pattern, values))?;
            Ok(Box::new(Members { structure, batch: Mutex::new(batch) }))
        })
    }
}

fn with_values<T: Number, R>(
    structure: &Structure,
    values: Dense,
    work: impl FnOnce(&MultiVector<T>) -> Result<R>,
) -> Result<R> {
    values.check_rows(structure.pattern().nnz())?;
    structure.finish(values.read(&structure.handle, |packed| work(&*packed.as_columns(values.shape())?)))
}

fn failure(error: &Error) -> Failure {
    (error.kind(), error.to_string())
}

impl<T: Number> Members<T> {
    fn run(&self, [x, b]: [Dense; 2], form: Form, is_checked: bool) -> Result<()> {
        let (mut batch, shape) = (self.batch.lock(), b.shape());
        let mut work = |x: &mut Vector<T>, b: &Vector<T>| {
            let (mut x, b) = (x.as_columns_mut(shape)?, b.as_columns(shape)?);
            let outcome = match is_checked {
                true => by_form!(batch, form, &mut x, &b, [solve, solve_transpose, solve_adjoint]),
                false => by_form!(batch, form, &mut x, &b, [apply, apply_transpose, apply_adjoint]),
            };
            // The other members' answers must reach the caller.
            if matches!(outcome, Err(Error::Member { .. })) { Ok(outcome) } else { outcome.map(Ok) }
        };
        let start = if is_checked { Start::Guess } else { Start::Ignored };
        dense::lend(&self.structure.handle, self.structure.order(), [x, b], start, &mut work)?
    }
}

impl<T: Number> Batch for Members<T> {
    fn refactor(&self, values: Dense) -> Result<()> {
        with_values(&self.structure, values, |values| self.batch.lock().refactor(values))
    }

    fn solve(&self, x: Dense, b: Dense, form: Form) -> Result<()> {
        self.structure.finish(self.run([x, b], form, true))
    }

    fn apply(&self, x: Dense, b: Dense, form: Form) -> Result<()> {
        self.run([x, b], form, false)
    }

    fn members(&self) -> usize {
        self.batch.lock().members()
    }

    fn failures(&self) -> Vec<(usize, Failure)> {
        self.batch.lock().failures().map(|(member, error)| (member, failure(error))).collect()
    }

    fn failure(&self, member: usize) -> Option<Failure> {
        self.batch.lock().failure(member).map(failure)
    }

    fn report(&self, column: usize) -> Option<Result<Report, Failure>> {
        self.batch.lock().report(column).map(|outcome| outcome.map_err(failure))
    }

    fn inertia(&self, member: usize) -> Option<Inertia> {
        self.batch.lock().inertia(member)
    }

    fn alone(&self) -> Vec<usize> {
        self.batch.lock().alone().collect()
    }
}
