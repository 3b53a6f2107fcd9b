//! Right-hand sides from files.

use std::path::Path;

use super::source::Content;
use super::triplets::Triplets;

use super::read;
use crate::backend::require_host_memory;
use crate::error::{Error, Result};
use crate::scalar::Scalar;

/// Dense columns of one length on the host.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Columns<T: Scalar = f64> {
    /// Rows and columns.
    pub shape: (usize, usize),
    /// One column after another.
    pub values: Vec<T>,
    /// Whether the file has complex numbers, which only a complex `T` takes.
    pub is_complex: bool,
}

/// Reads columns of `rows` entries: from a table in plain text, which may have a title and a header, or from any file
/// that [`read_matrix`](super::read_matrix) reads. One row of that length counts as a column.
pub fn read_columns<T: Scalar>(path: impl AsRef<Path>, rows: usize) -> Result<Columns<T>> {
    columns_from(path.as_ref(), rows)
}

#[inline(never)]
pub(super) fn columns_from<T: Scalar>(path: &Path, rows: usize) -> Result<Columns<T>> {
    let triplets = Triplets::<T>(read::read(path, Content::Columns(rows), T::IS_COMPLEX)?);
    let is_row = triplets.shape().0 != rows;
    let (shape, stride) = if is_row { ((rows, 1), 1) } else { (triplets.shape(), rows) };
    require_host_memory("the file's columns", rows as u128 * shape.1 as u128 * size_of::<T>() as u128)?;
    let mut values = vec![T::zero(); rows * shape.1];
    triplets.iter().for_each(|(row, column, value)| values[row + stride * column] += value);
    check_finite("the file's columns", rows, &values)?;
    Ok(Columns { shape, values, is_complex: triplets.is_complex() })
}

pub(super) fn check_finite<T: Scalar>(what: &'static str, rows: usize, values: &[T]) -> Result<()> {
    let bad = values.iter().position(|value| !value.is_finite());
    bad.map_or(Ok(()), |index| Err(Error::NotFinite { what, row: Some(index % rows) }))
}
