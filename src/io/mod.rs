//! Matrices and right-hand sides in; matrices, solutions and fields out.
//!
//! A file is read by what it holds, and written in the [`Format`] that its name asks for: whole or not at all, and
//! compressed if the name ends in `.gz`.
//!
//! ```
//! use cudirect::{Handle, SolverControl, SolverDirect, Vector, io};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let (matrix, solution) = (folder.path().join("a.mtx"), folder.path().join("x.mtx"));
//! # std::fs::write(&matrix, "%%MatrixMarket matrix array real symmetric\n2 2\n4\n0\n2\n").unwrap();
//! let handle = Handle::auto()?;
//! let a = io::read_matrix::<f64>(&matrix)?.to_csr(&handle)?;
//! let (mut x, b) = (Vector::zeros(&handle, 2)?, Vector::from_slice(&handle, &[1.0, 1.0])?);
//! SolverDirect::new(&handle, SolverControl::default(), "LU_host").solve(&a, &mut x, &b)?;
//!
//! io::write_columns(&solution, (2, 1), &x.to_vec()?)?;
//! assert_eq!(io::read_columns::<f64>(&solution, 2)?.values, [0.25, 0.5]);
//! # Ok::<(), cudirect::Error>(())
//! ```

mod archive;
mod banner;
mod cells;
mod collect;
mod columns;
mod destination;
mod entries;
mod foreign;
mod format;
pub(crate) mod gmsh;
mod lines;
mod listing;
mod market;
mod numpy;
mod numpy_writer;
mod petsc;
mod read;
mod scipy;
mod source;
mod table;
mod text;
mod triplets;
mod vtk;
mod vtu;
mod whole;
mod write;

pub use columns::{Columns, read_columns};
pub use destination::is_same_file;
pub use format::Format;
pub use read::{read_matrix, read_matrix_part};
pub(crate) use source::refusal;
pub use triplets::Triplets;
pub(crate) use vtk::write_hexahedra;
pub use vtk::write_vtk;
pub(crate) use vtu::write_lagrange;
pub use whole::{check_writable, write_whole};
pub use write::{write_columns, write_matrix};

use crate::scalar::Scalar;

/// The entry points that `crate::instances` compiles once.
pub(crate) fn instances<T: Scalar>() -> Vec<*const ()> {
    vec![
        columns::columns_from::<T> as _,
        write::columns_to::<T> as _,
        write::matrix_to::<T> as _,
        Triplets::<T>::triangle as _,
        Triplets::<T>::mirrored_as as _,
        Triplets::<T>::to_csr as _,
    ]
}
