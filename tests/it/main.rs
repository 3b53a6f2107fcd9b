//! All integration tests, in one binary to keep the build short.

#[macro_use]
mod support;

mod accuracy;
mod amg;
mod auto;
mod batch;
mod borrowed;
mod cg;
mod cholesky;
#[cfg(feature = "cli")]
mod cli;
mod compatibility;
mod csr;
mod direct;
mod direct_refusals;
mod fem;
mod files;
mod flow;
mod formats;
mod fuzz;
mod general;
mod general_properties;
mod general_systems;
mod grid;
mod heap;
mod incomplete;
mod large_trees;
mod long_runs;
mod merged_cg;
mod multigrid;
mod new_values;
mod null_space;
mod own_parts;
mod patterns;
#[path = "../../src/bin/cudirect/bench/problems.rs"]
mod problems;
mod properties;
#[cfg(all(feature = "mpi", feature = "cli"))]
mod ranks;
mod reference;
mod row_sizes;
mod scalars;
mod schur;
mod selected_inverse;
mod streams;
mod uneven;
mod unsymmetric;
mod vector;
