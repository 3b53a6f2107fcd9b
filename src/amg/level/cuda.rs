use super::Scales;
use super::matrix::{Finish, Smoother, Storage};
use super::packed::{DevicePacked, PACKED_HEADER};
use crate::backend::Buffer;
use crate::backend::cuda::{BLOCK, Call, Grid, In, Out, Specialised, device_struct, kernels};
use crate::csr::{CsrMatrix, DeviceTeams, TEAMS_HEADER, Teams};
use crate::error::Result;
use crate::real::Real;

kernels! {
    source!("cycle.cu", PACKED_HEADER, TEAMS_HEADER), [real = T, inner = S];
    fn start(
        n: usize, b: &Out<S>, x: &Out<S>, given: &In<T>, scales: &In<f64>, unit: f64, diagonal: &In<S>, length: S,
    );
    fn by_rows(a: Stored<S>, vectors: Vectors<T, S>, factors: Factors<S>, back: f64);
    fn by_slices(a: DevicePacked, vectors: Vectors<T, S>, factors: Factors<S>, back: f64);
    fn to_coarse(a: Stored<S>, coarse_b: &Out<T>, residual: &In<S>);
    fn from_coarse(a: Stored<S>, x: &Out<S>, coarse_x: &In<T>);
}

device_struct! { struct Stored<'a, S> { base: DeviceTeams<'a>, values: In<'a, S> } }

device_struct! { struct Factors<S> { own: S, kept: S, fresh: S } }

device_struct! {
    struct Vectors<'a, T, S> {
        out: Out<'a, S>,
        x: In<'a, S>,
        b: In<'a, S>,
        diagonal: In<'a, S>,
        scales: In<'a, f64>,
        result: Out<'a, T>,
        partials: Out<'a, f64>,
        dot: Out<'a, f64>,
        smooths: bool,
    }
}

/// A kernel, and how many of its blocks run at a time. They move through the rows together, which keeps
/// the entries of `x` that they share in the cache.
struct Resident(Specialised, usize);

pub(super) struct Kernels {
    start: Resident,
    rows: Resident,
    packed: Resident,
    restrict: Resident,
    prolong: Resident,
}

impl Resident {
    fn grid(&self, threads: usize) -> Grid<'_> {
        Grid::Specialised(&self.0, threads.div_ceil(BLOCK).clamp(1, self.1))
    }
}

impl Kernels {
    /// Its methods take the same two precisions.
    pub(super) fn new<T: Real, S: Real>(call: &Call) -> Result<Self> {
        let kernel = |name| -> Result<_> {
            let kernel = call.specialise(kernel::instance::<T, S>(), "", name, (BLOCK, 0))?;
            call.resident_blocks(&kernel).map(|blocks| Resident(kernel, blocks))
        };
        Ok(Self {
            start: kernel("start")?,
            rows: kernel("by_rows")?,
            packed: kernel("by_slices")?,
            restrict: kernel("to_coarse")?,
            prolong: kernel("from_coarse")?,
        })
    }

    pub(super) fn start<T: Real, S: Real>(
        &self,
        call: &Call,
        out: [&mut Buffer<S>; 2],
        given: &Buffer<T>,
        scales: &Scales,
        diagonal: &Buffer<S>,
        length: S,
    ) -> Result<()> {
        let (n, [b, x], given) = (given.len(), out.map(|out| call.write(out)), call.read(given));
        let (of_rows, diagonal) = (call.read(&scales.of_rows.buffer), call.read(diagonal));
        // SAFETY: all vectors have `n` entries.
        unsafe {
            kernel::start(
                call,
                self.start.grid(n),
                n,
                &b,
                &x,
                &given,
                &of_rows,
                scales.unit,
                &diagonal,
                length,
            )
        }
    }

    pub(super) fn run<T: Real, S: Real>(
        &self,
        call: &Call,
        smoother: &Smoother<T, S>,
        out: &mut Buffer<S>,
        x: &Buffer<S>,
        finish: Finish<T, S>,
    ) -> Result<()> {
        let smooths = matches!(finish, Finish::Smooth { .. });
        let (b, [own, kept, fresh], outcome) = match finish {
            Finish::Product => (None, [S::zero(); 3], None),
            Finish::Residual(b) => (Some(&b.buffer), [S::zero(); 3], None),
            Finish::Smooth { b, factors, result } => (Some(&b.buffer), factors, result),
        };
        let (scales, result, dot) = outcome.map_or((None, None, None), |(scales, result, dot)| {
            (Some(scales), Some(&mut result.buffer), dot.map(|dot| &mut dot.buffer))
        });
        let vectors = Vectors {
            out: call.write(out),
            x: call.read(x),
            b: call.read_if(b),
            diagonal: call.read(&smoother.diagonal.buffer),
            scales: call.read_if(scales.map(|scales| &scales.of_rows.buffer)),
            result: call.write_if(result),
            partials: call.partials(),
            dot: call.write_if(dot),
            smooths,
        };
        let (factors, back) =
            (Factors { own, kept, fresh }, scales.map_or(1.0, |scales| scales.unit.recip()));
        // SAFETY: the matrix is valid, all vectors have its order, and resident blocks are few enough to reduce.
        unsafe {
            match &smoother.storage {
                Storage::Rows(a) => {
                    kernel::by_rows(call, self.rows.grid(threads(a)), stored(call, a), vectors, factors, back)
                }
                Storage::Packed(a) => kernel::by_slices(
                    call,
                    self.packed.grid(x.len()),
                    a.on_device(call),
                    vectors,
                    factors,
                    back,
                ),
            }
        }
    }

    /// `coarse_b = R residual`.
    pub(super) fn restrict<T: Real, S: Real>(
        &self,
        call: &Call,
        r: &CsrMatrix<S>,
        coarse_b: &mut Buffer<T>,
        residual: &Buffer<S>,
    ) -> Result<()> {
        let grid = self.restrict.grid(threads(r));
        // SAFETY: the matrix is valid, and the cycle has checked that the vectors have its sizes.
        unsafe { kernel::to_coarse(call, grid, stored(call, r), &call.write(coarse_b), &call.read(residual)) }
    }

    /// `x += P coarse_x`.
    pub(super) fn prolong<T: Real, S: Real>(
        &self,
        call: &Call,
        p: &CsrMatrix<S>,
        x: &mut Buffer<S>,
        coarse_x: &Buffer<T>,
    ) -> Result<()> {
        let grid = self.prolong.grid(threads(p));
        // SAFETY: the matrix is valid, and the cycle has checked that the vectors have its sizes.
        unsafe { kernel::from_coarse(call, grid, stored(call, p), &call.write(x), &call.read(coarse_x)) }
    }
}

fn threads<S: Real>(a: &CsrMatrix<S>) -> usize {
    Teams::new(&a.pattern).threads()
}

fn stored<'a, S: Real>(call: &'a Call, a: &'a CsrMatrix<S>) -> Stored<'a, S> {
    Stored { base: Teams::new(&a.pattern).on_device(call), values: call.read(&a.values().buffer) }
}
