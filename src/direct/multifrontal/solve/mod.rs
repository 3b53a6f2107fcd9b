//! Enqueues solves, for one right-hand side or for up to 16. The launches do not grow with the tree.

mod subtrees;
mod tasks;
#[cfg(test)]
mod tests;

use cudirect_analysis::Tree;
use subtrees::Bottom;
pub(super) use subtrees::Subtree;
pub(super) use tasks::Task;
use tasks::{COUNTERS, Shape};

use super::arrays::{FRONT_HEADER, Front};
use super::indices::{Indices, Numbering};
use super::layout::Layout;
use super::schedule::BUNDLE;
use crate::backend::cuda::{BLOCK, Call, Grid, In, Out, Source, device_struct, kernels, source};
use crate::backend::{Buffer, Context};
use crate::direct::engine::RHS_BLOCK;
use crate::direct::scaling::Scaling;
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::scalar::Scalar;
use crate::vector::Vector;

// What the kernels are written for.
const _: () = assert!(RHS_BLOCK == 16 && BLOCK == 32 * BUNDLE);

static TASKS_HEADER: Source = source!("tasks.cuh", FRONT_HEADER);

device_struct! {
    /// The arrays of a solve, as tasks.cuh describes them.
    struct Solve<'a, T, F> {
        tasks: In<'a, Task>,
        state: Out<'a, u64>,
        forward: In<'a, F>,
        backward: In<'a, F>,
        signs: In<'a, f64>,
        rows: In<'a, u32>,
        source_offsets: In<'a, u32>,
        sources: In<'a, u32>,
        equations: Numbering<'a, T>,
        unknowns: Numbering<'a, T>,
        b: In<'a, T>,
        x: Out<'a, T>,
        work: Out<'a, T>,
        bundles: u32,
        order: u32,
        rhs_count: u32,
        tile_mask: u32,
        hermitian: bool,
    }
}

/// Complex numbers in f64 take twice the registers and the shared memory, so the kernels hold half as many of them.
/// This is `DIVISOR` of tasks.cuh, for vectors of numbers with so many bytes.
const fn divisor(bytes: usize) -> u32 {
    if bytes > 8 { 2 } else { 1 }
}

mod one {
    use super::*;

    pub(super) const fn shape(bytes: usize) -> Shape {
        Shape { columns: 16 / divisor(bytes), widest_fused: 512 }
    }

    kernels! {
        source!("one.cu", TASKS_HEADER), [scalar = T, stored = F];
        fn copy_rhs(n: usize, b: &In<T>, copy: &Out<T>);
        fn solve_one | solve_one_pivoted(solve: &Solve<T, F>);
    }

    /// # Safety
    /// The arrays belong to one plan, and the tasks have this shape.
    pub(super) unsafe fn enqueue<T: Scalar, F: Scalar>(call: &Call, solve: &Solve<T, F>) -> Result<()> {
        let kernel = if solve.tile_mask == 0 { kernel::solve_one } else { kernel::solve_one_pivoted };
        // SAFETY: the caller vouches for the arrays. `each` is the kernel's launch bound.
        unsafe { kernel(call, Grid::Resident { blocks: solve.bundles as usize, each: 3 }, solve) }
    }

    /// # Safety
    /// Both arrays have `n` entries.
    pub(super) unsafe fn copy_rhs<T: Scalar, F: Scalar>(
        call: &Call,
        n: usize,
        b: &In<T>,
        copy: &Out<T>,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the arrays.
        unsafe { kernel::copy_rhs::<T, F>(call, Grid::Threads(n), n, b, copy) }
    }
}

mod bottom {
    use super::*;

