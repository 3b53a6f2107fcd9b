//! Fill-reducing orderings. Each lists the vertices in the order of their elimination.

mod coarsen;
mod cut;
mod dissection;
mod leaf;
mod random;
mod separator;

use cudirect_faer::Pattern;

use crate::elimination::Elimination;
use crate::graph::Graph;
use crate::supernodes::{LEVEL_COST, Supernodes};
use crate::{Error, Result};

/// Up to this order, a search for separators takes longer than it can save.
pub const SMALL: usize = 1024;

/// Makes the elimination of an order, which pivoting may rearrange first.
pub type Eliminate<'a> = &'a (dyn Fn(Vec<u32>) -> Elimination + Sync);

/// Multilevel nested dissection, on rayon's threads.
pub fn nested_dissection(graph: &Graph) -> Result<Vec<u32>> {
    let _span = tracing::debug_span!("nested dissection").entered();
    dissection::order(graph)
}

/// Approximate minimum degree.
pub fn minimum_degree(graph: &Graph) -> Result<Vec<u32>> {
    cudirect_faer::minimum_degree(Pattern { offsets: &graph.offsets, indices: &graph.neighbours })
        .map_err(|_| Error::OutOfMemory)
}

/// Nested dissection, or minimum degree where that fills less. A solve waits once for each level of the tree, so if
/// minimum degree's is more than twice as deep, it must also save more entries than the added levels cost.
pub fn best_elimination(graph: &Graph, eliminate: Eliminate) -> Result<Elimination> {
    let by = |ordering: fn(&Graph) -> Result<Vec<u32>>| ordering(graph).map(eliminate);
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

/// For a processor, which needs no shallow tree and factors slowly: minimum degree, unless its factorisation would
/// take so long that a search for separators can repay its time.
pub fn thrifty_elimination(graph: &Graph, eliminate: Eliminate) -> Result<Elimination> {
    // The time of nested dissection for each vertex and edge, in operations of a factorisation.
    const SEARCH_FLOPS: f64 = 50_000.0;
    let by_degree = eliminate(minimum_degree(graph)?);
    if graph.len() <= SMALL
        || by_degree.flops() < SEARCH_FLOPS * (graph.len() + graph.neighbours.len() / 2) as f64
    {
        return Ok(by_degree);
    }
    let dissected = eliminate(nested_dissection(graph)?);
    Ok(if by_degree.entries() < dissected.entries() { by_degree } else { dissected })
}
