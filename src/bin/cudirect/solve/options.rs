//! The options of `cudirect solve`.

use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, ValueEnum};
use cudirect::Result;
use cudirect::io::{self, Format};

use crate::krylov::Place;
use crate::output::check_destination;
use crate::preconditioner::Precision;
use crate::usage::refuse;

#[derive(Args, Clone)]
pub struct Arguments {
    /// The matrix: Matrix Market, SciPy's .npz, .npy, PETSc's binary form or a SuiteSparse archive; also as .gz
    pub matrix: PathBuf,
    /// The same as --rhs
    #[arg(value_name = "RHS", conflicts_with = "rhs")]
    rhs_by_position: Option<PathBuf>,
    /// Right-hand sides: a table of numbers, or a file like that of the matrix [default: all ones]
    #[arg(long, value_name = "FILE")]
    rhs: Option<PathBuf>,
    /// Declare the matrix symmetric, and the file this triangle of it
    #[arg(long, value_enum, ignore_case = true)]
    pub triangle: Option<Half>,
    /// How --triangle mirrors a complex matrix
    #[arg(long, value_enum, ignore_case = true, requires = "triangle")]
    pub symmetry: Option<Mirror>,
    /// Write the solution: .npy, .npz, .csv or .tsv, and else a Matrix Market array
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Write the diagonal of the matrix's inverse, in a file like that of --output
    #[arg(long, value_name = "FILE")]
    pub inverse_diagonal: Option<PathBuf>,
    /// Draw the convergence history as SVG
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
    /// auto takes Cholesky where the matrix allows it, cg with amg where that factor would not fit, and else LDLT or LU
    #[arg(long, value_enum, ignore_case = true, default_value = "auto")]
    pub method: Method,
    /// Solve with the transposed matrix
    #[arg(long)]
    pub transpose: bool,
    /// Solve with the conjugate transpose
    #[arg(long, conflicts_with = "transpose")]
    pub adjoint: bool,
    /// The preconditioner of cg, gmres or bicgstab; amg is algebraic multigrid [default: jacobi]
    #[arg(long, value_enum, ignore_case = true)]
    pub pc: Option<Choice>,
    /// The most rows on amg's coarsest level [default: as many as Cholesky solves cheaply, 1024]
    #[arg(long, value_name = "ROWS")]
    pub coarse_size: Option<usize>,
    /// For amg: the consecutive rows that belong to one node [default: 1]
    #[arg(long, value_name = "ROWS")]
    pub block_size: Option<usize>,
    /// For amg: columns such as the rigid-body modes, in a file like that of --rhs [default: constants]
    #[arg(long, value_name = "FILE")]
    pub near_null_space: Option<PathBuf>,
    /// The precision that amg smooths in [default: f32 under cg and auto, and else that of the numbers]
    #[arg(long, value_enum, ignore_case = true, value_name = "TYPE")]
    pub cycle_precision: Option<Precision>,
    /// Declare a null space: constant, for one vector on each floating component, or the columns of a file
    #[arg(long, value_name = "constant|FILE", value_parser = PathBufValueParser::new().map(Null::from))]
    pub null_space: Option<Null>,
    /// The most bytes that a direct method's factors may take, such as 500M or 2G [default: all that are free]
    #[arg(long, value_name = "BYTES", value_parser = bytes)]
    pub memory_budget: Option<usize>,
    /// Where gmres or bicgstab puts the preconditioner [default: right]
    #[arg(long, value_enum, ignore_case = true)]
    pub side: Option<Place>,
    /// The steps after which gmres restarts [default: 30]
    #[arg(long, value_name = "M")]
    pub restart: Option<usize>,
    /// The true relative residual to reach; direct methods go on to rounding level
    #[arg(long, default_value = "1e-8", allow_hyphen_values = true)]
    pub rtol: f64,
    /// The most iterations of cg, gmres or bicgstab
    #[arg(long, value_name = "K", default_value_t = 10_000)]
    pub max_iterations: usize,
    /// The type of the numbers, or of their two parts if a file is complex
    #[arg(long, value_enum, ignore_case = true, default_value = "f64")]
    pub precision: Precision,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Method {
    Auto,
    #[value(name = "Cholesky")]
    Cholesky,
    #[value(name = "LDLT")]
    Ldlt,
    #[value(name = "LU")]
    Lu,
    #[value(name = "LU_dense")]
    LuDense,
    #[value(name = "LU_host")]
    LuHost,
    #[value(name = "QR_host")]
    QrHost,
    Cg,
    Gmres,
    Bicgstab,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Choice {
    None,
    Jacobi,
    Chebyshev,
    Ic,
    Ilu,
    Amg,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Half {
    Lower,
    Upper,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Mirror {
    Symmetric,
    Hermitian,
}

#[derive(Clone, PartialEq)]
pub enum Null {
    Constant,
    Vectors(PathBuf),
}

impl From<PathBuf> for Null {
    fn from(word: PathBuf) -> Self {
        if word.as_os_str().eq_ignore_ascii_case("constant") { Self::Constant } else { Self::Vectors(word) }
    }
}

/// K, M, G and T are powers of 1,024, as for Slurm and `ulimit`.
fn bytes(text: &str) -> Result<usize, parse_size::Error> {
    parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .map(|bytes| bytes.try_into().unwrap_or(usize::MAX))
}

impl Method {
    pub fn is_iterative(self) -> bool {
        matches!(self, Self::Cg | Self::Gmres | Self::Bicgstab)
    }
}

impl Arguments {
    pub fn rhs(&self) -> Option<&Path> {
        self.rhs.as_deref().or(self.rhs_by_position.as_deref())
    }

    /// Refuses options that would have no effect, and outputs that cannot be written.
    pub fn check(&self) -> Result<()> {
        let (method, unsymmetric) = (self.method, matches!(self.method, Method::Gmres | Method::Bicgstab));
        let tunes_amg = self.coarse_size.is_some()
            || self.block_size.is_some()
            || self.near_null_space.is_some()
            || self.cycle_precision.is_some();
        let are_same = |first: &Option<PathBuf>, second: &Option<PathBuf>| {
            first.iter().zip(second).any(|(first, second)| io::is_same_file(first, second))
        };
        refuse(&[
            (self.pc.is_some() && !method.is_iterative(), "--pc needs --method cg, gmres or bicgstab"),
            (self.side.is_some() && !unsymmetric, "--side needs --method gmres or bicgstab"),
            (self.restart.is_some() && method != Method::Gmres, "--restart needs --method gmres"),
            (
                tunes_amg && self.pc != Some(Choice::Amg) && method != Method::Auto,
                "--coarse-size, --block-size, --near-null-space and --cycle-precision need --pc amg or --method auto",
            ),
            (
                self.cycle_precision == Some(Precision::F64) && self.precision == Precision::F32,
                "--cycle-precision f64 needs --precision f64",
            ),
            (self.memory_budget.is_some() && method.is_iterative(), "--memory-budget needs a direct method"),
            (
                self.inverse_diagonal.is_some() && method.is_iterative(),
                "--inverse-diagonal needs a direct method",
            ),
            (
                self.inverse_diagonal.is_some() && self.null_space.is_some(),
                "--inverse-diagonal needs a matrix without a null space",
            ),
            (are_same(&self.plot, &self.output), "--plot and --output name the same file"),
            (
                are_same(&self.inverse_diagonal, &self.output)
                    || are_same(&self.inverse_diagonal, &self.plot),
                "--inverse-diagonal names the file of --output or of --plot",
            ),
        ])?;
        let vectors =
            if let Some(Null::Vectors(path)) = &self.null_space { Some(path.as_path()) } else { None };
        let inputs = [Some(&*self.matrix), self.rhs(), self.near_null_space.as_deref(), vectors];
        let inputs: Vec<_> = inputs.into_iter().flatten().collect();
        self.output
            .iter()
            .chain(&self.inverse_diagonal)
            .try_for_each(|output| check_destination(output, Format::COLUMNS, &inputs))?;
        self.plot.iter().try_for_each(|plot| check_destination(plot, &[Format::Svg], &inputs))
    }
}
