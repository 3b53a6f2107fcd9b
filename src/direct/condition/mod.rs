//! Estimates the condition number from the factors, and refuses what is singular in effect.

mod cpu;
mod cuda;

use super::engine::Engine;
use super::scaling::Scaled;
use crate::backend::Target;
use crate::error::{Error, Result};
use crate::real::Real;
use crate::vector::Vector;

const SINGULAR: Error = Error::Singular { row: None };

/// A lower bound on the 1-norm condition number of `s`, which `engine` has factored.
pub(super) fn estimate<T: Real>(
    engine: &mut dyn Engine<T>,
    s: Scaled<T>,
    [weakest, back]: [&mut Vector<T>; 2],
) -> Result<f64> {
    if weakest.is_empty() {
        return Ok(1.0);
    }
    let searched = inverse_norm(engine, weakest)?;
    fill_probe(weakest)?;
    let start = weakest.norm1()?;
    let grown = solve(engine, weakest)?;
    let condition = s.scaling.norm * searched.max(grown / start);

    // Rounding can give a singular matrix factors whose condition looks just bearable, but they
    // cannot bring a null vector back from its product.
    multiply(back, s, weakest)?;
    engine.solve(back, false)?;
    back.axpy(-T::one(), weakest)?;
    if condition * engine.epsilon() < 1.0 && back.norm1()? < 0.5 * grown {
        Ok(condition)
    } else {
        Err(SINGULAR)
    }
}

/// Solves in place, and returns the 1-norm of the solution.
fn solve<T: Real>(engine: &mut dyn Engine<T>, x: &mut Vector<T>) -> Result<f64> {
    engine.solve(x, false)?;
    Some(x.norm1()?).filter(|norm| norm.is_finite()).ok_or(SINGULAR)
}

/// Hager's search for the column of the inverse with the largest sum.
fn inverse_norm<T: Real>(engine: &mut dyn Engine<T>, x: &mut Vector<T>) -> Result<f64> {
    x.fill(T::of(1.0 / x.len() as f64))?;
    let mut largest = solve(engine, x)?;
    for _ in 0..3 {
        keep_signs(x, 0.0)?;
        engine.solve(x, true)?;
        let steepest = Some(x.norm_max()?).filter(|slope| slope.is_finite()).ok_or(SINGULAR)?;
        // No column promises more than the present vector gives.
        if steepest <= 1.1 * largest {
            break;
        }
        keep_signs(x, steepest)?;
        let columns = x.norm1()?;
        largest = largest.max(solve(engine, x)? / columns);
    }
    Ok(largest)
}

/// Sets the entries of at least this size to their signs, and the others to 0.
fn keep_signs<T: Real>(x: &mut Vector<T>, least: f64) -> Result<()> {
    match x.handle().clone().enter()? {
        Target::Cpu(_) => cpu::keep_signs(x.buffer.host_mut(), least),
        Target::Cuda(call) => cuda::keep_signs(&call, &mut x.buffer, least)?,
    }
    Ok(())
}

/// Sets `x` to the numbers of `host::probe`.
pub(super) fn fill_probe<T: Real>(x: &mut Vector<T>) -> Result<()> {
    match x.handle().clone().enter()? {
        Target::Cpu(_) => x.copy_from_slice(&crate::host::probe(x.len())),
        Target::Cuda(call) => cuda::fill_probe(&call, &mut x.buffer),
    }
}

/// `y = S x`, summed in twice the precision of f64.
fn multiply<T: Real>(y: &mut Vector<T>, s: Scaled<T>, x: &Vector<T>) -> Result<()> {
    match x.handle().enter()? {
        Target::Cpu(_) => cpu::multiply(y.buffer.host_mut(), s, x.buffer.host()),
        Target::Cuda(call) => cuda::multiply(&call, &mut y.buffer, s, &x.buffer)?,
    }
    Ok(())
}
