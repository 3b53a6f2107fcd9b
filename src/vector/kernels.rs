//! Vector kernels. Callers have compared handles and lengths.

use cusparse_sys::Precision;
use num_complex::{Complex32, Complex64};

use crate::backend::cuda::{Call, Grid, In, Out, device_struct, kernels};
use crate::backend::{Buffer, NONE, Target, cpu, refuse_in_graph};
use crate::error::Result;
use crate::handle::Handle;
use crate::real::max_or_nan;
use crate::scalar::{Number, Scalar};

kernels! {
    source!("vector.cu"), [scalar = T];
    fn update(n: usize, y: &Out<T>, a: T, d: &In<T>, period: usize, x: &In<T>, b: T);
    fn reciprocals | roots(n: usize, y: &Out<T>);
    fn probe(n: usize, y: &Out<T>, first: usize);
    fn add_at(n: usize, y: &Out<T>, places: &In<u32>, x: &In<T>);
    fn keep_larger(n: usize, y: &Out<T>, x: &In<T>);
    fn scale_rows(n: usize, y: &Out<T>, d: &In<T>, period: usize);
    fn copy_floats(y: &Out<T>, x: &In<f32>, window: DeviceWindow);
    fn copy_doubles(y: &Out<T>, x: &In<f64>, window: DeviceWindow);
    fn copy_complex_floats(y: &Out<T>, x: &In<Complex32>, window: DeviceWindow);
    fn copy_complex_doubles(y: &Out<T>, x: &In<Complex64>, window: DeviceWindow);
    fn sum | magnitudes | squares | dot | largest | largest_reciprocal(
        n: usize, x: &In<T>, y: &In<T>, scale: f64, partials: &Out<f64>, result: &Out<T::Wide>,
    );
}

device_struct! {
    struct DeviceWindow<'a> { to: usize, from: usize, len: usize, order: In<'a, u32>, scale: f64 }
}

/// Added to a place in the order of a `Window`, it asks for the conjugate of that complex entry.
pub(crate) const CONJUGATED: u32 = 1 << 31;

/// `y = a * d * x + b * y`. An absent vector counts as ones, `d` repeats, and `b = 0` ignores `y`.
pub(super) struct Update<'a, T: Scalar> {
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
    /// Pseudo-random numbers with parts in (-1, 1), the same in every run.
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

