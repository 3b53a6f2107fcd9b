//! All integration tests, in one binary to keep the build short.

#[macro_use]
mod support;

mod cg;
mod cholesky;
#[cfg(feature = "cli")]
mod cli;
mod csr;
mod direct;
mod direct_refusals;
mod fem;
mod files;
mod grid;
mod incomplete;
mod merged_cg;
mod multigrid;
mod patterns;
mod properties;
mod reference;
mod streams;
mod unsymmetric;
mod vector;
