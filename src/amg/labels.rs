//! The block pattern that maps groups of nodes, such as aggregates, to the rows of those nodes.

use crate::backend::cuda::{Grid, kernels};
use crate::backend::{Buffer, NONE, Target};
use crate::csr::{Pattern, scan};
use crate::error::{Result, check_index};
use crate::handle::Handle;

kernels! {
    source!("labels.cu"), [];
    fn expand(rows: usize, labels: &In<u32>, height: u32, width: u32, offsets: &Out<u32>, indices: &Out<u32>);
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
            expand_on_cpu(labels, [height, width], offsets.host_mut(), indices.map(Buffer::host_mut));
            Ok(())
        }
        Target::Cuda(call) => {
            let (grid, labels) = (Grid::Threads(shape.0), call.read_if(labels.of_nodes));
            let (offsets, indices) = (call.write(offsets), call.write_if(indices));
            // SAFETY: there is an offset for each row, and the indices have the room that was counted.
            unsafe {
                kernel::expand(&call, grid, shape.0, &labels, height as u32, width as u32, &offsets, &indices)
            }
        }
    };
    let mut offsets = Buffer::zeros(handle.context(), shape.0 + 1)?;
    run(&mut offsets, None)?;
    let mut indices = Buffer::zeros(handle.context(), scan(handle, &mut offsets)?)?;
    run(&mut offsets, Some(&mut indices))?;
    Ok(Pattern::from_valid(shape, offsets, indices))
}

/// Counts the entries of each row or, given room for them, fills them in.
fn expand_on_cpu(
    labels: Labels,
    [height, width]: [usize; 2],
    offsets: &mut [u32],
    mut indices: Option<&mut [u32]>,
) {
    for (row, offset) in offsets.iter_mut().enumerate().take(labels.nodes * height) {
        let label = labels.of_nodes.map_or((row / height) as u32, |labels| labels.host()[row / height]);
        match &mut indices {
            _ if label == NONE => {}
            None => *offset = width as u32,
            Some(indices) => {
                (0..width).for_each(|k| indices[*offset as usize + k] = label * width as u32 + k as u32)
            }
        }
    }
}
