//! One step of refinement: the corrected answer, its residual in twice the precision of f64, and their sizes.

use std::array::from_fn;

use parking_lot::Mutex;

use crate::backend::cpu::{PIECE, for_pieces, sum_of_products};
use crate::backend::cuda::{Call, Grid, kernels};
use crate::backend::{Buffer, Target};
use crate::csr::{CsrMatrix, describe};
use crate::error::Result;
use crate::real::{Real, max_or_nan};
use crate::vector::Vector;

kernels! {
    source!("residual.cu"), [real = T];
    fn correct(n: usize, x: &Out<T>, start: &In<T>, columns: &In<T>, partials: &Out<f64>, sizes: &Out<f64>);
    fn backward_error(
        n: usize, offsets: &In<u32>, indices: &In<u32>, values: &In<T>, x: &In<T>, b: &In<T>, rows: &In<T>,
        epsilon: f64, r: &Out<T>, partials: &Out<f64>, sizes: &Out<f64>,
    );
}

/// How many numbers `Sizes` has.
pub(super) const SIZES: usize = 6;

/// A system and the answer so far. All vectors have the order of `a`.
pub(super) struct Trial<'a, T: Real> {
    pub(super) a: &'a CsrMatrix<T>,
    /// `None` for zero.
    pub(super) start: Option<&'a Vector<T>>,
    pub(super) b: &'a Vector<T>,
    /// The factors that scale the rows and columns of `a` near 1.
    pub(super) rows: &'a Vector<T>,
    pub(super) columns: &'a Vector<T>,
}

/// Largest magnitudes, in the order of residual.cu. After an overflow they are not finite.
#[derive(Clone, Copy, Default)]
pub(super) struct Sizes {
    pub(super) correction: f64,
    pub(super) x: f64,
    /// In the units of the scaled system, as `scaled_residual` is.
    pub(super) scaled_x: f64,
    /// `|r| / (|A| |x| + |b|)`. Where b and the true x are zero, rounding noise would be measured against itself, so
    /// a row without a source is measured against at least one rounding of the largest scaled entry of x.
    pub(super) backward_error: f64,
    /// The same with that floor under every row.
    pub(super) floored_backward_error: f64,
    pub(super) scaled_residual: f64,
}

/// Turns the correction in `x` into the next answer, and sets `r = b - A x`. `scratch` has room for the sizes.
pub(super) fn step<T: Real>(
    [x, r]: [&mut Vector<T>; 2],
    trial: &Trial<T>,
    scratch: &mut Buffer<f64>,
) -> Result<Sizes> {
    let mut sizes = [0.0; SIZES];
    match trial.a.handle().enter()? {
        Target::Cpu(_) => sizes = step_on_cpu(x.buffer.host_mut(), r.buffer.host_mut(), trial),
        Target::Cuda(call) => {
            step_on_gpu(&call, &mut x.buffer, &mut r.buffer, trial, scratch)?;
            scratch.download(&mut sizes)?;
        }
    }
    let [correction, x, scaled_x, backward_error, floored_backward_error, scaled_residual] = sizes;
    Ok(Sizes { correction, x, scaled_x, backward_error, floored_backward_error, scaled_residual })
}

fn step_on_gpu<T: Real>(
    call: &Call,
    x: &mut Buffer<T>,
    r: &mut Buffer<T>,
    trial: &Trial<T>,
    sizes: &mut Buffer<f64>,
) -> Result<()> {
    let (n, (_, (offsets, indices, values))) = (r.len(), describe(call, trial.a));
    let [b, rows, columns] = [trial.b, trial.rows, trial.columns].map(|vector| call.read(&vector.buffer));
    let (start, grid) = (call.read_if(trial.start.map(|start| &start.buffer)), Grid::Wave(n));
    let (x, r, sizes, partials) = (call.write(x), call.write(r), call.write(sizes), call.partials());
    // SAFETY: the matrix is valid, every vector has its order, and each kernel writes three of the sizes.
    unsafe {
        kernel::correct(call, grid, n, &x, &start, &columns, &partials, &sizes)?;
        kernel::backward_error(
            call,
            grid,
            n,
            &offsets,
            &indices,
            &values,
            &x,
            &b,
            &rows,
            T::EPSILON,
            &r,
            &partials,
            &sizes,
        )
    }
}

fn step_on_cpu<T: Real>(x: &mut [T], r: &mut [T], trial: &Trial<T>) -> [f64; SIZES] {
    let [b, rows, columns] = [trial.b, trial.rows, trial.columns].map(|vector| vector.buffer.host());
    let start = trial.start.map(|start| start.buffer.host());
    let [correction, largest, scaled] = largest_of(x, PIECE, |i, x| {
        let correction = *x;
        *x += start.map_or(T::zero(), |start| start[i]);
        [correction.widen(), x.widen(), x.widen() / columns[i].widen()].map(f64::abs)
    });
    let [error, floored, residual] = largest_of(r, PIECE / 16, |i, r| {
        let pairs = || trial.a.host_row(i).map(|(j, value)| (-value.widen(), x[j].widen()));
        let residual = sum_of_products(b[i].widen(), pairs());
        let size = b[i].widen().abs() + pairs().map(|(value, x)| (value * x).abs()).sum::<f64>();
        let floored = size.max(T::EPSILON * scaled / rows[i].widen());
        *r = T::of(residual);
        let share = |size: f64| match size {
            _ if residual == 0.0 => 0.0,
            size if size.is_finite() => residual.abs() / size,
            overflowed => overflowed,
        };
        [
            share(if b[i].is_zero() { floored } else { size }),
            share(floored),
            (rows[i].widen() * residual).abs(),
        ]
    });
    [correction, largest, scaled, error, floored, residual]
}

/// Calls `each` on every entry, and returns the largest of each of its results.
fn largest_of<T: Real>(
    out: &mut [T],
    piece: usize,
    each: impl Fn(usize, &mut T) -> [f64; 3] + Sync,
) -> [f64; 3] {
    let (larger, largest) =
        (|a: [f64; 3], b: [f64; 3]| from_fn(|k| max_or_nan(a[k], b[k])), Mutex::new([0.0; 3]));
    for_pieces(out, piece, |first, part| {
        let own = (first..).zip(part).map(|(i, entry)| each(i, entry)).fold([0.0; 3], larger);
        let mut largest = largest.lock();
        *largest = larger(*largest, own);
    });
    largest.into_inner()
}
