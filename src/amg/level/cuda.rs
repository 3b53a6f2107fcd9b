use super::Scales;
use super::matrix::{Finish, Smoother, Storage};
use crate::amg::entries::source;
use crate::backend::Buffer;
use crate::backend::cuda::{Argument, BLOCK, Call, Kernel, Record, Source};
use crate::csr::{CsrMatrix, Teams};
use crate::error::Result;
use crate::real::Real;

const KERNELS: Source = source!("cycle.cu", "packed.cuh");

/// A kernel, and how many of its blocks run at a time. They move through the rows together, which keeps
/// the entries of `x` that they share in the cache.
struct Resident(Kernel, usize);

pub(super) struct Kernels {
    start: Resident,
    rows: Resident,
    packed: Resident,
    restrict: Resident,
    prolong: Resident,
}

fn defines<S: Real>() -> &'static str {
    if size_of::<S>() == 4 { "typedef float inner;\n" } else { "typedef double inner;\n" }
}

impl Resident {
    /// # Safety
    /// As for `Call::launch_blocks`.
    unsafe fn launch(&self, call: &Call, threads: usize, arguments: &[&dyn Argument]) -> Result<()> {
        // SAFETY: the caller vouches for it.
        unsafe { call.launch_blocks(&self.0, threads.div_ceil(BLOCK).clamp(1, self.1), arguments) }
    }
}

impl Kernels {
    /// Its methods take the same two precisions.
    pub(super) fn new<T: Real, S: Real>(call: &Call) -> Result<Self> {
        let kernel = |name| -> Result<_> {
            let kernel = call.specialise::<T>(&KERNELS, defines::<S>(), name, (BLOCK, 0))?;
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
            self.start.launch(call, n, &[&n, &b, &x, &given, &of_rows, &scales.unit, &diagonal, &length])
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
        let (b, factors, outcome) = match finish {
            Finish::Product => (None, [S::zero(); 3], None),
            Finish::Residual(b) => (Some(&b.buffer), [S::zero(); 3], None),
            Finish::Smooth { b, factors, result } => (Some(&b.buffer), factors, result),
        };
        let (scales, result, dot) = outcome.map_or((None, None, None), |(scales, result, dot)| {
            (Some(scales), Some(&mut result.buffer), dot.map(|dot| &mut dot.buffer))
        });
        let pointers = [
            call.write(out),
            call.read(x),
            call.read_if(b),
            call.read(&smoother.diagonal.buffer),
            call.read_if(scales.map(|scales| &scales.of_rows.buffer)),
            call.write_if(result),
            call.partials(),
            call.write_if(dot),
        ];
        let (vectors, back) =
            (Record::new(pointers, [smooths.into()]), scales.map_or(1.0, |scales| scales.unit.recip()));
        let (kernel, threads, matrix) = match &smoother.storage {
            Storage::Rows(a) => (&self.rows, Teams::new(&a.pattern).threads(), stored(call, a)),
            Storage::Packed(packed) => (&self.packed, x.len(), packed.record(call)),
        };
        // SAFETY: the matrix is valid, all vectors have its order, and resident blocks are few enough to reduce.
        unsafe { kernel.launch(call, threads, &[&matrix, &vectors, &factors, &back]) }
    }

    /// Adds a prolongation of `x`, in the outer precision, to `y`; or else restricts `x` into that precision.
    pub(super) fn transfer<S: Real, Y: Real, X: Real>(
        &self,
        call: &Call,
        a: &CsrMatrix<S>,
        y: &mut Buffer<Y>,
        x: &Buffer<X>,
        prolongs: bool,
    ) -> Result<()> {
        let (kernel, threads) =
            (if prolongs { &self.prolong } else { &self.restrict }, Teams::new(&a.pattern).threads());
        // SAFETY: the matrix is valid, and the cycle has checked that the vectors have its sizes.
        unsafe { kernel.launch(call, threads, &[&stored(call, a), &call.write(y), &call.read(x)]) }
    }
}

/// `Stored` of cycle.cu.
fn stored<'a, S: Real>(call: &'a Call, a: &'a CsrMatrix<S>) -> Record<'a> {
    Teams::new(&a.pattern).record(call).and(Record::new([call.read(&a.values().buffer)], []))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::cubin;

    #[test]
    #[ignore = "needs NVRTC"]
    fn every_precision_compiles() {
        for (real, defines, architecture) in [
            ("double", defines::<f32>(), (9, 0)),
            ("double", defines::<f64>(), (8, 0)),
            ("float", defines::<f32>(), (7, 5)),
        ] {
            let code = cubin(&KERNELS, real, defines, architecture);
            assert!(code.unwrap_or_else(|error| panic!("{error}")).starts_with(b"\x7fELF"));
        }
    }
}
