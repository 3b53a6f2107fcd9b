//! Sparse Cholesky: the one-shot call, and the split calls that cudarc does not bind.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::driver::sys::CUstream;
use cusparse_sys::{Csr, GeneralMatrix, Precision};

use crate::{Error, Group, check, raw};

static CALLS: Group = Group::new(
    crate::Name::Cusolver,
    &[
        "cusolverSpCreate",
        "cusolverSpDestroy",
        "cusolverSpSetStream",
        "cusolverSpScsrlsvchol",
        "cusolverSpDcsrlsvchol",
        "cusolverSpCreateCsrcholInfo",
        "cusolverSpDestroyCsrcholInfo",
        "cusolverSpXcsrcholAnalysis",
        "cusolverSpScsrcholBufferInfo",
        "cusolverSpDcsrcholBufferInfo",
        "cusolverSpScsrcholFactor",
        "cusolverSpDcsrcholFactor",
        "cusolverSpScsrcholZeroPivot",
        "cusolverSpDcsrcholZeroPivot",
        "cusolverSpScsrcholSolve",
        "cusolverSpDcsrcholSolve",
    ],
);

type Host = *mut c_void;
type Device = *mut c_void;

/// Calls a function of `cusolverSp_LOWLEVEL_PREVIEW.h`, declared by its argument types.
macro_rules! preview {
    ($name:expr, $($argument:expr => $type:ty),*) => {{
        let name: &'static str = $name;
        let function = CALLS.load()?.get::<unsafe extern "C" fn($($type),*) -> raw::cusolverStatus_t>(name);
        let missing = Error::Status(name, raw::cusolverStatus_t::CUSOLVER_STATUS_NOT_SUPPORTED);
        check(name, function.map_err(|_| missing)?($($argument as $type),*))
    }};
}

fn pick(precision: Precision, single: &'static str, double: &'static str) -> Result<&'static str, Error> {
    match precision {
        Precision::Single => Ok(single),
        Precision::Double => Ok(double),
        Precision::ComplexSingle | Precision::ComplexDouble => Err(crate::NOT_COMPLEX),
    }
}

/// A cusolverSp handle tied to one stream.
#[derive(Debug)]
pub struct Handle {
    raw: raw::cusolverSpHandle_t,
    general: GeneralMatrix,
}

// SAFETY: cuSOLVER lets a handle move between threads; it is not `Sync`, so one uses it at a time.
unsafe impl Send for Handle {}

impl Handle {
    /// Creates a handle whose work goes to `stream`.
    ///
    /// # Safety
    /// The stream outlives the handle, and its context is current whenever the handle or a
    /// [`Cholesky`] of it is made, used or dropped.
    pub unsafe fn new(stream: CUstream) -> Result<Self, Error> {
        CALLS.load()?;
        let general = GeneralMatrix::new()?;
        let mut created = null_mut();
        // SAFETY: the call only writes the handle.
        check("cusolverSpCreate", unsafe { raw::cusolverSpCreate(&mut created) })?;
        let handle = Self { raw: created, general };
        // SAFETY: the handle is new and the caller vouches for the stream.
        check("cusolverSpSetStream", unsafe { raw::cusolverSpSetStream(created, stream.cast()) })?;
        Ok(handle)
    }

    /// Orders by nested dissection, factors and solves in one call. Returns a bad pivot, if any.
    ///
    /// # Safety
    /// `a` is valid and square, and `b` and `x` each hold `a.rows` numbers on the device.
    pub unsafe fn csrlsvchol(&self, a: Csr, b: u64, x: u64) -> Result<Option<usize>, Error> {
        const NESTED_DISSECTION: i32 = 3;
        let mut pivot = -1;
        // SAFETY: the caller vouches for the memory.
        unsafe {
            by_precision!(
                a.precision,
                cusolverSpScsrlsvchol | cusolverSpDcsrlsvchol,
                (
                    self.raw,
                    a.rows,
                    a.entries,
                    self.general.as_raw().cast(),
                    a.values as _,
                    a.offsets as _,
                    a.indices as _,
                    b as _,
                    0.0,
                    NESTED_DISSECTION,
                    x as _,
                    &mut pivot
                )
            )
        }?;
        Ok(usize::try_from(pivot).ok())
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is ours and is not used again.
        unsafe { raw::cusolverSpDestroy(self.raw) };
    }
}

