//! Direct solvers: factor once, solve many times.
//!
//! Every method takes the same path. Each line uses only those above it:
//!
//! - `options`, `budget`: what the user has asked for.
//! - `system`, `scaling`, `anchored`: the solver's copy of the matrix, its scales, and its null space.
//! - `engine`, then `multifrontal`, `dense_lu` and `host_engine`: the factorisations, which check nothing.
//! - `symbolic`: the ordering and the plan of a multifrontal method.
//! - `condition`, then `scaled`: the condition estimate, and factors that it has accepted.
//! - `inverse`, `residual`, `refinement` (when to stop), then `refine` (the loop): iterative refinement.
//! - `factorization`: all of that for one method. `iterative`, then `auto`: the choice among methods.
//! - `factors`, `analysis`, then `solver`: the public types.

mod analysis;
mod anchored;
mod auto;
mod budget;
mod condition;
mod dense_lu;
mod engine;
mod factorization;
mod factors;
mod host_engine;
mod inverse;
mod iterative;
mod multifrontal;
mod options;
mod refine;
mod refinement;
mod residual;
mod scaled;
mod scaling;
mod solver;
mod symbolic;
mod system;

pub use analysis::Analysis;
pub use factors::Factors;
pub use options::Ordering;
pub use solver::SolverDirect;

/// The entry points that `crate::instances` compiles once.
pub(crate) fn instances<T: crate::Real>() -> Vec<*const ()> {
    vec![
        SolverDirect::analyse::<T> as _,
        SolverDirect::factor::<T> as _,
        SolverDirect::solve::<T> as _,
        Analysis::<T>::factor as _,
        Factors::<T>::refactor as _,
        Factors::<T>::solve as _,
        Factors::<T>::solve_many as _,
        Factors::<T>::apply as _,
        Factors::<T>::apply_many as _,
    ]
}
