//! Chooses the solver for a matrix, and sets it up.

use cudirect::{
    AlgebraicMultigrid, CsrMatrix, DirectMethod, Factors, Hierarchy, Identity, IncompleteFactors, Jacobi,
    Krylov, Preconditioner, Real, Report, Result, Scalar, Side, SolverControl, SolverDirect, Vector,
};

use super::field::Field;
use super::options::{Arguments, Choice, Method};
use crate::krylov::Iterative;
use crate::output::note;
use crate::preconditioner::{COARSE, Precision, Smoother};

pub enum Solver<'a, T: Scalar> {
    Direct {
        factors: Box<Factors<T>>,
        form: Form,
    },
    Iterative {
        name: &'static str,
        krylov: Box<Krylov<&'a CsrMatrix<T>, AnyPreconditioner<'a, T>, T>>,
        hierarchy: Option<Hierarchy>,
    },
}

/// Which system the factors solve.
#[derive(Clone, Copy)]
pub enum Form {
    Plain,
    Transpose,
    Adjoint,
}

pub type AnyPreconditioner<'a, T> = Box<dyn Preconditioner<T> + 'a>;

pub struct Request<'a> {
    pub arguments: &'a Arguments,
    pub control: SolverControl,
    pub amg: AlgebraicMultigrid,
}

impl<T: Scalar> Solver<'_, T> {
    pub fn solve(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<Report> {
        match self {
            Self::Direct { factors, form: Form::Plain } => factors.solve(x, b),
            Self::Direct { factors, form: Form::Transpose } => factors.solve_transpose(x, b),
            Self::Direct { factors, form: Form::Adjoint } => factors.solve_adjoint(x, b),
            Self::Iterative { krylov, .. } => krylov.solve(x, b),
        }
    }

    /// Runs a solve, and notes a turn to another method. An iteration has a history also when it fails.
    pub fn with_history(
        &mut self,
        solve: impl FnOnce(&mut Self) -> Result<Report>,
    ) -> (Result<Report>, Vec<f64>) {
        let before = self.name();
        let outcome = solve(self);
        if let Self::Direct { factors, .. } = &*self
            && self.name() != before
        {
            note_fallback(factors);
        }
        let history = match (&outcome, &*self) {
            (Ok(report), _) => report.history.clone(),
            (_, Self::Iterative { krylov, .. }) => krylov.history().to_vec(),
            _ => Vec::new(),
        };
        (outcome, history)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Direct { factors, .. } if factors.hierarchy().is_some() => "cg",
            Self::Direct { factors, .. } => factors.method().name(),
            Self::Iterative { name, .. } => name,
        }
    }

    /// `None` for an iteration.
    pub fn factors(&self) -> Option<&Factors<T>> {
        match self {
            Self::Direct { factors, .. } if factors.hierarchy().is_none() => Some(factors),
            _ => None,
        }
    }

    pub fn hierarchy(&self) -> Option<&Hierarchy> {
        match self {
            Self::Direct { factors, .. } => factors.hierarchy(),
            Self::Iterative { hierarchy, .. } => hierarchy.as_ref(),
        }
    }
}

fn note_fallback<T: Scalar>(factors: &Factors<T>) {
    let Some(why) = factors.fallback() else { return };
    match factors.hierarchy() {
        Some(_) => note(format_args!(
            "turning to --method cg --pc amg, since {why} (--block-size, --near-null-space)"
        )),
        None => note(format_args!("turning to --method {}, since {why}", factors.method())),
    }
}

impl Request<'_> {
    pub fn prepare<'a, T: Field>(&self, a: &'a CsrMatrix<T>) -> Result<Solver<'a, T>> {
        let Arguments { method, pc, side, restart, .. } = *self.arguments;
        let (pc, side) = (pc.unwrap_or(Choice::Jacobi), side.map_or(Side::Right, Side::from));
        match method {
            Method::Cg => self.iterate(a, "cg", Iterative::Cg, pc),
            Method::Gmres => {
                self.iterate(a, "gmres", Iterative::Gmres { side, restart, reorthogonalises: true }, pc)
            }
            Method::Bicgstab => self.iterate(a, "bicgstab", Iterative::Bicgstab(side), pc),
            Method::Cholesky => self.factor(a, DirectMethod::Cholesky),
            Method::Ldlt => self.factor(a, DirectMethod::Ldlt),
            Method::Lu => self.factor(a, DirectMethod::Lu),
            Method::LuDense => self.factor(a, DirectMethod::LuDense),
            Method::LuHost => self.factor(a, DirectMethod::LuHost),
            Method::QrHost => self.factor(a, DirectMethod::QrHost),
            Method::Auto => self.factor(a, DirectMethod::Auto),
        }
    }

    fn factor<'a, T: Scalar>(&self, a: &CsrMatrix<T>, method: DirectMethod) -> Result<Solver<'a, T>> {
        // A few solves do not repay an inverse.
        let solver = SolverDirect::new(a.handle(), self.control, method)
            .with_explicit_inverse(false)
            .with_multigrid(self.multigrid(true));
        let factors = self
            .arguments
            .memory_budget
            .into_iter()
            .fold(solver, SolverDirect::with_memory_budget)
            .factor(a)?;
        note_fallback(&factors);
        let form = match (self.arguments.transpose, self.arguments.adjoint) {
            (true, _) => Form::Transpose,
            (_, true) => Form::Adjoint,
            _ => Form::Plain,
        };
        Ok(Solver::Direct { factors: Box::new(factors), form })
    }

    /// GMRES and BiCGStab, unlike CG, rely on a preconditioner that is linear to rounding.
    fn multigrid(&self, for_cg: bool) -> AlgebraicMultigrid {
        self.amg.clone().with_single_precision(
            self.arguments.cycle_precision.map_or(for_cg, |given| given == Precision::F32),
        )
    }

    fn iterate<'a, T: Field>(
        &self,
        a: &'a CsrMatrix<T>,
        name: &'static str,
        method: Iterative,
        pc: Choice,
    ) -> Result<Solver<'a, T>> {
        let (preconditioner, hierarchy): (AnyPreconditioner<T>, _) = match pc {
            Choice::None => (Box::new(Identity), None),
            Choice::Jacobi => (Box::new(Jacobi::new(a)?), None),
            Choice::Ic => (Box::new(IncompleteFactors::cholesky(a)?), None),
            Choice::Ilu => (Box::new(IncompleteFactors::lu(a)?), None),
            Choice::Chebyshev | Choice::Amg => T::real_preconditioner(a, self)?,
        };
        let krylov = Box::new(method.prepare(a.handle(), self.control, a, preconditioner)?);
        Ok(Solver::Iterative { name, krylov, hierarchy })
    }

    pub fn real_preconditioner<'a, T: Real>(
        &self,
        a: &'a CsrMatrix<T>,
    ) -> Result<(AnyPreconditioner<'a, T>, Option<Hierarchy>)> {
        if self.arguments.pc == Some(Choice::Chebyshev) {
            return Ok((Smoother::Chebyshev.build(a, || a.diagonal())?, None));
        }
        let is_cg = self.arguments.method == Method::Cg;
        let coarse =
            SolverDirect::new(a.handle(), self.control, if is_cg { COARSE } else { DirectMethod::Auto });
        let cycle = self.multigrid(is_cg).build(a, &coarse)?;
        let hierarchy = cycle.hierarchy().clone();
        Ok((Box::new(cycle), Some(hierarchy)))
    }
}
