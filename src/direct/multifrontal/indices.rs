//! A plan's arrays on the device. They are never written, so all factorisations of one analysis share them.

use cudirect_analysis::{Tree, inverse};

use super::schedule::{Front, Items, Schedule};
use super::solve::Task;
use crate::backend::{Buffer, Context};
use crate::error::Result;

pub(super) struct Indices {
    /// The caller's row at each pivot, and the pivot of each row.
    pub(super) permutation: Buffer<u32>,
    pub(super) inverse_permutation: Buffer<u32>,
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
        schedule: &Schedule<S>,
        tasks: &[Task],
    ) -> Result<Self> {
        let upload = |indices: &[u32]| Buffer::from_slice(context, indices);
        let owners = tree
            .fronts
            .iter()
            .zip(0..)
            .flat_map(|(front, index)| std::iter::repeat_n(index, front.width as usize));
        Ok(Self {
            permutation: upload(&tree.permutation)?,
            inverse_permutation: upload(&inverse(&tree.permutation))?,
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

    /// What `upload` allocates.
    pub(super) fn bytes<S>(tree: &Tree, schedule: &Schedule<S>, tasks: &[Task]) -> usize {
        let Tree { permutation, children, rows, source_offsets, sources, .. } = tree;
        let indices =
            3 * permutation.len() + children.len() + rows.len() + source_offsets.len() + sources.len();
        4 * indices + size_of_val(&*schedule.fronts) + size_of_val(&*schedule.items) + size_of_val(tasks)
    }
}
