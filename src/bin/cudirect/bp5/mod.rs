//! `cudirect bp5`: matrix-free finite elements on the unit cube or on a mesh from Gmsh.

mod advice;
mod conditions;
mod method;
pub mod problem;

use std::path::{Path, PathBuf};

use clap::builder::{OsStringValueParser, RangedU64ValueParser, TypedValueParser};
use clap::{Args, ValueEnum};
use conditions::{Conditions, System, numbers};
use cudirect::fem::{Mesh, Space};
use cudirect::io::{self, Format};
use cudirect::{Error, Handle, Report, Result, Vector};
use method::Method;
use problem::{EPS, Equation, Geometry, Load, Problem, Shape, sines};
use serde_json::{Value, json};

use crate::clock::{Startup, time, time_and_count};
use crate::job;
use crate::output::{self, FIELD_FORMATS, Progress, check_destination, note};

#[derive(Args)]
pub struct Arguments {
    /// The degree of the elements, 1 to 8
    #[arg(long, value_name = "P", default_value_t = 5, value_parser = degree())]
    degree: usize,
    /// The cube's elements along each axis; one number stands for all three [default: 8]
    #[arg(long, value_name = "X,Y,Z", value_parser = counts)]
    elements: Option<[usize; 3]>,
    /// A Gmsh file of hexahedra, or the unit cube as box, kershaw (sheared by --eps), sine (curved) or perturbed
    #[arg(long, value_name = "FILE.msh|SHAPE", default_value = "box")]
    #[arg(value_parser = OsStringValueParser::new().try_map(|name| Domain::parse(name.into())))]
    mesh: Domain,
    /// Accept a file whose elements touch without sharing vertices; the faces between them are then boundary
    #[arg(long)]
    allow_slits: bool,
    /// The Kershaw mesh's distortion, in (0, 1]; 1 is none [default: 0.3]
    #[arg(long, value_name = "E", allow_hyphen_values = true)]
    eps: Option<f64>,
    /// The equation
    #[arg(long, value_enum, ignore_case = true, default_value = "bp5")]
    problem: Equation,
    /// The right-hand side
    #[arg(long, value_enum, ignore_case = true, default_value = "one")]
    rhs: Load,
    /// Where the operator gets its geometry from; curved elements need it stored
    #[arg(long, value_enum, ignore_case = true, default_value = "stored")]
    geometry: Geometry,
    #[command(flatten)]
    conditions: Conditions,
    #[command(flatten)]
    method: Method,
    /// Print the solution at this point; may be repeated
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = numbers::<3>)]
    probe: Vec<[f64; 3]>,
    /// Write the solution as legacy VTK, with cells of high order if the name ends in .vtu, or as the columns x, y, z
    /// and u if it ends in .npy, .mtx, .csv or .tsv
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, PartialEq)]
enum Domain {
    Cube(Shape),
    File(PathBuf),
}

impl Domain {
    /// A bare word that names no file is more likely a misspelt shape.
    fn parse(path: PathBuf) -> Result<Self, &'static str> {
        match Shape::from_str(&path.to_string_lossy(), true) {
            Ok(shape) => Ok(Self::Cube(shape)),
            Err(_) if path.extension().is_some() || path.components().count() > 1 || path.exists() => {
                Ok(Self::File(path))
            }
            Err(_) => Err("give a Gmsh file, or one of box, kershaw, sine and perturbed"),
        }
    }
}

impl Arguments {
    fn check(&self) -> Result<()> {
        let is_file = matches!(self.mesh, Domain::File(_));
        let clashes = [
            (self.eps.is_some() && self.mesh != Domain::Cube(Shape::Kershaw), "--eps needs --mesh kershaw"),
            (self.elements.is_some() && is_file, "--elements is for the unit cube, not for a file"),
            (self.allow_slits && !is_file, "--allow-slits needs a file for --mesh"),
        ];
        let clash = clashes.into_iter().find(|&(clashes, _)| clashes);
        clash.map_or(Ok(()), |(_, cause)| Err(Error::InvalidArgument(cause.into())))?;
        self.conditions.check(self.problem, self.rhs)
    }
}

pub fn degree() -> RangedU64ValueParser<usize> {
    (1..=Space::MAX_DEGREE as u64).into()
}

fn counts(text: &str) -> Result<[usize; 3], &'static str> {
    match text.split(',').map(|count| count.trim().parse()).collect::<Result<Vec<usize>, _>>().as_deref() {
        Ok(&[all]) => Ok([all; 3]),
        Ok(&[x, y, z]) => Ok([x, y, z]),
        _ => Err("give one whole number, or three with commas between"),
    }
}

