//! Where a matrix has entries.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::host::HostMatrix;
use super::import::Words;
use crate::backend::{Buffer, require_host_memory};
use crate::error::Result;
use crate::handle::Handle;
use crate::once::cached;

const ONE_RANK: &str = "a CsrMatrix, unlike a PartitionedMatrix,";

/// Valid by construction and never written once it is shared, so kernels may index by it.
pub(crate) struct Pattern {
    pub(crate) shape: (usize, usize),
    pub(crate) offsets: Buffer<u32>,
    pub(crate) indices: Buffer<u32>,
    /// Whether the rows are alike enough in length for our own product kernel. The first product on a GPU finds out.
    pub(super) even_rows: OnceLock<bool>,
    transpose: OnceLock<(Arc<Self>, Buffer<u32>)>,
}

impl Pattern {
    pub(super) fn upload<V>(handle: &Handle, a: &HostMatrix<V>) -> Result<Self> {
        handle.require_one_rank(ONE_RANK)?;
        let offsets = Buffer::from_slice(handle.context(), &a.proper_indptr())?;
        Ok(Self::from_valid(a.shape(), offsets, Buffer::from_slice(handle.context(), a.indices())?))
    }

    /// From arrays that the crate has filled, with sorted columns.
    pub(crate) fn from_valid(shape: (usize, usize), offsets: Buffer<u32>, indices: Buffer<u32>) -> Self {
        Self { shape, offsets, indices, even_rows: OnceLock::new(), transpose: OnceLock::new() }
    }

    /// The places of one row's entries, for a CPU kernel.
    #[inline]
    pub(crate) fn host_range(&self, row: usize) -> Range<usize> {
        let offsets = self.offsets.host();
        offsets[row] as usize..offsets[row + 1] as usize
    }

    /// Rounded up.
    pub(crate) fn mean_row_length(&self) -> usize {
        self.indices.len().div_ceil(self.shape.0.max(1))
    }

    pub(crate) fn download<V>(&self, values: Vec<V>) -> Result<HostMatrix<V>> {
        Ok(HostMatrix::new(self.shape, self.offsets.to_vec()?, self.indices.to_vec()?, values))
    }

    /// Both are on this handle's device, and are compared there.
    pub(crate) fn equals(&self, handle: &Handle, other: &Self) -> Result<bool> {
        let equal = |words, own| Words { words, width: 1 }.equals(handle, own);
        Ok(std::ptr::eq(self, other)
            || self.shape == other.shape
                && equal(&other.offsets, &self.offsets)?
                && equal(&other.indices, &self.indices)?)
    }

    /// Fails unless the host has so many bytes for each row and each entry, as measured for some work on it.
    pub(crate) fn require_on_host(&self, what: &'static str, [row, entry]: [u128; 2]) -> Result<()> {
        require_host_memory(what, row * self.shape.0 as u128 + entry * self.indices.len() as u128)
    }

    /// [`transpose`](Self::transpose), kept for the next call.
    pub(crate) fn stored_transpose(&self, handle: &Handle) -> Result<&(Arc<Self>, Buffer<u32>)> {
        cached(&self.transpose, || {
            self.transpose(handle).map(|(transpose, sources)| (Arc::new(transpose), sources))
        })
    }
}
