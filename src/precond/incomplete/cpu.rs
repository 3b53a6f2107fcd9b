use std::ops::Range;

use super::{Pivots, ROUNDINGS, check_factors};
use crate::csr::CsrMatrix;
use crate::error::Result;
use crate::scalar::Scalar;

/// `L` without its unit diagonal and `U`, in the places of the matrix.
pub(super) struct Factors<T: Scalar> {
    both: CsrMatrix<T>,
    /// Where each row has its diagonal entry.
    diagonal: Vec<u32>,
}

impl<T: Scalar> Factors<T> {
    pub(super) fn new(a: &CsrMatrix<T>, pivots: Pivots) -> Result<Self> {
        let (offsets, columns) = (a.pattern.offsets.host(), a.pattern.indices.host());
        let entries = |row: usize| offsets[row] as usize..offsets[row + 1] as usize;
        let find = |row: usize| {
            columns[entries(row)].binary_search(&(row as u32)).map(|at| offsets[row] + at as u32)
        };
        let diagonal: Vec<u32> = (0..a.shape().0)
            .map(|row| find(row).map_err(|_| pivots.error(row, 0.0)))
            .collect::<Result<_>>()?;

        let mut both = a.try_clone()?;
        let values = both.values_as_mut_slice().expect("on the CPU");
        // For each column, its latest entry, which counts if it lies in the current row.
        let mut place = vec![usize::MAX; diagonal.len()];
        for (row, &middle) in diagonal.iter().enumerate() {
            let (own, middle) = (entries(row), middle as usize);
            own.clone().for_each(|entry| place[columns[entry] as usize] = entry);
            let least = ROUNDINGS * T::EPSILON * values[middle].magnitude();
            for entry in own.start..middle {
                let above = columns[entry] as usize;
                let factor = values[entry].over(values[diagonal[above] as usize]);
                values[entry] = factor;
                let others = diagonal[above] as usize + 1..entries(above).end;
                let mut subtract = |target: usize, other: usize| {
                    let product = factor * values[other];
                    values[target] -= product;
                };
                // Walking a dense row for each of the short ones below it would take quadratic time.
                if others.len() > 8 * (own.end - entry) {
                    for target in entry + 1..own.end {
                        if let Ok(at) = columns[others.clone()].binary_search(&columns[target]) {
                            subtract(target, others.start + at);
                        }
                    }
                } else {
                    let pairs = others.map(|other| (place[columns[other] as usize], other));
                    pairs
                        .filter(|(target, _)| own.contains(target))
                        .for_each(|(target, other)| subtract(target, other));
                }
            }
            let pivot = values[middle];
            if !pivot.is_finite()
                || (if pivots == Pivots::Positive { pivot.real_part() } else { pivot.magnitude() }) <= least
            {
                return Err(pivots.error(row, pivot));
            }
        }
        check_factors(both.values())?;
        Ok(Self { both, diagonal })
    }

    pub(super) fn solve(&self, z: &mut [T], r: &[T]) {
        let (pattern, values) = (&self.both.pattern, self.both.values().buffer.host());
        let (offsets, columns) = (pattern.offsets.host(), pattern.indices.host());
        let known = |z: &[T], entries: Range<usize>| {
            let terms = values[entries.clone()].iter().zip(&columns[entries]);
            terms.fold(T::zero(), |sum, (&value, &column)| sum + value * z[column as usize])
        };
        for (row, &middle) in self.diagonal.iter().enumerate() {
            z[row] = r[row] - known(z, offsets[row] as usize..middle as usize);
        }
        for (row, &middle) in self.diagonal.iter().enumerate().rev() {
            z[row] = (z[row] - known(z, middle as usize + 1..offsets[row + 1] as usize))
                .over(values[middle as usize]);
        }
    }
}
