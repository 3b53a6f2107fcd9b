//! `cudirect bench direct`.

use std::num::NonZeroUsize;

use clap::Args;
use cudirect::{
    Analysis, Complex, CsrMatrix, DirectMethod, Handle, MultiVector, Operator, Report, Result, Scalar,
    SolverControl, SolverDirect, Vector,
};
use serde_json::{Value, json};

use super::matrix::Assembled;
use super::matrix::Matrix::{self, Cube, Square};
use super::measure::{copy_bandwidth, median, per_call};
use super::{batch, derived, faer, vendor};
use crate::clock::time;
use crate::output::{Progress, extend};

#[derive(Args)]
pub struct Arguments {
    /// 27-point cubes M^3, 5-point squares M^2 and files [default: 10^3,16^3,256^2, and on a GPU also 32^3,64^3,100^3,1000^2]
    #[arg(long, value_name = "M^D|FILE,...", value_delimiter = ',')]
    matrices: Option<Vec<Matrix>>,
    /// Leave out all solvers but our Cholesky
    #[arg(long)]
    cholesky_only: bool,
    /// Time this direct method alone [default: Cholesky and its peers, or for a file what auto takes]
    #[arg(long, conflicts_with = "cholesky_only")]
    method: Option<DirectMethod>,
    /// Keep the top of the tree sparse, and form no inverse of a small matrix
    #[arg(long)]
    no_explicit_inverse: bool,
    /// Time a batch of so many members with different values [default matrices: 4^2,32^2]
    #[arg(long, value_name = "K", group = "other")]
    batch: Option<NonZeroUsize>,
    /// Time the Schur complement for so many last unknowns, beside a factorisation in the same order
    #[arg(long, value_name = "M", group = "other")]
    complement: Option<usize>,
    /// Time the diagonal of the inverse, beside a factorisation
    #[arg(long, group = "other")]
    inverse_diagonal: bool,
}

/// One solver on one system.
pub struct Timing<T: Scalar = f64> {
    solver: &'static str,
    /// Absent where the solver has no such call of its own.
    pub analysis_seconds: Option<f64>,
    factor_seconds: Option<f64>,
    apply_seconds: f64,
    /// The answer of one apply.
    x: Vector<T>,
    ours: Option<Ours<T>>,
}

/// What only our own solvers report.
struct Ours<T: Scalar> {
    analysis: Option<Analysis<T>>,
    factor_nnz: u64,
    factor_bytes: usize,
    /// Each sweep must read each entry of its factor once.
    least_bytes: u64,
    apply_16_seconds: f64,
    solve_seconds: f64,
    /// The analysis, the first factorisation with its allocations, and one checked solve.
    first_answer_seconds: f64,
    report: Report,
}

impl<T: Scalar> Timing<T> {
    pub fn new(solver: &'static str, factor_seconds: Option<f64>, apply_seconds: f64, x: Vector<T>) -> Self {
        Self { solver, analysis_seconds: None, factor_seconds, apply_seconds, x, ours: None }
    }
}

/// The other solvers are left out above these orders.
const DENSE_UP_TO: usize = 8000;
const SPARSE_UP_TO: usize = 70_000;

pub fn run(handle: &Handle, arguments: &Arguments, progress: &Progress) -> Result<Vec<Value>> {
    let usual: &[Matrix] = match handle.is_gpu() {
        _ if arguments.batch.is_some() => &[Square(4), Square(32)],
        true => &[Cube(10), Cube(16), Cube(32), Cube(64), Cube(100), Square(256), Square(1000)],
        false => &[Cube(10), Cube(16), Square(256)],
    };
    let (bandwidth, mut rows) = (copy_bandwidth(handle)?, Vec::new());
    for matrix in arguments.matrices.as_deref().unwrap_or(usual) {
        progress.show(matrix.to_string());
        rows.extend(match matrix.assemble(handle)? {
            Assembled::Real(a) => measure(&a, arguments, matrix, bandwidth, peers),
            Assembled::Complex(a) => measure(&a, arguments, matrix, bandwidth, |_, _, _| Ok(Vec::new())),
        }?);
    }
    Ok(rows)
}

/// The other solvers on a positive definite system, given our analysis of it.
type Peers<T> = fn(&CsrMatrix<T>, &Vector<T>, &Analysis<T>) -> Result<Vec<Timing<T>>>;

