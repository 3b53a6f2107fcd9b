//! Solutions to files.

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
    write_whole(path.as_ref(), |out| {
        writeln!(out, "%%MatrixMarket matrix array real general\n{rows} {columns}")?;
        values.iter().try_for_each(|value| writeln!(out, "{value:e}"))
    })
}

/// Writes a field `u` on a box, x fastest, as binary legacy VTK for ParaView or VisIt.
pub fn write_vtk<T: Real>(
    path: impl AsRef<Path>,
    [nx, ny, nz]: [usize; 3],
    [dx, dy, dz]: [f64; 3],
    values: &[T],
) -> Result<()> {
    check_len("the field", nx.saturating_mul(ny).saturating_mul(nz), values.len())?;
    write_whole(path.as_ref(), |out| {
        writeln!(out, "# vtk DataFile Version 3.0\ncudirect\nBINARY\nDATASET STRUCTURED_POINTS")?;
        writeln!(out, "DIMENSIONS {nx} {ny} {nz}\nORIGIN 0 0 0\nSPACING {dx} {dy} {dz}")?;
        writeln!(out, "POINT_DATA {}\nSCALARS u double 1\nLOOKUP_TABLE default", values.len())?;
        values.iter().try_for_each(|value| out.write_all(&value.widen().to_be_bytes()))?;
        writeln!(out)
    })
}
