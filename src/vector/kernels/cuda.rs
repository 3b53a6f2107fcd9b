use super::{Map, Reduction, Update, Window};
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, Pointer, Source};
use crate::error::Result;
use crate::real::Real;

const KERNELS: Source = Source { name: "vector.cu", text: include_str!("vector.cu") };

pub(super) fn update<T: Real>(
    call: &Call,
    y: &mut Buffer<T>,
    Update { a, d, x, b }: Update<T>,
) -> Result<()> {
    let (n, period) = (y.len(), d.map_or(0, Buffer::len));
    // SAFETY: `x` has the `n` entries of `y`, and `d` is read below `period`.
    unsafe {
        call.launch::<T>(
            &KERNELS,
            "update",
            Grid::Threads(n),
            &[&n, &call.write(y), &a, &call.read_if(d), &period, &call.read_if(x), &b],
        )
    }
}

pub(super) fn map<T: Real>(call: &Call, y: &mut Buffer<T>, map: Map, first: usize) -> Result<()> {
    let kernel = match map {
        Map::Reciprocal => "reciprocals",
        Map::Root => "roots",
        Map::Probe => "probe",
    };
    let n = y.len();
    // SAFETY: `y` has `n` entries. Only the probe takes the last argument.
    unsafe { call.launch::<T>(&KERNELS, kernel, Grid::Threads(n), &[&n, &call.write(y), &first]) }
}

pub(super) fn add_at<T: Real>(
    call: &Call,
    y: &mut Buffer<T>,
    places: &Buffer<u32>,
    x: &Buffer<T>,
) -> Result<()> {
    let (n, y, places, x) = (x.len(), call.write(y), call.read(places), call.read(x));
    // SAFETY: each entry of `x` has its own place inside `y`.
    unsafe { call.launch::<T>(&KERNELS, "add_at", Grid::Threads(n), &[&n, &y, &places, &x]) }
}

pub(super) fn keep_larger<T: Real>(call: &Call, y: &mut Buffer<T>, x: &Buffer<T>) -> Result<()> {
    let (n, y, x) = (x.len(), call.write(y), call.read(x));
    // SAFETY: both arrays have `n` entries.
    unsafe { call.launch::<T>(&KERNELS, "keep_larger", Grid::Threads(n), &[&n, &y, &x]) }
}

pub(super) fn scale_rows<T: Real>(call: &Call, y: &mut Buffer<T>, d: &Buffer<T>) -> Result<()> {
    let n = y.len();
    // SAFETY: each array is passed with its length.
    unsafe {
        call.launch::<T>(
            &KERNELS,
            "scale_rows",
            Grid::Threads(n),
            &[&n, &call.write(y), &call.read(d), &d.len()],
        )
    }
}

pub(super) fn copy<T: Real, U: Real>(
    call: &Call,
    y: &mut Buffer<T>,
    x: &Buffer<U>,
    Window { to, from, len, order, scale }: Window,
) -> Result<()> {
    let kernel = if size_of::<U>() == 4 { "copy_floats" } else { "copy_doubles" };
    // SAFETY: the window and the places of the order lie in their arrays.
    unsafe {
        call.launch::<T>(
            &KERNELS,
            kernel,
            Grid::Threads(len),
            &[&len, &call.write(y), &to, &call.read(x), &from, &call.read_if(order), &scale],
        )
    }
}

pub(super) fn reduce<T: Real>(
    call: &Call,
    x: &Buffer<T>,
    reduction: Reduction<T>,
    result: Pointer,
) -> Result<()> {
    let (kernel, y, scale) = match reduction {
        Reduction::Sum => ("sum", None, 1.0),
        Reduction::Magnitudes => ("magnitudes", None, 1.0),
        Reduction::Squares(scale) => ("squares", None, scale),
        Reduction::Dot(y) => ("dot", Some(y), 1.0),
        Reduction::Largest => ("largest", None, 1.0),
        Reduction::LargestReciprocal => ("largest_reciprocal", None, 1.0),
    };
    let n = x.len();
    // SAFETY: the kernels that read `y` get one of `n` entries, and all write one result.
    unsafe {
        call.launch::<T>(
            &KERNELS,
            kernel,
            Grid::Wave(n),
            &[&n, &call.read(x), &call.read_if(y), &scale, &call.partials(), &result],
        )
    }
}
