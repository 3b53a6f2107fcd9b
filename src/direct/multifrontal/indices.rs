//! A plan's arrays on the device. They are never written, so all factorisations of one analysis share them.

use cudirect_analysis::{Tree, inverse};

use super::arrays::{Child, Front};
use super::plan::Plan;
use super::{schedule, solve};
use crate::backend::cuda::{Call, In, Source, device_struct, source};
use crate::backend::{Buffer, Context};
use crate::direct::scaling::Scaling;
use crate::error::Result;
use crate::scalar::Scalar;

pub(super) static NUMBERING_HEADER: Source = source!("numbering.cuh");

device_struct! {
    /// As numbering.cuh describes it.
    pub(in crate::direct) struct Numbering<'a, T> {
        permutation: In<'a, u32>,
        inverse_permutation: In<'a, u32>,
        scales: In<'a, T>,
        conjugates: bool,
    }
}

pub(super) struct Indices {
    /// The caller's column at each pivot, and the pivot of each column.
    unknowns: [Buffer<u32>; 2],
    /// The same for the rows, if they are permuted differently.
    equations: Option<[Buffer<u32>; 2]>,
    pub(super) front_of_column: Buffer<u32>,
    /// These three are as in the tree, and the others as in the plan.
    pub(super) rows: Buffer<u32>,
    pub(super) source_offsets: Buffer<u32>,
    pub(super) sources: Buffer<u32>,
    pub(super) fronts: Buffer<Front>,
    pub(super) children: Buffer<Child>,
    pub(super) factor_tasks: Buffer<schedule::Task>,
    pub(super) bundles: Buffer<u32>,
    pub(super) solve_tasks: Buffer<solve::Task>,
    pub(super) subtrees: Buffer<solve::Subtree>,
    pub(super) places: Buffer<u16>,
}

impl Indices {
    pub(super) fn upload(context: &Context, plan: &Plan) -> Result<Self> {
        let Plan { tree, schedule, sweeps, .. } = plan;
        let upload = |indices: &[u32]| Buffer::from_slice(context, indices);
        let both_ways = |order: &[u32]| -> Result<_> { Ok([upload(order)?, upload(&inverse(order))?]) };
        Ok(Self {
            unknowns: both_ways(&tree.permutation)?,
            equations: plan.equations.as_deref().map(both_ways).transpose()?,
            front_of_column: upload(&tree.front_of_column())?,
            rows: upload(&tree.rows)?,
            source_offsets: upload(&tree.source_offsets)?,
            sources: upload(&tree.sources)?,
            fronts: Buffer::from_slice(context, &plan.fronts)?,
            children: Buffer::from_slice(context, &plan.children)?,
            factor_tasks: Buffer::from_slice(context, &schedule.tasks)?,
            bundles: upload(&schedule.bundles)?,
            solve_tasks: Buffer::from_slice(context, &sweeps.tasks)?,
            subtrees: Buffer::from_slice(context, &sweeps.bottom.subtrees)?,
            places: Buffer::from_slice(context, &sweeps.bottom.places)?,
        })
    }

    pub(super) fn permutes_rows(&self) -> bool {
        self.equations.is_some()
    }

    /// That of the equations, and that of the unknowns. The backward sweep of a `hermitian` factor finds the
    /// conjugate of the solution.
    pub(super) fn numberings<'a, T: Scalar>(
        &'a self,
        call: &'a Call,
        scaling: Option<&'a Scaling<T>>,
        hermitian: bool,
    ) -> [Numbering<'a, T>; 2] {
        let numbering = |[order, inverse]: &'a [Buffer<u32>; 2], side: usize, conjugates: bool| Numbering {
            permutation: call.read(order),
            inverse_permutation: call.read(inverse),
            scales: call.read_if(scaling.map(|scaling| &scaling.sides(false)[side].buffer)),
            conjugates,
        };
        [
            numbering(self.equations.as_ref().unwrap_or(&self.unknowns), 0, false),
            numbering(&self.unknowns, 1, hermitian),
        ]
    }

    /// What `upload` allocates.
    pub(super) fn bytes(Plan { tree, equations, fronts, children, schedule, sweeps, .. }: &Plan) -> usize {
        let Tree { permutation, rows, source_offsets, sources, .. } = &**tree;
        let by_column = (3 + 2 * usize::from(equations.is_some())) * permutation.len();
        4 * (by_column + rows.len() + source_offsets.len() + sources.len() + schedule.bundles.len())
            + size_of_val(&**fronts)
            + size_of_val(&**children)
            + size_of_val(&*schedule.tasks)
            + size_of_val(&*sweeps.tasks)
            + size_of_val(&*sweeps.bottom.subtrees)
            + size_of_val(&*sweeps.bottom.places)
    }
}
