//! The analysis of a multifrontal method: the ordering, and the plan that a device needs for it.

use std::sync::Arc;

use cudirect_analysis::{Elimination, Exponents, FailedPivot, Graph, Pivoting, SMALL};
use cudirect_faer::{CholeskyAnalysis, Compressed, Pattern};

use super::engine::{Engine, Size};
use super::host_engine;
use super::multifrontal::{Cholesky, CpuFronts, CpuPlan, Multifrontal, Pivoted, Plan, Shape, Widths};
use super::options::Options;
use super::ordering::{Ordered, Orderer, Request};
use super::system::{HostPattern, System, check_triangle};
use crate::csr::{CsrMatrix, Triangle};
use crate::error::{Error, Result};
use crate::scalar::Scalar;

/// What a refusal for want of memory names.
pub(super) const FACTOR_MEMORY: &str = "the sparse factor and its workspace";

/// Clones share the plan.
#[derive(Clone)]
pub(super) struct Symbolic {
    plan: DevicePlan,
    /// What the values have decided, for a method that pivots.
    pub(super) matched: Option<Arc<Matched>>,
    /// Whether the factor is in f32.
    single: bool,
    pub(super) size: Size,
    pub(super) flops: f64,
    /// All that the engine allocates, the factor included.
    engine_bytes: u128,
    /// The copy of the matrix and the vectors around the engine.
    other_bytes: u128,
}

#[derive(Clone)]
enum DevicePlan {
    CpuCholesky(Arc<CholeskyAnalysis>),
    CpuPivoted(Arc<CpuPlan>),
    Gpu(Arc<Plan>),
}

#[derive(Clone)]
pub(super) struct Matched {
    pub(super) pivoting: Pivoting,
    /// The scaling to start from, unless the user's signs have taken the place of a matching.
    pub(super) exponents: Option<Exponents>,
    /// The entries of the matrix, with both triangles.
    pub(super) entries: usize,
}

impl Matched {
    /// For a matrix with both triangles. `only_pairs` is as for `Pivoting::new`.
    pub(super) fn new<T: Scalar>(
        options: &Options,
        a: &CsrMatrix<T>,
        pattern: &HostPattern,
        only_pairs: bool,
    ) -> Result<Self> {
        let (symmetric, entries) = (options.method()?.properties().symmetric, a.nnz());
        if options.signs.is_some() {
            return Ok(Self {
                pivoting: Pivoting::diagonal(a.shape().0, symmetric),
                exponents: None,
                entries,
            });
        }
        let values: Vec<f64> = a.values().to_vec()?.into_iter().map(T::magnitude).collect();
        let (pivoting, exponents) =
            Pivoting::new(Compressed { pattern: pattern.view(), values: &values }, symmetric, only_pairs);
        Ok(Self { pivoting, exponents: Some(exponents), entries })
    }
}

impl Symbolic {
    /// For a method without pivoting, and the matrix as the user gives it. `vector_bytes` is what the checked solve
    /// will add.
    pub(super) fn definite<T: Scalar>(
        options: &Options,
        orderer: &Orderer,
        a: &CsrMatrix<T>,
        pattern: HostPattern,
        vector_bytes: u128,
    ) -> Result<Self> {
        let _span = tracing::info_span!("analyse").entered();
        let Pattern { offsets, indices } = pattern.view();
        check_triangle(options.triangle, offsets, indices)?;
        let graph = Graph::from_triangle(offsets, indices, options.triangle == Some(Triangle::Upper));
        drop(pattern);
        let ordered = orderer.order(&graph, Request { ordering: &options.ordering, is_thrifty: false })?;
        let mirrored = options.triangle.map(|_| graph.neighbours.len() / 2);
        let (widths, other_bytes) = (Widths::of::<T>(options), System::bytes(a, mirrored) + vector_bytes);
        Planner { options, graph, ordered, matched: None, widths, other_bytes }.plan()
    }

