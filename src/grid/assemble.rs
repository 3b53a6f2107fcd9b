//! A grid's operator as a matrix, filled in on its device.

use std::sync::Arc;

use super::coefficients::Coefficients;
use super::stencil::offset;
use super::stored::{STORED_HEADER, Size};
use super::weights::{CLASSES, class_of, neighbour, position};
use crate::backend::cuda::{Grid, device_struct, kernels};
use crate::backend::{Buffer, Target};
use crate::csr::{CsrMatrix, Pattern};
use crate::error::{Result, check_index};
use crate::real::Real;
use crate::vector::Vector;

kernels! {
    source!("assemble.cu", STORED_HEADER), [real = T];
    fn fill(
        size: Size, reach: u32, table: Table<T>, layers: &In<T>, held: u32, offsets: &Out<u32>, indices: &Out<u32>,
        values: &Out<T>,
    );
}

device_struct! { struct Table<T> { of_class: [[T; 27]; CLASSES] } }

/// The block of this rank's own points. It leaves out the weights that are zero at every point.
#[inline(never)]
pub(super) fn to_csr<T: Real>(a: &Coefficients<T>) -> Result<CsrMatrix<T>> {
    let (context, points, size) = (a.handle.context(), a.points(), a.size());
    let rows_with =
        |k: usize| (0..3).map(move |axis| size[axis].saturating_sub(offset(k)[axis].unsigned_abs()) as u128);
    let entries = a.reach().weights().map(|k| rows_with(k).product::<u128>()).sum();
    let entries = check_index("the number of entries", entries)?;
    context.require_memory("the assembled stencil", (4 * points + entries * (4 + size_of::<T>())) as u128)?;

    let (mut offsets, mut indices) = (Buffer::zeros(context, points + 1)?, Buffer::zeros(context, entries)?);
    let mut values = Vector::zeros(&a.handle.local(), entries)?;
    match a.handle.enter()? {
        Target::Cpu(_) => fill_on_cpu(a, offsets.host_mut(), indices.host_mut(), values.buffer.host_mut()),
        Target::Cuda(call) => {
            let (grid, size, table) = (Grid::Threads(points), Size::of(size), Table { of_class: a.table() });
            let (reach, held) = (a.reach().0, a.reach().rounded().0);
            let layers = call.read_if(a.stored.as_ref().map(|stored| &stored.layers.buffer));
            let (offsets, indices, values) =
                (call.write(&mut offsets), call.write(&mut indices), call.write(&mut values.buffer));
            // SAFETY: the arrays have room for each weight of the reach that stays in the box.
            unsafe {
                kernel::fill(&call, grid, size, reach, table, &layers, held, &offsets, &indices, &values)
            }?;
        }
    }
    Ok(CsrMatrix::assemble(Arc::new(Pattern::from_valid((points, points), offsets, indices)), values))
}

fn fill_on_cpu<T: Real>(a: &Coefficients<T>, offsets: &mut [u32], indices: &mut [u32], values: &mut [T]) {
    let (size, reach, table, mut entry) = (a.size(), a.reach(), a.table(), 0);
    for (row, end) in offsets[1..].iter_mut().enumerate() {
        let point = position(size, row);
        let own = &table[class_of(size, point)];
        for (k, column) in reach.weights().filter_map(|k| Some((k, neighbour(size, point, k)?))) {
            indices[entry] = column as u32;
            values[entry] = a.stored.as_ref().map_or(own[k], |stored| stored.host_weight(row, point, k));
            entry += 1;
        }
        *end = entry as u32;
    }
}
