//! The solver's own copy of the matrix, with both triangles.

use std::sync::Arc;

use super::options::Options;
use crate::backend::{Buffer, NONE};
use crate::csr::host::{self, HostMatrix, symmetry};
use crate::csr::{CsrMatrix, Pattern, Symmetry, Triangle};
use crate::error::{Error, Result};
use crate::operator::Operator;
use crate::scalar::Scalar;
use crate::vector::CONJUGATED;

pub(super) struct System<T: Scalar> {
    pub(super) a: CsrMatrix<T>,
    /// The pattern as the caller gives it.
    given: Arc<Pattern>,
    /// If the copy has another pattern: for each of its entries, the place in the caller's values, as the order of a
    /// `Window` has it.
    sources: Option<Buffer<u32>>,
}

impl<T: Scalar> System<T> {
    pub(super) fn new(a: &CsrMatrix<T>, options: &Options) -> Result<Self> {
        let (handle, given, triangle) = (a.handle(), a.pattern.clone(), options.triangle);
        let singular = a.null_space().is_some();
        if triangle.is_none() && !singular {
            return Ok(Self { a: a.try_clone()?, given, sources: None });
        }
        let mut places = places::<T>(&given, options)?;
        if singular {
            // An empty row is anchored on its diagonal.
            places = host::with_diagonal(&places, NONE)?;
        }
        if triangle.is_none() && places.nnz() == a.nnz() {
            return Ok(Self { a: a.try_clone()?, given, sources: None });
        }
        let sources = Some(Buffer::from_slice(handle.context(), places.data())?);
        let mut system = Self { a: CsrMatrix::zeros_like(handle, &places)?, given, sources };
        system.copy_values(a)?;
        Ok(system)
    }

    /// What `new` allocates, given the entries off the diagonal if `a` is one triangle.
    pub(super) fn bytes(a: &CsrMatrix<T>, mirrored: Option<usize>) -> u128 {
        let entries = (a.nnz() + mirrored.unwrap_or(0)) as u128;
        let indices = mirrored.map_or(0, |_| 2 * entries + a.shape().0 as u128 + 1);
        entries * size_of::<T>() as u128 + 4 * indices
    }

    /// The copy, or its transpose, which is stored on first use after new values.
    pub(super) fn matrix(&self, transposed: bool) -> Result<&CsrMatrix<T>> {
        if transposed { self.a.transpose() } else { Ok(&self.a) }
    }

    /// What it holds, and the transposed pattern that an unsymmetric scaling adds to that.
    pub(super) fn held_bytes(&self, with_transpose: bool) -> u128 {
        let (entries, order) = (self.a.nnz() as u128, self.a.shape().0 as u128);
        let patterns = u128::from(self.sources.is_some()) + u128::from(with_transpose);
        entries * size_of::<T>() as u128 + 4 * patterns * (2 * entries + order + 1)
    }

    /// Whether `a` has the caller's pattern.
    pub(super) fn fits(&self, a: &CsrMatrix<T>) -> Result<bool> {
        self.given.equals(a.handle(), &a.pattern)
    }

    /// Enqueues a copy of the values of a matrix that fits.
    pub(super) fn copy_values(&mut self, a: &CsrMatrix<T>) -> Result<()> {
        self.a.gather_values(a.values(), self.sources.as_ref())
    }
}

/// The matrix with both triangles, whose entries are places in the caller's values, as the order of a `Window` has
/// them.
pub(super) fn places<T: Scalar>(given: &Pattern, options: &Options) -> Result<HostMatrix<u32>> {
    let places = given.download((0..given.indices.len() as u32).collect())?;
    if options.triangle.is_none() {
        return Ok(places);
    }
    check_triangle(options.triangle, &places.proper_indptr(), places.indices())?;
    let conjugates = T::IS_COMPLEX && options.symmetry()? == Some(Symmetry::Hermitian);
    symmetry::from_triangle(&places, |place| if conjugates { place + CONJUGATED } else { place })
}

/// The pattern of a matrix, on the host for its analysis.
pub(super) struct HostPattern {
    offsets: Vec<u32>,
    indices: Vec<u32>,
}

impl HostPattern {
    /// Fails if the host has no room for the whole analysis, which is larger for a method that `pivots`.
    pub(super) fn of<T: Scalar>(a: &CsrMatrix<T>, pivots: bool) -> Result<Self> {
        a.pattern.require_on_host("the analysis", if pivots { [256, 48] } else { [192, 32] })?;
        let own = Self { offsets: a.pattern.offsets.to_vec()?, indices: a.pattern.indices.to_vec()? };
        Ok(own)
    }

    pub(super) fn view(&self) -> cudirect_faer::Pattern<'_> {
        cudirect_faer::Pattern { offsets: &self.offsets, indices: &self.indices }
    }

    /// Fails if a matrix that must be symmetric stores one triangle, which was not declared.
    pub(super) fn check_both_triangles(&self) -> Result<()> {
        let is = |half| check_triangle(Some(half), &self.offsets, &self.indices).is_ok();
        if is(Triangle::Lower) == is(Triangle::Upper) {
            return Ok(());
        }
        Err(Error::InvalidMatrix("it stores one triangle only; declare that with with_triangle".to_owned()))
    }
}

/// Fails with the first entry outside the declared triangle, which must not be dropped silently.
pub(super) fn check_triangle(triangle: Option<Triangle>, offsets: &[u32], indices: &[u32]) -> Result<()> {
    let Some(triangle) = triangle else { return Ok(()) };
    for (row, ends) in (0..).zip(offsets.windows(2)) {
        let columns = &indices[ends[0] as usize..ends[1] as usize];
        let (name, outside) = match triangle {
            Triangle::Lower => ("lower", columns.last().filter(|&&column| column > row)),
            Triangle::Upper => ("upper", columns.first().filter(|&&column| column < row)),
        };
        if let Some(column) = outside {
            return Err(Error::InvalidMatrix(format!(
                "it was declared as its {name} triangle, but stores entry ({row}, {column})"
            )));
        }
    }
    Ok(())
}
