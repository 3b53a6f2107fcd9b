//! Fields as binary legacy VTK.

use std::io::{self, Write};
use std::path::Path;

use super::format::Format;
use super::whole::write_whole;
use crate::error::{Result, check_index, check_len};
use crate::real::Real;

const HEAD: &str = "# vtk DataFile Version 3.0\ncudirect\nBINARY";
/// VTK's number for this type of cell.
const HEXAHEDRON: u32 = 12;

/// Writes a field `u` on a box, x fastest, as binary legacy VTK for ParaView or VisIt.
pub fn write_vtk<T: Real>(
    path: impl AsRef<Path>,
    [nx, ny, nz]: [usize; 3],
    [dx, dy, dz]: [f64; 3],
    values: &[T],
) -> Result<()> {
    check_len("the field", nx.saturating_mul(ny).saturating_mul(nz), values.len())?;
    Format::for_name(&path, &[Format::Vtk])?;
    write_whole(path, |out| {
        writeln!(out, "{HEAD}\nDATASET STRUCTURED_POINTS")?;
        writeln!(out, "DIMENSIONS {nx} {ny} {nz}\nORIGIN 0 0 0\nSPACING {dx} {dy} {dz}")?;
        write_field(out, values)
    })
}

/// The same on the points of hexahedra.
pub(crate) fn write_hexahedra<T: Real>(
    path: &Path,
    points: &[[f64; 3]],
    mut cells: impl ExactSizeIterator<Item = [u32; 8]>,
    values: &[T],
) -> Result<()> {
    Format::for_name(path, &[Format::Vtk])?;
    let count = cells.len();
    let numbers = check_index("the list of cells in a VTK file", 9 * count as u128)?;
    write_whole(path, |out| {
        writeln!(out, "{HEAD}\nDATASET UNSTRUCTURED_GRID\nPOINTS {} double", points.len())?;
        points.as_flattened().iter().try_for_each(|x| out.write_all(&x.to_be_bytes()))?;
        writeln!(out, "\nCELLS {count} {numbers}")?;
        cells.try_for_each(|corners| {
            out.write_all(&8_u32.to_be_bytes())?;
            out.write_all(corners.map(u32::to_be_bytes).as_flattened())
        })?;
        writeln!(out, "\nCELL_TYPES {count}")?;
        (0..count).try_for_each(|_| out.write_all(&HEXAHEDRON.to_be_bytes()))?;
        writeln!(out)?;
        write_field(out, values)
    })
}

fn write_field<T: Real>(out: &mut dyn Write, values: &[T]) -> io::Result<()> {
    writeln!(out, "POINT_DATA {}\nSCALARS u double 1\nLOOKUP_TABLE default", values.len())?;
    values.iter().try_for_each(|value| out.write_all(&value.widen().to_be_bytes()))?;
    writeln!(out)
}
