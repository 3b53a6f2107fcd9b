//! `cudirect poisson`.

mod options;
mod problem;

use std::path::PathBuf;

use clap::Args;
use cudirect::io::{self, Format};
use cudirect::{Handle, Result};
use serde_json::{Value, json};

pub use self::options::Options;
use self::problem::spacing;
pub use self::problem::{Prepared, Problem, Solved, operator, stencil, times_ones};
use crate::clock::{Startup, time};
use crate::job;
use crate::output::{self, FIELD_FORMATS, Progress, check_destination};
use crate::preconditioner::{COARSE, hierarchy_fields};

#[derive(Args)]
pub struct Arguments {
    /// Points along each edge, at least 2
    #[arg(long, value_name = "N", default_value_t = 128)]
    size: usize,
    #[command(flatten)]
    options: Options,
    /// Write the solution as legacy VTK, or as one column if the name ends in .npy, .mtx, .csv or .tsv
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(
    handle: &Handle,
    Arguments { size, options, output }: &Arguments,
    progress: &Progress,
) -> Result<Value> {
    if let Some(output) = output {
        check_destination(output, FIELD_FORMATS, &[])?;
    }
    progress.show("solving");
    let problem = Problem::new(handle, *size, *options)?;
    let startup = Startup::rehearse(handle, || {
        let tiny = Problem::new(handle, 12, Options { rtol: 1e-2, max_iterations: 100, ..*options })?;
        tiny.solve(&mut tiny.prepare()?.cg)
    })?;
    let (Prepared { mut cg, levels, hierarchy }, setup_seconds) = time(handle, || problem.prepare())?;
    let Solved { mut x, report, seconds, traffic } = problem.solve(&mut cg)?;
    let field = output.as_ref().map(|_| problem.a.domain().gather(&x)).transpose()?.flatten();
    x.add_constant(-1.0)?;
    let mut fields = json!({
        "unknowns": x.global_len()?,
        "levels": levels,
        "coarse_solver": options.pc.smoother().is_none().then(|| options.coarse.unwrap_or(COARSE).name()),
        "iterations": report.steps,
        "relative_residual": report.relative_residual(),
        "error_norm": x.norm2()?,
        "captured": report.captured,
        "device_bytes": handle.memory_in_use(),
        "setup_seconds": setup_seconds,
        "solve_seconds": seconds,
        "startup_seconds": startup.seconds(),
    });
    hierarchy_fields(&mut fields, hierarchy.as_ref());
    output::extend(&mut fields, &traffic);
    if let Some(output) = output {
        progress.show("writing");
        let field = field.unwrap_or_default();
        job::on_first(|| match Format::for_name(output, FIELD_FORMATS)? {
            Format::Vtk => io::write_vtk(output, [*size; 3], [spacing(*size); 3], &field),
            _ => io::write_columns(output, (field.len(), 1), &field),
        })?;
    }
    Ok(fields)
}
