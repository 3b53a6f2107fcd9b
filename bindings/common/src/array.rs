//! A caller's flat array.

use std::ops::Range;
use std::slice;

use cudirect::{Complex, Handle, Memory, MemoryMut, Result, SolverControl};

use crate::invalid;

/// The type of an array's entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Element {
    I32,
    I64,
    F32,
    F64,
    ComplexF32,
    ComplexF64,
}

/// A Rust type that an [`Element`] stands for.
pub(crate) trait Typed: Sized {
    const ELEMENT: Element;
}

macro_rules! elements {
    ($($type:ty: $element:ident, $name:literal;)*) => {
        $(impl Typed for $type {
            const ELEMENT: Element = Element::$element;
        })*

        impl Element {
            /// As NumPy calls it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$element => $name,)*
                }
            }

            /// The relative residual at which an iteration in these numbers ends by default.
            pub fn default_tolerance(self) -> f64 {
                match self {
                    Self::F32 | Self::ComplexF32 => 1e-5,
                    _ => SolverControl::default().relative_tolerance(),
                }
            }

            fn alignment(self) -> usize {
                match self {
                    $(Self::$element => align_of::<$type>(),)*
                }
            }

            fn size(self) -> usize {
                match self {
                    $(Self::$element => size_of::<$type>(),)*
                }
            }
        }
    };
}

elements! {
    i32: I32, "int32";
    i64: I64, "int64";
    f32: F32, "float32";
    f64: F64, "float64";
    Complex<f32>: ComplexF32, "complex64";
    Complex<f64>: ComplexF64, "complex128";
}

/// Entries that lie one after another, on the host or on a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Array {
    what: &'static str,
    address: usize,
    len: usize,
    element: Element,
    gpu: Option<usize>,
}

impl Array {
    /// `what` names it in errors, and `gpu` is the number of the GPU that holds it.
    ///
    /// # Safety
    /// The entries exist there, and nobody else writes to them, during each call that gets the array and until the work
    /// of that call has ended. An array that is given as an answer may be written.
    pub unsafe fn new(
        what: &'static str,
        address: usize,
        len: usize,
        element: Element,
        gpu: Option<usize>,
    ) -> Result<Self> {
        let alignment = element.alignment();
        if len
            .checked_mul(element.size())
            .and_then(|bytes| address.checked_add(bytes))
            .is_none_or(|end| end > isize::MAX as usize)
        {
            invalid(format!("{what} cannot have {len} entries"))
        } else if len > 0 && address == 0 {
            invalid(format!("{what} is a null pointer"))
        } else if len > 0 && !address.is_multiple_of(alignment) {
            invalid(format!("{what} does not start at a multiple of {alignment} bytes"))
        } else {
            // Even an empty slice needs an aligned address.
            Ok(Self { what, address: if len == 0 { alignment } else { address }, len, element, gpu })
        }
    }

    /// The type of its entries.
    pub fn element(&self) -> Element {
        self.element
    }

    pub(crate) fn what(&self) -> &'static str {
        self.what
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Whether the handle can work on it in place.
    pub(crate) fn is_on(&self, handle: &Handle) -> bool {
        self.gpu == handle.ordinal()
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let end = |array: &Self| array.address + array.len * array.element.size();
        self.gpu == other.gpu && self.address < end(other) && other.address < end(self)
    }

    pub(crate) fn part(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len);
        Self { address: self.address + range.start * self.element.size(), len: range.len(), ..*self }
    }

    /// On the handle's GPU, or as a host slice.
    pub(crate) fn memory<E: Typed>(&self, handle: &Handle) -> Result<Memory<'_, E>> {
        if self.gpu.is_none() {
            return Ok(self.slice(handle)?.into());
        }
        // SAFETY: the type and the device are checked, and `new` has the caller's word for the rest.
        Ok(unsafe { Memory::from_raw(self.pointer(handle)?, self.len) })
    }

    /// For an answer that [`is_on`](Self::is_on) the handle, and overlaps nothing else in use.
    pub(crate) fn memory_mut<E: Typed>(&mut self, handle: &Handle) -> Result<MemoryMut<'_, E>> {
        assert!(self.is_on(handle));
        // SAFETY: as in `memory`.
        Ok(unsafe { MemoryMut::from_raw(self.pointer(handle)?, self.len) })
    }

    /// For an array that is not on a GPU.
    pub(crate) fn slice<E: Typed>(&self, handle: &Handle) -> Result<&[E]> {
        // SAFETY: as in `memory`.
        Ok(unsafe { slice::from_raw_parts(self.host_pointer(handle)?, self.len) })
    }

    /// The same for an answer.
    pub(crate) fn slice_mut<E: Typed>(&mut self, handle: &Handle) -> Result<&mut [E]> {
        // SAFETY: as in `memory`.
        Ok(unsafe { slice::from_raw_parts_mut(self.host_pointer(handle)?, self.len) })
    }

    fn host_pointer<E: Typed>(&self, handle: &Handle) -> Result<*mut E> {
        let pointer = self.pointer(handle)?;
        assert!(self.gpu.is_none());
        // The caller's stream, which the handle follows, may still be copying to pinned memory.
        handle.synchronize().and(Ok(pointer))
    }

    pub(crate) fn pointer<E: Typed>(&self, handle: &Handle) -> Result<*mut E> {
        let Self { what, element, .. } = self;
        match self.gpu {
            _ if *element != E::ELEMENT => {
                invalid(format!("{what} holds {} where {} is needed", element.name(), E::ELEMENT.name()))
            }
            Some(gpu) if !self.is_on(handle) => {
                invalid(format!("{what} is on cuda:{gpu}, and the solver on {handle}"))
            }
            _ => Ok(self.address as *mut E),
        }
    }
}
