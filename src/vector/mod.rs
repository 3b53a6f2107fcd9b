//! Dense vectors: their storage, and the ways in and out of it.

mod algebra;
mod kernels;
mod multi;
mod parts;
mod view;

use std::fmt;

use cudarc::driver::{CudaView, CudaViewMut};

pub(crate) use kernels::{CONJUGATED, Map, Window, copy};
pub use multi::MultiVector;
pub use view::{View, ViewMut};

use crate::backend::Buffer;
use crate::error::{Error, Result, check_len};
use crate::handle::Handle;
use crate::scalar::{Scalar, same, same_mut};

/// Opens a span for work that reads or writes so many vectors like this one.
macro_rules! span {
    ($name:literal, $vectors:expr, $like:expr) => {
        tracing::trace_span!($name, bytes = $vectors * $like.bytes()).entered()
    };
}
pub(crate) use span;

/// A vector in the memory of a [`Handle`]'s device.
///
/// Methods that return numbers to the host wait for the device; the others only enqueue.
/// With several ranks it holds this rank's entries, which must be real, and sums and norms run over those of all.
///
/// ```
/// # use cudirect::{Handle, Vector};
/// let handle = Handle::auto()?;
/// let x = Vector::from_slice(&handle, &[3.0, 4.0])?;
/// let mut y = Vector::zeros(&handle, 2)?;
/// y.axpy(2.0, &x)?;
/// assert_eq!(y.norm2()?, 10.0);
/// # Ok::<(), cudirect::Error>(())
/// ```
pub struct Vector<T: Scalar = f64> {
    pub(crate) buffer: Buffer<T>,
    handle: Handle,
}

impl<T: Scalar> Vector<T> {
    /// A vector of `len` zeros.
    #[inline(never)]
    pub fn zeros(handle: &Handle, len: usize) -> Result<Self> {
        T::IS_COMPLEX.then(|| handle.require_one_rank("a complex vector")).transpose()?;
        Ok(Self { buffer: Buffer::zeros(handle.context(), len)?, handle: handle.clone() })
    }

    /// A copy of `values`.
    #[inline(never)]
    pub fn from_slice(handle: &Handle, values: &[T]) -> Result<Self> {
        let mut vector = Self::zeros(handle, values.len())?;
        vector.copy_from_slice(values).and(Ok(vector))
    }

    /// A copy on the same device.
    #[inline(never)]
    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = Self::zeros(&self.handle, self.len())?;
        copy.copy_from(self)?;
        Ok(copy)
    }

    /// The handle that it lives on.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.buffer.len()
    }

    /// The number of entries on all ranks together.
    pub fn global_len(&self) -> Result<usize> {
        self.handle.total(self.len())
    }

    /// Whether it has no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Takes its entries from the host.
    pub fn copy_from_slice(&mut self, values: &[T]) -> Result<()> {
        self.buffer.upload(values)
    }

    /// Copies its entries to the host.
    pub fn copy_to_slice(&self, values: &mut [T]) -> Result<()> {
        self.buffer.download(values)
    }

    /// Its entries, on the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.buffer.to_vec()
    }

    /// The entries of all ranks, rank after rank, on the host of rank 0. The others get `None`.
    #[inline(never)]
    pub fn gather(&self) -> Result<Option<Vec<T>>> {
        self.handle.gather_joined(self.to_vec()?)
    }

    /// The entries themselves on the CPU backend; `None` on a GPU.
    pub fn as_slice(&self) -> Option<&[T]> {
        self.buffer.on_cpu()
    }

    /// [`as_slice`](Self::as_slice), for writing.
    pub fn as_mut_slice(&mut self) -> Option<&mut [T]> {
        self.buffer.on_cpu_mut()
    }

    /// The device memory itself, for kernels on [`Handle::stream`]; `None` on the CPU backend.
    ///
    /// # Safety
    /// See [`Handle::stream`].
    pub unsafe fn cuda_view(&self) -> Option<CudaView<'_, T>> {
        self.buffer.on_gpu().map(|array| array.view())
    }

    /// [`cuda_view`](Self::cuda_view), for writing.
    ///
    /// # Safety
    /// See [`Handle::stream`].
    pub unsafe fn cuda_view_mut(&mut self) -> Option<CudaViewMut<'_, T>> {
        self.buffer.on_gpu_mut().map(|array| array.view_mut())
    }

    /// Itself, for work that exists for real numbers alone. The error names `what` that is.
    pub(crate) fn as_real(&self, what: &str) -> Result<&Vector<T::Real>> {
        same(self).ok_or_else(|| Error::not_real(what))
    }

    pub(crate) fn as_real_mut(&mut self, what: &str) -> Result<&mut Vector<T::Real>> {
        same_mut(self).ok_or_else(|| Error::not_real(what))
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len() * size_of::<T>()
    }

    /// Fails unless this vector, called `what`, is on `handle` and has `len` entries.
    #[inline(never)]
    pub(crate) fn check(&self, what: &'static str, handle: &Handle, len: usize) -> Result<()> {
        handle.check_same(what, &self.handle)?;
        check_len(what, len, self.len())
    }

    /// Fails unless `other`, called `what`, has this vector's handle and length.
    pub(crate) fn check_like<U: Scalar>(&self, what: &'static str, other: &Vector<U>) -> Result<()> {
        other.check(what, &self.handle, self.len())
    }

    /// Fails with the first row that holds a NaN or an infinity.
    pub(crate) fn check_finite(&self, what: &'static str) -> Result<()> {
        self.first_not_finite()?.map_or(Ok(()), |row| Err(Error::NotFinite { what, row: Some(row) }))
    }

    /// Among the entries of all ranks.
    #[inline(never)]
    pub(crate) fn first_not_finite(&self) -> Result<Option<usize>> {
        if self.norm_inf()?.is_finite() {
            return Ok(None);
        }
        let (first, own) = (self.handle.starts(self.len())?[self.handle.rank()], self.to_vec()?);
        let own = own.iter().position(|value| !value.is_finite()).map_or(usize::MAX, |entry| first + entry);
        Ok(self.handle.all_gather(own)?.into_iter().find(|&entry| entry != usize::MAX))
    }
}

impl<T: Scalar> fmt::Debug for Vector<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Vector<{}>({} on {})", T::NAME, self.len(), self.handle)
    }
}

/// The solution and the right-hand side of a solve.
#[inline(never)]
pub(crate) fn check_vectors<T: Scalar>(
    handle: &Handle,
    len: usize,
    x: &Vector<T>,
    b: &Vector<T>,
) -> Result<()> {
    handle.agree(x.check("x", handle, len).and_then(|()| b.check("b", handle, len)))
}

/// The entry points that `crate::instances` compiles once.
pub(crate) fn instances<T: Scalar>() -> Vec<*const ()> {
    vec![
        Vector::<T>::gather as _,
        Vector::<T>::copy_window::<f32> as _,
        Vector::<T>::copy_window::<f64> as _,
        Vector::<T>::copy_window::<T::Single> as _,
        Vector::<T>::copy_window::<T::Wide> as _,
        Vector::<T>::copy_from_parts as _,
        Vector::<T>::copy_to_parts as _,
        MultiVector::<T>::from_slice as _,
        MultiVector::<T>::copy_to_slice as _,
    ]
}
