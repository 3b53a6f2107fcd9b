//! The launches of a factorisation and the tasks of a solve, as the kernels read them.

use cudarc::driver::{DeviceRepr, ValidAsZeroBits};

use crate::backend::cuda::BLOCK;
use crate::direct::cholesky::Bytes;
use crate::error::Result;
use crate::host::graph::Graph;
use crate::host::symbolic::batches::Batches;
use crate::host::symbolic::sweeps::{Shape, Sweeps, Task};
use crate::host::symbolic::{self, Elimination, Front, SMALL, Tree};

/// What `solve_one.cu` and `solve_many.cu` are written for.
pub(super) const ONE: Shape = Shape { columns: 16, widest_fused: 256 };
pub(super) const MANY: Shape = Shape { columns: 32, widest_fused: 256 };

/// The side of a warp's tile.
const TILE: u32 = 32;

pub(in crate::direct::cholesky) struct Plan {
    pub(in crate::direct::cholesky) tree: Tree,
    pub(super) fronts: Vec<FrontOnDevice>,
    pub(super) steps: Vec<Step>,
    /// What the launches among the steps work on.
    pub(super) entries: Vec<Entry>,
    pub(super) sweeps: Sweeps,
    updates_len: usize,
    collapsed: bool,
}

/// As `Front` in tile.cuh.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct FrontOnDevice {
    pub(super) panel: u64,
    pub(super) update: u64,
    first: u32,
    pub(super) width: u32,
    pub(super) height: u32,
    pub(super) leading: u32,
    rows: u32,
    children: [u32; 2],
    pub(super) square: u32,
}

/// As `Entry` in factor.cu.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Entry {
    front: u32,
    start: u32,
}

macro_rules! plain_integers {
    ($($name:ty),*) => {$(
        // SAFETY: it has the C layout, and consists of integers.
        unsafe impl DeviceRepr for $name {}
        // SAFETY: as above.
        unsafe impl ValidAsZeroBits for $name {}
    )*};
}

plain_integers!(FrontOnDevice, Entry, Task);

pub(super) enum Step {
    /// A kernel of factor.cu, which says what an item is.
    Launch { kernel: Kernel, entries: std::ops::Range<usize>, items: usize },
    /// potrf, trsm and syrk on this front.
    Library(u32),
}

#[derive(Clone, Copy)]
pub(super) enum Kernel {
    AssemblePanels,
    /// From this column on.
    FactorColumns(u32),
    MakeUpdates,
    InvertPanels,
}

impl Plan {
    pub(in crate::direct::cholesky) fn new(
        graph: &Graph,
        elimination: &Elimination,
        collapse: bool,
    ) -> Result<Self> {
        // Beyond these widths, the two waits that a level costs are shorter than reading its zeros.
        let top = match graph.len() {
            _ if !collapse => 0,
            order if order <= SMALL => SMALL,
            _ => SMALL / 2,
        };
        let tree = symbolic::assembly_tree(graph, elimination, top)?;
        let allowance = (tree.factor_len / 2).max(1 << 19);
        let (Batches { batches, updates, workspace_len }, sweeps) =
            rayon::join(|| Batches::new(&tree, update_len, allowance), || Sweeps::new(&tree, ONE));
        let on_device = |((front, update), children): ((&Front, u64), &[u32])| FrontOnDevice {
            panel: front.panel,
            update,
            first: front.first,
            width: front.width,
            height: front.height,
            leading: front.leading,
            rows: front.rows,
            children: [children[0], children[1]],
            square: square(front).unwrap_or(0),
        };
        let fronts =
            tree.fronts.iter().zip(updates).zip(tree.child_offsets.windows(2)).map(on_device).collect();
        let (steps, entries, updates_len) = (Vec::new(), Vec::new(), workspace_len as usize);
        let mut plan = Self { tree, fronts, steps, entries, sweeps, updates_len, collapsed: collapse };
        batches.into_iter().for_each(|batch| plan.add_batch(batch));
        let all = plan.widest_first((0..plan.fronts.len() as u32).collect());
        plan.add_launch(Kernel::InvertPanels, &all, |front| front.height.div_ceil(TILE));
        Ok(plan)
    }

