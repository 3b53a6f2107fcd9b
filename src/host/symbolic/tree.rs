//! The assembly tree: each supernode's dense front, and how its rows map into its parent's.

use std::ops::Range;

use super::supernodes::{Supernodes, children};
use crate::error::{Result, check_index};
use crate::host::graph::{Graph, NONE, inverse};

/// A dense matrix whose first `width` rows and columns are eliminated. They form its panel; what
/// is left is its update, which goes to its parent.
#[derive(Clone, Copy)]
pub(crate) struct Front {
    /// Its first column.
    pub(crate) first: u32,
    pub(crate) width: u32,
    pub(crate) height: u32,
    /// Where the rows of its update start in [`Tree::rows`].
    pub(crate) rows: u32,
    pub(crate) parent: u32,
    /// The length of the longest way down to a leaf.
    pub(crate) level: u32,
    /// Where its panel starts in the factor, and the distance between the panel's columns.
    pub(crate) panel: u64,
    pub(crate) leading: u32,
}

impl Front {
    pub(crate) fn below(&self) -> u32 {
        self.height - self.width
    }

    pub(crate) fn update_rows(&self) -> Range<usize> {
        self.rows as usize..(self.rows + self.below()) as usize
    }
}

pub(crate) struct Tree {
    /// In postorder.
    pub(crate) fronts: Vec<Front>,
    /// The vertex of each column.
    pub(crate) vertices: Vec<u32>,
    /// The rows of each update, rising.
    pub(crate) rows: Vec<u32>,
    pub(crate) child_offsets: Vec<u32>,
    pub(crate) children: Vec<u32>,
    /// For row `r` of a front, entry `first + rows + r` is where its sources start.
    pub(crate) source_offsets: Vec<u32>,
    /// The places in `rows` of the children's rows that add to a row of a front, rising.
    pub(crate) sources: Vec<u32>,
    /// The numbers that all panels take.
    pub(crate) factor_len: u64,
}

impl Tree {
    pub(super) fn new(graph: &Graph, supernodes: Supernodes) -> Result<Self> {
        let (levels, Supernodes { vertices, firsts, parents }) = (supernodes.levels(), supernodes);
        let (columns, (child_offsets, children)) = (inverse(&vertices), children(&parents));
        let mut tree = Self {
            fronts: Vec::with_capacity(parents.len()),
            vertices,
            rows: Vec::new(),
            child_offsets,
            children,
            source_offsets: vec![0],
            sources: Vec::new(),
            factor_len: 0,
        };
        let (mut seen_by, mut places) = (vec![NONE; columns.len()], vec![0; columns.len()]);
        for (index, (&parent, &level)) in parents.iter().zip(&levels).enumerate() {
            let (first, end) = (firsts[index], firsts[index + 1]);
            let own = tree.vertices[first as usize..end as usize].iter();
            let own = own.flat_map(|&vertex| graph.around(vertex as usize)).map(|other| columns[other]);
            let mut rows: Vec<u32> = (own.chain(tree.inherited(index).map(|place| tree.rows[place])))
                .filter(|&row| row >= end && std::mem::replace(&mut seen_by[row as usize], first) != first)
                .collect();
            rows.sort_unstable();
            let total = 2 * columns.len() + tree.rows.len() + rows.len();
            check_index("the number of rows in all fronts", total as u128)?;

            let (width, height) = (end - first, end - first + rows.len() as u32);
            (first..end)
                .chain(rows.iter().copied())
                .zip(0..)
                .for_each(|(row, place)| places[row as usize] = place);
            tree.add_sources(index, height as usize, &places);
            // Long columns start on a cache line.
            let alignment = if height >= 512 {
                16
            } else if height >= 128 {
                4
            } else {
                1
            };
            let (panel, leading) =
                (tree.factor_len.next_multiple_of(alignment.into()), height.next_multiple_of(alignment));
            tree.factor_len = panel + u64::from(leading) * u64::from(width);
            tree.fronts.push(Front {
                first,
                width,
                height,
                rows: tree.rows.len() as u32,
                parent,
                level,
                panel,
                leading,
            });
            tree.rows.extend(rows);
        }
        Ok(tree)
    }

    pub(crate) fn children_of(&self, front: usize) -> impl Iterator<Item = usize> + Clone {
        let range = self.child_offsets[front] as usize..self.child_offsets[front + 1] as usize;
        self.children[range].iter().map(|&child| child as usize)
    }

    pub(crate) fn levels(&self) -> usize {
        self.fronts.iter().map(|front| front.level as usize + 1).max().unwrap_or(0)
    }

    /// The places in `rows` of the updates of a front's children.
    fn inherited(&self, front: usize) -> impl Iterator<Item = usize> {
        self.children_of(front).flat_map(|child| self.fronts[child].update_rows())
    }

    /// `places` gives the row of the front for each of its rows in the matrix.
    fn add_sources(&mut self, front: usize, height: usize, places: &[u32]) {
        let mut pairs: Vec<(u32, u32)> =
            self.inherited(front).map(|source| (places[self.rows[source] as usize], source as u32)).collect();
        pairs.sort();
        let mut pairs = pairs.into_iter().peekable();
        for row in 0..height as u32 {
            while let Some((_, source)) = pairs.next_if(|&(to, _)| to == row) {
                self.sources.push(source);
            }
            self.source_offsets.push(self.sources.len() as u32);
        }
    }
}
