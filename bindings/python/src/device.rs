//! An open device, and the one way in which work reaches it.

use std::ops::Deref;

use cudirect::{Handle, Result};
use cudirect_bindings::with_threads;
use pyo3::prelude::*;

use crate::error::raise;

/// A caller's `CUstream`, if its arrays are on a GPU.
pub type Stream = Option<usize>;

#[pyclass(frozen, module = "cudirect._native")]
pub struct Device {
    pub handle: Handle,
}

#[pymethods]
impl Device {
    /// The GPU with this number, or the CPU.
    #[new]
    fn new(py: Python, gpu: Option<usize>) -> PyResult<Self> {
        let handle = py.detach(|| with_threads(|| gpu.map_or_else(|| Ok(Handle::cpu()), Handle::cuda)));
        Ok(Self { handle: handle.map_err(raise)? })
    }

    /// The first GPU, or the CPU if there is none, with a warning if the installation may be to blame.
    #[staticmethod]
    fn auto(py: Python) -> PyResult<(Self, Option<String>)> {
        Ok((
            Self { handle: py.detach(|| with_threads(Handle::auto)).map_err(raise)? },
            Handle::driver_warning(),
        ))
    }

    #[getter]
    fn gpu(&self) -> Option<usize> {
        self.handle.ordinal()
    }
}

/// Runs `work` without the interpreter's lock, and in the order of the caller's stream.
pub fn run<R: Send>(
    py: Python,
    handle: &Handle,
    stream: Stream,
    work: impl FnOnce() -> Result<R> + Send,
) -> PyResult<R> {
    let ordered = || match stream {
        // SAFETY: the package passes the current stream of the library that owns the arrays, on their GPU, and has
        // checked that this is the handle's.
        Some(stream) => unsafe { handle.in_order_with(stream as _, || with_threads(work)) },
        None => with_threads(work),
    };
    py.detach(ordered).map_err(raise)
}

/// Drops its value without the interpreter's lock, since that may wait for the device or for another thread's solve.
pub struct Detached<T: Send>(Option<T>);

impl<T: Send> Detached<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T: Send> Deref for Detached<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("present until dropped")
    }
}

impl<T: Send> Drop for Detached<T> {
    fn drop(&mut self) {
        Python::try_attach(|py| py.detach(|| self.0 = None));
    }
}
