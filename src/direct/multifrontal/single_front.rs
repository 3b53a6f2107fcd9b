//! The explicit inverse of a matrix that is one front.

use super::arrays::FRONT_HEADER;
use super::indices::Numbering;
use super::solve::Operands;
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, kernels};
use crate::direct::scaling::Scaling;
use crate::error::Result;
use crate::scalar::Scalar;

kernels! {
    source!("single_front.cu", FRONT_HEADER), [scalar = T, stored = F];
    fn form_inverse(
        n: u32, leading: usize, forward: &In<F>, backward: &In<F>, signs: &In<f64>, tile_mask: u32,
        equations: &Numbering<T>, unknowns: &Numbering<T>, inverse: &Out<T>,
    );
}

/// Enqueues `A⁻¹`, row after row.
///
/// # Safety
/// The tree is one front, and the inverse has its order.
pub(super) unsafe fn form_inverse<T: Scalar, F: Scalar>(
    call: &Call,
    Operands { tree, layout, indices, factor, signs, hermitian }: Operands<F>,
    scaling: &Scaling<T>,
    inverse: &mut Buffer<T>,
) -> Result<()> {
    let (order, factor) = (tree.permutation.len(), call.read(factor));
    let [equations, unknowns] = indices.numberings(call, Some(scaling), hermitian);
    // SAFETY: a single front has square panels, and the caller vouches for the rest.
    unsafe {
        kernel::form_inverse(
            call,
            Grid::Threads(order.next_multiple_of(32) * order.div_ceil(8)),
            order as u32,
            layout.panels[0].leading as usize,
            &factor,
            &factor.skip(layout.backward_offset as usize),
            &call.read_if(signs),
            layout.tile_mask(),
            &equations,
            &unknowns,
            &call.write(inverse),
        )
    }
}
