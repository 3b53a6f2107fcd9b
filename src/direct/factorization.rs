//! A matrix factored by one method, with the checked solve around it.

use super::anchored::Anchored;
use super::dense_lu;
use super::engine::{Determinant, RHS_BLOCK, Size};
use super::inertia::Inertia;
use super::inverse::Inverse;
use super::options::Options;
use super::ordering::Orderer;
use super::refine::Refiner;
use super::refinement::Refinement;
use super::residual::SIZES;
use super::scaled::{SECOND_OPINION, ScaledFactors, Source};
use super::symbolic::{Matched, Symbolic};
use super::system::{self, HostPattern, System};
use super::unchecked::Unchecked;
use crate::backend::Buffer;
use crate::control::Report;
use crate::csr::{CsrMatrix, host};
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::method::DirectMethod;
use crate::operator::Operator;
use crate::scalar::Scalar;
use crate::vector::{MultiVector, Vector};

/// What makes the corrections of a refinement.
#[derive(Clone, Copy, PartialEq)]
enum Effort {
    /// The explicit inverse, where there is one.
    Inverse,
    Factors,
    Gmres,
}

/// Refines some columns.
type Refine<'a, T> = &'a mut dyn FnMut(&mut Refiner<T>, Unchecked<T>) -> Result<Vec<Refinement>>;

/// Its callers check the sizes of the vectors, and that the last `refactor` has succeeded.
pub(super) struct Factorization<T: Scalar> {
    pub(super) options: Options,
    pub(super) scaled: ScaledFactors<T>,
    /// Its room is kept even while it is too inaccurate to use, so that `refactor` need not allocate.
    inverse: Option<Inverse<T>>,
    inverse_is_accurate: bool,
    pub(super) refiner: Refiner<T>,
    pub(super) anchored: Option<Anchored<T>>,
    /// With a null space: the part of `b` in the range of the matrix, which a checked solve takes for `b`.
    compatible: Option<Vector<T>>,
}

impl<T: Scalar> Factorization<T> {
    /// `known` is an analysis of the pattern. Without one, a multifrontal method orders by `orderer`.
    pub(super) fn new(
        options: &Options,
        orderer: &Orderer,
        a: &CsrMatrix<T>,
        known: Option<&Symbolic>,
    ) -> Result<Self> {
        let _span = tracing::info_span!("factor").entered();
        let properties = options.check(a)?.properties();
        let mut refiner = Refiner::new(System::new(a, options)?)?;
        let anchored = Anchored::new(a, &mut refiner.system.a)?;
        let held = refiner.system.held_bytes(!properties.symmetric);
        let (whole, mut scratch) = refiner.lend();
        // A null space that was declared after the analysis may have added to the diagonal.
        let known =
            known.filter(|known| known.matched.as_ref().is_none_or(|matched| matched.entries == whole.nnz()));
        let analyse = || match properties.definite {
            true => analyse(options, orderer, a, false),
            false => analyse_copy(options, orderer, a, (whole, held), false),
        };
        let scaled =
            ScaledFactors::new(options, whole, Source { orderer, known, analyse: &analyse }, &mut scratch)?;
        let (options, inverse) = (options.clone(), room_for_inverse(options, &scaled)?);
        let mut factors = Self {
            options,
            scaled,
            inverse,
            inverse_is_accurate: false,
            refiner,
            anchored,
            compatible: None,
        };
        factors.complete(a)?;
        Ok(factors)
    }

    pub(super) fn fits(&self, a: &CsrMatrix<T>) -> Result<bool> {
        self.refiner.system.fits(a)
    }

    /// For a matrix that `fits` has accepted.
    pub(super) fn refactor(&mut self, a: &CsrMatrix<T>) -> Result<()> {
        self.inverse_is_accurate = false;
        self.refiner.system.copy_values(a)?;
        self.anchored = Anchored::new(a, &mut self.refiner.system.a)?;
        let (whole, mut scratch) = self.refiner.lend();
        self.scaled.refactor(whole, &mut scratch)?;
        self.complete(a)
    }

