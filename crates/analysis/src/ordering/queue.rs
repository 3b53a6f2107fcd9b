//! A priority queue of vertices by their gains, in buckets. Among equals the newest comes first.

use crate::graph::NONE;

const BUCKETS: usize = 256;
/// The bucket of gain 0. A gain is at most the vertex's weight, while a loss sums those of its neighbours.
const ZERO: i32 = 216;

pub(super) struct Queue {
    /// The newest entry of each bucket.
    heads: [u32; BUCKETS],
    /// A vertex, and the entry before it in its bucket.
    entries: Vec<[u32; 2]>,
    /// No bucket from this one on has an entry.
    end: usize,
    /// A bucket is 2 to this power wide.
    shift: u32,
}

impl Queue {
    pub(super) fn new() -> Self {
        Self { heads: [NONE; BUCKETS], entries: Vec::new(), end: 0, shift: 0 }
    }

    /// Empties it, for vertices of about this weight.
    pub(super) fn reset(&mut self, weight: u32) {
        self.heads[..self.end].fill(NONE);
        self.entries.clear();
        (self.end, self.shift) = (0, weight.max(1).ilog2().saturating_sub(2));
    }

    #[inline]
    pub(super) fn push(&mut self, vertex: usize, gain: i32) {
        let bucket = ((gain >> self.shift) + ZERO).clamp(0, BUCKETS as i32 - 1) as usize;
        let before = std::mem::replace(&mut self.heads[bucket], self.entries.len() as u32);
        self.entries.push([vertex as u32, before]);
        self.end = self.end.max(bucket + 1);
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<usize> {
        while let Some(bucket) = self.end.checked_sub(1) {
            if let Some(&[vertex, before]) = self.entries.get(self.heads[bucket] as usize) {
                self.heads[bucket] = before;
                return Some(vertex as usize);
            }
            self.end = bucket;
        }
        None
    }
}
