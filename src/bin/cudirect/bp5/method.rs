//! The options of `cudirect bp5` that choose its solver.

use clap::{Args, ValueEnum};
use cudirect::fem::{self, ElementOperator, PMultigrid};
use cudirect::{
    AlgebraicMultigrid, DirectMethod, Error, Identity, Jacobi, Operator, Report, Result, SolverCg,
    SolverControl, SolverDirect, Vector,
};

use crate::preconditioner::COARSE;

#[derive(Args, Clone, Copy)]
pub struct Method {
    /// The preconditioner; pmg is p-multigrid in f32, and the others run merged CG
    #[arg(long, value_enum, ignore_case = true, default_value = "pmg")]
    pc: Choice,
    /// The solver at degree 1 of p-multigrid: a direct method or amg [default: Cholesky, or amg
    /// beyond 100,000 elements]
    #[arg(long, value_name = "METHOD", value_parser = Coarse::parse)]
    coarse: Option<Coarse>,
    /// What p-multigrid's Chebyshev steps are preconditioned by [default: schwarz, and jacobi for bp1]
    #[arg(long, value_enum, ignore_case = true)]
    smoother: Option<Smoother>,
    /// Chebyshev steps before and after each coarse correction [default: more for worse elements]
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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Smoother {
    Jacobi,
    Schwarz,
}

#[derive(Clone, Copy, PartialEq)]
enum Coarse {
    Direct(DirectMethod),
    Amg,
}

impl Coarse {
    /// With more elements, the factor's gigabytes and setup outweigh the further iterations of algebraic multigrid.
    const DIRECT_UP_TO: usize = 100_000;

    fn parse(name: &str) -> Result<Self, String> {
        match name.eq_ignore_ascii_case("amg") {
            true => Ok(Self::Amg),
            false => name.parse().map(Self::Direct).map_err(|error| format!("{error}, and amg")),
        }
    }

    fn suitable(elements: usize) -> Self {
        if elements <= Self::DIRECT_UP_TO { Self::Direct(COARSE) } else { Self::Amg }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Direct(method) => method.name(),
            Self::Amg => "amg",
        }
    }
}

pub type Prepared = Box<dyn FnMut(&mut Vector, &Vector) -> Result<Report>>;

impl Method {
    /// With the coarse solver that suits so many elements, unless one was named.
    pub fn settled(self, elements: usize) -> Result<Self> {
        if self.pc != Choice::Pmg && (self.coarse.is_some() || self.smoothing_degree.is_some()) {
            return Err(Error::InvalidArgument("--coarse and --smoothing-degree need --pc pmg".into()));
        } else if self.pc != Choice::Pmg && self.smoother.is_some() {
            return Err(Error::InvalidArgument("--smoother needs --pc pmg".into()));
        }
        let coarse = (self.pc == Choice::Pmg).then(|| self.coarse.unwrap_or(Coarse::suitable(elements)));
        Ok(Self { coarse, ..self })
    }

    /// For a rehearsal.
    pub fn loosened(self) -> Self {
        Self { rtol: 0.5, max_iterations: 1000, ..self }
    }

    pub fn coarse_name(self) -> Option<&'static str> {
        self.coarse.map(Coarse::name)
    }

    pub fn is_dense(self) -> bool {
        self.coarse == Some(Coarse::Direct(DirectMethod::LuDense))
    }

    /// The solver, and the number of its levels.
    pub fn prepare(self, a: ElementOperator) -> Result<(Prepared, usize)> {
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
                let mut builder = PMultigrid::new().with_null_space(a.null_space().cloned());
                builder = self.smoothing_degree.into_iter().fold(builder, PMultigrid::with_smoothing_degree);
                builder = match self.smoother {
                    Some(Smoother::Jacobi) => builder.with_smoother(fem::Smoother::Jacobi),
                    Some(Smoother::Schwarz) => builder.with_smoother(fem::Smoother::Schwarz),
                    None => builder,
                };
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
