//! Patterns made on the device: from labels, and by transposing.

mod cpu;
mod cuda;

use crate::backend::{Buffer, Target};
use crate::csr::Pattern;
use crate::error::{Result, check_index};
use crate::handle::Handle;

/// Turns counts, followed by a zero, into offsets. Returns the total.
pub(super) fn scan(handle: &Handle, counts: &mut Buffer<u32>) -> Result<usize> {
    let total = match handle.enter()? {
        Target::Cpu(_) => cpu::scan(counts.host_mut()),
        Target::Cuda(call) => cuda::scan(&call, counts)?,
    };
    check_index("the number of entries of a multigrid matrix", total.into())
}

/// Which group each node is in.
#[derive(Clone, Copy)]
pub(super) struct Labels<'a> {
    /// Below `groups`, or `NONE`. Without them, each node is its own group.
    pub(super) of_nodes: Option<&'a Buffer<u32>>,
    pub(super) nodes: usize,
    pub(super) groups: usize,
}

/// One full block of `height` rows and `width` columns for each labelled node, in its group's columns.
pub(super) fn expand(handle: &Handle, labels: Labels, [height, width]: [usize; 2]) -> Result<Pattern> {
    let shape =
        (labels.nodes * height, check_index("the coarse order", labels.groups as u128 * width as u128)?);
    let run = |offsets: &mut Buffer<u32>, indices: Option<&mut Buffer<u32>>| match handle.enter()? {
        Target::Cpu(_) => {
            cpu::expand(labels, [height, width], offsets.host_mut(), indices.map(Buffer::host_mut));
            Ok(())
        }
        Target::Cuda(call) => cuda::expand(&call, labels, [height, width], offsets, indices),
    };
    let mut offsets = Buffer::zeros(handle.context(), shape.0 + 1)?;
    run(&mut offsets, None)?;
    let mut indices = Buffer::zeros(handle.context(), scan(handle, &mut offsets)?)?;
    run(&mut offsets, Some(&mut indices))?;
    Ok(Pattern::from_valid(shape, offsets, indices))
}

/// The transposed pattern, and for each of its entries the place in `a`.
pub(super) fn transpose(handle: &Handle, a: &Pattern) -> Result<(Pattern, Buffer<u32>)> {
    let zeros = |len| Buffer::zeros(handle.context(), len);
    let (offsets, mut sources) = (zeros(a.shape.1 + 1)?, zeros(a.indices.len())?);
    let mut transpose = Pattern::from_valid((a.shape.1, a.shape.0), offsets, zeros(a.indices.len())?);
    match handle.enter()? {
        Target::Cpu(_) => cpu::transpose(a, &mut transpose, sources.host_mut()),
        Target::Cuda(call) => {
            cuda::transpose(&call, a, &mut transpose, &mut sources, &mut zeros(a.shape.1)?)?
        }
    }
    Ok((transpose, sources))
}
