use super::{BATCH, Scalars};
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, Source};
use crate::error::Result;
use crate::real::Real;

const KERNELS: Source = Source { name: "recurrence.cu", text: include_str!("recurrence.cu") };

pub(super) fn turn<T: Real>(call: &Call, p: &mut Buffer<T>, z: &Buffer<T>, scalars: &Scalars) -> Result<()> {
    let n = p.len();
    let (rz, state) = (call.read(&scalars.rz.buffer), call.read(&scalars.state));
    // SAFETY: both vectors have `n` entries, and the state has all its places.
    unsafe {
        call.launch::<T>(
            &KERNELS,
            "turn",
            Grid::Threads(n),
            &[&n, &call.write(p), &call.read(z), &rz, &state],
        )
    }
}

pub(super) fn advance<T: Real>(
    call: &Call,
    x: &mut Buffer<T>,
    r: &mut Buffer<T>,
    p: &Buffer<T>,
    q: &Buffer<T>,
    scalars: &mut Scalars,
) -> Result<()> {
    let n = x.len();
    let (x, r, p, q) = (call.write(x), call.write(r), call.read(p), call.read(q));
    let (rz, pq) = (call.read(&scalars.rz.buffer), call.read(&scalars.pq.buffer));
    let (state, running) = (call.write(&mut scalars.state), call.write(&mut scalars.running));
    let (history, partials) = (call.write(&mut scalars.history), call.partials());
    // SAFETY: the vectors have `n` entries, and the history is indexed modulo its length.
    unsafe {
        call.launch::<T>(
            &KERNELS,
            "advance",
            Grid::Wave(n),
            &[&n, &x, &r, &p, &q, &rz, &pq, &state, &running, &history, &BATCH, &partials],
        )
    }
}

pub(super) fn update<T: Real>(
    call: &Call,
    [x, r, p]: [&mut Buffer<T>; 3],
    q: &Buffer<T>,
    d: Option<&Buffer<T>>,
    scalars: &Scalars,
) -> Result<()> {
    let n = x.len();
    let (x, r, p, q) = (call.write(x), call.write(r), call.write(p), call.read(q));
    let (d, state) = (call.read_if(d), call.read(&scalars.state));
    // SAFETY: the vectors have `n` entries, and the state has all its places.
    unsafe { call.launch::<T>(&KERNELS, "update", Grid::Threads(n), &[&n, &x, &r, &p, &q, &d, &state]) }
}

pub(super) fn measure<T: Real>(
    call: &Call,
    vectors: [&Buffer<T>; 3],
    d: Option<&Buffer<T>>,
    scalars: &mut Scalars,
) -> Result<()> {
    let (n, [r, p, q], d) = (vectors[0].len(), vectors.map(|vector| call.read(vector)), call.read_if(d));
    let (state, running) = (call.write(&mut scalars.state), call.write(&mut scalars.running));
    let (history, partials) = (call.write(&mut scalars.history), call.partials());
    // SAFETY: as for `advance`; a wave leaves room for seven partial results from each block.
    unsafe {
        call.launch::<T>(
            &KERNELS,
            "measure",
            Grid::Wave(n),
            &[&n, &r, &p, &q, &d, &state, &running, &history, &BATCH, &partials],
        )
    }
}
