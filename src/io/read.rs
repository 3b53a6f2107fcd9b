//! Matrices and right-hand sides from files.

use std::path::Path;

use super::banner::Banner;
use super::lines::{Line, lines};
use super::{file, market};
use crate::backend::require_host_memory;
use crate::csr::CsrMatrix;
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::real::Real;

/// A sparse matrix as a file lists it, with both triangles.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Triplets<T = f64> {
    /// Rows and columns.
    pub shape: (usize, usize),
    /// Row, column and value, counted from 0. Repeated positions are to be summed.
    pub entries: Vec<(usize, usize, T)>,
}

impl<T: Real> Triplets<T> {
    /// The matrix on a device.
    pub fn to_csr(&self, handle: &Handle) -> Result<CsrMatrix<T>> {
        CsrMatrix::from_triplets(handle, self.shape, &self.entries)
    }
}

/// Dense columns of one length.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Columns<T = f64> {
    /// Rows and columns.
    pub shape: (usize, usize),
    /// One column after another.
    pub values: Vec<T>,
}

/// Reads a real Matrix Market file, in coordinate or array form.
pub fn read_matrix<T: Real>(path: impl AsRef<Path>) -> Result<Triplets<T>> {
    let (path, text) = (path.as_ref(), file::read_text(path.as_ref())?);
    let mut lines = lines(path, &text);
    market::parse(lines.next().unwrap_or(Line::first(path)), lines)
}

/// Reads columns of `rows` entries from a Matrix Market file, or one column from a plain list of numbers.
pub fn read_right_hand_sides<T: Real>(path: impl AsRef<Path>, rows: usize) -> Result<Columns<T>> {
    let (path, text) = (path.as_ref(), file::read_text(path.as_ref())?);
    let check_rows = |found: usize| match found == rows {
        true => Ok(()),
        false => Err(Error::InvalidArgument(format!(
            "{}: the file has {found} rows, but the matrix has {rows}",
            path.display()
        ))),
    };
    let mut rest = lines(path, &text);
    let Some(banner) = rest.next().filter(Banner::is_on) else {
        let values = plain_list(lines(path, &text).filter(Line::has_data))?;
        check_rows(values.len())?;
        return Ok(Columns { shape: (rows, 1), values });
    };
    let Triplets { shape, entries } = market::parse::<T>(banner, rest)?;
    check_rows(shape.0)?;
    require_host_memory("the right-hand sides", rows as u128 * shape.1 as u128 * size_of::<T>() as u128)?;
    let mut values = vec![T::zero(); rows * shape.1];
    for (row, column, value) in entries {
        values[row + rows * column] += value;
    }
    Ok(Columns { shape, values })
}

/// One number on each line, or all on one. A table could as well be coordinates, so it is refused.
fn plain_list<'a, T: Real>(lines: impl Iterator<Item = Line<'a>> + Clone) -> Result<Vec<T>> {
    let one_line = lines.clone().nth(1).is_none();
    let mut values = Vec::new();
    for line in lines {
        let mut words = line.words();
        values.push(words.value()?);
        while !words.is_empty() {
            if !one_line {
                return Err(
                    line.error("a file without a %%MatrixMarket banner holds one number on each line")
                );
            }
            values.push(words.value()?);
        }
    }
    Ok(values)
}