    pub(super) fn solve(&mut self, x: &mut Vector<T>, b: &Vector<T>, transposed: bool) -> Result<Report> {
        let (part, compatible) = (self.split(b, transposed)?, self.compatible.take());
        let b = compatible.as_ref().unwrap_or(b);
        let reports =
            self.escalate(transposed, part.as_slice(), &mut |refiner, solver| refiner.run(solver, b));
        self.compatible = compatible;
        let report = reports?.remove(0);
        x.copy_from(&self.refiner.own.best)?;
        Ok(report)
    }

    pub(super) fn solve_many(
        &mut self,
        x: &mut MultiVector<T>,
        b: &MultiVector<T>,
        transposed: bool,
    ) -> Result<Vec<Report>> {
        let (mut answers, mut reports) = (MultiVector::zeros(&self.options.handle, b.shape())?, Vec::new());
        let (compatible, parts) = self.split_many(b, transposed)?;
        let (b, columns) = (compatible.as_ref().unwrap_or(b), b.shape().1);
        for first in (0..columns).step_by(RHS_BLOCK) {
            let (block, parts) =
                (first..columns.min(first + RHS_BLOCK), parts.get(first..).unwrap_or_default());
            reports.extend(self.escalate(transposed, parts, &mut |refiner, solver| {
                refiner.run_many(solver, &mut answers, b, block.clone())
            })?);
        }
        x.values.copy_from(&answers.values)?;
        Ok(reports)
    }

    /// The unchecked solve, for each column.
    pub(super) fn apply(&mut self, x: &mut Vector<T>, b: &Vector<T>, transposed: bool) -> Result<()> {
        self.parts(Effort::Inverse, transposed).1.apply(x, b)
    }

    pub(super) fn size(&self) -> Size {
        self.scaled.size
    }

    pub(super) fn inertia(&self) -> Option<Inertia> {
        let (zero, anchors) =
            self.anchored.as_ref().map_or((0, 0), |anchored| (anchored.space.dimension(), anchored.negative));
        let negative = self.scaled.negative?.checked_sub(anchors)?;
        Some(Inertia { positive: self.unknowns().checked_sub(negative + zero)?, negative, zero })
    }

    pub(super) fn log_determinant(&self) -> Result<Determinant> {
        if self.anchored.as_ref().is_some_and(|anchored| anchored.space.dimension() > 0) {
            return Ok(Determinant { log_abs: f64::NEG_INFINITY, sign: 0.0.into() });
        } else if let Some(determinant) = self.scaled.determinant()? {
            return Ok(determinant);
        }
        // faer hides the pivots of its sparse LU and QR, so the host factors once more by a method that shows them.
        let options = Options {
            handle: Handle::cpu(),
            explicit_inverse: false,
            triangle: None,
            ..self.options.clone()
        };
        let a = CsrMatrix::from_host(
            &options.handle,
            &self.refiner.system.a.to_host()?.map(|value| T::widen(*value)),
        )?;
        let by = |method, memory_budget| {
            let options =
                Options { memory_budget, single_precision_factor: false, ..options.with_method(method) };
            Factorization::<T::Wide>::new(&options, &Orderer::default(), &a, None)?.log_determinant()
        };
        by(DirectMethod::Lu, options.memory_budget)
            .or_else(|error| by(DirectMethod::LuDense, Some(SECOND_OPINION)).or(Err(error)))
    }

    pub(super) fn unknowns(&self) -> usize {
        self.refiner.own.best.len()
    }

    pub(super) fn method(&self) -> DirectMethod {
        self.scaled.method
    }

    pub(super) fn uses_explicit_inverse(&self) -> bool {
        self.inverse_is_accurate
    }

    pub(super) fn capturable(&self) -> bool {
        self.scaled.engine.capturable()
    }

    /// A copy of what was factored, with both triangles and its null space.
    pub(super) fn matrix(&self) -> Result<CsrMatrix<T>> {
        self.refiner.system.a.with_null_space(self.anchored.as_ref().map(|anchored| anchored.space.clone()))
    }

