//! Turns a user's function of the point into stored weights.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::split::Partition;
use super::stencil::{CENTRE, Reach, Stencil, offset};
use super::stored::Stored;
use super::weights::{neighbour, position};
use crate::backend::cpu::{PIECE, map};
use crate::backend::require_host_memory;
use crate::csr::host::symmetry::agree;
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::real::Real;

/// A point's centre and its weights towards later points.
type Half<T> = [T; 27 - CENTRE];

/// A weight that leaves a rank's part: its row, its number and its value.
pub(super) type Outward = (u32, u8, f64);

pub(super) struct Sampled<T: Real> {
    pub(super) stored: Stored<T>,
    /// The mean shape of the stencil, at the size of the largest centre.
    pub(super) typical: Stencil,
    /// In the order of their rows.
    pub(super) outward: Vec<Outward>,
    /// For each axis, whether most points of its lower and of its upper face have no flux through it.
    pub(super) insulated: [[bool; 2]; 3],
}

/// What a run of points holds beside the stored weights.
#[derive(Default)]
struct Survey {
    reach: u32,
    shape: [f64; 27],
    largest: f64,
    /// For each face, the number of points with no flux through it.
    closed: [[usize; 2]; 3],
    outward: Vec<Outward>,
}

pub(super) fn sample<T: Real>(
    handle: &Handle,
    partition: &Partition,
    weights: &(dyn Fn([usize; 3]) -> [f64; 27] + Sync),
) -> Result<Sampled<T>> {
    let (halves, own) = handle.agree(survey_all::<T>(handle, partition, weights))?;
    check_cuts(handle, partition, &halves, &own.outward)?;
    let (whole, size, points) = (own.join_ranks(handle)?, partition.whole().size, partition.whole().points());

    let reach = Reach::of(|k| k == CENTRE || Reach(whole.reach).has(k) || Reach(whole.reach).has(26 - k));
    let mut stored = handle.agree(Stored::zeros(handle, partition.own.size, reach))?;
    for k in reach.weights().filter(|&k| k >= CENTRE) {
        let inside = |row: usize| neighbour(size, partition.own.point(row), k).is_some();
        let entry = |row: usize| if inside(row) { halves[row][k - CENTRE] } else { T::zero() };
        let (start, mut layer) = (stored.start_of(k), vec![T::zero(); halves.len()]);
        map(&mut layer, 8, |row, _| entry(row));
        stored.layers.buffer.upload_at(start, &layer)?;
    }
    let mean = |k: usize| (whole.shape[k] + whole.shape[26 - k]) / (2 * points) as f64;
    let typical = Stencil::new(std::array::from_fn(|k| mean(k) * whole.largest))?;
    let insulated = [0, 1, 2].map(|axis| whole.closed[axis].map(|closed| 2 * closed > points / size[axis]));
    Ok(Sampled { stored, typical, outward: whole.outward, insulated })
}

