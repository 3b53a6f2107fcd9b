//! `cudirect heat`: Jacobi sweeps in a heated room, with the command line of `poisson_solver`.

mod files;
mod room;
mod run;
mod slice;

use std::path::PathBuf;

use clap::Args;
use clap::builder::RangedI64ValueParser;
use cudirect::{Error, Handle, Result};
use serde_json::json;

pub use self::room::Room;
use self::run::Outcome;
pub use self::run::require_arrays;
use self::slice::Slice;
use crate::device::Device;
use crate::global::Global;
use crate::job;
use crate::output::{self, Progress, check_destination};

/// Six neighbours of this size still have a finite sum.
const HOTTEST: f64 = 1e300;

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// Points along each edge, walls included
    #[arg(value_name = "N", value_parser = edge())]
    n: u16,
    /// The number of sweeps
    #[arg(value_name = "K")]
    sweeps: usize,
    /// The interior's first temperature
    #[arg(value_name = "T0", allow_hyphen_values = true)]
    start: f64,
    /// 0 for nothing, 1 for the metrics line, 3 for a .bin file, 4 for a .vtk file
    output_type: u8,
    /// 1 for the threaded CPU; 2 or 4 for the plain GPU sweep; 5 for the tuned one; under a launcher, 3 for the
    /// plain sweep on two GPUs, and 6 and 7 for the tuned one on two and on four
    method: u8,
    /// Ends the file's name
    file_suffix: Option<String>,
    /// The CPU's threads [default: all]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Solve for the steady state by multigrid, whatever K and T0 are
    #[arg(long)]
    steady: bool,
    /// Draw a slice of the field as SVG
    #[arg(long, value_name = "FILE.svg")]
    image: Option<PathBuf>,
    /// The plane of the image [default: z=-0.333, through the radiator]
    #[arg(long, value_name = "AXIS=COORDINATE", requires = "image")]
    slice: Option<Slice>,
}

/// Reads the points along an edge.
pub fn edge() -> RangedI64ValueParser<u16> {
    (3..=u16::MAX.into()).into()
}

impl Arguments {
    fn device(&self, device: Device) -> Result<Device> {
        match self.method {
            1 => device.and(Device::Cpu, "method 1"),
            2 | 4 | 5 => Ok(device),
            several @ (3 | 6 | 7) => {
                let command = format!("heat N K T0 {} {several}", self.output_type);
                job::require_ranks(if several == 7 { 4 } else { 2 }, &format!("method {several}"), &command)
                    .and(Ok(device))
            }
            other => invalid(format!("there is no method {other}; use 1 to 7")),
        }
    }

    /// The file that the field goes to.
    fn file(&self) -> Result<Option<PathBuf>> {
        let (n, suffix) = (self.n, self.file_suffix.as_deref().unwrap_or_default());
        if suffix.contains(std::path::is_separator) {
            return invalid(format!("the file suffix {suffix:?} must not name a folder"));
        }
        match self.output_type {
            0 | 1 => Ok(None),
            3 => Ok(Some(format!("poisson_res_{n}{suffix}.bin").into())),
            4 => Ok(Some(format!("poisson_res_{n}_{suffix}.vtk").into())),
            other => invalid(format!("there is no output_type {other}; use 0, 1, 3 or 4")),
        }
    }
}

fn invalid<R>(why: String) -> Result<R> {
    Err(Error::InvalidArgument(why))
}

pub fn run(global: Global, arguments: &Arguments) -> Result<()> {
    let (device, file, room) =
        (arguments.device(global.device)?, arguments.file()?, Room(arguments.n.into()));
    if !(-HOTTEST..=HOTTEST).contains(&arguments.start) {
        return invalid(format!(
            "T0 must be a number of size {HOTTEST:e} at most, but is {:e}",
            arguments.start
        ));
    }
    if let Some(image) = arguments
        .image
        .as_ref()
        .filter(|image| !image.extension().is_some_and(|end| end.eq_ignore_ascii_case("svg")))
    {
        return invalid(format!("{}: the image is SVG, so its name must end in .svg", image.display()));
    }
    file.iter().chain(&arguments.image).try_for_each(|path| check_destination(path, &[], &[]))?;
    if let Some(threads) = arguments.threads {
        // Without a source, the error says that the library has made a smaller pool to fit a limit.
        let built = rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global();
        if let Some(error) = built.err().filter(|error| std::error::Error::source(error).is_some()) {
            return Err(Error::AllocationFailed(format!("{threads} threads cannot be started: {error}")));
        }
    }
    Global { device, ..global }.name_and_run(|handle| run_on(handle, arguments, room, file, global.json))
}

fn run_on(
    handle: &Handle,
    arguments: &Arguments,
    room: Room,
    file: Option<PathBuf>,
    json: bool,
) -> Result<()> {
    let (progress, whole) = (Progress::new(), file.is_some() || arguments.image.is_some());
    progress.show("solving");
    let outcome = match arguments.steady {
        true => run::steady(handle, room, whole),
        false => run::sweeps(handle, room, arguments.start, arguments.sweeps, arguments.method < 5, whole),
    }?;
    progress.show("writing");
    job::on_first(|| {
        match &file {
            Some(path) if arguments.output_type == 3 => files::write_raw(path, &outcome.u)?,
            Some(path) => files::write_vtk(path, room.0, &outcome.u)?,
            None => {}
        }
        let draw = |image: &PathBuf| arguments.slice.unwrap_or(Slice::USUAL).draw(image, room.0, &outcome.u);
        arguments.image.as_ref().map_or(Ok(()), draw)
    })?;
    drop(progress);
    if json {
        return print_json(handle, room, &outcome, file);
    }
    if let Some(report) = &outcome.report {
        output::remark(format_args!(
            "steady state: {} iterations, relative residual {:.1e}",
            report.steps,
            report.relative_residual()
        ));
    }
    file.iter()
        .chain(&arguments.image)
        .for_each(|path| output::remark(format_args!("wrote {}", path.display())));
    if arguments.output_type == 1 { output::write(&metrics(room, &outcome)) } else { Ok(()) }
}

/// The original counts three arrays for every method.
fn metrics(room: Room, &Outcome { sweeps, transfer, kernel, .. }: &Outcome) -> String {
    let (bytes, wall) = (24.0 * room.points() as f64, transfer + kernel);
    let rate = |seconds: f64| if sweeps == 0 { 0.0 } else { bytes * sweeps as f64 / seconds / 1e9 };
    let figures = [wall, transfer, bytes / 1e6, rate(wall), rate(wall - transfer), kernel, rate(kernel)];
    format!("{} {}\n", room.0, figures.map(|figure| format!("{figure:.6}")).join(" "))
}

fn print_json(handle: &Handle, room: Room, outcome: &Outcome, file: Option<PathBuf>) -> Result<()> {
    let (report, unknowns) = (outcome.report.as_ref(), (room.0 - 2).pow(3));
    let mut fields = json!({
        "unknowns": unknowns,
        "iterations": report.map_or(outcome.sweeps, |report| report.steps),
        "relative_residual": report.map(|report| report.relative_residual()),
        "updates_per_second": (outcome.sweeps > 0).then(|| unknowns as f64 * outcome.sweeps as f64 / outcome.kernel),
        "transfer_seconds": outcome.transfer,
        "solve_seconds": outcome.kernel,
        "startup_seconds": outcome.startup,
        "file": file.map(|path| path.to_string_lossy().into_owned()),
    });
    output::extend(&mut fields, &outcome.traffic);
    output::print(handle, fields, true)
}
