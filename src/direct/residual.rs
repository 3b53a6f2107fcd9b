//! One step of refinement: the corrected answer, its residual in twice the precision of f64, and their sizes.

use std::array::from_fn;

use parking_lot::Mutex;

use super::rows::{self, ROWS_HEADER};
use crate::backend::cpu::{self, PIECE, for_pieces, sum_of_products};
use crate::backend::cuda::{Call, Grid, kernels};
use crate::backend::{Buffer, Target};
use crate::csr::{CsrMatrix, describe};
use crate::error::Result;
use crate::real::max_or_nan;
use crate::scalar::{Number, Scalar};
use crate::vector::Vector;

kernels! {
    source!("residual.cu", ROWS_HEADER), [scalar = T];
    fn correct(n: usize, x: &Out<T>, start: &In<T>, b: &In<T>, columns: &In<T>, partials: &Out<f64>, sizes: &Out<f64>);
    fn backward_error(
        n: usize, team: u32, offsets: &In<u32>, indices: &In<u32>, values: &In<T>, x: &In<T>, b: &In<T>, rows: &In<T>,
        epsilon: f64, r: &Out<T>, partials: &Out<f64>, sizes: &Out<f64>,
    );
}

/// The numbers that a step leaves on the device.
pub(super) const SIZES: usize = 12;
/// Squares are summed as they are, then of the entries times 2 to this power, and then over it.
const SQUARES_EXPONENT: i32 = 600;

/// A system and the answer so far. The vectors hold columns with the order of `a`.
pub(super) struct Trial<'a, T: Scalar> {
    pub(super) a: &'a CsrMatrix<T>,
    /// `None` for zero.
    pub(super) start: Option<&'a Vector<T>>,
    /// The column of `start`, and of the step's outputs.
    pub(super) column: usize,
    pub(super) b: &'a Vector<T>,
    pub(super) column_of_b: usize,
    /// The factors that scale the rows and columns of `a` near 1.
    pub(super) scales: [&'a Vector<T>; 2],
}

/// Largest magnitudes and two Euclidean norms. After an overflow they are not finite.
#[derive(Clone, Copy, Default)]
pub(super) struct Sizes {
    pub(super) correction: f64,
    pub(super) x: f64,
    /// In the units of the scaled system, as `scaled_residual` is.
    pub(super) scaled_x: f64,
    /// Only a step from zero measures it.
    pub(super) rhs_norm: f64,
    /// `|r| / (|A| |x| + |b|)`. Where b and the true x are zero, rounding noise would be measured against itself, so
    /// a row without a source is measured against at least one rounding of the largest scaled entry of x.
    pub(super) backward_error: f64,
    /// The same with that floor under every row.
    pub(super) floored_backward_error: f64,
    pub(super) scaled_residual: f64,
    pub(super) residual_norm: f64,
}

/// Waits for the steps, and gives what each slot of `scratch` holds.
pub(super) fn read(scratch: &Buffer<f64>) -> Result<Vec<Sizes>> {
    let mut all = vec![0.0; scratch.len()];
    scratch.download(&mut all)?;
    let norm = |squares: &[f64]| match squares[0] {
        ..1e-280 => squares[1].sqrt() * 2.0_f64.powi(-SQUARES_EXPONENT),
        1e280.. => squares[2].sqrt() * 2.0_f64.powi(SQUARES_EXPONENT),
        plain => plain.sqrt(),
    };
    let sizes = |own: &[f64]| Sizes {
        correction: own[0],
        x: own[1],
        scaled_x: own[2],
        rhs_norm: norm(&own[3..6]),
        backward_error: own[6],
        floored_backward_error: own[7],
        scaled_residual: own[8],
        residual_norm: norm(&own[9..]),
    };
    Ok(all.chunks(SIZES).map(sizes).collect())
}

