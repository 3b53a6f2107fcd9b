//! Fill-reducing orderings. Each lists the vertices in the order of their elimination.

mod coarsen;
mod cut;
mod dissection;
mod hierarchy;
mod leaf;
mod matching;
mod queue;
mod random;
mod reduce;
mod separator;

use cudirect_faer::Pattern;
use dissection::Dissection;
use reduce::{Peeling, Reduced};

use crate::elimination::Elimination;
use crate::graph::Graph;
use crate::parallel::in_pool;
use crate::supernodes::{LEVEL_COST, Supernodes};
use crate::{Error, Result};

/// Up to this order, a search for separators takes longer than it can save.
pub const SMALL: usize = 1024;

/// Makes the elimination of an order, which pivoting may rearrange first.
pub type Eliminate<'a> = &'a (dyn Fn(Vec<u32>) -> Elimination + Sync);

/// Multilevel nested dissection, on rayon's threads.
pub fn nested_dissection(graph: &Graph) -> Result<Vec<u32>> {
    let _span = tracing::debug_span!("nested dissection").entered();
    in_pool(|| {
        let reduced = Reduced::new(graph, Peeling::Shallow);
        Ok(reduced.expand(Dissection::new(&reduced).order()?))
    })
}

/// Approximate minimum degree.
pub fn minimum_degree(graph: &Graph) -> Result<Vec<u32>> {
    if graph.len() <= SMALL {
        return approximate_minimum_degree(graph);
    }
    let reduced = Reduced::new(graph, Peeling::LeavesFirst);
    Ok(reduced.expand(approximate_minimum_degree(&reduced.core)?))
}

fn approximate_minimum_degree(graph: &Graph) -> Result<Vec<u32>> {
    cudirect_faer::minimum_degree(Pattern { offsets: &graph.offsets, indices: &graph.neighbours })
        .map_err(|_| Error::OutOfMemory)
}

/// Nested dissection, or minimum degree where that fills less. A solve waits once for each level of the tree, so if
/// minimum degree's is more than twice as deep, it must also save more entries than the added levels cost.
pub fn best_elimination(graph: &Graph, eliminate: Eliminate) -> Result<Elimination> {
    if graph.len() <= SMALL {
        return minimum_degree(graph).map(eliminate);
    }
    in_pool(|| best_of_both(graph, eliminate))
}

fn best_of_both(graph: &Graph, eliminate: Eliminate) -> Result<Elimination> {
    // On a mesh with more edges than this, minimum degree fills more, and its one thread would finish last.
    const QUICK_EDGES: usize = 50_000;
    let reduced = Reduced::new(graph, Peeling::Shallow);
    let (dissection, core) = (Dissection::new(&reduced), &*reduced.core);
    let whole = |order: Vec<u32>| eliminate(reduced.expand(order));
    if core.neighbours.len() > 2 * QUICK_EDGES && dissection.hierarchy.is_like_a_mesh() {
        return dissection.order().map(whole);
    }
    // What was peeled fills alike in both, so a small core can decide alone.
    let is_small = reduced.weights.iter().sum::<u32>() as usize <= graph.len() / 4;
    let candidate = |order: Vec<u32>| if is_small { Elimination::new(core, &order) } else { whole(order) };
    let (dissected, by_degree) =
        rayon::join(|| dissection.order().map(candidate), || approximate_minimum_degree(core).map(candidate));
    let (dissected, by_degree) = (dissected?, by_degree?);
    // The levels of a core merge less readily once all else hangs on them.
    let top = if is_small { 0 } else { SMALL / 2 };
    let levels = |elimination| {
        u64::from(Supernodes::new(elimination, top).levels().into_iter().max().unwrap_or(0)) + 1
    };
    let added_levels = || levels(&by_degree).saturating_sub(2 * levels(&dissected));
    let saved = dissected.entries().saturating_sub(by_degree.entries());
    let best = if saved > 0 && saved > LEVEL_COST * added_levels() { by_degree } else { dissected };
    Ok(if is_small { whole(best.permutation) } else { best })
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
