//! Work on each row of a level's matrix. Modes are near-null vectors, stored one after another.

mod cpu;
mod cuda;

use super::entries::Entries;
use crate::backend::{Buffer, Target};
use crate::csr::Pattern;
use crate::error::Result;
use crate::host::graph::NONE;
use crate::real::Real;
use crate::vector::Vector;

/// The first row with each fault.
pub(super) struct Faults {
    pub(super) negative: Option<usize>,
    /// The diagonal is zero though the row's modes are not.
    pub(super) vanished: Option<usize>,
}

/// Turns `diagonal` and `modes` into those of the scaled matrix, and finds the scales.
///
/// Without a `floor` they are powers of two that bring the diagonal near 1, and with one they are 1. A row whose
/// diagonal is within the floor of zero is dead: it gets the scale 0, the diagonal 1 and no modes.
pub(super) fn equilibrate(
    diagonal: &mut Vector<f64>,
    modes: &mut Vector<f64>,
    floor: Option<f64>,
) -> Result<(Vector<f64>, Faults)> {
    let handle = diagonal.handle().clone();
    let mut scales = Vector::zeros(&handle, diagonal.len())?;
    let mut faults = Buffer::from_slice(handle.context(), &[NONE; 2])?;
    let arrays = [&mut diagonal.buffer, &mut modes.buffer, &mut scales.buffer];
    match handle.enter()? {
        Target::Cpu(_) => cpu::equilibrate(arrays.map(Buffer::host_mut), floor, faults.host_mut()),
        Target::Cuda(call) => cuda::equilibrate(&call, arrays, floor, &mut faults)?,
    }
    let rows = faults.to_vec()?;
    let [negative, vanished] = [rows[0], rows[1]].map(|row| (row != NONE).then_some(row as usize));
    Ok((scales, Faults { negative, vanished }))
}

/// Compares each row's magnitudes off the diagonal with its diagonal. Returns the largest ratio, and
/// clears the `modes` of the rows where it is at most `least`.
pub(super) fn silence<V: Real>(a: Entries<V>, least: f64, modes: &mut Vector<f64>) -> Result<f64> {
    match a.handle().enter()? {
        Target::Cpu(_) => Ok(cpu::silence(a, least, modes.buffer.host_mut())),
        Target::Cuda(call) => cuda::silence(&call, a, least, &mut modes.buffer),
    }
}

/// The row factors and the diagonal that turn the scaled `a` into `I - weight / bound D⁻¹ A`. Weak entries move to
/// the diagonal in the way that keeps the product with the one mode.
pub(super) fn damp<V: Real>(
    a: Entries<V>,
    [diagonal, modes]: [&Vector<f64>; 2],
    [weight, bound]: [f64; 2],
) -> Result<[Vector<f64>; 2]> {
    let mut out = [Vector::zeros(a.handle(), a.rows())?, Vector::zeros(a.handle(), a.rows())?];
    let (given, arrays) = ([&diagonal.buffer, &modes.buffer], out.each_mut().map(|out| &mut out.buffer));
    match a.handle().enter()? {
        Target::Cpu(_) => {
            cpu::damp(a, given.map(Buffer::host), [weight, bound], arrays.map(Buffer::host_mut))
        }
        Target::Cuda(call) => cuda::damp(&call, a, given, [weight, bound], arrays)?,
    }
    Ok(out)
}

/// Gives the columns of a prolongation with these `values` the norm 1, and the coarse `modes` the factors
/// that keep their images. Its `transpose` lists each value's place once.
pub(super) fn normalise(
    transpose: (&Pattern, &Buffer<u32>),
    values: &mut Vector<f64>,
    modes: &mut Vector<f64>,
) -> Result<()> {
    let (handle, arrays) = (values.handle().clone(), [&mut values.buffer, &mut modes.buffer]);
    match handle.enter()? {
        Target::Cpu(_) => cpu::normalise(transpose.0, transpose.1.host(), arrays.map(Buffer::host_mut)),
        Target::Cuda(call) => cuda::normalise(&call, transpose, arrays)?,
    }
    Ok(())
}

/// The values of `a`, or their squares, in any precision.
pub(super) fn materialise<V: Real, S: Real>(a: Entries<V>, squared: bool) -> Result<Vector<S>> {
    let mut values = Vector::zeros(a.handle(), a.pattern.indices.len())?;
    match a.handle().enter()? {
        Target::Cpu(_) => cpu::materialise(a, squared, values.buffer.host_mut()),
        Target::Cuda(call) => cuda::materialise(&call, a, squared, &mut values.buffer)?,
    }
    Ok(values)
}
