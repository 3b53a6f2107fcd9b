//! Matrix-free stencils on a box, and geometric multigrid for them.
//!
//! ```
//! use cudirect::grid::{GeometricMultigrid, Stencil, StencilOperator};
//! use cudirect::{Handle, SolverCg, SolverControl, SolverDirect, Vector};
//!
//! let handle = Handle::auto()?;
//! let control = SolverControl::default();
//! let a = StencilOperator::<f64>::new(&handle, [20, 15, 12], Stencil::seven_point())?;
//! let cycle = GeometricMultigrid::new().build(&a, &SolverDirect::new(&handle, control, "Cholesky"))?;
//!
//! let b = Vector::from_slice(&handle, &[1.0; 20 * 15 * 12])?;
//! let mut x = Vector::zeros(&handle, b.len())?;
//! let report = SolverCg::new(&handle, control).solve(&a, &mut x, &b, cycle)?;
//! assert!(report.steps <= 12);
//! # Ok::<(), cudirect::Error>(())
//! ```

mod assemble;
mod axis;
mod boundary;
mod builder;
mod coefficients;
mod galerkin;
mod jacobi;
mod level;
mod operator;
mod product;
mod sample;
mod split;
mod stencil;
mod stored;
mod tiling;
mod weights;

pub use builder::GeometricMultigrid;
pub use jacobi::JacobiSweeps;
pub use operator::StencilOperator;
pub use split::Domain;
pub use stencil::Stencil;

use crate::operator::Operator;
use crate::real::Real;

/// The entry points that `crate::instances` compiles once.
pub(crate) fn instances<T: Real>() -> Vec<*const ()> {
    vec![
        StencilOperator::<T>::constant as _,
        StencilOperator::<T>::sampled as _,
        StencilOperator::<T>::to_partitioned as _,
        StencilOperator::<T>::apply as _,
        StencilOperator::<T>::row_sizes as _,
        GeometricMultigrid::build::<T> as _,
        Domain::gather::<T> as _,
        JacobiSweeps::<T>::from_block_source as _,
        JacobiSweeps::<T>::run as _,
    ]
}
