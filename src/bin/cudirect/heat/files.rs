//! The field in the two formats of the original program.

use std::path::Path;

use cudirect::{Result, io};

pub fn write_raw(path: &Path, u: &[f64]) -> Result<()> {
    io::write_whole(path, |out| u.iter().try_for_each(|value| out.write_all(&value.to_le_bytes())))
}

pub fn write_vtk(path: &Path, n: usize, u: &[f64]) -> Result<()> {
    io::write_whole(path, |out| {
        writeln!(out, "# vtk DataFile Version 3.0\ncudirect heat\nBINARY\nDATASET STRUCTURED_POINTS")?;
        writeln!(out, "DIMENSIONS {n} {n} {n}\nORIGIN 0 0 0\nSPACING 1 1 1\nPOINT_DATA {}", u.len())?;
        writeln!(out, "SCALARS gray double 1\nLOOKUP_TABLE default")?;
        u.iter().try_for_each(|value| out.write_all(&value.to_be_bytes()))
    })
}
