//! The multifrontal engine on a GPU. Panels are stored inverted, so that a solve has only products.
//!
//! - `layout`: where the panels lie in the factor. `arrays`: what the kernels know of the fronts.
//! - `schedule`: the launches of a factorisation, which follow `scatter` and which one of the `fronts` carries out.
//! - `plan`: all that the host decides. `indices`: its arrays on the device.
//! - `solve`: both sweeps, for any kind of front. `single_front`: the explicit inverse.
//! - `pieces`, then `inversion` and `border`: entries of the inverse and Schur complements, from the panels.
//! - `pivots`: the determinant and the failed pivots of LDLᵀ and LU. `cpu`: those two methods without a GPU.

mod arrays;
mod border;
mod cpu;
mod fronts;
mod indices;
mod inversion;
mod layout;
mod pieces;
mod pivots;
mod plan;
mod scatter;
mod schedule;
mod single_front;
mod solve;

use std::sync::Arc;

use arrays::{Fronts, Launch};
pub(super) use cpu::{CpuFronts, CpuPlan};
use cudirect_analysis::FailedPivot;
use fronts::FrontKind;
pub(super) use fronts::{Cholesky, Pivoted};
use indices::Indices;
pub(super) use plan::{Plan, Shape, Widths};
use solve::{Operands, Solver, Vectors};

use super::engine::{Bordered, Counts, Determinant, Engine, Inversion, Pivots, Room};
use super::scaling::{Scaled, Scaling};
use crate::backend::Buffer;
use crate::error::Result;
use crate::handle::Handle;
use crate::scalar::{Scalar, same};
use crate::vector::Vector;

/// A factorisation with fronts of the kind `K`, stored in the precision `F`.
pub(super) struct Multifrontal<K: FrontKind, F: Scalar> {
    handle: Handle,
    factored: Factored<K, F>,
    /// The updates while factoring, and the vectors of a solve afterwards.
    workspace: Buffer<u8>,
    /// As `Plan::counters_len` has them.
    counters: Buffer<u32>,
    solver: Solver,
    /// These two are planned on first use.
    inversion: Option<inversion::Schedule>,
    border: Option<border::OnDevice>,
}

/// What a solve only reads.
struct Factored<K: FrontKind, F: Scalar> {
    plan: Arc<Plan>,
    indices: Arc<Indices>,
    kind: K,
    factor: Buffer<F>,
    /// As in the last scaling.
    hermitian: bool,
}

impl<K: FrontKind, F: Scalar> Factored<K, F> {
    fn operands(&self) -> Operands<'_, F> {
        let Self { plan, indices, kind, factor, hermitian } = self;
        Operands {
            tree: &plan.tree,
            layout: &plan.layout,
            indices,
            factor,
            signs: kind.signs(),
            hermitian: *hermitian,
        }
    }

    /// For vectors in the precision of the factor.
    fn operands_in<T: Scalar>(&self) -> Operands<'_, T> {
        let Operands { tree, layout, indices, factor, signs, hermitian } = self.operands();
        Operands { tree, layout, indices, factor: same(factor).expect("it has panels"), signs, hermitian }
    }
}

impl<K: FrontKind, F: Scalar> Multifrontal<K, F> {
    /// `spare_bytes` is what the user's budget leaves for solves with several right-hand sides.
    pub(super) fn new(handle: &Handle, plan: Arc<Plan>, spare_bytes: usize, kind: K) -> Result<Self> {
        let context = handle.context();
        let factor = Buffer::zeros(context, plan.factor_len())?;
        Ok(Self {
            handle: handle.clone(),
            workspace: Buffer::zeros(context, plan.workspace_bytes())?,
            counters: Buffer::zeros(context, plan.counters_len())?,
            solver: Solver::new(context, &plan.tree, spare_bytes)?,
            inversion: None,
            border: None,
            factored: Factored { indices: plan.indices(context)?, plan, kind, factor, hermitian: false },
        })
    }

