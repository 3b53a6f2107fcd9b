//! Which rank owns which points.

use std::ops::Range;

use crate::grid::stencil::offset;
use crate::grid::weights::position;

/// A box inside another. One without points is all zeros.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::grid) struct Region {
    pub(in crate::grid) start: [usize; 3],
    pub(in crate::grid) size: [usize; 3],
}

impl Region {
    pub(in crate::grid) fn new(ranges: [Range<usize>; 3]) -> Self {
        if ranges.iter().any(Range::is_empty) {
            return Self::default();
        }
        Self { start: ranges.each_ref().map(|range| range.start), size: ranges.map(|range| range.len()) }
    }

    pub(in crate::grid) fn range(self, axis: usize) -> Range<usize> {
        self.start[axis]..self.start[axis] + self.size[axis]
    }

    pub(in crate::grid) fn points(self) -> usize {
        self.size.iter().product()
    }

    pub(in crate::grid) fn contains(self, point: [usize; 3]) -> bool {
        (0..3).all(|axis| self.range(axis).contains(&point[axis]))
    }

    /// The index of one of its points, x fastest.
    pub(in crate::grid) fn index(self, point: [usize; 3]) -> usize {
        (0..3).rev().fold(0, |index, axis| index * self.size[axis] + point[axis] - self.start[axis])
    }

    pub(in crate::grid) fn point(self, index: usize) -> [usize; 3] {
        let within = position(self.size, index);
        [0, 1, 2].map(|axis| self.start[axis] + within[axis])
    }

    /// The first point of each line along x.
    pub(super) fn lines(self) -> impl Iterator<Item = [usize; 3]> {
        self.range(2).flat_map(move |z| self.range(1).map(move |y| [self.start[0], y, z]))
    }

    pub(super) fn overlap(self, other: Self) -> Self {
        Self::new([0, 1, 2].map(|axis| {
            self.start[axis].max(other.start[axis])..self.range(axis).end.min(other.range(axis).end)
        }))
    }
}

#[derive(Debug, Clone)]
pub(in crate::grid) struct Partition {
    /// Along each axis, where each part starts and the last ends.
    bounds: [Vec<usize>; 3],
    rank: usize,
    pub(in crate::grid) own: Region,
}

impl Partition {
    pub(super) fn new(lengths: &[Vec<usize>; 3], rank: usize) -> Self {
        let bounds = |lens: &Vec<usize>| (0..=lens.len()).map(|part| lens[..part].iter().sum()).collect();
        Self::from_bounds(lengths.each_ref().map(bounds), rank)
    }

    fn from_bounds(bounds: [Vec<usize>; 3], rank: usize) -> Self {
        let partition = Self { bounds, rank, own: Region::default() };
        Self { own: partition.of(rank), ..partition }
    }

    pub(in crate::grid) fn whole(&self) -> Region {
        Region { start: [0; 3], size: self.bounds.each_ref().map(|bounds| bounds[bounds.len() - 1]) }
    }

    pub(super) fn of(&self, rank: usize) -> Region {
        let part = position(self.counts(), rank);
        Region::new([0, 1, 2].map(|axis| self.bounds[axis][part[axis]]..self.bounds[axis][part[axis] + 1]))
    }

    /// The rank that owns a point, and the point's index in the whole box.
    pub(super) fn locate(&self, point: [usize; 3]) -> (u32, u64) {
        let part = [0, 1, 2].map(|axis| self.bounds[axis].partition_point(|&bound| bound <= point[axis]) - 1);
        (Region { start: [0; 3], size: self.counts() }.index(part) as u32, self.whole().index(point) as u64)
    }

    /// The own point with this index in the whole box.
    pub(in crate::grid) fn find(&self, key: u64) -> Option<usize> {
        let point = self.whole().point(key as usize);
        self.own.contains(point).then(|| self.own.index(point))
    }

    /// The index of an own point in the whole box.
    pub(in crate::grid) fn number(&self, row: usize) -> usize {
        self.whole().index(self.own.point(row))
    }

    /// Where weight `k` of an own point leads, which may be just outside the whole box.
    pub(in crate::grid) fn target(&self, row: usize, k: usize) -> [isize; 3] {
        let point = self.own.point(row);
        [0, 1, 2].map(|axis| point[axis] as isize + offset(k)[axis])
    }

    /// The owner and the index of that point, if it is inside.
    pub(in crate::grid) fn reached(&self, row: usize, k: usize) -> Option<(u32, u64)> {
        let point = self.target(row, k).map(|at| at as usize);
        self.whole().contains(point).then(|| self.locate(point))
    }

    /// A coarse point stays with the rank that owns the fine point under it.
    pub(super) fn coarsened(&self) -> Self {
        let halve = |bounds: &Vec<usize>| match bounds[bounds.len() - 1] {
            1 => bounds.clone(),
            _ => bounds.iter().map(|bound| bound / 2).collect(),
        };
        Self::from_bounds(self.bounds.each_ref().map(halve), self.rank)
    }

    /// The fewest points of a part along an axis that is cut.
    pub(super) fn thinnest(&self) -> usize {
        let cut = self.bounds.iter().filter(|bounds| bounds.len() > 2);
        cut.flat_map(|bounds| bounds.windows(2)).map(|pair| pair[1] - pair[0]).min().unwrap_or(usize::MAX)
    }

    fn counts(&self) -> [usize; 3] {
        self.bounds.each_ref().map(|bounds| bounds.len() - 1)
    }
}
