//! Schur complements.

use cudirect::{Error, Handle, Result, SchurComplement, SolverDirect, Vector};
use parking_lot::Mutex;

use crate::dense::Dense;
use crate::number::Number;
use crate::sparse::{Sparse, Structure};

/// What is left of a matrix once all unknowns but some are eliminated. An error leaves each answer as it was.
pub trait Complement: Send + Sync {
    /// Takes new values on the same pattern.
    fn refactor(&self, a: &Sparse) -> Result<()>;

    /// Copies the dense complement.
    fn matrix(&self, out: Dense) -> Result<()>;

    /// The complement's right-hand side for each column of `b`.
    fn condense(&self, out: Dense, b: Dense) -> Result<()>;

    /// The whole solution for each column of `b`, given its `kept` entries.
    fn expand(&self, x: Dense, kept: Dense, b: Dense) -> Result<()>;
}

struct Kept<T: Number> {
    structure: Structure,
    count: usize,
    schur: Mutex<SchurComplement<T>>,
}

impl dyn Complement {
    /// For the unknowns with these indices.
    pub fn of(solver: &SolverDirect, handle: &Handle, a: &Sparse, indices: &[usize]) -> Result<Box<Self>> {
        with_number!(a.values.element(), T => {
            let structure = Structure::new::<T>(handle, a, None)?;
            let schur = Mutex::new(structure.lend(a, |a| solver.schur::<T>(a, indices))?);
            Ok(Box::new(Kept { structure, count: indices.len(), schur }))
        })
    }
}

type Work<'a, T> = &'a mut dyn FnMut(usize, &mut Vector<T>, &Vector<T>) -> Result<()>;

impl<T: Number> Kept<T> {
    /// Runs `work` on each column of an answer with so many rows, and on that of `b`.
    fn each_column(&self, (out, rows): (Dense, usize), b: Dense, work: Work<T>) -> Result<()> {
        let (handle, columns) = (&self.structure.handle, b.shape().1);
        b.check_rows(self.structure.order())?;
        check_shape(out, (rows, columns))?;
        self.structure.finish(b.read(handle, |packed| {
            let (mut answers, b) = (out.zeros(handle)?, packed.as_columns(b.shape())?);
            (0..columns).try_for_each(|k| {
                work(k, &mut *answers.part_mut(k * rows..(k + 1) * rows)?, &*b.column(k)?)
            })?;
            out.copy_from(&answers)
        }))
    }
}

fn check_shape(array: Dense, (rows, expected): (usize, usize)) -> Result<()> {
    array.check_rows(rows)?;
    match array.shape().1 {
        found if found == expected => Ok(()),
        found => Err(Error::SizeMismatch { what: "a row of the array", expected, found }),
    }
}

impl<T: Number> Complement for Kept<T> {
    fn refactor(&self, a: &Sparse) -> Result<()> {
        self.structure.renewed(a)?.lend(a, |a| self.schur.lock().refactor(a))
    }

    fn matrix(&self, out: Dense) -> Result<()> {
        check_shape(out, (self.count, self.count))?;
        self.structure.finish(out.copy_from(self.schur.lock().matrix().values()))
    }

    fn condense(&self, out: Dense, b: Dense) -> Result<()> {
        let mut schur = self.schur.lock();
        self.each_column((out, self.count), b, &mut |_, out, b| schur.condense(out, b).map(drop))
    }

    fn expand(&self, x: Dense, kept: Dense, b: Dense) -> Result<()> {
        check_shape(kept, (self.count, b.shape().1))?;
        let mut schur = self.schur.lock();
        kept.read(&self.structure.handle, |packed| {
            let kept = packed.as_columns(kept.shape())?;
            self.each_column((x, self.structure.order()), b, &mut |k, x, b| {
                schur.expand(x, &*kept.column(k)?, b).map(drop)
            })
        })
    }
}