    device_struct! {
        /// As subtrees.cu describes them.
        struct Subtrees<'a> {
            subtrees: In<'a, Subtree>,
            fronts: In<'a, Front>,
            places: In<'a, u16>,
            count: u32,
        }
    }

    kernels! {
        source!("subtrees.cu", TASKS_HEADER), [scalar = T, stored = F];
        fn forward_subtrees | backward_subtrees(solve: &Solve<T, F>, subtrees: &Subtrees);
    }

    /// Enqueues the two sweeps of the subtrees, and between them those of the fronts above.
    ///
    /// # Safety
    /// The arrays belong to one plan, and the tasks are those of its `Sweeps`.
    pub(super) unsafe fn enqueue_around_top<T: Scalar, F: Scalar>(
        call: &Call,
        solve: &Solve<T, F>,
        indices: &Indices,
    ) -> Result<()> {
        let count = indices.subtrees.len();
        if count == 0 {
            // SAFETY: the caller vouches for the arrays.
            return unsafe { one::enqueue(call, solve) };
        }
        let (subtrees, fronts) = (call.read(&indices.subtrees), call.read(&indices.fronts));
        let subtrees = Subtrees { subtrees, fronts, places: call.read(&indices.places), count: count as u32 };
        // SAFETY: as above.
        unsafe {
            kernel::forward_subtrees(call, Grid::Threads(32 * count), solve, &subtrees)?;
            one::enqueue(call, solve)?;
            kernel::backward_subtrees(call, Grid::Threads(32 * count), solve, &subtrees)
        }
    }
}

mod many {
    use super::*;

    pub(super) const SHAPE: Shape = Shape { columns: 32, widest_fused: 256 };

    /// The right-hand sides of one launch.
    pub(super) const fn at_once(bytes: usize) -> usize {
        RHS_BLOCK / divisor(bytes) as usize
    }

    kernels! {
        source!("many.cu", TASKS_HEADER), [scalar = T, stored = F];
        fn load_rhs | solve_many | store_solutions(solve: &Solve<T, F>);
    }

    /// # Safety
    /// The arrays belong to one plan, the tasks have this shape, and the work array has room for `at_once` of them.
    pub(super) unsafe fn enqueue<T: Scalar, F: Scalar>(call: &Call, solve: &Solve<T, F>) -> Result<()> {
        let groups = Grid::Threads(8 * solve.order as usize);
        // SAFETY: the caller vouches for the arrays. `each` is the kernel's launch bound.
        unsafe {
            kernel::load_rhs(call, groups, solve)?;
            kernel::solve_many(call, Grid::Resident { blocks: solve.bundles as usize, each: 2 }, solve)?;
            kernel::store_solutions(call, groups, solve)
        }
    }
}

/// The work of a solve with one right-hand side.
pub(super) struct Sweeps {
    pub(super) bottom: Bottom,
    /// For the fronts above it.
    pub(super) tasks: Vec<Task>,
}

impl Sweeps {
    /// For vectors of numbers with so many `bytes`.
    pub(super) fn new(tree: &Tree, layout: &Layout, bytes: usize) -> Self {
        let bottom = Bottom::new(tree, divisor(bytes));
        Self { tasks: tasks::tasks(tree, layout, one::shape(bytes), &bottom.top(tree)), bottom }
    }
}

/// The numbers that a solve keeps for each right-hand side.
pub(super) fn work_len(tree: &Tree) -> usize {
    2 * tree.permutation.len() + tree.rows.len()
}

/// The 64-bit count of tickets, and the counters.
pub(super) fn state_bytes(tree: &Tree) -> usize {
    8 + 4 * COUNTERS as usize * tree.fronts.len()
}

/// A factor.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a, F: Scalar> {
    pub(super) tree: &'a Tree,
    pub(super) layout: &'a Layout,
    pub(super) indices: &'a Indices,
    pub(super) factor: &'a Buffer<F>,
    /// For LDLᵀ, the pivots.
    pub(super) signs: Option<&'a Buffer<f64>>,
    pub(super) hermitian: bool,
}

/// What to solve with it.
pub(super) struct Vectors<'a, T: Scalar> {
    pub(super) x: &'a mut Vector<T>,
    pub(super) transposed: bool,
    /// The right-hand sides of the matrix as it was before scaling. Without them, the solve is in place.
    pub(super) unscaled: Option<(&'a Vector<T>, &'a Scaling<T>)>,
}

/// What the solves of one factorisation write beside their work array.
pub(super) struct Solver {
    state: Buffer<u8>,
    many: Many,
}

/// What several right-hand sides need. It is made on first use, as its work array can rival the factor in size.
enum Many {
    Untried { spare_bytes: usize },
    Ready { tasks: Buffer<Task>, state: Buffer<u8>, work: Buffer<u8> },
    NoRoom,
}

