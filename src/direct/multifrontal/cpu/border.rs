//! The Schur complement on the CPU, by the plan and the equations of border.cu.

use cudirect_faer::Operand;

use super::CpuFronts;
use crate::backend::{Buffer, NONE};
use crate::direct::engine::{Bordered, Room};
use crate::direct::multifrontal::border::plan::{Contribution, Node, Plan, SQUARE};
use crate::direct::scaling::Scaling;
use crate::error::Result;
use crate::scalar::Scalar;
use crate::vector::Vector;

impl<T: Scalar> CpuFronts<T> {
    /// As `Engine::complement`.
    pub(super) fn eliminate_from(
        &self,
        scaling: &Scaling<T>,
        whole: Bordered<T>,
        out: &mut Vector<T>,
        room: Room,
    ) -> Result<()> {
        let plan = Plan::new(&self.plan.tree, &self.plan.equations, whole)?;
        room(plan.bytes(size_of::<T>()) as u128)?;
        let mut work = Buffer::<T>::zeros(whole.a.handle().context(), plan.work_len)?;
        let (work, values, scales) = (
            work.host_mut(),
            whole.a.values().buffer.host(),
            scaling.sides(false).map(|own| own.buffer.host()),
        );
        for (index, (nodes, entries)) in plan.stages.iter().enumerate() {
            let (is_last, nodes) =
                (index + 1 == plan.stages.len(), nodes.iter().map(|&node| &plan.nodes[node as usize]));
            for (node, side) in
                nodes.clone().flat_map(|node| (0..plan.sides).chain([SQUARE]).map(move |side| (node, side)))
            {
                let (assembled, out) = (
                    assemble(&plan, node, side, work),
                    if is_last { out.buffer.host_mut() } else { &mut *work },
                );
                if !assembled.is_empty() {
                    out[node.side(side).1..][..assembled.len()].copy_from_slice(&assembled);
                }
            }
            let out = if is_last { out.buffer.host_mut() } else { &mut *work };
            if is_last && plan.sides == 1 {
                let order = out.len().isqrt();
                self.mirror(out, order, order);
            }
            for entry in &plan.entries[entries.clone()] {
                let scale = if entry.scale == NONE {
                    1.0
                } else {
                    scales[entry.scale as usize % 2][entry.scale as usize / 2].real_part()
                };
                out[entry.to as usize] += values[entry.from as usize].times(scale);
            }
            nodes.filter(|_| !is_last).for_each(|node| self.eliminate_node(node, plan.sides, work));
        }
        Ok(())
    }

    fn eliminate_node(&self, node: &Node, sides: u32, work: &mut [T]) {
        let [front, width, height, columns] =
            [node.front, node.width, node.height, node.columns].map(|size| size as usize);
        let operand = |values, leading, transposed| Operand { values, leading, transposed };
        let mut products = Vec::new();
        for side in 0..sides {
            let (panel, b) =
                (self.inverted_panel(front, side == 1), &mut work[node.side(side).1..][..height * columns]);
            let mut product = vec![T::zero(); b.len()];
            T::add_product(
                &mut product,
                [height, width],
                [
                    Operand { values: &panel, leading: width, transposed: true },
                    Operand { values: b, leading: height, transposed: false },
                ],
            );
            b.iter_mut().zip(&product).for_each(|(entry, &own)| *entry += own);
            products.push(product);
        }
        if sides == 1 {
            products.push(products[0].iter().map(|entry| entry.conjugate_if(self.hermitian)).collect());
        }
        let first = self.plan.tree.fronts[front].first as usize;
        for k in (0..width).filter(|&k| !self.is_negative(first + k)) {
            products[0][k..].iter_mut().step_by(height).for_each(|entry| *entry = -*entry);
        }
        let square = &mut work[node.start as usize..][..columns * columns];
        T::add_product(
            square,
            [columns, width],
            [operand(&products[1][..], height, true), operand(&products[0], height, false)],
        );
    }
}

/// The sum of what the children add to one side of a node.
fn assemble<T: Scalar>(plan: &Plan, node: &Node, side: u32, work: &[T]) -> Vec<T> {
    let list = |index: usize| &plan.sources[plan.offsets[index] as usize..plan.offsets[index + 1] as usize];
    let (rows, of_columns) = (node.side(side).0, (node.lists + u64::from(node.height)) as usize);
    let of_rows = if side == SQUARE { of_columns } else { node.lists as usize };
    let mut targets =
        Vec::from_iter((0..rows).flat_map(|r| list(of_rows + r).iter().map(move |&source| (source, r))));
    targets.sort_by_key(|target| target.0.child);
    let mut sums = vec![T::zero(); rows * node.columns as usize];
    for (c, column) in sums.chunks_mut(rows.max(1)).enumerate() {
        for &Contribution { child, index } in list(of_columns + c) {
            let (height, start) = plan.nodes[child as usize].side(side);
            let own = targets[targets.partition_point(|target| target.0.child < child)..]
                .iter()
                .take_while(|target| target.0.child == child);
            own.for_each(|&(row, r)| column[r] += work[start + row.index as usize + index as usize * height]);
        }
    }
    sums
}
