//! How the CPU's threads share a tree: whole subtrees at the bottom, and single fronts above them.

use std::ops::Range;
use std::sync::Arc;

use cudirect_analysis::{NONE, Tree, inverse};
use cudirect_faer::{PanelShape, Pivot};

use crate::backend::cpu;
use crate::csr::Pattern;
use crate::direct::engine::RHS_BLOCK;
use crate::direct::multifrontal::layout::Layout;
use crate::direct::multifrontal::plan::{self, Shape};

/// Stands for an entry above the diagonal of a symmetric matrix, which is not read.
pub(super) const UNUSED: u64 = u64::MAX;
/// Added to the place of an entry that the ordering has moved above the diagonal.
pub(super) const MIRRORED: u64 = 1 << 63;
/// A subtree has at most this share of the factor, or so few entries that other threads would not pay. Neither depends
/// on the number of threads, and so the results do not.
const SHARES: u64 = 64;
const LEAST_SHARE: u64 = 1 << 15;

pub(in crate::direct) struct CpuPlan {
    pub(super) tree: Arc<Tree>,
    pub(super) layout: Layout,
    /// The caller's row at each pivot. The tree has the columns.
    pub(super) equations: Vec<u32>,
    /// Sets of independent runs of fronts, each run with its root last: the subtrees, and then the levels above them.
    pub(super) stages: Vec<Vec<Range<usize>>>,
}

impl CpuPlan {
    pub(in crate::direct) fn new(Shape { tree, rows, .. }: Shape) -> Self {
        let (layout, fronts) = (Layout::new(&tree, rows.is_none(), true), &tree.fronts);
        let equations = plan::equations(&tree, rows).unwrap_or_else(|| tree.permutation.clone());
        let mut firsts: Vec<usize> = Vec::with_capacity(fronts.len());
        for index in 0..fronts.len() {
            firsts.push(tree.children_of(index).next().map_or(index, |child| firsts[child]));
        }
        let share = (layout.len / layout.sides() as u64 / SHARES).max(LEAST_SHARE);
        let is_top = |index: usize| {
            let own = u64::from(fronts[index].width) * u64::from(fronts[index].height);
            layout.panels[index].start + own - layout.panels[firsts[index]].start > share
        };
        let (mut top, below): (Vec<usize>, Vec<usize>) = (0..fronts.len()).partition(|&index| is_top(index));
        top.sort_by_key(|&index| fronts[index].level);
        let roots = below
            .into_iter()
            .filter(|&index| fronts[index].parent == NONE || is_top(fronts[index].parent as usize));
        let levels = top.chunk_by(|&a, &b| fronts[a].level == fronts[b].level);
        let levels = levels.map(|level| level.iter().map(|&index| index..index + 1).collect());
        let stages = [roots.map(|root| firsts[root]..root + 1).collect()].into_iter().chain(levels).collect();
        Self { tree, layout, equations, stages }
    }

    /// The caller's column at each pivot.
    pub(in crate::direct) fn permutation(&self) -> &[u32] {
        &self.tree.permutation
    }

    pub(in crate::direct) fn factor_len(&self) -> usize {
        self.layout.len as usize
    }

    /// All else that the engine takes for a matrix of so many entries. `stored` is the size of a number in the factor.
    pub(in crate::direct) fn bytes_beside_factor(&self, entries: usize, stored: usize) -> usize {
        let order = self.equations.len();
        stored * self.peak_of_updates().max(2 * RHS_BLOCK * order) + 8 * entries + size_of::<Pivot>() * order
    }

    /// Without those inside the subtrees, which are small beside the updates of all their roots.
    fn peak_of_updates(&self) -> usize {
        let len = |index: usize| self.layout.sides() * (self.tree.fronts[index].below() as usize).pow(2);
        let (mut alive, mut peak) = (0, 0);
        for runs in &self.stages {
            alive += runs.iter().map(|run| len(run.end - 1)).sum::<usize>();
            peak = peak.max(alive);
            // Only a single front has children outside its run.
            alive -= runs.iter().flat_map(|run| self.tree.children_of(run.start)).map(len).sum::<usize>();
        }
        peak
    }

    pub(super) fn shape(&self, index: usize) -> PanelShape {
        let (front, panel) = (&self.tree.fronts[index], self.layout.panels[index]);
        PanelShape {
            width: front.width as usize,
            height: front.height as usize,
            leading: panel.leading as usize,
        }
    }

    /// Where one side of a front's panel lies in the factor.
    pub(super) fn panel(&self, side: usize, index: usize) -> Range<usize> {
        let (start, shape) = (self.layout.panels[index].start as usize, self.shape(index));
        let start = side * self.layout.backward_offset as usize + start;
        start..start + shape.leading * shape.width
    }

    /// The pivots of a run of fronts.
    pub(super) fn pivots(&self, fronts: Range<usize>) -> Range<usize> {
        let last = &self.tree.fronts[fronts.end - 1];
        self.tree.fronts[fronts.start].first as usize..(last.first + last.width) as usize
    }

    /// Finds the place in the factor of each entry.
    pub(super) fn place(&self, a: &Pattern, places: &mut [u64]) {
        let (rows, columns, fronts) =
            (inverse(&self.equations), inverse(&self.tree.permutation), &self.tree.fronts);
        let owners = self.tree.front_of_column();
        let place = |i: usize, j: usize| {
            if self.layout.sides() == 1 && j > i {
                return UNUSED;
            }
            let (row, column) = (rows[i].max(columns[j]), rows[i].min(columns[j]));
            let index = owners[column as usize] as usize;
            let (front, panel) = (&fronts[index], self.layout.panels[index]);
            let row = self.tree.place_in(front, row);
            let side = if rows[i] < columns[j] { MIRRORED + self.layout.backward_offset } else { 0 };
            side + panel.start + u64::from(column - front.first) * u64::from(panel.leading) + u64::from(row)
        };
        cpu::for_rows(
            a.offsets.host(),
            places,
            || (),
            |(), i, places| {
                let columns = &a.indices.host()[a.host_range(i)];
                places.iter_mut().zip(columns).for_each(|(own, &j)| *own = place(i, j as usize));
            },
        );
    }
}