    /// Enqueues the launches of the schedule.
    fn enqueue<T: Scalar>(&mut self, s: Scaled<T>) -> Result<()> {
        let (call, Factored { plan, indices, kind, factor, hermitian }) =
            (self.handle.enter()?.expect_cuda(), &mut self.factored);
        *hermitian = s.scaling.hermitian;
        call.clear(factor)?;
        call.clear(&mut self.counters)?;
        kind.begin(&call, s.least_pivot)?;
        let (workspace, counters) =
            (call.write(&mut self.workspace).cast::<F>(), call.write(&mut self.counters));
        let fronts = Fronts {
            fronts: call.read(&indices.fronts),
            children: call.read(&indices.children),
            rows: call.read(&indices.rows),
            source_offsets: call.read(&indices.source_offsets),
            sources: call.read(&indices.sources),
            factor: call.write(factor),
            updates: workspace.skip(plan.updates_start()),
            progress: counters.skip(plan.schedule.launches.len()),
            factor_stride: plan.layout.backward_offset as usize,
            updates_stride: plan.updates_len,
            progress_stride: arrays::progress_len(&plan.tree),
            sides: plan.layout.sides() as u32,
            hermitian: *hermitian,
        };
        // SAFETY: the plan was made for the pattern of this matrix, and the arrays for the plan.
        unsafe { scatter::enqueue(&call, &fronts, s, indices) }?;
        let (tasks, bundles) = (call.read(&indices.factor_tasks), call.read(&indices.bundles));
        for (index, own) in plan.schedule.launches.iter().enumerate() {
            let (tasks, bundles, tickets) = (tasks.skip(0), bundles.skip(own.start), counters.skip(index));
            let launch = Launch { tasks, bundles, tickets, count: own.len() as u32 };
            // SAFETY: as above.
            unsafe { kind.enqueue::<T, F>(&call, &fronts, &launch, &workspace) }?;
        }
        Ok(())
    }

    fn run_solve<T: Scalar>(&mut self, vectors: Vectors<T>) -> Result<()> {
        self.solver.run(&self.handle, self.factored.operands(), &mut self.workspace, vectors)
    }
}

impl<K: FrontKind, T: Scalar, F: Scalar> Engine<T> for Multifrontal<K, F> {
    fn factor(&mut self, s: Scaled<T>) -> Result<Pivots> {
        self.enqueue(s)?;
        self.factored.kind.verdict(&self.factored.plan.tree)
    }

    fn solve(&mut self, x: &mut Vector<T>, transposed: bool) -> Result<()> {
        self.run_solve(Vectors { x, transposed, unscaled: None })
    }

    fn solve_unscaled(
        &mut self,
        x: &mut Vector<T>,
        b: &Vector<T>,
        scaling: &Scaling<T>,
        transposed: bool,
    ) -> Result<()> {
        self.run_solve(Vectors { x, transposed, unscaled: Some((b, scaling)) })
    }

    fn capturable(&self) -> bool {
        true
    }

    fn epsilon(&self) -> f64 {
        F::EPSILON
    }

    fn inverse_pays_up_to(&self) -> usize {
        if self.factored.plan.keeps_inverse() { usize::MAX } else { 0 }
    }

    fn invert(&mut self, inverse: &mut Vector<T>, scaling: &Scaling<T>) -> Result<bool> {
        if self.factored.plan.tree.fronts.len() > 1 {
            return Ok(false);
        }
        let (call, operands) = (self.handle.enter()?.expect_cuda(), self.factored.operands());
        // SAFETY: the tree is one front, and the inverse has its order.
        unsafe { single_front::form_inverse(&call, operands, scaling, &mut inverse.buffer) }.and(Ok(true))
    }

    fn determinant(&self) -> Result<Option<Determinant>> {
        let (call, Factored { plan, indices, kind, factor, .. }) =
            (self.handle.enter()?.expect_cuda(), &self.factored);
        let (fronts, factor) = (call.read(&indices.fronts), call.read(factor));
        // SAFETY: all were made for the plan.
        unsafe { kind.determinant::<T, F>(&call, &plan.tree, &fronts, &factor) }.map(Some)
    }

    fn has_panels(&self) -> bool {
        F::NAME == T::NAME
    }

    fn invert_selected(&mut self, s: Scaled<T>, pass: Inversion<T>, room: Room) -> Result<f64> {
        inversion::on_gpu(self.factored.operands_in(), &mut self.inversion, s, pass, room)
    }

    fn complement(
        &mut self,
        scaling: &Scaling<T>,
        whole: Bordered<T>,
        out: &mut Vector<T>,
        room: Room,
    ) -> Result<()> {
        let equations = self.factored.plan.equations.as_deref();
        border::on_gpu((self.factored.operands_in(), equations), &mut self.border, scaling, whole, out, room)
    }

    fn counts(&self) -> Result<Counts> {
        self.factored.kind.counts()
    }

    fn failures(&self) -> Result<Vec<FailedPivot>> {
        Ok(pivots::failures(&self.factored.plan.tree, &self.factored.kind.pivots()?))
    }
}
