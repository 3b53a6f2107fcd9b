//! The pattern of a symmetric matrix as an undirected graph.

/// Stands for no vertex, row or front.
pub const NONE: u32 = u32::MAX;

/// Each edge is listed at both its ends, and no vertex is its own neighbour.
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
        let order = offsets.len() - 1;
        let half = |i: usize| {
            let row = &indices[offsets[i] as usize..offsets[i + 1] as usize];
            let (left, right) = row.split_at(row.partition_point(|&j| (j as usize) < i + usize::from(upper)));
            if upper { right } else { left }
        };
        let mut degrees = vec![0; order];
        for i in 0..order {
            degrees[i] += half(i).len() as u32;
            half(i).iter().for_each(|&j| degrees[j as usize] += 1);
        }
        let offsets = running_sums(degrees);
        let (mut ends, mut neighbours) = (offsets.clone(), vec![0; offsets[order] as usize]);
        for i in 0..order {
            for &j in half(i) {
                for (from, to) in [(i, j), (j as usize, i as u32)] {
                    neighbours[ends[from] as usize] = to;
                    ends[from] += 1;
                }
            }
        }
        Self { offsets, neighbours }
    }

    /// From edges in any order, which are gone through twice. Repeats and loops are dropped.
    pub(crate) fn from_edges(order: usize, edges: impl Iterator<Item = (u32, u32)> + Clone) -> Self {
        let edges = edges.filter(|(i, j)| i != j);
        let mut degrees = vec![0; order];
        edges.clone().for_each(|(i, j)| [i, j].into_iter().for_each(|end| degrees[end as usize] += 1));
        let offsets = running_sums(degrees);
        let (mut ends, mut repeated) = (offsets.clone(), vec![0; offsets[order] as usize]);
        edges.for_each(|(i, j)| {
            for (from, to) in [(i, j), (j, i)] {
                repeated[ends[from as usize] as usize] = to;
                ends[from as usize] += 1;
            }
        });
        let mut graph = Self::with_capacity(order, repeated.len() / 2);
        for ends in offsets.windows(2) {
            let around = &mut repeated[ends[0] as usize..ends[1] as usize];
            around.sort_unstable();
            graph.neighbours.extend(around.chunk_by(u32::eq).map(|same| same[0]));
            graph.end_vertex();
        }
        graph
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
    pub(crate) fn edges(&self, vertex: usize) -> std::ops::Range<usize> {
        self.offsets[vertex] as usize..self.offsets[vertex + 1] as usize
    }

    /// The neighbours of a vertex.
    #[inline]
    pub fn around(&self, vertex: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.neighbours[self.edges(vertex)].iter().map(|&other| other as usize)
    }

    /// The graph on these vertices, numbered as they are listed.
    pub(crate) fn induced(&self, vertices: &[u32]) -> Self {
        let mut local = vec![NONE; self.len()];
        vertices.iter().zip(0..).for_each(|(&vertex, index)| local[vertex as usize] = index);
        let edges = vertices.iter().map(|&vertex| self.edges(vertex as usize).len()).sum();
        let mut part = Self::with_capacity(vertices.len(), edges);
        for &vertex in vertices {
            let kept = self.around(vertex as usize).map(|other| local[other]).filter(|&other| other != NONE);
            part.neighbours.extend(kept);
            part.end_vertex();
        }
        part
    }
}

/// Zero, then the sum up to and including each count.
pub(crate) fn running_sums(counts: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let sums = counts.into_iter().scan(0, |sum, count| {
        *sum += count;
        Some(*sum)
    });
    std::iter::once(0).chain(sums).collect()
}

/// The position of each value in a permutation.
pub fn inverse(permutation: &[u32]) -> Vec<u32> {
    let mut positions = vec![0; permutation.len()];
    permutation.iter().zip(0..).for_each(|(&value, position)| positions[value as usize] = position);
    positions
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
