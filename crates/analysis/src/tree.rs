//! The assembly tree: each supernode's dense front, and how its rows map into its parent's.

use std::ops::Range;

use crate::elimination::Elimination;
use crate::graph::{Graph, NONE, inverse};
use crate::supernodes::{Supernodes, children};
use crate::{Error, MOST_ROWS, Result};

/// A frontal matrix, whose first `width` rows and columns are eliminated. Those columns are its panel. Their Schur
/// complement is its update (or contribution block), which is added into its parent.
#[derive(Clone, Copy)]
pub struct Front {
    /// Its first column.
    pub first: u32,
    /// The number of its pivots.
    pub width: u32,
    /// Its order.
    pub height: u32,
    /// Where the rows of its update start in [`Tree::rows`].
    pub rows: u32,
    /// `NONE` for a root.
    pub parent: u32,
    /// The length of the longest way down to a leaf.
    pub level: u32,
}

impl Front {
    /// The order of its update.
    pub fn below(&self) -> u32 {
        self.height - self.width
    }

    /// The places of those rows in [`Tree::rows`].
    pub fn update_rows(&self) -> Range<usize> {
        self.rows as usize..(self.rows + self.below()) as usize
    }
}

/// The assembly tree.
pub struct Tree {
    /// In postorder.
    pub fronts: Vec<Front>,
    /// The vertex of each column.
    pub permutation: Vec<u32>,
    /// The rows of each update, in increasing order.
    pub rows: Vec<u32>,
    /// Where each front starts in `children`, and the end.
    pub child_offsets: Vec<u32>,
    /// The children of each front.
    pub children: Vec<u32>,
    /// For row `r` of a front, entry `first + rows + r` is where it starts in `sources`.
    pub source_offsets: Vec<u32>,
    /// The extend-add as a gather: for each row of each front, the places in `rows` of the children's rows that are
    /// added to it, in increasing order.
    pub sources: Vec<u32>,
}

impl Tree {
    /// The highest levels become one front, as far as they have at most `top` columns.
    pub fn new(graph: &Graph, elimination: &Elimination, top: usize) -> Result<Self> {
        Self::of(graph, Supernodes::new(elimination, top))
    }

    /// For a processor, which gains nothing from a shallow tree, and so stores fewer zeros.
    pub fn sequential(graph: &Graph, elimination: &Elimination) -> Result<Self> {
        Self::of(graph, Supernodes::sequential(elimination))
    }

    fn of(graph: &Graph, supernodes: Supernodes) -> Result<Self> {
        let _span = tracing::debug_span!("assembly tree").entered();
        let (levels, Supernodes { permutation, firsts, parents }) = (supernodes.levels(), supernodes);
        let (columns, (child_offsets, children)) = (inverse(&permutation), children(&parents));
        let mut tree = Self {
            fronts: Vec::with_capacity(parents.len()),
            permutation,
            rows: Vec::new(),
            child_offsets,
            children,
            source_offsets: vec![0],
            sources: Vec::new(),
        };
        let (mut seen_by, mut places) = (vec![NONE; columns.len()], vec![0; columns.len()]);
        for (index, (&parent, &level)) in parents.iter().zip(&levels).enumerate() {
            let (first, end) = (firsts[index], firsts[index + 1]);
            let own = tree.permutation[first as usize..end as usize].iter();
            let own = own.flat_map(|&vertex| graph.around(vertex as usize)).map(|other| columns[other]);
            let mut rows: Vec<u32> = (own.chain(tree.inherited(index).map(|place| tree.rows[place])))
                .filter(|&row| row >= end && std::mem::replace(&mut seen_by[row as usize], first) != first)
                .collect();
            rows.sort_unstable();
            let total = 2 * columns.len() + tree.rows.len() + rows.len();
            if total > MOST_ROWS {
                return Err(Error::TooManyRows(total));
            }

            let (width, height) = (end - first, end - first + rows.len() as u32);
            (first..end)
                .chain(rows.iter().copied())
                .zip(0..)
                .for_each(|(row, place)| places[row as usize] = place);
            tree.add_sources(index, height as usize, &places);
            tree.fronts.push(Front { first, width, height, rows: tree.rows.len() as u32, parent, level });
            tree.rows.extend(rows);
        }
        Ok(tree)
    }

    /// The children of a front, in increasing order.
    pub fn children_of(&self, front: usize) -> impl Iterator<Item = usize> + Clone {
        let range = self.child_offsets[front] as usize..self.child_offsets[front + 1] as usize;
        self.children[range].iter().map(|&child| child as usize)
    }

    /// The height of the tree.
    pub fn levels(&self) -> usize {
        self.fronts.iter().map(|front| front.level as usize + 1).max().unwrap_or(0)
    }

    /// The places in `rows` of the updates of a front's children.
    fn inherited(&self, front: usize) -> impl Iterator<Item = usize> {
        self.children_of(front).flat_map(|child| self.fronts[child].update_rows())
    }

    /// `places` gives the row of the front for each of its rows in the matrix.
    fn add_sources(&mut self, front: usize, height: usize, places: &[u32]) {
        let Self { fronts, rows, child_offsets, children, source_offsets, sources, .. } = self;
        let children = &children[child_offsets[front] as usize..child_offsets[front + 1] as usize];
        let inherited = children.iter().flat_map(|&child| fronts[child as usize].update_rows());
        // A counting sort: each row's second offset moves from its start to its end as the row fills.
        let first = source_offsets.len();
        source_offsets.resize(first + height, 0);
        let ends = &mut source_offsets[first..];
        inherited.clone().for_each(|source| ends[places[rows[source] as usize] as usize] += 1);
        let len =
            ends.iter_mut().fold(sources.len() as u32, |start, end| start + std::mem::replace(end, start));
        sources.resize(len as usize, 0);
        inherited.for_each(|source| {
            let end = &mut ends[places[rows[source] as usize] as usize];
            sources[*end as usize] = source as u32;
            *end += 1;
        });
    }
}
