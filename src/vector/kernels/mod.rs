//! Vector kernels. Callers have compared handles and lengths.

mod cpu;
mod cuda;

use crate::backend::{Buffer, Target, refuse_in_graph};
use crate::error::Result;
use crate::handle::Handle;
use crate::real::Real;

/// `y = a * d * x + b * y`. An absent vector counts as ones, `d` repeats, and `b = 0` ignores `y`.
pub(super) struct Update<'a, T: Real> {
    pub(super) a: T,
    pub(super) d: Option<&'a Buffer<T>>,
    pub(super) x: Option<&'a Buffer<T>>,
    pub(super) b: T,
}

/// What each entry is replaced by.
#[derive(Clone, Copy)]
pub(crate) enum Map {
    Reciprocal,
    Root,
    /// Fixed numbers in (-1, 1) with no structure that a matrix is likely to share.
    Probe,
}

/// `y[to + i] = scale * x[from + order[i]]` for `i < len`; without an order, from `x[from + i]`.
#[derive(Clone, Copy)]
pub(crate) struct Window<'a> {
    pub(crate) to: usize,
    pub(crate) from: usize,
    pub(crate) len: usize,
    /// Places that lie inside `x`, or `u32::MAX` for a zero.
    pub(crate) order: Option<&'a Buffer<u32>>,
    /// Applied in f64, before rounding.
    pub(crate) scale: f64,
}

impl Window<'_> {
    pub(crate) fn whole(len: usize) -> Self {
        Self { to: 0, from: 0, len, order: None, scale: 1.0 }
    }
}

pub(super) enum Reduction<'a, T: Real> {
    Sum,
    Magnitudes,
    /// The squares of the entries times this factor.
    Squares(f64),
    Dot(&'a Buffer<T>),
    Largest,
    /// The largest `1 / |x|` over the entries other than zero.
    LargestReciprocal,
}

pub(super) fn update<T: Real>(handle: &Handle, y: &mut Buffer<T>, update: Update<T>) -> Result<()> {
    match handle.enter()? {
        Target::Cpu(_) => cpu::update(y.host_mut(), update),
        Target::Cuda(call) => cuda::update(&call, y, update)?,
    }
    Ok(())
}

/// `first` is the number of `y[0]` among the entries of all ranks.
pub(super) fn map<T: Real>(handle: &Handle, y: &mut Buffer<T>, map: Map, first: usize) -> Result<()> {
    match handle.enter()? {
        Target::Cpu(_) => cpu::map(y.host_mut(), map, first),
        Target::Cuda(call) => cuda::map(&call, y, map, first)?,
    }
    Ok(())
}

/// `y[places[i]] += x[i]`, for distinct places inside `y`.
pub(super) fn add_at<T: Real>(
    handle: &Handle,
    y: &mut Buffer<T>,
    places: &Buffer<u32>,
    x: &Buffer<T>,
) -> Result<()> {
    match handle.enter()? {
        Target::Cpu(_) => cpu::add_at(y.host_mut(), places.host(), x.host()),
        Target::Cuda(call) => cuda::add_at(&call, y, places, x)?,
    }
    Ok(())
}

pub(super) fn keep_larger<T: Real>(handle: &Handle, y: &mut Buffer<T>, x: &Buffer<T>) -> Result<()> {
    match handle.enter()? {
        Target::Cpu(_) => cpu::keep_larger(y.host_mut(), x.host()),
        Target::Cuda(call) => cuda::keep_larger(&call, y, x)?,
    }
    Ok(())
}

pub(super) fn scale_rows<T: Real>(handle: &Handle, y: &mut Buffer<T>, d: &Buffer<T>) -> Result<()> {
    match handle.enter()? {
        Target::Cpu(_) => cpu::scale_rows(y.host_mut(), d.host()),
        Target::Cuda(call) => cuda::scale_rows(&call, y, d)?,
    }
    Ok(())
}

pub(super) fn copy<T: Real, U: Real>(
    handle: &Handle,
    y: &mut Buffer<T>,
    x: &Buffer<U>,
    window: Window,
) -> Result<()> {
    assert!(window.to + window.len <= y.len());
    assert!(window.order.map_or(window.from + window.len <= x.len(), |order| order.len() == window.len));
    match handle.enter()? {
        Target::Cpu(_) => cpu::copy(y.host_mut(), x.host(), window),
        Target::Cuda(call) => cuda::copy(&call, y, x, window)?,
    }
    Ok(())
}

pub(super) fn reduce<T: Real>(handle: &Handle, x: &Buffer<T>, reduction: Reduction<T>) -> Result<f64> {
    refuse_in_graph("reading back to the host")?;
    match handle.enter()? {
        Target::Cpu(_) => Ok(cpu::reduce(x.host(), reduction)),
        Target::Cuda(call) => call.fetch(|result| cuda::reduce(&call, x, reduction, result)),
    }
}

pub(super) fn reduce_into<T: Real>(
    handle: &Handle,
    x: &Buffer<T>,
    reduction: Reduction<T>,
    result: &mut Buffer<f64>,
) -> Result<()> {
    match handle.enter()? {
        Target::Cpu(_) => result.host_mut()[0] = cpu::reduce(x.host(), reduction),
        Target::Cuda(call) => cuda::reduce(&call, x, reduction, call.write(result))?,
    }
    Ok(())
}
