//! The two cuBLAS calls that turn potrf into one step of a block Cholesky factorisation.

use std::ptr::null_mut;

use cudarc::cublas::sys as raw;
use cudarc::driver::sys::CUstream;
use cusparse_sys::Precision;

use crate::dense::Square;
use crate::{Error, Group};

const LOWER: raw::cublasFillMode_t = raw::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER;

static CALLS: Group = Group::new(
    crate::Name::Cublas,
    &[
        "cublasCreate_v2", "cublasDestroy_v2", "cublasSetStream_v2", "cublasStrsm_v2", "cublasDtrsm_v2",
        "cublasSsyrk_v2", "cublasDsyrk_v2",
    ],
);

/// A column-major matrix in device memory, whose precision is that of the square beside it.
#[derive(Debug, Clone, Copy)]
pub struct Block {
    /// The number of rows.
    pub rows: i32,
    /// The number of columns.
    pub columns: i32,
    /// The distance between the starts of two columns.
    pub leading: i32,
    /// The address of its first entry.
    pub values: u64,
}

/// A cuBLAS handle tied to one stream. Memory must stay allocated until the stream has done the work.
#[derive(Debug)]
pub struct Handle(raw::cublasHandle_t);

// SAFETY: cuBLAS lets a handle move between threads; it is not `Sync`, so one uses it at a time.
unsafe impl Send for Handle {}

impl Handle {
    /// Creates a handle whose work goes to `stream`.
    ///
    /// # Safety
    /// The stream outlives the handle, and its context is current whenever the handle is made,
    /// used or dropped.
    pub unsafe fn new(stream: CUstream) -> Result<Self, Error> {
        CALLS.load()?;
        let mut created = null_mut();
        // SAFETY: the call only writes the handle.
        check("cublasCreate", unsafe { raw::cublasCreate_v2(&mut created) })?;
        let handle = Self(created);
        // SAFETY: the handle is new and the caller vouches for the stream.
        check("cublasSetStream", unsafe { raw::cublasSetStream_v2(created, stream.cast()) })?;
        Ok(handle)
    }

    /// Enqueues `b = b L⁻ᵀ`, where L is the lower triangle of `l`.
    ///
    /// # Safety
    /// Both describe device memory, and `b` has `l.order` columns.
    pub unsafe fn trsm(&self, l: Square, b: Block) -> Result<(), Error> {
        let side = raw::cublasSideMode_t::CUBLAS_SIDE_RIGHT;
        let operation = raw::cublasOperation_t::CUBLAS_OP_T;
        let diagonal = raw::cublasDiagType_t::CUBLAS_DIAG_NON_UNIT;
        // SAFETY: the scalar is read before the call returns; the caller vouches for the memory.
        unsafe {
            by_precision!(
                l.precision,
                cublasStrsm_v2 | cublasDtrsm_v2,
                self.0,
                side,
                LOWER,
                operation,
                diagonal,
                b.rows,
                b.columns,
                &1.0,
                l.values as _,
                l.leading,
                b.values as _,
                b.leading
            )
        }
    }

    /// Enqueues `c = c - a aᵀ` on the lower triangle of `c`.
    ///
    /// # Safety
    /// Both describe device memory, and `a` has `c.order` rows.
    pub unsafe fn syrk(&self, c: Square, a: Block) -> Result<(), Error> {
        let operation = raw::cublasOperation_t::CUBLAS_OP_N;
        // SAFETY: the scalars are read before the call returns; the caller vouches for the memory.
        unsafe {
            by_precision!(
                c.precision,
                cublasSsyrk_v2 | cublasDsyrk_v2,
                self.0,
                LOWER,
                operation,
                a.rows,
                a.columns,
                &-1.0,
                a.values as _,
                a.leading,
                &1.0,
                c.values as _,
                c.leading
            )
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is ours and is not used again.
        unsafe { raw::cublasDestroy_v2(self.0) };
    }
}

fn check(call: &'static str, status: raw::cublasStatus_t) -> Result<(), Error> {
    status.result().map_err(|_| Error::Blas(call, status))
}
