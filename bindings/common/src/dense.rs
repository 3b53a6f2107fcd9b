//! A caller's columns, which are used in place where the handle can reach them, and else through a copy.

use std::ops::Range;

use cudirect::{Error, ErrorKind, Handle, Result, Vector};

use crate::array::{Array, Element};
use crate::invalid;
use crate::number::Number;

/// Columns that start `stride` entries apart.
#[derive(Clone, Copy, Debug)]
pub struct Dense {
    values: Array,
    rows: usize,
    columns: usize,
    stride: usize,
}

/// What a solve makes of the entries that `x` has at first.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    Ignored,
    /// The last iterate then comes back after a failure too.
    Guess,
}

impl Dense {
    /// `array` makes the flat array, given the number of entries from the first to the last.
    pub fn new(
        (rows, columns): (usize, usize),
        stride: usize,
        array: impl FnOnce(usize) -> Result<Array>,
    ) -> Result<Self> {
        let stride = if columns > 1 && rows > 0 { stride } else { rows };
        let len =
            columns.checked_sub(1).map_or(0, |padded| padded.saturating_mul(stride).saturating_add(rows));
        let values = array(len)?;
        if stride < rows {
            return invalid(format!(
                "the leading dimension of {} is {stride}, less than its {rows} rows",
                values.what()
            ));
        }
        assert_eq!(values.len(), len);
        Ok(Self { values, rows, columns, stride })
    }

    pub(crate) fn element(&self) -> Element {
        self.values.element()
    }

    pub(crate) fn shape(&self) -> (usize, usize) {
        (self.rows, self.columns)
    }

    /// Comes before any use of the memory, since a wrong size may reach outside it.
    pub(crate) fn check_rows(&self, expected: usize) -> Result<()> {
        if self.rows == expected {
            return Ok(());
        }
        invalid(format!("{} has {} rows where {expected} are needed", self.values.what(), self.rows))
    }

    /// A packed copy on the handle.
    pub(crate) fn to_vector<T: Number>(self, handle: &Handle) -> Result<Vector<T>> {
        let mut copy = self.zeros(handle)?;
        for (place, run) in self.runs() {
            let mut part = copy.part_mut(place)?;
            match run.is_on(handle) {
                true => part.copy_from(&*Vector::<T>::view(handle, run.memory(handle)?)?),
                false => part.copy_from_slice(run.slice(handle)?),
            }?;
        }
        Ok(copy)
    }

    /// Lends `work` the columns, packed and on the handle.
    pub(crate) fn read<T: Number, R>(
        self,
        handle: &Handle,
        work: impl FnOnce(&Vector<T>) -> Result<R>,
    ) -> Result<R> {
        let (view, copy);
        work(if self.is_packed_on(handle) {
            view = Vector::view(handle, self.values.memory(handle)?)?;
            &view
        } else {
            copy = self.to_vector(handle)?;
            &copy
        })
    }

    /// Writes a packed answer to the caller's columns.
    pub(crate) fn copy_from<T: Number>(self, answer: &Vector<T>) -> Result<()> {
        let handle = answer.handle();
        self.runs().try_for_each(|(place, mut run)| match run.is_on(handle) {
            true => Vector::<T>::view_mut(handle, run.memory_mut(handle)?)?.copy_from(&*answer.part(place)?),
            false => answer.part(place)?.copy_to_slice(run.slice_mut(handle)?),
        })
    }

    /// Packed zeros of its shape, once its type and device are checked.
    pub(crate) fn zeros<T: Number>(self, handle: &Handle) -> Result<Vector<T>> {
        self.values.pointer::<T>(handle)?;
        Vector::zeros(handle, self.rows * self.columns)
    }

    /// The stretches without padding, with their places in a packed copy.
    fn runs(self) -> impl Iterator<Item = (Range<usize>, Array)> {
        let (count, len) =
            if self.stride == self.rows { (1, self.values.len()) } else { (self.columns, self.rows) };
        (0..count)
            .map(move |k| (k * len..(k + 1) * len, self.values.part(k * self.stride..k * self.stride + len)))
    }

    fn is_packed_on(&self, handle: &Handle) -> bool {
        self.stride == self.rows && self.values.is_on(handle)
    }
}

pub(crate) type Work<'a, T, R> = &'a mut dyn FnMut(&mut Vector<T>, &Vector<T>) -> Result<R>;

/// Lends `work` the columns of `x` and `b`, packed and on the handle. The two may be the same array.
pub(crate) fn lend<T: Number, R>(
    handle: &Handle,
    order: usize,
    [mut x, b]: [Dense; 2],
    start: Start,
    work: Work<T, R>,
) -> Result<R> {
    b.check_rows(order)?;
    x.check_rows(order)?;
    if x.columns != b.columns {
        return Err(Error::SizeMismatch { what: "a row of x", expected: b.columns, found: x.columns });
    }
    let overlaps = b.values.overlaps(&x.values);
    let mut with_b = |b: &Vector<T>| {
        if x.is_packed_on(handle) {
            return work(&mut *Vector::view_mut(handle, x.values.memory_mut(handle)?)?, b);
        }
        let mut answer = if start == Start::Guess { x.to_vector(handle) } else { x.zeros(handle) }?;
        let outcome = work(&mut answer, b);
        if outcome
            .as_ref()
            .err()
            .is_none_or(|error| start == Start::Guess && error.kind() == ErrorKind::NoSolution)
        {
            x.copy_from(&answer)?;
        }
        outcome
    };
    if overlaps { with_b(&b.to_vector(handle)?) } else { b.read(handle, with_b) }
}

/// Runs `work` on each column of two packed arrays of this shape.
pub(crate) fn each_column<T: Number, R>(
    shape: (usize, usize),
    x: &mut Vector<T>,
    b: &Vector<T>,
    work: Work<T, R>,
) -> Result<Vec<R>> {
    if shape.1 == 1 {
        return Ok(vec![work(x, b)?]);
    }
    let (mut x, b) = (x.as_columns_mut(shape)?, b.as_columns(shape)?);
    (0..shape.1).map(|k| work(&mut *x.column_mut(k)?, &*b.column(k)?)).collect()
}
