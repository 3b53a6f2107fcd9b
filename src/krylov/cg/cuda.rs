use super::step::Sums;
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, Source};
use crate::error::Result;
use crate::krylov::scalars::Scalars;
use crate::krylov::weights::Weights;
use crate::real::Real;

const KERNELS: Source = Source {
    name: "cg.cu",
    text: concat!(
        include_str!("../scalars/scalars.cuh"),
        include_str!("../weights.cuh"),
        include_str!("cg.cu")
    ),
};

pub(super) fn turn<T: Real>(
    call: &Call,
    p: &mut Buffer<T>,
    z: &Buffer<T>,
    sums: &Sums,
    scalars: &mut Scalars,
) -> Result<()> {
    let (n, p, z, rz) = (p.len(), call.write(p), call.read(z), call.read(&sums.rz.buffer));
    // SAFETY: both vectors have `n` entries.
    unsafe {
        call.launch::<T>(&KERNELS, "turn", Grid::Threads(n), &[&n, &p, &z, &rz, &scalars.argument(call)])
    }
}

pub(super) fn advance<T: Real>(
    call: &Call,
    out: [&mut Buffer<T>; 2],
    given: [&Buffer<T>; 2],
    sums: &Sums,
    counts: bool,
    weights: Option<Weights<T>>,
    scalars: &mut Scalars,
) -> Result<()> {
    let (n, [x, r], [p, q]) =
        (given[0].len(), out.map(|out| call.write(out)), given.map(|given| call.read(given)));
    let (rz, pq) = (call.read(&sums.rz.buffer), call.read(&sums.pq.buffer));
    // SAFETY: the vectors and the weights have `n` entries.
    scalars.summing(call, n, |n, state| unsafe {
        call.launch::<T>(
            &KERNELS,
            "advance",
            Grid::Wave(n),
            &[
                &n,
                &x,
                &r,
                &p,
                &q,
                &rz,
                &pq,
                &counts,
                &Weights::argument(weights, call),
                &state,
                &call.partials(),
            ],
        )
    })
}

pub(super) fn judge<T: Real>(
    call: &Call,
    given: [&Buffer<T>; 2],
    sums: &mut Sums,
    natural: bool,
    scalars: &mut Scalars,
) -> Result<()> {
    let (n, [r, z]) = (given[0].len(), given.map(|given| call.read(given)));
    let rz = call.write(&mut sums.rz.buffer);
    // SAFETY: both vectors have `n` entries.
    scalars.summing(call, n, |n, state| unsafe {
        call.launch::<T>(
            &KERNELS,
            "judge",
            Grid::Wave(n),
            &[&n, &r, &z, &rz, &natural, &state, &call.partials()],
        )
    })
}

pub(super) fn update<T: Real>(
    call: &Call,
    out: [&mut Buffer<T>; 3],
    q: &Buffer<T>,
    d: Option<&Buffer<T>>,
    scalars: &mut Scalars,
) -> Result<()> {
    let (n, [x, r, p], q, d) = (q.len(), out.map(|out| call.write(out)), call.read(q), call.read_if(d));
    // SAFETY: the vectors have `n` entries.
    unsafe {
        call.launch::<T>(
            &KERNELS,
            "update",
            Grid::Threads(n),
            &[&n, &x, &r, &p, &q, &d, &scalars.argument(call)],
        )
    }
}

pub(super) fn measure<T: Real>(
    call: &Call,
    given: [&Buffer<T>; 3],
    d: Option<&Buffer<T>>,
    weights: Option<Weights<T>>,
    scalars: &mut Scalars,
) -> Result<()> {
    let (n, [r, p, q], d) = (given[0].len(), given.map(|given| call.read(given)), call.read_if(d));
    // SAFETY: the vectors have `n` entries; a wave leaves room for seven partial results from each block.
    scalars.summing(call, n, |n, state| unsafe {
        call.launch::<T>(
            &KERNELS,
            "measure",
            Grid::Wave(n),
            &[&n, &r, &p, &q, &d, &Weights::argument(weights, call), &state, &call.partials()],
        )
    })
}
