//! What a sparse factorisation knows from the pattern alone: a fill-reducing ordering, the elimination tree, the
//! assembly tree of fronts, and an order in which to factor those.
//!
//! None of it depends on what is done to a front, so it serves any factorisation without pivoting between fronts.
//! Only [`Pivoting`] and the scalings look at the values, to prepare a matrix for such a factorisation.
//! Results depend on the input alone, not on the number of threads.

mod amalgamation;
mod components;
mod counts;
mod curtis_reid;
mod elimination;
mod graph;
mod matching;
mod ordering;
mod parallel;
mod pivoting;
mod rows;
mod runs;
mod stages;
mod supernodes;
#[cfg(test)]
mod tests;
mod tree;

pub use components::Groups;
pub use curtis_reid::column_exponents;
pub use elimination::Elimination;
pub use graph::{Graph, NONE, inverse, is_dense};
pub use matching::has_full_structural_rank;
pub use ordering::{
    Eliminate, SMALL, best_elimination, minimum_degree, nested_dissection, thrifty_elimination,
};
pub use parallel::{carve, split_at_ends};
pub use pivoting::{DOMINANCE, Exponents, FailedPivot, Pivoting};
pub use stages::Stages;
pub use tree::{Front, Tree};

/// Why an analysis could not be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// An ordering could not allocate its scratch.
    OutOfMemory,
    /// The fronts have at least so many rows in all, which is more than [`MOST_ROWS`].
    TooManyRows(usize),
}

/// The most rows in all fronts, so that kernels can number them by 32-bit integers.
pub const MOST_ROWS: usize = i32::MAX as usize - 1;

type Result<T> = std::result::Result<T, Error>;
