//! Preconditioners that also serve as smoothers.

mod chebyshev;
mod jacobi;
mod lanczos;
mod single;

pub use chebyshev::Chebyshev;
pub use jacobi::Jacobi;
pub use single::SinglePrecision;

use crate::error::Result;
use crate::operator::Preconditioner;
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
