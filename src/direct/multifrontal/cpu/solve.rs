//! Both sweeps. The right-hand sides lie side by side, in the order of the pivots.

use std::ops::Range;

use cudirect_analysis::carve;

use super::CpuFronts;
use crate::backend::cpu;
use crate::real::reciprocal_power_of_two;
use crate::scalar::{Number, Scalar};

/// What a run of fronts may touch: the rows of its pivots, and a copy of those that its root updates.
struct Rows<'a, F> {
    first: usize,
    own: &'a mut [F],
    outer_rows: &'a [u32],
    outer: &'a mut [F],
    columns: usize,
}

impl<F: Scalar> Rows<'_, F> {
    /// Calls `visit` on each entry of these rows, which rise, together with its copy.
    fn pair(&mut self, rows: &[u32], copies: &mut [F], visit: impl Fn(&mut F, &mut F)) {
        let (first, columns) = (self.first, self.columns);
        let inside = rows.partition_point(|&row| (row as usize - first) * columns < self.own.len());
        let (own, outer) = copies.split_at_mut(inside * columns);
        let each = |all: &mut [F], place: usize, copy: &mut [F]| match copy {
            [copy] => visit(&mut all[place], copy),
            _ => all[place * columns..].iter_mut().zip(copy).for_each(|(entry, copy)| visit(entry, copy)),
        };
        rows.iter()
            .zip(own.chunks_exact_mut(columns))
            .for_each(|(&row, copy)| each(self.own, row as usize - first, copy));
        let mut place = 0;
        for (&row, copy) in rows[inside..].iter().zip(outer.chunks_exact_mut(columns)) {
            if self.outer_rows[place] != row {
                place += self.outer_rows[place..].partition_point(|&other| other < row);
            }
            each(self.outer, place, copy);
            place += 1;
        }
    }
}

impl<F: Scalar> CpuFronts<F> {
    /// For up to a block of columns.
    pub(super) fn solve_block<T: Scalar>(&self, x: &mut [T], transposed: bool) {
        let (plan, order) = (&*self.plan, self.pivots.len());
        let (mut numberings, mut sides) =
            ([&plan.equations, &plan.tree.permutation], [0, plan.layout.sides() - 1]);
        // With a Hermitian factor, the backward sweep finds the conjugate of the solution.
        let mut conjugates = [false, self.hermitian];
        if transposed {
            numberings.reverse();
            sides.reverse();
            conjugates.reverse();
        }
        // A column must be brought into the range of a narrower type.
        let scale = |column: &[T]| match F::EPSILON > T::EPSILON {
            true => {
                reciprocal_power_of_two::<f64>(column.iter().fold(0.0, |size, x| x.magnitude().max(size)))
            }
            false => 1.0,
        };
        let (scales, mut all): (Vec<f64>, _) =
            (x.chunks(order).map(scale).collect(), vec![F::zero(); x.len()]);
        for (index, (column, scale)) in x.chunks(order).zip(&scales).enumerate() {
            let entries = all[index..].iter_mut().step_by(scales.len()).zip(numberings[0]);
            entries.for_each(|(own, &i)| {
                *own = (column[i as usize].widen() * *scale).conjugate_if(conjugates[0]).convert()
            });
        }
        plan.stages.iter().for_each(|runs| self.sweep_stage(sides[0], runs, &mut all, false));
        if plan.layout.sides() == 1 {
            let negative =
                all.chunks_mut(scales.len()).zip(&self.pivots).filter(|(_, pivot)| pivot.value < 0.0);
            negative.flat_map(|(row, _)| row).for_each(|own| *own = -*own);
        }
        if F::IS_COMPLEX && self.hermitian {
            all.iter_mut().for_each(|own| *own = own.conjugate());
        }
        plan.stages.iter().rev().for_each(|runs| self.sweep_stage(sides[1], runs, &mut all, true));
        for (index, (column, scale)) in x.chunks_mut(order).zip(&scales).enumerate() {
            let entries = all[index..].iter().step_by(scales.len()).zip(numberings[1]);
            entries.for_each(|(own, &j)| {
                column[j as usize] = (own.widen() * scale.recip()).conjugate_if(conjugates[1]).convert()
            });
        }
    }

    /// In the forward sweep each run sums its updates apart, and they are added in a fixed order.
    fn sweep_stage(&self, side: usize, runs: &[Range<usize>], all: &mut [F], backward: bool) {
        let (plan, columns) = (&*self.plan, all.len() / self.pivots.len());
        let outer_rows =
            |fronts: &Range<usize>| &plan.tree.rows[plan.tree.fronts[fronts.end - 1].update_rows()];
        let places = || {
            runs.iter()
                .flat_map(outer_rows)
                .flat_map(|&row| (0..columns).map(move |k| row as usize * columns + k))
        };
        let mut outer: Vec<F> = places().map(|place| if backward { all[place] } else { F::zero() }).collect();
        let pivots = runs.iter().map(|fronts| plan.pivots(fronts.clone()));
        let (owns, mut rest) =
            (carve(all, pivots.map(|rows| rows.start * columns..rows.end * columns)), &mut outer[..]);
        let run = |(fronts, own): (&Range<usize>, _)| {
            let (first, outer_rows) = (plan.pivots(fronts.clone()).start, outer_rows(fronts));
            let outer = rest.split_off_mut(..outer_rows.len() * columns).unwrap_or_default();
            Some((fronts.clone(), Rows { first, own, outer_rows, outer, columns }))
        };
        cpu::for_pieces(&mut Vec::from_iter(runs.iter().zip(owns).map(run)), 1, |_, runs| {
            for (fronts, rows) in runs.iter_mut().filter_map(Option::take) {
                self.sweep(side, fronts, rows, backward);
            }
        });
        if !backward {
            places().zip(outer).for_each(|(place, update)| all[place] += update);
        }
    }

    /// Each front works on a copy of its rows.
    fn sweep(&self, side: usize, mut fronts: Range<usize>, mut rows: Rows<F>, backward: bool) {
        let (plan, columns, mut work) = (&*self.plan, rows.columns, Vec::new());
        while let Some(index) = if backward { fronts.next_back() } else { fronts.next() } {
            let (shape, updated) =
                (plan.shape(index), &plan.tree.rows[plan.tree.fronts[index].update_rows()]);
            let start = (plan.tree.fronts[index].first as usize - rows.first) * columns;
            let own = start..start + shape.width * columns;
            work.resize(work.len().max(shape.height * columns), F::zero());
            let work = &mut work[..shape.height * columns];
            work[..own.len()].copy_from_slice(&rows.own[own.clone()]);
            rows.pair(updated, &mut work[own.len()..], |entry, copy| *copy = *entry);
            F::sweep_front(shape, &self.factor[plan.panel(side, index)], work, backward);
            let (solved, updates) = work.split_at_mut(own.len());
            rows.own[own].copy_from_slice(solved);
            if !backward {
                rows.pair(updated, updates, |entry, copy| *entry = *copy);
            }
        }
    }
}
