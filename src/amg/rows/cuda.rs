use crate::amg::entries::{Entries, source};
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, Source};
use crate::csr::{Pattern, Teams};
use crate::error::Result;
use crate::real::Real;

const KERNELS: Source = source!("rows.cu");

pub(super) fn equilibrate(
    call: &Call,
    arrays: [&mut Buffer<f64>; 3],
    floors: Option<[f64; 3]>,
    faults: &mut Buffer<u32>,
) -> Result<()> {
    let (n, len, [diagonal, modes, scales]) =
        (arrays[0].len(), arrays[1].len(), arrays.map(|array| call.write(array)));
    let (finest, floors, faults) = (floors.is_none(), floors.unwrap_or_default(), call.write(faults));
    // SAFETY: the modes have `len` entries, the other vectors `n`, and there are two faults.
    unsafe {
        call.launch::<f64>(
            &KERNELS,
            "equilibrate",
            Grid::Threads(n),
            &[&n, &len, &diagonal, &modes, &scales, &finest, &floors, &faults],
        )
    }
}

pub(super) fn weaken_long_rows(
    call: &Call,
    a: &Pattern,
    longest: usize,
    marks: &mut Buffer<u8>,
    fresh: bool,
) -> Result<()> {
    let (teams, marks) = (Teams::new(a), call.write(marks));
    // SAFETY: the pattern is valid, and each entry has a mark.
    unsafe {
        call.launch::<f64>(
            &KERNELS,
            "weaken_long_rows",
            teams.grid(),
            &[&teams.record(call), &longest, &marks, &fresh],
        )
    }
}

pub(super) fn silence<V: Real>(
    call: &Call,
    a: Entries<V>,
    least: f64,
    modes: &mut Buffer<f64>,
) -> Result<f64> {
    let (grid, len) = (Teams::new(a.pattern).grid(), modes.len());
    let (a, modes, partials) = (a.record(call), call.write(modes), call.partials());
    // SAFETY: the matrix is valid, and the modes have `len` entries.
    call.fetch(|largest| unsafe {
        call.launch::<V>(&KERNELS, "silence", grid, &[&a, &least, &len, &modes, &partials, &largest])
    })
}

pub(super) fn damp<V: Real>(
    call: &Call,
    a: Entries<V>,
    given: [&Buffer<f64>; 2],
    [weight, bound]: [f64; 2],
    longest: usize,
    out: [&mut Buffer<f64>; 2],
) -> Result<()> {
    let (grid, [diagonal, modes]) = (Teams::new(a.pattern).grid(), given.map(|given| call.read(given)));
    let [factors, own] = out.map(|out| call.write(out));
    // SAFETY: the matrix is valid and scaled, and the vectors have at least its order.
    unsafe {
        call.launch::<V>(
            &KERNELS,
            "damp",
            grid,
            &[&a.record(call), &diagonal, &modes, &weight, &bound, &longest, &factors, &own],
        )
    }
}

pub(super) fn normalise(
    call: &Call,
    (transpose, sources): (&Pattern, &Buffer<u32>),
    arrays: [&mut Buffer<f64>; 2],
) -> Result<()> {
    let (teams, sources, len) = (Teams::new(transpose), call.read(sources), arrays[1].len());
    let [values, modes] = arrays.map(|array| call.write(array));
    // SAFETY: the sources are distinct places among the values, and the modes have `len` entries.
    unsafe {
        call.launch::<f64>(
            &KERNELS,
            "normalise",
            teams.grid(),
            &[&teams.record(call), &sources, &values, &len, &modes],
        )
    }
}

pub(super) fn materialise<V: Real, S: Real>(
    call: &Call,
    a: Entries<V>,
    squared: bool,
    values: &mut Buffer<S>,
) -> Result<()> {
    let (kernel, grid) =
        (if size_of::<S>() == 4 { "to_floats" } else { "to_doubles" }, Teams::new(a.pattern).grid());
    // SAFETY: the matrix is valid, and there is room for each entry.
    unsafe { call.launch::<V>(&KERNELS, kernel, grid, &[&a.record(call), &squared, &call.write(values)]) }
}
