//! Sizes of vectors that stay on the device until several can be read with one wait.

use crate::backend::cuda::{Grid, kernels};
use crate::backend::{Buffer, Target, cpu};
use crate::error::Result;
use crate::real::max_or_nan;
use crate::scalar::Scalar;
use crate::vector::Vector;

kernels! {
    source!("tally.cu"), [scalar = T];
    fn measure(n: usize, x: &In<T>, signs: &Out<T>, least: &In<f64>, partials: &Out<f64>, sizes: &Out<f64>);
}

/// Vectors and numbers that judging a factorisation may overwrite.
pub(super) struct Scratch<'a, T: Scalar> {
    pub(super) vectors: [&'a mut Vector<T>; 2],
    pub(super) tally: Tally<'a>,
}

/// In the order of tally.cu.
#[derive(Clone, Copy)]
pub(super) struct Norms {
    pub(super) largest: f64,
    pub(super) sum: f64,
    /// The entries that have kept their sign.
    pub(super) kept: f64,
}

const NUMBERS: usize = 3;

/// Slots for the norms of vectors.
pub(super) struct Tally<'a>(pub(super) &'a mut Buffer<f64>);

/// Where the signs of a vector go, and the slot whose largest entry an entry must reach to keep its sign, if any.
type Signs<'a, T> = (&'a mut Vector<T>, Option<usize>);

impl Tally<'_> {
    /// Enqueues measuring `x`.
    pub(super) fn note<T: Scalar>(&mut self, slot: usize, x: &Vector<T>) -> Result<()> {
        self.measure(slot, x, None)
    }

    /// The same, and sets another vector to the conjugated signs of `x`, and to 0 where its entry is too small.
    pub(super) fn note_with_signs<T: Scalar>(
        &mut self,
        slot: usize,
        x: &Vector<T>,
        signs: Signs<T>,
    ) -> Result<()> {
        self.measure(slot, x, Some(signs))
    }

    /// Waits for the first slots.
    pub(super) fn read<const SLOTS: usize>(&self) -> Result<[Norms; SLOTS]> {
        let mut all = vec![0.0; self.0.len()];
        self.0.download(&mut all)?;
        let norms = |own: &[f64]| Norms { largest: own[0], sum: own[1], kept: own[2] };
        Ok(std::array::from_fn(|slot| norms(&all[NUMBERS * slot..])))
    }

    /// The largest magnitudes of two vectors.
    pub(super) fn largest_of<T: Scalar>(
        &mut self,
        first: &Vector<T>,
        second: &Vector<T>,
    ) -> Result<[f64; 2]> {
        self.note(0, first)?;
        self.note(1, second)?;
        Ok(self.read()?.map(|norms| norms.largest))
    }

    fn measure<T: Scalar>(&mut self, slot: usize, x: &Vector<T>, signs: Option<Signs<T>>) -> Result<()> {
        let (n, first) = (x.len(), NUMBERS * slot);
        let (signs, least) = signs.map_or((None, None), |(signs, least)| (Some(&mut signs.buffer), least));
        let fits = signs.as_ref().is_none_or(|signs| signs.len() == n);
        assert!(fits && NUMBERS * slot.max(least.unwrap_or(0)) + NUMBERS <= self.0.len(), "there is room");
        match x.handle().enter()? {
            Target::Cpu(_) => {
                let (x, least) = (x.buffer.host(), least.map_or(0.0, |slot| self.0.host()[NUMBERS * slot]));
                let (size, add) = (|i: usize| x[i].magnitude(), |a: f64, b: f64| a + b);
                let mut own = [cpu::reduce(0..n, &size, max_or_nan), cpu::reduce(0..n, &size, add), 0.0];
                if let Some(signs) = signs {
                    cpu::map(signs.host_mut(), 1, |i, _| {
                        if size(i) >= least { x[i].phase().conjugate() } else { T::zero() }
                    });
                    own[2] = cpu::reduce(0..n, &|i| f64::from(size(i) >= least), add);
                }
                self.0.host_mut()[first..first + NUMBERS].copy_from_slice(&own);
                Ok(())
            }
            Target::Cuda(call) => {
                let (x, signs, all) = (call.read(&x.buffer), call.write_if(signs), call.write(self.0));
                let none = call.read_if(None);
                let least = least.map_or(none.skip(0), |slot| (*all).skip(NUMBERS * slot));
                // SAFETY: both vectors have this length, and both slots exist.
                unsafe {
                    kernel::measure(
                        &call,
                        Grid::Wave(n),
                        n,
                        &x,
                        &signs,
                        &least,
                        &call.partials(),
                        &all.skip(first),
                    )
                }
            }
        }
    }
}
