//! Solutions to Matrix Market files.

use std::path::Path;

use super::file::write_whole;
use crate::error::{Error, Result, check_len};
use crate::real::Real;

/// Writes columns, given one after another, as a Matrix Market array that reads back to the same bits.
pub fn write_array<T: Real>(
    path: impl AsRef<Path>,
    (rows, columns): (usize, usize),
    values: &[T],
) -> Result<()> {
    check_len("the array", rows.saturating_mul(columns), values.len())?;
    if let Some(index) = values.iter().position(|value| !value.is_finite()) {
        return Err(Error::NotFinite { what: "the array", row: Some(index % rows) });
    }
    write_whole(path, |out| {
        writeln!(out, "%%MatrixMarket matrix array real general\n{rows} {columns}")?;
        values.iter().try_for_each(|value| writeln!(out, "{value:e}"))
    })
}
