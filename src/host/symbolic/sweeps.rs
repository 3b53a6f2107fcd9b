//! Cuts the two sweeps of a solve into tasks for single warps, in an order that cannot deadlock.
//!
//! With inverted panels, a front's step in either sweep is one product. A task forms some of its
//! outputs from a range of its inputs, once a counter says that those are there.

use std::cmp::Reverse;

use super::tree::{Front, Tree};
use crate::host::graph::NONE;

/// Tasks in a bundle, which one block runs at once.
pub(crate) const BUNDLE: usize = 8;
/// Outputs of a task, except in the backward sweep.
const ROWS: u32 = 32;
/// About as many warps as a large GPU runs at once.
const RESIDENT_WARPS: u64 = 4096;
/// Counters of each front: one for each step's tasks, and one that its children's go to.
const COUNTERS: u32 = 4;

#[derive(Clone, Copy, Debug, Default)]
#[repr(u8)]
pub(crate) enum Step {
    #[default]
    Idle,
    /// Sums the right-hand side and the children's updates for the front's own rows.
    Gather,
    /// Multiplies by the panel, and gathers its inputs itself.
    GatherForward,
    Forward,
    /// Multiplies by the transposed panel.
    Backward,
}

/// As the kernels read it.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(16))]
pub(crate) struct Task {
    pub(crate) panel: u64,
    pub(crate) leading: u32,
    pub(crate) first: u32,
    pub(crate) rows: u32,
    /// The first output, and the range of inputs, as rows or columns of the front.
    pub(crate) output: u32,
    pub(crate) begin: u32,
    pub(crate) end: u32,
    /// The counter to wait for, and how many signals it gets in a solve.
    pub(crate) wait: u32,
    pub(crate) arrivals: u32,
    pub(crate) signal: u32,
    pub(crate) width: u16,
    pub(crate) outputs: u8,
    /// The step in the low four bits. The high ones count the tasks, from this one on, that share
    /// its outputs; they are 0 in all but the first, which alone waits, writes and signals.
    pub(crate) role: u8,
}

/// What suits a kernel.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    /// Outputs of a backward task.
    pub(crate) columns: u32,
    /// Wider fronts gather in a step of their own.
    pub(crate) widest_fused: u32,
}

pub(crate) struct Sweeps {
    /// Whole bundles. Each waits only for earlier ones.
    pub(crate) tasks: Vec<Task>,
    pub(crate) counters: usize,
}

impl Sweeps {
    pub(crate) fn new(tree: &Tree, shape: Shape) -> Self {
        let mut levels = vec![Vec::new(); tree.levels()];
        tree.fronts.iter().enumerate().for_each(|(index, front)| levels[front.level as usize].push(index));
        let mut sweeps = Self { tasks: Vec::new(), counters: tree.fronts.len() * COUNTERS as usize };
        let planner = Planner { tree, shape };
        for level in &levels {
            sweeps.add_stage(level.iter().flat_map(|&front| planner.gather(front)).collect());
            sweeps.add_stage(level.iter().flat_map(|&front| planner.forward(front)).collect());
        }
        for level in levels.iter().rev() {
            sweeps.add_stage(level.iter().rev().flat_map(|&front| planner.backward(front)).collect());
        }
        sweeps
    }

    /// Adds independent tasks. The fewer there are, the more warps share each, to end sooner.
    fn add_stage(&mut self, mut whole: Vec<Task>) {
        let rounds = |task: &Task| (task.end - task.begin).div_ceil(32);
        let total: u64 = whole.iter().map(|task| u64::from(rounds(task))).sum();
        let each = (total / RESIDENT_WARPS).clamp(1, 8) as u32;
        whole.sort_by_key(|task| Reverse(rounds(task)));
        for task in whole {
            // Falling powers of two never straddle a bundle.
            let warps = rounds(&task).div_ceil(each).next_power_of_two().min(BUNDLE as u32);
            let bound = |warp: u32| (task.begin + 32 * (rounds(&task) * warp / warps)).min(task.end);
            self.tasks.extend((0..warps).map(|warp| Task {
                begin: bound(warp),
                end: bound(warp + 1),
                role: task.role | if warp == 0 { (warps as u8) << 4 } else { 0 },
                ..task
            }));
        }
        self.tasks.resize(self.tasks.len().next_multiple_of(BUNDLE), Task::default());
    }
}

struct Planner<'a> {
    tree: &'a Tree,
    shape: Shape,
}

/// A counter and the signals that it gets in a solve.
type Counter = (u32, u32);

impl Planner<'_> {
    fn gather(&self, index: usize) -> impl Iterator<Item = Task> {
        let front = self.tree.fronts[index];
        let outputs = if front.width > self.shape.widest_fused { front.width } else { 0 };
        tasks(front, Step::Gather, outputs, ROWS, self.updated(index), self.gathered(index).0)
    }

    fn forward(&self, index: usize) -> impl Iterator<Item = Task> {
        let front = self.tree.fronts[index];
        let (step, wait) = match front.width > self.shape.widest_fused {
            true => (Step::Forward, self.gathered(index)),
            false => (Step::GatherForward, self.updated(index)),
        };
        let signal = match front.parent {
            NONE => self.turned(index).0,
            parent => COUNTERS * parent,
        };
        tasks(front, step, front.height, ROWS, wait, signal)
            .map(move |task| Task { end: front.width.min(task.output + ROWS), ..task })
    }

    fn backward(&self, index: usize) -> impl Iterator<Item = Task> {
        let front = self.tree.fronts[index];
        let wait = if front.parent == NONE { self.turned(index) } else { self.solved(front.parent as usize) };
        tasks(front, Step::Backward, front.width, self.shape.columns, wait, self.solved(index).0)
            .map(move |task| Task { begin: task.output, end: front.height, ..task })
    }

    fn updated(&self, index: usize) -> Counter {
        let children = self.tree.children_of(index).map(|child| self.turned(child).1);
        (COUNTERS * index as u32, children.sum())
    }

    fn gathered(&self, index: usize) -> Counter {
        (COUNTERS * index as u32 + 1, self.tree.fronts[index].width.div_ceil(ROWS))
    }

    /// The end of a root's forward step.
    fn turned(&self, index: usize) -> Counter {
        (COUNTERS * index as u32 + 2, self.tree.fronts[index].height.div_ceil(ROWS))
    }

    fn solved(&self, index: usize) -> Counter {
        (COUNTERS * index as u32 + 3, self.tree.fronts[index].width.div_ceil(self.shape.columns))
    }
}

/// Tasks without inputs for `outputs` outputs, `each` at a time.
fn tasks(
    front: Front,
    step: Step,
    outputs: u32,
    each: u32,
    wait: Counter,
    signal: u32,
) -> impl Iterator<Item = Task> {
    (0..outputs).step_by(each as usize).map(move |output| Task {
        panel: front.panel,
        leading: front.leading,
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
