//! A caller's CSR matrix, and what is kept of it from call to call.

use cudirect::{CsrIndex, CsrMatrix, CsrPattern, Error, Handle, NullSpace, Result};

use crate::array::{Array, Element, Typed};
use crate::dense::Dense;
use crate::invalid;
use crate::number::Number;

/// A square matrix in compressed sparse rows that count from 0. Rows may be unsorted, and repeats are summed.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Sparse {
    pub order: usize,
    pub offsets: Array,
    pub indices: Array,
    pub values: Array,
}

/// The null space of a singular matrix.
#[derive(Clone, Copy, Debug)]
pub enum Singular {
    /// A constant on each connected component whose rows sum to zero.
    Constants,
    /// The span of these columns.
    Vectors(Dense),
}

/// The pattern and the null space that later values are given.
#[derive(Clone)]
pub(crate) struct Structure {
    pub(crate) handle: Handle,
    pattern: CsrPattern,
    null_space: Option<NullSpace>,
}

impl Sparse {
    fn pattern(&self, handle: &Handle, known: Option<&CsrPattern>) -> Result<CsrPattern> {
        match self.offsets.element() {
            Element::I32 => self.pattern_of::<i32>(handle, known),
            Element::I64 => self.pattern_of::<i64>(handle, known),
            other => invalid(format!("the indices are {}, not int32 or int64", other.name())),
        }
    }

    fn pattern_of<I: CsrIndex + Typed>(
        &self,
        handle: &Handle,
        known: Option<&CsrPattern>,
    ) -> Result<CsrPattern> {
        let (offsets, indices) = (|| self.offsets.memory::<I>(handle), || self.indices.memory::<I>(handle));
        match known {
            Some(known) if known.shape().0 != self.order => Err(Error::PatternMismatch),
            Some(known) if known.matches(offsets()?, indices()?)? => Ok(known.clone()),
            // The same pattern may come in another order. The solver compares the sorted ones.
            _ => CsrPattern::new(handle, (self.order, self.order), offsets()?, indices()?),
        }
    }
}

impl Structure {
    pub(crate) fn new<T: Number>(handle: &Handle, a: &Sparse, singular: Option<Singular>) -> Result<Self> {
        let mut structure =
            Self { handle: handle.clone(), pattern: a.pattern(handle, None)?, null_space: None };
        if let Some(singular) = singular {
            structure.null_space = Some(T::null_space(&structure.copy(a)?, singular)?);
        }
        Ok(structure)
    }

    /// The same for a later matrix.
    pub(crate) fn renewed(&self, a: &Sparse) -> Result<Self> {
        Ok(Self { pattern: a.pattern(&self.handle, Some(&self.pattern))?, ..self.clone() })
    }

    pub(crate) fn pattern(&self) -> &CsrPattern {
        &self.pattern
    }

    pub(crate) fn order(&self) -> usize {
        self.pattern.shape().0
    }

    /// For the arrays that this was made from.
    pub(crate) fn copy<T: Number>(&self, a: &Sparse) -> Result<CsrMatrix<T>> {
        let mut copy = self.pattern.to_matrix(a.values.memory(&self.handle)?)?;
        copy.check_finite()?;
        T::declare(&mut copy, self.null_space.clone()).and(Ok(copy))
    }

    /// Lends `work` the matrix, over the caller's values where they can be used as they are.
    pub(crate) fn lend<T: Number, R>(
        &self,
        a: &Sparse,
        work: impl FnOnce(&CsrMatrix<T>) -> Result<R>,
    ) -> Result<R> {
        let (view, copy);
        let matrix = if a.values.is_on(&self.handle) && self.pattern.is_sorted() && self.null_space.is_none()
        {
            view = self.pattern.view(a.values.memory(&self.handle)?)?;
            view.check_finite()?;
            &view
        } else {
            copy = self.copy(a)?;
            &copy
        };
        self.finish(work(matrix))
    }

    /// Waits for the work, also after an error, so that the caller may free its arrays.
    pub(crate) fn finish<R>(&self, outcome: Result<R>) -> Result<R> {
        let waited = self.handle.synchronize();
        outcome.and_then(|result| waited.and(Ok(result)))
    }
}
