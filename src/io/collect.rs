//! Gathers the numbers that a reader finds, and rounds them to the working precision.

use std::collections::HashSet;
use std::path::Path;

use super::banner::Symmetry;
use super::entries::Entry;
use super::lines::{Line, exact_in};
use super::source::{Content, refusal};
use super::triplets::Triplets;
use crate::backend::require_host_memory;
use crate::csr::host::validate::check_shape;
use crate::error::{Error, Result, check_index};
use crate::real::Real;

/// Entries in a block. Memory is asked for block by block, so it follows the entries found.
const BLOCK: usize = 1 << 21;

/// Where a reader that does not know the precision puts its numbers.
pub(super) trait Sink {
    /// Before the entries. More columns may be declared later.
    fn declare(&mut self, shape: (usize, usize)) -> Result<()>;

    /// A text also tells the `line`.
    fn push(&mut self, place: (usize, usize), value: f64, line: Option<usize>) -> Result<()>;

    /// The same in a dense array, whose zeros are not stored.
    fn push_dense(&mut self, place: (usize, usize), value: f64, line: Option<usize>) -> Result<()> {
        if value == 0.0 { Ok(()) } else { self.push(place, value, line) }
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
    triplets: Triplets<T>,
}

impl<'a, T: Real> Collector<'a, T> {
    pub(super) fn new(path: &'a Path, wanted: Content) -> Self {
        Self { path, wanted, triplets: Triplets::empty((0, 0), Symmetry::General) }
    }

    pub(super) fn finish(self) -> Triplets<T> {
        self.triplets
    }
}

impl<T: Real> Sink for Collector<'_, T> {
    fn declare(&mut self, shape: (usize, usize)) -> Result<()> {
        check_shape(shape).map_err(|error| refusal(self.path, error))?;
        self.triplets.shape = shape;
        self.wanted.check(self.path, shape)
    }

    fn push(&mut self, (row, column): (usize, usize), value: f64, line: Option<usize>) -> Result<()> {
        let Triplets { shape: (rows, columns), blocks, nnz, underflows, .. } = &mut self.triplets;
        if row >= *rows || column >= *columns {
            return Err(refusal(self.path, format!("an entry lies outside its {rows} x {columns}")));
        }
        let (row, column) = (row as u32, column as u32);
        if !T::of(value).is_finite() {
            return Err(fault(
                self.path,
                (row, column),
                line,
                format!("is {value:e}, which is not finite in {}", T::NAME),
            ));
        } else if exact_in::<T>(value).is_none() {
            underflows.push(Underflow { row, column, line });
        }
        if nnz.is_multiple_of(BLOCK) {
            check_index("the number of entries", (*nnz + BLOCK) as u128)
                .map_err(|error| refusal(self.path, error))?;
            require_host_memory("the file's entries", (2 * BLOCK.min(*nnz) * size_of::<Entry<T>>()) as u128)?;
            blocks.push(Vec::new());
        }
        blocks[*nnz / BLOCK].push((row, column, T::of(value)));
        *nnz += 1;
        Ok(())
    }
}

/// A value that underflows is below a rounding of any normal number, and so is negligible beside one. That must stand
/// in its column and, in a matrix, also in its row: a whole row or column of tiny values has just other units.
pub(super) fn check_underflows<T: Real>(
    path: &Path,
    mut triplets: Triplets<T>,
    wanted: Content,
) -> Result<Triplets<T>> {
    let underflows = std::mem::take(&mut triplets.underflows);
    if underflows.is_empty() {
        return Ok(triplets);
    }
    let (mut rows, mut columns): (HashSet<u32>, HashSet<u32>) =
        underflows.iter().map(|tiny| (tiny.row, tiny.column)).unzip();
    for (row, column, _) in triplets.iter().filter(|(.., value)| value.is_normal()) {
        rows.remove(&(row as u32));
        columns.remove(&(column as u32));
    }
    let is_alone = |tiny: &&Underflow| match wanted {
        Content::Matrix => rows.contains(&tiny.row) || columns.contains(&tiny.column),
        Content::Columns(len) if len == triplets.shape.0 => columns.contains(&tiny.column),
        Content::Columns(_) => rows.contains(&tiny.row),
    };
    match underflows.iter().find(is_alone) {
        Some(&Underflow { row, column, line }) => Err(fault(
            path,
            (row, column),
            line,
            format!("is too small for {}, and so are all beside it", T::NAME),
        )),
        None => Ok(triplets),
    }
}

fn fault(path: &Path, (row, column): (u32, u32), line: Option<usize>, what: String) -> Error {
    let cause = format!("the value in row {}, column {} {what}", row + 1, column + 1);
    line.map_or_else(|| refusal(path, &cause), |line| Line::at(path, line).error(&cause))
}
