//! Turns a user's function of the point into stored weights.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::stencil::{CENTRE, Reach, Stencil, offset};
use super::stored::Stored;
use super::weights::{neighbour, position};
use crate::backend::cpu::PIECE;
use crate::backend::require_host_memory;
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::host::symmetry::agree;
use crate::real::Real;

/// A point's centre and its weights towards later points.
type Half<T> = [T; 27 - CENTRE];

/// A weight that leaves the box: its row, its number and its value.
pub(super) type Outward = (u32, u8, f64);

pub(super) struct Sampled<T: Real> {
    pub(super) stored: Stored<T>,
    /// The mean shape of the stencil, at the size of the largest centre.
    pub(super) typical: Stencil,
    /// In the order of their rows.
    pub(super) outward: Vec<Outward>,
    /// For each axis, whether most of its lower and of its upper face lets nothing out.
    pub(super) insulated: [[bool; 2]; 3],
}

/// What a run of points holds beside the stored weights.
#[derive(Default)]
struct Survey {
    reach: u32,
    shape: [f64; 27],
    largest: f64,
    /// The points of each face that let nothing out.
    closed: [[usize; 2]; 3],
    outward: Vec<Outward>,
}

pub(super) fn sample<T: Real>(
    handle: &Handle,
    size: [usize; 3],
    weights: impl Fn([usize; 3]) -> [f64; 27] + Sync,
) -> Result<Sampled<T>> {
    let points: usize = size.iter().product();
    // The halves, one layer on its way and, on the CPU, all layers.
    let copies = if handle.stream().is_some() { 1 } else { 2 };
    require_host_memory(
        "the stored weights",
        (points * (copies * size_of::<Half<T>>() + size_of::<T>())) as u128,
    )?;
    let leaving = AtomicUsize::new(0);
    let half = |row: usize| {
        let point = position(size, row);
        let all = weights(point);
        if (0..3).any(|axis| point[axis] == 0 || point[axis] + 1 == size[axis]) {
            leaving.fetch_add(
                (0..27).filter(|&k| all[k] != 0.0 && neighbour(size, point, k).is_none()).count(),
                Relaxed,
            );
        }
        std::array::from_fn(|m| T::of(all[CENTRE + m]))
    };
    let halves: Vec<Half<T>> = (0..points).into_par_iter().map(half).collect();
    // In a flat box these outnumber the stored ones. They are listed by pieces, and then joined.
    let leaving = leaving.into_inner();
    require_host_memory("the weights that leave the box", 3 * (leaving * size_of::<Outward>()) as u128)?;
    let pieces = (0..points).into_par_iter().step_by(PIECE);
    let surveys: Vec<_> = pieces.map(|first| survey(size, first, &halves, &weights)).collect();
    let start = Survey { outward: Vec::with_capacity(leaving), ..Survey::default() };
    let whole = surveys.into_iter().try_fold(start, |sum, next| next.map(|next| sum.join(next)))?;

    let reach = Reach::of(|k| k == CENTRE || Reach(whole.reach).has(k) || Reach(whole.reach).has(26 - k));
    let mut stored = Stored::zeros(handle, size, reach)?;
    for k in reach.weights().filter(|&k| k >= CENTRE) {
        let inside = |row: usize| neighbour(size, position(size, row), k).is_some();
        let entry = |row: usize| if inside(row) { halves[row][k - CENTRE] } else { T::zero() };
        let (start, layer): (_, Vec<T>) =
            (stored.start_of(k), (0..points).into_par_iter().map(entry).collect());
        stored.layers.buffer.upload_at(start, &layer)?;
    }
    let mean = |k: usize| (whole.shape[k] + whole.shape[26 - k]) / (2 * points) as f64;
    let typical = Stencil::new(std::array::from_fn(|k| mean(k) * whole.largest))?;
    let insulated = [0, 1, 2].map(|axis| whole.closed[axis].map(|closed| 2 * closed > points / size[axis]));
    Ok(Sampled { stored, typical, outward: whole.outward, insulated })
}

/// Checks one piece of the rows, from `first` on.
fn survey<T: Real>(
    size: [usize; 3],
    first: usize,
    halves: &[Half<T>],
    weights: impl Fn([usize; 3]) -> [f64; 27],
) -> Result<Survey> {
    let mut survey = Survey::default();
    for row in first..halves.len().min(first + PIECE) {
        let point = position(size, row);
        let all = weights(point);
        if !all.iter().all(|&weight| T::of(weight).is_finite()) {
            return Err(Error::NotFinite { what: "the stencil", row: Some(row) });
        }
        survey.largest = survey.largest.max(all[CENTRE].abs());
        survey.count_closed(size, point, &all);
        for (k, &value) in all.iter().enumerate() {
            if value.abs() <= all[CENTRE] && value != 0.0 {
                survey.shape[k] += value / all[CENTRE];
            }
            let Some(column) = neighbour(size, point, k) else {
                survey.outward.extend((value != 0.0).then_some((row as u32, k as u8, value)));
                continue;
            };
            survey.reach |= u32::from(value != 0.0) << k;
            if column < row {
                let mirrored = halves[column][CENTRE - k].widen();
                let centres = [row, column].map(|index| halves[index][0].widen().abs().sqrt());
                if !agree::<T>(value, mirrored, centres[0] * centres[1]) {
                    return Err(Error::NotSymmetric { row, column, value, mirrored });
                }
            }
        }
    }
    Ok(survey)
}

impl Survey {
    /// A fixed value beyond a face leaves the row a sum at least as large as its weights towards the inside.
    fn count_closed(&mut self, size: [usize; 3], point: [usize; 3], weights: &[f64; 27]) {
        let inside = || (0..27).filter(|&k| neighbour(size, point, k).is_some());
        for axis in 0..3 {
            for side in (0..2).filter(|&side| point[axis] == side * (size[axis] - 1)) {
                let inward: f64 = inside().filter(|&k| offset(k)[axis] != 0).map(|k| weights[k]).sum();
                let sum: f64 = inside().map(|k| weights[k]).sum();
                self.closed[axis][side] += usize::from(sum.abs() < 0.25 * inward.abs());
            }
        }
    }

    fn join(mut self, other: Self) -> Self {
        self.reach |= other.reach;
        self.shape = std::array::from_fn(|k| self.shape[k] + other.shape[k]);
        self.largest = self.largest.max(other.largest);
        self.closed =
            [0, 1, 2].map(|axis| [0, 1].map(|side| self.closed[axis][side] + other.closed[axis][side]));
        self.outward.extend(other.outward);
        self
    }
}
