//! Work on each row of a level's matrix. Modes are near-null vectors, stored one after another.

mod cpu;
mod cuda;

use super::entries::Entries;
use crate::backend::{Buffer, Target};
use crate::csr::Pattern;
use crate::error::Result;
use crate::handle::Handle;
use crate::host::graph::NONE;
use crate::real::Real;
use crate::vector::Vector;

/// The first row with each fault.
pub(super) struct Faults {
    pub(super) negative: Option<usize>,
    /// The diagonal is zero though the row's modes are not.
    pub(super) vanished: Option<usize>,
}

/// Turns the diagonal and the modes into those of the scaled matrix, and finds the scales.
///
/// Without `floors`, the scales are powers of two that bring the diagonal near 1. With them they are 1, and
/// come in as 0 for the rows without links. A diagonal is negative below the first floor. Up to the second, or the
/// third without links, its row is dead: it gets the scale 0, the diagonal 1 and no modes.
pub(super) fn equilibrate(vectors: [&mut Vector<f64>; 3], floors: Option<[f64; 3]>) -> Result<Faults> {
    let handle = vectors[0].handle().clone();
    let mut faults = Buffer::from_slice(handle.context(), &[NONE; 2])?;
    let arrays = vectors.map(|vector| &mut vector.buffer);
    match handle.enter()? {
        Target::Cpu(_) => cpu::equilibrate(arrays.map(Buffer::host_mut), floors, faults.host_mut()),
        Target::Cuda(call) => cuda::equilibrate(&call, arrays, floors, &mut faults)?,
    }
    let rows = faults.to_vec()?;
    let [negative, vanished] = [rows[0], rows[1]].map(|row| (row != NONE).then_some(row as usize));
    Ok(Faults { negative, vanished })
}

/// Marks all links of the rows with more than `longest` entries as weak, and those of the others as strong
/// if the `marks` are `fresh`.
pub(super) fn weaken_long_rows(
    handle: &Handle,
    a: &Pattern,
    longest: usize,
    marks: &mut Buffer<u8>,
    fresh: bool,
) -> Result<()> {
    match handle.enter()? {
        Target::Cpu(_) => cpu::weaken_long_rows(a, longest, marks.host_mut(), fresh),
        Target::Cuda(call) => cuda::weaken_long_rows(&call, a, longest, marks, fresh)?,
    }
    Ok(())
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
/// the diagonal in the way that keeps the product with the one mode. Rows with more than `longest` entries become
/// those of the identity.
pub(super) fn damp<V: Real>(
    a: Entries<V>,
    [diagonal, modes]: [&Vector<f64>; 2],
    [weight, bound]: [f64; 2],
    longest: usize,
) -> Result<[Vector<f64>; 2]> {
    let mut out = [Vector::zeros(a.handle(), a.rows())?, Vector::zeros(a.handle(), a.rows())?];
    let (given, arrays) = ([&diagonal.buffer, &modes.buffer], out.each_mut().map(|out| &mut out.buffer));
    match a.handle().enter()? {
        Target::Cpu(_) => {
            cpu::damp(a, given.map(Buffer::host), [weight, bound], longest, arrays.map(Buffer::host_mut))
        }
        Target::Cuda(call) => cuda::damp(&call, a, given, [weight, bound], longest, arrays)?,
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
