//! Recomputes the planes next to a cut between ranks.
//!
//! A pass over a rank's own planes treats the outer ones as fixed, so each of its sweeps leaves one more wrong
//! plane at each cut. Those are swept again in a thin box, which has as many planes again on either side.

use std::ops::Range;

use super::{SourceTerm, pass, planes_below};
use crate::error::Result;
use crate::grid::split::{Partition, Region, Spread};
use crate::handle::Handle;
use crate::real::Real;
use crate::vector::{Vector, Window};

/// Both thin boxes, stacked into one. Where they meet, only planes that are thrown away go wrong.
pub(super) struct Edges<T: Real> {
    spread: Spread<T>,
    size: [usize; 3],
    source: SourceTerm<T>,
    before: Vector<T>,
    after: Vector<T>,
    /// From `after` to the own planes.
    mended: Vec<Window<'static>>,
}

impl<T: Real> Edges<T> {
    /// For passes of up to `depth` sweeps. The source's block is in the coordinates of the whole box.
    pub(super) fn new(
        handle: &Handle,
        partition: &Partition,
        source: &SourceTerm<T>,
        depth: usize,
    ) -> Result<Self> {
        let (own, [nx, ny, nz]) = (partition.own.range(2), partition.whole().size);
        let lower = (own.start > 0).then(|| own.start..own.end.min(own.start + depth));
        let upper = (own.end < nz).then(|| own.start.max(own.end.saturating_sub(depth))..own.end);
        let spoilt: Vec<_> = [lower, upper].into_iter().flatten().filter(|run| !run.is_empty()).collect();
        let mut runs: Vec<Range<usize>> = Vec::new();
        for run in spoilt.iter().map(|run| run.start.saturating_sub(depth)..nz.min(run.end + depth)) {
            match runs.last_mut() {
                Some(last) if last.end >= run.start => last.end = run.end,
                _ => runs.push(run),
            }
        }
        let stacked = |z: usize| planes_below(&runs, z);
        let window = |run: &Range<usize>| Window {
            to: (run.start - own.start) * nx * ny,
            from: stacked(run.start) * nx * ny,
            ..Window::whole(run.len() * nx * ny)
        };

        let boxes: Vec<_> = runs.iter().map(|run| Region::new([0..nx, 0..ny, run.clone()])).collect();
        let mut spread = Spread::new(handle, partition, &boxes)?;
        let zeros = || Vector::zeros(handle, nx * ny * stacked(nz));
        let widen = |own: &Vector<T>| -> Result<_> {
            let mut wide = zeros()?;
            spread.widen(&mut wide.buffer, &own.buffer, || Ok(())).and(Ok(wide))
        };
        let stored = source.stored.as_ref().map(widen).transpose()?;
        Ok(Self {
            spread,
            size: [nx, ny, stacked(nz)],
            source: SourceTerm { stored, block: source.block_on(&runs), value: source.value },
            before: zeros()?,
            after: zeros()?,
            mended: spoilt.iter().map(window).collect(),
        })
    }

    /// Sweeps the thin boxes of `u`, after `own` has swept the rest while their ghosts travelled.
    pub(super) fn sweep(
        &mut self,
        u: &Vector<T>,
        sweeps: usize,
        own: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.spread.widen(&mut self.before.buffer, &u.buffer, own)?;
        pass(u.handle(), self.size, &self.source, &mut self.after.buffer, &self.before.buffer, sweeps)
    }

    pub(super) fn mend(&self, u: &mut Vector<T>) -> Result<()> {
        self.mended.iter().try_for_each(|&window| u.copy_window(&self.after, window))
    }
}
