//! A matrix in four bytes an entry, for a GPU.
//!
//! A word holds a value in half precision and a 16-bit step from the column before. Words with the value
//! zero bridge longer steps, and pad the 32 rows of a slice to one length. A slice stores the first four
//! words of each row, then the next four, so that a warp reads whole lines.
//!
//! The diagonal stays apart in f32 and takes up each row's rounding errors. That keeps the row sums, on
//! which the smooth errors of a diagonally dominant matrix depend.

use crate::amg::entries::{Entries, source};
use crate::amg::patterns::scan;
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Record, Source};
use crate::csr::Teams;
use crate::error::Result;
use crate::real::Real;

const KERNELS: Source = source!("pack.cu", "packed.cuh");

pub(super) struct Packed {
    /// Where each slice starts, in fours of words for all its rows.
    slices: Buffer<u32>,
    /// The column that each row's steps start from.
    firsts: Buffer<u32>,
    words: Buffer<u32>,
}

impl Packed {
    /// Of a scaled matrix whose `diagonal` is in f32. It is `None` where scattered columns or uneven
    /// rows would leave it little smaller than CSR.
    pub(super) fn new<V: Real, S: Real>(
        call: &Call,
        a: Entries<V>,
        diagonal: &mut Buffer<S>,
    ) -> Result<Option<Self>> {
        assert_eq!((size_of::<S>(), diagonal.len()), (4, a.rows()));
        let (zeros, teams) = (|len| Buffer::zeros(a.handle().context(), len), Teams::new(a.pattern));
        let mut slices = zeros(a.rows().div_ceil(32) + 1)?;
        // SAFETY: the matrix is valid, and each slice has a place.
        unsafe {
            call.launch::<V>(&KERNELS, "measure", teams.grid(), &[&a.record(call), &call.write(&mut slices)])
        }?;
        let len = 4 * 32 * scan(a.handle(), &mut slices)?;
        if 2 * len > 3 * a.pattern.indices.len() {
            return Ok(None);
        }
        let mut packed = Self { slices, firsts: zeros(a.rows())?, words: zeros(len)? };
        let (slices, firsts, words) =
            (call.read(&packed.slices), call.write(&mut packed.firsts), call.write(&mut packed.words));
        // SAFETY: as above, and each row has the room that was measured.
        unsafe {
            call.launch::<V>(
                &KERNELS,
                "pack",
                teams.grid(),
                &[&a.record(call), &slices, &firsts, &words, &call.write(diagonal)],
            )
        }?;
        drop((slices, firsts, words));
        Ok(Some(packed))
    }

    pub(super) fn bytes(&self) -> usize {
        4 * (self.firsts.len() + self.words.len())
    }

    /// `Packed` of packed.cuh.
    pub(super) fn record<'a>(&'a self, call: &'a Call) -> Record<'a> {
        Record::new(
            [&self.slices, &self.firsts, &self.words].map(|array| call.read(array)),
            [self.firsts.len()],
        )
    }
}
