//! Device memory that a graph can keep alive.

use std::cell::UnsafeCell;
use std::sync::Arc;

use cudarc::driver::sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY;
use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, DriverError, SyncOnDrop};

use super::launch::MOST_BLOCKS;
use super::{Call, CallersContext, Gpu, staging};
use crate::backend::buffer::CHECKED;
use crate::backend::{Buffer, Element};
use crate::error::Result;

/// The only way to its memory. Graphs share the allocation, but just to delay its release.
pub(crate) struct DeviceArray<T: Element> {
    allocation: Arc<Allocation<T>>,
    len: usize,
}

struct Allocation<T: Element> {
    /// `None` only while being dropped.
    slice: UnsafeCell<Option<CudaSlice<T>>>,
    gpu: Arc<Gpu>,
}

// SAFETY: the cell is reached only through the one `DeviceArray`, by its `&` and `&mut`.
unsafe impl<T: Element> Sync for Allocation<T> {}

impl<T: Element> Drop for Allocation<T> {
    fn drop(&mut self) {
        // Freeing is work on the stream, and must not slip into a recording.
        let (state, _callers) = (self.gpu.state.lock(), CallersContext::save());
        let slice = self.slice.get_mut().take();
        match state.touched.borrow_mut().as_mut() {
            Some(touched) => touched.push(Arc::new(slice)),
            None => self.gpu.stream.context().record_err(self.gpu.stream.context().bind_to_thread()),
        }
    }
}

impl<T: Element> DeviceArray<T> {
    /// `None` if the device has no room.
    pub(crate) fn zeros(gpu: &Arc<Gpu>, len: usize) -> Result<Option<Self>> {
        let _call = gpu.enter()?;
        // An empty array still gets an address, since libraries refuse null.
        let slice = match gpu.stream.alloc_zeros(len.max(1)) {
            Err(DriverError(CUDA_ERROR_OUT_OF_MEMORY)) => return Ok(None),
            other => UnsafeCell::new(Some(other?)),
        };
        Ok(Some(Self { allocation: Arc::new(Allocation { slice, gpu: gpu.clone() }), len }))
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn view(&self) -> CudaView<'_, T> {
        self.touch();
        // SAFETY: `&self` rules out the `&mut` of `view_mut`.
        let slice = unsafe { &*self.allocation.slice.get() };
        slice.as_ref().expect("present until dropped").slice(..self.len)
    }

    pub(crate) fn view_mut(&mut self) -> CudaViewMut<'_, T> {
        self.touch();
        // SAFETY: `&mut self` is the only way in, as other owners never open the cell.
        let slice = unsafe { &mut *self.allocation.slice.get() };
        slice.as_mut().expect("present until dropped").slice_mut(..self.len)
    }

    pub(crate) fn upload(&mut self, first: usize, from: &[T]) -> Result<()> {
        let gpu = self.allocation.gpu.clone();
        let call = gpu.enter()?;
        let mut whole = self.view_mut();
        let mut part = whole.slice_mut(first..first + from.len());
        if staging::pays(from) {
            let (address, used) = part.view_ptr_mut(&gpu.stream);
            // SAFETY: the part has the length of the slice.
            return unsafe { call.upload_staged(&Pointer { address, _use: Some(used) }, from) };
        }
        gpu.stream.memcpy_htod(from, &mut part)?;
        // The user's slice may be pinned, and would then be read after this returns.
        call.synchronize()
    }

    pub(crate) fn download(&self, first: usize, to: &mut [T]) -> Result<()> {
        let call = self.allocation.gpu.enter()?;
        let part = self.view().slice(first..first + to.len());
        if staging::pays(to) {
            let (address, used) = part.view_ptr(&call.gpu.stream);
            // SAFETY: the part has the length of the slice.
            return unsafe { call.download_staged(to, &Pointer { address, _use: Some(used) }) };
        }
        call.gpu.stream.memcpy_dtoh(&part, to)?;
        call.synchronize()
    }

    fn touch(&self) {
        if let Some(touched) = self.allocation.gpu.state.lock().touched.borrow_mut().as_mut() {
            touched.push(self.allocation.clone());
        }
    }
}

/// A device address. Keep it until the work is enqueued: on a stream that tracks events, dropping
/// it records the use.
pub(crate) struct Pointer<'a> {
    pub(crate) address: u64,
    _use: Option<SyncOnDrop<'a>>,
}

impl Pointer<'_> {
    const NULL: Self = Self { address: 0, _use: None };
}

impl Call<'_> {
    pub(crate) fn read<'b, T: Element>(&'b self, buffer: &'b Buffer<T>) -> Pointer<'b> {
        let (address, used) = buffer.on_gpu().expect(CHECKED).view().view_ptr(&self.gpu.stream);
        Pointer { address, _use: Some(used) }
    }

    pub(crate) fn write<'b, T: Element>(&'b self, buffer: &'b mut Buffer<T>) -> Pointer<'b> {
        let (address, used) = buffer.on_gpu_mut().expect(CHECKED).view_mut().view_ptr_mut(&self.gpu.stream);
        Pointer { address, _use: Some(used) }
    }

    /// Null for `None`.
    pub(crate) fn read_if<'b, T: Element>(&'b self, buffer: Option<&'b Buffer<T>>) -> Pointer<'b> {
        buffer.map_or(Pointer::NULL, |buffer| self.read(buffer))
    }

    pub(crate) fn write_if<'b, T: Element>(&'b self, buffer: Option<&'b mut Buffer<T>>) -> Pointer<'b> {
        buffer.map_or(Pointer::NULL, |buffer| self.write(buffer))
    }

    /// Enqueues setting all bits to zero.
    pub(crate) fn clear<T: Element>(&self, buffer: &mut Buffer<T>) -> Result<()> {
        Ok(self.gpu.stream.memset_zeros(&mut buffer.on_gpu_mut().expect(CHECKED).view_mut())?)
    }

    /// Lends `work` room for one number on the device, and waits for what it leaves there.
    pub(crate) fn fetch(&self, work: impl FnOnce(Pointer) -> Result<()>) -> Result<f64> {
        let slot = || self.gpu.partials.slice(MOST_BLOCKS + 1..);
        let (address, used) = slot().view_ptr(&self.gpu.stream);
        work(Pointer { address, _use: Some(used) })?;
        let mut value = [0.0];
        self.gpu.stream.memcpy_dtoh(&slot(), &mut value)?;
        self.synchronize()?;
        Ok(value[0])
    }

    /// The scratch argument of a kernel that reduces. The stream keeps its users apart.
    pub(crate) fn partials(&self) -> Pointer<'_> {
        let (address, used) = self.gpu.partials.as_view().view_ptr(&self.gpu.stream);
        Pointer { address, _use: Some(used) }
    }
}
