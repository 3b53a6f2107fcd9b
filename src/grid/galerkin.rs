//! The coarse operator `Pᵀ A P`.

use std::sync::Arc;

use super::axis::{AXIS_HEADER, Axis, Ends};
use super::coefficients::Coefficients;
use super::stencil::{CENTRE, Reach, offset};
use super::stored::{STORED_HEADER, Size, Stored};
use super::weights::{CLASSES, Weights, neighbour, position};
use crate::backend::Target;
use crate::backend::cpu::map;
use crate::backend::cuda::{Grid, kernels};
use crate::error::Result;
use crate::real::Real;

kernels! {
    source!("galerkin.cu", AXIS_HEADER, STORED_HEADER), [real = T];
    fn halve_x | halve_y | halve_z(size: Size, ends: Ends<T>, fine: &In<T>, fine_held: u32, coarse: &Out<T>, held: u32);
}

pub(super) fn coarsen<T: Real>(fine: &Coefficients<T>, axes: [Axis; 3]) -> Result<Coefficients<T>> {
    let (weights, stored) = (classes(&fine.weights, axes), stored(fine.stored.clone(), axes)?);
    Ok(Coefficients { handle: fine.handle.clone(), weights, stored })
}

pub(super) fn stored<T: Real>(
    mut fine: Option<Arc<Stored<T>>>,
    axes: [Axis; 3],
) -> Result<Option<Arc<Stored<T>>>> {
    // P is a product of one factor for each axis, and three short sums are cheaper than one long one.
    for along in (0..3).filter(|&along| axes[along].len > 1) {
        fine = fine.map(|fine| halve(&fine, along, axes[along])).transpose()?.map(Arc::new);
    }
    Ok(fine)
}

fn halve<T: Real>(fine: &Stored<T>, along: usize, axis: Axis) -> Result<Stored<T>> {
    let (handle, mut size) = (fine.layers.handle(), fine.size);
    size[along] = axis.coarsened().len;
    let reach = Reach::of(|k| (0..3).all(|axis| size[axis] > 1 || offset(k)[axis] == 0));
    let mut coarse = Stored::zeros(handle, size, reach)?;
    match handle.enter()? {
        Target::Cpu(_) => halve_on_cpu(&mut coarse, fine, along, axis),
        Target::Cuda(call) => {
            let launch = [kernel::halve_x, kernel::halve_y, kernel::halve_z][along];
            let (grid, size) = (Grid::Threads(coarse.points()), Size::of(fine.size));
            let [fine_held, held] = [fine.reach, reach].map(|reach| reach.rounded().0);
            let (from, to) = (call.read(&fine.layers.buffer), call.write(&mut coarse.layers.buffer));
            // SAFETY: both have the layers of their sets, on grids that differ by the halved axis alone.
            unsafe { launch(&call, grid, size, axis.ends(), &from, fine_held, &to, held) }?;
        }
    }
    Ok(coarse)
}

fn halve_on_cpu<T: Real>(coarse: &mut Stored<T>, fine: &Stored<T>, along: usize, axis: Axis) {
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

/// How much a fine weight adds to a coarse one along one axis. Both are indexed by [`slot`].
type Shares = [[f64; 6]; 6];

/// The product for weights by class, formed on those weights alone.
pub(super) fn classes(fine: &Weights, axes: [Axis; 3]) -> Weights {
    let shares = axes.map(shares);
    let slots = |class: usize, k: usize| [0, 1, 2].map(|axis| slot(class >> axis & 1 == 1, offset(k)[axis]));
    let weight = |to: [usize; 3]| -> f64 {
        let terms =
            (0..CLASSES).flat_map(|class| (0..27).map(move |k| (slots(class, k), fine.classes[class][k])));
        terms
            .map(|(from, weight)| {
                (0..3).map(|axis| shares[axis][to[axis]][from[axis]]).product::<f64>() * weight
            })
            .sum()
    };
    let classes = std::array::from_fn(|class| std::array::from_fn(|k| weight(slots(class, k))));
    Weights::new(axes.map(|axis| axis.coarsened().len), classes)
}

fn slot(last: bool, step: isize) -> usize {
    3 * usize::from(last) + (step + 1) as usize
}

/// Multiplies out one inner and the last coarse row of a model axis.
fn shares(axis: Axis) -> Shares {
    let axis = axis.model();
    let len = axis.coarsened().len;
    let mut shares = Shares::default();
    for (last, row) in [(false, (len - 1) / 2), (true, len - 1)] {
        for column in row.saturating_sub(1)..len.min(row + 2) {
            let to = slot(last, column as isize - row as isize);
            for (i, left) in axis.children(row) {
                for (j, right) in axis.children(column).filter(|&(j, _)| j.abs_diff(i) <= 1) {
                    shares[to][slot(i + 1 == axis.len, j as isize - i as isize)] += left * right;
                }
            }
        }
    }
    shares
}
