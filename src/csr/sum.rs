//! The sum of two matrices, on the union of their patterns.

use std::iter::from_fn;
use std::sync::Arc;

use super::{CsrMatrix, DeviceTeams, Pattern, TEAMS_HEADER, Teams, scan};
use crate::backend::cuda::{Call, Grid, Out, device_struct, kernels};
use crate::backend::{Buffer, Target, cpu};
use crate::error::{Result, check_index};
use crate::scalar::Scalar;
use crate::vector::Vector;

kernels! {
    source!("sum.cu", TEAMS_HEADER), [scalar = T];
    fn mark_fresh(a: &DeviceTeams, b: &DeviceTeams, fresh: &Out<u32>);
    fn merge(
        a: &DeviceTeams, a_values: &In<T>, alpha: T, b: &DeviceTeams, b_values: &In<T>, fresh: &In<u32>, c: Output<T>,
    );
}

device_struct! {
    struct Output<'a, T> { offsets: Out<'a, u32>, indices: Out<'a, u32>, values: Out<'a, T> }
}

/// `A + alpha B`, for matrices of one shape on one handle.
pub(super) fn sum<T: Scalar>(a: &CsrMatrix<T>, alpha: T, b: &CsrMatrix<T>) -> Result<CsrMatrix<T>> {
    let mut offsets = Buffer::zeros(a.handle().context(), a.shape().0 + 1)?;
    let (indices, values) = match a.handle().enter()? {
        Target::Cpu(_) => on_cpu(a, alpha, b, &mut offsets)?,
        Target::Cuda(call) => on_gpu(&call, a, alpha, b, &mut offsets)?,
    };
    Ok(CsrMatrix::assemble(Arc::new(Pattern::from_valid(a.shape(), offsets, indices)), values))
}

fn on_cpu<T: Scalar>(
    a: &CsrMatrix<T>,
    alpha: T,
    b: &CsrMatrix<T>,
    offsets: &mut Buffer<u32>,
) -> Result<(Buffer<u32>, Vector<T>)> {
    let merged = |row: usize| {
        let (mut left, mut right) = (a.host_row(row).peekable(), b.host_row(row).peekable());
        from_fn(move || {
            let column = left.peek().into_iter().chain(right.peek()).map(|entry| entry.0).min()?;
            let own = left.next_if(|entry| entry.0 == column).map(|entry| entry.1);
            let added = right.next_if(|entry| entry.0 == column).map(|entry| alpha * entry.1);
            Some((column as u32, own.into_iter().chain(added).reduce(|own, added| own + added)?))
        })
    };
    let (handle, cost) = (a.handle(), a.mean_row_length() + b.mean_row_length());
    cpu::map(&mut offsets.host_mut()[..a.shape().0], cost, |row, _| merged(row).count() as u32);
    let len = scan(handle, offsets)?;
    let (mut indices, mut values) = (Buffer::zeros(handle.context(), len)?, Vector::zeros(handle, len)?);
    let fill_indices = |(): &mut (), row, out: &mut [u32]| {
        out.iter_mut().zip(merged(row)).for_each(|(out, entry)| *out = entry.0)
    };
    let fill_values = |(): &mut (), row, out: &mut [T]| {
        out.iter_mut().zip(merged(row)).for_each(|(out, entry)| *out = entry.1)
    };
    cpu::for_rows(offsets.host(), indices.host_mut(), || (), fill_indices);
    cpu::for_rows(offsets.host(), values.buffer.host_mut(), || (), fill_values);
    Ok((indices, values))
}

fn on_gpu<T: Scalar>(
    call: &Call,
    a: &CsrMatrix<T>,
    alpha: T,
    b: &CsrMatrix<T>,
    offsets: &mut Buffer<u32>,
) -> Result<(Buffer<u32>, Vector<T>)> {
    let (handle, teams) = (a.handle(), [a, b].map(|matrix| Teams::new(&matrix.pattern)));
    let grid = Grid::Threads(teams[0].threads().max(teams[1].threads()));
    let [left, right] = teams.map(|teams| teams.on_device(call));
    let mut fresh = Buffer::zeros(handle.context(), b.nnz() + 1)?;
    // SAFETY: the patterns are valid and have one shape, and each entry of B has a mark.
    unsafe { kernel::mark_fresh::<T>(call, grid, &left, &right, &call.write(&mut fresh)) }?;
    let len = check_index("the number of entries", a.nnz() as u128 + scan(handle, &mut fresh)? as u128)?;
    let (mut indices, mut values) = (Buffer::zeros(handle.context(), len)?, Vector::zeros(handle, len)?);
    let c = Output {
        offsets: call.write(offsets),
        indices: call.write(&mut indices),
        values: call.write(&mut values.buffer),
    };
    let [a_values, b_values] = [a, b].map(|matrix| call.read(&matrix.values.buffer));
    // SAFETY: as above, and the sum has room for the entries of A and the fresh ones of B.
    unsafe { kernel::merge(call, grid, &left, &a_values, alpha, &right, &b_values, &call.read(&fresh), c) }?;
    Ok((indices, values))
}