pub(super) enum Reduction<'a, T: Scalar> {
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
pub(super) fn update<T: Scalar>(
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
pub(super) fn map<T: Scalar>(handle: &Handle, y: &mut Buffer<T>, map: Map, first: usize) -> Result<()> {
    match handle.enter()? {
        Target::Cpu(_) => {
            let golden = |i: u64| i.wrapping_mul(0x9E37_79B9_7F4A_7C15);
            let mix = |mixed: u64| golden(mixed ^ (mixed >> 29)) as i64 as f64 / i64::MAX as f64;
            let probe = |index: u64| T::from_parts(mix(golden(index)), mix(golden(!index)));
            cpu::map(y.host_mut(), 1, |i, old| match map {
                Map::Reciprocal => T::one().over(old),
                Map::Root => old.square_root(),
                Map::Probe => probe((first + i) as u64 + 1),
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
pub(super) fn add_at<T: Scalar>(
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

pub(super) fn keep_larger<T: Scalar>(handle: &Handle, y: &mut Buffer<T>, x: &Buffer<T>) -> Result<()> {
    match handle.enter()? {
        Target::Cpu(_) => {
            let x = x.host();
            cpu::map(y.host_mut(), 1, |i, old| T::of(old.real_part().max(x[i].magnitude())));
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
pub(super) fn scale_rows<T: Scalar>(handle: &Handle, y: &mut Buffer<T>, d: &Buffer<T>) -> Result<()> {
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
fn repeated<T: Scalar>(d: &[T], i: usize) -> T {
    if i < d.len() { d[i] } else { d[i % d.len()] }
}

#[inline(never)]
pub(crate) fn copy<T: Scalar, U: Scalar>(
    handle: &Handle,
    y: &mut Buffer<T>,
    x: &Buffer<U>,
    Window { to, from, len, order, scale }: Window,
) -> Result<()> {
    assert!(to + len <= y.len() && order.map_or(from + len <= x.len(), |order| order.len() == len));
    match handle.enter()? {
        Target::Cpu(_) => {
            let (y, x) = (&mut y.host_mut()[to..][..len], &x.host()[from..]);
            let scaled = |entry: U| entry.widen().times(scale).convert();
            let at = |place: u32| match place & CONJUGATED {
                CONJUGATED if U::COMPLEX && place != NONE => {
                    x.get((place - CONJUGATED) as usize).map(|entry| entry.conjugate())
                }
                _ => x.get(place as usize).copied(),
            };
            match order.map(Buffer::host) {
                Some(order) => cpu::map(y, 1, |i, _| at(order[i]).map_or(T::zero(), scaled)),
                None => cpu::map(y, 1, |i, _| scaled(x[i])),
            }
        }
        Target::Cuda(call) => {
            let (grid, y, x) = (Grid::Threads(len), call.write(y), call.read(x));
            let window = DeviceWindow { to, from, len, order: call.read_if(order), scale };
            // SAFETY: the window and the places of the order lie in their arrays, and `x` is cast to its own type.
            unsafe {
                match U::PRECISION {
                    Precision::Single => kernel::copy_floats(&call, grid, &y, &x.cast(), window),
                    Precision::Double => kernel::copy_doubles(&call, grid, &y, &x.cast(), window),
                    Precision::ComplexSingle => {
                        kernel::copy_complex_floats(&call, grid, &y, &x.cast(), window)
                    }
                    Precision::ComplexDouble => {
                        kernel::copy_complex_doubles(&call, grid, &y, &x.cast(), window)
                    }
                }
            }?;
        }
    }
    Ok(())
}

#[inline(never)]
pub(super) fn reduce<T: Scalar>(handle: &Handle, x: &Buffer<T>, reduction: Reduction<T>) -> Result<T::Wide> {
    refuse_in_graph("reading back to the host")?;
    match handle.enter()? {
        Target::Cpu(_) => Ok(reduce_on_cpu(x.host(), reduction)),
        Target::Cuda(call) => call.fetch(|result| reduce_on_gpu(&call, x, reduction, &result)),
    }
}

#[inline(never)]
pub(super) fn reduce_into<T: Scalar>(
    handle: &Handle,
    x: &Buffer<T>,
    reduction: Reduction<T>,
    result: &mut Buffer<T::Wide>,
) -> Result<()> {
    match handle.enter()? {
        Target::Cpu(_) => result.host_mut()[0] = reduce_on_cpu(x.host(), reduction),
        Target::Cuda(call) => reduce_on_gpu(&call, x, reduction, &call.write(result))?,
    }
    Ok(())
}

fn reduce_on_cpu<T: Scalar>(x: &[T], reduction: Reduction<T>) -> T::Wide {
    let (all, size, add) = (0..x.len(), |i: usize| x[i].magnitude(), |a: f64, b: f64| a + b);
    let square = |entry: T::Wide| entry.real_dot(entry);
    match reduction {
        Reduction::Sum => cpu::reduce(all, &|i| x[i].widen(), |a, b| a + b),
        Reduction::Magnitudes => cpu::reduce(all, &size, add).into(),
        Reduction::Squares(scale) => cpu::reduce(all, &|i| square(x[i].widen() * scale), add).into(),
        Reduction::Dot(y) => cpu::dot(x, y.host()),
        Reduction::Largest => cpu::reduce(all, &size, max_or_nan).into(),
        Reduction::LargestReciprocal => {
            cpu::reduce(all, &|i| if size(i) == 0.0 { 0.0 } else { size(i).recip() }, max_or_nan).into()
        }
    }
}

fn reduce_on_gpu<T: Scalar>(
    call: &Call,
    x: &Buffer<T>,
    reduction: Reduction<T>,
    result: &Out<T::Wide>,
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
