//! Batches.

use cudirect::Handle;
use cudirect_bindings::{self as bindings, Failure};
use pyo3::prelude::*;

use crate::device::{Detached, Device, Stream, run};
use crate::error::{fields, of_kind};
use crate::inverse::form;
use crate::options::Direct;
use crate::pending::Pending;
use crate::tensor::{Matrix, Tensor};

#[pyclass(frozen, module = "cudirect._native")]
pub struct Batch {
    handle: Handle,
    batch: Detached<Box<dyn bindings::Batch>>,
    pending: Detached<Pending>,
}

#[pymethods]
impl Batch {
    #[new]
    fn new(
        py: Python,
        device: &Device,
        a: Matrix,
        values: Tensor,
        options: Direct,
        stream: Stream,
    ) -> PyResult<Self> {
        let handle = &device.handle;
        let batch = run(py, handle, stream, || {
            <dyn bindings::Batch>::of(&options.solver(handle)?, handle, &a.sparse()?, values.dense("values")?)
        })?;
        Ok(Self {
            handle: handle.clone(),
            batch: Detached::new(batch),
            pending: Detached::new(Pending::new(handle)),
        })
    }

    fn refactor(&self, py: Python, values: Tensor, stream: Stream) -> PyResult<()> {
        run(py, &self.handle, stream, || self.batch.refactor(values.dense("values")?))
    }

    fn apply(&self, py: Python, x: Tensor, b: Tensor, trans: &str, stream: Stream) -> PyResult<()> {
        self.pending.enqueue(py, b, stream, |b| self.batch.apply(x.dense("x")?, b, form(trans)?))
    }

    fn solve(&self, py: Python, x: Tensor, b: Tensor, trans: &str, stream: Stream) -> PyResult<()> {
        run(py, &self.handle, stream, || self.batch.solve(x.dense("x")?, b.dense("b")?, form(trans)?))
    }

    fn failures(&self, py: Python) -> Vec<(usize, Py<PyAny>)> {
        let failures = py.detach(|| self.batch.failures());
        failures.into_iter().map(|(member, failure)| (member, exception(py, failure))).collect()
    }

    /// For each column of the last solve, the fields of its report or its exception.
    fn reports(&self, py: Python) -> PyResult<Vec<Py<PyAny>>> {
        let outcomes = py.detach(|| Vec::from_iter((0..).map_while(|column| self.batch.report(column))));
        let object = |outcome| match outcome {
            Ok(report) => Ok(fields(py, &[report])?.remove(0).into_any().unbind()),
            Err(failure) => Ok(exception(py, failure)),
        };
        outcomes.into_iter().map(object).collect()
    }

    fn inertia(&self, py: Python) -> Vec<Option<(usize, usize, usize)>> {
        let of =
            |member| self.batch.inertia(member).map(|signs| (signs.positive, signs.negative, signs.zero));
        py.detach(|| (0..self.batch.members()).map(of).collect())
    }

    fn alone(&self, py: Python) -> Vec<usize> {
        py.detach(|| self.batch.alone())
    }
}

fn exception(py: Python, (kind, message): Failure) -> Py<PyAny> {
    of_kind(kind, message).into_value(py).into_any()
}