    /// For a method that pivots, and the solver's copy of the matrix. `other_bytes` is what lies around the engine.
    pub(super) fn pivoted<T: Scalar>(
        options: &Options,
        orderer: &Orderer,
        pattern: HostPattern,
        matched: Matched,
        other_bytes: u128,
    ) -> Result<Self> {
        let _span = tracing::info_span!("analyse").entered();
        let graph = matched.pivoting.graph(pattern.view());
        drop(pattern);
        let ordered = orderer.order_with(
            &matched.pivoting,
            &graph,
            Request { ordering: &options.ordering, is_thrifty: !options.handle.is_gpu() },
        )?;
        Planner {
            options,
            graph,
            ordered,
            matched: Some(Arc::new(matched)),
            widths: Widths::of::<T>(options),
            other_bytes,
        }
        .plan()
    }

    /// The plan with these pivots moved up the tree. `matched` is this one's.
    /// `None` if it would take more than so many operations, or more than the budget.
    pub(super) fn delayed<T: Scalar>(
        &self,
        options: &Options,
        a: &CsrMatrix<T>,
        mut matched: Matched,
        failures: &[FailedPivot],
        most_flops: f64,
    ) -> Result<Option<Self>> {
        let _span = tracing::debug_span!("delay pivots", count = failures.len()).entered();
        let order = matched.pivoting.delay(self.permutation(), failures);
        let graph = matched.pivoting.graph(HostPattern::of(a, true)?.view());
        let (widths, other_bytes) = (Widths::of::<T>(options), self.other_bytes);
        let ordered = Ordered::new(matched.pivoting.eliminate(&graph, &order));
        if ordered.elimination.flops() * if matched.pivoting.rows().is_some() { 2.0 } else { 1.0 }
            > most_flops
        {
            return Ok(None);
        }
        match (Planner { options, graph, ordered, matched: Some(Arc::new(matched)), widths, other_bytes })
            .plan()
        {
            Err(Error::OutOfMemory { .. }) => Ok(None),
            planned => planned.map(Some),
        }
    }

    pub(super) fn device_bytes(&self) -> u128 {
        self.engine_bytes + self.other_bytes
    }

    pub(super) fn other_bytes(&self) -> u128 {
        self.other_bytes
    }

    /// The caller's unknown at each pivot.
    pub(super) fn permutation(&self) -> &[u32] {
        match &self.plan {
            DevicePlan::CpuCholesky(analysis) => analysis.permutation(),
            DevicePlan::CpuPivoted(plan) => plan.permutation(),
            DevicePlan::Gpu(plan) => plan.permutation(),
        }
    }

    /// Allocates the factor, for the solver's copy of the matrix.
    pub(super) fn engine<T: Scalar>(
        &self,
        options: &Options,
        a: &CsrMatrix<T>,
    ) -> Result<Box<dyn Engine<T>>> {
        options.budget().require(FACTOR_MEMORY, self.engine_bytes)?;
        if self.single {
            self.engine_in::<T, T::Single>(options, a)
        } else {
            self.engine_in::<T, T>(options, a)
        }
    }

    fn engine_in<T: Scalar, F: Scalar>(
        &self,
        options: &Options,
        a: &CsrMatrix<T>,
    ) -> Result<Box<dyn Engine<T>>> {
        let (handle, spare) =
            (&options.handle, options.memory_budget.unwrap_or(usize::MAX) - self.device_bytes() as usize);
        let order = self.permutation();
        let signs =
            options.signs.as_ref().map(|signs| Vec::from_iter(order.iter().map(|&i| signs[i as usize])));
        let symmetric = options.method()?.properties().symmetric;
        Ok(match self.plan.clone() {
            DevicePlan::CpuCholesky(analysis) => Box::new(host_engine::cholesky::<F>(handle, analysis)?),
            DevicePlan::CpuPivoted(plan) => Box::new(CpuFronts::<F>::new(plan, a, signs)?),
            DevicePlan::Gpu(plan) if self.matched.is_none() => {
                Box::new(Multifrontal::<_, F>::new(handle, plan, spare, Cholesky::new(handle)?)?)
            }
            DevicePlan::Gpu(plan) => {
                let kind = Pivoted::new(handle, order.len(), symmetric, T::IS_COMPLEX, signs.as_deref())?;
                Box::new(Multifrontal::<_, F>::new(handle, plan, spare, kind)?)
            }
        })
    }
}

