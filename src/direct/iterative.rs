//! CG with algebraic multigrid, in the place of a Cholesky factor that does not fit.

use super::options::Options;
use crate::amg::{AlgebraicCycle, AlgebraicMultigrid, Hierarchy};
use crate::control::{Report, SolverControl};
use crate::csr::CsrMatrix;
use crate::error::{Error, Result};
use crate::krylov::{Krylov, SolverCg};
use crate::operator::Operator;
use crate::real::Real;
use crate::vector::{Map, Vector, Window};

/// A random right-hand side has a share of every eigenvector, so CG cannot get this far on an indefinite matrix
/// without meeting a direction of negative curvature.
const TRIAL: SolverControl = SolverControl::new(200, 0.0).with_relative_tolerance(1e-6);

pub(super) struct Iterative<T: Real> {
    cg: Krylov<CsrMatrix<T>, AlgebraicCycle<T>, T>,
    given_as_triangle: bool,
    /// The iterate, so that a failure leaves the caller's alone.
    x: Vector<T>,
    b: Vector<T>,
}

impl<T: Real> Iterative<T> {
    pub(super) fn new(options: &Options, multigrid: &AlgebraicMultigrid, a: &CsrMatrix<T>) -> Result<Self> {
        let (handle, given_as_triangle) = (&options.handle, options.triangle.is_some());
        let a = whole(a, given_as_triangle)?;
        let (x, b) = (Vector::zeros(handle, a.shape().0)?, Vector::zeros(handle, a.shape().0)?);
        let cycle = multigrid.build_with_cholesky(&a, options.control)?;
        let cg = SolverCg::new(handle, options.control.with_norm(Default::default())).prepare(a, cycle)?;
        let mut iterative = Self { cg, given_as_triangle, x, b };
        iterative.check_definite()?;
        Ok(iterative)
    }

    pub(super) fn update(&mut self, a: &CsrMatrix<T>) -> Result<()> {
        let (own, cycle) = self.cg.parts_mut();
        *own = whole(a, self.given_as_triangle)?;
        cycle.update(own)?;
        self.check_definite()
    }

    pub(super) fn solve(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<Report> {
        self.x.fill(T::zero())?;
        let report = self.cg.solve(&mut self.x, b)?;
        x.copy_from(&self.x).and(Ok(report))
    }

    /// For columns that are stored one after another.
    pub(super) fn solve_columns(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<Vec<Report>> {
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

    pub(super) fn matrix(&self) -> &CsrMatrix<T> {
        self.cg.operator()
    }

    pub(super) fn hierarchy(&self) -> &Hierarchy {
        self.cg.preconditioner().hierarchy()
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

fn whole<T: Real>(a: &CsrMatrix<T>, is_triangle: bool) -> Result<CsrMatrix<T>> {
    if is_triangle { a.to_symmetric() } else { a.try_clone() }
}
