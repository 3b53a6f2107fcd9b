//! Arrays that the caller owns.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, SyncOnDrop};

use crate::backend::{Buffer, Element, refuse_in_graph};
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::streams::StreamOrder;

/// An array of yours, lent for reading. It converts from a host slice and from a reference to one of cudarc's slices
/// or views, or is made [from a pointer](Self::from_raw).
///
/// A cudarc slice may belong to any stream of the handle's GPU. The handle's work then waits for that stream, and the
/// stream for the handle's use of the slice.
pub struct Memory<'a, E> {
    address: usize,
    len: usize,
    origin: Origin<'a>,
    element: PhantomData<&'a [E]>,
}

/// The same as [`Memory`], lent for writing too.
#[derive(Debug)]
pub struct MemoryMut<'a, E>(pub(crate) Memory<'a, E>, PhantomData<&'a mut [E]>);

enum Origin<'a> {
    Host,
    /// The slice's stream, and what tells cudarc's event tracking that the use has ended.
    Cudarc(Arc<CudaStream>, SyncOnDrop<'a>),
    Pointer,
}

/// Hands memory back when it is dropped. The fields go in order: the owner's stream waits before cudarc records on it.
#[derive(Default)]
pub(crate) struct Loan<'a> {
    _order: Option<StreamOrder>,
    _used: Option<SyncOnDrop<'a>>,
}

impl<'a, E> Memory<'a, E> {
    /// `len` entries in the memory of the device that they will be used on: a device pointer for a GPU's handle, and a
    /// host pointer for the CPU's. A pointer that is null or misaligned is refused there.
    ///
    /// # Safety
    /// - The entries exist until the borrow and the work enqueued on them have ended, and any graph that has recorded
    ///   them is dropped.
    /// - Others write to them only between this crate's calls, and in order with the handle's stream, as
    ///   [`Handle::in_order_with`] arranges it. On the CPU, no slice from `as_slice` may be alive meanwhile.
    pub unsafe fn from_raw(pointer: *const E, len: usize) -> Self {
        Self::new(pointer as usize, len, Origin::Pointer)
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no entries.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether its owner may write to it while it is lent.
    pub(crate) fn may_change(&self) -> bool {
        matches!(self.origin, Origin::Pointer)
    }

    /// Its bytes as `each` entries of `U` for every one of `E`.
    pub(crate) fn cast<U: Element>(self, each: usize) -> Memory<'a, U>
    where
        E: Element,
    {
        assert!(each * size_of::<U>() == size_of::<E>() && align_of::<U>() <= align_of::<E>());
        Memory::new(self.address, self.len.saturating_mul(each), self.origin)
    }

    fn new(address: usize, len: usize, origin: Origin<'a>) -> Self {
        Self { address, len, origin, element: PhantomData }
    }

    fn of_cudarc(slice: &'a impl DevicePtr<E>) -> Self {
        let (address, used) = slice.device_ptr(slice.stream());
        Self::new(address as usize, slice.len(), Origin::Cudarc(slice.stream().clone(), used))
    }
}

#[expect(private_bounds, reason = "the methods are the crate's own")]
impl<'a, E: Element> Memory<'a, E> {
    /// A buffer over the memory, which is called `what` in errors.
    ///
    /// # Safety
    /// The buffer is dropped before the loan, and is written to only if this came from a `MemoryMut`.
    #[inline(never)]
    pub(crate) unsafe fn borrow(self, what: &str, handle: &Handle) -> Result<(Buffer<E>, Loan<'a>)> {
        let refuse = |why: &str| Err(Error::InvalidArgument(format!("{what} {why}")));
        // A kernel loads a complex number whole.
        let alignment = if handle.is_gpu() { size_of::<E>() } else { align_of::<E>() };
        if self.len > isize::MAX as usize / size_of::<E>() {
            return refuse(&format!("cannot have {} entries", self.len));
        } else if self.len > 0 && self.address == 0 {
            return refuse("is a null pointer");
        } else if self.len > 0 && !self.address.is_multiple_of(alignment) {
            return refuse(&format!("does not start at a multiple of {alignment} bytes"));
        }
        // A graph could not keep the memory alive, and only the user of a pointer has promised to.
        if !self.may_change() {
            refuse_in_graph("borrowing a slice")?;
        }
        let (loan, lender) = match (self.origin, &handle.context().gpu) {
            (Origin::Pointer, _) | (Origin::Host, None) => (Loan::default(), None),
            (Origin::Host, Some(_)) => {
                return refuse(&format!("is on the host, so {handle} needs a copy of it"));
            }
            (Origin::Cudarc(stream, used), Some(gpu)) if stream.context() == gpu.stream().context() => {
                // SAFETY: the stream has our context, and is borrowed for as long as the loan.
                let order = unsafe { StreamOrder::begin(handle, stream.cu_stream()) }?;
                (Loan { _order: Some(order), _used: Some(used) }, Some(stream))
            }
            (Origin::Cudarc(..), _) => {
                return refuse(&format!("belongs to another CUDA context than {handle}"));
            }
        };
        // SAFETY: a slice is borrowed for as long as the loan, and its stream frees it only after our work.
        Ok((unsafe { Buffer::borrowed(handle.context(), self.address, self.len, lender) }?, loan))
    }

