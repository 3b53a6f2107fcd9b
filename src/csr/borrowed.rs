//! Matrices from a caller's CSR arrays, on the host or on the device.

use std::fmt;
use std::sync::Arc;

use super::host::validate;
use super::import::{Given, Sorting, Words};
use super::{CsrMatrix, Pattern};
use crate::backend::cuda::{Grid, kernels};
use crate::backend::{Buffer, Target, cpu};
use crate::error::{Error, Result, check_index, check_len};
use crate::handle::Handle;
use crate::memory::Memory;
use crate::null_space::NullSpace;
use crate::real::Real;
use crate::scalar::Scalar;
use crate::vector::{Vector, View, Window};

kernels! {
    source!("borrowed.cu"), [scalar = T];
    fn sum_runs(n: usize, columns: usize, values: &Out<T>, given: &In<T>, order: &In<u32>, starts: &In<u32>);
}

const OFFSETS: &str = "the array of row offsets";
const INDICES: &str = "the array of column indices";
const VALUES: &str = "the array of values";

mod sealed {
    pub trait Sealed: bytemuck::Pod + Default + Send + Sync {}
}

/// The integers that a [`CsrPattern`] takes: `i32`, `u32`, `i64`, `u64` and `usize`.
pub trait CsrIndex: sealed::Sealed {}

macro_rules! indices {
    ($($type:ty),*) => {$(
        impl sealed::Sealed for $type {}
        impl CsrIndex for $type {}
    )*};
}

indices!(i32, u32, i64, u64, usize);

/// The pattern of your CSR arrays, for any number of matrices over your values. Clones share it.
///
/// It is checked on the handle's device, and kept there as a copy in 32 bits, since factors outlive your arrays and
/// kernels must be able to trust their indices. Rows may be unsorted, and repeats are summed.
///
/// ```
/// use cudirect::{CsrPattern, Handle, SolverControl, SolverDirect};
///
/// let handle = Handle::cpu();
/// let pattern = CsrPattern::new(&handle, (2, 2), &[0_i64, 2, 3], &[1, 0, 1])?;
/// let mut values = [1.0, 2.0, 4.0];
/// let mut factors = SolverDirect::new(&handle, SolverControl::default(), "LU").factor(&*pattern.view(&values)?)?;
/// values[0] = 3.0;
/// factors.refactor(&*pattern.view(&values)?)?;
/// # Ok::<(), cudirect::Error>(())
/// ```
#[derive(Clone)]
pub struct CsrPattern {
    pub(crate) handle: Handle,
    pub(crate) sorted: Arc<Pattern>,
    /// Unless the caller's arrays are those of `sorted`.
    unsorted: Option<Arc<(Given, Sorting)>>,
}

