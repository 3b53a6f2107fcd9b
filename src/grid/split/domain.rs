//! The user's choice of a split.

use std::ops::Range;

use super::partition::Partition;
use crate::error::{Error, Result};
use crate::grid::weights::{check_axes, check_size};
use crate::handle::Handle;
use crate::real::Real;
use crate::vector::Vector;

/// A box of points, and how the ranks share it. Each rank owns a box of its own, with x fastest in its vectors.
///
/// A plain `[nx, ny, nz]` becomes the split with the least area between the ranks. Parts along an axis differ
/// by at most one point, ranks count x fastest, and a rank may own nothing.
///
/// ```
/// use cudirect::{Handle, grid::Domain};
///
/// assert_eq!(Domain::slabs([8, 6, 4]).own_box(&Handle::cpu())?, [0..8, 0..6, 0..4]);
/// # Ok::<(), cudirect::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Domain {
    size: [usize; 3],
    cut: Cut,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Cut {
    Blocks,
    Slabs,
    Given([Vec<usize>; 3]),
}

impl From<[usize; 3]> for Domain {
    fn from(size: [usize; 3]) -> Self {
        Self { size, cut: Cut::Blocks }
    }
}

impl Domain {
    /// Cuts along z alone, so that the ranks' entries follow each other as those of one rank would.
    pub fn slabs(size: [usize; 3]) -> Self {
        Self { size, cut: Cut::Slabs }
    }

    /// Your own split: the lengths of the parts along x, y and z. Their counts multiply to the number of ranks.
    pub fn from_lengths(lengths: [Vec<usize>; 3]) -> Self {
        let size = lengths.each_ref().map(|all| all.iter().fold(0, |sum, &len| len.saturating_add(sum)));
        Self { size, cut: Cut::Given(lengths) }
    }

    /// The points of the whole box along x, y and z.
    pub fn size(&self) -> [usize; 3] {
        self.size
    }

    /// The points that this rank owns.
    pub fn own_box(&self, handle: &Handle) -> Result<[Range<usize>; 3]> {
        let own = self.partition(handle)?.own;
        Ok([0, 1, 2].map(|axis| own.range(axis)))
    }

    /// A field on the whole box, x fastest, on the host of rank 0. The others get `None`.
    #[inline(never)]
    pub fn gather<T: Real>(&self, field: &Vector<T>) -> Result<Option<Vec<T>>> {
        let (handle, partition) = (field.handle(), self.agreed(field.handle())?);
        handle.agree(field.check("the field", handle, partition.own.points()))?;
        let Some(mut parts) = handle.gather(field.to_vec()?)? else { return Ok(None) };
        if parts.len() == 1 {
            return Ok(parts.pop());
        }
        let mut whole = vec![T::zero(); partition.whole().points()];
        for (region, part) in parts.iter().enumerate().map(|(rank, part)| (partition.of(rank), part)) {
            for (start, line) in region.lines().zip(part.chunks(region.size[0].max(1))) {
                whole[partition.whole().index(start)..][..line.len()].copy_from_slice(line);
            }
        }
        Ok(Some(whole))
    }

    /// Also checks that all ranks have this one.
    pub(in crate::grid) fn agreed(&self, handle: &Handle) -> Result<Partition> {
        handle.check_alike("the box", self)?;
        self.partition(handle)
    }

    fn partition(&self, handle: &Handle) -> Result<Partition> {
        check_axes(self.size)?;
        let (size, ranks) = (self.size, handle.ranks());
        let even = |counts: [usize; 3]| {
            [0, 1, 2].map(|axis| {
                (0..counts[axis]).map(|part| (size[axis] + counts[axis] - 1 - part) / counts[axis]).collect()
            })
        };
        let lengths = match &self.cut {
            Cut::Blocks => even(least_area(size, ranks)),
            Cut::Slabs => even([1, 1, ranks]),
            Cut::Given(lengths) => lengths.clone(),
        };
        let counts = lengths.each_ref().map(Vec::len);
        if counts.into_iter().fold(1, usize::saturating_mul) != ranks {
            return Err(Error::InvalidArgument(format!(
                "the box is cut into {counts:?} parts, but there are {ranks} ranks"
            )));
        }
        check_size(lengths.each_ref().map(|all| all.iter().copied().max().unwrap_or(0)))?;
        Ok(Partition::new(&lengths, handle.rank()))
    }
}

/// The parts along each axis. Where two splits are as good, long lines along x suit the kernels.
fn least_area(size: [usize; 3], ranks: usize) -> [usize; 3] {
    let divisors = |of: usize| (1..=of).filter(move |&divisor| of.is_multiple_of(divisor));
    let all = divisors(ranks).flat_map(|x| divisors(ranks / x).map(move |y| [x, y, ranks / x / y]));
    let cost = |counts: &[usize; 3]| {
        let busy = [0, 1, 2].map(|axis| counts[axis].min(size[axis]));
        let area =
            |axis: usize| (busy[axis] - 1) as u128 * (size[(axis + 1) % 3] * size[(axis + 2) % 3]) as u128;
        (ranks - busy.iter().product::<usize>(), (0..3).map(area).sum::<u128>())
    };
    all.min_by_key(cost).unwrap_or([1, 1, ranks])
}

#[cfg(test)]
mod tests {
    use super::least_area;

    #[test]
    fn cuts_are_small_and_leave_no_rank_idle() {
        assert_eq!(
            [2, 3, 4, 8, 512].map(|ranks| least_area([100; 3], ranks)),
            [[1, 1, 2], [1, 1, 3], [1, 2, 2], [2; 3], [8; 3]]
        );
        assert_eq!(least_area([1000, 10, 10], 4), [4, 1, 1]);
        assert_eq!(least_area([50, 50, 1], 4), [2, 2, 1]);
    }
}
