//! How good one member's factors and answers are. judge.cuh gives the reasons.

use super::Work;
use super::member::Member;
use crate::backend::cpu::sum_of_products;
use crate::direct::batch::engine::{FACTS, FIGURES, Form};
use crate::direct::refinement::{ROUNDINGS, SLOWEST_RATIO, accurate, quotient};
use crate::real::{max_or_nan, reciprocal_power_of_two};
use crate::scalar::{Number, Scalar};

const FAST: f64 = 0.01;
const VANISHED: f64 = 1e-10;
const MARGIN: f64 = 10.0;
const MOST_STEPS: usize = 12;

fn scattered(i: usize) -> f64 {
    let mixed = (i as u32 + 1).wrapping_mul(0x9E37_79B9);
    f64::from((mixed ^ mixed >> 15).wrapping_mul(0x85EB_CA6B) as i32) / 2_147_483_648.0
}

fn largest(sizes: impl Iterator<Item = f64>) -> f64 {
    sizes.fold(0.0, max_or_nan)
}

/// The normwise backward error of a solve, or NaN unless the factors will do.
pub(super) fn probe<T: Scalar>(member: &Member<T>, [v, t, error]: Work<T>) -> f64 {
    let (order, scales) = (v.len(), |i: usize| member.scales(i, false));
    (0..order).for_each(|i| error[i] = T::of(scattered(i) * scales(i)[1]));
    let multiply = |v: &mut [T], error: &[T]| {
        (0..order).for_each(|i| {
            v[i] = member
                .row(i, false)
                .fold(T::zero(), |sum, (j, entry)| sum + entry * error[j])
                .times(scales(i)[0])
        });
        largest(v.iter().map(|entry| entry.magnitude()))
    };
    let norm = largest((0..order).map(|i| {
        scales(i)[0] * member.row(i, false).map(|(j, entry)| (entry * error[j]).magnitude()).sum::<f64>()
    }));
    let (mut size, mut backward_error) = (1.0, None);
    multiply(v, error);
    while size > VANISHED {
        member.solve(v, t, false);
        (0..order).for_each(|i| error[i] -= t[i].times(scales(i)[1]));
        let before =
            std::mem::replace(&mut size, largest((0..order).map(|i| error[i].magnitude() / scales(i)[1])));
        let image = multiply(v, error) / norm;
        if !(size <= FAST * before && *backward_error.get_or_insert(image) <= T::EPSILON.sqrt()) {
            return f64::NAN;
        }
    }
    backward_error.unwrap_or(0.0).max(T::EPSILON)
}

/// The facts after the first.
pub(super) fn estimate<T: Scalar>(member: &Member<T>, [v, t, _]: Work<T>) -> [f64; FACTS - 1] {
    let (order, scales) = (v.len(), |i: usize| member.scales(i, false));
    (0..order).for_each(|i| v[i] = T::of(scattered(i)));
    let [_, by_columns, by_rows] = [false, true, false].map(|transposed| {
        member.solve(v, t, transposed);
        v.iter_mut().zip(&*t).for_each(|(sign, entry)| *sign = entry.phase().conjugate());
        largest(t.iter().map(|entry| entry.magnitude()))
    });
    let column_sum = |j: usize| {
        scales(j)[1] * member.row(j, true).map(|(i, entry)| scales(i)[0] * entry.magnitude()).sum::<f64>()
    };
    let [rows, columns] = [0, 1].map(|side| largest((0..order).map(|i| scales(i)[side])));
    [by_columns * largest((0..order).map(column_sum)), by_rows * columns, by_columns * rows]
}

/// Writes `x` and gives its figures, if it is accepted.
pub(super) fn refine<T: Scalar>(
    member: &Member<T>,
    (out, b): (&mut [T], &[T]),
    Form { transposed, conjugated }: Form,
    (facts, [absolute, relative]): ([f64; FACTS], [f64; 2]),
    [v, t, x]: Work<T>,
) -> Option<[f64; FIGURES]> {
    let (order, [equations, unknowns], scales) =
        (x.len(), member.numbers(transposed), |i: usize| member.scales(i, transposed));
    let source = |i: usize| b[equations[i] as usize].conjugate_if(conjugated);
    let (unit, rounding) = (
        reciprocal_power_of_two::<f64>(largest(b.iter().map(|entry| entry.magnitude()))),
        ROUNDINGS * T::EPSILON,
    );
    let rhs_norm = b.iter().map(|entry| (entry.magnitude() * unit).powi(2)).sum::<f64>().sqrt() / unit;
    (0..order).for_each(|i| (v[i], x[i]) = (source(i).times(scales(i)[0]), T::zero()));
    let (mut before, mut ratio) = (f64::INFINITY, 0.0_f64);
    for step in 1..=MOST_STEPS {
        member.solve(v, t, transposed);
        (0..order).for_each(|i| x[i] += t[i].times(scales(i)[1]));
        let (size, scaled_size) = (
            largest(x.iter().map(|entry| entry.magnitude())),
            largest((0..order).map(|i| x[i].magnitude() / scales(i)[1])),
        );
        let correction = quotient(largest((0..order).map(|i| t[i].magnitude() * scales(i)[1])), size);
        let (mut error, mut floored_error, mut scaled_residual, mut squares) = (0.0, 0.0, 0.0, 0.0);
        for (i, scaled) in v.iter_mut().enumerate() {
            let pairs = member.row(i, transposed).map(|(j, entry)| (-entry.widen(), x[j].widen()));
            let terms =
                source(i).magnitude() + pairs.clone().map(|(entry, x)| (entry * x).magnitude()).sum::<f64>();
            let (residual, floored) = (
                sum_of_products(source(i).widen(), pairs),
                terms.max(T::EPSILON * scaled_size / scales(i)[0]),
            );
            let share =
                |size: f64| if size.is_finite() { quotient(residual.magnitude(), size) } else { size };
            error = max_or_nan(error, share(if source(i).is_zero() { floored } else { terms }));
            floored_error = max_or_nan(floored_error, share(floored));
            scaled_residual = max_or_nan(scaled_residual, residual.magnitude() * scales(i)[0]);
            (*scaled, squares) =
                (T::of(residual * scales(i)[0]), squares + (residual.magnitude() * unit).powi(2));
        }
        ratio =
            if correction > rounding && correction <= 0.25 { ratio.max(correction / before) } else { ratio };
        before = correction;
        let (residual_norm, by_residual) = (
            squares.sqrt() / unit,
            quotient(MARGIN * facts[2 + usize::from(transposed)] * scaled_residual, size),
        );
        let bound = by_residual
            .min(2.0 * correction / (1.0 - ratio.min(SLOWEST_RATIO)) + 10.0 * facts[0] * by_residual)
            + T::EPSILON;
        let is_stable = error <= rounding
            || floored_error <= rounding && residual_norm <= absolute.max(relative * rhs_norm);
        if step > 1 && is_stable && bound <= accurate::<T>() && rhs_norm.is_finite() {
            unknowns
                .iter()
                .zip(&*x)
                .for_each(|(&unknown, entry)| out[unknown as usize] = entry.conjugate_if(conjugated));
            return Some([step as f64, rhs_norm, residual_norm, error, bound, facts[1]]);
        } else if ratio >= SLOWEST_RATIO || !error.is_finite() {
            break;
        }
    }
    None
}
