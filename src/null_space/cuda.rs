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
    let (vector, x, sums) = (column(call, basis, first), call.write(x), call.write(sums));
    for kernel in ["measure", "subtract"] {
        // SAFETY: the pieces list rows of `x` and of the column, and each has a place in `sums`.
        unsafe {
            call.launch::<T>(&KERNELS, kernel, Grid::Blocks(basis.piece_count()), &[&vector, &x, &sums])
        }?;
    }
    Ok(())
}

pub(super) fn sources<T: Real>(
    call: &Call,
    basis: &Basis,
    first: usize,
    b: &Buffer<T>,
    sums: &mut Buffer<f64>,
) -> Result<()> {
    let (vector, b, sums) = (column(call, basis, first), call.read(b), call.write(sums));
    // SAFETY: the pieces list rows of `b` and of the column, and each has two places in `sums`.
    unsafe { call.launch::<T>(&KERNELS, "sources", Grid::Blocks(basis.piece_count()), &[&vector, &b, &sums]) }
}

/// `Column` of project.cu.
fn column<'a>(call: &'a Call, basis: &'a Basis, first: usize) -> Record<'a> {
    let columns = basis.columns.as_ref().map(|columns| &columns.buffer);
    let pointers = [call.read(&basis.pieces), call.read_if(basis.rows.as_ref()), call.read_if(columns)];
    Record::new(pointers, [first, basis.piece_count()])
}
