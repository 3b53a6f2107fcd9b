use super::basis::Basis;
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, Record, Source};
use crate::error::Result;
use crate::real::Real;

const KERNELS: Source = Source { name: "project.cu", text: include_str!("project.cu") };

/// With the column that starts at `first`.
pub(super) fn remove<T: Real>(
    call: &Call,
    basis: &Basis,
    first: usize,
    x: &mut Buffer<T>,
    sums: &mut Buffer<f64>,
) -> Result<()> {
    let (count, columns) = (basis.piece_count(), basis.columns.as_ref().map(|columns| &columns.buffer));
    let pointers = [call.read(&basis.pieces), call.read_if(basis.rows.as_ref()), call.read_if(columns)];
    let (vector, x, sums) = (Record::new(pointers, [first, count]), call.write(x), call.write(sums));
    for kernel in ["measure", "subtract"] {
        // SAFETY: the pieces list rows of `x` and of the column, and each has a place in `sums`.
        unsafe { call.launch::<T>(&KERNELS, kernel, Grid::Blocks(count), &[&vector, &x, &sums]) }?;
    }
    Ok(())
}