pub fn run(handle: &Handle, arguments: &Arguments, progress: &Progress) -> Result<Value> {
    let &Arguments {
        degree, problem: equation, rhs, geometry, ref conditions, ref probe, ref output, ..
    } = arguments;
    let (shape, path) = match &arguments.mesh {
        Domain::Cube(shape) => (*shape, None),
        Domain::File(path) => (Shape::Box, Some(path.as_path())),
    };
    let formats = [FIELD_FORMATS, &[Format::Vtu]].concat();
    if let Some(output) = output {
        check_destination(output, &formats, path.as_slice())?;
    }
    arguments.check()?;
    progress.show("reading");
    let read = |path| if arguments.allow_slits { Mesh::read_with_slits(path) } else { Mesh::read(path) };
    let (file, read_seconds) = time(handle, || path.map(read).transpose())?;
    let (elements, eps) = (arguments.elements.unwrap_or([8; 3]), arguments.eps.unwrap_or(EPS));
    let problem = Problem { degree, elements, shape, eps, equation, geometry };
    let count = file
        .as_ref()
        .map_or(elements.into_iter().fold(1, usize::saturating_mul), |mesh| mesh.elements().len());
    let method = arguments.method.settled(count)?;
    problem.check(handle, method.is_dense(), file.as_ref())?;
    progress.show("solving");
    let startup = Startup::rehearse(handle, || {
        // Two unknowns inside at degree 1, and the kernels of the real mesh.
        let tiny = Problem { elements: [3, 2, 2], eps: 1.0, ..problem };
        solve(handle, method.loosened(), &|| Conditions::default().system(handle, &tiny, &tiny.cube()?, rhs))
    })?;
    let system =
        || conditions.system(handle, &problem, &file.clone().map_or_else(|| problem.cube(), Ok)?, rhs);
    let Solved { space, u, report, levels, setup_seconds, solve_seconds, device_bytes, traffic } =
        solve(handle, method, &system)
            .inspect_err(|error| advice::advice(error).into_iter().for_each(note))?;
    progress.show("integrating");
    let mut fields = json!({
        "unknowns": u.global_len()?,
        "levels": levels,
        "coarse_solver": method.coarse_name(),
        "iterations": report.steps,
        "relative_residual": report.relative_residual(),
        "captured": report.captured,
        "device_bytes": device_bytes,
        "setup_seconds": setup_seconds,
        "solve_seconds": solve_seconds,
        "startup_seconds": startup.seconds(),
        "solution_l2_norm": space.l2_norm(&u)?,
    });
    if rhs == Load::Sine {
        fields["l2_error"] = space.l2_error(&u, sines)?.into();
    }
    if let Some(part) = report.incompatible_part {
        fields["incompatible_part"] = part.into();
    }
    let bodies = file.as_ref().map_or(1, Mesh::bodies);
    advice::notes(&report, bodies).for_each(note);
    if file.is_some() {
        output::extend(
            &mut fields,
            &json!({ "elements": count, "bodies": bodies, "read_seconds": read_seconds }),
        );
    }
    if !probe.is_empty() {
        let row = |(&[x, y, z], u): (&[f64; 3], Option<f64>)| json!({ "x": x, "y": y, "z": z, "u": u });
        fields["probes"] = probe.iter().zip(space.probe(probe)?.values(&u)?).map(row).collect();
    }
    output::extend(&mut fields, &traffic);
    if let Some(output) = output {
        progress.show("writing");
        match Format::for_name(output, &formats)? {
            Format::Vtk | Format::Vtu => space.write_vtk(output, &u)?,
            _ => write_table(output, &space, &u)?,
        }
    }
    Ok(fields)
}

/// The columns x, y, z and u, with a row for each unknown.
fn write_table(path: &Path, space: &Space, u: &Vector) -> Result<()> {
    let (positions, mut table) = (space.positions()?, Vec::new());
    for axis in 0..3 {
        let coordinates = Vec::from_iter(positions.iter().map(|position| position[axis]));
        table.extend(Vector::from_slice(u.handle(), &coordinates)?.gather()?.unwrap_or_default());
    }
    table.extend(u.gather()?.unwrap_or_default());
    job::on_first(|| io::write_columns(path, (table.len() / 4, 4), &table))
}

struct Solved {
    space: Space,
    u: Vector,
    report: Report,
    levels: usize,
    setup_seconds: f64,
    solve_seconds: f64,
    device_bytes: usize,
    traffic: Value,
}

fn solve(handle: &Handle, method: Method, system: &dyn Fn() -> Result<System>) -> Result<Solved> {
    let ((space, mut u, b, (mut solver, levels)), setup_seconds) = time(handle, || {
        let System { a, u, b } = system()?;
        Ok((a.space().clone(), u, b, method.prepare(a)?))
    })?;
    let (report, solve_seconds, traffic) = time_and_count(handle, || solver(&mut u, &b))?;
    Ok(Solved {
        space,
        u,
        report,
        levels,
        setup_seconds,
        solve_seconds,
        device_bytes: handle.memory_in_use(),
        traffic,
    })
}
