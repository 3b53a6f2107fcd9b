//! Tells from its products alone that an operator is not symmetric or, if it is complex, not Hermitian, and where.

use std::ops::Range;

use crate::csr::host::symmetry::refusal;
use crate::error::Result;
use crate::operator::Operator;
use crate::scalar::{Number, Scalar};
use crate::vector::{Vector, Window};

/// Fails with two entries that differ, if `uᴴ A v` and `conj(vᴴ A u)` do. Otherwise it takes two products, and leaves
/// `A v` in `work`.
///
/// With vectors from CG itself, this passes what CG never sees, such as identity rows whose residuals are zero.
pub(super) fn check<T: Scalar>(
    a: &dyn Operator<T>,
    [u, v]: [&Vector<T>; 2],
    work: &mut Vector<T>,
) -> Result<()> {
    a.apply(work, u)?;
    let (uau, vau) = (u.dot(work)?, v.dot(work)?);
    a.apply(work, v)?;
    let (uav, vav) = (u.dot(work)?, v.dot(work)?);
    if (uav - vau.conjugate()).magnitude()
        > T::EPSILON.sqrt() * uau.magnitude().sqrt() * vav.magnitude().sqrt()
    {
        let starts = u.handle().starts(u.len())?;
        let (first, order) = (starts[u.handle().rank()], starts[u.handle().ranks()]);
        let product = u.handle().agree(u.try_clone())?;
        Search { a, own: first..first + u.len(), order, product }.name_entries(u, v)?;
    }
    Ok(())
}

struct Search<'a, T: Scalar> {
    a: &'a dyn Operator<T>,
    /// This rank's rows, among so many.
    own: Range<usize>,
    order: usize,
    product: Vector<T>,
}

impl<T: Scalar> Search<'_, T> {
    /// Rounding alone may have raised the suspicion, so only a pair of entries counts as proof.
    fn name_entries(&mut self, u: &Vector<T>, v: &Vector<T>) -> Result<()> {
        let copy = || u.handle().agree(u.try_clone());
        let (mut left, mut right) = (copy()?, copy()?);
        let row = self.bisect(&mut left, u, v)?;
        let column = self.bisect(&mut right, v, &left)?;
        let [value, mirrored] = [self.form(&left, &right)?, self.form(&right, &left)?];
        let diagonal =
            self.form(&left, &left)?.magnitude().sqrt() * self.form(&right, &right)?.magnitude().sqrt();
        // Products by finite differences have errors far above a rounding.
        let tolerance =
            f64::max(1e-6, 1000.0 * T::EPSILON) * value.magnitude().max(mirrored.magnitude()).max(diagonal);
        if (value - mirrored.conjugate()).magnitude() > tolerance {
            return Err(refusal((row, column), [value, mirrored], false));
        }
        Ok(())
    }

    /// Finds an entry of `u` with a large share in `uᴴ A v - conj(vᴴ A u)`, and leaves its unit vector in `part`.
    fn bisect(&mut self, part: &mut Vector<T>, u: &Vector<T>, v: &Vector<T>) -> Result<usize> {
        let (mut rows, mut whole) = (0..self.order, self.form(u, v)? - self.form(v, u)?.conjugate());
        while rows.len() > 1 {
            let middle = rows.start + rows.len() / 2;
            let [from, end] =
                [rows.start, middle].map(|row| row.clamp(self.own.start, self.own.end) - self.own.start);
            part.fill(T::zero())?;
            part.copy_window(u, Window { to: from, from, ..Window::whole(end - from) })?;
            let share = self.form(part, v)? - self.form(v, part)?.conjugate();
            (rows, whole) = match share.magnitude() >= (whole - share).magnitude() {
                true => (rows.start..middle, share),
                false => (middle..rows.end, whole - share),
            };
        }
        part.fill(T::zero())?;
        if self.own.contains(&rows.start) {
            part.buffer.upload_at(rows.start - self.own.start, &[T::one()])?;
        }
        Ok(rows.start)
    }

    /// `uᴴ A v`.
    fn form(&mut self, u: &Vector<T>, v: &Vector<T>) -> Result<T::Wide> {
        self.a.apply(&mut self.product, v)?;
        u.dot(&self.product)
    }
}
