//! Vector kernels. Callers have compared handles and lengths.

use cusparse_sys::Precision;

use crate::backend::cuda::{Call, Grid, Out, kernels};
use crate::backend::{Buffer, Target, cpu, refuse_in_graph};
use crate::error::Result;
use crate::handle::Handle;
use crate::real::{Real, max_or_nan};

kernels! {
    source!("vector.cu"), [real = T];
    fn update(n: usize, y: &Out<T>, a: T, d: &In<T>, period: usize, x: &In<T>, b: T);
    fn reciprocals | roots(n: usize, y: &Out<T>);
    fn probe(n: usize, y: &Out<T>, first: usize);
    fn add_at(n: usize, y: &Out<T>, places: &In<u32>, x: &In<T>);
    fn keep_larger(n: usize, y: &Out<T>, x: &In<T>);
    fn scale_rows(n: usize, y: &Out<T>, d: &In<T>, period: usize);
    fn copy_floats(n: usize, y: &Out<T>, to: usize, x: &In<f32>, from: usize, order: &In<u32>, scale: f64);
    fn copy_doubles(n: usize, y: &Out<T>, to: usize, x: &In<f64>, from: usize, order: &In<u32>, scale: f64);
    fn sum | magnitudes | squares | dot | largest | largest_reciprocal(
        n: usize, x: &In<T>, y: &In<T>, scale: f64, partials: &Out<f64>, result: &Out<f64>,
    );
}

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
    /// Pseudo-random numbers in (-1, 1), the same in every run.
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

#[inline(never)]
pub(super) fn update<T: Real>(
    handle: &Handle,
    y: &mut Buffer<T>,
    Update { a, d, x, b }: Update<T>,
) -> Result<()> {
    match handle.enter()? {
        Target::Cpu(_) => {
            let (y, add) =
                (y.host_mut(), |term: T, old: T| if b == T::zero() { term } else { term + b * old });
            match (d.map(Buffer::host), x.map(Buffer::host)) {
                (Some(d), Some(x)) => cpu::map(y, 1, |i, old| add(a * repeated(d, i) * x[i], old)),
                (Some(d), None) => cpu::map(y, 1, |i, old| add(a * repeated(d, i), old)),
                (None, Some(x)) => cpu::map(y, 1, |i, old| add(a * x[i], old)),
                (None, None) => cpu::map(y, 1, |_, old| add(a, old)),
            }
        }
        Target::Cuda(call) => {
            let (n, period) = (y.len(), d.map_or(0, Buffer::len));
            let (y, d, x) = (call.write(y), call.read_if(d), call.read_if(x));
            // SAFETY: `x` has the `n` entries of `y`, and `d` is read below `period`.
            unsafe { kernel::update(&call, Grid::Threads(n), n, &y, a, &d, period, &x, b) }?;
        }
    }
    Ok(())
}

/// `first` is the index of `y[0]` among the entries of all ranks.
#[inline(never)]
pub(super) fn map<T: Real>(handle: &Handle, y: &mut Buffer<T>, map: Map, first: usize) -> Result<()> {
    match handle.enter()? {
        Target::Cpu(_) => {
            let golden = |i: u64| i.wrapping_mul(0x9E37_79B9_7F4A_7C15);
            let probe = |mixed: u64| T::of(golden(mixed ^ (mixed >> 29)) as i64 as f64 / i64::MAX as f64);
            cpu::map(y.host_mut(), 1, |i, old| match map {
                Map::Reciprocal => T::one() / old,
                Map::Root => old.sqrt(),
                Map::Probe => probe(golden((first + i) as u64 + 1)),
            });
        }
        Target::Cuda(call) => {
            let (n, grid, y) = (y.len(), Grid::Threads(y.len()), call.write(y));
            // SAFETY: `y` has `n` entries.
            unsafe {
                match map {
                    Map::Reciprocal => kernel::reciprocals(&call, grid, n, &y),
                    Map::Root => kernel::roots(&call, grid, n, &y),
                    Map::Probe => kernel::probe(&call, grid, n, &y, first),
                }
            }?;
        }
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
        Target::Cpu(_) => {
            let y = y.host_mut();
            places.host().iter().zip(x.host()).for_each(|(&place, &value)| y[place as usize] += value);
        }
        Target::Cuda(call) => {
            let (n, y, places, x) = (x.len(), call.write(y), call.read(places), call.read(x));
            // SAFETY: each entry of `x` has its own place inside `y`.
            unsafe { kernel::add_at(&call, Grid::Threads(n), n, &y, &places, &x) }?;
        }
    }
    Ok(())
}

pub(super) fn keep_larger<T: Real>(handle: &Handle, y: &mut Buffer<T>, x: &Buffer<T>) -> Result<()> {
    match handle.enter()? {
        Target::Cpu(_) => {
            let x = x.host();
            cpu::map(y.host_mut(), 1, |i, old| old.max(x[i].abs()));
        }
        Target::Cuda(call) => {
            let (n, y, x) = (x.len(), call.write(y), call.read(x));
            // SAFETY: both arrays have `n` entries.
            unsafe { kernel::keep_larger(&call, Grid::Threads(n), n, &y, &x) }?;
        }
    }
    Ok(())
}

