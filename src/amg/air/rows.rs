//! Work on each row of a level in the setup of AIR. Apart from `reciprocals`, it takes a unit diagonal for granted.

use super::cpu;
use crate::backend::cuda::{device_struct, kernels};
use crate::backend::{Buffer, NONE, Target};
use crate::csr::{DeviceBalanced, DeviceEntries, DeviceTeams, ENTRIES_HEADER, Entries, Pattern, Teams};
use crate::error::Result;
use crate::real::Real;
use crate::vector::Vector;

kernels! {
    source!("rows.cu", ENTRIES_HEADER), [real = V];
    fn reciprocals(a: DeviceEntries<V>, own: usize, floor: f64, scales: &Out<f64>, fault: &Out<u32>);
    fn mark_transfers(
        a: DeviceEntries<V>, own: usize, coarse: &In<f32>, least: Thresholds, interpolated: &Out<u8>,
        restricted: &Out<u8>, counts: &Out<u32>,
    );
    fn interpolation_factors(a: DeviceEntries<V>, factors: &Out<f64>);
    fn coarse_damping(a: DeviceEntries<V>, kinds: &Out<f32>);
    fn improve(
        a: DeviceEntries<V>, r: DeviceBalanced, points: &In<u32>, longest: usize, old: &In<f64>, next: &Out<f64>
    );
    fn mark_large(a: DeviceEntries<V>, least: f64, marks: &Out<u8>);
    fn lump(a: DeviceEntries<V>, kept: DeviceTeams, values: &Out<f64>);
}

device_struct! {
    /// The shares of the strongest that make a connection count in each transfer.
    #[derive(Clone, Copy)]
    pub(super) struct Thresholds { pub(super) interpolated: f64, pub(super) restricted: f64 }
}

/// The entries of `A` that the transfers follow.
pub(super) struct Marks {
    /// A fine row's strong negative entries at coarse points, and a coarse row's diagonal.
    pub(super) interpolated: Buffer<u8>,
    /// A coarse row's diagonal, and its strong entries at fine points.
    pub(super) restricted: Buffer<u8>,
    /// 1 for each own coarse row, and then a zero.
    pub(super) counts: Buffer<u32>,
}

/// A local solve costs the square of its size, so longer rows of the restriction keep their first approximation.
pub(super) const LONGEST_SOLVE: usize = 128;

/// The reciprocals of the diagonal in the `own` rows. They are 0 where there is none, or where a row's magnitudes sum
/// to at most `floor`. It also gives the first such row that has only zeros, and the first that has more.
pub(super) fn reciprocals<V: Real>(
    a: Entries<V>,
    own: usize,
    floor: f64,
) -> Result<(Vector<f64>, [Option<usize>; 2])> {
    let mut scales = Vector::zeros(a.handle(), a.rows())?;
    let mut faults = Buffer::from_slice(a.handle().context(), &[NONE; 2])?;
    match a.handle().enter()? {
        Target::Cpu(_) => cpu::reciprocals(a, floor, &mut scales.buffer.host_mut()[..own], faults.host_mut()),
        Target::Cuda(call) => {
            let (scales, faults) = (call.write(&mut scales.buffer), call.write(&mut faults));
            // SAFETY: the matrix is valid, each row has a scale, and there are two faults.
            unsafe {
                kernel::reciprocals(&call, a.grid(), a.on_device(&call)?, own, floor, &scales, &faults)
            }?;
        }
    }
    let rows = faults.to_vec()?;
    Ok((scales, [rows[0], rows[1]].map(|row| (row != NONE).then_some(row as usize))))
}

pub(super) fn mark_transfers(
    a: Entries<f64>,
    own: usize,
    coarse: &Vector<f32>,
    least: Thresholds,
) -> Result<Marks> {
    let context = a.handle().context();
    let zeros = || Buffer::zeros(context, a.pattern.indices.len());
    let mut marks =
        Marks { interpolated: zeros()?, restricted: zeros()?, counts: Buffer::zeros(context, a.rows() + 1)? };
    match a.handle().enter()? {
        Target::Cpu(_) => cpu::mark_transfers(a, own, coarse.buffer.host(), least, &mut marks),
        Target::Cuda(call) => {
            let (grid, a, coarse) = (a.grid(), a.on_device(&call)?, call.read(&coarse.buffer));
            let [first, second] =
                [&mut marks.interpolated, &mut marks.restricted].map(|marks| call.write(marks));
            let counts = call.write(&mut marks.counts);
            // SAFETY: the matrix is valid and square, and the arrays have its sizes.
            unsafe { kernel::mark_transfers(&call, grid, a, own, &coarse, least, &first, &second, &counts) }?;
        }
    }
    Ok(marks)
}

