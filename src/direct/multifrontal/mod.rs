//! The multifrontal engine on a GPU. Panels are stored inverted, so that a solve has only products.
//!
//! - `layout`: where the panels lie in the factor.
//! - `schedule`: the launches of a factorisation, which `assembly` and one of the `fronts` carry out.
//! - `plan`: all that the host decides. `indices`: its arrays on the device.
//! - `solve`: both sweeps in one kernel, for any kind of front.
//! - `pivots`: the determinant and the failed pivots of LDLᵀ and LU. `cpu`: those two methods without a GPU.

mod assembly;
mod cpu;
mod fronts;
mod indices;
mod layout;
mod pivots;
mod plan;
mod schedule;
mod solve;

use std::sync::Arc;

pub(super) use cpu::{CpuFronts, CpuPlan};
use cudirect_analysis::FailedPivot;
use cudirect_faer::LogDeterminant;
pub(super) use fronts::{Cholesky, Pivoted};
use fronts::{FrontKind, SingleFront};
use indices::Indices;
pub(super) use plan::{Plan, Shape};
use schedule::{Front, Step};
use solve::{Operands, Solver};

use super::engine::{Counts, Engine, Pivots};
use super::scaling::{Scaled, Scaling};
use crate::backend::Buffer;
use crate::error::Result;
use crate::handle::Handle;
use crate::real::Real;
use crate::vector::Vector;

/// Makes what a kind of front needs, given the fronts and the factor.
type MakeKind<'a, K, F> = &'a dyn Fn(&[Front], &Buffer<F>) -> Result<K>;

/// A factorisation with fronts of the kind `K`, stored in the precision `F`.
pub(super) struct Multifrontal<K: FrontKind, F: Real> {
    handle: Handle,
    plan: Arc<Plan<K>>,
    indices: Arc<Indices>,
    kind: K,
    factor: Buffer<F>,
    /// The updates while factoring, and the vectors of a solve afterwards.
    workspace: Buffer<u8>,
    /// As in `Fronts` of assembly.cuh.
    status: Buffer<u32>,
    solver: Solver,
}

impl<K: FrontKind, F: Real> Multifrontal<K, F> {
    /// For vectors of `T`. `spare_bytes` is what the user's budget leaves for solves with several right-hand sides.
    pub(super) fn new<T: Real>(
        handle: &Handle,
        plan: Arc<Plan<K>>,
        spare_bytes: usize,
        kind: MakeKind<K, F>,
    ) -> Result<Self> {
        let context = handle.context();
        let factor = Buffer::zeros(context, plan.factor_len())?;
        let workspace = Buffer::zeros(context, plan.workspace_bytes(size_of::<T>(), size_of::<F>()))?;
        let (indices, status) = (plan.indices(context)?, Buffer::zeros(context, 2)?);
        let solver = Solver::new(context, &plan.tree, spare_bytes)?;
        // Last, as it may check for free memory that later allocations would take.
        let kind = kind(&plan.schedule.fronts, &factor)?;
        Ok(Self { handle: handle.clone(), plan, indices, kind, factor, workspace, status, solver })
    }

    /// Enqueues the steps of the schedule.
    fn enqueue<T: Real>(&mut self, s: Scaled<T>) -> Result<()> {
        let (call, schedule) = (self.handle.enter()?.expect_cuda(), &self.plan.schedule);
        call.clear(&mut self.factor)?;
        call.clear(&mut self.status)?;
        self.kind.begin(&call, s.least_pivot)?;
        let (factor, workspace) = (call.write(&mut self.factor), call.write(&mut self.workspace).cast::<F>());
        let sides = self.plan.layout.sides();
        let fronts = assembly::Fronts {
            fronts: call.read(&self.indices.fronts),
            children: call.read(&self.indices.children),
            rows: call.read(&self.indices.rows),
            source_offsets: call.read(&self.indices.source_offsets),
            sources: call.read(&self.indices.sources),
            factor: factor.skip(0),
            reciprocals: workspace.skip(0),
            updates: workspace.skip(self.plan.updates_start()),
            other_factor: factor.skip(self.plan.layout.backward_offset as usize),
            other_updates: workspace.skip(self.plan.updates_start() + (sides - 1) * self.plan.updates_len),
            status: call.write(&mut self.status),
            sides: sides as u32,
        };
        let items = call.read(&self.indices.items);
        // SAFETY: the plan was made for the pattern of this matrix, and the arrays for the plan.
        unsafe {
            assembly::scatter(&call, &fronts, s, &self.indices)?;
            for step in &schedule.steps {
                match step {
                    Step::AssemblePanels(launch) => {
                        assembly::add_updates::<T, F>(&call, &fronts, &items, launch)
                    }
                    Step::Factor(step) => {
                        self.kind.enqueue::<T, F>(&call, step, &schedule.fronts, &fronts, &items)
                    }
                }?;
            }
        }
        Ok(())
    }

