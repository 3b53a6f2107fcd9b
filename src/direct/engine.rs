//! What every factorisation offers, and the memory it may take.

use faer::MatMut;
use faer::dyn_stack::{MemBuffer, StackReq};
use faer::sparse::FaerError;

use super::scaling::{Scaled, Scaling};
use crate::backend::require_host_memory;
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::real::Real;
use crate::vector::Vector;

/// A factorisation, set up for one pattern. It sees scaled values and checks nothing.
pub(super) trait Engine<T: Real>: Send {
    fn factor(&mut self, s: Scaled<T>) -> Result<Pivots>;

    /// Enqueues a solve in place for each column of `x`.
    fn solve(&mut self, x: &mut Vector<T>, transposed: bool) -> Result<()>;

    /// Enqueues the solve with the matrix as it was before scaling.
    fn solve_unscaled(&mut self, x: &mut Vector<T>, b: &Vector<T>, scaling: &Scaling<T>) -> Result<()> {
        x.add_scaled_rows(T::one(), &scaling.rows, b, T::zero())?;
        self.solve(x, false)?;
        x.scale_rows(&scaling.columns)
    }

    fn capturable(&self) -> bool;

    /// The precision of the factors.
    fn epsilon(&self) -> f64 {
        T::EPSILON
    }

    /// The largest order at which a product with the inverse beats `solve`.
    fn inverse_pays_up_to(&self) -> usize {
        0
    }

    /// Enqueues `A⁻¹`, row after row, for the matrix as it was before scaling. Solving with `Aᵀ` for
    /// each row keeps `X A - I` small, and so the error of `X b`.
    fn invert(&mut self, inverse: &mut Vector<T>, scaling: &Scaling<T>) -> Result<()> {
        super::inverse::set_diagonal(inverse, &scaling.columns)?;
        self.solve(inverse, true)?;
        inverse.scale_rows(&scaling.rows)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pivots {
    Good,
    /// A pivot was zero or, for Cholesky, negative: in this row of the caller's, if known.
    /// LU names none, as the row at a zero pivot may have no part in the dependence.
    Bad(Option<usize>),
}

/// The factors of the matrix without rows, which no library takes.
pub(super) struct Empty;

impl<T: Real> Engine<T> for Empty {
    fn factor(&mut self, _: Scaled<T>) -> Result<Pivots> {
        Ok(Pivots::Good)
    }

    fn solve(&mut self, _: &mut Vector<T>, _: bool) -> Result<()> {
        Ok(())
    }

    fn capturable(&self) -> bool {
        true
    }
}

/// A handle and the user's limit on the factors.
#[derive(Clone, Copy)]
pub(super) struct Budget<'a> {
    pub(super) handle: &'a Handle,
    pub(super) limit: Option<usize>,
}

impl Budget<'_> {
    pub(super) fn allows(self, bytes: u128) -> bool {
        self.limit.is_none_or(|limit| bytes <= limit as u128)
    }

    pub(super) fn require(self, what: &'static str, bytes: u128) -> Result<()> {
        self.check_limit(what, bytes)?;
        self.handle.context().require_memory(what, bytes)
    }

    pub(super) fn require_on_host(self, what: &'static str, bytes: u128) -> Result<()> {
        self.check_limit(what, bytes)?;
        require_host_memory(what, bytes)
    }

    pub(super) fn check_limit(self, what: &'static str, needed: u128) -> Result<()> {
        match self.limit {
            Some(limit) if !self.allows(needed) => {
                Err(Error::OutOfMemory { what, needed, available: limit as u128 })
            }
            _ => Ok(()),
        }
    }
}

/// Columns that are solved at once, which fixes the size of the scratch.
pub(super) const BATCH: usize = 16;

pub(super) fn batches<T>(columns: &mut [T], order: usize) -> impl Iterator<Item = MatMut<'_, T>> {
    columns.chunks_mut(order * BATCH).map(move |batch| {
        let count = batch.len() / order;
        MatMut::from_column_major_slice_mut(batch, order, count)
    })
}

pub(super) fn scratch(request: StackReq) -> Result<MemBuffer> {
    require_host_memory("the scratch of the factorisation", request.size_bytes() as u128)?;
    MemBuffer::try_new(request).map_err(|_| faer_error(FaerError::OutOfMemory))
}

pub(super) fn faer_error(error: FaerError) -> Error {
    Error::Device(match error {
        FaerError::IndexOverflow => "the factors have too many entries for 32-bit indices".to_owned(),
        _ => "the host has too little memory for the factors".to_owned(),
    })
}
