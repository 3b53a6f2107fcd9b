//! The assembly tree: each supernode's dense front, and how its rows map into its parent's.

use std::ops::Range;

use crate::Result;
use crate::elimination::Elimination;
use crate::graph::Graph;
use crate::parallel::in_pool;
use crate::supernodes::{Supernodes, children};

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
        let _span = tracing::debug_span!("assembly tree").entered();
        in_pool(|| Self::of(graph, Supernodes::new(elimination, top)))
    }

    /// For a processor, which gains nothing from a shallow tree, and so stores fewer zeros.
    pub fn sequential(graph: &Graph, elimination: &Elimination) -> Result<Self> {
        let _span = tracing::debug_span!("assembly tree").entered();
        in_pool(|| Self::of(graph, Supernodes::sequential(elimination)))
    }

    /// For the members of a batch, which store the fewest zeros.
    pub fn lean(graph: &Graph, elimination: &Elimination) -> Result<Self> {
        in_pool(|| Self::of(graph, Supernodes::lean(elimination)))
    }

    fn of(graph: &Graph, supernodes: Supernodes) -> Result<Self> {
        let (levels, Supernodes { permutation, inherits, firsts, parents }) =
            (supernodes.levels(), supernodes);
        let (child_offsets, children) = children(&parents);
        let front = |index: usize| {
            let (first, width) = (firsts[index], firsts[index + 1] - firsts[index]);
            Front { first, width, height: width, rows: 0, parent: parents[index], level: levels[index] }
        };
        let mut tree = Self {
            fronts: (0..parents.len()).map(front).collect(),
            permutation,
            rows: Vec::new(),
            child_offsets,
            children,
            source_offsets: Vec::new(),
            sources: Vec::new(),
        };
        tree.find_rows(graph, &inherits)?;
        tree.find_sources();
        Ok(tree)
    }

    /// The children of a front, in increasing order.
    pub fn children_of(&self, front: usize) -> impl Iterator<Item = usize> + Clone {
        let range = self.child_offsets[front] as usize..self.child_offsets[front + 1] as usize;
        self.children[range].iter().map(|&child| child as usize)
    }

    /// The front that eliminates each column.
    pub fn front_of_column(&self) -> Vec<u32> {
        let mut owners = Vec::with_capacity(self.permutation.len());
        (0..)
            .zip(&self.fronts)
            .for_each(|(index, front)| owners.resize(owners.len() + front.width as usize, index));
        owners
    }

    /// The row of a front that this row of the matrix is, which it must have.
    #[inline]
    pub fn place_in(&self, front: &Front, row: u32) -> u32 {
        match row - front.first {
            own if own < front.width => own,
            _ => front.width + self.rows[front.update_rows()].partition_point(|&other| other < row) as u32,
        }
    }

    /// The height of the tree.
    pub fn levels(&self) -> usize {
        self.fronts.iter().map(|front| front.level as usize + 1).max().unwrap_or(0)
    }
}
