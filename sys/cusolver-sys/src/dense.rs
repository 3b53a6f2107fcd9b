//! Dense LU.

use std::ptr::null_mut;

use cudarc::driver::sys::CUstream;
use cusparse_sys::Precision;

use crate::{Error, Group, check, raw};

/// The largest order whose square fits the 32-bit sizes of these calls.
pub const LARGEST_ORDER: usize = 46_340;

static CALLS: Group = Group::new(
    crate::Name::Cusolver,
    &[
        "cusolverDnCreate",
        "cusolverDnDestroy",
        "cusolverDnSetStream",
        "cusolverDnSgetrf",
        "cusolverDnSgetrf_bufferSize",
        "cusolverDnSgetrs",
        "cusolverDnDgetrf",
        "cusolverDnDgetrf_bufferSize",
        "cusolverDnDgetrs",
        "cusolverDnCgetrf",
        "cusolverDnCgetrf_bufferSize",
        "cusolverDnCgetrs",
        "cusolverDnZgetrf",
        "cusolverDnZgetrf_bufferSize",
        "cusolverDnZgetrs",
    ],
);

/// A square column-major matrix in device memory.
#[derive(Debug, Clone, Copy)]
pub struct Square {
    /// The number of rows and of columns.
    pub order: i32,
    /// The distance between the starts of two columns.
    pub leading: i32,
    /// The address of its first entry.
    pub values: u64,
    /// The type of those numbers, and of the workspaces and right-hand sides beside them.
    pub precision: Precision,
}

/// A cusolverDn handle tied to one stream.
///
/// In every call, `info` is the address of one `i32` and `pivots` that of `order` of them, on the
/// device. Memory must stay allocated until the stream has done the work.
#[derive(Debug)]
pub struct Handle(raw::cusolverDnHandle_t);

// SAFETY: cuSOLVER lets a handle move between threads; it is not `Sync`, so one uses it at a time.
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
        check("cusolverDnCreate", unsafe { raw::cusolverDnCreate(&mut created) })?;
        let handle = Self(created);
        // SAFETY: the handle is new and the caller vouches for the stream.
        check("cusolverDnSetStream", unsafe { raw::cusolverDnSetStream(created, stream.cast()) })?;
        Ok(handle)
    }

    /// How many numbers of workspace [`Handle::getrf`] needs.
    ///
    /// # Safety
    /// `a` describes device memory.
    pub unsafe fn getrf_workspace(&self, a: Square) -> Result<usize, Error> {
        let (n, mut len) = (a.order, 0);
        // SAFETY: the call only writes `len`.
        unsafe {
            by_precision!(
                a.precision,
                cusolverDnSgetrf_bufferSize
                    | cusolverDnDgetrf_bufferSize
                    | cusolverDnCgetrf_bufferSize
                    | cusolverDnZgetrf_bufferSize,
                (self.0, n, n, a.values as _, a.leading, &mut len)
            )
        }?;
        workspace_len(len)
    }

    /// Enqueues LU with row pivoting, in place. A positive `info` is the zero pivot, from 1.
    ///
    /// # Safety
    /// All addresses are device memory of the sizes stated here and on [`Handle`].
    pub unsafe fn getrf(&self, a: Square, workspace: u64, pivots: u64, info: u64) -> Result<(), Error> {
        let n = a.order;
        // SAFETY: the caller vouches for the memory.
        unsafe {
            by_precision!(
                a.precision,
                cusolverDnSgetrf | cusolverDnDgetrf | cusolverDnCgetrf | cusolverDnZgetrf,
                (self.0, n, n, a.values as _, a.leading, workspace as _, pivots as _, info as _)
            )
        }
    }

    /// Enqueues the solve with LU factors or their transpose, in place in `b`.
    ///
    /// # Safety
    /// `a` and `pivots` come from [`Handle::getrf`], and `b` holds `order * columns` numbers.
    pub unsafe fn getrs(
        &self,
        a: Square,
        pivots: u64,
        transposed: bool,
        b: u64,
        columns: i32,
        info: u64,
    ) -> Result<(), Error> {
        use raw::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
        let (n, operation) = (a.order, if transposed { CUBLAS_OP_T } else { CUBLAS_OP_N });
        // SAFETY: the caller vouches for the memory.
        unsafe {
            by_precision!(
                a.precision,
                cusolverDnSgetrs | cusolverDnDgetrs | cusolverDnCgetrs | cusolverDnZgetrs,
                (self.0, operation, n, columns, a.values as _, a.leading, pivots as _, b as _, n, info as _)
            )
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is ours and is not used again.
        unsafe { raw::cusolverDnDestroy(self.0) };
    }
}

/// A size past 32 bits comes back negative.
fn workspace_len(len: i32) -> Result<usize, Error> {
    let refused = raw::cusolverStatus_t::CUSOLVER_STATUS_INVALID_VALUE;
    usize::try_from(len).map_err(|_| Error::Status("sizing a workspace in 32 bits", refused))
}
