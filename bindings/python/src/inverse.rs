//! Factors and preconditioners.

use cudirect::{Handle, Result};
use cudirect_bindings::{self as bindings, Form, Selection};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyComplex, PyDict};

use crate::device::{Detached, Device, Stream, run};
use crate::error::fields;
use crate::options::{Recipe, unknown};
use crate::pending::Pending;
use crate::tensor::{Matrix, NullSpace, Tensor};

#[pyclass(frozen, module = "cudirect._native")]
pub struct Inverse {
    handle: Handle,
    pub inverse: Detached<Box<dyn bindings::Inverse>>,
    pending: Detached<Pending>,
}

#[pymethods]
impl Inverse {
    #[new]
    fn new(
        py: Python,
        device: &Device,
        a: Matrix,
        null_space: NullSpace,
        recipe: Recipe,
        stream: Stream,
    ) -> PyResult<Self> {
        let handle = &device.handle;
        let inverse = run(py, handle, stream, || {
            let a = a.sparse()?;
            recipe.on(handle, a.order)?.make(handle, &a, null_space.singular()?)
        })?;
        Ok(Self {
            handle: handle.clone(),
            inverse: Detached::new(inverse),
            pending: Detached::new(Pending::new(handle)),
        })
    }

    fn update(&self, py: Python, a: Matrix, stream: Stream) -> PyResult<()> {
        run(py, &self.handle, stream, || self.inverse.update(&a.sparse()?))
    }

    /// `x` needs no keeping: it was allocated on the stream that waits for us.
    fn apply(&self, py: Python, x: Tensor, b: Tensor, trans: &str, stream: Stream) -> PyResult<()> {
        self.pending.enqueue(py, b, stream, |b| self.inverse.apply(x.dense("x")?, b, form(trans)?))
    }

    fn solve<'py>(
        &self,
        py: Python<'py>,
        x: Tensor,
        b: Tensor,
        trans: &str,
        stream: Stream,
    ) -> PyResult<Vec<Bound<'py, PyDict>>> {
        fields(
            py,
            &run(py, &self.handle, stream, || {
                self.inverse.solve(x.dense("x")?, b.dense("b")?, form(trans)?)
            })?,
        )
    }

    fn summary<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (summary, fields) = (run(py, &self.handle, None, || self.inverse.summary())?, PyDict::new(py));
        fields.set_item("method", summary.method.name())?;
        fields.set_item("fallback", summary.fallback)?;
        fields
            .set_item("inertia", summary.inertia.map(|signs| (signs.positive, signs.negative, signs.zero)))?;
        fields.set_item("nnz", summary.factor_nnz)?;
        fields.set_item("nbytes", summary.factor_bytes)?;
        Ok(fields)
    }

    fn log_determinant<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyComplex>, f64)> {
        let (sign, log_abs) = run(py, &self.handle, None, || self.inverse.log_determinant())?;
        Ok((PyComplex::from_doubles(py, sign.re, sign.im), log_abs))
    }

    /// The diagonal if `transposed` is `None`.
    fn select(&self, py: Python, out: Tensor, transposed: Option<bool>, stream: Stream) -> PyResult<f64> {
        let wanted = match transposed {
            None => Selection::Diagonal,
            Some(false) => Selection::Entries,
            Some(true) => Selection::Transposed,
        };
        run(py, &self.handle, stream, || self.inverse.select(wanted, out.dense("the answer")?))
    }

    /// The sorted offsets and indices, as the bytes of 32-bit integers.
    fn pattern<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>, Bound<'py, PyBytes>)> {
        let (offsets, indices) = run(py, &self.handle, None, || self.inverse.pattern().to_sorted_parts())?;
        let bytes =
            |words: Vec<u32>| PyBytes::new(py, &Vec::from_iter(words.into_iter().flat_map(u32::to_ne_bytes)));
        Ok((bytes(offsets), bytes(indices)))
    }
}

pub fn form(trans: &str) -> Result<Form> {
    match trans {
        "N" => Ok(Form::Plain),
        "T" => Ok(Form::Transpose),
        "H" => Ok(Form::Adjoint),
        _ => unknown("trans", trans, "N, T and H"),
    }
}
