//! All that the host decides about a factorisation and its solves.

use std::sync::{Arc, Weak};

use cudirect_analysis::{SMALL, Stages, Tree};
use parking_lot::Mutex;

use super::arrays::{self, Child, Front};
use super::fronts::{Cholesky, Pivoted};
use super::indices::Indices;
use super::layout::Layout;
use super::schedule::Schedule;
use super::solve::{self, Sweeps};
use crate::backend::Context;
use crate::direct::options::Options;
use crate::error::Result;
use crate::scalar::Scalar;

/// What the analysis has found, for a plan on either backend.
pub(in crate::direct) struct Shape<'a> {
    pub(in crate::direct) tree: Arc<Tree>,
    /// For an unsymmetric matrix, the row that goes with each column.
    pub(in crate::direct) rows: Option<&'a [u32]>,
    /// Whether the top levels of the tree were made one front.
    pub(in crate::direct) dense_top: bool,
}

/// The bytes of a number.
#[derive(Clone, Copy)]
pub(in crate::direct) struct Widths {
    /// In the vectors, and so in the kernels' registers.
    pub(in crate::direct) vector: usize,
    /// In the factor.
    pub(in crate::direct) stored: usize,
    pub(super) is_complex: bool,
}

impl Widths {
    pub(in crate::direct) fn of<T: Scalar>(options: &Options) -> Self {
        let stored = if options.single_precision_factor { size_of::<T::Single>() } else { size_of::<T>() };
        Self { vector: size_of::<T>(), stored, is_complex: T::IS_COMPLEX }
    }
}

/// The caller's row at each pivot, unless the rows are in the order of the columns.
pub(super) fn equations(tree: &Tree, rows: Option<&[u32]>) -> Option<Vec<u32>> {
    let rows = rows.filter(|rows| !rows.is_sorted())?;
    Some(tree.permutation.iter().map(|&column| rows[column as usize]).collect())
}

/// A block's copies run on past the last row of a panel, by less than so many numbers.
const OVERRUN: usize = 160;

pub(in crate::direct) struct Plan {
    pub(super) tree: Arc<Tree>,
    pub(super) equations: Option<Vec<u32>>,
    pub(super) layout: Layout,
    pub(super) fronts: Vec<Front>,
    pub(super) children: Vec<Child>,
    pub(super) schedule: Schedule,
    /// Those of a solve with one right-hand side.
    pub(super) sweeps: Sweeps,
    /// The peak storage of one side of the update matrices (contribution blocks), in entries.
    pub(super) updates_len: usize,
    dense_top: bool,
    widths: Widths,
    /// Alive as long as a factorisation is, so that the plan alone holds no device memory.
    indices: Mutex<Weak<Indices>>,
}

impl Plan {
    /// Pivoting inside the tiles on a panel's diagonal fills them.
    pub(in crate::direct) fn new(
        Shape { tree, rows, dense_top }: Shape,
        pivots: bool,
        widths: Widths,
    ) -> Self {
        let _span = tracing::debug_span!("schedule").entered();
        let layout = Layout::new(&tree, rows.is_none(), pivots);
        let factoring = || {
            let allowance = (layout.len / 2).max(1 << 19) / layout.sides() as u64;
            let packed = |front: &cudirect_analysis::Front| {
                u64::from(front.below()) * u64::from(front.below() + 1) / 2
            };
            let Stages { stages, updates, workspace_len } =
                Stages::new(&tree.fronts, &Vec::from_iter(tree.fronts.iter().map(packed)), allowance);
            let schedule = || Schedule::new(&tree, &stages, layout.sides() as u8);
            (rayon::join(schedule, || arrays::records(&tree, &layout, &updates)), workspace_len as usize)
        };
        let solving = || (Sweeps::new(&tree, &layout, widths.vector), equations(&tree, rows));
        let (((schedule, (fronts, children)), updates_len), (sweeps, equations)) =
            rayon::join(factoring, solving);
        let indices = Mutex::default();
        Self {
            tree,
            equations,
            layout,
            fronts,
            children,
            schedule,
            sweeps,
            updates_len,
            dense_top,
            widths,
            indices,
        }
    }

    /// The caller's column at each pivot.
    pub(in crate::direct) fn permutation(&self) -> &[u32] {
        &self.tree.permutation
    }

    pub(in crate::direct) fn factor_len(&self) -> usize {
        self.layout.len as usize + OVERRUN
    }

    /// All else that the first factorisation allocates, at most.
    pub(in crate::direct) fn bytes_beside_factor(&self) -> usize {
        let inverse =
            if self.keeps_inverse() { self.widths.vector * self.permutation().len().pow(2) } else { 0 };
        let order = self.permutation().len();
        let of_kind = if self.layout.has_full_tiles {
            Pivoted::bytes(order, self.widths.is_complex)
        } else {
            Cholesky::BYTES
        };
        Indices::bytes(self)
            + of_kind
            + 4 * self.counters_len()
            + solve::state_bytes(&self.tree)
            + self.workspace_bytes()
            + inverse
    }

    /// The indices of a living factorisation, or else a new copy on the device.
    pub(super) fn indices(&self, context: &Context) -> Result<Arc<Indices>> {
        if let Some(indices) = self.indices.lock().upgrade() {
            return Ok(indices);
        }
        // The upload takes the stream's lock, which another thread may hold while it waits for this one.
        let indices = Arc::new(Indices::upload(context, self)?);
        *self.indices.lock() = Arc::downgrade(&indices);
        Ok(indices)
    }

    /// A small matrix that is one front is solved by one product in place of two.
    pub(super) fn keeps_inverse(&self) -> bool {
        self.dense_top
            && self.widths.vector == self.widths.stored
            && self.tree.fronts.len() == 1
            && self.permutation().len() <= SMALL
    }

    /// Factoring and solving use the same workspace.
    pub(super) fn workspace_bytes(&self) -> usize {
        let solving = solve::work_len(&self.tree) + self.equations.as_ref().map_or(0, Vec::len);
        (self.widths.vector * solving)
            .max(self.widths.stored * (self.updates_start() + self.layout.sides() * self.updates_len))
    }

    /// The tickets of each launch, and then the progress of each side.
    pub(super) fn counters_len(&self) -> usize {
        self.schedule.launches.len() + self.layout.sides() * arrays::progress_len(&self.tree)
    }

    /// In the workspace, a number for each pivot comes first.
    pub(super) fn updates_start(&self) -> usize {
        self.permutation().len().next_multiple_of(16)
    }
}
