//! An array in the memory of either backend.

use bytemuck::Pod;

use super::cuda::DeviceArray;
use super::memory::Reservation;
use super::{Context, refuse_in_graph, require_host_memory};
use crate::error::{Error, Result, check_len};

/// A GPU refuses so many bytes quickly if it has no room for them.
const TRIED_UNASKED: u128 = 4 << 30;

/// What a buffer can hold.
pub(crate) trait Element: Pod + Default + Send + Sync {}

impl<T: Pod + Default + Send + Sync> Element for T {}

pub(crate) struct Buffer<T: Element> {
    storage: Storage<T>,
    _reservation: Reservation,
}

enum Storage<T: Element> {
    Cpu(Vec<T>),
    Cuda(DeviceArray<T>),
}

impl<T: Element> Buffer<T> {
    #[inline(never)]
    pub(crate) fn zeros(context: &Context, len: usize) -> Result<Self> {
        refuse_in_graph("allocating")?;
        let (what, needed) = ("an array", len as u128 * size_of::<T>() as u128);
        let allocate = || match &context.gpu {
            Some(gpu) => DeviceArray::zeros(gpu, len).map(|array| array.map(Storage::Cuda)),
            None => Ok(host_zeros(len).map(Storage::Cpu)),
        };
        // Asking a GPU for its free memory waits for its work, beside which an allocation can go on.
        let mut storage = if context.gpu.is_some() && needed < TRIED_UNASKED { allocate()? } else { None };
        if storage.is_none() {
            context.require_memory(what, needed)?;
            storage = allocate()?;
        }
        match storage {
            Some(storage) => Ok(Self { storage, _reservation: context.ledger.reserve(needed as usize) }),
            None => Err(Error::OutOfMemory { what, needed, available: context.available_memory()? }),
        }
    }

    #[inline(never)]
    pub(crate) fn from_slice(context: &Context, values: &[T]) -> Result<Self> {
        let mut buffer = Self::zeros(context, values.len())?;
        buffer.upload(values)?;
        Ok(buffer)
    }

    pub(crate) fn len(&self) -> usize {
        match &self.storage {
            Storage::Cpu(values) => values.len(),
            Storage::Cuda(array) => array.len(),
        }
    }

    pub(crate) fn upload(&mut self, from: &[T]) -> Result<()> {
        check_len("the host slice", self.len(), from.len())?;
        self.upload_at(0, from)
    }

    /// Overwrites the entries from `first` on, which must exist.
    #[inline(never)]
    pub(crate) fn upload_at(&mut self, first: usize, from: &[T]) -> Result<()> {
        refuse_in_graph("copying from the host")?;
        match &mut self.storage {
            Storage::Cpu(values) => values[first..][..from.len()].copy_from_slice(from),
            Storage::Cuda(array) => array.upload(first, from)?,
        }
        Ok(())
    }

    pub(crate) fn download(&self, to: &mut [T]) -> Result<()> {
        check_len("the host slice", self.len(), to.len())?;
        self.download_at(0, to)
    }

    /// One entry, which must exist.
    pub(crate) fn get(&self, index: usize) -> Result<T> {
        let mut entry = [T::default()];
        self.download_at(index, &mut entry)?;
        Ok(entry[0])
    }

    #[inline(never)]
    fn download_at(&self, first: usize, to: &mut [T]) -> Result<()> {
        refuse_in_graph("reading back to the host")?;
        match &self.storage {
            Storage::Cpu(values) => to.copy_from_slice(&values[first..][..to.len()]),
            Storage::Cuda(array) => array.download(first, to)?,
        }
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn to_vec(&self) -> Result<Vec<T>> {
        require_host_memory("a copy on the host", (self.len() * size_of::<T>()) as u128)?;
        let mut values = vec![T::default(); self.len()];
        self.download(&mut values)?;
        Ok(values)
    }

    pub(crate) fn on_cpu(&self) -> Option<&[T]> {
        match &self.storage {
            Storage::Cpu(values) => Some(values),
            Storage::Cuda(_) => None,
        }
    }

    pub(crate) fn on_cpu_mut(&mut self) -> Option<&mut [T]> {
        match &mut self.storage {
            Storage::Cpu(values) => Some(values),
            Storage::Cuda(_) => None,
        }
    }

    pub(crate) fn on_gpu(&self) -> Option<&DeviceArray<T>> {
        match &self.storage {
            Storage::Cpu(_) => None,
            Storage::Cuda(array) => Some(array),
        }
    }

    pub(crate) fn on_gpu_mut(&mut self) -> Option<&mut DeviceArray<T>> {
        match &mut self.storage {
            Storage::Cpu(_) => None,
            Storage::Cuda(array) => Some(array),
        }
    }

    /// The entries, for a CPU kernel.
    pub(crate) fn host(&self) -> &[T] {
        self.on_cpu().expect(CHECKED)
    }

    pub(crate) fn host_mut(&mut self) -> &mut [T] {
        self.on_cpu_mut().expect(CHECKED)
    }
}

pub(super) const CHECKED: &str = "handles are compared before a kernel runs";

fn host_zeros<T: Element>(len: usize) -> Option<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).ok()?;
    values.resize(len, T::default());
    Some(values)
}
