//! Splits CPU work into fixed pieces, so that results do not depend on the number of threads.

use std::ops::Range;

use rayon::prelude::*;

use crate::real::Real;

/// Entries of plain vector work that outweigh handing them to another thread.
pub(crate) const PIECE: usize = 1 << 14;

/// Calls `work` on each piece of `out` with the index of its first entry.
pub(crate) fn for_pieces<T: Send>(out: &mut [T], piece: usize, work: impl Fn(usize, &mut [T]) + Sync) {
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

/// Rows in a run that repays setting up scratch. It depends on the number of threads, so results must not
/// depend on it.
pub(crate) fn long_run(rows: usize) -> usize {
    rows.div_ceil(4 * rayon::current_num_threads()).max(64)
}

/// Calls `work` on each row's part of `out`, with scratch that a long run of rows shares.
pub(crate) fn for_rows<T: Send, S>(
    offsets: &[u32],
    mut out: &mut [T],
    scratch: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, usize, &mut [T]) + Sync,
) {
    let (rows, mut runs) = (offsets.len() - 1, Vec::new());
    for first in (0..rows).step_by(long_run(rows)) {
        let end = rows.min(first + long_run(rows));
        let part = out.split_off_mut(..(offsets[end] - offsets[first]) as usize).expect("the offsets fit");
        runs.push((first..end, part));
    }
    runs.into_par_iter().for_each(|(rows, part)| {
        let (mut scratch, start) = (scratch(), offsets[rows.start]);
        for row in rows {
            work(
                &mut scratch,
                row,
                &mut part[(offsets[row] - start) as usize..(offsets[row + 1] - start) as usize],
            );
        }
    });
}

/// Joins `term(i)` over `range` as a balanced tree of pieces, starting from 0.
pub(crate) fn reduce(
    range: Range<usize>,
    term: &(impl Fn(usize) -> f64 + Sync),
    join: impl Fn(f64, f64) -> f64 + Copy + Send,
) -> f64 {
    if range.len() <= PIECE {
        return range.map(term).fold(0.0, join);
    }
    let middle = range.start + range.len() / 2;
    let (left, right) = rayon::join(
        move || reduce(range.start..middle, term, join),
        move || reduce(middle..range.end, term, join),
    );
    join(left, right)
}

/// Summed in f64.
pub(crate) fn dot<T: Real>(a: &[T], b: &[T]) -> f64 {
    reduce(0..a.len(), &|i| a[i].widen() * b[i].widen(), |a, b| a + b)
}

/// Threads for a faer call on a matrix of this order.
pub(crate) fn parallelism(order: usize) -> faer::Par {
    if order < 256 { faer::Par::Seq } else { faer::Par::rayon(0) }
}
