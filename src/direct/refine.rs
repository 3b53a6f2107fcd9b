//! Iterative refinement, which turns an unchecked solve into a checked one.

use std::mem::swap;
use std::ops::Range;

use super::anchored::Anchored;
use super::gmres;
use super::inverse::Inverse;
use super::refinement::Refinement;
use super::residual::{self, SIZES, Sizes, Trial};
use super::scaled::{ScaledFactors, Scratch};
use super::system::System;
use crate::backend::Buffer;
use crate::csr::CsrMatrix;
use crate::error::{Error, Result};
use crate::real::{Real, reciprocal_power_of_two};
use crate::vector::{Map, MultiVector, Vector, Window};

/// Each gains up to the digits of the factors, so these reach across the range of f64.
const MOST_TERMS: usize = 40;

/// The solve to be refined: with the inverse if there is one, or else with the factors.
pub(super) struct Unchecked<'a, T: Real> {
    pub(super) factors: &'a mut ScaledFactors<T>,
    pub(super) inverse: Option<&'a Inverse<T>>,
    pub(super) anchored: Option<&'a mut Anchored<T>>,
    pub(super) transposed: bool,
    /// Whether GMRES improves each correction.
    pub(super) by_gmres: bool,
}

impl<T: Real> Unchecked<'_, T> {
    /// Enqueues `x = A⁻¹ b` or `x = A⁻ᵀ b` for each column.
    pub(super) fn apply(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<()> {
        let mut solve = |x: &mut Vector<T>, b: &Vector<T>| match self.inverse {
            Some(inverse) => inverse.apply(x, b),
            None => self.factors.solve(x, b, self.transposed),
        };
        match &mut self.anchored {
            _ if b.is_empty() => Ok(()),
            Some(anchored) => anchored.apply(x, b, self.transposed, &mut solve),
            None => solve(x, b),
        }
    }

    /// The corrections for these residuals.
    fn corrections(&mut self, x: &mut Vector<T>, r: &Vector<T>, system: &System<T>) -> Result<()> {
        self.apply(x, r)?;
        if !self.by_gmres {
            return Ok(());
        }
        let (a, units) =
            (system.matrix(self.transposed)?, self.factors.scaling.sides(self.transposed)[1].try_clone()?);
        let (column, mut own) = (Window::whole(units.len()), Vector::zeros(x.handle(), units.len())?);
        for first in (0..x.len()).step_by(column.len) {
            own.copy_window(x, Window { from: first, ..column })?;
            gmres::improve(&mut own, a, &units, &mut |x, b| self.apply(x, b))?;
            x.copy_window(&own, Window { to: first, ..column })?;
        }
        Ok(())
    }
}

/// The solver's own copy of the matrix, and the vectors that a checked solve needs.
pub(super) struct Refiner<T: Real> {
    pub(super) system: System<T>,
    /// The best answer of the last `run`.
    pub(super) best: Vector<T>,
    next: Vector<T>,
    residual: Vector<T>,
    sizes: Buffer<f64>,
}

impl<T: Real> Refiner<T> {
    pub(super) fn new(system: System<T>) -> Result<Self> {
        let vector = || Vector::zeros(system.a.handle(), system.a.shape().0);
        let sizes = Buffer::zeros(system.a.handle().context(), SIZES)?;
        Ok(Self { best: vector()?, next: vector()?, residual: vector()?, sizes, system })
    }

    /// The matrix, and the vectors that are free between solves.
    pub(super) fn lend(&mut self) -> (&CsrMatrix<T>, Scratch<'_, T>) {
        (&self.system.a, [&mut self.next, &mut self.residual])
    }

    /// Refines from zero, and leaves the answer in `best`.
    pub(super) fn run(&mut self, mut solver: Unchecked<T>, b: &Vector<T>) -> Result<Refinement> {
        let mut refinement = begin(&solver, b)?;
        self.best.fill(T::zero())?;
        self.residual.copy_from(b)?;
        loop {
            solver.corrections(&mut self.next, &self.residual, &self.system)?;
            if !self.correct(&mut solver, b, &mut refinement)? {
                return Ok(refinement);
            }
        }
    }

