//! The cuSOLVER calls that `cudirect` makes.
//!
//! The library is loaded at run time, so building needs no CUDA toolkit. Creating a handle checks
//! that the library and every symbol in use are present, and each call turns its status into an
//! [`Error`]. Device memory is passed as plain addresses.

/// Calls the form of a routine for these numbers, and checks its status. The complex forms may be left out.
macro_rules! by_precision {
    (
        $precision:expr,
        $single:ident | $double:ident $(| $complex_single:ident | $complex_double:ident)?,
        $arguments:tt
    ) => {
        match $precision {
            Precision::Single => check(stringify!($single), raw::$single $arguments),
            Precision::Double => check(stringify!($double), raw::$double $arguments),
            $(
                Precision::ComplexSingle => check(stringify!($complex_single), raw::$complex_single $arguments),
                Precision::ComplexDouble => check(stringify!($complex_double), raw::$complex_double $arguments),
            )?
            #[allow(unreachable_patterns, reason = "some calls list all forms")]
            _ => Err(crate::NOT_COMPLEX),
        }
    };
}

pub mod dense;
pub mod sparse;

use std::sync::OnceLock;

pub use cudarc::cusolver::sys as raw;
use cudirect_loader::{self as loader, Library, LoadError, Name};

/// A missing library or a failed call.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The library or one of its symbols is absent.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The sparse calls need cuSPARSE, which failed.
    #[error(transparent)]
    Cusparse(#[from] cusparse_sys::Error),
    /// The named call returned this status.
    #[error("{0} failed with {1:?}")]
    Status(&'static str, raw::cusolverStatus_t),
}

impl Error {
    /// Whether a library could not allocate.
    pub fn is_lack_of_memory(&self) -> bool {
        match self {
            Self::Load(_) => false,
            Self::Cusparse(error) => error.is_lack_of_memory(),
            Self::Status(_, status) => *status == raw::cusolverStatus_t::CUSOLVER_STATUS_ALLOC_FAILED,
        }
    }
}

/// The sparse calls are bound for real numbers only.
const NOT_COMPLEX: Error =
    Error::Status("a sparse call on complex numbers", raw::cusolverStatus_t::CUSOLVER_STATUS_NOT_SUPPORTED);

/// The library as one group of calls needs it: a missing symbol stops only its own group.
struct Group {
    name: Name,
    symbols: &'static [&'static str],
    library: OnceLock<Result<Library, LoadError>>,
}

impl Group {
    const fn new(name: Name, symbols: &'static [&'static str]) -> Self {
        Self { name, symbols, library: OnceLock::new() }
    }

    fn load(&self) -> Result<&Library, Error> {
        let library = self.library.get_or_init(|| loader::load(self.name, self.symbols));
        library.as_ref().map_err(|error| error.clone().into())
    }
}

fn check(call: &'static str, status: raw::cusolverStatus_t) -> Result<(), Error> {
    status.result().map_err(|_| Error::Status(call, status))
}
