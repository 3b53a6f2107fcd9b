//! The cuSPARSE calls that `cudirect` makes.
//!
//! The library is loaded at run time, so building needs no CUDA toolkit. [`Handle::new`] checks
//! that the library and every symbol in use are present, and each call turns its status into an
//! [`Error`]. Device memory is passed as plain addresses.

mod descriptors;

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::OnceLock;

pub use cudarc::cusparse::sys as raw;
use cudarc::driver::sys::CUstream;
use cudirect_loader::{self as loader, Library, LoadError};

pub use descriptors::{Csr, GeneralMatrix};
use descriptors::{DenseMatrix, DenseVector, SparseMatrix};

const SYMBOLS: &[&str] = &[
    "cusparseCreate",
    "cusparseCreateCsr",
    "cusparseCreateDnMat",
    "cusparseCreateDnVec",
    "cusparseCreateMatDescr",
    "cusparseDestroy",
    "cusparseDestroyDnMat",
    "cusparseDestroyDnVec",
    "cusparseDestroyMatDescr",
    "cusparseDestroySpMat",
    "cusparseSetStream",
    "cusparseSpMV",
    "cusparseSpMV_bufferSize",
    "cusparseSparseToDense",
    "cusparseSparseToDense_bufferSize",
];

/// The algorithm that gives the same bits on every run.
const REPEATABLE: raw::cusparseSpMVAlg_t = raw::cusparseSpMVAlg_t::CUSPARSE_SPMV_CSR_ALG2;
const PLAIN: raw::cusparseOperation_t = raw::cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE;
const TO_DENSE: raw::cusparseSparseToDenseAlg_t =
    raw::cusparseSparseToDenseAlg_t::CUSPARSE_SPARSETODENSE_ALG_DEFAULT;

/// A missing library or a failed call.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The library or one of its symbols is absent.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The named call returned this status.
    #[error("{0} failed with {1:?}")]
    Status(&'static str, raw::cusparseStatus_t),
}

impl Error {
    /// Whether the library could not allocate.
    pub fn is_lack_of_memory(&self) -> bool {
        matches!(self, Self::Status(_, raw::cusparseStatus_t::CUSPARSE_STATUS_ALLOC_FAILED))
    }
}

/// The type of the numbers behind an address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    /// `f32`
    Single,
    /// `f64`
    Double,
    /// Two `f32`: the real part, and the imaginary one.
    ComplexSingle,
    /// Two `f64`.
    ComplexDouble,
}

impl Precision {
    fn data_type(self) -> raw::cudaDataType {
        match self {
            Self::Single => raw::cudaDataType::CUDA_R_32F,
            Self::Double => raw::cudaDataType::CUDA_R_64F,
            Self::ComplexSingle => raw::cudaDataType::CUDA_C_32F,
            Self::ComplexDouble => raw::cudaDataType::CUDA_C_64F,
        }
    }
}

/// Loads cuSPARSE, once per process.
fn load() -> Result<(), Error> {
    static LIBRARY: OnceLock<Result<Library, LoadError>> = OnceLock::new();
    let library = LIBRARY.get_or_init(|| loader::load(loader::Name::Cusparse, SYMBOLS));
    library.as_ref().map(drop).map_err(|error| error.clone().into())
}

fn check(call: &'static str, status: raw::cusparseStatus_t) -> Result<(), Error> {
    status.result().map_err(|_| Error::Status(call, status))
}

/// The operands of `y = alpha A x + beta y`.
#[derive(Debug, Clone, Copy)]
pub struct Product {
    /// The matrix.
    pub a: Csr,
    /// The address of `a.columns` numbers.
    pub x: u64,
    /// The address of `a.rows` numbers.
    pub y: u64,
    /// The factor of `A x`.
    pub alpha: f64,
    /// The factor of the old `y`.
    pub beta: f64,
}

/// A cuSPARSE handle tied to one stream.
#[derive(Debug)]
pub struct Handle(raw::cusparseHandle_t);

// SAFETY: cuSPARSE lets a handle move between threads; it is not `Sync`, so one uses it at a time.
unsafe impl Send for Handle {}

impl Handle {
    /// Creates a handle whose work goes to `stream`.
    ///
    /// # Safety
    /// The stream outlives the handle, and its context is current whenever the handle is made,
    /// used or dropped.
    pub unsafe fn new(stream: CUstream) -> Result<Self, Error> {
        load()?;
        let mut created = null_mut();
        // SAFETY: the call only writes the handle.
        check("cusparseCreate", unsafe { raw::cusparseCreate(&mut created) })?;
        let handle = Self(created);
        // SAFETY: the handle is new and the caller vouches for the stream.
        check("cusparseSetStream", unsafe { raw::cusparseSetStream(created, stream.cast()) })?;
        Ok(handle)
    }