/// Samples and checks this rank's points.
fn survey_all<T: Real>(
    handle: &Handle,
    partition: &Partition,
    weights: &(dyn Fn([usize; 3]) -> [f64; 27] + Sync),
) -> Result<(Vec<Half<T>>, Survey)> {
    let (size, points) = (partition.own.size, partition.own.points());
    // The halves, one layer on its way and, on the CPU, all layers.
    let copies = if handle.is_gpu() { 1 } else { 2 };
    require_host_memory(
        "the stored weights",
        (points * (copies * size_of::<Half<T>>() + size_of::<T>())) as u128,
    )?;
    let leaving = AtomicUsize::new(0);
    let half = |row: usize| {
        let (point, all) = (position(size, row), weights(partition.own.point(row)));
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
    let surveys: Vec<_> = pieces.map(|first| survey(partition, first, &halves, weights)).collect();
    let start = Survey { outward: Vec::with_capacity(leaving), ..Survey::default() };
    Ok((halves, surveys.into_iter().try_fold(start, |sum, next| next.map(|next| sum.join(next)))?))
}

/// Shows each weight that crosses a cut to the rank that has its mirror image.
fn check_cuts<T: Real>(
    handle: &Handle,
    partition: &Partition,
    halves: &[Half<T>],
    outward: &[Outward],
) -> Result<()> {
    if handle.ranks() == 1 {
        return Ok(());
    }
    let root = |row: usize| halves[row][0].widen().abs().sqrt();
    let mut lists = vec![Vec::new(); handle.ranks()];
    for (row, k, value) in outward.iter().map(|&(row, k, value)| (row as usize, usize::from(k), value)) {
        if let Some((rank, key)) = partition.reached(row, k) {
            lists[rank as usize].push([
                key,
                partition.number(row) as u64,
                26 - k as u64,
                value.to_bits(),
                root(row).to_bits(),
            ]);
        }
    }
    let check = |[key, column, k, mirrored, other]: [u64; 5]| {
        let row = partition.find(key).expect("the ranks have the same partition");
        let place = outward.binary_search_by_key(&(row as u32, k as u8), |&(row, k, _)| (row, k));
        let (value, mirrored) = (place.map_or(0.0, |place| outward[place].2), f64::from_bits(mirrored));
        let fault = || Error::NotSymmetric { row: key as usize, column: column as usize, value, mirrored };
        agree::<T>(value, mirrored, root(row) * f64::from_bits(other)).then_some(()).ok_or_else(fault)
    };
    handle.agree(handle.all_to_all(&lists)?.into_iter().flatten().try_for_each(check))
}

/// Checks one piece of the rows, from `first` on.
fn survey<T: Real>(
    partition: &Partition,
    first: usize,
    halves: &[Half<T>],
    weights: &(dyn Fn([usize; 3]) -> [f64; 27] + Sync),
) -> Result<Survey> {
    let (mut survey, size, whole) = (Survey::default(), partition.own.size, partition.whole().size);
    for row in first..halves.len().min(first + PIECE) {
        let (point, at) = (position(size, row), partition.own.point(row));
        let all = weights(at);
        if !all.iter().all(|&weight| T::of(weight).is_finite()) {
            return Err(Error::NotFinite { what: "the stencil", row: Some(partition.number(row)) });
        }
        survey.largest = survey.largest.max(all[CENTRE].abs());
        survey.count_closed(whole, at, &all);
        for (k, &value) in all.iter().enumerate() {
            if value.abs() <= all[CENTRE] && value != 0.0 {
                survey.shape[k] += value / all[CENTRE];
            }
            let Some(column) = neighbour(size, point, k) else {
                survey.outward.extend((value != 0.0).then_some((row as u32, k as u8, value)));
                survey.reach |= u32::from(value != 0.0 && neighbour(whole, at, k).is_some()) << k;
                continue;
            };
            survey.reach |= u32::from(value != 0.0) << k;
            if column < row {
                let mirrored = halves[column][CENTRE - k].widen();
                let centres = [row, column].map(|index| halves[index][0].widen().abs().sqrt());
                if !agree::<T>(value, mirrored, centres[0] * centres[1]) {
                    let [row, column] = [row, column].map(|index| partition.number(index));
                    return Err(Error::NotSymmetric { row, column, value, mirrored });
                }
            }
        }
    }
    Ok(survey)
}

impl Survey {
    /// At an insulated face a row sums to zero. At a Dirichlet face its sum is at least that of its inward weights.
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

    /// The outward weights stay those of this rank.
    fn join_ranks(self, handle: &Handle) -> Result<Self> {
        let counts = handle.all_gather(self.closed)?;
        let closed = [0, 1, 2].map(|axis| [0, 1].map(|side| counts.iter().map(|own| own[axis][side]).sum()));
        let reach = handle.all_gather(self.reach)?.into_iter().fold(0, |all, own| all | own);
        Ok(Self {
            reach,
            closed,
            shape: handle.sums(self.shape)?,
            largest: handle.max_over_ranks(self.largest)?,
            ..self
        })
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
