//! Ruiz's equilibration in powers of two, on the device and without allocation.

use parking_lot::Mutex;

use super::{Scaling, host};
use crate::backend::cuda::{Grid, kernels};
use crate::backend::{Buffer, Target, cpu};
use crate::csr::{CsrMatrix, Pattern};
use crate::direct::rows::{self, ROWS_HEADER};
use crate::error::{Error, Result};
use crate::real::least_normal;
use crate::real::max_or_nan;
use crate::scalar::Scalar;
use crate::vector::Vector;

kernels! {
    source!("balance.cu", ROWS_HEADER), [scalar = T];
    fn balance(
        n: usize, team: u32, offsets: &In<u32>, indices: &In<u32>, sources: &In<u32>, values: &In<T>, own: &Out<T>,
        other: &In<T>, band: f64, reach: f64, takes_zeros: bool, partials: &Out<f64>, result: &Out<f64>,
    );
}

/// A line whose largest entry is within this factor of 1 is left alone.
const BAND: f64 = 4.0;
/// Each sweep halves the exponents that are left to remove.
const MOST_SWEEPS: usize = 16;

/// The rows or the columns of a matrix.
#[derive(Clone, Copy)]
struct Lines<'a, T: Scalar> {
    pattern: &'a Pattern,
    /// For columns, the place of each entry in `values`.
    sources: Option<&'a Buffer<u32>>,
    values: &'a Vector<T>,
    /// Whether a line of zeros passes.
    takes_zeros: bool,
}

impl<T: Scalar> Scaling<T> {
    /// Brings the largest entry of each row and column near 1, from the given scales. Without those, it only checks that no
    /// line is zero or holds a NaN.
    pub(in crate::direct) fn balance(
        &mut self,
        a: &CsrMatrix<T>,
        start: Option<&[Vector<T>; 2]>,
        symmetric: bool,
        takes_zeros: bool,
    ) -> Result<()> {
        for (side, scales) in [&mut self.rows, &mut self.columns].into_iter().enumerate() {
            match start {
                Some(start) => scales.copy_from(&start[side]),
                None => scales.fill(T::one()),
            }?;
        }
        let rows = Lines { pattern: &a.pattern, sources: None, values: a.values(), takes_zeros };
        for sweep in 0..=MOST_SWEEPS {
            let band = if sweep < MOST_SWEEPS && start.is_some() { BAND } else { f64::INFINITY };
            let by_rows = rows.balance(&mut self.rows, &self.columns, band)?;
            self.norm = if symmetric {
                self.columns.copy_from(&self.rows).and(Ok(by_rows))?
            } else {
                let (pattern, sources) = a.pattern.stored_transpose(a.handle())?;
                Lines { pattern, sources: Some(sources), ..rows }
                    .balance(&mut self.columns, &self.rows, band)?
            };
            match by_rows + self.norm {
                f64::INFINITY if start.is_some() => {}
                sum if sum.is_nan() => break,
                _ => return Ok(()),
            }
        }
        // The host finds the cause.
        self.fit_on_host(a, &host::general)?;
        Err(Error::Singular { row: None })
    }
}

impl<T: Scalar> Lines<'_, T> {
    /// As balance.cu describes it.
    fn balance(self, own: &mut Vector<T>, other: &Vector<T>, band: f64) -> Result<f64> {
        let (Self { pattern, sources, values, takes_zeros }, n) = (self, own.len());
        let reach = -least_normal::<T>().log2();
        let Target::Cuda(call) = values.handle().enter()? else {
            return Ok(self.balance_on_cpu(own.buffer.host_mut(), other.buffer.host(), band, reach));
        };
        let (offsets, indices, sources) =
            (call.read(&pattern.offsets), call.read(&pattern.indices), call.read_if(sources));
        let (values, own, other) =
            (call.read(&values.buffer), call.write(&mut own.buffer), call.read(&other.buffer));
        // SAFETY: the pattern is valid and square, its sources lie in the values, and both vectors have its order.
        call.fetch(|result| unsafe {
            let team = rows::team(pattern, 2);
            let (grid, partials) = (Grid::Wave(n * team as usize), call.partials());
            kernel::balance(
                &call, grid, n, team, &offsets, &indices, &sources, &values, &own, &other, band, reach,
                takes_zeros, &partials, &result,
            )
        })
    }

    fn balance_on_cpu(self, own: &mut [T], other: &[T], band: f64, reach: f64) -> f64 {
        let (indices, values, worst) =
            (self.pattern.indices.host(), self.values.buffer.host(), Mutex::new(0.0));
        let sources = self.sources.map(Buffer::host);
        let line = |(i, own): (usize, &mut T)| {
            let (scale, mut sum, mut largest, mut given) = (own.real_part(), 0.0, 0.0_f64, 0.0);
            for k in self.pattern.host_range(i) {
                let value = values[sources.map_or(k, |sources| sources[k] as usize)].magnitude();
                let size = scale * value * other[indices[k] as usize].real_part();
                (sum, largest, given) = (sum + size, largest.max(size), max_or_nan(given, value));
            }
            if given > 0.0 && (largest > band || largest * band < 1.0) {
                let step = (-largest.clamp(1e-300, 1e300).log2() / 2.0).round();
                *own = T::of((scale.log2().round() + step).clamp(-reach, reach).exp2());
                sum = if own.real_part() == scale { sum } else { f64::INFINITY };
            }
            if (given > 0.0 || self.takes_zeros) && given.is_finite() { sum } else { f64::NAN }
        };
        cpu::for_pieces(own, cpu::PIECE / 8, |first, part| {
            let own = (first..).zip(part).map(line).fold(0.0, max_or_nan);
            let mut worst = worst.lock();
            *worst = max_or_nan(*worst, own);
        });
        worst.into_inner()
    }
}