struct Planner<'a> {
    options: &'a Options,
    graph: Graph,
    ordered: Arc<Ordered>,
    matched: Option<Arc<Matched>>,
    widths: Widths,
    other_bytes: u128,
}

impl Planner<'_> {
    fn plan(&self) -> Result<Symbolic> {
        let (budget, dense_top) =
            (self.options.budget(), self.options.explicit_inverse && self.options.handle.is_gpu());
        let mut symbolic = self.plan_with(dense_top)?;
        if dense_top && !budget.allows(symbolic.device_bytes()) {
            symbolic = self.plan_with(false)?;
        }
        budget.check_limit(FACTOR_MEMORY, symbolic.device_bytes())?;
        Ok(symbolic)
    }

    /// With `dense_top`, the top levels of the tree become one front, zeros included.
    fn plan_with(&self, dense_top: bool) -> Result<Symbolic> {
        let Self { options, graph, widths, .. } = self;
        let (elimination, on_gpu) = (&self.ordered.elimination, options.handle.is_gpu());
        let stored = widths.stored;
        // Planning a factor that no device holds could exhaust the host. faer has 32-bit indices.
        let limit = if on_gpu || self.matched.is_some() { 1 << 36 } else { i32::MAX as usize - 1 };
        if elimination.entries() > limit as u64 {
            let what = "the number of entries in the factor";
            return Err(Error::TooLarge { what, size: elimination.entries().into(), limit });
        }
        // Merging a level saves one wait in each sweep, but stores zeros. At these widths the two costs meet.
        let top = match graph.len() {
            _ if !dense_top => 0,
            order if order <= SMALL => SMALL,
            _ => SMALL / 2,
        };
        let rows = self.matched.as_ref().and_then(|matched| matched.pivoting.rows());
        let shape =
            || self.ordered.tree(graph, on_gpu.then_some(top)).map(|tree| Shape { tree, rows, dense_top });
        let (factor_len, rest, plan) = match (&self.matched, on_gpu) {
            (None, false) => {
                let analysis = analyse_for_faer(graph, elimination)?;
                (analysis.factor_len(), 0, DevicePlan::CpuCholesky(Arc::new(analysis)))
            }
            (Some(matched), false) => {
                let plan = CpuPlan::new(shape()?);
                (
                    plan.factor_len(),
                    plan.bytes_beside_factor(matched.entries, stored),
                    DevicePlan::CpuPivoted(Arc::new(plan)),
                )
            }
            (matched, true) => {
                let plan = Plan::new(shape()?, matched.is_some(), *widths);
                (plan.factor_len(), plan.bytes_beside_factor(), DevicePlan::Gpu(Arc::new(plan)))
            }
        };
        // L and U share the diagonal.
        let above = rows.map_or(0, |rows| elimination.entries() - rows.len() as u64);
        let size =
            Size { entries: elimination.entries() + above, bytes: factor_len as u128 * stored as u128 };
        Ok(Symbolic {
            plan,
            matched: self.matched.clone(),
            single: options.single_precision_factor,
            size,
            flops: elimination.flops() * if rows.is_some() { 2.0 } else { 1.0 },
            engine_bytes: size.bytes + rest as u128,
            other_bytes: self.other_bytes,
        })
    }
}

fn analyse_for_faer(graph: &Graph, elimination: &Elimination) -> Result<CholeskyAnalysis> {
    let mut lower = Graph::with_capacity(graph.len(), graph.neighbours.len() / 2 + graph.len());
    for row in 0..graph.len() {
        let columns = graph.around(row).take_while(|&column| column < row).chain([row]);
        lower.neighbours.extend(columns.map(|column| column as u32));
        lower.end_vertex();
    }
    let pattern = Pattern { offsets: &lower.offsets, indices: &lower.neighbours };
    CholeskyAnalysis::new(pattern, elimination.permutation.clone()).map_err(Error::of_faer)
}
