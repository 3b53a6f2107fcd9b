use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, Source};
use crate::error::Result;
use crate::real::Real;

const KERNELS: Source = Source { name: "inverse.cu", text: include_str!("inverse.cu") };

pub(super) fn set_diagonal<T: Real>(call: &Call, square: &mut Buffer<T>, diagonal: &Buffer<T>) -> Result<()> {
    let n = diagonal.len();
    // SAFETY: `square` holds n² numbers.
    unsafe {
        call.launch::<T>(
            &KERNELS,
            "set_diagonal",
            Grid::Threads(n),
            &[&n, &call.write(square), &call.read(diagonal)],
        )
    }
}

pub(super) fn multiply<T: Real>(
    call: &Call,
    order: usize,
    x: &mut Buffer<T>,
    inverse: &Buffer<T>,
    b: &Buffer<T>,
) -> Result<()> {
    let columns = b.len() / order;
    let (kernel, warps) = match columns {
        1 => ("multiply_one", order),
        _ => ("multiply_many", order.div_ceil(2) * columns.div_ceil(4)),
    };
    // SAFETY: `inverse` holds order² numbers, and `x` and `b` each hold `columns` columns.
    unsafe {
        call.launch::<T>(
            &KERNELS,
            kernel,
            Grid::Threads(32 * warps),
            &[&order, &columns, &call.write(x), &call.read(inverse), &call.read(b)],
        )
    }
}
