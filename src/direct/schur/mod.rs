//! Schur complements. The interior is factored as any matrix is, and the border then passes through its panels.

mod product;
mod split;

use std::fmt;

use split::{Part, Split};

use super::auto::{Chosen, recoverable};
use super::engine::{Bordered, RHS_BLOCK};
use super::factorization::Factorization;
use super::factors::Factors;
use super::options::Options;
use super::refinement::{accurate, largest_error};
use super::residual::{self, SIZES, Trial};
use super::scaling::{Scaling, finite_copy};
use super::system::System;
use crate::amg::AlgebraicMultigrid;
use crate::backend::Buffer;
use crate::control::Report;
use crate::csr::host::symmetry;
use crate::csr::{CsrMatrix, Symmetry};
use crate::error::{Error, ErrorKind, Result};
use crate::method::DirectMethod;
use crate::operator::Operator;
use crate::scalar::Scalar;
use crate::vector::{Map, MultiVector, Vector, Window};

/// Where the factors have no panels, up to so many solves are quicker than factoring once more.
const FEW_COLUMNS: usize = 2 * RHS_BLOCK;

/// What is left of `[A11 A12; A21 A22]` once the first unknowns are eliminated: `S = A22 - A21 A11⁻¹ A12`, from
/// [`SolverDirect::schur`](crate::SolverDirect::schur). Only `A11` must be regular.
///
/// ```
/// use cudirect::{CsrMatrix, Handle, SolverControl, SolverDirect, Vector};
///
/// let handle = Handle::auto()?;
/// let a = CsrMatrix::from_triplets(&handle, (2, 2), &[(0, 0, 4.0), (0, 1, 2.0), (1, 0, 2.0), (1, 1, 3.0)])?;
/// let mut schur = SolverDirect::new(&handle, SolverControl::default(), "Cholesky").schur(&a, &[1])?;
/// assert_eq!(schur.matrix().values().to_vec()?, [2.0]);
///
/// let b = Vector::from_slice(&handle, &[6.0, 5.0])?;
/// let (mut kept, mut x) = (Vector::zeros(&handle, 1)?, Vector::zeros(&handle, 2)?);
/// schur.condense(&mut kept, &b)?;
/// kept.scale(1.0 / 2.0)?;
/// schur.expand(&mut x, &kept, &b)?;
/// assert_eq!(x.to_vec()?, [1.0, 1.0]);
/// # Ok::<(), cudirect::Error>(())
/// ```
pub struct SchurComplement<T: Scalar = f64> {
    options: Options,
    split: Split,
    whole: System<T>,
    /// Scales of the whole matrix, so that a check weighs all its columns alike.
    scaling: Scaling<T>,
    /// `A11`, with the places of its entries in the whole.
    block: (CsrMatrix<T>, Buffer<u32>),
    interior: Factors<T>,
    matrix: MultiVector<T>,
    /// False after a failed `refactor`.
    valid: bool,
}

impl<T: Scalar> SchurComplement<T> {
    pub(super) fn new(options: &Options, a: &CsrMatrix<T>, indices: &[usize]) -> Result<Self> {
        let _span = tracing::info_span!("Schur complement").entered();
        options.check(a)?;
        a.pattern.require_on_host("the analysis", [64, 32])?;
        let (handle, kept) = (&options.handle, indices.len());
        let (split, bytes) = (Split::new(handle, a.shape().0, indices)?, super::dense_lu::bytes::<T>(kept));
        options.budget().require("the dense complement", bytes)?;
        let whole = System::new(a, options)?;
        let mut scaling =
            Scaling::new(&Options::new(handle, options.control, DirectMethod::Lu.name()), &whole.a)?;
        check_whole(options, &whole.a, &mut scaling)?;
        let mut block = split.interior_of(&whole.a)?;
        block.0.gather_values(whole.a.values(), Some(&block.1))?;
        let interior = Factors::new(
            &split.interior_options(options, bytes as usize)?,
            &AlgebraicMultigrid::new(),
            &block.0,
            None,
        );
        let (interior, matrix) =
            (interior.map_err(|error| split.of_interior(error))?, MultiVector::zeros(handle, (kept, kept))?);
        let mut schur =
            Self { options: options.clone(), split, whole, scaling, block, interior, matrix, valid: true };
        schur.form().and(Ok(schur))
    }

    /// Forms the complement of new values on the same pattern, without a new analysis.
    ///
    /// Another pattern is refused and changes nothing. After any other error, the complement is NaN and solves are
    /// refused until a `refactor` succeeds.
    #[inline(never)]
    pub fn refactor(&mut self, a: &CsrMatrix<T>) -> Result<()> {
        let _span = tracing::info_span!("Schur complement").entered();
        self.options.handle.check_same("the matrix", a.handle())?;
        if !self.whole.fits(a)? {
            return Err(Error::PatternMismatch);
        }
        let mut renew = || {
            self.whole.copy_values(a)?;
            check_whole(&self.options, &self.whole.a, &mut self.scaling)?;
            self.block.0.gather_values(self.whole.a.values(), Some(&self.block.1))?;
            self.interior.refactor(&self.block.0).map_err(|error| self.split.of_interior(error))?;
            self.form()
        };
        let outcome = renew();
        (self.valid, self.interior.valid) = (outcome.is_ok(), outcome.is_ok());
        outcome.or_else(|error| self.matrix.values.fill(T::of(f64::NAN)).and(Err(error)))
    }

