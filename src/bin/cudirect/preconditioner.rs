//! The preconditioners that need no more than an operator's diagonal.

use clap::ValueEnum;
use cudirect::{Chebyshev, DirectMethod, Identity, Jacobi, Operator, Preconditioner, Real, Result, Vector};

const CHEBYSHEV_DEGREE: usize = 3;

/// The direct solver under multigrid, unless `--coarse` names another.
pub const COARSE: DirectMethod = DirectMethod::Cholesky;

#[derive(Clone, Copy, ValueEnum)]
pub enum Smoother {
    None,
    Jacobi,
    Chebyshev,
}

impl Smoother {
    pub fn build<'a, T: Real>(
        self,
        a: &'a impl Operator<T>,
        diagonal: impl FnOnce() -> Result<Vector<T>>,
    ) -> Result<Box<dyn Preconditioner<T> + 'a>> {
        Ok(match self {
            Self::None => Box::new(Identity),
            Self::Jacobi => Box::new(Jacobi::from_diagonal(&diagonal()?)?),
            Self::Chebyshev => Box::new(Chebyshev::new(a, &diagonal()?, CHEBYSHEV_DEGREE)?),
        })
    }
}
