//! Checks symmetry up to rounding, and completes a matrix that stores one triangle.

use super::{HostMatrix, entries, row, transpose};
use crate::error::{Error, Result, check_index};
use crate::scalar::{Number, Scalar};

/// The half in which a symmetric matrix is stored, with its diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Triangle {
    /// No entry lies right of the diagonal.
    Lower,
    /// No entry lies left of the diagonal.
    Upper,
}

/// Assembly sums the two triangles in different orders, which leaves them a few roundings apart.
pub(crate) const ROUNDINGS: f64 = 100.0;

/// How the two triangles of a matrix are related. For real numbers both are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symmetry {
    /// `Aᵀ = A`, as in damped waves and in AC circuits.
    Symmetric,
    /// `Aᴴ = A`.
    Hermitian,
}

impl Symmetry {
    /// The entry opposite this one.
    pub(crate) fn mirror<T: Number>(self, value: T) -> T {
        value.conjugate_if(self == Self::Hermitian)
    }
}

/// `diagonal` is the geometric mean of the two diagonal entries.
pub(crate) fn agree<T: Scalar>(value: T::Wide, mirrored: T::Wide, diagonal: f64) -> bool {
    agree_within(ROUNDINGS * T::EPSILON, value, mirrored, diagonal)
}

pub(crate) fn agree_within<S: Number>(tolerance: f64, value: S, mirrored: S, diagonal: f64) -> bool {
    // An entry that cancelled to nearly nothing has the errors of its larger terms.
    (value - mirrored).magnitude() <= tolerance * value.magnitude().max(mirrored.magnitude()).max(diagonal)
}

/// Fails with the first pair of entries that rounding does not excuse from being Hermitian.
pub(crate) fn check<T: Scalar>(a: &HostMatrix<T>) -> Result<()> {
    let (symmetry, tolerance) = nearly_hermitian::<T>();
    first_breach(a, symmetry, tolerance).map_or(Ok(()), |place| Err(refusal_at(a, place, false)))
}

/// Hermitian symmetry, and the relative tolerance that rounding needs.
pub(crate) fn nearly_hermitian<T: Scalar>() -> (Symmetry, f64) {
    (Symmetry::Hermitian, ROUNDINGS * T::EPSILON)
}

/// The symmetries to try in turn, each with its tolerance. A complex matrix that is exactly symmetric must not pass
/// for Hermitian, however light its damping is.
pub(crate) fn candidates<T: Scalar>() -> impl Iterator<Item = (Symmetry, f64)> {
    let both = |tolerance| [Symmetry::Hermitian, Symmetry::Symmetric].map(|symmetry| (symmetry, tolerance));
    let all = [0.0, ROUNDINGS * T::EPSILON].into_iter().flat_map(both);
    all.filter(|&(symmetry, tolerance)| T::IS_COMPLEX || symmetry == Symmetry::Hermitian && tolerance > 0.0)
}

/// The first of the `candidates` that the matrix has.
pub(crate) fn find<T: Scalar>(a: &HostMatrix<T>) -> Result<Symmetry> {
    let mut latest = (0, 0);
    for (symmetry, tolerance) in candidates::<T>() {
        let Some(place) = first_breach(a, symmetry, tolerance) else { return Ok(symmetry) };
        // The symmetry that holds for longer is the one that was meant.
        latest = if tolerance > 0.0 { latest.max(place) } else { latest };
    }
    Err(refusal_at(a, latest, true))
}

/// For the entry at a place, and the one opposite it.
pub(crate) fn refusal<T: Scalar>(
    (row, column): (usize, usize),
    [value, mirrored]: [T; 2],
    nor_symmetric: bool,
) -> Error {
    match T::IS_COMPLEX {
        true => Error::NotHermitian {
            row,
            column,
            value: value.to_complex(),
            mirrored: mirrored.to_complex(),
            nor_symmetric,
        },
        false => {
            Error::NotSymmetric { row, column, value: value.real_part(), mirrored: mirrored.real_part() }
        }
    }
}

fn refusal_at<T: Scalar>(a: &HostMatrix<T>, (i, j): (usize, usize), nor_symmetric: bool) -> Error {
    refusal((i, j), [at(a, i, j), at(a, j, i)], nor_symmetric)
}

/// The first entry that is further from its mirror image than this relative tolerance allows.
pub(crate) fn first_breach<T: Scalar>(
    a: &HostMatrix<T>,
    symmetry: Symmetry,
    tolerance: f64,
) -> Option<(usize, usize)> {
    let roots: Vec<f64> = (0..a.rows()).map(|i| at(a, i, i).magnitude().sqrt()).collect();
    let passes = |i: usize, j: usize, value: T| {
        agree_within(tolerance, value.widen(), symmetry.mirror(at(a, j, i)).widen(), roots[i] * roots[j])
    };
    entries(a).find(|&(i, j, value)| !passes(i, j, value)).map(|(i, j, _)| (i, j))
}

fn at<T: Scalar>(a: &HostMatrix<T>, i: usize, j: usize) -> T {
    a.get(i, j).copied().unwrap_or_default()
}

/// With the diagonal.
pub(crate) fn lower_triangle<V: Copy>(a: &HostMatrix<V>) -> HostMatrix<V> {
    let (mut offsets, mut kept) = (vec![0], (Vec::new(), Vec::new()));
    for i in 0..a.rows() {
        kept.extend(row(a, i).take_while(|&(j, _)| j <= i).map(|(j, value)| (j as u32, value)));
        offsets.push(kept.0.len() as u32);
    }
    HostMatrix::new(a.shape(), offsets, kept.0, kept.1)
}

/// The matrix with the one triangle that `a` stores, and the `mirror` of each entry in the other.
pub(crate) fn from_triangle<V: Copy + Default>(
    a: &HostMatrix<V>,
    mirror: impl Fn(V) -> V,
) -> Result<HostMatrix<V>> {
    let positions = || entries(a).map(|(i, j, _)| (i, j));
    let mirrored = transpose(a).map(|&value| mirror(value));
    let (lower, upper) = match (positions().find(|(i, j)| i > j), positions().find(|(i, j)| i < j)) {
        (Some((i, j)), Some((k, l))) => {
            return Err(Error::InvalidMatrix(format!(
                "one triangle is expected, but ({i}, {j}) and ({k}, {l}) are both stored"
            )));
        }
        (_, None) => (a, &mirrored),
        (None, _) => (&mirrored, a),
    };
    check_index("the number of entries", (a.nnz() + positions().filter(|(i, j)| i != j).count()) as u128)?;
    let (mut offsets, mut whole) = (vec![0], (Vec::new(), Vec::new()));
    for i in 0..a.rows() {
        let (left, right) = (row(lower, i).filter(|&(j, _)| j < i), row(upper, i).filter(|&(j, _)| j > i));
        let both = left.chain(a.get(i, i).map(|&diagonal| (i, diagonal))).chain(right);
        whole.extend(both.map(|(j, value)| (j as u32, value)));
        offsets.push(whole.0.len() as u32);
    }
    Ok(HostMatrix::new(a.shape(), offsets, whole.0, whole.1))
}
