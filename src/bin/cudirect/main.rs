//! The `cudirect` command.

mod bench;
mod bp5;
mod clock;
mod device;
mod heat;
mod info;
mod krylov;
mod kspsolve;
mod output;
mod plot;
mod poisson;
mod preconditioner;
mod profile;
mod solve;
mod usage;

use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use cudirect::{Error, ErrorKind, Handle, Result};
use serde_json::Value;

use crate::output::Progress;

/// Solves sparse linear systems on NVIDIA GPUs, or on the CPU where there is none.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 solved, 2 bad usage or input, 3 no solution, 4 device or memory."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Args, Clone, Copy)]
struct Global {
    /// auto, cpu, cuda or cuda:N; auto takes the CPU only where there is no GPU
    #[arg(long, global = true, default_value = "auto")]
    device: device::Device,
    /// Print one JSON object
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Show the device that would be used, and check that it works
    Info,
    /// Solve a system from Matrix Market files
    Solve(solve::Arguments),
    /// Solve the 27-point Poisson problem on a cube by preconditioned CG
    Poisson(poisson::Arguments),
    /// Run PETSc's benchmark bench_kspsolve, with its options and its report
    Kspsolve(Box<kspsolve::Arguments>),
    /// Run Jacobi sweeps for the heat in a room with a cold wall and a radiator
    Heat(heat::Arguments),
    /// Solve a CEED bake-off problem or a Helmholtz problem by matrix-free finite elements
    Bp5(bp5::Arguments),
    /// Time the solvers
    #[command(subcommand)]
    Bench(bench::Benchmark),
}

fn main() -> ExitCode {
    let words = kspsolve::respell(std::env::args_os().collect());
    let Err(error) = words.and_then(|words| run(Cli::parse_from(words))) else { return ExitCode::SUCCESS };
    output::remark(format_args!("error: {error}"));
    ExitCode::from(exit_status(&error))
}

fn run(Cli { command, global }: Cli) -> Result<()> {
    match &command {
        Command::Info => global.report(|handle, _| info::run(handle)),
        Command::Solve(arguments) => {
            global.report(|handle, progress| solve::run(handle, arguments, progress))
        }
        Command::Poisson(arguments) => {
            global.report(|handle, progress| poisson::run(handle, arguments, progress))
        }
        Command::Kspsolve(arguments) => kspsolve::run(global, arguments),
        Command::Heat(arguments) => heat::run(global, arguments),
        Command::Bp5(arguments) => global.report(|handle, progress| bp5::run(handle, arguments, progress)),
        Command::Bench(benchmark) => {
            global.report(|handle, progress| bench::run(handle, benchmark, progress))
        }
    }
}

impl Global {
    /// Runs a command on the device, and prints the fields that it returns.
    fn report(self, command: impl FnOnce(&Handle, &Progress) -> Result<Value>) -> Result<()> {
        let progress = Progress::new();
        progress.show("opening the device");
        let handle = self.device.open()?;
        let fields = command(&handle, &progress)?;
        drop(progress);
        output::print(&handle, fields, self.json)
    }

    /// Opens the device for a command whose standard output has no place for its name.
    fn open_and_name(self) -> Result<Handle> {
        let handle = self.device.open()?;
        if !self.json {
            output::remark(format_args!("device: {handle}"));
        }
        Ok(handle)
    }
}

fn exit_status(error: &Error) -> u8 {
    match error.kind() {
        ErrorKind::NoSolution => 3,
        ErrorKind::Device => 4,
        _ => 2,
    }
}
