//! The pattern of a symmetric matrix as an undirected graph.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use crate::parallel::{concatenate, map_parts, places_among, split_at_ends, tabulate};

/// The sorted columns of each row of a pattern.
pub(crate) type Rows<'a> = &'a (dyn Fn(usize) -> &'a [u32] + Sync);

/// Stands for no vertex, row or front.
pub const NONE: u32 = u32::MAX;

/// Each edge is listed at both its ends, and no vertex is its own neighbour. The lists rise, except in a coarsened graph.
#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    /// Where each vertex starts in `neighbours`, and the end.
    pub offsets: Vec<u32>,
    /// The adjacency lists, one after another.
    pub neighbours: Vec<u32>,
}

impl Graph {
    /// The graph of the entries below the diagonal of a CSR pattern with sorted columns, or above it.
    pub fn from_triangle(offsets: &[u32], indices: &[u32], upper: bool) -> Self {
        let (order, row) =
            (offsets.len() - 1, |i: usize| &indices[offsets[i] as usize..offsets[i + 1] as usize]);
        let half = |i: usize| {
            let (left, right) =
                row(i).split_at(row(i).partition_point(|&j| (j as usize) < i + usize::from(upper)));
            if upper { right } else { left }
        };
        Self::if_symmetric(order, &row).unwrap_or_else(|| Self::with_transpose(order, &half))
    }

    /// The graph of a pattern plus its transpose.
    pub(crate) fn from_rows(order: usize, row: Rows) -> Self {
        Self::if_symmetric(order, row).unwrap_or_else(|| Self::with_transpose(order, row))
    }

    /// The pattern without its diagonal, if that is symmetric.
    fn if_symmetric(order: usize, row: Rows) -> Option<Self> {
        // If each entry below the diagonal has its mirror image, equal numbers leave none above it without one.
        let count = |rows: Range<usize>| {
            let (mut degrees, mut excess) = (Vec::with_capacity(rows.len()), 0);
            for i in rows {
                let (own, vertex) = (row(i), i as u32);
                let (left, right) = own.split_at(own.partition_point(|&j| j < vertex));
                let above = right.len() - usize::from(right.first() == Some(&vertex));
                left.iter().try_for_each(|&j| row(j as usize).binary_search(&vertex).ok().map(drop))?;
                degrees.push((left.len() + above) as u32);
                excess += above as i64 - left.len() as i64;
            }
            Some((degrees, excess))
        };
        let parts: Vec<_> = map_parts(order, &count).into_iter().collect::<Option<_>>()?;
        if parts.iter().map(|part| part.1).sum::<i64>() != 0 {
            return None;
        }
        let offsets = running_sums(concatenate(Vec::from_iter(parts.into_iter().map(|part| part.0))));
        let (mut neighbours, parts) = (vec![0; offsets[order] as usize], map_parts(order, &|rows| rows));
        let lists = split_at_ends(&mut neighbours, parts.iter().map(|rows| offsets[rows.end] as usize));
        lists.into_par_iter().zip(parts).for_each(|(list, rows)| {
            let others = rows.flat_map(|i| row(i).iter().filter(move |&&j| j as usize != i));
            others.fold(0, |place, &other| {
                list[place] = other;
                place + 1
            });
        });
        Some(Self { offsets, neighbours })
    }

    fn with_transpose(order: usize, row: Rows) -> Self {
        let for_entries = |visit: &(dyn Fn(u32, usize) + Sync)| {
            map_parts(order, &|rows| {
                rows.for_each(|i| row(i).iter().for_each(|&j| visit(i as u32, j as usize)))
            });
        };
        let counts = shared_zeros(order);
        for_entries(&|_, j| _ = counts[j].fetch_add(1, Relaxed));
        let starts = running_sums(counts.iter().map(|count| count.load(Relaxed)));
        // The threads fill each column in any order, and it is sorted afterwards.
        let columns = shared_zeros(starts[order] as usize);
        for_entries(&|i, j| {
            columns[(starts[j] + counts[j].fetch_sub(1, Relaxed) - 1) as usize].store(i, Relaxed)
        });
        Self::from_lists(order, &|i, list| {
            list.extend(columns[starts[i] as usize..starts[i + 1] as usize].iter().map(|j| j.load(Relaxed)));
            list.extend(row(i));
        })
    }

    /// `list` adds the neighbours of a vertex in any order. Repeats and loops are dropped.
    pub(crate) fn from_lists(order: usize, list: &(dyn Fn(usize, &mut Vec<u32>) + Sync)) -> Self {
        let part = |vertices: Range<usize>| {
            let (mut part, mut around) = (Self::with_capacity(vertices.len(), 0), Vec::new());
            for vertex in vertices {
                list(vertex, &mut around);
                around.sort_unstable();
                around.dedup();
                part.neighbours.extend(around.drain(..).filter(|&other| other as usize != vertex));
                part.end_vertex();
            }
            part
        };
        Self::join(map_parts(order, &part))
    }

