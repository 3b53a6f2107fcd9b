use crate::backend::cpu::{PIECE, for_pieces};
use crate::grid::axis::Axis;
use crate::grid::weights::position;
use crate::real::Real;

pub(super) fn restrict<T: Real>(axes: [Axis; 3], coarse: &mut [T], fine: &[T]) {
    coarse.fill(T::zero());
    let (to, from) = (axes.map(|axis| axis.coarsened().len), axes.map(|axis| axis.len));
    gather(coarse, to, fine, from, |axis, index| axes[axis].children(index));
}

pub(super) fn prolong_add<T: Real>(axes: [Axis; 3], fine: &mut [T], coarse: &[T]) {
    let (to, from) = (axes.map(|axis| axis.len), axes.map(|axis| axis.coarsened().len));
    gather(fine, to, coarse, from, |axis, index| axes[axis].parents(index));
}

/// Adds a tensor product's action. `sources(axis, index)` is a row of that axis's factor.
fn gather<T: Real, I: Iterator<Item = (usize, f64)>>(
    out: &mut [T],
    to: [usize; 3],
    input: &[T],
    from: [usize; 3],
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
                        (T::of(z_weight * y_weight), &input[from[0] * (y + from[1] * z)..]);
                    blend.iter_mut().zip(source).for_each(|(sum, &value)| *sum += weight * value);
                }
            }
            for (i, out) in line.iter_mut().enumerate() {
                sources(0, i).for_each(|(x, weight)| *out += T::of(weight) * blend[x]);
            }
        }
    });
}
