//! The analysis of a multifrontal method: the ordering, and the plan that a device needs for it.

use std::sync::Arc;

use cudirect_analysis::{Elimination, Graph};
use cudirect_faer::{CholeskyAnalysis, Pattern};

use super::engine::Engine;
use super::host_engine;
use super::multifrontal::{Cholesky, Multifrontal, Plan};
use super::options::{Options, Ordering};
use super::system::{System, check_triangle};
use crate::csr::host::validate;
use crate::csr::{CsrMatrix, Triangle};
use crate::error::{Error, Result};
use crate::real::Real;

/// What a refusal for want of memory names.
pub(super) const FACTOR_MEMORY: &str = "the Cholesky factor and its workspace";

/// Both backends factor the lower triangle, in the same order of elimination. Clones share the plan.
#[derive(Clone)]
pub(super) struct Symbolic {
    plan: DevicePlan,
    /// Whether the factor is in f32.
    single: bool,
    pub(super) factor_nnz: u64,
    pub(super) flops: f64,
    pub(super) factor_bytes: u128,
    /// All that the engine allocates, the factor included.
    engine_bytes: u128,
    /// The copy of the matrix and the vectors around the engine.
    other_bytes: u128,
}

#[derive(Clone)]
enum DevicePlan {
    Cpu(Arc<CholeskyAnalysis>),
    Cuda(Arc<Plan<Cholesky>>),
}

impl Symbolic {
    /// Unless the values are known to be `symmetric`, the pattern is checked for an undeclared triangle.
    /// `vector_bytes` is what the checked solve will add.
    pub(super) fn new<T: Real>(
        options: &Options,
        a: &CsrMatrix<T>,
        symmetric: bool,
        vector_bytes: u128,
    ) -> Result<Self> {
        let _span = tracing::info_span!("analyse").entered();
        a.pattern.require_on_host("the analysis", [192, 32])?;
        let (offsets, indices) = (a.pattern.offsets.to_vec()?, a.pattern.indices.to_vec()?);
        check_triangle(options.triangle, &offsets, &indices)?;
        let is = |half| check_triangle(Some(half), &offsets, &indices).is_ok();
        if !symmetric && options.triangle.is_none() && is(Triangle::Lower) != is(Triangle::Upper) {
            return Err(Error::InvalidMatrix(
                "it stores one triangle only; declare that with with_triangle".to_owned(),
            ));
        }
        let graph = Graph::from_triangle(&offsets, &indices, options.triangle == Some(Triangle::Upper));
        let elimination = order(&graph, &options.ordering)?;
        let mirrored = options.triangle.map(|_| graph.neighbours.len() / 2);
        let other_bytes = System::bytes(a, mirrored) + vector_bytes;
        let plan =
            |dense_top| Self::plan(options, &graph, &elimination, size_of::<T>(), other_bytes, dense_top);
        let mut symbolic = plan(options.explicit_inverse)?;
        if options.explicit_inverse && !options.budget().allows(symbolic.device_bytes()) {
            symbolic = plan(false)?;
        }
        options.budget().check_limit(FACTOR_MEMORY, symbolic.device_bytes())?;
        Ok(symbolic)
    }

    /// For vectors whose numbers take `real` bytes. With `dense_top`, a GPU makes one front of the tree's top levels.
    fn plan(
        options: &Options,
        graph: &Graph,
        elimination: &Elimination,
        real: usize,
        other_bytes: u128,
        dense_top: bool,
    ) -> Result<Self> {
        let stored = if options.single_precision_factor { size_of::<f32>() } else { real };
        let (on_gpu, factor_nnz) = (options.handle.is_gpu(), elimination.entries());
        // Planning a factor that no device holds could exhaust the host. faer has 32-bit indices.
        let limit = if on_gpu { 1 << 36 } else { i32::MAX as usize - 1 };
        if factor_nnz > limit as u64 {
            let what = "the number of entries in the Cholesky factor";
            return Err(Error::TooLarge { what, size: factor_nnz.into(), limit });
        }
        let (factor_len, rest, plan) = if on_gpu {
            let plan = Plan::new(graph, elimination, dense_top)?;
            (plan.factor_len(), plan.bytes_beside_factor(real, stored), DevicePlan::Cuda(Arc::new(plan)))
        } else {
            let analysis = analyse_for_cpu(graph, elimination)?;
            (analysis.factor_len(), 0, DevicePlan::Cpu(Arc::new(analysis)))
        };
        let factor_bytes = factor_len as u128 * stored as u128;
        Ok(Self {
            plan,
            single: stored == size_of::<f32>(),
            factor_nnz,
            flops: elimination.flops(),
            factor_bytes,
            engine_bytes: factor_bytes + rest as u128,
            other_bytes,
        })
    }

    pub(super) fn device_bytes(&self) -> u128 {
        self.engine_bytes + self.other_bytes
    }

    /// The caller's row at each pivot.
    pub(super) fn permutation(&self) -> &[u32] {
        match &self.plan {
            DevicePlan::Cpu(analysis) => analysis.permutation(),
            DevicePlan::Cuda(plan) => plan.permutation(),
        }
    }

    /// Allocates the factor.
    pub(super) fn engine<T: Real>(&self, options: &Options) -> Result<Box<dyn Engine<T>>> {
        options.budget().require(FACTOR_MEMORY, self.engine_bytes)?;
        let (handle, spare) =
            (&options.handle, options.memory_budget.unwrap_or(usize::MAX) - self.device_bytes() as usize);
        Ok(match (self.plan.clone(), self.single) {
            (DevicePlan::Cpu(analysis), true) => Box::new(host_engine::cholesky::<f32>(handle, analysis)?),
            (DevicePlan::Cpu(analysis), false) => Box::new(host_engine::cholesky::<T>(handle, analysis)?),
            (DevicePlan::Cuda(plan), true) => {
                Box::new(Multifrontal::<_, f32>::new::<T>(handle, plan, spare)?)
            }
            (DevicePlan::Cuda(plan), false) => Box::new(Multifrontal::<_, T>::new::<T>(handle, plan, spare)?),
        })
    }
}

fn order(graph: &Graph, ordering: &Ordering) -> Result<Elimination> {
    let by = |order: Vec<u32>| Elimination::new(graph, &order);
    let elimination = match ordering {
        Ordering::Auto => cudirect_analysis::best_elimination(graph),
        Ordering::NestedDissection => cudirect_analysis::nested_dissection(graph).map(by),
        Ordering::MinimumDegree => cudirect_analysis::minimum_degree(graph).map(by),
        Ordering::Given(rows) => Ok(by(validate::permutation(graph.len(), rows)?)),
    };
    elimination.map_err(Error::of_analysis)
}

fn analyse_for_cpu(graph: &Graph, elimination: &Elimination) -> Result<CholeskyAnalysis> {
    let mut lower = Graph::with_capacity(graph.len(), graph.neighbours.len() / 2 + graph.len());
    for row in 0..graph.len() {
        let columns = graph.around(row).take_while(|&column| column < row).chain([row]);
        lower.neighbours.extend(columns.map(|column| column as u32));
        lower.end_vertex();
    }
    let pattern = Pattern { offsets: &lower.offsets, indices: &lower.neighbours };
    CholeskyAnalysis::new(pattern, elimination.permutation.clone()).map_err(Error::of_faer)
}