    /// Other factors of the same matrix, which have panels: those of `LDLT` if `symmetric`, and else of `LU`. With
    /// `padded`, their pattern includes that of `A + Aᵀ + I`.
    pub(super) fn with_panels(&self, symmetric: bool, padded: bool) -> Result<Self> {
        let (a, handle, is_definite) =
            (&self.refiner.system.a, &self.options.handle, self.method().properties().definite);
        let options = self.options.with_method(if symmetric { DirectMethod::Ldlt } else { DirectMethod::Lu });
        let signs = is_definite.then(|| vec![1; self.unknowns()].into()).or(options.signs.clone());
        let options = Options {
            signs: signs.filter(|_| symmetric),
            memory_budget: options
                .memory_budget
                .map(|budget| budget.saturating_sub(self.scaled.held as usize)),
            triangle: None,
            single_precision_factor: false,
            explicit_inverse: false,
            ..options
        };
        if !padded {
            return Self::new(&options, &Orderer::default(), a, None);
        }
        let places = host::with_mirrors(&system::places::<T>(&a.pattern, &options)?)?.map(|both| both[0]);
        let mut copy = CsrMatrix::zeros_like(handle, &places)?;
        copy.gather_values(a.values(), Some(&Buffer::from_slice(handle.context(), places.data())?))?;
        Self::new(&options, &Orderer::default(), &copy, None)
    }

    /// Forms the inverse of what was factored, and takes the anchors out of the copy of `a`.
    fn complete(&mut self, a: &CsrMatrix<T>) -> Result<()> {
        if let Some(inverse) = &mut self.inverse {
            inverse.compute(&mut self.scaled)?;
            // It may lose a quarter of the digits that triangular solves keep.
            self.inverse_is_accurate = self.refiner.probe(&self.scaled, inverse)? <= T::EPSILON.powf(0.75);
        }
        self.compatible = self.anchored.as_ref().map(|_| self.refiner.own.best.try_clone()).transpose()?;
        if self.anchored.is_some() {
            self.refiner.system.copy_values(a)?;
        }
        Ok(())
    }

    /// With a null space: keeps the compatible part of `b`, and returns the share of the rest.
    fn split(&mut self, b: &Vector<T>, transposed: bool) -> Result<Option<f64>> {
        let anchored = self.anchored.as_mut().zip(self.compatible.as_mut());
        let tolerance = self.options.control.tolerance();
        let row_sizes = |sizes: &mut Vector<T>| self.refiner.system.matrix(transposed)?.row_sizes(sizes);
        anchored
            .map(|(anchored, compatible)| {
                anchored.projector(transposed).split(compatible, b, tolerance, &row_sizes)
            })
            .transpose()
    }

    /// Refines with more and more effort until every column passes. `parts` are those that `split` has given.
    fn escalate(&mut self, transposed: bool, parts: &[f64], refine: Refine<T>) -> Result<Vec<Report>> {
        let mut run = |own: &mut Self, effort| {
            let (refiner, solver) = own.parts(effort, transposed);
            refine(refiner, solver)
        };
        let control = self.options.control;
        let verdicts = |found: &[Refinement]| -> Result<Vec<Report>> {
            found
                .iter()
                .enumerate()
                .map(|(k, refined)| refined.verdict::<T>(&control, parts.get(k).copied()))
                .collect()
        };
        let mut found = run(self, Effort::Inverse)?;
        if !transposed && found.iter().any(|refined| self.needs_the_factors(refined)) {
            found = run(self, Effort::Factors)?;
        }
        verdicts(&found).or_else(|refusal| match self.method().properties().pivots_statically() {
            true => run(self, Effort::Gmres).and_then(|found| verdicts(&found)).or(Err(refusal)),
            false => Err(refusal),
        })
    }