/// What turns the marked entries of each fine row into the weights of direct interpolation. Those sum to 1 where the
/// row sums to zero, and to less beside a boundary.
pub(super) fn interpolation_factors(a: Entries<f64>) -> Result<Vector<f64>> {
    let mut factors = Vector::zeros(a.handle(), a.rows())?;
    match a.handle().enter()? {
        Target::Cpu(_) => cpu::interpolation_factors(a, factors.buffer.host_mut()),
        Target::Cuda(call) => {
            let factors = call.write(&mut factors.buffer);
            // SAFETY: the matrix is valid, and each row has a factor.
            unsafe { kernel::interpolation_factors(&call, a.grid(), a.on_device(&call)?, &factors) }?;
        }
    }
    Ok(factors)
}

/// 0 at the fine points, and at the coarse ones the damping of their Jacobi step: `1 / s²`, where `s` is the sum of the
/// row's magnitudes off its unit diagonal, but at least 1. Beside a small pivot, the Schur complement grows like `s²`.
pub(super) fn coarse_damping(a: Entries<f64>, coarse: &Vector<f32>) -> Result<Vector<f32>> {
    let mut kinds = coarse.try_clone()?;
    match a.handle().enter()? {
        Target::Cpu(_) => cpu::coarse_damping(a, kinds.buffer.host_mut()),
        // SAFETY: the matrix is valid, and each row has a kind.
        Target::Cuda(call) => unsafe {
            kernel::coarse_damping(&call, a.grid(), a.on_device(&call)?, &call.write(&mut kinds.buffer))
        }?,
    }
    Ok(kinds)
}

/// One Jacobi step, from `old` values or from injection, towards `R A = 0` at the fine points on the pattern of `R`.
/// Row `k` of `r` belongs to `points[k]`, and `a` has the rows of all its columns.
pub(super) fn improve(
    a: Entries<f64>,
    (r, points): (&Pattern, &Buffer<u32>),
    old: Option<&Vector<f64>>,
) -> Result<Vector<f64>> {
    let (mut next, old) = (Vector::zeros(a.handle(), r.indices.len())?, old.map(|old| &old.buffer));
    match a.handle().enter()? {
        Target::Cpu(_) => cpu::improve(a, (r, points.host()), old.map(Buffer::host), next.buffer.host_mut()),
        Target::Cuda(call) => {
            let teams = Teams::with_lanes(r, r.mean_row_length());
            let (r, a) = (teams.balanced(&call, a.handle())?, a.on_device(&call)?);
            let (points, old, next) = (call.read(points), call.read_if(old), call.write(&mut next.buffer));
            // SAFETY: the patterns are valid, the points and the columns of `r` are rows of `a`, and both arrays of
            // values are for `r`.
            unsafe { kernel::improve(&call, teams.grid(), a, r, &points, LONGEST_SOLVE, &old, &next) }?;
        }
    }
    Ok(next)
}

/// Marks the diagonal, and the entries with at `least` this share of the largest beside it.
pub(super) fn mark_large(a: Entries<f64>, least: f64) -> Result<Buffer<u8>> {
    let mut marks = Buffer::zeros(a.handle().context(), a.pattern.indices.len())?;
    match a.handle().enter()? {
        Target::Cpu(_) => cpu::mark_large(a, least, marks.host_mut()),
        // SAFETY: the matrix is valid, and each entry has a mark.
        Target::Cuda(call) => unsafe {
            kernel::mark_large(&call, a.grid(), a.on_device(&call)?, least, &call.write(&mut marks))
        }?,
    }
    Ok(marks)
}

/// Adds what the marks of `a` drop to the diagonal of the matrix that is `kept`, which preserves the row sums.
pub(super) fn lump(a: Entries<f64>, kept: &Pattern, values: &mut Vector<f64>) -> Result<()> {
    match a.handle().enter()? {
        Target::Cpu(_) => cpu::lump(a, kept, values.buffer.host_mut()),
        Target::Cuda(call) => {
            let (kept, values) = (Teams::new(kept).on_device(&call), call.write(&mut values.buffer));
            // SAFETY: the patterns are valid, and the values are those of the second.
            unsafe { kernel::lump(&call, a.grid(), a.on_device(&call)?, kept, &values) }?;
        }
    }
    Ok(())
}