    /// Lends it to `work`, for which a GPU gets a copy of a host slice.
    pub(crate) fn read<R>(
        self,
        what: &str,
        handle: &Handle,
        work: impl FnOnce(&Buffer<E>) -> Result<R>,
    ) -> Result<R> {
        if matches!(self.origin, Origin::Host) && handle.is_gpu() {
            // SAFETY: these are the parts of a slice that is still borrowed.
            let slice = unsafe { std::slice::from_raw_parts(self.address as *const E, self.len) };
            return work(&Buffer::from_slice(handle.context(), slice)?);
        }
        // SAFETY: the fields of a tuple are dropped in order, and `work` can only read.
        let borrowed = unsafe { self.borrow(what, handle) }?;
        work(&borrowed.0)
    }
}

impl<'a, E> MemoryMut<'a, E> {
    /// As [`Memory::from_raw`].
    ///
    /// # Safety
    /// The same, and the entries overlap no other argument of a call that they are used in.
    pub unsafe fn from_raw(pointer: *mut E, len: usize) -> Self {
        Self(Memory::new(pointer as usize, len, Origin::Pointer), PhantomData)
    }

    fn of_cudarc(slice: &'a mut impl DevicePtrMut<E>) -> Self {
        // SAFETY: the slice keeps its stream, and is borrowed for as long as this reference.
        let (stream, len) = (unsafe { &*Arc::as_ptr(slice.stream()) }, slice.len());
        let shared = slice.stream().clone();
        let (address, used) = slice.device_ptr_mut(stream);
        Self(Memory::new(address as usize, len, Origin::Cudarc(shared, used)), PhantomData)
    }
}

impl<'a, E> From<&'a [E]> for Memory<'a, E> {
    fn from(slice: &'a [E]) -> Self {
        Self::new(slice.as_ptr() as usize, slice.len(), Origin::Host)
    }
}

impl<'a, E> From<&'a mut [E]> for MemoryMut<'a, E> {
    fn from(slice: &'a mut [E]) -> Self {
        Self(Memory::new(slice.as_mut_ptr() as usize, slice.len(), Origin::Host), PhantomData)
    }
}

macro_rules! conversions {
    ($([$($generics:tt)*] $from:ty => $to:ident by $convert:expr;)*) => {$(
        impl<'a, E, $($generics)*> From<$from> for $to<'a, E> {
            fn from(array: $from) -> Self {
                $convert(array)
            }
        }
    )*};
}

conversions! {
    [] &'a Vec<E> => Memory by <Self as From<&[E]>>::from;
    [] &'a mut Vec<E> => MemoryMut by <Self as From<&mut [E]>>::from;
    [const LEN: usize] &'a [E; LEN] => Memory by <Self as From<&[E]>>::from;
    [const LEN: usize] &'a mut [E; LEN] => MemoryMut by <Self as From<&mut [E]>>::from;
    [] &'a CudaSlice<E> => Memory by Self::of_cudarc;
    [] &'a CudaView<'_, E> => Memory by Self::of_cudarc;
    [] &'a CudaViewMut<'_, E> => Memory by Self::of_cudarc;
    [] &'a mut CudaSlice<E> => MemoryMut by Self::of_cudarc;
    [] &'a mut CudaViewMut<'_, E> => MemoryMut by Self::of_cudarc;
}

impl<E> fmt::Debug for Memory<'_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Memory({} entries at {:#x})", self.len, self.address)
    }
}
