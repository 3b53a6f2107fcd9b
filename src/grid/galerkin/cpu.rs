use crate::backend::cpu::map;
use crate::grid::axis::Axis;
use crate::grid::stencil::{CENTRE, offset};
use crate::grid::stored::Stored;
use crate::grid::weights::{neighbour, position};
use crate::real::Real;

pub(super) fn halve<T: Real>(coarse: &mut Stored<T>, fine: &Stored<T>, along: usize, axis: Axis) {
    let (size, points, digit) = (coarse.size, coarse.points(), 3_isize.pow(along as u32));
    for k in coarse.reach.weights().filter(|&k| k >= CENTRE) {
        let (start, step) = (coarse.start_of(k), offset(k)[along]);
        map(&mut coarse.layers.buffer.host_mut()[start..][..points], 16, |index, _| {
            let (mut point, mut sum) = (position(size, index), T::zero());
            if neighbour(size, point, k).is_none() {
                return sum;
            }
            let row = point[along];
            for (i, left) in axis.children(row) {
                point[along] = i;
                let index = neighbour(fine.size, point, CENTRE).expect("a child is in the box");
                for (j, right) in
                    axis.children(row.wrapping_add_signed(step)).filter(|&(j, _)| j.abs_diff(i) <= 1)
                {
                    let between = k.wrapping_add_signed(digit * (j as isize - i as isize - step));
                    sum += T::of(left * right) * fine.host_weight(index, point, between);
                }
            }
            sum
        });
    }
}
