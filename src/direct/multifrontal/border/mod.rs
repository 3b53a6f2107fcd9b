//! The Schur complement on a GPU. The border passes up the assembly tree as the right-hand sides of a forward sweep,
//! but each front takes only the columns that reach it.

pub(super) mod plan;

use std::ops::Range;

use plan::{Contribution, Entry, Node, Plan, SQUARE};

use super::pieces::{Job, PIECES_HEADER, Panels, Piece, Pieces, Step};
use super::solve::Operands;
use crate::backend::cuda::{Call, Grid, In, Out, device_struct, kernels};
use crate::backend::{Buffer, Context};
use crate::direct::engine::{Bordered, Room};
use crate::direct::scaling::Scaling;
use crate::error::Result;
use crate::scalar::Scalar;
use crate::vector::Vector;

device_struct! {
    /// As border.cu describes it.
    struct Border<'a, T> {
        nodes: In<'a, Node>,
        offsets: In<'a, u32>,
        sources: In<'a, Contribution>,
        work: Out<'a, T>,
        sides: u32,
    }
}

kernels! {
    source!("border.cu", PIECES_HEADER), [scalar = T];
    fn assemble(panels: &Panels<T>, border: &Border<T>, pieces: &Pieces, out: &Out<T>);
    fn add_entries(count: usize, entries: &In<Entry>, values: &In<T>, rows: &In<T>, columns: &In<T>, out: &Out<T>);
    fn sweep_by_warps | sweep_by_blocks | reduce_by_warps | reduce_by_blocks(
        panels: &Panels<T>, border: &Border<T>, pieces: &Pieces,
    );
}

/// A plan's arrays on the device.
pub(super) struct OnDevice {
    nodes: Buffer<Node>,
    offsets: Buffer<u32>,
    sources: Buffer<Contribution>,
    entries: Buffer<Entry>,
    pieces: Buffer<Piece>,
    /// For each stage: its assembly, its sweep and its product, and its range in `entries`.
    stages: Vec<([Step; 3], Range<usize>)>,
    sides: u32,
    work_len: usize,
}

impl OnDevice {
    fn new(context: &Context, plan: Plan, number: usize, room: Room) -> Result<Self> {
        room(plan.bytes(number) as u128)?;
        let (mut pieces, sides) = (Vec::new(), plan.sides);
        let job = |(owner, side): (u32, u32), is_product: bool| {
            let node = &plan.nodes[owner as usize];
            let (shape, inner) =
                ([node.side(side).0 as u32, node.columns], if is_product { node.width } else { 0 });
            Job { owner, side, shape, inner, is_lower: side == SQUARE && sides == 1 && node.width > 0 }
        };
        let stages = plan.stages.iter().map(|(nodes, entries)| {
            let of_sides = nodes.iter().flat_map(|&owner| (0..sides).map(move |side| (owner, side)));
            let squares = nodes.iter().map(|&owner| (owner, SQUARE));
            let steps = [
                Step::new(&mut pieces, of_sides.clone().chain(squares.clone()).map(|own| job(own, false))),
                Step::new(&mut pieces, of_sides.map(|own| job(own, true))),
                Step::new(&mut pieces, squares.map(|own| job(own, true)).filter(|job| job.inner > 0)),
            ];
            (steps, entries.clone())
        });
        Ok(Self {
            stages: stages.collect(),
            nodes: Buffer::from_slice(context, &plan.nodes)?,
            offsets: Buffer::from_slice(context, &plan.offsets)?,
            sources: Buffer::from_slice(context, &plan.sources)?,
            entries: Buffer::from_slice(context, &plan.entries)?,
            pieces: Buffer::from_slice(context, &pieces)?,
            sides,
            work_len: plan.work_len,
        })
    }
}

/// As `Engine::complement`. `equations` are those of the factor's plan, and `known` is kept for the next call.
pub(super) fn on_gpu<T: Scalar>(
    (operands, equations): (Operands<T>, Option<&[u32]>),
    known: &mut Option<OnDevice>,
    scaling: &Scaling<T>,
    whole: Bordered<T>,
    out: &mut Vector<T>,
    room: Room,
) -> Result<()> {
    let (handle, tree) = (whole.a.handle(), operands.tree);
    assert_eq!(out.len(), (whole.numbers.len() - tree.permutation.len()).pow(2), "the complement fits");
    let plan = match known.take().filter(|plan| whole.is_mirrored == (plan.sides == 1)) {
        Some(plan) => plan,
        None => OnDevice::new(
            handle.context(),
            Plan::new(tree, equations.unwrap_or(&tree.permutation), whole)?,
            size_of::<T>(),
            room,
        )?,
    };
    let plan = known.insert(plan);
    let mut work = Buffer::<T>::zeros(handle.context(), plan.work_len)?;
    let call = handle.enter()?.expect_cuda();
    let (panels, pieces, entries) =
        (Panels::new(&call, &operands), call.read(&plan.pieces), call.read(&plan.entries));
    let border = Border {
        nodes: call.read(&plan.nodes),
        offsets: call.read(&plan.offsets),
        sources: call.read(&plan.sources),
        work: call.write(&mut work),
        sides: plan.sides,
    };
    let ([values, rows, columns], complement) = (
        [whole.a.values(), &scaling.rows, &scaling.columns].map(|own| call.read(&own.buffer)),
        call.write(&mut out.buffer),
    );
    type Kernel<T> = unsafe fn(&Call, Grid, &Panels<T>, &Border<T>, &Pieces) -> Result<()>;
    let products: [[Kernel<T>; 2]; 2] = [
        [kernel::sweep_by_warps, kernel::sweep_by_blocks],
        [kernel::reduce_by_warps, kernel::reduce_by_blocks],
    ];
    for (index, ([assembly, steps @ ..], own)) in plan.stages.iter().enumerate() {
        let out = if index + 1 == plan.stages.len() { &complement } else { &border.work };
        // SAFETY: the plan was made for this factor and this border, and its last stage is the complement alone.
        unsafe {
            assembly.launches(&pieces).try_for_each(|(_, grid, pieces)| {
                kernel::assemble(&call, grid, &panels, &border, &pieces, out)
            })?;
            if !own.is_empty() {
                kernel::add_entries(
                    &call,
                    Grid::Threads(own.len()),
                    own.len(),
                    &entries.skip(own.start),
                    &values,
                    &rows,
                    &columns,
                    out,
                )?;
            }
            for (step, kernels) in steps.iter().zip(products) {
                step.launches(&pieces).try_for_each(|(kind, grid, pieces)| {
                    kernels[kind](&call, grid, &panels, &border, &pieces)
                })?;
            }
        }
    }
    Ok(())
}
