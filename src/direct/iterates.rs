//! The loop of iterative refinement, for one column or for several.

use std::mem::swap;
use std::ops::Range;

use super::refinement::Refinement;
use super::residual::{self, SIZES, Trial};
use super::system::System;
use super::unchecked::Unchecked;
use crate::backend::Buffer;
use crate::csr::CsrMatrix;
use crate::error::{Error, Result};
use crate::scalar::Scalar;
use crate::vector::{Vector, Window};

/// The columns that are refined together.
pub(super) struct Iterates<T: Scalar> {
    /// The best answers so far.
    pub(super) best: Vector<T>,
    pub(super) next: Vector<T>,
    pub(super) residual: Vector<T>,
    /// Two slots for each column.
    pub(super) sizes: Buffer<f64>,
}

impl<T: Scalar> Iterates<T> {
    pub(super) fn new(a: &CsrMatrix<T>, columns: usize) -> Result<Self> {
        let vector = || Vector::zeros(a.handle(), a.shape().0 * columns);
        let sizes = Buffer::zeros(a.handle().context(), 2 * SIZES * columns)?;
        Ok(Self { best: vector()?, next: vector()?, residual: vector()?, sizes })
    }

    /// Refines from zero for these columns of `b`. A round of steps waits for the device once, whatever the number of
    /// columns. With `looks_ahead`, the second round is enqueued before the first is judged, and counts only where that
    /// verdict asks for it. So a solve of two steps waits once, at its end.
    pub(super) fn refine(
        &mut self,
        system: &System<T>,
        solver: &mut Unchecked<T>,
        (b, columns): (&Vector<T>, Range<usize>),
        looks_ahead: bool,
    ) -> Result<Vec<Refinement>> {
        let (order, count) = (system.a.shape().0, columns.len());
        let mut unfinished = Vec::from_iter(0..count);
        let round = |own: &mut Self, solver: &mut Unchecked<T>, active: &[usize], is_first: bool| {
            let Self { best, next, residual, sizes } = own;
            let (x, start) = if is_first { (best, None) } else { (next, Some(&*best)) };
            let is_whole = is_first && b.len() == x.len();
            if is_first && !is_whole {
                residual.copy_window(b, Window { from: columns.start * order, ..Window::whole(x.len()) })?;
            }
            solver.corrections(x, if is_whole { b } else { residual }, system)?;
            let (a, scales) =
                (system.matrix(solver.transposed)?, solver.factors.scaling.sides(solver.transposed));
            active.iter().try_for_each(|&column| {
                let trial = Trial { a, start, column, b, column_of_b: columns.start + column, scales };
                residual::step([x, residual], &trial, sizes, 2 * column + usize::from(!is_first))
            })
        };
        round(self, solver, &unfinished, true)?;
        if looks_ahead {
            round(self, solver, &unfinished, false)?;
        }
        let (mut sizes, mut refinements) = (residual::read(&self.sizes)?, Vec::new());
        for (column, own) in columns.clone().zip(sizes.chunks(2)) {
            if !own[0].rhs_norm.is_finite() {
                column_of(b, column, order)?.check_finite("b")?;
                return Err(Error::Overflow { what: "the norm of b" });
            }
            refinements.push(Refinement::new(solver.factors, solver.transposed, own[0].rhs_norm));
        }
        unfinished.retain(|&column| refinements[column].step(solver.factors, sizes[2 * column]).go_on);
        let mut is_enqueued = looks_ahead;
        while !unfinished.is_empty() {
            if !std::mem::take(&mut is_enqueued) {
                round(self, solver, &unfinished, false)?;
                sizes = residual::read(&self.sizes)?;
            }
            let mut kept = Vec::new();
            unfinished.retain(|&column| {
                let decision = refinements[column].step(solver.factors, sizes[2 * column + 1]);
                kept.extend(decision.keep.then_some(column * order));
                decision.go_on
            });
            if kept.len() == count {
                swap(&mut self.best, &mut self.next);
                continue;
            }
            for first in kept {
                self.best
                    .copy_window(&self.next, Window { to: first, from: first, ..Window::whole(order) })?;
            }
        }
        Ok(refinements)
    }
}

/// A copy of one column.
pub(super) fn column_of<T: Scalar>(values: &Vector<T>, column: usize, order: usize) -> Result<Vector<T>> {
    let mut copy = Vector::zeros(values.handle(), order)?;
    copy.copy_window(values, Window { from: column * order, ..Window::whole(order) })?;
    Ok(copy)
}