    /// Puts the adjacency lists of these parts one after another.
    pub(crate) fn join(mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let starts = running_sums(parts.iter().map(|part| part.neighbours.len() as u32));
        let shift = |(index, mut part): (usize, Self)| {
            part.offsets.iter_mut().for_each(|offset| *offset += starts[index]);
            part.offsets.drain(..index.min(1));
            (part.offsets, part.neighbours)
        };
        let shifted: Vec<_> = parts.into_par_iter().enumerate().map(shift).collect();
        let (offsets, neighbours) = shifted.into_iter().unzip();
        Self { offsets: concatenate(offsets), neighbours: concatenate(neighbours) }
    }

    /// No vertices yet, but room for so many.
    pub fn with_capacity(vertices: usize, neighbours: usize) -> Self {
        let mut offsets = Vec::with_capacity(vertices + 1);
        offsets.push(0);
        Self { offsets, neighbours: Vec::with_capacity(neighbours) }
    }

    /// Adds a vertex, whose neighbours are those pushed since the last one.
    pub fn end_vertex(&mut self) {
        self.offsets.push(self.neighbours.len() as u32);
    }

    /// The number of vertices.
    #[expect(clippy::len_without_is_empty, reason = "no algorithm treats an empty graph apart")]
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    pub(crate) fn edges(&self, vertex: usize) -> Range<usize> {
        self.offsets[vertex] as usize..self.offsets[vertex + 1] as usize
    }

    /// The neighbours of a vertex.
    #[inline]
    pub fn around(&self, vertex: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.neighbours[self.edges(vertex)].iter().map(|&other| other as usize)
    }

    /// The same as a list.
    #[inline]
    pub(crate) fn list(&self, vertex: usize) -> &[u32] {
        &self.neighbours[self.edges(vertex)]
    }

    /// A vertex with more neighbours than this is a hub.
    pub(crate) fn hub_degree(&self) -> usize {
        (20 * (1 + self.neighbours.len() / self.len().max(1))).min(10 * self.len().isqrt())
    }

    /// Whether two vertices are neighbours, and have the same other neighbours.
    #[inline]
    pub(crate) fn are_twins(&self, first: u32, second: u32) -> bool {
        let (low, high) = (first.min(second), first.max(second));
        let (own, other) = (self.list(low as usize), self.list(high as usize));
        if own.len() != other.len() || own.first().min(Some(&low)) != other.first() {
            return false;
        }
        let (Ok(end), Ok(start)) = (own.binary_search(&high), other.binary_search(&low)) else {
            return false;
        };
        start <= end
            && own[..start] == other[..start]
            && own[start..end] == other[start + 1..=end]
            && own[end + 1..] == other[end + 1..]
    }

    /// The graph on these vertices, which rise.
    pub(crate) fn induced(&self, vertices: &[u32]) -> Self {
        let places = places_among(self.len(), vertices);
        Self::join(map_parts(vertices.len(), &|part| self.restricted(&vertices[part], &places)))
    }

    /// The lists of these vertices, with each neighbour renamed by `places`, and dropped where that has `NONE`.
    pub(crate) fn restricted(&self, vertices: &[u32], places: &[u32]) -> Self {
        let most: usize = vertices.iter().map(|&vertex| self.edges(vertex as usize).len()).sum();
        let (mut offsets, mut neighbours, mut end) = (vec![0; vertices.len() + 1], vec![0; most], 0);
        for (&vertex, offset) in vertices.iter().zip(&mut offsets[1..]) {
            for other in self.around(vertex as usize) {
                neighbours[end] = places[other];
                end += usize::from(places[other] != NONE);
            }
            *offset = end as u32;
        }
        neighbours.truncate(end);
        Self { offsets, neighbours }
    }
}

/// Numbers that several threads may write.
fn shared_zeros(len: usize) -> Vec<AtomicU32> {
    tabulate(len, |_| 0_u32).into_iter().map(AtomicU32::new).collect()
}

/// Zero, then the sum up to and including each count.
pub(crate) fn running_sums(counts: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let mut sum = 0;
    let sums = counts.into_iter().map(|count| {
        sum += count;
        sum
    });
    std::iter::once(0).chain(sums).collect()
}

/// The position of each value in a permutation.
pub fn inverse(permutation: &[u32]) -> Vec<u32> {
    let positions = shared_zeros(permutation.len());
    map_parts(permutation.len(), &|part| {
        part.for_each(|position| positions[permutation[position] as usize].store(position as u32, Relaxed));
    });
    positions.into_iter().map(AtomicU32::into_inner).collect()
}

/// The root of `node`'s set in a union-find forest, with path halving.
pub(crate) fn representative(sets: &mut [u32], mut node: u32) -> u32 {
    while sets[node as usize] != node {
        sets[node as usize] = sets[sets[node as usize] as usize];
        node = sets[node as usize];
    }
    node
}

/// Whether a row of so many entries, among so many columns, is set aside by the orderings.
pub fn is_dense(entries: usize, columns: usize) -> bool {
    entries > 10 * columns.isqrt()
}
