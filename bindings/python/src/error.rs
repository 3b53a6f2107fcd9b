//! Errors and reports, as Python takes them.

use cudirect::{Error, ErrorKind, Report};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

pyo3::import_exception!(numpy.linalg, LinAlgError);
pyo3::import_exception!(cudirect._results, BatchError);
pyo3::import_exception!(cudirect._results, NotConvergedError);

pub fn raise(error: Error) -> PyErr {
    let message = error.to_string();
    match (error.root_cause(), error.kind()) {
        _ if matches!(error, Error::Member { .. }) => BatchError::new_err(message),
        (Error::NotConverged { .. }, _) => NotConvergedError::new_err(message),
        (Error::Library(_), _) => PyRuntimeError::new_err(format!(
            "{message}. The package's extras cu13 and cu12 install NVIDIA's libraries, and device='cpu' needs none"
        )),

        (_, kind) => of_kind(kind, message),
    }
}

pub fn of_kind(kind: ErrorKind, message: String) -> PyErr {
    match kind {
        ErrorKind::Input => PyValueError::new_err(message),
        ErrorKind::NoSolution => LinAlgError::new_err(message),
        ErrorKind::Memory => PyMemoryError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

/// The fields of `cudirect.Report`, for each column.
pub fn fields<'py>(py: Python<'py>, reports: &[Report]) -> PyResult<Vec<Bound<'py, PyDict>>> {
    let of = |report: &Report| {
        let fields = PyDict::new(py);
        fields.set_item("steps", report.steps)?;
        fields.set_item("residual_norm", report.residual_norm)?;
        fields.set_item("rhs_norm", report.rhs_norm)?;
        fields.set_item("relative_residual", report.relative_residual())?;
        fields.set_item("backward_error", report.backward_error)?;
        fields.set_item("error_bound", report.error_bound)?;
        fields.set_item("condition", report.condition)?;
        fields.set_item("incompatible_part", report.incompatible_part)?;
        fields.set_item("method", report.method.map(|method| method.name()))?;
        Ok(fields)
    };
    reports.iter().map(of).collect()
}
