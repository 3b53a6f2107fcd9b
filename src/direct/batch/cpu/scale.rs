//! A member's symmetry and its scales, as scale.cuh finds them.

use super::member::line;
use crate::csr::Symmetry;
use crate::csr::host::symmetry;
use crate::direct::batch::engine::{Pivot, Rule};
use crate::direct::batch::plan::Plan;
use crate::direct::batch::sample::at;
use crate::real::least_normal;
use crate::scalar::Scalar;

const MOST_SWEEPS: usize = 12;

/// Sets the exponents, and returns whether the member is taken for Hermitian. `None` if the rule does not take it.
pub(super) fn fit<T: Scalar>(plan: &Plan, rule: Rule, values: &[T], pivots: &mut [Pivot]) -> Option<bool> {
    let (order, diagonal) = (pivots.len(), |i: usize| at(values, plan.lines.host()[i].diagonal));
    let has = |(symmetry, tolerance): (Symmetry, f64)| {
        let agree = |i: usize, (j, [own, mirrored]): (usize, [T; 2])| {
            let mean = || diagonal(i).magnitude().sqrt() * diagonal(j).magnitude().sqrt();
            own == symmetry.mirror(mirrored)
                || symmetry::agree_within(tolerance, own.widen(), symmetry.mirror(mirrored).widen(), mean())
        };
        (0..order).all(|i| line(plan, values, i).all(|entry| agree(i, entry)))
    };
    let found = || {
        symmetry::candidates::<T>()
            .find(|&candidate| has(candidate))
            .map(|found| found.0 == Symmetry::Hermitian)
    };
    let hermitian = match rule {
        Rule::Definite | Rule::Hermitian => has(symmetry::nearly_hermitian::<T>()).then_some(true)?,
        Rule::Symmetric => found()?,
        Rule::Any => found().unwrap_or(false),
        Rule::Unsymmetric => false,
    };
    // The product of two scales must stay in range.
    let reach = (-least_normal::<T>().log2() / 2.0) as i32;
    let (within, mut columns) =
        (|exponent: i32| exponent.clamp(-reach, reach), plan.exponents.host().to_vec());
    let largest = |i: usize, side: usize, others: &[i32]| {
        line(plan, values, i).map(|(j, both)| exponent(both[side]) + others[j]).max().unwrap_or(0)
    };
    let rows: Vec<i32> = if rule == Rule::Definite {
        columns = (0..order).map(|i| within(-exponent(diagonal(i)) / 2)).collect();
        columns.clone()
    } else if hermitian {
        for _ in 0..MOST_SWEEPS {
            let next = Vec::from_iter(
                (0..order).map(|i| within(columns[i] - (largest(i, 0, &columns) + columns[i]) / 2)),
            );
            if std::mem::replace(&mut columns, next) == columns {
                break;
            }
        }
        columns.clone()
    } else {
        let rows = Vec::from_iter((0..order).map(|i| within(-largest(i, 0, &columns))));
        columns = (0..order).map(|j| within(-largest(j, 1, &rows))).collect();
        rows
    };
    for (pivot, (row, column)) in pivots.iter_mut().zip(rows.into_iter().zip(columns)) {
        (pivot.row_exponent, pivot.column_exponent) = (row as i16, column as i16);
    }
    Some(hermitian)
}

/// That of the larger part. Zero has the least.
fn exponent<T: Scalar>(value: T) -> i32 {
    (value.real_part().abs().max(value.imaginary_part().abs()).to_bits() >> 52) as i32 - 1023
}
