//! `cudirect solve`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use cudirect::grid::{Stencil, StencilOperator};
use cudirect::io::{self, Triplets};
use cudirect::{
    CsrMatrix, DirectMethod, Error, ErrorKind, Factors, Handle, IncompleteFactors, Preconditioner, Real,
    Report, Result, Side, SolverControl, SolverDirect, Vector,
};
use serde_json::{Value, json};

use crate::clock::{Startup, time};
use crate::krylov::Iterative;
use crate::output::{Progress, check_destination, remark};
use crate::preconditioner::Smoother;
use crate::usage::refuse;

#[derive(Args)]
pub struct Arguments {
    /// The matrix: Matrix Market, or the same as .gz
    matrix: PathBuf,
    /// Right-hand sides: Matrix Market, or a plain list of numbers [default: all ones]
    #[arg(long, value_name = "FILE")]
    rhs: Option<PathBuf>,
    /// Write the solution as a Matrix Market array
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// auto takes Cholesky where the matrix allows it, and else LU
    #[arg(long, value_enum, ignore_case = true, default_value = "auto")]
    method: Method,
    /// The preconditioner of cg, gmres or bicgstab [default: jacobi]
    #[arg(long, value_enum, ignore_case = true)]
    pc: Option<Choice>,
    /// Where gmres or bicgstab puts the preconditioner [default: right]
    #[arg(long, value_enum, ignore_case = true)]
    side: Option<crate::krylov::Place>,
    /// The steps after which gmres restarts [default: 30]
    #[arg(long, value_name = "M")]
    restart: Option<usize>,
    /// The true relative residual to reach; direct methods go on to rounding level
    #[arg(long, default_value = "1e-8", allow_hyphen_values = true)]
    rtol: f64,
    /// The most iterations of cg, gmres or bicgstab
    #[arg(long, value_name = "K", default_value_t = 10_000)]
    max_iterations: usize,
    /// The type of the numbers
    #[arg(long, value_enum, ignore_case = true, default_value = "f64")]
    precision: Precision,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Method {
    Auto,
    #[value(name = "Cholesky")]
    Cholesky,
    #[value(name = "LU_dense")]
    LuDense,
    #[value(name = "LU_host")]
    LuHost,
    Cg,
    Gmres,
    Bicgstab,
}

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    None,
    Jacobi,
    Chebyshev,
    Ic,
    Ilu,
}

