//! Cuts loops and arrays into parts for rayon's threads. A short loop stays on the caller's thread.

use std::ops::Range;

use rayon::prelude::*;

use crate::graph::NONE;

/// Fewer vertices than this do not repay the waking of another thread.
const LEAST_PART: usize = 8192;

/// A few parts for each thread. A result must not depend on where they end.
fn part_len(len: usize) -> usize {
    if rayon::current_num_threads() == 1 {
        return len.max(1);
    }
    len.div_ceil(2 * rayon::current_num_threads()).max(LEAST_PART)
}

/// Runs work with many parallel loops on one of rayon's threads. Any other would go to sleep in each loop.
pub(crate) fn in_pool<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    rayon::scope(|_| work())
}

/// The result of `work` for each part of `0..len`, in their order.
pub(crate) fn map_parts<R: Send>(len: usize, work: &(dyn Fn(Range<usize>) -> R + Sync)) -> Vec<R> {
    let each = part_len(len);
    if len <= each {
        return vec![work(0..len)];
    }
    (0..len.div_ceil(each))
        .into_par_iter()
        .map(|part| work(part * each..len.min((part + 1) * each)))
        .collect()
}

/// Calls `work` with each part of `values` and its first place.
pub(crate) fn for_parts<E: Send>(values: &mut [E], work: &(dyn Fn(usize, &mut [E]) + Sync)) {
    let each = part_len(values.len());
    if values.len() <= each {
        return work(0, values);
    }
    values.par_chunks_mut(each).enumerate().for_each(|(part, values)| work(part * each, values));
}

/// `value(i)` for each `i` below `len`.
pub(crate) fn tabulate<E: Clone + Default + Send>(len: usize, value: impl Fn(usize) -> E + Sync) -> Vec<E> {
    let mut values = vec![E::default(); len];
    for_parts(&mut values, &|first, part| part.iter_mut().zip(first..).for_each(|(own, i)| *own = value(i)));
    values
}

/// The numbers below `len` that pass, in rising order.
pub(crate) fn vertices_where(len: usize, test: &(impl Fn(usize) -> bool + Sync)) -> Vec<u32> {
    let of_part = |part: Range<usize>| {
        let (mut kept, mut count) = (vec![0; part.len()], 0);
        for vertex in part {
            kept[count] = vertex as u32;
            count += usize::from(test(vertex));
        }
        kept.truncate(count);
        kept
    };
    concatenate(map_parts(len, &of_part))
}

/// For each number below `len`, its place among these rising ones, or `NONE`.
pub(crate) fn places_among(len: usize, chosen: &[u32]) -> Vec<u32> {
    let mut places = vec![0; len];
    for_parts(&mut places, &|first, part| {
        part.fill(NONE);
        let [start, end] =
            [first, first + part.len()].map(|bound| chosen.partition_point(|&own| (own as usize) < bound));
        (start..end).for_each(|place| part[chosen[place] as usize - first] = place as u32);
    });
    places
}

/// Joins lists. The threads share the first touch of the new memory, which takes longer than the copy.
pub(crate) fn concatenate<E: Copy + Default + Send>(mut lists: Vec<Vec<E>>) -> Vec<E> {
    if lists.len() == 1 {
        return lists.remove(0);
    }
    let mut all = vec![E::default(); lists.iter().map(Vec::len).sum()];
    let ends = lists.iter().scan(0, |end, list| {
        *end += list.len();
        Some(*end)
    });
    split_at_ends(&mut all, ends).into_par_iter().zip(lists).for_each(|(to, list)| to.copy_from_slice(&list));
    all
}

/// The parts of `whole` that end at these places, each starting where the last has ended.
pub fn split_at_ends<E>(mut whole: &mut [E], ends: impl Iterator<Item = usize>) -> Vec<&mut [E]> {
    let mut done = 0;
    let next =
        |end: usize| whole.split_off_mut(..end - std::mem::replace(&mut done, end)).expect("the ends rise");
    ends.map(next).collect()
}

/// These parts of `whole`, which follow each other in it.
pub fn carve<E>(whole: &mut [E], parts: impl Iterator<Item = Range<usize>>) -> Vec<&mut [E]> {
    split_at_ends(whole, parts.flat_map(|part| [part.start, part.end]))
        .into_iter()
        .skip(1)
        .step_by(2)
        .collect()
}
