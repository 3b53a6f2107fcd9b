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
use supernodes::{LEVEL_COST, Supernodes};

/// Up to this order, a search for separators takes longer than it can save.
pub(crate) const SMALL: usize = 1024;

/// Nested dissection, or minimum degree where that fills less. If its tree is much deeper, it must
/// also save more than the added levels cost.
pub(crate) fn best_elimination(graph: &Graph) -> Result<Elimination> {
    let by = |ordering: fn(&Graph) -> Result<Vec<u32>>| {
        ordering(graph).map(|order| Elimination::new(graph, &order))
    };
    if graph.len() <= SMALL {
        return by(minimum_degree);
    }
    let (dissected, by_degree) = rayon::join(|| by(nested_dissection), || by(minimum_degree));
    let (dissected, by_degree) = (dissected?, by_degree?);
    let levels =
        |elimination| u64::from(Supernodes::new(elimination, 0).levels().into_iter().max().unwrap_or(0)) + 1;
    let added_levels = || levels(&by_degree).saturating_sub(2 * levels(&dissected));
    let saved = dissected.entries().saturating_sub(by_degree.entries());
    Ok(if saved > 0 && saved > LEVEL_COST * added_levels() { by_degree } else { dissected })
}

/// The highest levels become one front, as far as they have at most `top` columns.
pub(crate) fn assembly_tree(graph: &Graph, elimination: &Elimination, top: usize) -> Result<Tree> {
    let _span = tracing::debug_span!("assembly tree").entered();
    Tree::new(graph, Supernodes::new(elimination, top))
}