impl CsrPattern {
    /// From row offsets and column indices that count from 0. Host slices are copied to a GPU.
    pub fn new<'a, I: CsrIndex>(
        handle: &Handle,
        shape: (usize, usize),
        offsets: impl Into<Memory<'a, I>>,
        indices: impl Into<Memory<'a, I>>,
    ) -> Result<Self> {
        let width = size_of::<I>() / size_of::<u32>();
        Self::from_words(handle, shape, [offsets.into().cast(width), indices.into().cast(width)], width)
    }

    /// Whether these arrays hold the same numbers as those that it was made from. They are compared on the device.
    pub fn matches<'a, I: CsrIndex>(
        &self,
        offsets: impl Into<Memory<'a, I>>,
        indices: impl Into<Memory<'a, I>>,
    ) -> Result<bool> {
        let width = size_of::<I>() / size_of::<u32>();
        self.matches_words([offsets.into().cast(width), indices.into().cast(width)], width)
    }

    /// Rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.sorted.shape
    }

    /// The number of values that a matrix takes, repeats included.
    pub fn nnz(&self) -> usize {
        self.given()[1].len()
    }

    /// The offsets and indices of its matrices, whose rows are sorted and have no repeats, as a copy on the host.
    pub fn to_sorted_parts(&self) -> Result<(Vec<u32>, Vec<u32>)> {
        Ok((self.sorted.offsets.to_vec()?, self.sorted.indices.to_vec()?))
    }

    /// Whether the columns of each row came strictly increasing, so that values need no conversion.
    pub fn is_sorted(&self) -> bool {
        self.unsorted.is_none()
    }

    /// A matrix over your values, which must be on the handle's device.
    ///
    /// If the pattern is not sorted, the matrix holds a converted copy. A raw pointer is then refused, since later
    /// writes through it would be missed; take [`to_matrix`](Self::to_matrix).
    pub fn view<'a, T: Scalar>(&self, values: impl Into<Memory<'a, T>>) -> Result<View<'a, CsrMatrix<T>>> {
        self.view_of(values.into())
    }

    /// A matrix with a copy of your values, from the host or the device.
    pub fn to_matrix<'a, T: Scalar>(&self, values: impl Into<Memory<'a, T>>) -> Result<CsrMatrix<T>> {
        self.copy_of(values.into())
    }

    fn from_words(
        handle: &Handle,
        shape: (usize, usize),
        [offsets, indices]: [Memory<u32>; 2],
        width: usize,
    ) -> Result<Self> {
        handle.require_one_rank("a CsrPattern")?;
        validate::check_shape(shape)?;
        check_index("the number of entries", (indices.len() / width) as u128)?;
        check_len(OFFSETS, shape.0 + 1, offsets.len() / width)?;
        let (given, is_sorted) = offsets.read(OFFSETS, handle, |offsets| {
            let offsets = Words { words: offsets, width };
            offsets.check_end(shape, indices.len() / width)?;
            indices.read(INDICES, handle, |words| Given::new(handle, shape, offsets, Words { words, width }))
        })?;
        let (sorted, unsorted) = if is_sorted {
            (Pattern::from_valid(shape, given.offsets, given.indices), None)
        } else {
            let (sorted, sorting) = given.sort(handle)?;
            (sorted, Some(Arc::new((given, sorting))))
        };
        Ok(Self { handle: handle.clone(), sorted: Arc::new(sorted), unsorted })
    }

    fn matches_words(&self, [offsets, indices]: [Memory<u32>; 2], width: usize) -> Result<bool> {
        let equal = |what, memory: Memory<u32>, own: &Buffer<u32>| -> Result<bool> {
            Ok(memory.len() / width == own.len()
                && memory
                    .read(what, &self.handle, |words| Words { words, width }.equals(&self.handle, own))?)
        };
        let [own_offsets, own_indices] = self.given();
        Ok(equal(OFFSETS, offsets, own_offsets)? && equal(INDICES, indices, own_indices)?)
    }

    /// The offsets and indices as the caller gave them.
    fn given(&self) -> [&Buffer<u32>; 2] {
        match self.unsorted.as_deref() {
            Some((given, _)) => [&given.offsets, &given.indices],
            None => [&self.sorted.offsets, &self.sorted.indices],
        }
    }

    #[inline(never)]
    pub(super) fn view_of<'a, T: Scalar>(&self, values: Memory<'a, T>) -> Result<View<'a, CsrMatrix<T>>> {
        check_len(VALUES, self.nnz(), values.len())?;
        let may_change = values.may_change();
        let values = Vector::view_named(VALUES, &self.handle, values)?;
        if self.is_sorted() {
            Ok(values
                .map(|values| CsrMatrix { may_change, ..CsrMatrix::assemble(self.sorted.clone(), values) }))
        } else if may_change {
            let why = "the rows are unsorted or hold repeats, so a matrix cannot follow the values behind a \
                       pointer; copy them by to_matrix";
            Err(Error::InvalidMatrix(why.to_owned()))
        } else {
            self.converted(&values.buffer).map(View::owning)
        }
    }

    #[inline(never)]
    pub(super) fn copy_of<T: Scalar>(&self, values: Memory<T>) -> Result<CsrMatrix<T>> {
        check_len(VALUES, self.nnz(), values.len())?;
        values.read(VALUES, &self.handle, |values| self.converted(values))
    }

    fn converted<T: Scalar>(&self, given: &Buffer<T>) -> Result<CsrMatrix<T>> {
        let mut values = Vector::zeros(&self.handle, self.sorted.indices.len())?;
        self.sort_values(&mut values.buffer, given)?;
        Ok(CsrMatrix::assemble(self.sorted.clone(), values))
    }

    /// Enqueues putting the values of any number of matrices into the order of `sorted`.
    pub(crate) fn sort_values<T: Scalar>(&self, values: &mut Buffer<T>, given: &Buffer<T>) -> Result<()> {
        match self.unsorted.as_deref() {
            Some((_, sorting)) => sum_runs(&self.handle, values, given, sorting),
            None => crate::vector::copy(&self.handle, values, given, Window::whole(given.len())),
        }
    }
}

impl<T: Scalar> CsrMatrix<T> {
    /// Its pattern, which is shared and not copied.
    pub fn pattern(&self) -> CsrPattern {
        CsrPattern { handle: self.handle().clone(), sorted: self.pattern.clone(), unsorted: None }
    }

    /// A matrix over your arrays: [`CsrPattern::new`], and then its [`view`](CsrPattern::view) of the values.
    pub fn view<'a, 'i, I: CsrIndex>(
        handle: &Handle,
        shape: (usize, usize),
        offsets: impl Into<Memory<'i, I>>,
        indices: impl Into<Memory<'i, I>>,
        values: impl Into<Memory<'a, T>>,
    ) -> Result<View<'a, Self>> {
        CsrPattern::new(handle, shape, offsets, indices)?.view(values)
    }
}

impl<T: Real> View<'_, CsrMatrix<T>> {
    /// As [`CsrMatrix::set_null_space`].
    pub fn set_null_space(&mut self, space: impl Into<Option<NullSpace>>) -> Result<()> {
        self.value.set_null_space(space)
    }
}

impl fmt::Debug for CsrPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ((rows, columns), entries) = (self.shape(), self.nnz());
        write!(f, "CsrPattern({rows} x {columns}, {entries} entries, on {})", self.handle)
    }
}

fn sum_runs<T: Scalar>(
    handle: &Handle,
    values: &mut Buffer<T>,
    given: &Buffer<T>,
    Sorting { order, starts }: &Sorting,
) -> Result<()> {
    let n = starts.len() - 1;
    match handle.enter()? {
        Target::Cpu(_) => {
            let (given, order, starts) = (given.host(), order.host(), starts.host());
            cpu::map(values.host_mut(), 1, |place, _| {
                let (i, given) = (place % n, &given[place / n * order.len()..]);
                let run = &order[starts[i] as usize..starts[i + 1] as usize];
                validate::sum_of_repeats(run.iter().map(|&entry| given[entry as usize]))
            });
        }
        Target::Cuda(call) => {
            let (columns, values, given) = (values.len() / n, call.write(values), call.read(given));
            let (order, starts) = (call.read(order), call.read(starts));
            // SAFETY: there is a run for each value, and the runs list the given entries.
            unsafe {
                kernel::sum_runs(
                    &call,
                    Grid::Threads(n * columns),
                    n,
                    columns,
                    &values,
                    &given,
                    &order,
                    &starts,
                )
            }?;
        }
    }
    Ok(())
}
