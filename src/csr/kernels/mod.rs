//! Sparse matrix kernels. Callers have compared handles and lengths.

mod cpu;
mod cuda;
mod teams;

pub(crate) use cuda::describe;
pub(crate) use teams::Teams;

use super::{CsrMatrix, Pattern};
use crate::backend::Target;
use crate::error::Result;
use crate::real::Real;
use crate::vector::Vector;

/// One number for each row.
#[derive(Clone, Copy)]
pub(super) enum RowValue {
    Diagonal,
    Magnitudes,
    Largest,
}

/// `y = A x + beta y`, where `beta = 0` ignores `y`, and on request `dot[0] = x · y` over this rank.
pub(super) fn multiply<T: Real>(
    a: &CsrMatrix<T>,
    (y, x): (&mut Vector<T>, &Vector<T>),
    beta: T,
    dot: Option<&mut Vector<f64>>,
) -> Result<()> {
    match a.handle().enter()? {
        Target::Cpu(_) => cpu::multiply(a, y.buffer.host_mut(), x.buffer.host(), beta),
        Target::Cuda(call) if cuda::has_even_rows::<T>(&call, &a.pattern)? => {
            let dot = dot.map(|dot| &mut dot.buffer);
            return cuda::multiply_by_teams(&call, a, (&mut y.buffer, &x.buffer), beta, dot);
        }
        Target::Cuda(call) => cuda::multiply(&call, a, &mut y.buffer, &x.buffer, beta)?,
    }
    dot.map_or(Ok(()), |dot| x.own_dot_into(y, dot))
}

/// `r = b - A x`, summed in twice the precision of f64.
pub(super) fn residual<T: Real>(
    a: &CsrMatrix<T>,
    r: &mut Vector<T>,
    x: &Vector<T>,
    b: &Vector<T>,
) -> Result<()> {
    match a.handle().enter()? {
        Target::Cpu(_) => cpu::residual(a, r.buffer.host_mut(), x.buffer.host(), b.buffer.host()),
        Target::Cuda(call) => cuda::residual(&call, a, &mut r.buffer, &x.buffer, &b.buffer)?,
    }
    Ok(())
}

/// Fills `result`, which is no longer than `a` has rows.
pub(super) fn for_rows<T: Real>(a: &CsrMatrix<T>, result: &mut Vector<T>, value: RowValue) -> Result<()> {
    match a.handle().enter()? {
        Target::Cpu(_) => cpu::for_rows(a, result.buffer.host_mut(), value),
        Target::Cuda(call) => cuda::for_rows(&call, a, &mut result.buffer, value)?,
    }
    Ok(())
}

pub(super) fn scale<T: Real>(
    pattern: &Pattern,
    values: &mut Vector<T>,
    rows: &Vector<T>,
    columns: &Vector<T>,
) -> Result<()> {
    match rows.handle().enter()? {
        Target::Cpu(_) => {
            cpu::scale(pattern, values.buffer.host_mut(), rows.buffer.host(), columns.buffer.host())
        }
        Target::Cuda(call) => cuda::scale(&call, pattern, &mut values.buffer, &rows.buffer, &columns.buffer)?,
    }
    Ok(())
}