    /// `S`, with its rows and columns in the order of the indices.
    pub fn matrix(&self) -> &MultiVector<T> {
        &self.matrix
    }

    /// The factors of `A11`, whose inertia and determinant are what `A` has beyond those of `S`.
    pub fn interior(&self) -> &Factors<T> {
        &self.interior
    }

    /// The right-hand side for `S`: `condensed = b2 - A21 A11⁻¹ b1`, for a `b` of the whole system. The report is that
    /// of the checked solve with `A11`. An error leaves `condensed` as it was.
    #[inline(never)]
    pub fn condense(&mut self, condensed: &mut Vector<T>, b: &Vector<T>) -> Result<Report> {
        condensed.check("the condensed vector", &self.options.handle, self.split.border())?;
        let mut x = self.whole_vector(b)?;
        let report = self.complete(&mut x, &Vector::zeros(b.handle(), condensed.len())?, b)?;
        let residual = self.residual(&x, b)?;
        if !residual.norm_inf()?.is_finite() {
            return Err(Error::Overflow { what: "the condensed vector" });
        }
        self.split.take(Part::Border, &residual, condensed, 0).and(Ok(report))
    }

    /// The whole solution `x`, given its entries at the indices: the others are `A11⁻¹ (b1 - A12 kept)`. The report is
    /// that of the checked solve with `A11`. An error leaves `x` as it was.
    #[inline(never)]
    pub fn expand(&mut self, x: &mut Vector<T>, kept: &Vector<T>, b: &Vector<T>) -> Result<Report> {
        x.check("x", &self.options.handle, self.split.rows.len())?;
        kept.check("the kept part of x", &self.options.handle, self.split.border())?;
        kept.check_finite("the kept part of x")?;
        let mut whole = self.whole_vector(b)?;
        let report = self.complete(&mut whole, kept, b)?;
        x.copy_from(&whole).and(Ok(report))
    }

    /// Zeros like `b`, once that is checked.
    fn whole_vector(&self, b: &Vector<T>) -> Result<Vector<T>> {
        b.check("b", &self.options.handle, self.split.rows.len())?;
        b.check_finite("b")?;
        if self.valid { Vector::zeros(b.handle(), b.len()) } else { Err(Error::NotFactored) }
    }

    fn residual(&self, x: &Vector<T>, b: &Vector<T>) -> Result<Vector<T>> {
        let mut residual = Vector::zeros(b.handle(), b.len())?;
        self.whole.a.residual(&mut residual, x, b).and(Ok(residual))
    }

    /// Sets `x` to the vector with these entries on the border that satisfies the interior's equations.
    fn complete(&mut self, x: &mut Vector<T>, border: &Vector<T>, b: &Vector<T>) -> Result<Report> {
        let (interior, mut parts) = (self.split.interior, Vector::zeros(b.handle(), b.len())?);
        parts.copy_window(border, Window { to: interior, ..Window::whole(border.len()) })?;
        self.split.join(x, &parts)?;
        let mut rest = Vector::zeros(b.handle(), interior)?;
        self.split.take(Part::Interior, &self.residual(x, b)?, &mut rest, 0)?;
        let report = self.interior.solve(&mut *parts.part_mut(0..interior)?, &rest);
        let report = report.map_err(|error| self.split.of_interior(error))?;
        self.split.join(x, &parts).and(Ok(report))
    }

    fn form(&mut self) -> Result<()> {
        if self.matrix.values.is_empty() || self.through_panels()? && self.is_accurate()? {
            return Ok(());
        }
        self.by_solves()?;
        match self.matrix.values.norm_inf()?.is_finite() {
            true => Ok(()),
            false => Err(Error::Overflow { what: "the Schur complement" }),
        }
    }

    /// Returns whether there were any.
    fn through_panels(&mut self) -> Result<bool> {
        let Self { split, whole, scaling, interior, matrix, .. } = self;
        let Chosen::Direct(own) = &mut interior.chosen else { return Ok(false) };
        let mut other = None;
        let factors: &mut Factorization<T> = match own.scaled.engine.has_panels() {
            true => own,
            false if split.border() <= FEW_COLUMNS || split.interior == 0 => return Ok(false),
            false => match own.with_panels(own.method().properties().symmetric, false) {
                Ok(factors) => other.insert(factors),
                Err(error) => return recoverable(error).and(Ok(false)),
            },
        };
        let symmetry =
            if factors.scaled.scaling.hermitian { Symmetry::Hermitian } else { Symmetry::Symmetric };
        let is_mirrored =
            factors.method().properties().symmetric && scaling.has_symmetry(&whole.a, symmetry)?;
        let (held, Factorization { options, scaled, .. }) = (factors.scaled.held, factors);
        let room = |bytes| options.budget().require_beside("the factor and the border's fronts", held, bytes);
        let bordered = Bordered { a: &whole.a, numbers: &split.numbers, is_mirrored };
        match scaled.engine.complement(&scaled.scaling, bordered, &mut matrix.values, &room) {
            // Solves need no room beside a few vectors.
            Err(error) if error.kind() == ErrorKind::Memory => Ok(false),
            outcome => outcome.and(Ok(true)),
        }
    }

