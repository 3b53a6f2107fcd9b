//! `cudirect poisson`: the 27-point problem on a cube, whose solution is all ones.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use cudirect::grid::{GeometricMultigrid, Stencil, StencilOperator};
use cudirect::{
    Cg, DirectMethod, Error, Handle, Operator, Preconditioner, Report, Result, SolverCg, SolverControl,
    SolverDirect, Vector, io,
};
use serde_json::{Value, json};

use crate::clock::{Startup, time};
use crate::device::require_memory;
use crate::output::{Progress, check_destination};
use crate::preconditioner::{COARSE, Smoother};

#[derive(Args)]
pub struct Arguments {
    /// Points along each edge, at least 2
    #[arg(long, value_name = "N", default_value_t = 128)]
    size: usize,
    #[command(flatten)]
    options: Options,
    /// Write the solution as legacy VTK
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Args, Clone, Copy)]
pub struct Options {
    /// The preconditioner; mg is geometric multigrid
    #[arg(long, value_enum, ignore_case = true, default_value = "mg")]
    pc: Choice,
    /// The solver on multigrid's coarsest level: Cholesky, LU_dense or LU_host [default: Cholesky]
    #[arg(long, value_name = "METHOD")]
    coarse: Option<DirectMethod>,
    /// The most unknowns on the coarsest level [default: as many as Cholesky solves cheaply, 1024]
    #[arg(long, value_name = "ROWS")]
    coarse_size: Option<usize>,
    /// The true relative residual to reach
    #[arg(long, default_value = "1e-8", allow_hyphen_values = true)]
    rtol: f64,
    /// The most iterations
    #[arg(long, value_name = "K", default_value_t = 10_000)]
    max_iterations: usize,
}

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    Mg,
    None,
    Jacobi,
    Chebyshev,
}

impl Choice {
    fn smoother(self) -> Option<Smoother> {
        match self {
            Self::Mg => None,
            Self::None => Some(Smoother::None),
            Self::Jacobi => Some(Smoother::Jacobi),
            Self::Chebyshev => Some(Smoother::Chebyshev),
        }
    }
}

pub fn run(
    handle: &Handle,
    Arguments { size, options, output }: &Arguments,
    progress: &Progress,
) -> Result<Value> {
    if let Some(output) = output {
        check_destination(output, &[])?;
    }
    progress.show("solving");
    let problem = Problem::new(handle, *size, *options)?;
    let startup = Startup::rehearse(handle, || {
        let tiny = Problem::new(handle, 12, Options { rtol: 1e-2, max_iterations: 100, ..*options })?;
        tiny.solve(&mut tiny.prepare()?.0)
    })?;
    let ((mut cg, levels), setup_seconds) = time(handle, || problem.prepare())?;
    let Solved { mut x, report, seconds } = problem.solve(&mut cg)?;
    if let Some(output) = output {
        progress.show("writing");
        io::write_vtk(output, [*size; 3], [spacing(*size); 3], &x.to_vec()?)?;
    }
    x.add_constant(-1.0)?;
    Ok(json!({
        "unknowns": x.len(),
        "levels": levels,
        "coarse_solver": options.pc.smoother().is_none().then(|| options.coarse.unwrap_or(COARSE).name()),
        "iterations": report.steps,
        "relative_residual": report.relative_residual(),
        "error_norm": x.norm2()?,
        "captured": report.captured,
        "setup_seconds": setup_seconds,
        "solve_seconds": seconds,
        "startup_seconds": startup.seconds(),
    }))
}

pub struct Problem {
    a: StencilOperator,
    b: Vector,
    options: Options,
}

pub type Prepared<'a> = Cg<f64, &'a StencilOperator, Box<dyn Preconditioner<f64> + 'a>>;

pub struct Solved {
    pub x: Vector,
    pub report: Report,
    pub seconds: f64,
}

impl Problem {
    pub fn new(handle: &Handle, size: usize, options: Options) -> Result<Self> {
        if size < 2 {
            return Err(Error::InvalidArgument(format!("the size must be at least 2, but is {size}")));
        }
        let a = StencilOperator::new(handle, [size; 3], stencil(size)?)?;
        if options.pc.smoother().is_some() && (options.coarse.is_some() || options.coarse_size.is_some()) {
            return Err(Error::InvalidArgument("--coarse and --coarse-size need --pc mg".into()));
        }
        // Counted at once, so that a problem too large is refused before any of it is filled in.
        let vectors = if matches!(options.pc, Choice::Chebyshev) { 11 } else { 8 };
        require_memory(handle, "the Poisson problem", vectors * 8 * a.shape().0 as u128)?;
        let (mut ones, mut b) = (Vector::zeros(handle, a.shape().0)?, Vector::zeros(handle, a.shape().0)?);
        ones.fill(1.0)?;
        a.apply(&mut b, &ones)?;
        Ok(Self { a, b, options })
    }

    /// The solver, and the number of its levels.
    pub fn prepare(&self) -> Result<(Prepared<'_>, usize)> {
        let Options { pc, coarse, coarse_size, rtol, max_iterations } = self.options;
        let (handle, control) =
            (self.a.handle(), SolverControl::new(max_iterations, 0.0).with_reduction(rtol));
        let (levels, preconditioner): (_, Box<dyn Preconditioner<f64>>) = match pc.smoother() {
            Some(smoother) => (1, smoother.build(&self.a, || self.a.diagonal())?),
            None => {
                let coarse = SolverDirect::new(handle, SolverControl::default(), coarse.unwrap_or(COARSE));
                let builder = coarse_size
                    .into_iter()
                    .fold(GeometricMultigrid::new(), GeometricMultigrid::with_coarse_size);
                let cycle = builder.build(&self.a, &coarse)?;
                (cycle.levels(), Box::new(cycle))
            }
        };
        Ok((SolverCg::new(handle, control).prepare(&self.a, preconditioner)?, levels))
    }

    /// Solves from zero.
    pub fn solve(&self, cg: &mut Prepared) -> Result<Solved> {
        let mut x = Vector::zeros(self.a.handle(), self.b.len())?;
        let (report, seconds) = time(self.a.handle(), || cg.solve(&mut x, &self.b))?;
        Ok(Solved { x, report, seconds })
    }
}

fn spacing(size: usize) -> f64 {
    1.0 / (size - 1) as f64
}

/// The weights of the problem with this many points along an edge.
pub fn stencil(size: usize) -> Result<Stencil> {
    Stencil::twenty_seven_point().scaled(spacing(size))
}