/// Enqueues turning the correction in `x` into the next answer, and `r = b - A x`. The sizes go to a slot of `scratch`.
pub(super) fn step<T: Scalar>(
    [x, r]: [&mut Vector<T>; 2],
    trial: &Trial<T>,
    scratch: &mut Buffer<f64>,
    slot: usize,
) -> Result<()> {
    let n = trial.a.shape().0;
    let (own, sizes) = (trial.column * n..(trial.column + 1) * n, slot * SIZES..(slot + 1) * SIZES);
    assert!(own.end <= x.len().min(r.len()) && sizes.end <= scratch.len(), "the column and the slot exist");
    match trial.a.handle().enter()? {
        Target::Cpu(_) => {
            let found =
                step_on_cpu(&mut x.buffer.host_mut()[own.clone()], &mut r.buffer.host_mut()[own], trial);
            scratch.host_mut()[sizes].copy_from_slice(found.as_flattened());
            Ok(())
        }
        Target::Cuda(call) => step_on_gpu(&call, [&mut x.buffer, &mut r.buffer], trial, scratch, sizes.start),
    }
}

fn step_on_gpu<T: Scalar>(
    call: &Call,
    outputs: [&mut Buffer<T>; 2],
    trial: &Trial<T>,
    scratch: &mut Buffer<f64>,
    first_size: usize,
) -> Result<()> {
    let (n, (_, (offsets, indices, values))) = (trial.a.shape().0, describe(call, trial.a));
    let [b, rows, columns] =
        [trial.b, trial.scales[0], trial.scales[1]].map(|vector| call.read(&vector.buffer));
    let (start, first) = (call.read_if(trial.start.map(|start| &start.buffer)), trial.column * n);
    let ([x, r], sizes, partials) =
        (outputs.map(|out| call.write(out)), call.write(scratch), call.partials());
    let (x, r, b, sizes) =
        (x.skip(first), r.skip(first), b.skip(trial.column_of_b * n), sizes.skip(first_size));
    let (start, team) = (start.skip(trial.start.map_or(0, |_| first)), rows::team(&trial.a.pattern, 4));
    // SAFETY: the matrix is valid, every vector has the column, and each kernel writes half of a slot.
    unsafe {
        kernel::correct(call, Grid::Wave(n), n, &x, &start, &b, &columns, &partials, &sizes)?;
        let grid = Grid::Wave(n * team as usize);
        kernel::backward_error(
            call,
            grid,
            n,
            team,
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

fn step_on_cpu<T: Scalar>(x: &mut [T], r: &mut [T], trial: &Trial<T>) -> [[f64; 3]; 4] {
    let [rows, columns] = trial.scales.map(|vector| vector.buffer.host());
    let b = &trial.b.buffer.host()[trial.column_of_b * x.len()..][..x.len()];
    let start = trial.start.map(|start| &start.buffer.host()[trial.column * x.len()..]);
    let [correction, largest, scaled] = largest_of(x, PIECE, |i, x| {
        let correction = *x;
        *x += start.map_or(T::zero(), |start| start[i]);
        [correction.magnitude(), x.magnitude(), x.magnitude() / columns[i].real_part()]
    });
    let [error, floored, residual] = largest_of(r, PIECE / 16, |i, r| {
        let pairs = || trial.a.host_row(i).map(|(j, value)| (-value.widen(), x[j].widen()));
        let residual = sum_of_products(b[i].widen(), pairs());
        let size = b[i].magnitude() + pairs().map(|(value, x)| (value * x).magnitude()).sum::<f64>();
        let floored = size.max(T::EPSILON * scaled / rows[i].real_part());
        *r = T::of(residual);
        let residual = residual.magnitude();
        let share = |size: f64| match size {
            _ if residual == 0.0 => 0.0,
            size if size.is_finite() => residual / size,
            overflowed => overflowed,
        };
        [share(if b[i].is_zero() { floored } else { size }), share(floored), rows[i].real_part() * residual]
    });
    let of_b = if start.is_some() { [0.0; 3] } else { squares(b) };
    [[correction, largest, scaled], of_b, [error, floored, residual], squares(r)]
}

/// Their sums at the three scales, of which the last two are formed only where `read` takes them.
fn squares<T: Scalar>(x: &[T]) -> [f64; 3] {
    let sum = |exponent: i32| {
        let scale = 2.0_f64.powi(exponent);
        cpu::reduce(0..x.len(), &|i| (x[i].widen() * scale).real_dot(x[i].widen() * scale), |a, b| a + b)
    };
    let plain = sum(0);
    if (1e-280..1e280).contains(&plain) {
        [plain; 3]
    } else {
        [plain, sum(SQUARES_EXPONENT), sum(-SQUARES_EXPONENT)]
    }
}

/// Calls `each` on every entry, and returns the largest of each of its results.
fn largest_of<T: Scalar>(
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
