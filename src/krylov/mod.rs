//! Krylov methods. Each brings its recurrence, and all share the loop that checks the true residual.

mod bicgstab;
mod cg;
mod gmres;
mod iteration;
mod scalars;
mod solver;
mod system;

pub use bicgstab::SolverBicgstab;
pub use cg::SolverCg;
pub use gmres::SolverGmres;
pub use solver::Krylov;
pub use system::Side;
