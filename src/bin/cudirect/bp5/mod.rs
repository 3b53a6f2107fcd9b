//! `cudirect bp5`: matrix-free finite elements on the unit cube.

pub mod problem;

use std::path::{Path, PathBuf};

use clap::builder::RangedU64ValueParser;
use clap::{Args, ValueEnum};
use cudirect::fem::{ElementOperator, PMultigrid, Space};
use cudirect::io::{self, Format};
use cudirect::{
    AlgebraicMultigrid, DirectMethod, Error, Handle, Identity, Jacobi, Report, Result, SolverCg,
    SolverControl, SolverDirect, Vector,
};
use problem::{EPS, Equation, Geometry, Load, Problem, Shape, sines};
use serde_json::{Value, json};

use crate::clock::{Startup, time, time_and_count};
use crate::job;
use crate::output::{self, FIELD_FORMATS, Progress, check_destination};
use crate::preconditioner::COARSE;

#[derive(Args)]
pub struct Arguments {
    /// The degree of the elements, 1 to 8
    #[arg(long, value_name = "P", default_value_t = 5, value_parser = degree())]
    degree: usize,
    /// Elements along each axis; one number stands for all three
    #[arg(long, value_name = "X,Y,Z", default_value = "8,8,8", value_parser = counts)]
    elements: [usize; 3],
    /// The shape of the elements
    #[arg(long, value_enum, ignore_case = true, default_value = "box")]
    mesh: Shape,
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
    method: Method,
    /// Write the solution as legacy VTK, or as the columns x, y, z and u if the name ends in .npy, .mtx, .csv or .tsv
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Args, Clone, Copy)]
struct Method {
    /// The preconditioner; pmg is p-multigrid in f32, and the others run merged CG
    #[arg(long, value_enum, ignore_case = true, default_value = "pmg")]
    pc: Choice,
    /// The solver at degree 1 of p-multigrid: a direct method or amg [default: Cholesky, or amg
    /// beyond 100,000 elements]
    #[arg(long, value_name = "METHOD", value_parser = Coarse::parse)]
    coarse: Option<Coarse>,
    /// Chebyshev steps before and after each coarse correction [default: 4]
    #[arg(long, value_name = "K")]
    smoothing_degree: Option<usize>,
    /// The true relative residual to reach
    #[arg(long, default_value = "1e-8", allow_hyphen_values = true)]
    rtol: f64,
    /// The most iterations
    #[arg(long, value_name = "K", default_value_t = 10_000)]
    max_iterations: usize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Choice {
    Pmg,
    None,
    Jacobi,
}

#[derive(Clone, Copy, PartialEq)]
enum Coarse {
    Direct(DirectMethod),
    Amg,
}

impl Coarse {
    /// With more elements, algebraic multigrid saves seconds of setup and gigabytes, for one or two more iterations.
    const DIRECT_UP_TO: usize = 100_000;

    fn parse(name: &str) -> Result<Self, String> {
        match name.eq_ignore_ascii_case("amg") {
            true => Ok(Self::Amg),
            false => name.parse().map(Self::Direct).map_err(|error| format!("{error}, and amg")),
        }
    }

    fn suitable(elements: [usize; 3]) -> Self {
        if elements.into_iter().fold(1, usize::saturating_mul) <= Self::DIRECT_UP_TO {
            Self::Direct(COARSE)
        } else {
            Self::Amg
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Direct(method) => method.name(),
            Self::Amg => "amg",
        }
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
    let &Arguments { degree, elements, mesh, eps, problem: equation, rhs, geometry, method, ref output } =
        arguments;
    if let Some(output) = output {
        check_destination(output, FIELD_FORMATS, &[])?;
    }
    if eps.is_some() && mesh != Shape::Kershaw {
        return Err(Error::InvalidArgument("--eps needs --mesh kershaw".into()));
    }
    if method.pc != Choice::Pmg && (method.coarse.is_some() || method.smoothing_degree.is_some()) {
        return Err(Error::InvalidArgument("--coarse and --smoothing-degree need --pc pmg".into()));
    }
    let problem = Problem { degree, elements, shape: mesh, eps: eps.unwrap_or(EPS), equation, geometry };
    let coarse = (method.pc == Choice::Pmg).then(|| method.coarse.unwrap_or(Coarse::suitable(elements)));
    let method = Method { coarse, ..method };
    problem.check(handle, coarse == Some(Coarse::Direct(DirectMethod::LuDense)))?;
    progress.show("solving");
    let startup = Startup::rehearse(handle, || {
        // Two unknowns inside at degree 1, and the kernels of the real mesh.
        let tiny = Problem { elements: [3, 2, 2], eps: 1.0, ..problem };
        solve(handle, &tiny, rhs, Method { rtol: 0.5, max_iterations: 1000, ..method })
    })?;
    let Solved { space, u, report, levels, setup_seconds, solve_seconds, device_bytes, traffic } =
        solve(handle, &problem, rhs, method)?;
    progress.show("integrating");
    let mut fields = json!({
        "unknowns": u.global_len()?,
        "levels": levels,
        "coarse_solver": coarse.map(Coarse::name),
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
    output::extend(&mut fields, &traffic);
    if let Some(output) = output {
        progress.show("writing");
        match Format::for_name(output, FIELD_FORMATS)? {
            Format::Vtk => space.write_vtk(output, &u)?,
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

fn solve(handle: &Handle, problem: &Problem, load: Load, method: Method) -> Result<Solved> {
    let ((space, b, (mut solver, levels)), setup_seconds) = time(handle, || {
        let space = problem.space(handle)?;
        let (b, prepared) = (problem.load(&space, load)?, method.prepare(problem.operator(&space)?)?);
        Ok((space, b, prepared))
    })?;
    let mut u = Vector::zeros(handle, b.len())?;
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

type Prepared = Box<dyn FnMut(&mut Vector, &Vector) -> Result<Report>>;

impl Method {
    /// The solver, and the number of its levels.
    fn prepare(self, a: ElementOperator) -> Result<(Prepared, usize)> {
        let (space, control) = (
            a.space().clone(),
            SolverControl::new(self.max_iterations, 0.0).with_relative_tolerance(self.rtol),
        );
        let solver = SolverCg::new(space.handle(), control);
        Ok(match self.pc {
            Choice::None => {
                let mut cg = solver.prepare_merged(a, Identity)?;
                (Box::new(move |u, b| cg.solve(u, b)), 1)
            }
            Choice::Jacobi => {
                let jacobi = Jacobi::from_diagonal(&a.diagonal()?)?;
                let mut cg = solver.prepare_merged(a, jacobi)?;
                (Box::new(move |u, b| cg.solve(u, b)), 1)
            }
            Choice::Pmg => {
                let direct =
                    |method| SolverDirect::new(space.handle().local(), SolverControl::default(), method);
                let builder = self
                    .smoothing_degree
                    .into_iter()
                    .fold(PMultigrid::new(), PMultigrid::with_smoothing_degree);
                let cycle = match self.coarse {
                    Some(Coarse::Direct(method)) => builder.build(&space, a.form(), &direct(method)),
                    _ => builder.build_with(&space, a.form(), |matrix| {
                        AlgebraicMultigrid::new().build(&matrix, &direct(COARSE))
                    }),
                }?;
                let levels = cycle.level_count();
                let mut cg = solver.prepare(a, cycle)?;
                (Box::new(move |u, b| cg.solve(u, b)), levels)
            }
        })
    }
}