/// The analysis and the factor of one matrix, in the order given.
#[derive(Debug)]
pub struct Cholesky {
    info: Host,
    workspace_bytes: usize,
}

// SAFETY: the structure belongs to this value and is tied to no thread.
unsafe impl Send for Cholesky {}

impl Cholesky {
    /// Analyses the pattern of `a`.
    ///
    /// # Safety
    /// `a` is valid and square, with a symmetric pattern that includes the diagonal.
    pub unsafe fn analyse(handle: &Handle, a: Csr) -> Result<Self, Error> {
        let (general, mut internal_bytes) = (handle.general.as_raw(), 0_usize);
        let mut info: Host = null_mut();
        // SAFETY: the types are the header's, and the call only writes `info`.
        unsafe { preview!("cusolverSpCreateCsrcholInfo", &raw mut info => *mut Host) }?;
        let mut this = Self { info, workspace_bytes: 0 };
        // SAFETY: the types are the header's, and the caller vouches for `a`.
        unsafe {
            preview!("cusolverSpXcsrcholAnalysis", handle.raw => Host, a.rows => i32, a.entries => i32,
                general => Host, a.offsets => Device, a.indices => Device, info => Host)?;
            preview!(pick(a.precision, "cusolverSpScsrcholBufferInfo", "cusolverSpDcsrcholBufferInfo")?,
                handle.raw => Host, a.rows => i32, a.entries => i32, general => Host, a.values => Device,
                a.offsets => Device, a.indices => Device, info => Host,
                &raw mut internal_bytes => *mut usize, &raw mut this.workspace_bytes => *mut usize)?;
        }
        Ok(this)
    }

    /// The bytes of workspace that factoring and solving need.
    pub fn workspace_bytes(&self) -> usize {
        self.workspace_bytes
    }

    /// Factors `a` and waits. Returns the first pivot that is not positive, if any.
    ///
    /// # Safety
    /// `a` has the analysed pattern and precision, and the workspace is large enough.
    pub unsafe fn factor(&mut self, handle: &Handle, a: Csr, workspace: u64) -> Result<Option<usize>, Error> {
        let mut pivot = -1_i32;
        // SAFETY: the types are the header's, and the caller vouches for the memory.
        unsafe {
            preview!(pick(a.precision, "cusolverSpScsrcholFactor", "cusolverSpDcsrcholFactor")?,
                handle.raw => Host, a.rows => i32, a.entries => i32, handle.general.as_raw() => Host,
                a.values => Device, a.offsets => Device, a.indices => Device, self.info => Host, workspace => Device)?;
            match a.precision {
                Precision::Single => preview!("cusolverSpScsrcholZeroPivot",
                    handle.raw => Host, self.info => Host, 0 => f32, &raw mut pivot => *mut i32),
                _ => preview!("cusolverSpDcsrcholZeroPivot",
                    handle.raw => Host, self.info => Host, 0 => f64, &raw mut pivot => *mut i32),
            }?;
        }
        Ok(usize::try_from(pivot).ok())
    }

    /// Enqueues `x = A⁻¹ b`.
    ///
    /// # Safety
    /// `a` was factored with this workspace, and `b` and `x` each hold `a.rows` numbers.
    pub unsafe fn solve(
        &mut self,
        handle: &Handle,
        a: Csr,
        b: u64,
        x: u64,
        workspace: u64,
    ) -> Result<(), Error> {
        // SAFETY: the types are the header's, and the caller vouches for the memory.
        unsafe {
            preview!(pick(a.precision, "cusolverSpScsrcholSolve", "cusolverSpDcsrcholSolve")?,
                handle.raw => Host, a.rows => i32, b => Device, x => Device, self.info => Host, workspace => Device)
        }
    }

    fn destroy(&mut self) -> Result<(), Error> {
        // SAFETY: the structure is ours, and only `drop` calls this.
        unsafe { preview!("cusolverSpDestroyCsrcholInfo", self.info => Host) }
    }
}

impl Drop for Cholesky {
    fn drop(&mut self) {
        // Nothing can be done about a failure here.
        let _ = self.destroy();
    }
}
