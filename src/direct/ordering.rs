//! Orders a graph for elimination, and remembers the result for the next method that asks.

use std::sync::Arc;

use cudirect_analysis::{Eliminate, Elimination, Graph, Pivoting, Tree};
use parking_lot::Mutex;

use crate::csr::host::validate;
use crate::error::{Error, Result};

/// The order in which `Cholesky`, `LDLT` and `LU` eliminate the unknowns. It decides the size of the factor.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ordering {
    /// Nested dissection, or minimum degree where that fills less and leaves enough parallelism.
    /// Up to 1,024 rows it is always minimum degree. On the CPU, `LDLT` and `LU` also take that
    /// unless factoring would outlast the search for separators.
    #[default]
    Auto,
    /// Multilevel nested dissection, on rayon's threads.
    NestedDissection,
    /// Approximate minimum degree: quick to find, but with more fill on large meshes.
    MinimumDegree,
    /// Your own: the unknown to eliminate first, then the second, and so on.
    /// It may be rearranged in ways that add no fill, and where a pivot would be too small.
    Given(Vec<usize>),
}

/// An elimination, with the last assembly tree that was made of it.
pub(super) struct Ordered {
    pub(super) elimination: Elimination,
    tree: Mutex<Option<(Option<usize>, Arc<Tree>)>>,
}

impl Ordered {
    pub(super) fn new(elimination: Elimination) -> Arc<Self> {
        Arc::new(Self { elimination, tree: Mutex::default() })
    }

    /// For a GPU, the highest levels become one front, as far as they have at most `top` columns. `None` is for the CPU.
    pub(super) fn tree(&self, graph: &Graph, top: Option<usize>) -> Result<Arc<Tree>> {
        if let Some((_, tree)) = self.tree.lock().as_ref().filter(|known| known.0 == top) {
            return Ok(tree.clone());
        }
        let tree = top.map_or_else(
            || Tree::sequential(graph, &self.elimination),
            |top| Tree::new(graph, &self.elimination, top),
        );
        let tree = Arc::new(tree.map_err(Error::of_analysis)?);
        *self.tree.lock() = Some((top, tree.clone()));
        Ok(tree)
    }
}

/// An order with its graph's number of edges. That tells the graph of the lower triangle from that of the whole pattern,
/// which includes it.
type Known = (usize, Arc<Ordered>);

/// Orders the graphs of one pattern. Clones share what they have found.
#[derive(Clone, Default)]
pub(super) struct Orderer {
    known: Arc<Mutex<Option<Known>>>,
}

impl Orderer {
    /// For the graph of the pattern as it is given.
    pub(super) fn order(&self, graph: &Graph, request: Request) -> Result<Arc<Ordered>> {
        let edges = graph.neighbours.len();
        if let Some((_, ordered)) = self.known.lock().as_ref().filter(|known| known.0 == edges) {
            return Ok(ordered.clone());
        }
        let ordered = Ordered::new(request.eliminate(graph, &|order| Elimination::new(graph, &order))?);
        *self.known.lock() = Some((edges, ordered.clone()));
        Ok(ordered)
    }

    /// For the graph that `pivoting` has made of the pattern.
    pub(super) fn order_with(
        &self,
        pivoting: &Pivoting,
        graph: &Graph,
        request: Request,
    ) -> Result<Arc<Ordered>> {
        let ordered = if pivoting.has_pairs() && !matches!(request.ordering, Ordering::Given(_)) {
            let (merged, members) = pivoting.merge_pairs(graph);
            let expand =
                |order: Vec<u32>| Vec::from_iter(order.into_iter().map(|vertex| members[vertex as usize]));
            request.eliminate(&merged, &|order| pivoting.eliminate(graph, &expand(order)))
        } else if pivoting.has_pairs() || pivoting.has_constraints() || pivoting.permutes_rows() {
            request.eliminate(graph, &|order| pivoting.eliminate(graph, &order))
        } else {
            return self.order(graph, request);
        };
        ordered.map(Ordered::new)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub(super) ordering: &'a Ordering,
    /// Whether `Auto` weighs the time of the ordering against that of the factorisation.
    pub(super) is_thrifty: bool,
}

impl Request<'_> {
    fn eliminate(self, graph: &Graph, by: Eliminate) -> Result<Elimination> {
        let _span = tracing::debug_span!("order").entered();
        let elimination = match self.ordering {
            Ordering::Auto if self.is_thrifty => cudirect_analysis::thrifty_elimination(graph, by),
            Ordering::Auto => cudirect_analysis::best_elimination(graph, by),
            Ordering::NestedDissection => cudirect_analysis::nested_dissection(graph).map(by),
            Ordering::MinimumDegree => cudirect_analysis::minimum_degree(graph).map(by),
            Ordering::Given(rows) => Ok(by(validate::permutation(graph.len(), rows)?)),
        };
        elimination.map_err(Error::of_analysis)
    }
}
