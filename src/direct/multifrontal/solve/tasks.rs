//! Cuts the two sweeps of a solve into tasks for single warps, in an order that cannot deadlock.
//!
//! With inverted panels, a front's step in either sweep is one product. A task forms some of its
//! outputs from a range of its inputs, once a counter says that those are there.

use std::cmp::Reverse;

use cudirect_analysis::{NONE, Tree};
use rayon::prelude::*;

use crate::backend::cuda::device_element;
use crate::direct::multifrontal::layout::Layout;
use crate::direct::multifrontal::schedule::{BUNDLE, TILE};

/// Outputs of a task in the gather and forward steps.
const ROWS: u32 = 32;
/// About as many warps as keep the memory of a large GPU busy.
const BUSY_WARPS: u64 = 2048;
/// Each front counts the finished tasks of its children's forward steps, and of its own three steps.
pub(super) const COUNTERS: u32 = 4;

/// As in tasks.cuh, where 0 pads a bundle.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Step {
    /// Sums the right-hand side and the children's updates for the front's own rows.
    Gather = 1,
    /// Multiplies by the panel, and gathers its inputs itself.
    GatherForward,
    Forward,
    /// Multiplies by the transposed panel.
    Backward,
}

device_element! {
    /// The work of one warp. Its first four fields, and `width`, are its front's.
    #[repr(align(16))]
    pub(in crate::direct::multifrontal) struct Task {
        pub(super) panel: u64,
        pub(super) leading: u32,
        pub(super) first: u32,
        pub(super) rows: u32,
        /// The first output, and the range of inputs, as rows or columns of the front.
        pub(super) output: u32,
        pub(super) begin: u32,
        pub(super) end: u32,
        /// The counter to wait for, and how many signals it gets in a solve.
        pub(super) wait: u32,
        pub(super) arrivals: u32,
        pub(super) signal: u32,
        pub(super) width: u16,
        pub(super) outputs: u8,
        /// The step in the low four bits. The high ones count the tasks, from this one on, that share
        /// its outputs; they are 0 in all but the first, which alone waits, writes and signals.
        pub(super) role: u8,
    }
}

/// The sizes of task that a kernel is written for.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// Outputs of a backward task.
    pub(super) columns: u32,
    /// Wider fronts gather in a step of their own.
    pub(super) widest_fused: u32,
}

/// Whole bundles, each of which waits only for earlier ones. The fronts that are not included lie at the bottom of the
/// tree, and other launches sweep them.
pub(super) fn tasks(tree: &Tree, layout: &Layout, shape: Shape, is_included: &[bool]) -> Vec<Task> {
    let (mut levels, mut heights) = (Vec::<Vec<usize>>::new(), vec![0; tree.fronts.len()]);
    for (index, front) in tree.fronts.iter().enumerate().filter(|&(index, _)| is_included[index]) {
        levels.resize_with(levels.len().max(heights[index] + 1), Vec::new);
        levels[heights[index]].push(index);
        if front.parent != NONE {
            heights[front.parent as usize] = heights[front.parent as usize].max(heights[index] + 1);
        }
    }
    let planner = Planner { tree, layout, shape, is_included };
    let of_level = |level: &Vec<usize>| {
        [
            stage(level.iter().flat_map(|&front| planner.gather(front)).collect()),
            stage(level.iter().flat_map(|&front| planner.forward(front)).collect()),
            stage(level.iter().rev().flat_map(|&front| planner.backward(front)).collect()),
        ]
    };
    let stages: Vec<[Vec<Task>; 3]> = levels.par_iter().map(of_level).collect();
    let (forward, backward) =
        (stages.iter().flat_map(|own| &own[..2]), stages.iter().rev().map(|own| &own[2]));
    Vec::from_iter(forward.chain(backward).map(Vec::as_slice)).concat()
}

