//! Arrays from DLPack capsules.

use cudirect::Result;
use cudirect_bindings::{Array, Dense, Element, Singular, Sparse, invalid};
use dlpark::ffi::{DLDataTypeCode as Code, DLDeviceType as Place};
use dlpark::python::{ImportedDlpack, from_dlpack};
use dlpark::tensor::TensorRef;
use pyo3::prelude::*;

/// Holding it keeps the caller's memory alive.
pub struct Tensor(ImportedDlpack);

/// The order, the offsets, the indices and the values.
#[derive(FromPyObject)]
pub struct Matrix(usize, Tensor, Tensor, Tensor);

/// True for the constants, or else the null vectors.
#[derive(FromPyObject)]
pub enum NullSpace {
    Constants(bool),
    Vectors(Tensor),
}

impl<'py> FromPyObject<'_, 'py> for Tensor {
    type Error = PyErr;

    fn extract(capsule: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        from_dlpack(capsule, None, None).map(Self)
    }
}

impl Tensor {
    /// One column, or several that are each contiguous. The result must not outlive `self`.
    pub fn dense(&self, what: &'static str) -> Result<Dense> {
        let tensor = self.checked(what)?;
        let strides = tensor.strides_or_compact().or_else(|error| invalid(format!("{what}: {error}")))?;
        let (shape, [along, across]) = match (tensor.shape(), &*strides) {
            (&[rows], &[along]) => ((rows as usize, 1), [along, 0]),
            (&[rows, columns], &[along, across]) => ((rows as usize, columns as usize), [along, across]),
            _ => return invalid(format!("{what} must have one or two dimensions, not {}", tensor.ndim())),
        };
        if shape.0 > 1 && shape.1 > 0 && along != 1 {
            return invalid(format!("the columns of {what} must be contiguous"));
        }
        Dense::new(shape, across.max(0) as usize, |len| array(&tensor, what, len))
    }

    pub fn bytes(&self) -> usize {
        self.0.validate().map_or(0, |tensor| tensor.num_bytes())
    }

    pub fn is_on_gpu(&self) -> bool {
        self.0.validate().is_ok_and(|tensor| gpu_of(&tensor).is_some())
    }

    fn flat(&self, what: &'static str) -> Result<Array> {
        let tensor = self.checked(what)?;
        match (tensor.shape(), tensor.strides()) {
            (&[len], None | Some([1])) | (&[len @ ..=1], _) => array(&tensor, what, len as usize),
            _ => invalid(format!("{what} must be contiguous, with one dimension")),
        }
    }

    fn checked(&self, what: &str) -> Result<TensorRef<'_>> {
        self.0.validate().or_else(|error| invalid(format!("{what}: {error}")))
    }
}

impl Matrix {
    /// The result must not outlive `self`.
    pub fn sparse(&self) -> Result<Sparse> {
        let Self(order, offsets, indices, values) = self;
        Ok(Sparse {
            order: *order,
            offsets: offsets.flat("A.indptr")?,
            indices: indices.flat("A.indices")?,
            values: values.flat("A.data")?,
        })
    }
}

impl NullSpace {
    /// The result must not outlive `self`.
    pub fn singular(&self) -> Result<Option<Singular>> {
        match self {
            Self::Constants(declared) => Ok(declared.then_some(Singular::Constants)),
            Self::Vectors(vectors) => Ok(Some(Singular::Vectors(vectors.dense("null_space")?))),
        }
    }
}

fn gpu_of(tensor: &TensorRef) -> Option<usize> {
    let device = tensor.device();
    [Place::CUDA, Place::CUDAMANAGED].contains(&device.device_type).then_some(device.device_id as usize)
}

fn array(tensor: &TensorRef, what: &'static str, len: usize) -> Result<Array> {
    let (kind, gpu) = (tensor.dtype(), gpu_of(tensor));
    let element = match (kind.code, kind.bits, kind.lanes) {
        (Code::INT, 32, 1) => Element::I32,
        (Code::INT, 64, 1) => Element::I64,
        (Code::FLOAT, 32, 1) => Element::F32,
        (Code::FLOAT, 64, 1) => Element::F64,
        (Code::COMPLEX, 64, 1) => Element::ComplexF32,
        (Code::COMPLEX, 128, 1) => Element::ComplexF64,
        _ => return invalid(format!("{what} has a type that is not supported")),
    };
    if gpu.is_none() && ![Place::CPU, Place::CUDAHOST].contains(&tensor.device().device_type) {
        return invalid(format!("{what} is neither on the host nor on an NVIDIA GPU"));
    }
    let address = tensor.data_ptr() as usize + tensor.byte_offset() as usize;
    // SAFETY: the producer vouches for the entries for as long as the tensor is held, and the package gives only arrays
    // of its own making as answers.
    unsafe { Array::new(what, address, len, element, gpu) }
}
