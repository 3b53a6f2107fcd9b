//! cuSOLVER on the GPU as its users call it, with the data already there.

use std::sync::Arc;

use cudirect::cudarc::driver::{CudaStream, DevicePtr};
use cudirect::{CsrMatrix, Error, Result, Vector};
use cusolver_sys::{dense, sparse};
use cusparse_sys::{Csr, Precision};

use super::direct::Timing;
use super::measure::{median, per_call};
use crate::clock::time;

const ON_GPU: &str = "only a CUDA handle gets here";

/// getrf, then getrs in place. The copies that either needs beforehand are not timed.
pub fn getrs(a: &CsrMatrix, b: &Vector) -> Result<Timing> {
    let (handle, order) = (a.handle(), b.len());
    let stream = handle.stream().expect(ON_GPU);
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
        values: vector_address(&factors),
        precision: Precision::of::<f64>(),
    };

    // SAFETY: the stream outlives the library's handle, and its context is current on this thread.
    // Each address is of a live array of the size that the call needs.
    unsafe {
        let library = dense::Handle::new(stream.cu_stream())?;
        let workspace = Vector::zeros(handle, library.getrf_workspace(square)?)?;
        let ((), factor_seconds) = median(|| {
            factors.copy_from(&original)?;
            time(handle, || Ok(library.getrf(square, vector_address(&workspace), pivots, info)?))
        })?;
        let solve = |column: u64| Ok(library.getrs(square, pivots, false, column, 1, info)?);
        solve(vector_address(&x))?;
        let column = vector_address(&scratch);
        let apply_seconds = per_call(handle, || solve(column))?;
        Ok(Timing { solver: "cuSOLVER getrf, getrs", factor_seconds: Some(factor_seconds), apply_seconds, x })
    }
}

/// Orders, factors and solves in each call.
pub fn csrlsvchol(a: &CsrMatrix, b: &Vector) -> Result<Timing> {
    let (handle, order) = (a.handle(), b.len() as i32);
    let stream = handle.stream().expect(ON_GPU);
    let (offsets, indices) = a.pattern_cuda_views().expect(ON_GPU);
    let matrix = Csr {
        rows: order,
        columns: order,
        entries: a.nnz() as i32,
        offsets: address(&offsets, stream),
        indices: address(&indices, stream),
        values: vector_address(a.values()),
        precision: Precision::of::<f64>(),
    };
    let x = Vector::zeros(handle, b.len())?;

    // SAFETY: the stream outlives the library's handle, and its context is current on this thread.
    // The matrix is valid, and both vectors have its order.
    let (bad_pivot, apply_seconds) = unsafe {
        let library = sparse::Handle::new(stream.cu_stream())?;
        median(|| time(handle, || Ok(library.csrlsvchol(matrix, vector_address(b), vector_address(&x))?)))?
    };
    match bad_pivot {
        Some(_) => Err(Error::NotPositiveDefinite { what: "the matrix", row: None }),
        None => Ok(Timing { solver: "cuSOLVER csrlsvchol", factor_seconds: None, apply_seconds, x }),
    }
}

fn vector_address(vector: &Vector) -> u64 {
    address(&vector.cuda_view().expect(ON_GPU), vector.handle().stream().expect(ON_GPU))
}

fn address<T>(array: &impl DevicePtr<T>, stream: &Arc<CudaStream>) -> u64 {
    array.device_ptr(stream).0
}
