//! Matrix Market files in and out, and VTK out.
//!
//! Paths that end in `.gz` are compressed. A file is written whole or not at all.

mod banner;
mod file;
mod lines;
mod market;
mod read;
mod vtk;
mod write;

pub use file::write_whole;
pub use read::{Columns, Triplets, read_matrix, read_right_hand_sides};
pub(crate) use vtk::write_hexahedra;
pub use vtk::write_vtk;
pub use write::write_array;
