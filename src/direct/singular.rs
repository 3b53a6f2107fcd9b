//! Solves with a matrix whose null space is declared.
//!
//! What is factored has a larger diagonal at one anchor row for each null vector. That makes it regular,
//! and for a compatible `b` it still solves the given system. Answers are judged by the given matrix.

use crate::csr::CsrMatrix;
use crate::error::{Error, Result};
use crate::null_space::{NullSpace, Projector};
use crate::real::Real;
use crate::vector::{Vector, Window};

pub(super) struct Singular<T: Real> {
    pub(super) projector: Projector,
    x: Vector<T>,
    b: Vector<T>,
}

impl<T: Real> Singular<T> {
    pub(super) fn new(space: &NullSpace) -> Result<Self> {
        let vector = || Vector::zeros(space.handle(), space.order());
        Ok(Self { projector: Projector::new(space)?, x: vector()?, b: vector()? })
    }

    /// Checks the declaration against `a`, and then makes `a` regular.
    pub(super) fn anchor(&mut self, a: &mut CsrMatrix<T>) -> Result<()> {
        self.projector.verify(a, [&mut self.x, &mut self.b])?;
        let on_host = a.to_host()?;
        let diagonal: Vec<f64> =
            (0..on_host.rows()).map(|i| on_host.get(i, i).map_or(0.0, |d| d.widen())).collect();
        let (mut places, mut additions) = (Vec::new(), Vec::new());
        for row in self.projector.space().anchors(&diagonal)? {
            let place = on_host.nnz_index(row, row).ok_or(Error::Singular { row: Some(row) })?.0;
            let alone =
                crate::host::row(&on_host, row).all(|(column, value)| column == row || value == T::zero());
            places.push(place as u32);
            // The diagonal of a row that stands alone is zero, or what rounding has left in its place.
            additions.push(T::of(if alone || diagonal[row] == 0.0 {
                1.0 + 2.0 * diagonal[row].abs()
            } else {
                diagonal[row]
            }));
        }
        a.values_mut().add_at(&places, &additions)
    }

    /// Enqueues the solution orthogonal to the null space for the compatible part of each column.
    pub(super) fn apply(
        &mut self,
        x: &mut Vector<T>,
        b: &Vector<T>,
        mut anchored: impl FnMut(&mut Vector<T>, &Vector<T>) -> Result<()>,
    ) -> Result<()> {
        let column = Window::whole(self.x.len());
        for first in (0..b.len()).step_by(column.len) {
            self.b.copy_window(b, Window { from: first, ..column })?;
            self.projector.residual(&mut self.b)?;
            anchored(&mut self.x, &self.b)?;
            self.projector.solution(&mut self.x)?;
            x.copy_window(&self.x, Window { to: first, ..column })?;
        }
        Ok(())
    }
}
