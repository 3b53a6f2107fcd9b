//! Schur complements.

use cudirect::Handle;
use cudirect_bindings as bindings;
use pyo3::prelude::*;

use crate::device::{Detached, Device, Stream, run};
use crate::options::Direct;
use crate::tensor::{Matrix, Tensor};

#[pyclass(frozen, module = "cudirect._native")]
pub struct Complement {
    handle: Handle,
    schur: Detached<Box<dyn bindings::Complement>>,
}

#[pymethods]
impl Complement {
    #[new]
    fn new(
        py: Python,
        device: &Device,
        a: Matrix,
        indices: Vec<usize>,
        options: Direct,
        stream: Stream,
    ) -> PyResult<Self> {
        let handle = &device.handle;
        let schur = run(py, handle, stream, || {
            <dyn bindings::Complement>::of(&options.solver(handle)?, handle, &a.sparse()?, &indices)
        })?;
        Ok(Self { handle: handle.clone(), schur: Detached::new(schur) })
    }

    fn refactor(&self, py: Python, a: Matrix, stream: Stream) -> PyResult<()> {
        run(py, &self.handle, stream, || self.schur.refactor(&a.sparse()?))
    }

    fn matrix(&self, py: Python, out: Tensor, stream: Stream) -> PyResult<()> {
        run(py, &self.handle, stream, || self.schur.matrix(out.dense("the answer")?))
    }

    fn condense(&self, py: Python, out: Tensor, b: Tensor, stream: Stream) -> PyResult<()> {
        run(py, &self.handle, stream, || self.schur.condense(out.dense("the answer")?, b.dense("b")?))
    }

    fn expand(&self, py: Python, x: Tensor, kept: Tensor, b: Tensor, stream: Stream) -> PyResult<()> {
        run(py, &self.handle, stream, || self.schur.expand(x.dense("x")?, kept.dense("kept")?, b.dense("b")?))
    }
}
