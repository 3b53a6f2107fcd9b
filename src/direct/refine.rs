//! Iterative refinement, which turns an unchecked solve into a checked one.

use std::mem::swap;
use std::ops::Range;

use super::inverse::Inverse;
use super::iterates::{Iterates, column_of};
use super::refinement::Refinement;
use super::residual::{self, Sizes, Trial};
use super::scaled::ScaledFactors;
use super::system::System;
use super::tally::{Scratch, Tally};
use super::unchecked::Unchecked;
use crate::backend::Buffer;
use crate::csr::CsrMatrix;
use crate::error::Result;
use crate::real::reciprocal_power_of_two;
use crate::scalar::Scalar;
use crate::vector::{Map, MultiVector, Vector, Window};

/// Each gains up to the digits of the factors, so these reach across the range of f64.
const MOST_TERMS: usize = 40;

/// The solver's own copy of the matrix, and the vectors that a checked solve needs.
pub(super) struct Refiner<T: Scalar> {
    pub(super) system: System<T>,
    /// For one column. Its `best` is the answer of the last `run`.
    pub(super) own: Iterates<T>,
    /// Whether the last solve asked for a second step, as the next one then will.
    expects_second_step: bool,
}

impl<T: Scalar> Refiner<T> {
    pub(super) fn new(system: System<T>) -> Result<Self> {
        Ok(Self { own: Iterates::new(&system.a, 1)?, system, expects_second_step: true })
    }

    /// The matrix, and the vectors that are free between solves.
    pub(super) fn lend(&mut self) -> (&CsrMatrix<T>, Scratch<'_, T>) {
        let Iterates { next, residual, sizes, .. } = &mut self.own;
        (&self.system.a, Scratch { vectors: [next, residual], tally: Tally(sizes) })
    }

    /// Refines from zero, and leaves the answer in `own`.
    pub(super) fn run(&mut self, mut solver: Unchecked<T>, b: &Vector<T>) -> Result<Vec<Refinement>> {
        let looks_ahead = self.looks_ahead(&solver);
        let mut refinements = self.own.refine(&self.system, &mut solver, (b, 0..1), looks_ahead)?;
        self.expects_second_step = refinements[0].took_several_steps();
        if refinements[0].needs_a_sharper_bias::<T>() {
            self.sharpen_bias(&mut solver, b, &mut refinements[0])?;
        }
        Ok(refinements)
    }

    /// The same for these columns of `b`, which share each solve. The answers go to `x`.
    pub(super) fn run_many(
        &mut self,
        mut solver: Unchecked<T>,
        x: &mut MultiVector<T>,
        b: &MultiVector<T>,
        columns: Range<usize>,
    ) -> Result<Vec<Refinement>> {
        let (order, looks_ahead) = (b.shape().0, self.looks_ahead(&solver));
        let mut block = Iterates::new(&self.system.a, columns.len())?;
        let mut refinements =
            block.refine(&self.system, &mut solver, (&b.values, columns.clone()), looks_ahead)?;
        self.expects_second_step = refinements.iter().any(Refinement::took_several_steps);
        x.values.copy_window(
            &block.best,
            Window { to: columns.start * order, ..Window::whole(block.best.len()) },
        )?;
        for (column, refinement) in columns.zip(&mut refinements) {
            if refinement.needs_a_sharper_bias::<T>() {
                x.get_column(column, &mut self.own.best)?;
                self.sharpen_bias(&mut solver, &column_of(&b.values, column, order)?, refinement)?;
            }
        }
        Ok(refinements)
    }

    /// A needless step would cost a processor more than the wait that it saves.
    fn looks_ahead(&self, solver: &Unchecked<T>) -> bool {
        let is_queued = self.system.a.handle().is_gpu() && solver.factors.engine.capturable();
        self.expects_second_step && is_queued && !solver.by_gmres
    }

