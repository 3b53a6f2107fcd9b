//! All that the host decides about a factorisation and its solves.

use std::sync::{Arc, Weak};

use cudirect_analysis::{Elimination, Graph, SMALL, Stages, Tree};
use parking_lot::Mutex;

use super::fronts::FrontKind;
use super::indices::Indices;
use super::layout::Layout;
use super::schedule::{Front, Schedule};
use super::solve::{self, Task};
use crate::backend::Context;
use crate::error::{Error, Result};

pub(in crate::direct) struct Plan<K: FrontKind> {
    pub(super) tree: Tree,
    pub(super) layout: Layout,
    pub(super) schedule: Schedule<K::Step>,
    /// The tasks of a solve with one right-hand side.
    tasks: Vec<Task>,
    /// The peak storage of the update matrices (contribution blocks), in entries.
    updates_len: usize,
    dense_top: bool,
    /// Alive as long as a factorisation is, so that the plan alone holds no device memory.
    indices: Mutex<Weak<Indices>>,
}

impl<K: FrontKind> Plan<K> {
    /// With `dense_top`, the top levels of the tree become one front, zeros included.
    pub(in crate::direct) fn new(graph: &Graph, elimination: &Elimination, dense_top: bool) -> Result<Self> {
        // Merging a level saves one wait in each sweep, but stores zeros. At these widths the two costs meet.
        let top = match graph.len() {
            _ if !dense_top => 0,
            order if order <= SMALL => SMALL,
            _ => SMALL / 2,
        };
        let tree = Tree::new(graph, elimination, top).map_err(Error::of_analysis)?;
        let layout = Layout::new(&tree, K::SYMMETRIC);
        let allowance = (layout.len / 2).max(1 << 19);
        let (Stages { stages, updates, workspace_len }, tasks) = rayon::join(
            || Stages::new(&tree, K::update_len, allowance),
            || solve::tasks_for_one(&tree, &layout),
        );
        let placed = |index: usize| {
            let (front, panel) = (&tree.fronts[index], layout.panels[index]);
            Front {
                panel: panel.start,
                update: updates[index],
                first: front.first,
                width: front.width,
                height: front.height,
                leading: panel.leading,
                rows: front.rows,
                children: tree.child_offsets[index],
                children_end: tree.child_offsets[index + 1],
                update_leading: K::update_leading(front).unwrap_or(0),
            }
        };
        let fronts = (0..tree.fronts.len()).map(placed).collect();
        let mut schedule = Schedule { fronts, steps: Vec::new(), items: Vec::new() };
        for stage in stages {
            let stage = schedule.widest_first(stage);
            schedule.add_assembly(&stage);
            K::schedule_stage(&mut schedule, &stage);
        }
        let all = schedule.widest_first((0..tree.fronts.len() as u32).collect());
        K::schedule_inversion(&mut schedule, &all);
        let updates_len = workspace_len as usize;
        Ok(Self { tree, layout, schedule, tasks, updates_len, dense_top, indices: Mutex::default() })
    }

    /// The caller's row at each pivot.
    pub(in crate::direct) fn permutation(&self) -> &[u32] {
        &self.tree.permutation
    }

    pub(in crate::direct) fn factor_len(&self) -> usize {
        self.layout.len as usize
    }

    /// All else that the first factorisation allocates, except the libraries' scratch. `real` and `stored` are the
    /// sizes of a number in the vectors and in the factor.
    pub(in crate::direct) fn bytes_beside_factor(&self, real: usize, stored: usize) -> usize {
        let inverse =
            if self.keeps_inverse(real, stored) { real * self.permutation().len().pow(2) } else { 0 };
        let status = size_of::<[u32; 2]>() + solve::state_bytes(&self.tree);
        Indices::bytes(&self.tree, &self.schedule, &self.tasks)
            + status
            + self.workspace_bytes(real, stored)
            + inverse
    }

    /// The indices of a living factorisation, or else a new copy on the device.
    pub(super) fn indices(&self, context: &Context) -> Result<Arc<Indices>> {
        if let Some(indices) = self.indices.lock().upgrade() {
            return Ok(indices);
        }
        // The upload takes the stream's lock, which another thread may hold while it waits for this one.
        let indices = Arc::new(Indices::upload(context, &self.tree, &self.schedule, &self.tasks)?);
        *self.indices.lock() = Arc::downgrade(&indices);
        Ok(indices)
    }

    /// A small matrix that is one front is solved by one product in place of two.
    pub(super) fn keeps_inverse(&self, real: usize, stored: usize) -> bool {
        self.dense_top && real == stored && self.tree.fronts.len() == 1 && self.permutation().len() <= SMALL
    }

    /// Factoring and solving use the same workspace.
    pub(super) fn workspace_bytes(&self, real: usize, stored: usize) -> usize {
        (real * solve::work_len(&self.tree)).max(stored * (self.updates_start() + self.updates_len))
    }

    /// In the workspace, the reciprocals of the pivots come first.
    pub(super) fn updates_start(&self) -> usize {
        self.permutation().len().next_multiple_of(16)
    }
}
