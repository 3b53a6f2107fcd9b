//! Nested dissection, to keep a Cholesky factor sparse.

use std::ptr::null_mut;

use parking_lot::Mutex;

use super::{HostMatrix, entries, row, validate};
use crate::error::{Error, Result};
use crate::real::Real;

/// METIS draws from the process's one `rand()`, so calls at the same time would not repeat.
static METIS: Mutex<()> = Mutex::new(());

pub(crate) struct Permutation {
    /// The caller's row at each new position.
    pub(crate) old: Vec<u32>,
    /// The new position of each of the caller's rows.
    pub(crate) new: Vec<u32>,
}

impl Permutation {
    /// `a` with its rows and columns in the new order.
    pub(crate) fn apply<T: Real>(&self, a: &HostMatrix<T>) -> Result<HostMatrix<T>> {
        let moved = entries(a).map(|(i, j, value)| (self.new[i] as usize, self.new[j] as usize, value));
        validate::from_triplets(a.shape(), &moved.collect::<Vec<_>>())
    }
}

/// Orders a matrix whose pattern is symmetric.
pub(crate) fn nested_dissection<T: Real>(a: &HostMatrix<T>) -> Result<Permutation> {
    let _span = tracing::debug_span!("nested dissection").entered();
    let (mut offsets, mut neighbours) = (vec![0], Vec::with_capacity(a.nnz()));
    for i in 0..a.rows() {
        neighbours.extend(row(a, i).filter(|&(j, _)| j != i).map(|(j, _)| j as i32));
        offsets.push(neighbours.len() as i32);
    }
    let mut order = a.rows() as i32;
    let mut old: Vec<i32> = (0..order).collect();
    let mut new = old.clone();
    if !neighbours.is_empty() {
        let _alone = METIS.lock();
        // SAFETY: the graph is symmetric, without loops and within 32 bits; both outputs have
        // `order` entries; null asks for unit weights and default options.
        let status = unsafe {
            metis_sys::METIS_NodeND(
                &mut order,
                offsets.as_mut_ptr(),
                neighbours.as_mut_ptr(),
                null_mut(),
                null_mut(),
                old.as_mut_ptr(),
                new.as_mut_ptr(),
            )
        };
        if status != metis_sys::rstatus_et_METIS_OK {
            return Err(Error::Library(format!(
                "METIS could not order the matrix (status {status}); the host may be out of memory"
            )));
        }
    }
    let unsigned = |indices: Vec<i32>| indices.into_iter().map(i32::cast_unsigned).collect();
    Ok(Permutation { old: unsigned(old), new: unsigned(new) })
}
