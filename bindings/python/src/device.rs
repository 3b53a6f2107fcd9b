//! An open device, and the one way in which work reaches it.

use std::sync::{Arc, OnceLock};

use cudirect::{Error, Handle, Result};
use parking_lot::Mutex;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::raise;

/// A caller's `CUstream`, if its arrays are on a GPU.
pub type Stream = Option<usize>;

type Pool = OnceLock<Result<ThreadPool, String>>;

/// In a child of `fork`, which has none of the threads in rayon's global pool: a pool of its own, made on first use.
static CHILD: Mutex<Option<Arc<Pool>>> = Mutex::new(None);

#[pyclass(frozen, module = "cudirect._native")]
pub struct Device {
    pub handle: Handle,
}

#[pymethods]
impl Device {
    /// The GPU with this number, or the CPU.
    #[new]
    fn new(py: Python, gpu: Option<usize>) -> PyResult<Self> {
        let handle = py.detach(|| gpu.map_or_else(|| Ok(Handle::cpu()), Handle::cuda));
        Ok(Self { handle: handle.map_err(raise)? })
    }

    /// The first GPU, or the CPU if there is none, with a warning if the installation may be to blame.
    #[staticmethod]
    fn auto(py: Python) -> PyResult<(Self, Option<String>)> {
        Ok((Self { handle: py.detach(Handle::auto).map_err(raise)? }, Handle::driver_warning()))
    }

    /// For the child, right after a `fork`.
    #[staticmethod]
    fn after_fork() {
        // Ending a pool would wait for threads that this process does not have.
        std::mem::forget(CHILD.lock().replace(Arc::default()));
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
    let child = CHILD.lock().clone();
    let ordered = || match stream {
        // SAFETY: the package passes the current stream of the library that owns the arrays, on their GPU, and has
        // checked that this is the handle's.
        Some(stream) => unsafe { handle.in_order_with(stream as _, work) },
        None => work(),
    };
    let pooled = || match child.as_ref().map(|pool| pool.get_or_init(new_pool)) {
        Some(Ok(pool)) => pool.install(ordered),
        Some(Err(cause)) => Err(Error::Device(format!("no threads could be started: {cause}"))),
        None => ordered(),
    };
    py.detach(pooled).map_err(raise)
}

fn new_pool() -> Result<ThreadPool, String> {
    ThreadPoolBuilder::new().build().map_err(|cause| cause.to_string())
}