/// Bundles of independent tasks, each split by its inputs among a team of warps. The fewer tasks there are, the larger
/// the teams, so that the stage ends sooner.
fn stage(mut whole: Vec<Task>) -> Vec<Task> {
    let mut tasks = Vec::with_capacity(whole.len() + BUNDLE);
    let rounds = |task: &Task| (task.end - task.begin).div_ceil(32);
    let total: u64 = whole.iter().map(|task| u64::from(rounds(task))).sum();
    let each = (total / BUSY_WARPS).clamp(1, 2) as u32;
    whole.sort_by_key(|task| Reverse(rounds(task)));
    for task in whole {
        // Team sizes are decreasing powers of two, so no team straddles two bundles.
        let warps = rounds(&task).div_ceil(each).next_power_of_two().min(BUNDLE as u32);
        let bound = |warp: u32| (task.begin + 32 * (rounds(&task) * warp / warps)).min(task.end);
        tasks.extend((0..warps).map(|warp| Task {
            begin: bound(warp),
            end: bound(warp + 1),
            role: task.role | if warp == 0 { (warps as u8) << 4 } else { 0 },
            ..task
        }));
    }
    tasks.resize(tasks.len().next_multiple_of(BUNDLE), Task::default());
    tasks
}

struct Planner<'a> {
    tree: &'a Tree,
    layout: &'a Layout,
    shape: Shape,
    is_included: &'a [bool],
}

/// A counter and the signals that it gets in a solve.
type Counter = (u32, u32);

impl Planner<'_> {
    fn gather(&self, index: usize) -> impl Iterator<Item = Task> {
        let front = self.tree.fronts[index];
        let outputs = if front.width > self.shape.widest_fused { front.width } else { 0 };
        self.split(index, Step::Gather, outputs, ROWS, self.children_done(index), self.gather_done(index).0)
    }

    fn forward(&self, index: usize) -> impl Iterator<Item = Task> {
        let front = self.tree.fronts[index];
        let (step, wait) = match front.width > self.shape.widest_fused {
            true => (Step::Forward, self.gather_done(index)),
            false => (Step::GatherForward, self.children_done(index)),
        };
        let signal = match front.parent {
            NONE => self.forward_done(index).0,
            parent => COUNTERS * parent,
        };
        self.split(index, step, front.height, ROWS, wait, signal)
            .map(move |task| Task { end: front.width.min(task.output + ROWS), ..task })
    }

    fn backward(&self, index: usize) -> impl Iterator<Item = Task> {
        let front = self.tree.fronts[index];
        let wait = if front.parent == NONE {
            self.forward_done(index)
        } else {
            self.backward_done(front.parent as usize)
        };
        let alignment = if self.layout.has_full_tiles { TILE } else { 1 };
        self.split(index, Step::Backward, front.width, self.shape.columns, wait, self.backward_done(index).0)
            .map(move |task| Task { begin: task.output / alignment * alignment, end: front.height, ..task })
    }

    fn children_done(&self, index: usize) -> Counter {
        let children = self.tree.children_of(index).filter(|&child| self.is_included[child]);
        (COUNTERS * index as u32, children.map(|child| self.forward_done(child).1).sum())
    }

    fn gather_done(&self, index: usize) -> Counter {
        (COUNTERS * index as u32 + 1, self.tree.fronts[index].width.div_ceil(ROWS))
    }

    /// Only a root's forward tasks signal this counter. The others signal their parent's.
    fn forward_done(&self, index: usize) -> Counter {
        (COUNTERS * index as u32 + 2, self.tree.fronts[index].height.div_ceil(ROWS))
    }

    fn backward_done(&self, index: usize) -> Counter {
        (COUNTERS * index as u32 + 3, self.tree.fronts[index].width.div_ceil(self.shape.columns))
    }

    /// A front's tasks for `outputs` outputs, `each` at a time. Their ranges of inputs are still empty.
    fn split(
        &self,
        index: usize,
        step: Step,
        outputs: u32,
        each: u32,
        wait: Counter,
        signal: u32,
    ) -> impl Iterator<Item = Task> {
        let (front, panel) = (self.tree.fronts[index], self.layout.panels[index]);
        (0..outputs).step_by(each as usize).map(move |output| Task {
            panel: panel.start,
            leading: panel.leading,
            first: front.first,
            rows: front.rows,
            output,
            begin: 0,
            end: 0,
            wait: wait.0,
            arrivals: wait.1,
            signal,
            width: front.width as u16,
            outputs: each.min(outputs - output) as u8,
            role: step as u8,
        })
    }
}