fn measure<T: Scalar>(
    a: &CsrMatrix<T>,
    arguments: &Arguments,
    matrix: &Matrix,
    bandwidth: f64,
    peers: Peers<T>,
) -> Result<Vec<Value>> {
    if let Some(figures) = other_figures(a, arguments, matrix)? {
        let mut row = json!({ "matrix": matrix.to_string(), "unknowns": a.shape().0 });
        extend(&mut row, &figures);
        return Ok(vec![row]);
    }
    let b = Vector::from_slice(a.handle(), &sines(a.shape().0))?;
    let (mut residual, mut rows) = (Vector::zeros(a.handle(), b.len())?, Vec::new());
    for timing in timings(a, &b, arguments, matrix, peers)? {
        a.residual(&mut residual, &timing.x, &b)?;
        let ours = timing.ours.as_ref();
        rows.push(json!({
            "matrix": matrix.to_string(),
            "unknowns": b.len(),
            "solver": timing.solver,
            "analysis_seconds": timing.analysis_seconds,
            "factor_seconds": timing.factor_seconds,
            "apply_seconds": timing.apply_seconds,
            "apply_16_seconds": ours.map(|ours| ours.apply_16_seconds),
            "solve_seconds": ours.map(|ours| ours.solve_seconds),
            "first_answer_seconds": ours.map(|ours| ours.first_answer_seconds),
            "solve_steps": ours.map(|ours| ours.report.steps),
            "solved_by": ours.and_then(|ours| ours.report.method).map(DirectMethod::name),
            "factor_nnz": ours.map(|ours| ours.factor_nnz),
            "factor_flops": ours.and_then(|ours| ours.analysis.as_ref()).map(Analysis::flops),
            "floor_share": ours.map(|ours| ours.least_bytes as f64 / bandwidth / timing.apply_seconds),
            "factor_bytes": ours.map(|ours| ours.factor_bytes),
            "device_bytes": ours.and_then(|ours| ours.analysis.as_ref()).map(Analysis::device_bytes),
            "relative_residual": residual.norm2()? / b.norm2()?,
        }));
    }
    Ok(rows)
}

/// Those of a batch, a complement or an inverse, if one is asked for.
fn other_figures<T: Scalar>(
    a: &CsrMatrix<T>,
    arguments: &Arguments,
    matrix: &Matrix,
) -> Result<Option<Value>> {
    let solver = || {
        method(a, arguments, matrix)
            .map(|method| solver(a, method).with_explicit_inverse(!arguments.no_explicit_inverse))
    };
    match (arguments.batch, arguments.complement) {
        (Some(members), _) => batch::figures(&solver()?, a, members.get()).map(Some),
        (_, Some(kept)) => derived::complement(&solver()?, a, kept).map(Some),
        _ => arguments.inverse_diagonal.then(|| derived::inverse_diagonal(&solver()?, a)).transpose(),
    }
}

fn method<T: Scalar>(a: &CsrMatrix<T>, arguments: &Arguments, matrix: &Matrix) -> Result<DirectMethod> {
    Ok(match (arguments.method, matrix) {
        (None, Matrix::File(_)) if !arguments.cholesky_only => {
            solver(a, DirectMethod::Auto).factor(a)?.method()
        }
        (method, _) => method.unwrap_or(DirectMethod::Cholesky),
    })
}

fn timings<T: Scalar>(
    a: &CsrMatrix<T>,
    b: &Vector<T>,
    arguments: &Arguments,
    matrix: &Matrix,
    peers: Peers<T>,
) -> Result<Vec<Timing<T>>> {
    let method = method(a, arguments, matrix)?;
    let mut timings = vec![phases(a, b, arguments, method, false)?];
    if arguments.method.is_some() || method != DirectMethod::Cholesky {
        return Ok(timings);
    }
    timings.push(Timing { solver: "Cholesky, f32 factor", ..phases(a, b, arguments, method, true)? });
    let analysis = timings[0].ours.as_ref().and_then(|ours| ours.analysis.clone());
    if let Some(analysis) = analysis.filter(|_| !arguments.cholesky_only && b.len() <= SPARSE_UP_TO) {
        timings.extend(peers(a, b, &analysis)?);
    }
    Ok(timings)
}

