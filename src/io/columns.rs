//! Right-hand sides and solutions in files.

use std::path::Path;

use super::format::Format;
use super::source::Content;
use super::whole::write_whole;
use super::{numpy, read};
use crate::backend::require_host_memory;
use crate::error::{Error, Result, check_len};
use crate::real::Real;

/// Dense columns of one length on the host.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Columns<T: Real = f64> {
    /// Rows and columns.
    pub shape: (usize, usize),
    /// One column after another.
    pub values: Vec<T>,
}

/// Reads columns of `rows` entries: from a table in plain text, which may have a title and a header, or from any file
/// that [`read_matrix`](super::read_matrix) reads. One row of that length counts as a column.
pub fn read_columns<T: Real>(path: impl AsRef<Path>, rows: usize) -> Result<Columns<T>> {
    columns_from(path.as_ref(), rows)
}

#[inline(never)]
pub(super) fn columns_from<T: Real>(path: &Path, rows: usize) -> Result<Columns<T>> {
    let triplets = read::read::<T>(path, Content::Columns(rows))?;
    let is_row = triplets.shape().0 != rows;
    let (shape, stride) = if is_row { ((rows, 1), 1) } else { (triplets.shape(), rows) };
    require_host_memory("the file's columns", rows as u128 * shape.1 as u128 * size_of::<T>() as u128)?;
    let mut values = vec![T::zero(); rows * shape.1];
    triplets.iter().for_each(|(row, column, value)| values[row + stride * column] += value);
    check_finite("the file's columns", rows, &values)?;
    Ok(Columns { shape, values })
}

/// Writes columns, given one after another, so that they read back to the same bits. The name chooses among
/// [`Format::COLUMNS`].
pub fn write_columns<T: Real>(path: impl AsRef<Path>, shape: (usize, usize), values: &[T]) -> Result<()> {
    columns_to(path.as_ref(), shape, values)
}

#[inline(never)]
pub(super) fn columns_to<T: Real>(path: &Path, (rows, columns): (usize, usize), values: &[T]) -> Result<()> {
    check_len("the array", rows.saturating_mul(columns), values.len())?;
    check_finite("the array", rows, values)?;
    let format = Format::for_name(path, Format::COLUMNS)?;
    write_whole(path, |out| match format {
        Format::Npy => numpy::write_npy(
            out,
            (rows, columns),
            &mut values.iter().map(|value| value.widen()),
            T::NAME == f32::NAME,
        ),
        Format::Csv | Format::Tsv => (0..rows * columns).try_for_each(|k| {
            let (row, column) = (k / columns, k % columns);
            let end = if column + 1 == columns {
                '\n'
            } else if format == Format::Csv {
                ','
            } else {
                '\t'
            };
            write!(out, "{:e}{end}", values[row + rows * column])
        }),
        _ => {
            writeln!(out, "%%MatrixMarket matrix array real general\n{rows} {columns}")?;
            values.iter().try_for_each(|value| writeln!(out, "{value:e}"))
        }
    })
}

fn check_finite<T: Real>(what: &'static str, rows: usize, values: &[T]) -> Result<()> {
    let bad = values.iter().position(|value| !value.is_finite());
    bad.map_or(Ok(()), |index| Err(Error::NotFinite { what, row: Some(index % rows) }))
}