    fn run_solve<T: Real>(
        &mut self,
        x: &mut Vector<T>,
        transposed: bool,
        unscaled: Option<(&Vector<T>, &Scaling<T>)>,
    ) -> Result<()> {
        let Plan { tree, layout, .. } = &*self.plan;
        let operands = Operands {
            tree,
            layout,
            indices: &self.indices,
            factor: &self.factor,
            signs: self.kind.signs(),
            transposed,
            unscaled,
        };
        self.solver.run(&self.handle, operands, &mut self.workspace, x)
    }
}

impl<K: FrontKind, T: Real, F: Real> Engine<T> for Multifrontal<K, F> {
    fn factor(&mut self, s: Scaled<T>) -> Result<Pivots> {
        // No other thread's work may come between the steps and the reading of their status.
        let handle = self.handle.clone();
        let _call = handle.enter()?;
        self.enqueue(s)?;
        Ok(match self.status.get(0)? {
            0 => Pivots::Good,
            complement => Pivots::Bad(Some(self.plan.permutation()[!complement as usize] as usize)),
        })
    }

    fn solve(&mut self, x: &mut Vector<T>, transposed: bool) -> Result<()> {
        self.run_solve(x, transposed, None)
    }

    fn solve_unscaled(
        &mut self,
        x: &mut Vector<T>,
        b: &Vector<T>,
        scaling: &Scaling<T>,
        transposed: bool,
    ) -> Result<()> {
        self.run_solve(x, transposed, Some((b, scaling)))
    }

    fn capturable(&self) -> bool {
        true
    }

    fn epsilon(&self) -> f64 {
        F::EPSILON
    }

    fn inverse_pays_up_to(&self) -> usize {
        if self.plan.keeps_inverse(size_of::<T>(), size_of::<F>()) { usize::MAX } else { 0 }
    }

    fn invert(&mut self, inverse: &mut Vector<T>, scaling: &Scaling<T>) -> Result<bool> {
        let Plan { tree, layout, .. } = &*self.plan;
        if tree.fronts.len() > 1 {
            return Ok(false);
        }
        let call = self.handle.enter()?.expect_cuda();
        let factor = call.read(&self.factor);
        let front = SingleFront {
            order: tree.permutation.len(),
            leading: layout.panels[0].leading as usize,
            panels: [0, layout.backward_offset as usize].map(|start| factor.skip(start)),
            numberings: self.indices.numberings(&call, Some(scaling)),
        };
        // SAFETY: a single front has a square panel, and the inverse has its order.
        unsafe { self.kind.form_inverse(&call, front, &call.write(&mut inverse.buffer)) }.and(Ok(true))
    }

    fn determinant(&self) -> Result<Option<LogDeterminant>> {
        let call = self.handle.enter()?.expect_cuda();
        let (fronts, factor) = (call.read(&self.indices.fronts), call.read(&self.factor));
        // SAFETY: all were made for the plan.
        unsafe { self.kind.determinant::<T, F>(&call, &self.plan.tree, &fronts, &factor) }.map(Some)
    }

    fn counts(&self) -> Result<Counts> {
        self.kind.counts()
    }

    fn failures(&self) -> Result<Vec<FailedPivot>> {
        Ok(pivots::failures(&self.plan.tree, &self.kind.pivots()?))
    }
}