    /// The same for these columns of `b`, which share each solve. The answers go to `x`.
    pub(super) fn run_many(
        &mut self,
        mut solver: Unchecked<T>,
        x: &mut MultiVector<T>,
        b: &MultiVector<T>,
        columns: Range<usize>,
    ) -> Result<Vec<Refinement>> {
        let (handle, shape) = (b.values.handle(), (b.shape().0, columns.len()));
        let (mut residuals, mut corrections) =
            (MultiVector::zeros(handle, shape)?, MultiVector::zeros(handle, shape)?);
        let (mut column, mut refinements) = (Vector::zeros(handle, shape.0)?, Vec::new());
        self.best.fill(T::zero())?;
        for (slot, index) in columns.clone().enumerate() {
            x.set_column(index, &self.best)?;
            b.get_column(index, &mut column)?;
            refinements.push(begin(&solver, &column)?);
            residuals.set_column(slot, &column)?;
        }
        let mut unfinished: Vec<(usize, usize)> = columns.enumerate().collect();
        while !unfinished.is_empty() {
            solver.corrections(&mut corrections.values, &residuals.values, &self.system)?;
            for (slot, index) in std::mem::take(&mut unfinished) {
                b.get_column(index, &mut column)?;
                x.get_column(index, &mut self.best)?;
                corrections.get_column(slot, &mut self.next)?;
                unfinished.extend(
                    self.correct(&mut solver, &column, &mut refinements[slot])?.then_some((slot, index)),
                );
                x.set_column(index, &self.best)?;
                residuals.set_column(slot, &self.residual)?;
            }
        }
        Ok(refinements)
    }

    /// Adds the correction in `next` to `best` if that helps. Returns whether another is worth it.
    fn correct(
        &mut self,
        solver: &mut Unchecked<T>,
        b: &Vector<T>,
        refinement: &mut Refinement,
    ) -> Result<bool> {
        let Self { system, best, next, residual, sizes } = self;
        let (a, scales) =
            (system.matrix(solver.transposed)?, solver.factors.scaling.sides(solver.transposed));
        let sizes = measure([next, residual], a, Some(best), b, scales, sizes)?;
        let decision = refinement.step(solver.factors, sizes, residual.norm2()?);
        if decision.keep {
            swap(best, next);
        }
        if !decision.go_on && refinement.needs_a_sharper_bias::<T>() {
            next.map(Map::Probe)?;
            residual.pointwise_scale(next)?;
            solver.apply(next, residual)?;
            let (largest, mixes) = (next.norm_inf()?, solver.factors.method.properties().pivots_statically());
            let measured = if mixes { self.measure_error(solver, b, refinement)? } else { 0.0 };
            refinement.sharpen_bias(solver.factors, largest, measured);
        }
        Ok(decision.go_on)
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
        let Self { system, best, next, residual, sizes } = self;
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
        self.next.map(Map::Probe)?;
        self.next.pointwise_scale(&factors.scaling.columns)?;
        // The residual against zero is a product, and needs no library.
        let Self { system, best: b, next: x, residual, sizes } = self;
        b.fill(T::zero())?;
        measure([x, residual], &system.a, None, b, factors.scaling.sides(false), sizes)?;
        swap(b, residual);
        inverse.apply(x, b)?;
        Ok(measure([x, residual], &system.a, None, b, factors.scaling.sides(false), sizes)?.backward_error)
    }
}

fn begin<T: Real>(solver: &Unchecked<T>, b: &Vector<T>) -> Result<Refinement> {
    let norm = b.norm2()?;
    if !norm.is_finite() {
        b.check_finite("b")?;
        return Err(Error::Overflow { what: "the norm of b" });
    }
    Ok(Refinement::new(solver.factors, solver.transposed, norm))
}

fn measure<T: Real>(
    out: [&mut Vector<T>; 2],
    a: &CsrMatrix<T>,
    start: Option<&Vector<T>>,
    b: &Vector<T>,
    [rows, columns]: [&Vector<T>; 2],
    scratch: &mut Buffer<f64>,
) -> Result<Sizes> {
    residual::step(out, &Trial { a, start, b, rows, columns }, scratch)
}