    /// Completes a border without a pattern by a checked solve. The whole matrix must then map that vector to `S` times
    /// the border, row by row to within half the digits of the row's terms.
    fn is_accurate(&mut self) -> Result<bool> {
        let (handle, order, kept) = (self.options.handle.clone(), self.split.rows.len(), self.split.border());
        let (mut x, mut b) = (Vector::zeros(&handle, order)?, Vector::zeros(&handle, order)?);
        let mut start = [x.try_clone()?, x.try_clone()?];
        start.iter_mut().try_for_each(|scales| scales.fill(T::one()))?;
        self.scaling.balance(
            &self.whole.a,
            Some(&start),
            self.options.method()?.properties().symmetric,
            true,
        )?;
        let ([mut parts, mut residual], mut border) = (start, Vector::zeros(&handle, kept)?);
        x.map(Map::Probe)?;
        x.pointwise_scale(&self.scaling.columns)?;
        self.split.take(Part::Border, &x, &mut border, 0)?;
        if let Err(error) = self.complete(&mut x, &border, &b).and_then(|report| largest_error(&[report])) {
            return recoverable(error).and(Ok(false));
        }
        parts.fill(T::zero())?;
        product::multiply(&mut *parts.part_mut(order - kept..order)?, &self.matrix.values, &border)?;
        self.split.join(&mut b, &parts)?;
        let trial = Trial {
            a: &self.whole.a,
            start: None,
            column: 0,
            b: &b,
            column_of_b: 0,
            scales: self.scaling.sides(false),
        };
        let mut sizes = Buffer::zeros(handle.context(), SIZES)?;
        residual::step([&mut x, &mut residual], &trial, &mut sizes, 0)?;
        Ok(residual::read(&sizes)?[0].floored_backward_error <= accurate::<T>())
    }

    /// Column j of `S` is the border's part of `A x`, for the `x` that completes the unit vector j.
    fn by_solves(&mut self) -> Result<()> {
        let Self { options: Options { handle, .. }, split, whole, interior, matrix, .. } = self;
        let (order, kept) = (split.rows.len(), split.border());
        let [mut parts, mut x, mut product] =
            [Vector::zeros(handle, order)?, Vector::zeros(handle, order)?, Vector::zeros(handle, order)?];
        // The product with the vector that has minus these entries inside, and the unit vector on the border.
        let mut multiply = |inside: &MultiVector<T>, k: usize, unit: usize, part, out: &mut Vector<T>, to| {
            parts.fill(T::zero())?;
            parts.copy_window(
                &inside.values,
                Window { from: k * split.interior, scale: -1.0, ..Window::whole(split.interior) },
            )?;
            parts.buffer.upload_at(split.interior + unit, &[T::one()])?;
            split.join(&mut x, &parts)?;
            whole.a.apply(&mut product, &x)?;
            split.take(part, &product, out, to)
        };
        for first in (0..kept).step_by(RHS_BLOCK) {
            let shape = (split.interior, RHS_BLOCK.min(kept - first));
            let (mut inside, mut coupling) =
                (MultiVector::zeros(handle, shape)?, MultiVector::zeros(handle, shape)?);
            (0..shape.1).try_for_each(|k| {
                multiply(&inside, k, first + k, Part::Interior, &mut coupling.values, k * shape.0)
            })?;
            interior
                .solve_many(&mut inside, &coupling)
                .and_then(|reports| largest_error(&reports))
                .map_err(|error| split.of_interior(error))?;
            (0..shape.1).try_for_each(|k| {
                multiply(&inside, k, first + k, Part::Border, &mut matrix.values, (first + k) * kept)
            })?;
        }
        Ok(())
    }
}

/// The refusals that the interior cannot give for the border. The scales are scratch.
fn check_whole<T: Scalar>(options: &Options, a: &CsrMatrix<T>, scaling: &mut Scaling<T>) -> Result<()> {
    a.check_finite()?;
    let must_be_hermitian = options.symmetry()? == Some(Symmetry::Hermitian)
        && (T::IS_COMPLEX || options.method()?.properties().definite);
    if !(must_be_hermitian || options.method()?.properties().symmetric)
        || scaling.has_symmetry(a, Symmetry::Hermitian)?
    {
        Ok(())
    } else if must_be_hermitian {
        symmetry::check(&finite_copy(a)?)
    } else if scaling.has_symmetry(a, Symmetry::Symmetric)? {
        Ok(())
    } else {
        symmetry::find(&finite_copy(a)?).map(drop)
    }
}

impl<T: Scalar> fmt::Debug for SchurComplement<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("SchurComplement")
            .field("kept", &self.split.border())
            .field("interior", &self.interior)
            .finish_non_exhaustive()
    }
}
