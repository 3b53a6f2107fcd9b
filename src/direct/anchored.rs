//! Solves with a matrix whose null space is declared.
//!
//! What is factored is an anchored copy: one diagonal entry for each null vector is enlarged, which makes the matrix
//! nonsingular. Right-hand sides and solutions are projected, and answers are judged by the given matrix.

use crate::csr::CsrMatrix;
use crate::error::Result;
use crate::null_space::Projector;
use crate::operator::Operator;
use crate::real::Real;
use crate::vector::{Vector, Window};

/// Enqueues `x = A⁻¹ b` with the anchored matrix.
type Solve<'a, T> = &'a mut dyn FnMut(&mut Vector<T>, &Vector<T>) -> Result<()>;

pub(super) struct Anchored<T: Real> {
    pub(super) projector: Projector,
    x: Vector<T>,
    b: Vector<T>,
}

impl<T: Real> Anchored<T> {
    /// If `given` has a null space: checks that against the solver's `copy`, and anchors the copy.
    pub(super) fn new(given: &CsrMatrix<T>, copy: &mut CsrMatrix<T>) -> Result<Option<Self>> {
        let Some(space) = given.null_space() else { return Ok(None) };
        let vector = || Vector::zeros(space.handle(), space.unknowns());
        let (mut projector, mut x, mut b) = (Projector::new(space)?, vector()?, vector()?);
        projector.verify(copy, [&mut x, &mut b])?;
        copy.anchor(space)?;
        Ok(Some(Self { projector, x, b }))
    }

    /// Enqueues the solution orthogonal to the null space for the compatible part of each column.
    pub(super) fn apply(&mut self, x: &mut Vector<T>, b: &Vector<T>, solve: Solve<T>) -> Result<()> {
        let column = Window::whole(self.x.len());
        for first in (0..b.len()).step_by(column.len) {
            self.b.copy_window(b, Window { from: first, ..column })?;
            self.projector.residual(&mut self.b)?;
            solve(&mut self.x, &self.b)?;
            self.projector.solution(&mut self.x)?;
            x.copy_window(&self.x, Window { to: first, ..column })?;
        }
        Ok(())
    }
}
