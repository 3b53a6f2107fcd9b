//! One member's matrix and factors, and the solve with those.

use super::Work;
use crate::backend::NONE;
use crate::direct::batch::engine::{Form, Members, Pivot, UNSUITED};
use crate::direct::batch::layout::Front;
use crate::direct::batch::plan::Plan;
use crate::direct::batch::sample::at;
use crate::scalar::Scalar;

/// Rows and columns are numbered by their places in the plan's order.
pub(super) struct Member<'a, T> {
    pub(super) plan: &'a Plan,
    pub(super) values: &'a [T],
    pub(super) factor: &'a [T],
    pub(super) pivots: &'a [Pivot],
}

/// The entries in a row of the matrix and of its transpose, with their column.
pub(super) fn line<'a, T: Scalar>(
    plan: &'a Plan,
    values: &'a [T],
    i: usize,
) -> impl Iterator<Item = (usize, [T; 2])> + Clone {
    let offsets = plan.offsets.host();
    let entries = plan.entries.host()[offsets[i] as usize..offsets[i + 1] as usize].iter();
    entries.map(|entry| (entry.other as usize, [at(values, entry.own), at(values, entry.mirrored)]))
}

pub(super) fn power_of_two(exponent: i16) -> f64 {
    f64::from_bits(((1023 + i64::from(exponent)) as u64) << 52)
}

impl<'a, T: Scalar> Member<'a, T> {
    /// `None` if the plan does not suit it.
    pub(super) fn of(plan: &'a Plan, all: &'a Members<T>, index: usize) -> Option<Self> {
        let (sizes, stored) = (plan.sizes, all.values.len() / all.states.len());
        (all.states.host()[index] != UNSUITED).then(|| Self {
            plan,
            values: &all.values.buffer.host()[index * stored..][..stored],
            factor: &all.factors.host()[index * sizes.factor_len..][..sizes.factor_len],
            pivots: &all.pivots.host()[index * sizes.order..][..sizes.order],
        })
    }

    pub(super) fn row(&self, i: usize, transposed: bool) -> impl Iterator<Item = (usize, T)> + Clone {
        line(self.plan, self.values, i).map(move |(j, both)| (j, both[usize::from(transposed)]))
    }

    /// Those of an equation and of an unknown.
    pub(super) fn scales(&self, i: usize, transposed: bool) -> [f64; 2] {
        let Pivot { row_exponent: row, column_exponent: column, .. } = self.pivots[i];
        if transposed { [column, row] } else { [row, column] }.map(power_of_two)
    }

    /// The caller's number of each equation, and of each unknown.
    pub(super) fn numbers(&self, transposed: bool) -> [&'a [u32]; 2] {
        let [rows, columns] = [self.plan.equations.host(), self.plan.unknowns.host()];
        if transposed { [columns, rows] } else { [rows, columns] }
    }

    pub(super) fn apply(
        &self,
        x: &mut [T],
        b: &[T],
        Form { transposed, conjugated }: Form,
        [v, t, _]: Work<T>,
    ) {
        let [equations, unknowns] = self.numbers(transposed);
        for (i, &equation) in equations.iter().enumerate() {
            v[i] = b[equation as usize].conjugate_if(conjugated).times(self.scales(i, transposed)[0]);
        }
        self.solve(v, t, transposed);
        for (i, &unknown) in unknowns.iter().enumerate() {
            x[unknown as usize] = t[i].conjugate_if(conjugated).times(self.scales(i, transposed)[1]);
        }
    }

    /// Solves the scaled system for `v`, which is lost, into `t`.
    pub(super) fn solve(&self, v: &mut [T], t: &mut [T], transposed: bool) {
        let (rows, phases) = (self.plan.rows.host(), self.plan.phases.host());
        let middle = phases.get(phases.len() / 2).map_or(0, |phase| phase.first as usize);
        self.sweep(0..middle, v, transposed);
        for &Front { first, width, square, .. } in self.plan.fronts.host() {
            let (own, width) = (first as usize..(first + width) as usize, width as usize);
            let (v, t, pivots) = (&mut v[own.clone()], &mut t[own.clone()], &self.pivots[own]);
            let entry = |k: usize, j: usize| {
                self.factor[square as usize + if transposed { j + k * width } else { k + j * width }]
            };
            let places = |k: usize| {
                let Pivot { row, column, .. } = pivots[k];
                if transposed { [column, row] } else { [row, column] }.map(usize::from)
            };
            (0..width).for_each(|k| t[k] = v[places(k)[0]]);
            (0..width)
                .for_each(|k| v[k] = (0..k).fold(t[k], |sum, j| sum + entry(k, j) * t[j]) * entry(k, k));
            (0..width)
                .for_each(|k| t[places(k)[1]] = (k + 1..width).fold(v[k], |sum, j| sum + entry(k, j) * v[j]));
        }
        self.sweep(middle..rows.len(), t, transposed);
    }

    fn sweep(&self, rows: std::ops::Range<usize>, v: &mut [T], transposed: bool) {
        for row in &self.plan.rows.host()[rows] {
            let (places, indices) = (
                row.start as usize..(row.start + row.len) as usize,
                &self.plan.indices.host()[row.indices as usize..],
            );
            let add = |sum: T, (entry, &index): (T, &u32)| sum + entry * v[index as usize];
            let mirrored = |&place: &u32| if place == NONE { T::zero() } else { self.factor[place as usize] };
            v[row.target as usize] += match transposed {
                false => self.factor[places].iter().copied().zip(indices).fold(T::zero(), add),
                true => {
                    self.plan.mirrors.host()[places].iter().map(mirrored).zip(indices).fold(T::zero(), add)
                }
            };
        }
    }
}
