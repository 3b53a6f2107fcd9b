//! Finds runs of an elimination that need nothing before them, which threads can take side by side.
//!
//! They depend on the input alone. Runs of a greater length hold those of a smaller one, and what lies between those.

use std::ops::Range;

/// The lengths for rounds of longer and longer runs, of which the last takes all that is left.
pub(crate) fn lengths(order: usize) -> impl Iterator<Item = usize> {
    [64, 16, 4].into_iter().map(move |count| order / count).filter(|&longest| longest >= 256).chain([order])
}

/// Runs of whole subtrees of at most `longest` nodes each, in a forest in postorder. `firsts` has the first node of
/// each node's subtree. Very short runs are left out.
pub(crate) fn of_subtrees(firsts: &[u32], longest: usize) -> Vec<Range<usize>> {
    let (mut runs, mut end) = (Vec::<Range<usize>>::new(), firsts.len());
    while end > 0 {
        let first = firsts[end - 1] as usize;
        match runs.last_mut() {
            _ if end - first > longest => {
                end -= 1;
                continue;
            }
            Some(run) if run.start == end && run.end - first <= longest => run.start = first,
            _ => runs.push(first..end),
        }
        end = first;
    }
    runs.retain(|run| run.len() > longest / 32);
    runs.reverse();
    runs
}

/// For each step, the first of the shortest run that ends with it and needs nothing earlier, given the earliest that
/// each step needs. Such runs nest as subtrees do.
pub(crate) fn closures(mut earliest: Vec<u32>) -> Vec<u32> {
    for step in 0..earliest.len() {
        let mut first = step;
        while first > earliest[step] as usize {
            first = earliest[first - 1] as usize;
        }
        earliest[step] = first as u32;
    }
    earliest
}

/// The parts of a run between the shorter runs in it, each with the index of the shorter run that follows, if any.
pub(crate) fn gaps<'a>(
    run: &Range<usize>,
    shorter: &'a [Range<usize>],
) -> impl Iterator<Item = (Range<usize>, Option<usize>)> + use<'a> {
    let [first, end] = [run.start, run.end].map(|bound| shorter.partition_point(|own| own.start < bound));
    let (mut done, last) = (run.start, run.end..run.end);
    (first..=end).map(move |index| {
        let next = if index < end { &shorter[index] } else { &last };
        (std::mem::replace(&mut done, next.end)..next.start, (index < end).then_some(index))
    })
}

/// The runs of the next round: those that `of_subtrees` finds, widened to hold each shorter run that they touch, and
/// the shorter ones that they do not.
pub(crate) fn next_round(firsts: &[u32], longest: usize, shorter: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut runs =
        if longest < firsts.len() { of_subtrees(firsts, longest) } else { Vec::from_iter(Some(0..longest)) };
    runs.extend_from_slice(shorter);
    runs.sort_by_key(|run| run.start);
    runs.dedup_by(|next, run| {
        let overlaps = next.start < run.end;
        run.end = if overlaps { run.end.max(next.end) } else { run.end };
        overlaps
    });
    runs
}
