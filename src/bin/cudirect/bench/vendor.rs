//! cuSOLVER on the GPU as its users call it, with the data already there.

use std::sync::Arc;

use cudirect::cudarc::driver::sys::CUstream;
use cudirect::cudarc::driver::{CudaStream, DevicePtr};
use cudirect::{CsrMatrix, Error, Handle, Result, Vector};
use cusolver_sys::{dense, sparse};
use cusparse_sys::{Csr, Precision};

use super::direct::Timing;
use super::measure::{median, per_call};
use crate::clock::time;

const ON_GPU: &str = "only a CUDA handle gets here";

/// getrf, then getrs in place. The copies that either needs beforehand are not timed.
pub fn getrs(a: &CsrMatrix, b: &Vector) -> Result<Timing> {
    let (handle, order) = (a.handle(), b.len());
    let stream = stream_of(handle);
    let mut entries = vec![0.0; order * order];
    for (row, column, value) in a.to_triplets()? {
        entries[row + order * column] = value;
    }
    let original = Vector::from_slice(handle, &entries)?;
    let (mut factors, x, scratch) = (original.try_clone()?, b.try_clone()?, b.try_clone()?);
    let integers = stream.alloc_zeros::<i32>(order + 1)?;
    let info = address(&integers, stream);
    let pivots = info + size_of::<i32>() as u64;
    let square = dense::Square {
        order: order as i32,
        leading: order as i32,
        values: vector_address(&factors),
        precision: Precision::Double,
    };

    // SAFETY: the stream outlives the library's handle, and its context is current on this thread.
    // Each address is of a live array of the size that the call needs.
    unsafe {
        let library = dense::Handle::new(made_current(stream)?)?;
        let workspace = Vector::zeros(handle, library.getrf_workspace(square)?)?;
        let ((), factor_seconds) = median(|| {
            factors.copy_from(&original)?;
            time(handle, || Ok(library.getrf(square, vector_address(&workspace), pivots, info)?))
        })?;
        let solve = |column: u64| Ok(library.getrs(square, pivots, false, column, 1, info)?);
        solve(vector_address(&x))?;
        let column = vector_address(&scratch);
        let apply_seconds = per_call(handle, || solve(column))?;
        Ok(Timing::new("cuSOLVER getrf, getrs", Some(factor_seconds), apply_seconds, x))
    }
}

/// Orders, factors and solves in each call.
pub fn csrlsvchol(a: &CsrMatrix, b: &Vector) -> Result<Timing> {
    let (handle, matrix) = (a.handle(), describe(a));
    let x = Vector::zeros(handle, b.len())?;

    // SAFETY: the stream outlives the library's handle, and its context is current on this thread.
    // The matrix is valid, and both vectors have its order.
    let ((), apply_seconds) = unsafe {
        let library = sparse::Handle::new(made_current(stream_of(handle))?)?;
        median(|| {
            time(handle, || good(library.csrlsvchol(matrix, vector_address(b), vector_address(&x))?))
        })?
    };
    Ok(Timing::new("cuSOLVER csrlsvchol", None, apply_seconds, x))
}

/// The split calls, on a system that is put into this order beforehand.
pub fn csrchol(a: &CsrMatrix, b: &Vector, order: &[usize]) -> Result<Timing> {
    let (handle, mut places) = (a.handle(), vec![0; order.len()]);
    order.iter().enumerate().for_each(|(place, &row)| places[row] = place);
    let moved: Vec<_> =
        a.to_triplets()?.into_iter().map(|(i, j, value)| (places[i], places[j], value)).collect();
    let permuted = |x: &Vector, from: &[usize]| {
        let values = x.to_vec()?;
        Vector::from_slice(handle, &from.iter().map(|&row| values[row]).collect::<Vec<f64>>())
    };
    let (a, b) = (CsrMatrix::from_triplets(handle, a.shape(), &moved)?, permuted(b, order)?);
    let (stream, matrix, x) = (stream_of(handle), describe(&a), b.try_clone()?);

    // SAFETY: as for `csrlsvchol`. The pattern is symmetric and has the diagonal, and the workspace
    // has the size that the analysis gave.
    unsafe {
        let library = sparse::Handle::new(made_current(stream)?)?;
        let (mut factor, analysis_seconds) =
            time(handle, || Ok(sparse::Cholesky::analyse(&library, matrix)?))?;
        let workspace = stream.alloc_zeros::<u8>(factor.workspace_bytes().max(1))?;
        let (from, to, scratch) = (vector_address(&b), vector_address(&x), address(&workspace, stream));
        let ((), factor_seconds) =
            median(|| time(handle, || good(factor.factor(&library, matrix, scratch)?)))?;
        let apply_seconds = per_call(handle, || Ok(factor.solve(&library, matrix, from, to, scratch)?))?;
        let mut timing =
            Timing::new("cuSOLVER csrchol", Some(factor_seconds), apply_seconds, permuted(&x, &places)?);
        timing.analysis_seconds = Some(analysis_seconds);
        Ok(timing)
    }
}

fn good(bad_pivot: Option<usize>) -> Result<()> {
    bad_pivot.map_or(Ok(()), |row| Err(Error::Library(format!("cuSOLVER found a bad pivot at row {row}"))))
}

fn describe(a: &CsrMatrix) -> Csr {
    // SAFETY: as for `stream_of`.
    let (stream, (offsets, indices)) =
        (stream_of(a.handle()), unsafe { a.pattern_cuda_views() }.expect(ON_GPU));
    Csr {
        rows: a.shape().0 as i32,
        columns: a.shape().1 as i32,
        entries: a.nnz() as i32,
        offsets: address(&offsets, stream),
        indices: address(&indices, stream),
        values: vector_address(a.values()),
        precision: Precision::Double,
    }
}

fn vector_address(vector: &Vector) -> u64 {
    // SAFETY: as for `stream_of`.
    address(&unsafe { vector.cuda_view() }.expect(ON_GPU), stream_of(vector.handle()))
}

fn stream_of(handle: &Handle) -> &Arc<CudaStream> {
    // SAFETY: all work here goes to this one stream, and none is recorded.
    unsafe { handle.stream() }.expect(ON_GPU)
}

/// The raw stream, with its context current on this thread. The library's calls leave it so.
fn made_current(stream: &CudaStream) -> Result<CUstream> {
    stream.context().bind_to_thread()?;
    Ok(stream.cu_stream())
}

fn address<T>(array: &impl DevicePtr<T>, stream: &Arc<CudaStream>) -> u64 {
    array.device_ptr(stream).0
}