impl Choice {
    fn build<T: Real>(self, a: &CsrMatrix<T>) -> Result<Box<dyn Preconditioner<T> + '_>> {
        let smoother = match self {
            Self::None => Smoother::None,
            Self::Jacobi => Smoother::Jacobi,
            Self::Chebyshev => Smoother::Chebyshev,
            Self::Ic => return Ok(Box::new(IncompleteFactors::cholesky(a)?)),
            Self::Ilu => return Ok(Box::new(IncompleteFactors::lu(a)?)),
        };
        smoother.build(a, || a.diagonal())
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Precision {
    F64,
    F32,
}

struct Solution<T> {
    method: &'static str,
    values: Vec<T>,
    reports: Vec<Report>,
    setup_seconds: f64,
    solve_seconds: f64,
}

type Solve<'a, T> = Box<dyn FnMut(&mut Vector<T>, &Vector<T>) -> Result<Report> + 'a>;

pub fn run(handle: &Handle, arguments: &Arguments, progress: &Progress) -> Result<Value> {
    let unsymmetric = matches!(arguments.method, Method::Gmres | Method::Bicgstab);
    refuse(&[
        (
            arguments.pc.is_some() && !unsymmetric && arguments.method != Method::Cg,
            "--pc needs --method cg, gmres or bicgstab",
        ),
        (arguments.side.is_some() && !unsymmetric, "--side needs --method gmres or bicgstab"),
        (arguments.restart.is_some() && arguments.method != Method::Gmres, "--restart needs --method gmres"),
    ])?;
    if let Some(output) = &arguments.output {
        let inputs: Vec<&Path> =
            [Some(&*arguments.matrix), arguments.rhs.as_deref()].into_iter().flatten().collect();
        check_destination(output, &inputs)?;
    }
    match arguments.precision {
        Precision::F64 => run_in::<f64>(handle, arguments, progress),
        Precision::F32 => run_in::<f32>(handle, arguments, progress),
    }
    .map_err(counted_from_one)
}

fn run_in<T: Real>(handle: &Handle, arguments: &Arguments, progress: &Progress) -> Result<Value> {
    progress.show("reading");
    let a = square_matrix(handle, io::read_matrix::<T>(&arguments.matrix)?)?;
    let order = a.shape().0;
    let (shape, b) = match &arguments.rhs {
        Some(path) => {
            io::read_right_hand_sides(path, order).map(|columns| (columns.shape, columns.values))?
        }
        None => ((order, 1), vec![T::one(); order]),
    };

    progress.show("solving");
    let startup = Startup::rehearse(handle, || {
        let tiny = StencilOperator::<T>::new(handle, [4; 3], Stencil::seven_point())?.to_csr()?;
        solve(&tiny, &[T::one(); 64], arguments, SolverControl::new(1000, 1e-2))
    })?;
    let control = SolverControl::new(arguments.max_iterations, 0.0).with_reduction(arguments.rtol);
    let Solution { method, values, reports, setup_seconds, solve_seconds } =
        solve(&a, &b, arguments, control).inspect_err(|error| {
            if let Some(advice) = advice(error, &a, arguments) {
                remark(format_args!("note: {advice}"));
            }
        })?;
    if let Some(output) = &arguments.output {
        progress.show("writing");
        io::write_array(output, shape, &values)?;
    }

    let worst = |figure: fn(&Report) -> Option<f64>| reports.iter().filter_map(figure).reduce(f64::max);
    Ok(json!({
        "unknowns": order,
        "method": method,
        "iterations": reports.iter().map(|report| report.steps).max().unwrap_or(0),
        "relative_residual": worst(|report| Some(report.relative_residual())).unwrap_or(0.0),
        "backward_error": worst(|report| report.backward_error),
        "condition": worst(|report| report.condition),
        "setup_seconds": setup_seconds,
        "solve_seconds": solve_seconds,
        "startup_seconds": startup.seconds(),
    }))
}

fn square_matrix<T: Real>(handle: &Handle, triplets: Triplets<T>) -> Result<CsrMatrix<T>> {
    let (rows, columns) = triplets.shape;
    if rows != columns {
        return Err(Error::NotSquare { rows, columns });
    }
    // Found here, an empty row spares arrays of whatever size the header claims.
    if triplets.entries.len() < rows {
        let filled: HashSet<usize> = triplets.entries.iter().map(|&(row, ..)| row).collect();
        return Err(Error::Singular { row: (0..rows).find(|row| !filled.contains(row)) });
    }
    triplets.to_csr(handle)
}

/// Solves for each column of `b`.
fn solve<T: Real>(
    a: &CsrMatrix<T>,
    b: &[T],
    arguments: &Arguments,
    control: SolverControl,
) -> Result<Solution<T>> {
    let (handle, order) = (a.handle(), a.shape().0);
    let ((method, mut solve), setup_seconds) = time(handle, || prepare(a, arguments, control))?;
    let mut solution =
        Solution { method, values: Vec::new(), reports: Vec::new(), setup_seconds, solve_seconds: 0.0 };
    for column in b.chunks(order.max(1)) {
        let (mut x, b) = (Vector::zeros(handle, order)?, Vector::from_slice(handle, column)?);
        let (report, seconds) = time(handle, || solve(&mut x, &b))?;
        solution.values.extend(x.to_vec()?);
        solution.reports.push(report);
        solution.solve_seconds += seconds;
    }
    Ok(solution)
}

fn prepare<'a, T: Real>(
    a: &'a CsrMatrix<T>,
    arguments: &Arguments,
    control: SolverControl,
) -> Result<(&'static str, Solve<'a, T>)> {
    // A few solves do not repay an inverse.
    let factor = |method: DirectMethod| {
        SolverDirect::new(a.handle(), control, method).with_explicit_inverse(false).factor(a)
    };
    let iterate = |name, method: Iterative| -> Result<(_, Solve<T>)> {
        let mut solver = method.prepare(control, a, arguments.pc.unwrap_or(Choice::Jacobi).build(a)?)?;
        Ok((name, Box::new(move |x, b| solver.solve(x, b))))
    };
    let (side, restart) = (arguments.side.map_or(Side::Right, Side::from), arguments.restart);
    let mut factors: Factors<T> = match arguments.method {
        Method::Cg => return iterate("cg", Iterative::Cg),
        Method::Gmres => return iterate("gmres", Iterative::Gmres { side, restart, reorthogonalises: true }),
        Method::Bicgstab => return iterate("bicgstab", Iterative::Bicgstab(side)),
        Method::Cholesky => factor(DirectMethod::Cholesky),
        Method::LuDense => factor(DirectMethod::LuDense),
        Method::LuHost => factor(DirectMethod::LuHost),
        Method::Auto => match factor(DirectMethod::Cholesky) {
            Err(error) if error.kind() == ErrorKind::NoSolution => factor(suitable_lu(a)),
            other => other,
        },
    }?;
    Ok((factors.method().name(), Box::new(move |x, b| factors.solve(x, b))))
}

/// What to try after an iterative method has failed.
fn advice<T: Real>(error: &Error, a: &CsrMatrix<T>, arguments: &Arguments) -> Option<&'static str> {
    let method = arguments.method;
    if error.kind() != ErrorKind::NoSolution
        || !matches!(method, Method::Cg | Method::Gmres | Method::Bicgstab)
    {
        return None;
    }
    let stopped =
        matches!(error, Error::NotConverged { .. } | Error::Overflow { .. } | Error::Breakdown { .. });
    Some(
        if method == Method::Cg && matches!(IncompleteFactors::cholesky(a), Err(Error::NotSymmetric { .. })) {
            "cg needs a symmetric matrix, and this one is not; try --method gmres"
        } else if stopped && arguments.precision == Precision::F32 && arguments.rtol < 1e-5 {
            "f32 seldom reaches an --rtol below 1e-5"
        } else if stopped && method == Method::Gmres {
            "a larger --restart, the other --side or another --pc may converge"
        } else if !stopped && method != Method::Cg {
            "it is the preconditioner that fails; try another --pc, or none"
        } else {
            return None;
        },
    )
}

fn suitable_lu<T: Real>(a: &CsrMatrix<T>) -> DirectMethod {
    let dense_up_to = if a.handle().stream().is_some() { 4096 } else { 512 };
    if a.shape().0 <= dense_up_to { DirectMethod::LuDense } else { DirectMethod::LuHost }
}

/// Files count rows and columns from 1, and so must messages about them.
fn counted_from_one(mut error: Error) -> Error {
    match &mut error {
        Error::NotSymmetric { row, column, .. } => (*row, *column) = (*row + 1, *column + 1),
        Error::NotFinite { row: Some(row), .. }
        | Error::NotPositiveDefinite { row: Some(row), .. }
        | Error::Singular { row: Some(row) }
        | Error::ZeroDiagonal { row }
        | Error::ZeroPivot { row } => *row += 1,
        _ => {}
    }
    error
}