fn peers(a: &CsrMatrix, b: &Vector, analysis: &Analysis) -> Result<Vec<Timing>> {
    let on_gpu = a.handle().is_gpu();
    let mut timings =
        Vec::from_iter(on_gpu.then(|| vendor::csrchol(a, b, &analysis.permutation())).transpose()?);
    timings.push(faer::sparse_cholesky(a, b)?);
    if b.len() <= DENSE_UP_TO {
        timings.extend([
            lu(a, b, DirectMethod::LuHost)?,
            lu(a, b, DirectMethod::LuDense)?,
            faer::dense_lu(a, b)?,
        ]);
        timings.extend(on_gpu.then(|| vendor::getrs(a, b)).transpose()?);
        timings.extend(on_gpu.then(|| vendor::csrlsvchol(a, b)).transpose()?);
    }
    Ok(timings)
}

fn solver<T: Scalar>(a: &CsrMatrix<T>, method: DirectMethod) -> SolverDirect {
    SolverDirect::new(a.handle(), SolverControl::default(), method)
}

/// Each phase of one of our methods.
fn phases<T: Scalar>(
    a: &CsrMatrix<T>,
    b: &Vector<T>,
    arguments: &Arguments,
    method: DirectMethod,
    single: bool,
) -> Result<Timing<T>> {
    let (handle, order, solver) = (a.handle(), b.len(), solver(a, method).with_single_precision(single));
    let solver = solver.with_explicit_inverse(!arguments.no_explicit_inverse);
    let has_analysis = matches!(method, DirectMethod::Cholesky | DirectMethod::Ldlt | DirectMethod::Lu);
    let (analysis, analysis_seconds) =
        has_analysis.then(|| time(handle, || solver.analyse(a))).transpose()?.unzip();
    let mut x = Vector::zeros(handle, order)?;
    let (mut factors, first_seconds) = time(handle, || {
        let mut factors =
            analysis.as_ref().map_or_else(|| solver.factor(a), |analysis| analysis.factor(a))?;
        factors.solve(&mut x, b).and(Ok(factors))
    })?;
    let first_answer_seconds = analysis_seconds.unwrap_or(0.0) + first_seconds;
    let ((), factor_seconds) = median(|| time(handle, || factors.refactor(a)))?;

    let (report, solve_seconds) = median(|| time(handle, || factors.solve(&mut x, b)))?;
    let apply_seconds = per_call(handle, || factors.apply(&mut x, b))?;
    let many = MultiVector::from_slice(handle, (order, 16), order, &sines(16 * order))?;
    let mut answers = MultiVector::zeros(handle, many.shape())?;
    let apply_16_seconds = per_call(handle, || factors.apply_many(&mut answers, &many))?;

    let (factor_nnz, factor_bytes) = (factors.factor_nnz(), factors.factor_bytes());
    let reads = if matches!(factors.method(), DirectMethod::Cholesky | DirectMethod::Ldlt) { 2 } else { 1 };
    let least_bytes =
        reads * factor_nnz * if single { size_of::<T::Single>() } else { size_of::<T>() } as u64;
    let ours = Ours {
        analysis,
        factor_nnz,
        factor_bytes,
        least_bytes,
        apply_16_seconds,
        solve_seconds,
        first_answer_seconds,
        report,
    };
    Ok(Timing {
        analysis_seconds,
        ours: Some(ours),
        ..Timing::new(method.name(), Some(factor_seconds), apply_seconds, x)
    })
}

fn lu(a: &CsrMatrix, b: &Vector, method: DirectMethod) -> Result<Timing> {
    let (handle, solver) = (a.handle(), solver(a, method));
    let (mut factors, factor_seconds) = median(|| time(handle, || solver.factor(a)))?;
    let mut x = Vector::zeros(handle, b.len())?;
    let apply_seconds = per_call(handle, || factors.apply(&mut x, b))?;
    Ok(Timing::new(method.name(), Some(factor_seconds), apply_seconds, x))
}

pub fn sines<T: Scalar>(len: usize) -> Vec<T> {
    (1..=len).map(|i| T::from_complex(Complex::new((i as f64).sin(), (i as f64).cos()))).collect()
}
