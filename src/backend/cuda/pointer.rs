//! The pointers that kernels take.

use std::marker::PhantomData;
use std::ops::Deref;

use bytemuck::cast_slice;
use cudarc::driver::SyncOnDrop;

use super::Call;
use super::launch::PARTIALS;
use crate::backend::buffer::CHECKED;
use crate::backend::{Buffer, Element};
use crate::error::Result;

/// A `const E*` for a kernel. Keep it until the work is enqueued: on a stream that tracks events, dropping it records
/// the use.
pub(crate) struct In<'a, E> {
    pub(crate) address: u64,
    element: PhantomData<E>,
    used: Option<SyncOnDrop<'a>>,
}

/// An `E*` for a kernel. A reference to it also serves as one to an `In`.
pub(crate) struct Out<'a, E>(In<'a, E>);

impl<'a, E> In<'a, E> {
    const NULL: Self = Self { address: 0, element: PhantomData, used: None };

    fn new((address, used): (u64, SyncOnDrop<'a>)) -> Self {
        Self { address, element: PhantomData, used: Some(used) }
    }

    /// The same array from element `first` on.
    pub(crate) fn skip(&self, first: usize) -> In<'_, E> {
        In { address: self.address + (first * size_of::<E>()) as u64, ..In::NULL }
    }

    /// The same memory as an array of another type.
    pub(crate) fn cast<U>(self) -> In<'a, U> {
        In { address: self.address, element: PhantomData, used: self.used }
    }
}

impl<'a, E> Out<'a, E> {
    /// The same array from element `first` on.
    pub(crate) fn skip(&self, first: usize) -> Out<'_, E> {
        Out(self.0.skip(first))
    }

    /// The same memory as an array of another type.
    pub(crate) fn cast<U>(self) -> Out<'a, U> {
        Out(self.0.cast())
    }
}

impl<'a, E> Deref for Out<'a, E> {
    type Target = In<'a, E>;

    fn deref(&self) -> &In<'a, E> {
        &self.0
    }
}

impl Call<'_> {
    #[inline(never)]
    pub(crate) fn read<'b, T: Element>(&'b self, buffer: &'b Buffer<T>) -> In<'b, T> {
        In::new(buffer.on_gpu().expect(CHECKED).view().view_ptr(&self.gpu.stream))
    }

    #[inline(never)]
    pub(crate) fn write<'b, T: Element>(&'b self, buffer: &'b mut Buffer<T>) -> Out<'b, T> {
        Out(In::new(buffer.on_gpu_mut().expect(CHECKED).view_mut().view_ptr_mut(&self.gpu.stream)))
    }

    /// Null for `None`.
    #[inline(never)]
    pub(crate) fn read_if<'b, T: Element>(&'b self, buffer: Option<&'b Buffer<T>>) -> In<'b, T> {
        buffer.map_or(In::NULL, |buffer| self.read(buffer))
    }

    #[inline(never)]
    pub(crate) fn write_if<'b, T: Element>(&'b self, buffer: Option<&'b mut Buffer<T>>) -> Out<'b, T> {
        buffer.map_or(Out(In::NULL), |buffer| self.write(buffer))
    }

    /// Enqueues setting all bits to zero.
    #[inline(never)]
    pub(crate) fn clear<T: Element>(&self, buffer: &mut Buffer<T>) -> Result<()> {
        let bytes = buffer.len() * size_of::<T>();
        Ok(self
            .gpu
            .stream
            .memset_zeros(&mut buffer.on_gpu_mut().expect(CHECKED).bytes_mut().slice_mut(..bytes))?)
    }

    /// Lends `work` room for one number on the device, and waits for what it leaves there.
    pub(crate) fn fetch<S: Element>(&self, work: impl FnOnce(Out<S>) -> Result<()>) -> Result<S> {
        let slot = || self.gpu.partials.slice(PARTIALS + 2..);
        work(Out(In::new(slot().view_ptr(&self.gpu.stream))))?;
        let mut value = [0.0_f64; 2];
        self.gpu.stream.memcpy_dtoh(&slot(), &mut value)?;
        self.synchronize()?;
        Ok(cast_slice(&value)[0])
    }

    /// The scratch argument of a kernel that reduces. Kernels of one stream never overlap, so all share it.
    #[inline(never)]
    pub(crate) fn partials(&self) -> Out<'_, f64> {
        Out(In::new(self.gpu.partials.as_view().view_ptr(&self.gpu.stream)))
    }
}
