//! What is known about a factorisation from the pattern alone.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::cholesky::Plan;
use super::factorization::Factorization;
use super::system::{System, check_triangle};
use super::{DirectMethod, Factors, Ordering, SolverDirect, Triangle};
use crate::csr::{CsrMatrix, Pattern};
use crate::error::{Error, Result};
use crate::host::graph::Graph;
use crate::host::symbolic::{self, Elimination};
use crate::host::{ordering, validate};
use crate::real::Real;

/// The ordering and the schedule for one pattern, from [`SolverDirect::analyse`].
///
/// It allocates nothing on the device, and serves any number of factorisations. Clones share it.
///
/// ```
/// # use cudirect::{CsrMatrix, Handle, SolverControl, SolverDirect};
/// # let handle = Handle::auto()?;
/// let a = CsrMatrix::from_triplets(&handle, (2, 2), &[(0, 0, 4.0), (0, 1, 2.0), (1, 0, 2.0), (1, 1, 4.0)])?;
/// let analysis = SolverDirect::new(&handle, SolverControl::default(), "Cholesky").analyse(&a)?;
/// assert_eq!(analysis.factor_nnz(), 3);
/// assert!(analysis.device_bytes() < handle.memory_available()?);
/// let factors = analysis.factor(&a)?;
/// # Ok::<(), cudirect::Error>(())
/// ```
#[derive(Clone)]
pub struct Analysis<T: Real = f64> {
    solver: SolverDirect,
    pub(super) plan: Plan,
    pattern: Arc<Pattern>,
    factor_nnz: u64,
    flops: f64,
    /// What the factors hold beside the plan's arrays.
    other_bytes: u128,
    precision: PhantomData<T>,
}

impl<T: Real> Analysis<T> {
    /// Unless the values are known to be `symmetric`, the pattern is checked for an undeclared triangle.
    pub(crate) fn new(solver: &SolverDirect, a: &CsrMatrix<T>, symmetric: bool) -> Result<Self> {
        let _span = tracing::info_span!("analyse").entered();
        if solver.check(a)? != DirectMethod::Cholesky {
            return Err(Error::InvalidArgument("only Cholesky has an analysis of its own".to_owned()));
        }
        a.pattern.require_on_host("the analysis", [192, 32])?;
        let order = a.shape().0;
        let (offsets, indices) = (a.pattern.offsets.to_vec()?, a.pattern.indices.to_vec()?);
        check_triangle(solver.triangle, &offsets, &indices)?;
        let is = |half| check_triangle(Some(half), &offsets, &indices).is_ok();
        if !symmetric && solver.triangle.is_none() && is(Triangle::Lower) != is(Triangle::Upper) {
            return Err(Error::InvalidMatrix(
                "it stores one triangle only; declare that with with_triangle".to_owned(),
            ));
        }
        let graph = Graph::from_triangle(&offsets, &indices, solver.triangle == Some(Triangle::Upper));
        let elimination = match &solver.ordering {
            Ordering::Auto => symbolic::best_elimination(&graph)?,
            Ordering::NestedDissection => Elimination::new(&graph, &ordering::nested_dissection(&graph)?),
            Ordering::MinimumDegree => Elimination::new(&graph, &ordering::minimum_degree(&graph)?),
            Ordering::Given(rows) => Elimination::new(&graph, &validate::permutation(order, rows)?),
        };
        let mirrored = solver.triangle.map(|_| graph.neighbours.len() / 2);
        let other_bytes = System::bytes(a, mirrored) + Factorization::<T>::vector_bytes(a);
        let bytes = |plan: &Plan| other_bytes + plan.bytes().total;
        let mut plan = Plan::new::<T>(solver, &graph, &elimination, solver.explicit_inverse)?;
        if solver.explicit_inverse && !solver.budget().allows(bytes(&plan)) {
            plan = Plan::new::<T>(solver, &graph, &elimination, false)?;
        }
        solver.budget().check_limit(WHAT, bytes(&plan))?;
        Ok(Self {
            solver: solver.clone(),
            plan,
            pattern: a.pattern.clone(),
            factor_nnz: elimination.entries(),
            flops: elimination.flops(),
            other_bytes,
            precision: PhantomData,
        })
    }

    /// Factors a matrix with the analysed pattern, with the options of the solver that analysed it.
    pub fn factor(&self, a: &CsrMatrix<T>) -> Result<Factors<T>> {
        self.solver.check(a)?;
        if !self.pattern.equals(&a.pattern)? {
            return Err(Error::PatternMismatch);
        }
        self.solver.budget().require(WHAT, self.device_bytes() as u128)?;
        Factorization::new(&self.solver, a, Some(self)).map(Factors::of)
    }

    /// The number of rows.
    pub fn unknowns(&self) -> usize {
        self.pattern.shape.0
    }

    /// nnz(L): the entries that elimination can make non-zero, the diagonal included.
    pub fn factor_nnz(&self) -> u64 {
        self.factor_nnz
    }

    /// The additions and multiplications that those entries take to compute.
    pub fn flops(&self) -> f64 {
        self.flops
    }

    /// The bytes of the stored factor, whose dense blocks hold zeros too.
    pub fn factor_bytes(&self) -> usize {
        self.plan.bytes().factor as usize
    }

    /// The bytes that [`Factors`] take on the device: the factor, its indices and workspace, a copy
    /// of the matrix and some vectors. The libraries' own scratch comes on top.
    pub fn device_bytes(&self) -> usize {
        (self.other_bytes + self.plan.bytes().total) as usize
    }

    /// The rows in the order of their elimination, fit for [`Ordering::Given`].
    pub fn permutation(&self) -> Vec<usize> {
        self.plan.vertices().iter().map(|&row| row as usize).collect()
    }
}

pub(super) const WHAT: &str = "the Cholesky factor and its workspace";

impl<T: Real> fmt::Debug for Analysis<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Analysis")
            .field("unknowns", &self.unknowns())
            .field("factor_nnz", &self.factor_nnz)
            .field("device_bytes", &self.device_bytes())
            .finish_non_exhaustive()
    }
}
