//! Jacobi's iteration for the 7-point Laplacian.

mod cuda;
mod edges;

use std::fmt;
use std::ops::Range;

use self::edges::Edges;
use super::split::{Domain, Partition};
use crate::backend::{Buffer, Target};
use crate::error::{Error, Result};
use crate::grid::product::cpu::for_lines;
use crate::grid::weights::position;
use crate::handle::Handle;
use crate::real::Real;
use crate::vector::Vector;

/// Sweeps `u = (west + east + south + north + below + above + source) / 6` over a box, summed in that order.
///
/// The outer layer of the box holds the boundary values and never changes. For `-Δu = f` at spacing
/// `h`, the source is `h² f`. Both kinds of source give the same bits, and so does any number of
/// ranks. Those share the box as [`Domain::slabs`], and vectors hold a rank's own planes.
///
/// ```
/// use cudirect::{Handle, Vector, grid::JacobiSweeps};
///
/// let handle = Handle::auto()?;
/// let mut u = Vector::zeros(&handle, 27)?;
/// JacobiSweeps::from_block_source(&handle, [3; 3], [1..2, 1..2, 1..2], 12.0)?.run(&mut u, 10)?;
/// assert_eq!(u.to_vec()?[13], 2.0);
/// # Ok::<(), cudirect::Error>(())
/// ```
pub struct JacobiSweeps<T: Real = f64> {
    /// The size of this rank's slab, to which the source's coordinates refer too.
    size: [usize; 3],
    source: SourceTerm<T>,
    spare: Vector<T>,
    per_pass: usize,
    /// With several ranks.
    edges: Option<Edges<T>>,
}

/// `value` in the block, unless there is a stored one.
struct SourceTerm<T: Real> {
    stored: Option<Vector<T>>,
    block: [Range<usize>; 3],
    value: T,
}

impl<T: Real> SourceTerm<T> {
    /// The block on a stack of these planes alone.
    fn block_on(&self, planes: &[Range<usize>]) -> [Range<usize>; 3] {
        let [x, y, z] = self.block.clone();
        [x, y, planes_below(planes, z.start)..planes_below(planes, z.end)]
    }
}

fn planes_below(planes: &[Range<usize>], z: usize) -> usize {
    planes.iter().map(|run| z.clamp(run.start, run.end) - run.start).sum()
}

impl<T: Real> JacobiSweeps<T> {
    /// With a source for each point, x fastest. Each sweep is one pass over memory.
    pub fn from_stored_source(size: [usize; 3], source: Vector<T>) -> Result<Self> {
        let handle = source.handle().clone();
        let partition = Domain::slabs(size).agreed(&handle)?;
        handle.agree(source.check("the source", &handle, partition.own.points()))?;
        source.check_finite("the source")?;
        Self::new(
            &handle,
            &partition,
            SourceTerm { stored: Some(source), block: Default::default(), value: T::zero() },
        )
    }

    /// With a source of `value` in one block of points, and of zero elsewhere. A GPU then takes several
    /// sweeps in each pass over memory.
    pub fn from_block_source(
        handle: &Handle,
        size: [usize; 3],
        block: [Range<usize>; 3],
        value: T,
    ) -> Result<Self> {
        handle.check_alike("the source", (&block, value.widen().to_bits()))?;
        if !value.is_finite() {
            return Err(Error::NotFinite { what: "the source", row: None });
        }
        let block = [0, 1, 2].map(|axis| block[axis].start.min(size[axis])..block[axis].end.min(size[axis]));
        Self::new(handle, &Domain::slabs(size).agreed(handle)?, SourceTerm { stored: None, block, value })
    }

