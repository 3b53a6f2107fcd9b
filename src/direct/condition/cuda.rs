use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, Source};
use crate::csr::describe;
use crate::direct::scaling::Scaled;
use crate::error::Result;
use crate::real::Real;

const KERNELS: Source = Source { name: "condition.cu", text: include_str!("condition.cu") };

pub(super) fn keep_signs<T: Real>(call: &Call, x: &mut Buffer<T>, least: f64) -> Result<()> {
    let n = x.len();
    // SAFETY: `x` has `n` entries.
    unsafe { call.launch::<T>(&KERNELS, "keep_signs", Grid::Threads(n), &[&n, &call.write(x), &least]) }
}

pub(super) fn multiply<T: Real>(call: &Call, y: &mut Buffer<T>, s: Scaled<T>, x: &Buffer<T>) -> Result<()> {
    let (n, (_, [offsets, indices, values])) = (y.len(), describe(call, s.a));
    let [rows, columns, x] =
        [&s.scaling.rows.buffer, &s.scaling.columns.buffer, x].map(|vector| call.read(vector));
    // SAFETY: the matrix is valid, and every vector has its order.
    unsafe {
        call.launch::<T>(
            &KERNELS,
            "scaled_product",
            Grid::Threads(n),
            &[&n, &offsets, &indices, &values, &rows, &columns, &x, &call.write(y)],
        )
    }
}
