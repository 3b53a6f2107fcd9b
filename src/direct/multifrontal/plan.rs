//! All that the host decides about a factorisation and its solves.

use std::sync::{Arc, Weak};

use cudirect_analysis::{SMALL, Stages, Tree};
use parking_lot::Mutex;

use super::fronts::FrontKind;
use super::indices::Indices;
use super::layout::Layout;
use super::schedule::{Front, Schedule};
use super::solve::{self, Task};
use crate::backend::Context;
use crate::error::Result;

/// What the analysis has found, for a plan on either backend.
pub(in crate::direct) struct Shape<'a> {
    pub(in crate::direct) tree: Arc<Tree>,
    /// For an unsymmetric matrix, the row that goes with each column.
    pub(in crate::direct) rows: Option<&'a [u32]>,
    /// Whether the top levels of the tree were made one front.
    pub(in crate::direct) dense_top: bool,
}

/// The caller's row at each pivot, unless the rows are in the order of the columns.
pub(super) fn equations(tree: &Tree, rows: Option<&[u32]>) -> Option<Vec<u32>> {
    let rows = rows.filter(|rows| !rows.is_sorted())?;
    Some(tree.permutation.iter().map(|&column| rows[column as usize]).collect())
}

pub(in crate::direct) struct Plan<K: FrontKind> {
    pub(super) tree: Arc<Tree>,
    equations: Option<Vec<u32>>,
    pub(super) layout: Layout,
    pub(super) schedule: Schedule<K::Step>,
    /// The tasks of a solve with one right-hand side.
    tasks: Vec<Task>,
    /// The peak storage of one side of the update matrices (contribution blocks), in entries.
    pub(super) updates_len: usize,
    dense_top: bool,
    /// Alive as long as a factorisation is, so that the plan alone holds no device memory.
    indices: Mutex<Weak<Indices>>,
}

impl<K: FrontKind> Plan<K> {
    pub(in crate::direct) fn new(Shape { tree, rows, dense_top }: Shape) -> Self {
        let layout = Layout::new(&tree, rows.is_none(), K::HAS_FULL_TILES);
        let allowance = (layout.len / 2).max(1 << 19) / layout.sides() as u64;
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
        let (updates_len, equations) = (workspace_len as usize, equations(&tree, rows));
        Self { tree, equations, layout, schedule, tasks, updates_len, dense_top, indices: Mutex::default() }
    }

    /// The caller's column at each pivot.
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
            + 8 * self.equations.as_ref().map_or(0, Vec::len)
            + K::BYTES_FOR_EACH_PIVOT * (self.permutation().len() + 1)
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
        let indices = Arc::new(Indices::upload(
            context,
            &self.tree,
            self.equations.as_deref(),
            &self.schedule,
            &self.tasks,
        )?);
        *self.indices.lock() = Arc::downgrade(&indices);
        Ok(indices)
    }

    /// A small matrix that is one front is solved by one product in place of two.
    pub(super) fn keeps_inverse(&self, real: usize, stored: usize) -> bool {
        self.dense_top && real == stored && self.tree.fronts.len() == 1 && self.permutation().len() <= SMALL
    }

    /// Factoring and solving use the same workspace.
    pub(super) fn workspace_bytes(&self, real: usize, stored: usize) -> usize {
        let solving = solve::work_len(&self.tree) + self.equations.as_ref().map_or(0, Vec::len);
        (real * solving).max(stored * (self.updates_start() + self.layout.sides() * self.updates_len))
    }

    /// In the workspace, the reciprocals of the pivots come first.
    pub(super) fn updates_start(&self) -> usize {
        self.permutation().len().next_multiple_of(16)
    }
}
