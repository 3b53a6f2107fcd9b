//! Assembles and factors the fronts on rayon's threads.

use std::mem::take;

use cudirect_analysis::carve;
use cudirect_faer::{FrontSide, Pivot, PivotRule};

use super::CpuFronts;
use super::plan::CpuPlan;
use crate::backend::cpu;
use crate::scalar::Scalar;

/// What one front writes. A symmetric front's second panel is empty.
struct Job<'a, F> {
    index: usize,
    panels: [&'a mut [F]; 2],
    pivots: &'a mut [Pivot],
    /// Each side as a square, until the parent takes it.
    update: Vec<F>,
}

impl<F: Scalar> CpuFronts<F> {
    /// The panels hold the matrix.
    pub(super) fn factor_fronts(&mut self, least_pivot: f64) {
        let (plan, count) = (&*self.plan, self.plan.tree.fronts.len());
        let rule = PivotRule { least_pivot, signs: self.signs.as_deref(), hermitian: self.hermitian };
        let sides =
            (0..plan.layout.sides()).flat_map(|side| (0..count).map(move |index| plan.panel(side, index)));
        let mut panels = carve(&mut self.factor, sides);
        let pivots = carve(&mut self.pivots, (0..count).map(|index| plan.pivots(index..index + 1)));
        let job = |(index, pivots)| {
            let panels =
                [index, count + index].map(|place| panels.get_mut(place).map(take).unwrap_or_default());
            Job { index, panels, pivots, update: Vec::new() }
        };
        let mut jobs: Vec<Job<F>> = pivots.into_iter().enumerate().map(job).collect();

        for runs in &plan.stages {
            // A run's first front takes its children from earlier stages, and the others theirs from the run.
            let mut inherited: Vec<Vec<Vec<F>>> = (runs.iter())
                .map(|run| {
                    plan.tree.children_of(run.start).map(|child| take(&mut jobs[child].update)).collect()
                })
                .collect();
            let mut runs =
                Vec::from_iter(carve(&mut jobs, runs.iter().cloned()).into_iter().zip(&mut inherited));
            cpu::for_pieces(&mut runs, 1, |_, runs| {
                for (jobs, inherited) in runs {
                    jobs[0].run(plan, take(inherited), rule);
                    let first = jobs[0].index;
                    for place in 1..jobs.len() {
                        let children = plan.tree.children_of(first + place);
                        let children = children.map(|child| take(&mut jobs[child - first].update)).collect();
                        jobs[place].run(plan, children, rule);
                    }
                }
            });
        }
    }
}

impl<F: Scalar> Job<'_, F> {
    /// `children` are their updates.
    fn run(&mut self, plan: &CpuPlan, children: Vec<Vec<F>>, rule: PivotRule) {
        let (tree, shape) = (&plan.tree, plan.shape(self.index));
        let (front, below) = (&tree.fronts[self.index], shape.height - shape.width);
        // Pages that the system has zeroed would fault twice, as the sums read before they write.
        self.update.resize(plan.layout.sides() * below * below, F::zero());
        let ([lower, upper], (first, second)) = (&mut self.panels, self.update.split_at_mut(below * below));
        let mut sides =
            [FrontSide { panel: lower, update: first }, FrontSide { panel: upper, update: second }];
        let mut places = Vec::new();
        for (child, update) in tree.children_of(self.index).zip(children) {
            places.clear();
            let rows = &tree.rows[tree.fronts[child].update_rows()];
            places.extend(rows.iter().map(|&row| tree.place_in(front, row) as usize));
            for (side, square) in sides.iter_mut().zip(update.chunks(places.len().pow(2).max(1))) {
                for (j, column) in square.chunks(places.len()).enumerate() {
                    let (to, skipped) = match places[j].checked_sub(shape.width) {
                        None => (&mut side.panel[places[j] * shape.leading..], 0),
                        Some(place) => (&mut side.update[place * below..], shape.width),
                    };
                    places[j..]
                        .iter()
                        .zip(&column[j..])
                        .for_each(|(place, &entry)| to[place - skipped] += entry);
                }
            }
        }
        let signs = rule.signs.map(|signs| &signs[front.first as usize..]);
        F::factor_front(shape, &mut sides[..plan.layout.sides()], PivotRule { signs, ..rule }, self.pivots);
    }
}
