//! Gathers the numbers that a reader finds, and rounds them to the working precision.

use std::collections::HashSet;
use std::path::Path;

use num_complex::Complex64;

use super::banner::{ONLY_REAL, Symmetry};
use super::entries::Entry;
use super::lines::{Line, exact_in};
use super::listing::{Block, Listing};
use super::source::{Content, refusal};
use crate::backend::require_host_memory;
use crate::csr::host::validate::check_shape;
use crate::error::{Error, Result, check_index};
use crate::real::{Real, least_normal};

/// Entries in a block. Memory is asked for block by block, so it follows the entries found.
const BLOCK: usize = 1 << 21;

/// Where a reader that does not know the precision puts its numbers.
pub(super) trait Sink {
    /// Before the entries. More columns may be declared later.
    fn declare(&mut self, shape: (usize, usize)) -> Result<()>;

    /// Fails at once if a file of so many entries cannot be held. The reader needs `more_bytes` for each that is kept.
    fn require_room(&self, entries: usize, more_bytes: usize) -> Result<()>;

    /// Whether it has a use for the entry at this place. The others need not be pushed.
    fn keeps(&self, place: (usize, usize)) -> bool;

    /// Says that the numbers have a complex type. One with an imaginary part says so too.
    fn turn_complex(&mut self) -> Result<()>;

    /// A text also tells the `line`.
    fn push(&mut self, place: (usize, usize), value: Complex64, line: Option<usize>) -> Result<()>;

    /// The same in a dense array, whose zeros are not stored.
    fn push_dense(&mut self, place: (usize, usize), value: Complex64, line: Option<usize>) -> Result<()> {
        if value == Complex64::ZERO { Ok(()) } else { self.push(place, value, line) }
    }
}

/// A value that has lost digits, or all of them, below the normal numbers.
#[derive(Clone, Copy)]
pub(super) struct Underflow {
    pub(super) row: u32,
    pub(super) column: u32,
    pub(super) line: Option<usize>,
}

pub(super) struct Collector<'a, T: Real> {
    path: &'a Path,
    wanted: Content,
    takes_complex: bool,
    listing: Listing<T>,
    /// Tells the places of this rank's share, once the shape is declared.
    is_own: Box<dyn Fn(u32, u32) -> bool>,
}

impl<'a, T: Real> Collector<'a, T> {
    pub(super) fn new(path: &'a Path, wanted: Content, takes_complex: bool) -> Self {
        Self {
            path,
            wanted,
            takes_complex,
            listing: Listing::empty((0, 0), Symmetry::General, false, wanted.share()),
            is_own: Box::new(|_, _| false),
        }
    }

    pub(super) fn finish(self) -> Listing<T> {
        self.listing
    }
}

impl<T: Real> Sink for Collector<'_, T> {
    fn declare(&mut self, shape: (usize, usize)) -> Result<()> {
        check_shape(shape).map_err(|error| refusal(self.path, error))?;
        self.listing.shape = shape;
        self.is_own = Box::new(self.listing.share.keeps(shape));
        self.wanted.check(self.path, shape)
    }

    fn require_room(&self, entries: usize, more_bytes: usize) -> Result<()> {
        check_index("the number of entries", entries as u128).map_err(|error| refusal(self.path, error))?;
        self.listing.require_room(entries / self.listing.share.ranks, more_bytes)
    }

    fn keeps(&self, (row, column): (usize, usize)) -> bool {
        (self.is_own)(row as u32, column as u32)
    }

    fn turn_complex(&mut self) -> Result<()> {
        if !self.takes_complex {
            return Err(refusal(self.path, ONLY_REAL));
        }
        self.listing.is_complex = true;
        Ok(())
    }

    fn push(&mut self, (row, column): (usize, usize), value: Complex64, line: Option<usize>) -> Result<()> {
        if value.im != 0.0 {
            self.turn_complex()?;
        }
        let is_kept = self.keeps((row, column));
        let Listing { shape: (rows, columns), blocks, nnz, underflows, is_complex, .. } = &mut self.listing;
        if row >= *rows || column >= *columns {
            return Err(refusal(self.path, format!("an entry lies outside its {rows} x {columns}")));
        }
        let (row, column) = (row as u32, column as u32);
        let parts = [value.re, value.im];
        if let Some(part) = parts.into_iter().find(|&part| !T::of(part).is_finite()) {
            return Err(fault(
                self.path,
                (row, column),
                line,
                format!("is {part:e}, which is not finite in {}", T::NAME),
            ));
        } else if parts.into_iter().any(|part| exact_in::<T>(part).is_none()) {
            underflows.push(Underflow { row, column, line });
        }
        if !is_kept {
            return Ok(());
        } else if nnz.is_multiple_of(BLOCK) {
            check_index("the number of entries", (*nnz + BLOCK) as u128)
                .map_err(|error| refusal(self.path, error))?;
            require_host_memory("the file's entries", (2 * BLOCK.min(*nnz) * size_of::<Entry<T>>()) as u128)?;
            blocks.push(Block::default());
        }
        let Block { entries, imaginary } = &mut blocks[*nnz / BLOCK];
        if *is_complex {
            imaginary.resize(entries.len(), T::zero());
            imaginary.push(T::of(value.im));
        }
        entries.push((row, column, T::of(value.re)));
        *nnz += 1;
        Ok(())
    }
}

/// A value that underflows is below a rounding of any normal number, and so is negligible beside one. That must stand
/// in its column and, in a matrix, also in its row: a whole row or column of tiny values has just other units.
pub(super) fn check_underflows<T: Real>(
    path: &Path,
    mut listing: Listing<T>,
    wanted: Content,
) -> Result<Listing<T>> {
    let underflows = std::mem::take(&mut listing.underflows);
    if underflows.is_empty() {
        return Ok(listing);
    }
    let (mut rows, mut columns): (HashSet<u32>, HashSet<u32>) =
        underflows.iter().map(|tiny| (tiny.row, tiny.column)).unzip();
    // Each rank judges the rows and the columns that it has whole.
    rows.retain(|&row| listing.share.of(listing.shape.0).contains(&(row as usize)));
    columns.retain(|&column| listing.share.of(listing.shape.1).contains(&(column as usize)));
    for (row, column, _) in listing
        .iter::<Complex64>()
        .filter(|(.., value)| value.re.abs().max(value.im.abs()) >= least_normal::<T>())
    {
        rows.remove(&(row as u32));
        columns.remove(&(column as u32));
    }
    let is_alone = |tiny: &&Underflow| match wanted {
        Content::Matrix(_) => rows.contains(&tiny.row) || columns.contains(&tiny.column),
        Content::Columns(len) if len == listing.shape.0 => columns.contains(&tiny.column),
        Content::Columns(_) => rows.contains(&tiny.row),
    };
    match underflows.iter().find(is_alone) {
        Some(&Underflow { row, column, line }) => Err(fault(
            path,
            (row, column),
            line,
            format!("is too small for {}, and so are all beside it", T::NAME),
        )),
        None => Ok(listing),
    }
}

fn fault(path: &Path, (row, column): (u32, u32), line: Option<usize>, what: String) -> Error {
    let cause = format!("the value in row {}, column {} {what}", row + 1, column + 1);
    line.map_or_else(|| refusal(path, &cause), |line| Line::at(path, line).error(&cause))
}
