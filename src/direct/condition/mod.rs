//! Estimates the condition number from the factors, and refuses what is singular in effect.

mod cpu;
mod cuda;

use super::engine::Engine;
use super::scaling::Scaled;
use crate::backend::Target;
use crate::error::Result;
use crate::real::{Real, max_or_nan};
use crate::vector::{Map, Vector};

/// Why factors are of no use.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rejection {
    /// As `Pivots::Bad`.
    Pivot(Option<usize>),
    /// A solve was not finite.
    Overflow,
    /// They have found a vector that the matrix maps to nearly zero, which proves it singular.
    NullVector,
    /// Their solves are wrong, though the matrix shows no such vector.
    Inexact,
}

/// Lower bounds on the 1-norm and the ∞-norm of the inverse of `s`, which `engine` has factored.
pub(super) fn estimate<T: Real>(
    engine: &mut dyn Engine<T>,
    s: Scaled<T>,
    symmetric: bool,
    [weakest, back]: [&mut Vector<T>; 2],
) -> Result<Result<[f64; 2], Rejection>> {
    if weakest.is_empty() {
        return Ok(Ok([1.0; 2]));
    }
    let by_columns = inverse_norm(engine, false, weakest, back)?;
    if !by_columns.is_finite() {
        return Ok(Err(Rejection::Overflow));
    }

    // Rounding can give a singular matrix factors whose condition looks just bearable, but they
    // cannot bring a null vector back from its product.
    multiply(back, s, weakest)?;
    engine.solve(back, false)?;
    back.axpy(-T::one(), weakest)?;
    let (lost, size) = (back.norm1()?, weakest.norm1()?);
    if !(s.scaling.norm * by_columns * engine.epsilon() < 1.0 && lost < 0.5 * size) {
        multiply(back, s, weakest)?;
        let is_null = back.norm1()? <= engine.epsilon().powf(0.7) * s.scaling.norm * size;
        return Ok(Err(if is_null { Rejection::NullVector } else { Rejection::Inexact }));
    }
    let by_rows = if symmetric { by_columns } else { inverse_norm(engine, true, weakest, back)? };
    Ok(if by_rows.is_finite() { Ok([by_columns, by_rows]) } else { Err(Rejection::Overflow) })
}

/// Hager's search for the column of the inverse, or of its transpose, with the largest sum, which it leaves in
/// `column`. It starts from a vector without structure, since all ones would miss a null vector such as (1, -1).
fn inverse_norm<T: Real>(
    engine: &mut dyn Engine<T>,
    transposed: bool,
    column: &mut Vector<T>,
    slopes: &mut Vector<T>,
) -> Result<f64> {
    let (mut largest, mut round) = (0.0, 0);
    column.map(Map::Probe)?;
    loop {
        let before = column.norm1()?;
        engine.solve(column, transposed)?;
        largest = max_or_nan(largest, column.norm1()? / before);

        slopes.copy_from(column)?;
        keep_signs(slopes, 0.0)?;
        engine.solve(slopes, !transposed)?;
        // Some column has at least this sum.
        let steepest = slopes.norm_inf()?;
        let best = max_or_nan(largest, steepest);
        if !best.is_finite() || round == 4 || round > 0 && steepest <= 1.5 * largest {
            return Ok(best);
        }
        column.copy_from(slopes)?;
        keep_signs(column, steepest)?;
        round += 1;
    }
}

/// Sets the entries of at least this size to their signs, and the others to 0.
fn keep_signs<T: Real>(x: &mut Vector<T>, least: f64) -> Result<()> {
    match x.handle().clone().enter()? {
        Target::Cpu(_) => cpu::keep_signs(x.buffer.host_mut(), least),
        Target::Cuda(call) => cuda::keep_signs(&call, &mut x.buffer, least)?,
    }
    Ok(())
}

/// `y = S x`, summed in twice the precision of f64.
fn multiply<T: Real>(y: &mut Vector<T>, s: Scaled<T>, x: &Vector<T>) -> Result<()> {
    match x.handle().enter()? {
        Target::Cpu(_) => cpu::multiply(y.buffer.host_mut(), s, x.buffer.host()),
        Target::Cuda(call) => cuda::multiply(&call, &mut y.buffer, s, &x.buffer)?,
    }
    Ok(())
}