    /// For the answer in `own`.
    fn sharpen_bias(
        &mut self,
        solver: &mut Unchecked<T>,
        b: &Vector<T>,
        refinement: &mut Refinement,
    ) -> Result<()> {
        let Iterates { best, next, residual, sizes } = &mut self.own;
        let (a, scales) =
            (self.system.matrix(solver.transposed)?, solver.factors.scaling.sides(solver.transposed));
        next.fill(T::zero())?;
        measure([next, residual], a, Some(best), b, scales, sizes)?;
        next.map(Map::Probe)?;
        residual.pointwise_scale(next)?;
        solver.apply(next, residual)?;
        let (largest, mixes) = (next.norm_inf()?, solver.factors.method.properties().pivots_statically());
        let measured = if mixes { self.measure_error(solver, b, refinement)? } else { 0.0 };
        refinement.sharpen_bias(solver.factors, largest, measured);
        Ok(())
    }

    /// A bound on the error of `best`. Inverted tiles spread a solve's rounding errors over all its scaled unknowns,
    /// and in an unknown with a large unit they can cancel the true correction. So each correction's own residual is
    /// solved for in turn, until what is left cannot matter.
    fn measure_error(
        &mut self,
        solver: &mut Unchecked<T>,
        b: &Vector<T>,
        refinement: &Refinement,
    ) -> Result<f64> {
        let Self { system, own: Iterates { best, next, residual, sizes }, .. } = self;
        let (a, mut rest) = (system.matrix(solver.transposed)?, Vector::zeros(b.handle(), b.len())?);
        next.fill(T::zero())?;
        let scales = solver.factors.scaling.sides(solver.transposed);
        let first = measure([next, &mut rest], a, Some(best), b, scales, sizes)?.scaled_residual;
        // `rest` is the residual over `weight`, which keeps it from underflowing.
        let (mut sum, mut weight, mut left) = (0.0, 1.0, first);
        for _ in 0..MOST_TERMS {
            if refinement.effect_of::<T>(weight * left).1 {
                break;
            }
            let scale = reciprocal_power_of_two::<T>(left / first);
            rest.scale(T::of(scale))?;
            solver.apply(next, &rest)?;
            let term = measure(
                [next, residual],
                a,
                None,
                &rest,
                solver.factors.scaling.sides(solver.transposed),
                sizes,
            )?;
            rest.copy_from(residual)?;
            (sum, weight, left) =
                (sum + weight / scale * term.correction, weight / scale, term.scaled_residual);
        }
        Ok(sum + refinement.effect_of::<T>(weight * left).0)
    }

    /// The backward error of one product with `inverse`, for an answer without a dominant
    /// direction: the case in which an inverse falls furthest behind triangular solves.
    pub(super) fn probe(&mut self, factors: &ScaledFactors<T>, inverse: &Inverse<T>) -> Result<f64> {
        let Self { system, own: Iterates { best: b, next: x, residual, sizes }, .. } = self;
        x.map(Map::Probe)?;
        x.pointwise_scale(&factors.scaling.columns)?;
        // The residual against zero is a product, and needs no library.
        b.fill(T::zero())?;
        measure([x, residual], &system.a, None, b, factors.scaling.sides(false), sizes)?;
        swap(b, residual);
        inverse.apply(x, b)?;
        Ok(measure([x, residual], &system.a, None, b, factors.scaling.sides(false), sizes)?.backward_error)
    }
}

/// A step on vectors of one column, and its sizes.
fn measure<T: Scalar>(
    out: [&mut Vector<T>; 2],
    a: &CsrMatrix<T>,
    start: Option<&Vector<T>>,
    b: &Vector<T>,
    scales: [&Vector<T>; 2],
    scratch: &mut Buffer<f64>,
) -> Result<Sizes> {
    residual::step(out, &Trial { a, start, column: 0, b, column_of_b: 0, scales }, scratch, 0)?;
    Ok(residual::read(scratch)?[0])
}
