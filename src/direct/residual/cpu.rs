use rayon::prelude::*;

use super::Trial;
use crate::backend::cpu::PIECE;
use crate::host::compensated::sum_of_products;
use crate::real::{Real, max_or_nan};

pub(super) fn backward_error<T: Real>(r: &mut [T], trial: &Trial<T>, floor: f64) -> f64 {
    let (a, x, b, rows) = (trial.a, trial.x.buffer.host(), trial.b.buffer.host(), trial.rows.buffer.host());
    let row_error = |(i, r): (usize, &mut T)| {
        let pairs = || a.host_row(i).map(|(j, value)| (-value.widen(), x[j].widen()));
        let residual = sum_of_products(b[i].widen(), pairs());
        let size = b[i].widen().abs() + pairs().map(|(value, x)| (value * x).abs()).sum::<f64>();
        let least = if b[i].is_zero() { floor / rows[i].widen() } else { 0.0 };
        *r = T::of(residual);
        match size.max(least) {
            _ if residual == 0.0 => 0.0,
            size if size.is_finite() => residual.abs() / size,
            overflowed => overflowed,
        }
    };
    r.par_iter_mut().enumerate().with_min_len(PIECE / 16).map(row_error).reduce(|| 0.0, max_or_nan)
}
