//! A sparse matrix on the host, as a file lists it.

use std::fmt;

use super::banner::Symmetry;
use super::collect::Underflow;
use super::entries::Entry;
use crate::csr::CsrMatrix;
use crate::csr::host::symmetry::Triangle;
use crate::error::{Error, Result, check_square};
use crate::handle::Handle;
use crate::real::Real;

/// The entries of a sparse matrix on the host, from [`read_matrix`](super::read_matrix).
#[derive(Clone)]
pub struct Triplets<T: Real = f64> {
    pub(super) shape: (usize, usize),
    pub(super) symmetry: Symmetry,
    /// What the file gives, in the blocks that it was parsed in. Joining them would take as long again.
    pub(super) blocks: Vec<Vec<Entry<T>>>,
    pub(super) nnz: usize,
    /// Until the reader has judged them.
    pub(super) underflows: Vec<Underflow>,
    pub(super) has_rhs: bool,
}

impl<T: Real> Triplets<T> {
    pub(super) fn empty(shape: (usize, usize), symmetry: Symmetry) -> Self {
        Self { shape, symmetry, blocks: Vec::new(), nnz: 0, underflows: Vec::new(), has_rhs: false }
    }

    /// Rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.shape
    }

    /// How many entries [`iter`](Self::iter) gives.
    pub fn nnz(&self) -> usize {
        self.nnz
    }

    /// Row, column and value, counted from 0, with both triangles. Repeated positions are to be summed.
    pub fn iter(&self) -> impl Iterator<Item = (usize, usize, T)> + Clone {
        self.blocks.iter().flatten().flat_map(|&(row, column, value)| {
            let (row, column) = (row as usize, column as usize);
            let mirrored = match self.symmetry {
                Symmetry::Symmetric if row != column => Some((column, row, value)),
                Symmetry::Skew if row != column => Some((column, row, -value)),
                _ => None,
            };
            std::iter::once((row, column, value)).chain(mirrored)
        })
    }

    /// Whether the file also holds a right-hand side, which [`read_columns`](super::read_columns) finds there.
    pub fn has_right_hand_side(&self) -> bool {
        self.has_rhs
    }

    /// The triangle that holds all entries off the diagonal, if there are some. Programs often save half of a
    /// symmetric matrix without saying so.
    #[inline(never)]
    pub fn triangle(&self) -> Option<Triangle> {
        match [Triangle::Lower, Triangle::Upper].map(|half| self.first_outside(half)) {
            [None, Some(_)] => Some(Triangle::Lower),
            [Some(_), None] => Some(Triangle::Upper),
            _ => None,
        }
    }

    /// The symmetric matrix of which the file holds this triangle. A file that calls itself symmetric stays as it is.
    #[inline(never)]
    pub fn mirrored(mut self, triangle: Triangle) -> Result<Self> {
        check_square(self.shape)?;
        if self.symmetry == Symmetry::Symmetric {
            return Ok(self);
        } else if let Some((row, column)) = self.first_outside(triangle) {
            let (row, column) = (row + 1, column + 1);
            return Err(Error::InvalidMatrix(format!(
                "it was declared as one triangle, but the file has entry ({row}, {column}) in the other"
            )));
        }
        self.symmetry = Symmetry::Symmetric;
        self.nnz = self.iter().count();
        Ok(self)
    }

    fn first_outside(&self, triangle: Triangle) -> Option<(usize, usize)> {
        let mut places =
            self.iter().filter(|entry| entry.2 != T::zero()).map(|(row, column, _)| (row, column));
        places.find(|(row, column)| if triangle == Triangle::Lower { row < column } else { row > column })
    }

    /// The matrix on a device.
    #[inline(never)]
    pub fn to_csr(&self, handle: &Handle) -> Result<CsrMatrix<T>> {
        CsrMatrix::from_entries(handle, self.shape, self.nnz, self.iter())
    }
}

impl<T: Real> fmt::Debug for Triplets<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, columns) = self.shape;
        write!(f, "Triplets<{}>({rows} x {columns}, {} entries)", T::NAME, self.nnz)
    }
}
