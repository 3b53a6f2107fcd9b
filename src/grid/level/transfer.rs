//! Trilinear prolongation and its transpose, on the CPU.

use crate::backend::cpu::{PIECE, for_pieces};
use crate::grid::axis::Axis;
use crate::grid::weights::position;
use crate::real::Real;

pub(super) fn restrict<T: Real, S: Real>(axes: [Axis; 3], coarse: &mut [T], fine: &[S]) {
    coarse.fill(T::zero());
    let (to, from) = (axes.map(|axis| axis.coarsened().len), axes.map(|axis| axis.len));
    gather((coarse, to), (fine, from), 1.0, |axis, index| axes[axis].children(index));
}

pub(super) fn prolong_add<T: Real, S: Real>(axes: [Axis; 3], fine: &mut [S], coarse: &[T], factor: f64) {
    let (to, from) = (axes.map(|axis| axis.len), axes.map(|axis| axis.coarsened().len));
    gather((fine, to), (coarse, from), factor, |axis, index| axes[axis].parents(index));
}

/// Adds a tensor product's action, times `factor`. `sources(axis, index)` is a row of that axis's factor.
fn gather<U: Real, T: Real, I: Iterator<Item = (usize, f64)>>(
    (out, to): (&mut [U], [usize; 3]),
    (input, from): (&[T], [usize; 3]),
    factor: f64,
    sources: impl Fn(usize, usize) -> I + Sync,
) {
    for_pieces(out, to[0] * (PIECE / 4).div_ceil(to[0]), |first, part| {
        let mut blend = vec![T::zero(); from[0]];
        for (start, line) in (first..).step_by(to[0]).zip(part.chunks_mut(to[0])) {
            let [_, j, k] = position(to, start);
            blend.fill(T::zero());
            for (z, z_weight) in sources(2, k) {
                for (y, y_weight) in sources(1, j) {
                    let (weight, source) =
                        (T::of(factor * z_weight * y_weight), &input[from[0] * (y + from[1] * z)..]);
                    blend.iter_mut().zip(source).for_each(|(sum, &value)| *sum += weight * value);
                }
            }
            for (i, out) in line.iter_mut().enumerate() {
                sources(0, i).for_each(|(x, weight)| *out += U::of(weight * blend[x].widen()));
            }
        }
    });
}
