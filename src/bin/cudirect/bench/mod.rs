//! `cudirect bench`.

mod direct;
mod faer;
mod matrix;
mod measure;
mod poisson;
mod vendor;

use clap::Subcommand;
use cudirect::{Handle, Result};
use serde_json::{Value, json};

use crate::output::Progress;

#[derive(Subcommand)]
pub enum Benchmark {
    /// Analysis, factor and apply of the direct solvers, beside cuSOLVER and faer
    Direct(direct::Arguments),
    /// Setup and solve of the Poisson problem
    Poisson(poisson::Arguments),
}

pub fn run(handle: &Handle, benchmark: &Benchmark, progress: &Progress) -> Result<Value> {
    let rows = match benchmark {
        Benchmark::Direct(arguments) => direct::run(handle, arguments, progress),
        Benchmark::Poisson(arguments) => poisson::run(handle, arguments, progress),
    }?;
    Ok(json!({ "cpu_threads": rayon::current_num_threads(), "rows": rows }))
}
