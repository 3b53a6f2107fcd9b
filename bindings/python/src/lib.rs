//! `cudirect._native`. The Python package brings arrays into the right type and layout, and passes DLPack capsules.

#![cfg(feature = "extension")]

mod batch;
mod device;
mod error;
mod inverse;
mod iteration;
mod options;
mod pending;
mod schur;
mod tensor;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{batch::Batch, device::Device, inverse::Inverse, iteration::Iteration, schur::Complement};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn add_library_folder(folder: std::path::PathBuf) {
        cudirect::add_library_folder(folder);
    }
}
