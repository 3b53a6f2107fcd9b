//! `cudirect kspsolve`: PETSc's bench_kspsolve.

mod options;
mod problem;
mod report;
mod spelling;

use std::path::Path;

use cudirect::io::Format;
use cudirect::{Error, Handle, Result, SolverControl};
use serde_json::{Value, json};

pub use self::options::Arguments;
use self::options::{Pc, Plan};
use self::problem::Problem;
pub use self::spelling::respell;
use crate::clock::Startup;
use crate::global::Global;
use crate::output::{self, Progress, check_destination};
use crate::plot::{self, Panel, Scales};
use crate::{job, profile};

/// The largest `n` whose nonzeros fit 31 bits, on one rank.
const LARGEST: usize = 430;
/// Large enough for two levels of multigrid, which have kernels of their own.
const REHEARSAL: usize = 24;

pub fn run(global: Global, arguments: &Arguments) -> Result<()> {
    let (plan, global) = (arguments.plan()?, Global { device: arguments.device(global.device)?, ..global });
    let limit = (LARGEST as f64 * (job::ranks() as f64).cbrt()) as usize;
    if let Some(&n) = arguments.n.iter().find(|&&n| n > limit) {
        return Err(Error::TooLarge { what: "-n", size: n as u128, limit });
    }
    let &[n] = &arguments.n[..] else {
        let mut failure = None;
        global.report(|handle, progress| sweep(handle, arguments, plan, progress, &mut failure))?;
        return failure.map_or(Ok(()), Err);
    };
    global.name_and_run(|handle| run_once(global, handle, arguments, plan, n))
}

fn run_once(global: Global, handle: &Handle, arguments: &Arguments, plan: Plan, n: usize) -> Result<()> {
    let startup = rehearse(handle, plan)?;
    let work = || {
        benchmark(handle, arguments, plan, n, |text| if global.json { Ok(()) } else { output::write(text) })
    };
    let ((mut fields, failure), phases) =
        if arguments.log_view { profile::record(handle, work)? } else { (work()?, Vec::new()) };
    if !global.json {
        output::write(&output::table(&phases))?;
    } else if failure.is_none() {
        fields["startup_seconds"] = startup.seconds().into();
        fields["phases"] = arguments.log_view.then_some(phases).into();
        output::print(handle, fields, true)?;
    }
    failure.map_or(Ok(()), Err)
}

fn rehearse(handle: &Handle, plan: Plan) -> Result<Startup<'_>> {
    Startup::rehearse(handle, || {
        let tiny = Problem::new(handle, if matches!(plan.pc, Pc::Mg | Pc::Gamg) { REHEARSAL } else { 4 })?;
        let control = SolverControl::new(2, 0.0).with_relative_tolerance(1e-2).with_norm(plan.control.norm());
        tiny.solve(&mut tiny.set_up(Plan { control, ..plan })?.0)
    })
}

/// One run, which tells its report as it goes. Gives its figures, and the reason if it did not converge.
fn benchmark(
    handle: &Handle,
    arguments: &Arguments,
    plan: Plan,
    n: usize,
    tell: impl Fn(&str) -> Result<()>,
) -> Result<(Value, Option<Error>)> {
    let finish = |results: String| {
        tell(&(if arguments.print_timing { results } else { String::new() } + report::RULE))
    };
    tell(&report::heading(arguments, n))?;
    let (problem, unknowns) = (Problem::new(handle, n)?, n.pow(3));
    if arguments.matmult {
        tell(&format!("Step2  - running MatMult() {} times...\n", arguments.its))?;
        let seconds = problem.multiply(arguments.its)?;
        let rate = 2.0 * report::nonzeros(n) as f64 / seconds / 1e9;
        finish(report::product_results(seconds, rate))?;
        return Ok((json!({ "n": n, "unknowns": unknowns, "seconds": seconds, "fom": rate }), None));
    }

    tell(if arguments.split_ksp {
        "Step2a - running PCSetUp()...\n"
    } else {
        "Step2  - running KSPSolve()...\n"
    })?;
    let (mut solver, setup_seconds) = problem.set_up(plan)?;
    tell(if arguments.split_ksp { "Step2b - running KSPSolve()...\n" } else { "" })?;
    let solved = problem.solve(&mut solver)?;
    if arguments.ksp_monitor {
        tell(&report::monitor(&solved.history))?;
    }
    tell("Step3  - calculating error norm...\n")?;
    let seconds = setup_seconds + solved.seconds;
    let rate = unknowns as f64 / seconds;
    finish(report::solve_results(&solved, setup_seconds, arguments.split_ksp, rate))?;
    let mut fields = json!({
        "n": n,
        "unknowns": unknowns,
        "iterations": solved.iterations,
        "relative_residual": solved.relative_residual,
        "error_norm": solved.error_norm,
        "setup_seconds": setup_seconds,
        "solve_seconds": solved.seconds,
        "seconds": seconds,
        "fom": rate,
    });
    output::extend(&mut fields, &solved.traffic);
    if arguments.ksp_monitor {
        fields["history"] = solved.history.into();
    }
    Ok((fields, solved.failure))
}

/// The work-time spectrum: the figure of merit against the time, as the size grows.
/// It ends at the first size that fails, and keeps those before it.
fn sweep(
    handle: &Handle,
    arguments: &Arguments,
    plan: Plan,
    progress: &Progress,
    failure: &mut Option<Error>,
) -> Result<Value> {
    let path = arguments.plot.as_deref().unwrap_or(Path::new("kspsolve.svg"));
    check_destination(path, &[Format::Svg], &[])?;
    let startup = rehearse(handle, plan)?;
    let mut rows = Vec::new();
    for &n in &arguments.n {
        progress.show(format!("n = {n}"));
        match handle.together(|| benchmark(handle, arguments, plan, n, |_| Ok(()))) {
            Ok((fields, None)) => rows.push(fields),
            Ok((_, Some(error))) | Err(error) => {
                output::remark(format_args!("the sweep ends at n = {n}"));
                if rows.is_empty() {
                    return Err(error);
                }
                *failure = Some(error);
                break;
            }
        }
    }
    let (unit, scale) = if arguments.matmult { ("Gflops/s", 1.0) } else { ("million DoFs/s", 1e-6) };
    let points = rows.iter().filter_map(|row| Some((row["seconds"].as_f64()?, row["fom"].as_f64()? * scale)));
    let title = format!("Work-time spectrum, n = {} to {}", arguments.n[0], arguments.n[rows.len() - 1]);
    let panel = Panel { title, lines: vec![(String::new(), points.collect())] };
    job::on_first(|| plot::write(path, Scales::LogX, ["seconds", unit], &[panel], 1))?;
    Ok(json!({ "startup_seconds": startup.seconds(), "plot": path.to_string_lossy(), "rows": rows }))
}
