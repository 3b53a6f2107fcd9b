//! Splits CPU work into fixed pieces, so that results do not depend on the number of threads.
//!
//! Rayon gets the work on a piece as a trait object. Its splitting is thousands of lines of machine code, which would
//! otherwise be compiled again for every closure.

use std::ops::Range;

use rayon::prelude::*;

use crate::scalar::{Number, Scalar};

/// Entries of plain vector work that outweigh handing them to another thread.
pub(crate) const PIECE: usize = 1 << 14;

/// Calls `work` on each piece of `out` with the index of its first entry.
pub(crate) fn for_pieces<T: Send>(out: &mut [T], piece: usize, work: impl Fn(usize, &mut [T]) + Sync) {
    share_pieces(out, piece, &work);
}

#[inline(never)]
fn share_pieces<T: Send>(out: &mut [T], piece: usize, work: &(dyn Fn(usize, &mut [T]) + Sync)) {
    if out.len() <= piece {
        work(0, out);
    } else {
        out.par_chunks_mut(piece).enumerate().for_each(|(index, part)| work(index * piece, part));
    }
}

/// Sets `out[i] = value(i, out[i])`, where one entry costs about `cost` plain ones.
pub(crate) fn map<T: Copy + Send>(out: &mut [T], cost: usize, value: impl Fn(usize, T) -> T + Sync) {
    for_pieces(out, PIECE.div_ceil(cost.max(1)), |start, part| {
        for (i, entry) in (start..).zip(part) {
            *entry = value(i, *entry);
        }
    });
}

/// Threads fill it, since the first touch of each page costs more than most work on it.
pub(crate) fn defaults<T: Copy + Default + Send>(len: usize) -> Vec<T> {
    rayon::iter::repeat_n(T::default(), len).with_min_len(PIECE).collect()
}

/// Rows in a run that repays setting up scratch. It depends on the number of threads, so results must not
/// depend on it.
pub(crate) fn long_run(rows: usize) -> usize {
    rows.div_ceil(4 * rayon::current_num_threads()).max(64)
}

/// Calls `work` on each row's part of `out`, with scratch that a long run of rows shares.
pub(crate) fn for_rows<T: Send, S>(
    offsets: &[u32],
    out: &mut [T],
    scratch: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, usize, &mut [T]) + Sync,
) {
    share_runs(offsets, out, &|rows, part| {
        let (mut scratch, start) = (scratch(), offsets[rows.start]);
        for row in rows {
            let own = (offsets[row] - start) as usize..(offsets[row + 1] - start) as usize;
            work(&mut scratch, row, &mut part[own]);
        }
    });
}

fn share_runs<T: Send>(offsets: &[u32], mut out: &mut [T], work: &(dyn Fn(Range<usize>, &mut [T]) + Sync)) {
    let (rows, mut runs) = (offsets.len() - 1, Vec::new());
    for first in (0..rows).step_by(long_run(rows)) {
        let end = rows.min(first + long_run(rows));
        let part = out.split_off_mut(..(offsets[end] - offsets[first]) as usize).expect("the offsets fit");
        runs.push((first..end, part));
    }
    for_pieces(&mut runs, 1, |_, runs| runs.iter_mut().for_each(|(rows, part)| work(rows.clone(), part)));
}

/// Joins `term(i)` over `range` as a balanced tree of pieces, starting from 0.
pub(crate) fn reduce<S: Number>(
    range: Range<usize>,
    term: &(impl Fn(usize) -> S + Sync),
    join: impl Fn(S, S) -> S + Sync,
) -> S {
    reduce_pieces(range, &|piece| piece.map(term).fold(S::zero(), &join), &join)
}

fn reduce_pieces<S: Number>(
    range: Range<usize>,
    piece: &(dyn Fn(Range<usize>) -> S + Sync),
    join: &(dyn Fn(S, S) -> S + Sync),
) -> S {
    if range.len() <= PIECE {
        return piece(range);
    }
    let middle = range.start + range.len() / 2;
    let (left, right) = rayon::join(
        || reduce_pieces(range.start..middle, piece, join),
        || reduce_pieces(middle..range.end, piece, join),
    );
    join(left, right)
}

/// `Σ conj(a) b`, summed in f64.
#[inline(never)]
pub(crate) fn dot<T: Scalar>(a: &[T], b: &[T]) -> T::Wide {
    reduce(0..a.len(), &|i| a[i].widen().conjugate() * b[i].widen(), |a, b| a + b)
}

/// Its real part.
pub(crate) fn real_dot<T: Scalar>(a: &[T], b: &[T]) -> f64 {
    dot(a, b).real_part()
}

/// `start + Σ a * b` in twice the precision of f64, rounded once. Each step's rounding errors are found exactly and
/// summed apart (Ogita, Rump and Oishi's Dot2).
#[inline]
pub(crate) fn sum_of_products<S: Number>(start: S, pairs: impl Iterator<Item = (S, S)>) -> S {
    // Compiled for any x86-64, `mul_add` is a call through a pointer. The instruction gives the same bits.
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("fma") {
        #[target_feature(enable = "fma")]
        fn with_fma<S: Number>(start: S, pairs: impl Iterator<Item = (S, S)>) -> S {
            dot2(start, pairs)
        }
        // SAFETY: the processor has the instruction.
        return unsafe { with_fma(start, pairs) };
    }
    dot2(start, pairs)
}

#[inline(always)]
fn dot2<S: Number>(start: S, pairs: impl Iterator<Item = (S, S)>) -> S {
    let (mut real, mut imaginary) = ([start.real_part(), 0.0], [start.imaginary_part(), 0.0]);
    for (a, b) in pairs {
        add_product(&mut real, a.real_part(), b.real_part());
        if S::COMPLEX {
            add_product(&mut real, -a.imaginary_part(), b.imaginary_part());
            add_product(&mut imaginary, a.real_part(), b.imaginary_part());
            add_product(&mut imaginary, a.imaginary_part(), b.real_part());
        }
    }
    S::from_parts(real[0] + real[1], imaginary[0] + imaginary[1])
}

#[inline(always)]
fn add_product([sum, errors]: &mut [f64; 2], a: f64, b: f64) {
    let product = a * b;
    let next = *sum + product;
    let taken = next - *sum;
    *errors += a.mul_add(b, -product) + ((*sum - (next - taken)) + (product - taken));
    *sum = next;
}
