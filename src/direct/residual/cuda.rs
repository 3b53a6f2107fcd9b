use super::Trial;
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, Source};
use crate::csr::describe;
use crate::error::Result;
use crate::real::Real;

const KERNELS: Source = Source { name: "residual.cu", text: include_str!("residual.cu") };

pub(super) fn backward_error<T: Real>(
    call: &Call,
    r: &mut Buffer<T>,
    trial: &Trial<T>,
    floor: f64,
) -> Result<f64> {
    let (n, (_, [offsets, indices, values])) = (r.len(), describe(call, trial.a));
    let [x, b, rows] = [trial.x, trial.b, trial.rows].map(|vector| call.read(&vector.buffer));
    // SAFETY: the matrix is valid, and every vector has its order.
    call.fetch(|error| unsafe {
        call.launch::<T>(
            &KERNELS,
            "backward_error",
            Grid::Threads(n),
            &[
                &n,
                &offsets,
                &indices,
                &values,
                &x,
                &b,
                &rows,
                &floor,
                &call.write(r),
                &call.partials(),
                &error,
            ],
        )
    })
}
