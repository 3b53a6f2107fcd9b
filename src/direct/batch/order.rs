//! The order of elimination that all members share, and its fronts.

use cudirect_analysis::{Pivoting, Tree, inverse};
use cudirect_faer::{Compressed, Pattern, TILE};

use super::sample::{Sample, at};
use crate::csr::host::{self, HostMatrix};
use crate::direct::options::Options;
use crate::direct::ordering::{Orderer, Ordering, Request};
use crate::error::{Error, Result};

/// Up to this order a member is one front, whose rows fit the registers of a warp.
pub(super) const TINY: usize = 32;
/// Up to this order, one front is a remedy for pivots that do not suit.
pub(super) const WIDEST: usize = 256;
/// What a level of the tree adds to the time of a solve, in entries of the factor.
const LEVEL_COST: u64 = 300;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strategy {
    Sparse,
    /// As `only_pairs` of `Pivoting::new`.
    Paired,
    /// Each member then chooses among all its pivots.
    OneFront,
}

/// Neighbouring pivots, among which each member chooses its own order.
pub(super) struct Supernode {
    pub(super) first: u32,
    pub(super) width: u32,
    /// The later rows that it updates, in increasing order.
    pub(super) rows: Vec<u32>,
}

pub(super) struct Order {
    /// The caller's row and column at each place in the order.
    pub(super) equations: Vec<u32>,
    pub(super) unknowns: Vec<u32>,
    /// The exponent that the scale of each place's column starts from.
    pub(super) exponents: Vec<i32>,
    pub(super) supernodes: Vec<Supernode>,
}

impl Order {
    /// `None` unless the operations and the entries of its factor are worth sharing.
    pub(super) fn new(
        options: &Options,
        places: &HostMatrix<u32>,
        (sample, symmetric): (&Sample, bool),
        strategy: Strategy,
        is_worth: &dyn Fn(f64, u64) -> bool,
    ) -> Result<Option<Self>> {
        // A zero that is stored on one side only must have a place in the factor too.
        let own = if symmetric { &host::with_mirrors(places)?.map(|both| both[0]) } else { places };
        let (order, offsets) = (own.rows(), own.proper_indptr());
        let pattern = Pattern { offsets: &offsets, indices: own.indices() };
        let (pivoting, exponents) = if options.method()?.properties().definite || options.signs.is_some() {
            (Pivoting::diagonal(order, symmetric), vec![0; order])
        } else {
            let values = &Vec::from_iter(own.data().iter().map(|&place| at(&sample.sizes, place)));
            let (pivoting, [_, columns]) = Pivoting::for_other_sizes(
                Compressed { pattern, values },
                symmetric,
                strategy == Strategy::Paired,
            );
            (pivoting, columns)
        };
        if strategy == Strategy::OneFront {
            let (all, only) = (
                Vec::from_iter(0..order as u32),
                Supernode { first: 0, width: order as u32, rows: Vec::new() },
            );
            return Ok(Some(Self {
                equations: all.clone(),
                unknowns: all,
                exponents,
                supernodes: vec![only],
            }));
        }
        let (graph, mut best) = (pivoting.graph(pattern), None::<(u64, Tree)>);
        let candidates = match &options.ordering {
            Ordering::Auto => vec![Ordering::NestedDissection, Ordering::MinimumDegree],
            asked => vec![asked.clone()],
        };
        for ordering in &candidates {
            let ordered =
                Orderer::default().order_with(&pivoting, &graph, Request { ordering, is_thrifty: false })?;
            if !is_worth(ordered.elimination.flops(), ordered.elimination.entries()) {
                break;
            }
            let tree = Tree::lean(&graph, &ordered.elimination).map_err(Error::of_analysis)?;
            let cost = ordered.elimination.entries() + LEVEL_COST * tree.levels() as u64;
            if best.as_ref().is_none_or(|best| cost < best.0) {
                best = Some((cost, tree));
            }
        }
        Ok(best.map(|(_, tree)| {
            let row = |&column: &u32| pivoting.rows().map_or(column, |rows| rows[column as usize]);
            Self {
                equations: tree.permutation.iter().map(row).collect(),
                exponents: tree.permutation.iter().map(|&column| exponents[column as usize]).collect(),
                supernodes: in_tiles(&tree),
                unknowns: tree.permutation,
            }
        }))
    }

    /// The matrix of places in this order.
    pub(super) fn permute(&self, places: &HostMatrix<u32>) -> HostMatrix<u32> {
        host::select(places, &self.equations, &inverse(&self.unknowns))
    }
}

/// One warp factors the pivots' block of a supernode, so wide fronts are cut. The tree keeps pairs inside its tiles.
fn in_tiles(tree: &Tree) -> Vec<Supernode> {
    let pieces = tree.fronts.iter().flat_map(|front| {
        let end = front.first + front.width;
        (front.first..end).step_by(TILE).map(move |first| {
            let width = (end - first).min(TILE as u32);
            let rows = (first + width..end).chain(tree.rows[front.update_rows()].iter().copied());
            Supernode { first, width, rows: rows.collect() }
        })
    });
    pieces.collect()
}