    fn split_many(
        &mut self,
        b: &MultiVector<T>,
        transposed: bool,
    ) -> Result<(Option<MultiVector<T>>, Vec<f64>)> {
        if self.anchored.is_none() {
            return Ok((None, Vec::new()));
        }
        let (handle, mut parts) = (b.values.handle(), Vec::new());
        let (mut all, mut column) =
            (MultiVector::zeros(handle, b.shape())?, Vector::zeros(handle, self.unknowns())?);
        for index in 0..b.shape().1 {
            b.get_column(index, &mut column)?;
            parts.extend(self.split(&column, transposed)?);
            all.set_column(index, self.compatible.as_ref().unwrap_or(&column))?;
        }
        Ok((Some(all), parts))
    }

    fn parts(&mut self, effort: Effort, transposed: bool) -> (&mut Refiner<T>, Unchecked<'_, T>) {
        let inverse = self
            .inverse
            .as_ref()
            .filter(|_| effort == Effort::Inverse && self.inverse_is_accurate && !transposed);
        let (factors, anchored, by_gmres) =
            (&mut self.scaled, self.anchored.as_mut(), effort == Effort::Gmres);
        (&mut self.refiner, Unchecked { factors, inverse, anchored, transposed, by_gmres })
    }

    /// Whether this answer came from the inverse, and triangular solves may do better.
    fn needs_the_factors(&self, refined: &Refinement) -> bool {
        self.inverse_is_accurate && !(refined.is_at_rounding_level::<T>() && refined.is_accurate::<T>())
    }
}

/// The analysis of a multifrontal method, for the matrix as the user gives it. With `needs_both`, a pattern that is one
/// triangle is refused.
pub(super) fn analyse<T: Scalar>(
    options: &Options,
    orderer: &Orderer,
    a: &CsrMatrix<T>,
    needs_both: bool,
) -> Result<Symbolic> {
    let properties = options.method()?.properties();
    if properties.definite {
        let pattern = HostPattern::of(a, false)?;
        needs_both.then(|| pattern.check_both_triangles()).transpose()?;
        return Symbolic::definite(options, orderer, a, pattern, vector_bytes(a, 0));
    }
    let mut system = System::new(a, options)?;
    a.null_space().map(|space| system.a.anchor(space)).transpose()?;
    analyse_copy(options, orderer, a, (&system.a, system.held_bytes(!properties.symmetric)), needs_both)
}

/// The same for a method that pivots, given the solver's `copy` of `a` and the bytes that it holds.
fn analyse_copy<T: Scalar>(
    options: &Options,
    orderer: &Orderer,
    a: &CsrMatrix<T>,
    (copy, held): (&CsrMatrix<T>, u128),
    needs_both: bool,
) -> Result<Symbolic> {
    let pattern = HostPattern::of(copy, true)?;
    needs_both.then(|| pattern.check_both_triangles()).transpose()?;
    let matched = Matched::new(options, copy, &pattern, false)?;
    // The ladder keeps the two scales of the matching.
    Symbolic::pivoted::<T>(options, orderer, pattern, matched, held + vector_bytes(a, 2))
}

/// The refiner's three vectors and its sizes, the two of the scaling, three for a null space, and so many `more`.
fn vector_bytes<T: Scalar>(a: &CsrMatrix<T>, more: u128) -> u128 {
    let vectors = more + if a.null_space().is_some() { 8 } else { 5 };
    vectors * a.shape().0 as u128 * size_of::<T>() as u128 + 16 * SIZES as u128
}

fn room_for_inverse<T: Scalar>(options: &Options, scaled: &ScaledFactors<T>) -> Result<Option<Inverse<T>>> {
    let order = scaled.scaling.rows.len();
    let pays = (1..=scaled.engine.inverse_pays_up_to()).contains(&order);
    if !(options.explicit_inverse && pays && options.budget().allows(2 * dense_lu::bytes::<T>(order))) {
        return Ok(None);
    }
    let still_room = || scaled.engine.require_room();
    match Inverse::zeros(&options.handle, order).and_then(|inverse| still_room().and(Ok(inverse))) {
        Err(Error::OutOfMemory { .. }) => Ok(None),
        other => other.map(Some),
    }
}