    /// The bytes of workspace that [`Handle::multiply`] needs.
    ///
    /// # Safety
    /// Every address in `product` is device memory of the stated size and precision.
    pub unsafe fn multiply_workspace(&self, product: Product) -> Result<usize, Error> {
        let mut bytes = 0;
        with_operands(product, |alpha, a, x, beta, y| {
            let kind = product.a.precision.data_type();
            // SAFETY: the descriptors and factors live through the call.
            check("cusparseSpMV_bufferSize", unsafe {
                raw::cusparseSpMV_bufferSize(
                    self.0, PLAIN, alpha, a.0, x.0, beta, y.0, kind, REPEATABLE, &mut bytes,
                )
            })
        })?;
        Ok(bytes)
    }

    /// Enqueues the product.
    ///
    /// # Safety
    /// As for [`Handle::multiply_workspace`]; the indices are valid, `x` and `y` are apart, the
    /// workspace is large enough, and all of them live until the stream has done the work.
    pub unsafe fn multiply(&self, product: Product, workspace: u64) -> Result<(), Error> {
        with_operands(product, |alpha, a, x, beta, y| {
            let kind = product.a.precision.data_type();
            // SAFETY: the factors are read during the call; the caller vouches for the rest.
            check("cusparseSpMV", unsafe {
                raw::cusparseSpMV(self.0, PLAIN, alpha, a.0, x.0, beta, y.0, kind, REPEATABLE, workspace as _)
            })
        })
    }

    /// The bytes of workspace that [`Handle::to_dense`] needs.
    ///
    /// # Safety
    /// `a` is valid, and `dense` is device memory for all its rows times columns.
    pub unsafe fn to_dense_workspace(&self, a: Csr, dense: u64) -> Result<usize, Error> {
        let (from, to) = (SparseMatrix::new(a)?, DenseMatrix::like(a, dense)?);
        let mut bytes = 0;
        // SAFETY: the descriptors live through the call.
        check("cusparseSparseToDense_bufferSize", unsafe {
            raw::cusparseSparseToDense_bufferSize(self.0, from.0, to.0, TO_DENSE, &mut bytes)
        })?;
        Ok(bytes)
    }

    /// Enqueues writing `a` to `dense`, column by column.
    ///
    /// # Safety
    /// As for [`Handle::to_dense_workspace`]; the workspace is large enough, and all memory lives
    /// until the stream has done the work.
    pub unsafe fn to_dense(&self, a: Csr, dense: u64, workspace: u64) -> Result<(), Error> {
        let (from, to) = (SparseMatrix::new(a)?, DenseMatrix::like(a, dense)?);
        // SAFETY: the descriptors live through the call; the caller vouches for the memory.
        check("cusparseSparseToDense", unsafe {
            raw::cusparseSparseToDense(self.0, from.0, to.0, TO_DENSE, workspace as _)
        })
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is ours and is not used again.
        unsafe { raw::cusparseDestroy(self.0) };
    }
}

/// Calls `call` with alpha, A, x, beta and y in the form that cuSPARSE takes.
fn with_operands(
    product: Product,
    call: impl FnOnce(
        *const c_void,
        &SparseMatrix,
        &DenseVector,
        *const c_void,
        &DenseVector,
    ) -> Result<(), Error>,
) -> Result<(), Error> {
    let Product { a, x, y, alpha, beta } = product;
    // A real factor is the first half of the complex one.
    #[repr(align(16))]
    struct Factors([[f64; 2]; 2], [[f32; 2]; 2]);
    let factors = Factors([[alpha, 0.0], [beta, 0.0]], [[alpha as f32, 0.0], [beta as f32, 0.0]]);
    let factor = |index: usize| match a.precision {
        Precision::Single | Precision::ComplexSingle => (&raw const factors.1[index]).cast(),
        Precision::Double | Precision::ComplexDouble => (&raw const factors.0[index]).cast(),
    };
    let x = DenseVector::new(a.columns, x, a.precision)?;
    let y = DenseVector::new(a.rows, y, a.precision)?;
    call(factor(0), &SparseMatrix::new(a)?, &x, factor(1), &y)
}
