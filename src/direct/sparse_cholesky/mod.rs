//! Sparse Cholesky in nested dissection order.

mod cpu;
mod cuda;

use faer::Side;
use faer::perm::PermRef;
use faer::sparse::linalg::cholesky::{SymmetricOrdering, factorize_symbolic_cholesky};

use super::engine::{Budget, Engine, faer_error};
use crate::error::{Result, check_index};
use crate::host::ordering::nested_dissection;
use crate::host::{HostMatrix, faer_transpose};
use crate::real::Real;

/// Analyses `a`, whose pattern is symmetric and has the whole diagonal.
pub(super) fn new<T: Real>(budget: Budget, a: &HostMatrix<T>) -> Result<Box<dyn Engine<T>>> {
    let order = nested_dissection(a)?;
    let ordering = SymmetricOrdering::Custom(PermRef::new_checked(&order.old, &order.new, a.rows()));
    let symbolic =
        factorize_symbolic_cholesky(faer_transpose(a).symbolic(), Side::Lower, ordering, Default::default())
            .map_err(faer_error)?;
    let (what, entries) = ("the Cholesky factor", symbolic.len_val() as u128);
    if budget.handle.stream().is_none() {
        budget.require(what, entries * size_of::<T>() as u128)?;
        return Ok(Box::new(cpu::Cholesky::new(budget.handle, symbolic, order.old)?));
    }
    // cuSOLVER tells its needs only after an analysis that allocates them, so they are counted here.
    budget.require(what, entries * (size_of::<T>() + size_of::<i32>()) as u128)?;
    check_index("the number of entries in the Cholesky factor", entries)?;
    Ok(Box::new(cuda::Cholesky::new(budget.handle, a, order)?))
}
