//! Symbolic analysis of a symmetric pattern: the order, the fronts and the schedules. None of it
//! depends on what is done to a front, so any factorisation without pivoting between fronts fits.

pub(crate) mod batches;
mod elimination;
mod supernodes;
pub(crate) mod sweeps;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use elimination::Elimination;
pub(crate) use tree::{Front, Tree};

use super::graph::Graph;
use super::ordering::{minimum_degree, nested_dissection};
use crate::error::Result;
use supernodes::Supernodes;

/// Up to this order, a search for separators takes longer than it can save.
pub(crate) const SMALL: usize = 1024;

/// Nested dissection, or minimum degree where that fills less without a much deeper tree.
pub(crate) fn best_elimination(graph: &Graph) -> Result<Elimination> {
    let by_degree = || minimum_degree(graph).map(|order| Elimination::new(graph, &order));
    if graph.len() <= SMALL {
        return by_degree();
    }
    let (dissected, by_degree) =
        rayon::join(|| Elimination::new(graph, &nested_dissection(graph)), by_degree);
    let levels = |elimination| Supernodes::new(elimination, 0).levels().into_iter().max().unwrap_or(0) + 1;
    let by_degree = by_degree?;
    let better = by_degree.entries() < dissected.entries() && levels(&by_degree) <= 2 * levels(&dissected);
    Ok(if better { by_degree } else { dissected })
}

/// The highest levels become one front, as far as they have at most `top` columns.
pub(crate) fn assembly_tree(graph: &Graph, elimination: &Elimination, top: usize) -> Result<Tree> {
    let _span = tracing::debug_span!("assembly tree").entered();
    Tree::new(graph, Supernodes::new(elimination, top))
}
