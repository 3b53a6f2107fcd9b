//! Factors and preconditioners.

use cudirect::{Handle, Result};
use cudirect_bindings::{self as bindings, Form};
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyDict};

use crate::device::{Detached, Device, Stream, run};
use crate::error::{fields, raise};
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
        let mut b = Some(b);
        let applied = run(py, &self.handle, stream, || {
            let applied =
                b.iter().try_for_each(|b| self.inverse.apply(x.dense("x")?, b.dense("b")?, form(trans)?));
            let free = b.take_if(|b| b.is_on_gpu()).map(|b| self.pending.keep(b)).transpose()?;
            Ok((applied, free))
        });
        applied?.0.map_err(raise)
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
}

fn form(trans: &str) -> Result<Form> {
    match trans {
        "N" => Ok(Form::Plain),
        "T" => Ok(Form::Transpose),
        "H" => Ok(Form::Adjoint),
        _ => unknown("trans", trans, "N, T and H"),
    }
}
