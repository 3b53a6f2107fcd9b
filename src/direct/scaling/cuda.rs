use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, Source};
use crate::csr::{CsrMatrix, describe};
use crate::error::Result;
use crate::host::symmetry::ROUNDINGS;
use crate::real::Real;

const KERNELS: Source = Source { name: "scaling.cu", text: include_str!("scaling.cu") };

/// Sets the scales and returns the scaled norm, which is not finite if the matrix is to be refused.
pub(super) fn fit_symmetric<T: Real>(
    call: &Call,
    a: &CsrMatrix<T>,
    scales: &mut Buffer<T>,
    scratch: &mut Buffer<T>,
) -> Result<f64> {
    let (n, (_, [offsets, indices, values])) = (scales.len(), describe(call, a));
    let (scales, roots, tolerance) = (call.write(scales), call.write(scratch), ROUNDINGS * T::EPSILON);
    // SAFETY: the matrix is valid and square, and both vectors have its order.
    call.fetch(|norm| unsafe {
        let (rows, lanes) = (Grid::Threads(n), Grid::Threads(8 * n));
        call.launch::<T>(
            &KERNELS,
            "fit_diagonal",
            rows,
            &[&n, &offsets, &indices, &values, &scales, &roots],
        )?;
        call.launch::<T>(
            &KERNELS,
            "symmetric_norm",
            lanes,
            &[&n, &offsets, &indices, &values, &scales, &roots, &tolerance, &call.partials(), &norm],
        )
    })
}
