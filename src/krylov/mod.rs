//! Krylov methods.

mod cg;
mod iteration;
mod recurrence;

pub use cg::{Cg, SolverCg};
