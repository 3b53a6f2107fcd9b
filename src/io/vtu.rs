//! Fields on Lagrange hexahedra, as VTK's XML with raw appended data.

use std::path::Path;

use super::format::Format;
use super::whole::write_whole;
use crate::error::Result;

/// VTK's number for this type of cell.
const LAGRANGE_HEXAHEDRON: u8 = 72;

/// `cells` has the `(degree + 1)³` points of each cell, x fastest. They are equally spaced in the reference cube.
pub(crate) fn write_lagrange(
    path: &Path,
    degree: usize,
    points: &[[f64; 3]],
    cells: &[u32],
    values: &[f64],
) -> Result<()> {
    Format::for_name(path, &[Format::Vtu])?;
    let order = node_order(degree);
    let count = cells.len() / order.len();
    let connectivity = cells.chunks(order.len()).flat_map(|cell| order.iter().map(|&node| cell[node]));
    let connectivity: Vec<u32> = connectivity.collect();
    let ends: Vec<u64> = (1..=count).map(|cell| (cell * order.len()) as u64).collect();
    let types = vec![LAGRANGE_HEXAHEDRON; count];
    let arrays: [(&str, &str, &[u8]); 5] = [
        ("<PointData Scalars=\"u\">", "type=\"Float64\" Name=\"u\"", bytemuck::cast_slice(values)),
        ("</PointData><Points>", "type=\"Float64\" NumberOfComponents=\"3\"", bytemuck::cast_slice(points)),
        ("</Points><Cells>", "type=\"UInt32\" Name=\"connectivity\"", bytemuck::cast_slice(&connectivity)),
        ("", "type=\"UInt64\" Name=\"offsets\"", bytemuck::cast_slice(&ends)),
        ("", "type=\"UInt8\" Name=\"types\"", &types),
    ];
    let endian = if cfg!(target_endian = "big") { "Big" } else { "Little" };
    write_whole(path, |out| {
        // Readers take files before version 2.1 to have two of the edges along z exchanged.
        write!(out, "<?xml version=\"1.0\"?>\n<VTKFile type=\"UnstructuredGrid\" version=\"2.2\" ")?;
        writeln!(out, "byte_order=\"{endian}Endian\" header_type=\"UInt64\">\n<UnstructuredGrid>")?;
        writeln!(out, "<Piece NumberOfPoints=\"{}\" NumberOfCells=\"{count}\">", points.len())?;
        let mut offset = 0;
        for (before, attributes, bytes) in arrays {
            writeln!(out, "{before}<DataArray {attributes} format=\"appended\" offset=\"{offset}\"/>")?;
            offset += size_of::<u64>() + bytes.len();
        }
        write!(out, "</Cells></Piece>\n</UnstructuredGrid>\n<AppendedData encoding=\"raw\">\n_")?;
        for (_, _, bytes) in arrays {
            out.write_all(&(bytes.len() as u64).to_ne_bytes())?;
            out.write_all(bytes)?;
        }
        writeln!(out, "\n</AppendedData>\n</VTKFile>")
    })
}

/// Our node for each of VTK's: the corners, edges, faces and the inside, each with x fastest.
fn node_order(degree: usize) -> Vec<usize> {
    // Along each axis a part lies at the near end (0), at the far one (1), or between them (*).
    const PARTS: &str = "000 100 110 010 001 101 111 011 *00 1*0 *10 0*0 *01 1*1 *11 0*1 00* 10* 11* 01* \
                         0** 1** *0* *1* **0 **1 ***";
    let (side, mut order) = (degree + 1, Vec::new());
    for part in PARTS.split(' ').map(str::as_bytes) {
        let along = |axis: usize| match part[axis] {
            b'0' => 0..1,
            b'1' => degree..side,
            _ => 1..degree,
        };
        for (z, y) in along(2).flat_map(|z| along(1).map(move |y| (z, y))) {
            order.extend(along(0).map(|x| x + side * (y + side * z)));
        }
    }
    order
}
