//! Factorisations of a dense copy.

mod cpu;
mod cuda;

use cusolver_sys::dense::LARGEST_ORDER;

use super::engine::{Budget, Engine};
use crate::error::{Error, Result};
use crate::real::Real;

/// Up to this order the GPU factors a dense copy sooner than the host orders a sparse matrix.
const SMALL: usize = 4096;

pub(super) fn lu<T: Real>(budget: Budget, order: usize) -> Result<Box<dyn Engine<T>>> {
    budget.require("the dense factors", bytes::<T>(order))?;
    if order > LARGEST_ORDER {
        return Err(Error::TooLarge {
            what: "the order of a matrix for LU_dense",
            size: order as u128,
            limit: LARGEST_ORDER,
        });
    }
    Ok(match budget.handle.stream() {
        None => Box::new(cpu::Lu::new(budget.handle, order)?),
        Some(_) => Box::new(cuda::Dense::new(budget.handle, cuda::Kind::Lu, order)?),
    })
}

/// A dense Cholesky, where that beats the sparse one and the budget allows it.
pub(super) fn cholesky<T: Real>(budget: Budget, order: usize) -> Result<Option<Box<dyn Engine<T>>>> {
    if budget.handle.stream().is_none() || order > SMALL || !budget.allows(bytes::<T>(order)) {
        return Ok(None);
    }
    Ok(Some(Box::new(cuda::Dense::new(budget.handle, cuda::Kind::Cholesky, order)?)))
}

pub(super) fn bytes<T>(order: usize) -> u128 {
    (order as u128).pow(2) * size_of::<T>() as u128
}