impl Many {
    /// `bytes` is the size of a number in the vectors.
    fn new(
        context: &Context,
        tree: &Tree,
        layout: &Layout,
        bytes: usize,
        spare_bytes: usize,
    ) -> Result<Self> {
        let tasks = tasks::tasks(tree, layout, many::SHAPE, &vec![true; tree.fronts.len()]);
        let work_bytes = many::at_once(bytes) * bytes * work_len(tree);
        if work_bytes + size_of_val(&*tasks) + state_bytes(tree) > spare_bytes {
            return Ok(Self::NoRoom);
        }
        let ready = || {
            Ok(Self::Ready {
                work: Buffer::zeros(context, work_bytes)?,
                tasks: Buffer::from_slice(context, &tasks)?,
                state: Buffer::zeros(context, state_bytes(tree))?,
            })
        };
        match ready() {
            Err(Error::OutOfMemory { .. }) => Ok(Self::NoRoom),
            other => other,
        }
    }
}

impl Solver {
    pub(super) fn new(context: &Context, tree: &Tree, spare_bytes: usize) -> Result<Self> {
        Ok(Self { state: Buffer::zeros(context, state_bytes(tree))?, many: Many::Untried { spare_bytes } })
    }

    /// Solves for each column of `x`. `workspace` has room for the work of one and, if rows are permuted, for its copy.
    pub(super) fn run<T: Scalar, F: Scalar>(
        &mut self,
        handle: &Handle,
        Operands { tree, layout, indices, factor, signs, hermitian }: Operands<F>,
        workspace: &mut Buffer<u8>,
        Vectors { x, transposed, unscaled }: Vectors<T>,
    ) -> Result<()> {
        let order = tree.permutation.len();
        let columns = x.len() / order;
        if let (&Many::Untried { spare_bytes }, 2..) = (&self.many, columns) {
            self.many = Many::new(handle.context(), tree, layout, size_of::<T>(), spare_bytes)?;
        }
        let (tasks, state, work, at_once) = match &mut self.many {
            Many::Ready { tasks, state, work } if columns > 1 => {
                (&*tasks, state, work, many::at_once(size_of::<T>()))
            }
            _ => (&indices.solve_tasks, &mut self.state, workspace, 1),
        };
        let call = handle.enter()?.expect_cuda();
        let (factor, x) = (call.read(factor), call.write(&mut x.buffer));
        let b = unscaled.map(|(b, _)| call.read(&b.buffer));
        let ([equations, unknowns], work) =
            (indices.numberings(&call, unscaled.map(|both| both.1), hermitian), call.write(work).cast());
        let mut solve = Solve {
            tasks: call.read(tasks),
            state: call.write(state).cast(),
            forward: factor.skip(0),
            backward: factor.skip(layout.backward_offset as usize),
            rows: call.read(&indices.rows),
            source_offsets: call.read(&indices.source_offsets),
            sources: call.read(&indices.sources),
            signs: call.read_if(signs),
            equations,
            unknowns,
            b: In::skip(&x, 0),
            x: x.skip(0),
            work: work.skip(0),
            bundles: (tasks.len() / BUNDLE) as u32,
            order: order as u32,
            rhs_count: 0,
            tile_mask: layout.tile_mask(),
            hermitian,
        };
        if transposed {
            std::mem::swap(&mut solve.forward, &mut solve.backward);
            std::mem::swap(&mut solve.equations, &mut solve.unknowns);
        }
        for first in (0..columns).step_by(at_once) {
            (solve.b, solve.x) = (b.as_ref().unwrap_or(&x).skip(first * order), x.skip(first * order));
            solve.rhs_count = at_once.min(columns - first) as u32;
            if at_once == 1 && b.is_none() && indices.permutes_rows() {
                // SAFETY: the workspace has room for a column after the work.
                unsafe { one::copy_rhs::<T, F>(&call, order, &solve.b, &work.skip(work_len(tree))) }?;
                solve.b = In::skip(&work, work_len(tree));
            }
            // SAFETY: the arrays were made for one plan and this many right-hand sides, and `x` and `b` hold `columns`.
            unsafe {
                if at_once == 1 {
                    bottom::enqueue_around_top(&call, &solve, indices)
                } else {
                    many::enqueue(&call, &solve)
                }
            }?;
        }
        Ok(())
    }
}
