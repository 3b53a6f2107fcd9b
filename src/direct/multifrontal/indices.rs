//! A plan's arrays on the device. They are never written, so all factorisations of one analysis share them.

use cudirect_analysis::{Tree, inverse};

use super::schedule::{Front, Items, Schedule};
use super::solve::Task;
use crate::backend::cuda::{Call, In, Source, device_struct, source};
use crate::backend::{Buffer, Context};
use crate::direct::scaling::Scaling;
use crate::error::Result;
use crate::real::Real;

pub(super) static NUMBERING_HEADER: Source = source!("numbering.cuh");

device_struct! {
    /// As numbering.cuh describes it.
    pub(in crate::direct) struct Numbering<'a, T> {
        permutation: In<'a, u32>,
        inverse_permutation: In<'a, u32>,
        scales: In<'a, T>,
    }
}

pub(super) struct Indices {
    /// The caller's column at each pivot, and the pivot of each column.
    unknowns: [Buffer<u32>; 2],
    /// The same for the rows, if they are permuted differently.
    equations: Option<[Buffer<u32>; 2]>,
    pub(super) front_of_column: Buffer<u32>,
    /// These four are as in the tree.
    pub(super) children: Buffer<u32>,
    pub(super) rows: Buffer<u32>,
    pub(super) source_offsets: Buffer<u32>,
    pub(super) sources: Buffer<u32>,
    /// These two are as in the schedule.
    pub(super) fronts: Buffer<Front>,
    pub(super) items: Buffer<Items>,
    /// The tasks of a solve with one right-hand side.
    pub(super) tasks: Buffer<Task>,
}

impl Indices {
    pub(super) fn upload<S>(
        context: &Context,
        tree: &Tree,
        equations: Option<&[u32]>,
        schedule: &Schedule<S>,
        tasks: &[Task],
    ) -> Result<Self> {
        let upload = |indices: &[u32]| Buffer::from_slice(context, indices);
        let both_ways = |order: &[u32]| -> Result<_> { Ok([upload(order)?, upload(&inverse(order))?]) };
        let owners = tree
            .fronts
            .iter()
            .zip(0..)
            .flat_map(|(front, index)| std::iter::repeat_n(index, front.width as usize));
        Ok(Self {
            unknowns: both_ways(&tree.permutation)?,
            equations: equations.map(both_ways).transpose()?,
            front_of_column: upload(&owners.collect::<Vec<u32>>())?,
            children: upload(&tree.children)?,
            rows: upload(&tree.rows)?,
            source_offsets: upload(&tree.source_offsets)?,
            sources: upload(&tree.sources)?,
            fronts: Buffer::from_slice(context, &schedule.fronts)?,
            items: Buffer::from_slice(context, &schedule.items)?,
            tasks: Buffer::from_slice(context, tasks)?,
        })
    }

    pub(super) fn permutes_rows(&self) -> bool {
        self.equations.is_some()
    }

    /// That of the equations, and that of the unknowns.
    pub(super) fn numberings<'a, T: Real>(
        &'a self,
        call: &'a Call,
        scaling: Option<&'a Scaling<T>>,
    ) -> [Numbering<'a, T>; 2] {
        let equations =
            (self.equations.as_ref().unwrap_or(&self.unknowns), scaling.map(|scaling| &scaling.rows.buffer));
        [equations, (&self.unknowns, scaling.map(|scaling| &scaling.columns.buffer))].map(
            |([order, inverse], scales)| Numbering {
                permutation: call.read(order),
                inverse_permutation: call.read(inverse),
                scales: call.read_if(scales),
            },
        )
    }

    /// What `upload` allocates, but for the order of the equations.
    pub(super) fn bytes<S>(tree: &Tree, schedule: &Schedule<S>, tasks: &[Task]) -> usize {
        let Tree { permutation, children, rows, source_offsets, sources, .. } = tree;
        let indices =
            3 * permutation.len() + children.len() + rows.len() + source_offsets.len() + sources.len();
        4 * indices + size_of_val(&*schedule.fronts) + size_of_val(&*schedule.items) + size_of_val(tasks)
    }
}
