//! Krylov methods. Each brings its recurrence, and all share the loop that checks the true residual.

mod bicgstab;
mod cg;
mod gmres;
mod goal;
mod iteration;
mod pass;
mod scalars;
mod solver;
mod symmetry;
mod system;
mod weights;

pub use bicgstab::SolverBicgstab;
pub use cg::SolverCg;
pub use gmres::SolverGmres;
pub use solver::Krylov;
pub use system::Side;
