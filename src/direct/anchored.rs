//! Solves with a matrix whose null space is declared.
//!
//! What is factored is an anchored copy: one diagonal entry for each null vector is enlarged, which makes the matrix
//! nonsingular. Right-hand sides and solutions are projected, and answers are judged by the given matrix.

use super::gmres::Solve;
use crate::csr::CsrMatrix;
use crate::error::Result;
use crate::null_space::{NullSpace, Projector};
use crate::operator::Operator;
use crate::scalar::Scalar;
use crate::vector::{Vector, Window};

pub(super) struct Anchored<T: Scalar> {
    pub(super) space: NullSpace,
    /// How many of the anchors are negative.
    pub(super) negative: usize,
    projector: Projector,
    is_transposed: bool,
    x: Vector<T>,
    b: Vector<T>,
}

impl<T: Scalar> Anchored<T> {
    /// If `given` has a null space: checks that against the solver's `copy`, and anchors the copy.
    pub(super) fn new(given: &CsrMatrix<T>, copy: &mut CsrMatrix<T>) -> Result<Option<Self>> {
        let Some(space) = given.null_space() else { return Ok(None) };
        let vector = || Vector::zeros(space.handle(), space.unknowns());
        let (mut projector, mut x, mut b) = (Projector::new(space)?, vector()?, vector()?);
        projector.verify(copy, [&mut x, &mut b])?;
        Ok(Some(Self {
            space: space.clone(),
            negative: copy.anchor(space)?,
            projector,
            is_transposed: false,
            x,
            b,
        }))
    }

    /// That of the matrix, or of its transpose.
    pub(super) fn projector(&mut self, transposed: bool) -> &mut Projector {
        if std::mem::replace(&mut self.is_transposed, transposed) != transposed {
            self.projector.transpose();
        }
        &mut self.projector
    }

    /// Enqueues the solution orthogonal to the null space for the compatible part of each column.
    pub(super) fn apply(
        &mut self,
        x: &mut Vector<T>,
        b: &Vector<T>,
        transposed: bool,
        solve: Solve<T>,
    ) -> Result<()> {
        self.projector(transposed);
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
