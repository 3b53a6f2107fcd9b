//! Threaded work on elements, with results that do not depend on the number of threads.

use rayon::prelude::*;

use crate::error::Result;

/// Values in a run: they stay in cache until they are taken.
const RUN: usize = 1 << 18;
/// Values that outweigh handing them to another thread.
const PIECE: usize = 1 << 12;

/// Lets `work` fill `each` values for every item, on threads that have a clone of `state` each.
/// `take` gets the values in order, a run at a time, with the place of the run's first value.
pub(super) fn in_runs<S: Clone + Sync, T: Copy + Default + Send>(
    (items, each): (usize, usize),
    state: &S,
    work: impl Fn(&mut S, usize, &mut [T]) -> Result<()> + Sync,
    mut take: impl FnMut(usize, &[T]) -> Result<()>,
) -> Result<()> {
    let worker = || -> Worker<T> {
        let (mut state, work) = (state.clone(), &work);
        Box::new(move |item, out| work(&mut state, item, out))
    };
    with_workers((items, each), &worker, &mut take)
}

/// One thread's work with its state. Without their types, the code below is compiled once for each `T`.
type Worker<'a, T> = Box<dyn FnMut(usize, &mut [T]) -> Result<()> + 'a>;
type Take<'a, T> = &'a mut dyn FnMut(usize, &[T]) -> Result<()>;

fn with_workers<'a, T: Copy + Default + Send>(
    (items, each): (usize, usize),
    worker: &(dyn Fn() -> Worker<'a, T> + Sync),
    take: Take<T>,
) -> Result<()> {
    let (run, piece) = (RUN.div_ceil(each), PIECE.div_ceil(each).min(256));
    let mut values = vec![T::default(); run.min(items) * each];
    for first in (0..items).step_by(run) {
        let values = &mut values[..run.min(items - first) * each];
        let fill = |work: &mut Worker<T>, (index, part): (usize, &mut [T])| {
            let mut items = (first + index * piece..).zip(part.chunks_exact_mut(each));
            items.try_for_each(|(item, out)| work(item, out)).err()
        };
        let failure = if values.len() <= piece * each {
            fill(&mut worker(), (0, values))
        } else {
            let pieces = values.par_chunks_mut(piece * each).enumerate();
            pieces.map_init(worker, fill).find_map_first(|failure| failure)
        };
        failure.map_or_else(|| take(first * each, values), Err)?;
    }
    Ok(())
}