    #[inline(never)]
    fn new(handle: &Handle, partition: &Partition, source: SourceTerm<T>) -> Result<Self> {
        let own = match handle.enter()? {
            Target::Cuda(call) if source.stored.is_none() => cuda::shape::<T>(&call)?[0],
            _ => 1,
        };
        // Any GPU can take single sweeps.
        let per_pass = if handle.all_gather(own)?.iter().all(|&other| other == own) { own } else { 1 };
        let edges =
            (handle.ranks() > 1).then(|| Edges::new(handle, partition, &source, per_pass)).transpose()?;
        let source = SourceTerm { block: source.block_on(&[partition.own.range(2)]), ..source };
        Ok(Self {
            size: partition.own.size,
            source,
            spare: Vector::zeros(handle, partition.own.points())?,
            per_pass,
            edges,
        })
    }

    /// How many sweeps share one pass over memory. Those that a run has left over take a pass each.
    pub fn sweeps_per_pass(&self) -> usize {
        self.per_pass
    }

    /// Enqueues exactly so many sweeps, with no test of convergence.
    #[inline(never)]
    pub fn run(&mut self, u: &mut Vector<T>, sweeps: usize) -> Result<()> {
        self.spare.handle().check_alike("the number of sweeps", sweeps)?;
        self.spare.check_like("u", u)?;
        let _span = tracing::debug_span!("jacobi sweeps", sweeps).entered();
        let (handle, mut left, mut in_spare) = (u.handle().clone(), sweeps, false);
        while left > 0 {
            let (from, to) = if in_spare { (&self.spare, &mut *u) } else { (&*u, &mut self.spare) };
            let sweeps = if left < self.per_pass { 1 } else { self.per_pass };
            let mut own = || pass(&handle, self.size, &self.source, &mut to.buffer, &from.buffer, sweeps);
            match &mut self.edges {
                Some(edges) => edges.sweep(from, sweeps, own).and_then(|()| edges.mend(to)),
                None => own(),
            }?;
            (left, in_spare) = (left - sweeps, !in_spare);
        }
        if in_spare { u.copy_from(&self.spare) } else { Ok(()) }
    }
}

impl<T: Real> fmt::Debug for JacobiSweeps<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JacobiSweeps<{}>({:?} on {})", T::NAME, self.size, self.spare.handle())
    }
}

/// Takes one sweep, or as many as the device can in one pass.
fn pass<T: Real>(
    handle: &Handle,
    size: [usize; 3],
    source: &SourceTerm<T>,
    to: &mut Buffer<T>,
    from: &Buffer<T>,
    sweeps: usize,
) -> Result<()> {
    match handle.enter()? {
        _ if size.contains(&0) => {}
        Target::Cpu(_) => sweep_on_cpu(size, source, to.host_mut(), from.host()),
        Target::Cuda(call) => cuda::pass(&call, size, source, to, from, sweeps > 1)?,
    }
    Ok(())
}

fn sweep_on_cpu<T: Real>(size: [usize; 3], source: &SourceTerm<T>, to: &mut [T], from: &[T]) {
    let [nx, ny, nz] = size;
    let heated =
        Vec::from_iter((0..nx).map(|i| if source.block[0].contains(&i) { source.value } else { T::zero() }));
    let unheated = vec![T::zero(); nx];
    for_lines(to, nx, |start, line| {
        let ([_, j, k], own) = (position(size, start), &from[start..][..nx]);
        if !((1..ny - 1).contains(&j) && (1..nz - 1).contains(&k)) {
            return line.copy_from_slice(own);
        }
        let heat = match &source.stored {
            Some(stored) => &stored.buffer.host()[start..],
            None if source.block[1].contains(&j) && source.block[2].contains(&k) => &heated,
            None => &unheated,
        };
        let [south, north, below, above] =
            [start - nx, start + nx, start - nx * ny, start + nx * ny].map(|first| &from[first..][..nx]);
        let (line, heat) = (&mut line[..nx], &heat[..nx]);
        (line[0], line[nx - 1]) = (own[0], own[nx - 1]);
        for i in 1..nx - 1 {
            line[i] =
                (own[i - 1] + own[i + 1] + south[i] + north[i] + below[i] + above[i] + heat[i]) / T::of(6.0);
        }
    });
}
