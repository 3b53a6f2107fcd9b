//! Preconditioners on one level.

pub(crate) mod chebyshev;
mod incomplete;
mod jacobi;
mod lanczos;
mod single;

pub use chebyshev::Chebyshev;
pub use incomplete::IncompleteFactors;
pub use jacobi::Jacobi;
pub(crate) use single::InPrecision;
pub use single::SinglePrecision;

use crate::error::Result;
use crate::operator::{DiagonalPreconditioner, Preconditioner};
use crate::real::Real;
use crate::vector::Vector;

/// No preconditioning: `z = r`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Identity;

impl<T: Real> Preconditioner<T> for Identity {
    fn apply(&mut self, z: &mut Vector<T>, r: &Vector<T>) -> Result<()> {
        z.copy_from(r)
    }

    fn capturable(&self) -> bool {
        true
    }
}

impl<T: Real> DiagonalPreconditioner<T> for Identity {
    fn factors(&self) -> Option<&Vector<T>> {
        None
    }
}
