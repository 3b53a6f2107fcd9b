//! The `cudirect` command.

mod bench;
mod bp5;
mod clock;
mod device;
mod info;
mod output;
mod plot;
mod poisson;
mod preconditioner;
mod solve;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use cudirect::{Error, ErrorKind, Result};

/// Solves sparse linear systems on NVIDIA GPUs, or on the CPU where there is none.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 solved, 2 bad usage or input, 3 no solution, 4 device or memory."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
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
    /// Solve a CEED bake-off problem or a Helmholtz problem by matrix-free finite elements
    Bp5(bp5::Arguments),
    /// Time the solvers
    #[command(subcommand)]
    Bench(bench::Benchmark),
}

fn main() -> ExitCode {
    let Err(error) = run(&Cli::parse()) else { return ExitCode::SUCCESS };
    // With stderr closed, the status is all that is left to say.
    let _ = writeln!(std::io::stderr(), "error: {error}");
    ExitCode::from(exit_status(&error))
}

fn run(cli: &Cli) -> Result<()> {
    let progress = output::Progress::new();
    progress.show("opening the device");
    let handle = cli.device.open()?;
    let fields = match &cli.command {
        Command::Info => info::run(&handle),
        Command::Solve(arguments) => solve::run(&handle, arguments, &progress),
        Command::Poisson(arguments) => poisson::run(&handle, arguments, &progress),
        Command::Bp5(arguments) => bp5::run(&handle, arguments, &progress),
        Command::Bench(benchmark) => bench::run(&handle, benchmark, &progress),
    }?;
    drop(progress);
    output::print(&handle, fields, cli.json)
}

fn exit_status(error: &Error) -> u8 {
    match error.kind() {
        ErrorKind::NoSolution => 3,
        ErrorKind::Device => 4,
        _ => 2,
    }
}