    /// `real` and `stored` are the sizes of a number in the vectors and in the factor.
    pub(in crate::direct::cholesky) fn bytes(&self, real: usize, stored: usize) -> Bytes {
        let Tree { vertices, rows, children, source_offsets, sources, factor_len, .. } = &self.tree;
        let indices = 3 * vertices.len() + rows.len() + children.len() + source_offsets.len() + sources.len();
        let tables = size_of_val(&*self.fronts) + size_of_val(&*self.entries) + sweep_bytes(&self.sweeps);
        let rest = 4 * (indices + 2) + tables + self.workspace_bytes(real, stored);
        let factor = u128::from(*factor_len) * stored as u128;
        let inverse = if self.keeps_inverse(real, stored) { real * vertices.len().pow(2) } else { 0 };
        Bytes { factor, total: factor + (rest + inverse) as u128 }
    }

    /// A small matrix that is one front is solved by one product in place of two.
    pub(super) fn keeps_inverse(&self, real: usize, stored: usize) -> bool {
        self.collapsed && real == stored && self.fronts.len() == 1 && self.tree.vertices.len() <= SMALL
    }

    /// Factoring and solving take turns in one workspace.
    pub(super) fn workspace_bytes(&self, real: usize, stored: usize) -> usize {
        (real * self.work_rows()).max(stored * (self.updates_start() + self.updates_len))
    }

    /// The numbers that a solve keeps for each right-hand side.
    pub(super) fn work_rows(&self) -> usize {
        2 * self.tree.vertices.len() + self.tree.rows.len()
    }

    /// The reciprocals of the pivots come first.
    pub(super) fn updates_start(&self) -> usize {
        self.tree.vertices.len().next_multiple_of(16)
    }

    fn add_batch(&mut self, batch: Vec<u32>) {
        let batch = self.widest_first(batch);
        self.add_launch(Kernel::AssemblePanels, &batch, |front| {
            let has_children = front.children[0] < front.children[1];
            u32::from(has_children) * front.height.div_ceil(TILE) * front.width.div_ceil(TILE)
        });
        let (large, mut small): (Vec<u32>, _) =
            batch.iter().partition(|&&front| self.fronts[front as usize].square > 0);
        let mut start = 0;
        while !small.is_empty() {
            self.add_launch(Kernel::FactorColumns(start), &small, |front| {
                let rows = front.height - front.width.min(start + TILE);
                rows.div_ceil(TILE * (BLOCK as u32 / TILE - 1)).max(1)
            });
            start += TILE;
            small.retain(|&front| self.fronts[front as usize].width > start);
        }
        self.add_launch(Kernel::MakeUpdates, &batch, |front| match front.height - front.width {
            below @ ..=TILE => below.min(1),
            below => 2 * below.div_ceil(2 * TILE) * (below.div_ceil(2 * TILE) + 1),
        });
        self.steps.extend(large.into_iter().map(Step::Library));
    }

    /// The longest items start first.
    fn widest_first(&self, mut fronts: Vec<u32>) -> Vec<u32> {
        fronts.sort_by_key(|&front| std::cmp::Reverse(self.fronts[front as usize].width));
        fronts
    }

    fn add_launch(&mut self, kernel: Kernel, fronts: &[u32], items_of: impl Fn(&FrontOnDevice) -> u32) {
        let (begin, mut items) = (self.entries.len(), 0);
        for &front in fronts {
            let count = items_of(&self.fronts[front as usize]) as usize;
            self.entries.extend((count > 0).then_some(Entry { front, start: items as u32 }));
            items += count;
        }
        self.steps.extend((items > 0).then_some(Step::Launch {
            kernel,
            entries: begin..self.entries.len(),
            items,
        }));
    }
}

/// The tasks and their state.
pub(super) fn sweep_bytes(sweeps: &Sweeps) -> usize {
    size_of_val(&*sweeps.tasks) + 4 * (2 + sweeps.counters)
}

/// For a front that the libraries factor faster than our kernels, the leading dimension of its
/// update. They need that as a square, where we pack a triangle.
fn square(front: &Front) -> Option<u32> {
    let flops = f64::from(front.width) * f64::from(front.height).powi(2);
    let large = front.width > SMALL as u32 || front.width >= 128 && flops > 3e10;
    large.then(|| front.below().max(1).next_multiple_of(16))
}

/// Rounded up, since cuBLAS is slower on unaligned matrices.
fn update_len(front: &Front) -> u64 {
    let below = u64::from(front.below());
    square(front).map_or(below * (below + 1) / 2, |leading| below * u64::from(leading)).next_multiple_of(4)
}
