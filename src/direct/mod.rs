//! Direct solvers: factor once, solve many times.
//!
//! Every method takes the same path. Each line uses only those above it:
//!
//! - `ordering`, `options`, `budget`: what the user has asked for. `rows`: how kernels share a matrix's rows.
//! - `system`, `scaling`, `anchored`: the solver's copy of the matrix, its scales, and its null space.
//! - `engine`, then `multifrontal`, `dense_lu` and `host_engine`: the factorisations, which check nothing.
//! - `symbolic`: the matching and the plan of a multifrontal method.
//! - `tally`, `condition`, `probe`, then `judgement`: how good factors are.
//! - `ladder`: the remedies for poor ones. `scaled`: accepted ones.
//! - `inverse`, `residual`, `gmres`, `unchecked`, `refinement` (when to stop), `iterates` (the loop), then `refine`:
//!   iterative refinement.
//! - `factorization`: all of that for one method. `iterative`, then `auto`: the choice among methods.
//! - `inertia`, `factors` with `complex` and `selected`, `analysis`, `batch`, `schur`, then `solver`: the public types.

mod analysis;
mod anchored;
mod auto;
mod batch;
mod budget;
mod complex;
mod condition;
mod dense_lu;
mod engine;
mod factorization;
mod factors;
mod gmres;
mod host_engine;
mod inertia;
mod inverse;
mod iterates;
mod iterative;
mod judgement;
mod ladder;
mod multifrontal;
mod options;
mod ordering;
mod probe;
mod refine;
mod refinement;
mod residual;
mod rows;
mod scaled;
mod scaling;
mod schur;
mod selected;
mod solver;
mod symbolic;
mod system;
mod tally;
mod unchecked;

pub use analysis::Analysis;
pub use batch::BatchFactors;
pub use cudirect_faer::LogDeterminant;
pub use factors::Factors;
pub use inertia::Inertia;
pub use ordering::Ordering;
pub use schur::SchurComplement;
pub use solver::SolverDirect;

/// The entry points that `crate::instances` compiles once.
pub(crate) fn instances<T: crate::Scalar>() -> Vec<*const ()> {
    vec![
        SolverDirect::analyse::<T> as _,
        SolverDirect::factor::<T> as _,
        SolverDirect::solve::<T> as _,
        SolverDirect::factor_batch::<T> as _,
        BatchFactors::<T>::refactor as _,
        BatchFactors::<T>::apply_in as _,
        BatchFactors::<T>::solve_in as _,
        SolverDirect::schur::<T> as _,
        SchurComplement::<T>::refactor as _,
        SchurComplement::<T>::condense as _,
        SchurComplement::<T>::expand as _,
        Factors::<T>::select as _,
        Analysis::<T>::factor as _,
        Factors::<T>::refactor as _,
        Factors::<T>::solve_one as _,
        Factors::<T>::solve_columns as _,
        Factors::<T>::apply_one as _,
        Factors::<T>::apply_columns as _,
        Factors::<T>::log_determinant as _,
        Factors::<T>::solve_adjoint as _,
        Factors::<T>::apply_adjoint as _,
        Factors::<T>::solve_many_adjoint as _,
        Factors::<T>::apply_many_adjoint as _,
    ]
}

/// Those of real factors.
pub(crate) fn real_instances<T: crate::Real>() -> Vec<*const ()>
where
    crate::Complex<T>: crate::Scalar<Real = T>,
{
    vec![Factors::<T>::solve_parts as _, Factors::<T>::apply_parts as _]
}
