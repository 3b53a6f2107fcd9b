//! A few members that stand for the batch when its pivots are planned.

use crate::backend::NONE;
use crate::csr::host::{HostMatrix, symmetry};
use crate::error::Result;
use crate::scalar::Scalar;
use crate::vector::{CONJUGATED, MultiVector};

/// A median of so many is not moved by a few odd members.
const MEMBERS: usize = 15;

pub(super) struct Sample {
    /// The median magnitude of each stored value.
    pub(super) sizes: Vec<f64>,
    /// Whether most are symmetric or Hermitian.
    pub(super) is_symmetric: bool,
}

impl Sample {
    /// `places` is the members' pattern, with the place of each entry in a column of `values`.
    pub(super) fn new<T: Scalar>(places: &HostMatrix<u32>, values: &MultiVector<T>) -> Result<Self> {
        let ((stored, count), mut members) = (values.shape(), Vec::new());
        for index in 0..MEMBERS.min(count) {
            members.push(values.column(index * count / MEMBERS.min(count))?.to_vec()?);
        }
        members.retain(|member| member.iter().all(|value| value.is_finite()));
        let median = |place: usize| {
            let mut sizes = Vec::from_iter(members.iter().map(|member| member[place].magnitude()));
            sizes.sort_by(f64::total_cmp);
            sizes.get(sizes.len() / 2).copied().unwrap_or(1.0)
        };
        let is_symmetric = |member: &&Vec<T>| symmetry::find(&places.map(|&place| at(member, place))).is_ok();
        Ok(Self {
            sizes: (0..stored).map(median).collect(),
            is_symmetric: 2 * members.iter().filter(is_symmetric).count() > members.len(),
        })
    }
}

/// The entry at a place, which may be `NONE` or `CONJUGATED`.
pub(super) fn at<T: Scalar>(values: &[T], place: u32) -> T {
    match place {
        NONE => T::zero(),
        _ => values[(place % CONJUGATED) as usize].conjugate_if(place >= CONJUGATED),
    }
}
