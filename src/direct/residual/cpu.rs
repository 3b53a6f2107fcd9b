use std::array::from_fn;

use rayon::prelude::*;

use super::{SIZES, Trial};
use crate::backend::cpu::PIECE;
use crate::host::compensated::sum_of_products;
use crate::real::{Real, max_or_nan};

pub(super) fn step<T: Real>(x: &mut [T], r: &mut [T], trial: &Trial<T>) -> [f64; SIZES] {
    let [b, rows, columns] = [trial.b, trial.rows, trial.columns].map(|vector| vector.buffer.host());
    let start = trial.start.map(|start| start.buffer.host());
    let [correction, largest, scaled] = largest_of(x, PIECE, |i, x| {
        let correction = *x;
        *x += start.map_or(T::zero(), |start| start[i]);
        [correction.widen(), x.widen(), x.widen() / columns[i].widen()].map(f64::abs)
    });
    let [error, floored, residual] = largest_of(r, PIECE / 16, |i, r| {
        let pairs = || trial.a.host_row(i).map(|(j, value)| (-value.widen(), x[j].widen()));
        let residual = sum_of_products(b[i].widen(), pairs());
        let size = b[i].widen().abs() + pairs().map(|(value, x)| (value * x).abs()).sum::<f64>();
        let floored = size.max(T::EPSILON * scaled / rows[i].widen());
        *r = T::of(residual);
        let share = |size: f64| match size {
            _ if residual == 0.0 => 0.0,
            size if size.is_finite() => residual.abs() / size,
            overflowed => overflowed,
        };
        [
            share(if b[i].is_zero() { floored } else { size }),
            share(floored),
            (rows[i].widen() * residual).abs(),
        ]
    });
    [correction, largest, scaled, error, floored, residual]
}

fn largest_of<T: Real>(
    out: &mut [T],
    piece: usize,
    each: impl Fn(usize, &mut T) -> [f64; 3] + Sync,
) -> [f64; 3] {
    let sizes = out.par_iter_mut().enumerate().with_min_len(piece).map(|(i, entry)| each(i, entry));
    sizes.reduce(|| [0.0; 3], |a, b| from_fn(|k| max_or_nan(a[k], b[k])))
}
