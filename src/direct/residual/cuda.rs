use super::Trial;
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, Source};
use crate::csr::describe;
use crate::error::Result;
use crate::real::Real;

const KERNELS: Source = Source { name: "residual.cu", text: include_str!("residual.cu") };

pub(super) fn step<T: Real>(
    call: &Call,
    x: &mut Buffer<T>,
    r: &mut Buffer<T>,
    trial: &Trial<T>,
    sizes: &mut Buffer<f64>,
) -> Result<()> {
    let (n, (_, [offsets, indices, values])) = (r.len(), describe(call, trial.a));
    let [b, rows, columns] = [trial.b, trial.rows, trial.columns].map(|vector| call.read(&vector.buffer));
    let start = call.read_if(trial.start.map(|start| &start.buffer));
    let (x, r, sizes, partials) = (call.write(x), call.write(r), call.write(sizes), call.partials());
    // SAFETY: the matrix is valid, every vector has its order, and each kernel writes three of the sizes.
    unsafe {
        call.launch::<T>(&KERNELS, "correct", Grid::Wave(n), &[&n, &x, &start, &columns, &partials, &sizes])?;
        call.launch::<T>(
            &KERNELS,
            "backward_error",
            Grid::Wave(n),
            &[&n, &offsets, &indices, &values, &x, &b, &rows, &T::EPSILON, &r, &partials, &sizes],
        )
    }
}
