//! The entries of a file as it lists them. The parts lie apart, so one reader serves real and complex files.

use std::collections::BTreeMap;
use std::ops::Range;

use num_complex::Complex64;

use super::banner::Symmetry;
use super::collect::Underflow;
use super::entries::Entry;
use crate::backend::require_host_memory;
use crate::csr::host::symmetry::ROUNDINGS;
use crate::error::{Error, Result};
use crate::real::Real;
use crate::scalar::Number;

/// Which of several equal runs of rows a reader keeps, together with the columns of the same numbers.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Share {
    pub(super) rank: usize,
    pub(super) ranks: usize,
    /// No run ends inside a node of so many rows.
    pub(super) block: usize,
}

impl Share {
    pub(super) const WHOLE: Self = Self { rank: 0, ranks: 1, block: 1 };

    pub(super) fn of(self, len: usize) -> Range<usize> {
        let start = |rank: usize| len.min(len.div_ceil(self.block) * rank / self.ranks * self.block);
        start(self.rank)..start(self.rank + 1)
    }

    /// Tells the places that it keeps of a matrix with this shape.
    pub(super) fn keeps(self, shape: (usize, usize)) -> impl Fn(u32, u32) -> bool + use<> {
        let (rows, columns) = (self.of(shape.0), self.of(shape.1));
        move |row, column| rows.contains(&(row as usize)) || columns.contains(&(column as usize))
    }
}

#[derive(Clone)]
pub(super) struct Listing<T: Real> {
    pub(super) shape: (usize, usize),
    pub(super) symmetry: Symmetry,
    pub(super) is_complex: bool,
    /// What the file gives, in the blocks that it was parsed in. Joining them would take as long again.
    pub(super) blocks: Vec<Block<T>>,
    /// With both triangles.
    pub(super) nnz: usize,
    /// Until the reader has judged them.
    pub(super) underflows: Vec<Underflow>,
    pub(super) has_rhs: bool,
    pub(super) share: Share,
}

#[derive(Clone, Default)]
pub(super) struct Block<T> {
    pub(super) entries: Vec<Entry<T>>,
    /// Beside the entries. Past its end they are real.
    pub(super) imaginary: Vec<T>,
}

impl<T: Real> Block<T> {
    pub(super) fn imaginary_part(&self, index: usize) -> T {
        self.imaginary.get(index).copied().unwrap_or_default()
    }

    /// `keeps` gets an entry's row and column, and whether it is zero.
    pub(super) fn retain(&mut self, keeps: &dyn Fn(u32, u32, bool) -> bool) {
        let is_kept = |(index, entry): (usize, &Entry<T>)| {
            keeps(entry.0, entry.1, entry.2 == T::zero() && self.imaginary_part(index) == T::zero())
        };
        let kept = Vec::from_iter(self.entries.iter().enumerate().map(is_kept));
        let [mut first, mut second] = [kept.iter(), kept.iter()];
        self.entries.retain(|_| first.next() == Some(&true));
        self.imaginary.retain(|_| second.next() == Some(&true));
        self.entries.shrink_to_fit();
        self.imaginary.shrink_to_fit();
    }
}

impl<T: Real> Listing<T> {
    pub(super) fn empty(shape: (usize, usize), symmetry: Symmetry, is_complex: bool, share: Share) -> Self {
        Self {
            shape,
            symmetry,
            is_complex,
            blocks: Vec::new(),
            nnz: 0,
            underflows: Vec::new(),
            has_rhs: false,
            share,
        }
    }

    /// Fails unless the host can hold so many entries, with `more_bytes` for each.
    pub(super) fn require_room(&self, entries: usize, more_bytes: usize) -> Result<()> {
        let each = size_of::<Entry<T>>() + usize::from(self.is_complex) * size_of::<T>() + more_bytes;
        require_host_memory("the file's entries", (entries * each) as u128)
    }

    /// Fails if it is Hermitian, and a diagonal entry has more of an imaginary part than the rounding of its row
    /// leaves.
    pub(super) fn check_diagonal(&self) -> Result<()> {
        let mut doubtful = BTreeMap::<usize, [f64; 2]>::new();
        for block in self.blocks.iter().filter(|_| self.symmetry == Symmetry::Hermitian) {
            for (&(row, ..), part) in block
                .entries
                .iter()
                .zip(&block.imaginary)
                .filter(|(entry, part)| entry.0 == entry.1 && !part.is_zero())
            {
                doubtful.entry(row as usize).or_default()[0] += part.widen().abs();
            }
        }
        if doubtful.is_empty() {
            return Ok(());
        }
        for (row, _, value) in self.iter::<Complex64>() {
            doubtful.entry(row).and_modify(|[_, largest]| *largest = largest.max(value.magnitude()));
        }
        match doubtful.iter().find(|(_, [part, largest])| *part > ROUNDINGS * T::EPSILON * largest) {
            Some((row, _)) => Err(Error::InvalidMatrix(format!(
                "entry ({0}, {0}) is not real, as the diagonal of a Hermitian matrix must be; is it symmetric?",
                row + 1
            ))),
            None => Ok(()),
        }
    }

    /// With both triangles, and with a real diagonal if it is Hermitian.
    pub(super) fn iter<S: Number>(&self) -> impl Iterator<Item = (usize, usize, S)> + Clone {
        let given = self.blocks.iter().flat_map(|block| {
            block.entries.iter().enumerate().map(|(index, &(row, column, real))| {
                (
                    row as usize,
                    column as usize,
                    S::from_parts(real.widen(), block.imaginary_part(index).widen()),
                )
            })
        });
        given.flat_map(|(row, column, value)| {
            let is_real = row == column && self.symmetry == Symmetry::Hermitian;
            let value = if is_real { value.real_part().convert() } else { value };
            let mirrored = match self.symmetry {
                Symmetry::General => None,
                Symmetry::Symmetric => Some(value),
                Symmetry::Hermitian => Some(value.conjugate()),
                Symmetry::Skew => Some(-value),
            };
            std::iter::once((row, column, value))
                .chain(mirrored.filter(|_| row != column).map(|value| (column, row, value)))
        })
    }
}
