//! Arguments and errors of the factorisations that faer runs on the host.

use faer::MatMut;
use faer::dyn_stack::{MemBuffer, StackReq};
use faer::sparse::FaerError;

use super::engine::BATCH;
use crate::backend::{require_host_memory, threads};
use crate::error::{Error, Result};

pub(super) fn batches<T>(columns: &mut [T], order: usize) -> impl Iterator<Item = MatMut<'_, T>> {
    columns.chunks_mut(order * BATCH).map(move |batch| {
        let count = batch.len() / order;
        MatMut::from_column_major_slice_mut(batch, order, count)
    })
}

pub(super) fn scratch(request: StackReq) -> Result<MemBuffer> {
    threads::prepare_for_products()?;
    require_host_memory("the scratch of the factorisation", request.size_bytes() as u128)?;
    MemBuffer::try_new(request).map_err(|_| faer_error(FaerError::OutOfMemory))
}

pub(super) fn faer_error(error: FaerError) -> Error {
    match error {
        FaerError::IndexOverflow => {
            Error::InvalidMatrix("its factors have too many entries for 32-bit indices".to_owned())
        }
        _ => Error::AllocationFailed("the host has no room for the factors".to_owned()),
    }
}
