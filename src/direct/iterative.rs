//! CG with algebraic multigrid, in the place of a Cholesky factor that does not fit.

use super::options::Options;
use crate::amg::{AlgebraicCycle, AlgebraicMultigrid, Hierarchy};
use crate::control::{Report, SolverControl};
use crate::csr::CsrMatrix;
use crate::error::{Error, Result};
use crate::krylov::{Krylov, SolverCg};
use crate::operator::Operator;
use crate::real::Real;
use crate::scalar::{Scalar, same, same_mut};
use crate::vector::{Map, Vector, Window};

/// A random right-hand side has a share of every eigenvector, so CG cannot get this far on an indefinite matrix
/// without meeting a direction of negative curvature.
const TRIAL: SolverControl = SolverControl::new(200, 0.0).with_relative_tolerance(1e-6);

/// An iteration, as code for any scalar sees it. Multigrid exists for real ones alone.
pub(super) trait Iteration<T: Scalar>: Send {
    fn update(&mut self, a: &CsrMatrix<T>) -> Result<()>;

    fn solve(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<Report>;

    /// For columns that are stored one after another.
    fn solve_columns(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<Vec<Report>>;

    fn matrix(&self) -> &CsrMatrix<T>;

    fn hierarchy(&self) -> &Hierarchy;
}

pub(super) fn new<T: Scalar>(
    options: &Options,
    multigrid: &AlgebraicMultigrid,
    a: &CsrMatrix<T>,
) -> Result<Box<dyn Iteration<T>>> {
    let mut made: Option<Box<dyn Iteration<T::Real>>> = None;
    if let Some(a) = same(a) {
        made = Some(Box::new(Iterative::new(options, multigrid, a)?));
    }
    same_mut(&mut made).and_then(Option::take).ok_or_else(|| Error::not_real("multigrid"))
}

struct Iterative<T: Real> {
    cg: Krylov<CsrMatrix<T>, AlgebraicCycle<T>, T>,
    given_as_triangle: bool,
    /// The iterate, so that a failure leaves the caller's alone.
    x: Vector<T>,
    b: Vector<T>,
}

impl<T: Real> Iterative<T> {
    fn new(options: &Options, multigrid: &AlgebraicMultigrid, a: &CsrMatrix<T>) -> Result<Self> {
        let (handle, given_as_triangle) = (&options.handle, options.triangle.is_some());
        let a = whole(a, given_as_triangle)?;
        let (x, b) = (Vector::zeros(handle, a.shape().0)?, Vector::zeros(handle, a.shape().0)?);
        let cycle = multigrid.build_with_cholesky(&a, options.control)?;
        let cg = SolverCg::new(handle, options.control.with_norm(Default::default())).prepare(a, cycle)?;
        let mut iterative = Self { cg, given_as_triangle, x, b };
        iterative.check_definite()?;
        Ok(iterative)
    }

    fn check_definite(&mut self) -> Result<()> {
        let control = *self.cg.control();
        self.b.map(Map::Probe)?;
        self.cg.operator().null_space().map_or(Ok(()), |space| space.remove_from(&mut self.b))?;
        self.x.fill(T::zero())?;
        self.cg.set_control(TRIAL)?;
        let trial = self.cg.solve(&mut self.x, &self.b);
        self.cg.set_control(control)?;
        match trial {
            // Slow convergence says nothing against the matrix.
            Ok(_) | Err(Error::NotConverged { .. }) => self.cg.record(),
            Err(error) => Err(error),
        }
    }
}

impl<T: Real> Iteration<T> for Iterative<T> {
    fn update(&mut self, a: &CsrMatrix<T>) -> Result<()> {
        let (own, cycle) = self.cg.parts_mut();
        *own = whole(a, self.given_as_triangle)?;
        cycle.update(own)?;
        self.check_definite()
    }

    fn solve(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<Report> {
        self.x.fill(T::zero())?;
        let report = self.cg.solve(&mut self.x, b)?;
        x.copy_from(&self.x).and(Ok(report))
    }

    fn solve_columns(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<Vec<Report>> {
        let column = Window::whole(self.x.len());
        if b.len() == column.len {
            return Ok(vec![self.solve(x, b)?]);
        }
        let (mut answers, mut reports) = (Vector::<T>::zeros(b.handle(), b.len())?, Vec::new());
        for first in (0..b.len()).step_by(column.len) {
            self.b.copy_window(b, Window { from: first, ..column })?;
            self.x.fill(T::zero())?;
            reports.push(self.cg.solve(&mut self.x, &self.b)?);
            answers.copy_window(&self.x, Window { to: first, ..column })?;
        }
        x.copy_from(&answers).and(Ok(reports))
    }

    fn matrix(&self) -> &CsrMatrix<T> {
        self.cg.operator()
    }

    fn hierarchy(&self) -> &Hierarchy {
        self.cg.preconditioner().hierarchy()
    }
}

fn whole<T: Real>(a: &CsrMatrix<T>, is_triangle: bool) -> Result<CsrMatrix<T>> {
    if is_triangle { a.to_symmetric() } else { a.try_clone() }
}