#[inline(never)]
pub(super) fn scale_rows<T: Real>(handle: &Handle, y: &mut Buffer<T>, d: &Buffer<T>) -> Result<()> {
    match handle.enter()? {
        Target::Cpu(_) => {
            let d = d.host();
            cpu::map(y.host_mut(), 1, |i, old| repeated(d, i) * old);
        }
        Target::Cuda(call) => {
            let (n, period, y, d) = (y.len(), d.len(), call.write(y), call.read(d));
            // SAFETY: each array is passed with its length.
            unsafe { kernel::scale_rows(&call, Grid::Threads(n), n, &y, &d, period) }?;
        }
    }
    Ok(())
}

/// Entry `i` of `d` laid end to end. The division is slow, and a single column does not need it.
fn repeated<T: Real>(d: &[T], i: usize) -> T {
    if i < d.len() { d[i] } else { d[i % d.len()] }
}

#[inline(never)]
pub(super) fn copy<T: Real, U: Real>(
    handle: &Handle,
    y: &mut Buffer<T>,
    x: &Buffer<U>,
    Window { to, from, len, order, scale }: Window,
) -> Result<()> {
    assert!(to + len <= y.len() && order.map_or(from + len <= x.len(), |order| order.len() == len));
    match handle.enter()? {
        Target::Cpu(_) => {
            let (y, x) = (&mut y.host_mut()[to..][..len], &x.host()[from..]);
            match order.map(Buffer::host) {
                Some(order) => {
                    cpu::map(y, 1, |i, _| T::of(x.get(order[i] as usize).map_or(0.0, |x| scale * x.widen())))
                }
                None => cpu::map(y, 1, |i, _| T::of(scale * x[i].widen())),
            }
        }
        Target::Cuda(call) => {
            let (grid, y, x, order) = (Grid::Threads(len), call.write(y), call.read(x), call.read_if(order));
            // SAFETY: the window and the places of the order lie in their arrays, and `x` is cast to its own type.
            unsafe {
                match U::PRECISION {
                    Precision::Single => {
                        kernel::copy_floats(&call, grid, len, &y, to, &x.cast(), from, &order, scale)
                    }
                    Precision::Double => {
                        kernel::copy_doubles(&call, grid, len, &y, to, &x.cast(), from, &order, scale)
                    }
                }
            }?;
        }
    }
    Ok(())
}

#[inline(never)]
pub(super) fn reduce<T: Real>(handle: &Handle, x: &Buffer<T>, reduction: Reduction<T>) -> Result<f64> {
    refuse_in_graph("reading back to the host")?;
    match handle.enter()? {
        Target::Cpu(_) => Ok(reduce_on_cpu(x.host(), reduction)),
        Target::Cuda(call) => call.fetch(|result| reduce_on_gpu(&call, x, reduction, &result)),
    }
}

#[inline(never)]
pub(super) fn reduce_into<T: Real>(
    handle: &Handle,
    x: &Buffer<T>,
    reduction: Reduction<T>,
    result: &mut Buffer<f64>,
) -> Result<()> {
    match handle.enter()? {
        Target::Cpu(_) => result.host_mut()[0] = reduce_on_cpu(x.host(), reduction),
        Target::Cuda(call) => reduce_on_gpu(&call, x, reduction, &call.write(result))?,
    }
    Ok(())
}

fn reduce_on_cpu<T: Real>(x: &[T], reduction: Reduction<T>) -> f64 {
    let (all, at, add) = (0..x.len(), |i: usize| x[i].widen(), |a: f64, b: f64| a + b);
    match reduction {
        Reduction::Sum => cpu::reduce(all, &at, add),
        Reduction::Magnitudes => cpu::reduce(all, &|i| at(i).abs(), add),
        Reduction::Squares(scale) => cpu::reduce(all, &|i| (scale * at(i)).powi(2), add),
        Reduction::Dot(y) => cpu::dot(x, y.host()),
        Reduction::Largest => cpu::reduce(all, &|i| at(i).abs(), max_or_nan),
        Reduction::LargestReciprocal => {
            cpu::reduce(all, &|i| if at(i) == 0.0 { 0.0 } else { at(i).abs().recip() }, max_or_nan)
        }
    }
}

fn reduce_on_gpu<T: Real>(
    call: &Call,
    x: &Buffer<T>,
    reduction: Reduction<T>,
    result: &Out<f64>,
) -> Result<()> {
    let launch = match reduction {
        Reduction::Sum => kernel::sum,
        Reduction::Magnitudes => kernel::magnitudes,
        Reduction::Squares(_) => kernel::squares,
        Reduction::Dot(_) => kernel::dot,
        Reduction::Largest => kernel::largest,
        Reduction::LargestReciprocal => kernel::largest_reciprocal,
    };
    let y = call.read_if(if let Reduction::Dot(y) = reduction { Some(y) } else { None });
    let (n, scale) = (x.len(), if let Reduction::Squares(scale) = reduction { scale } else { 1.0 });
    // SAFETY: the kernel that reads `y` gets one of `n` entries, and all write one result.
    unsafe { launch(call, Grid::Wave(n), n, &call.read(x), &y, scale, &call.partials(), result) }
}
