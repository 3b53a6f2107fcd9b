//! The solves that complex numbers add: with the adjoint, and for complex right-hand sides with real factors.

use num_complex::Complex;

use super::factors::Factors;
use crate::control::Report;
use crate::error::Result;
use crate::parts::Parts;
use crate::real::Real;
use crate::scalar::Scalar;
use crate::vector::{MultiVector, Vector};

/// Vectors that the first such solve allocates, and later ones use again.
#[derive(Default)]
pub(super) struct Spare<T: Scalar> {
    conjugate: Option<MultiVector<T>>,
    parts: Option<Parts<T::Real>>,
}

/// `Aᴴ x = b` is `Aᵀ conj(x) = conj(b)`. The first call allocates room for that right-hand side.
impl<T: Scalar> Factors<T> {
    /// [`solve`](Self::solve) for `Aᴴ x = b`, with the conjugate transpose.
    #[inline(never)]
    pub fn solve_adjoint(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<Report> {
        self.check_columns(x, b, 1)?;
        let report = self.with_conjugate(b, 1, |own, b| own.solve_transpose(x, &b.values))?;
        x.conjugate().and(Ok(report))
    }

    /// [`apply`](Self::apply) for `x = A⁻ᴴ b`.
    #[inline(never)]
    pub fn apply_adjoint(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<()> {
        self.check_columns(x, b, 1)?;
        self.with_conjugate(b, 1, |own, b| own.apply_transpose(x, &b.values))?;
        x.conjugate()
    }

    /// [`solve_many`](Self::solve_many) for `Aᴴ X = B`.
    #[inline(never)]
    pub fn solve_many_adjoint(&mut self, x: &mut MultiVector<T>, b: &MultiVector<T>) -> Result<Vec<Report>> {
        let columns = self.check_shapes(x, b)?;
        let reports = self.with_conjugate(&b.values, columns, |own, b| own.solve_many_transpose(x, b))?;
        x.values.conjugate().and(Ok(reports))
    }

    /// [`apply_many`](Self::apply_many) for `X = A⁻ᴴ B`.
    #[inline(never)]
    pub fn apply_many_adjoint(&mut self, x: &mut MultiVector<T>, b: &MultiVector<T>) -> Result<()> {
        let columns = self.check_shapes(x, b)?;
        self.with_conjugate(&b.values, columns, |own, b| own.apply_many_transpose(x, b))?;
        x.values.conjugate()
    }

    fn with_conjugate<R>(
        &mut self,
        b: &Vector<T>,
        columns: usize,
        solve: impl FnOnce(&mut Self, &MultiVector<T>) -> Result<R>,
    ) -> Result<R> {
        let shape = (self.unknowns(), columns);
        let kept = self.spare.conjugate.take().filter(|kept| kept.shape() == shape);
        let mut conjugate = kept.map_or_else(|| MultiVector::zeros(&self.handle, shape), Ok)?;
        let filled = conjugate.values.copy_from(b).and_then(|()| conjugate.values.conjugate());
        let outcome = filled.and_then(|()| solve(self, &conjugate));
        self.spare.conjugate = Some(conjugate);
        outcome
    }
}

/// Real factors solve for the two parts of a complex right-hand side in turn. The first call allocates four vectors.
impl<T: Real> Factors<T>
where
    Complex<T>: Scalar<Real = T>,
{
    /// [`solve`](Self::solve) for a complex `b`. The history is that of the larger part.
    pub fn solve_complex(&mut self, x: &mut Vector<Complex<T>>, b: &Vector<Complex<T>>) -> Result<Report> {
        self.solve_parts(x, b, false)
    }

    /// The same for `Aᵀ x = b`.
    pub fn solve_complex_transpose(
        &mut self,
        x: &mut Vector<Complex<T>>,
        b: &Vector<Complex<T>>,
    ) -> Result<Report> {
        self.solve_parts(x, b, true)
    }

    /// [`apply`](Self::apply) for a complex `b`.
    pub fn apply_complex(&mut self, x: &mut Vector<Complex<T>>, b: &Vector<Complex<T>>) -> Result<()> {
        self.apply_parts(x, b, false)
    }

    /// The same for `x = A⁻ᵀ b`.
    pub fn apply_complex_transpose(
        &mut self,
        x: &mut Vector<Complex<T>>,
        b: &Vector<Complex<T>>,
    ) -> Result<()> {
        self.apply_parts(x, b, true)
    }

    #[inline(never)]
    pub(super) fn solve_parts(
        &mut self,
        x: &mut Vector<Complex<T>>,
        b: &Vector<Complex<T>>,
        transposed: bool,
    ) -> Result<Report> {
        self.with_parts(|own, parts| {
            let report = parts.solve(x, b, &mut |x, b| own.solve_one(x, b, transposed))?;
            parts.join(x).and(Ok(report))
        })
    }

    #[inline(never)]
    pub(super) fn apply_parts(
        &mut self,
        x: &mut Vector<Complex<T>>,
        b: &Vector<Complex<T>>,
        transposed: bool,
    ) -> Result<()> {
        self.with_parts(|own, parts| parts.apply(x, b, &mut |x, b| own.apply_one(x, b, transposed)))
    }

    fn with_parts<R>(&mut self, work: impl FnOnce(&mut Self, &mut Parts<T>) -> Result<R>) -> Result<R> {
        let mut parts =
            self.spare.parts.take().map_or_else(|| Parts::new(&self.handle, self.unknowns()), Ok)?;
        let outcome = work(self, &mut parts);
        self.spare.parts = Some(parts);
        outcome
    }
}
