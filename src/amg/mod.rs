//! Algebraic multigrid by smoothed aggregation, set up on the handle's device.

mod aggregate;
mod coarsening;
mod coarsest;
mod cycle;
mod labels;
mod level;
mod rows;
mod scaled;
mod summary;
mod tentative;

use std::sync::Arc;

pub use cycle::AlgebraicCycle;
pub use summary::{Hierarchy, LevelSize};

use self::scaled::Modes;
use crate::csr::CsrMatrix;
use crate::direct::SolverDirect;
use crate::error::{Error, Result, check_len};
use crate::null_space::NullSpace;
use crate::operator::Operator;
use crate::real::{Real, reciprocal_power_of_two};
use crate::vector::{MultiVector, Vector};

/// Builds a V-cycle from a matrix alone, by smoothed aggregation.
///
/// It is meant for symmetric matrices that are positive definite but for a declared [`NullSpace`]. Under GMRES
/// and over an LU method it also serves mildly unsymmetric ones with a positive diagonal.
/// The same input on the same device gives the same bits.
///
/// ```
/// use cudirect::grid::{Stencil, StencilOperator};
/// use cudirect::{AlgebraicMultigrid, Handle, SolverCg, SolverControl, SolverDirect, Vector};
///
/// let (handle, control) = (Handle::auto()?, SolverControl::default());
/// let a = StencilOperator::<f64>::new(&handle, [20; 3], Stencil::seven_point())?.to_csr()?;
/// let cycle = AlgebraicMultigrid::new().build(&a, &SolverDirect::new(&handle, control, "Cholesky"))?;
/// println!("{}", cycle.hierarchy());
///
/// let (mut x, b) = (Vector::zeros(&handle, 8000)?, Vector::from_slice(&handle, &[1.0; 8000])?);
/// assert!(SolverCg::new(&handle, control).solve(&a, &mut x, &b, cycle)?.steps <= 12);
/// # Ok::<(), cudirect::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct AlgebraicMultigrid {
    coarse_size: usize,
    single: bool,
    block: usize,
    near_null_space: Option<Arc<MultiVector<f64>>>,
}

impl Default for AlgebraicMultigrid {
    fn default() -> Self {
        Self { coarse_size: SolverDirect::CHEAP_ORDER, single: true, block: 1, near_null_space: None }
    }
}

impl AlgebraicMultigrid {
    /// The most near-null vectors, and the most rows in a node.
    pub const MAX_VECTORS: usize = 32;

    /// Smooths in f32, and coarsens as far as makes the direct solve cheapest: at present, to at most 1,024 rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Coarsens down to at most this many rows, or to one node.
    #[must_use]
    pub fn with_coarse_size(mut self, rows: usize) -> Self {
        self.coarse_size = rows.max(1);
        self
    }

    /// Whether the cycle smooths in f32, as it does by default, or in the matrix's precision. GMRES and
    /// BiCGStab want the latter, since they rely on a preconditioner that is linear to rounding. The setup and the
    /// coarse solve are in f64 either way.
    #[must_use]
    pub fn with_single_precision(mut self, single: bool) -> Self {
        self.single = single;
        self
    }

    /// Says that so many consecutive rows belong to one node, as a point's three displacements do.
    /// Nodes are aggregated whole.
    #[must_use]
    pub fn with_block_size(mut self, rows: usize) -> Self {
        self.block = rows;
        self
    }

    /// Takes a copy of vectors that the matrix nearly annihilates away from the boundary, such as the six
    /// rigid-body modes. Every level holds them exactly.
    ///
    /// By default they are a constant for each row of a node or, if there are as many, the vectors of the
    /// matrix's [`NullSpace`].
    #[inline(never)]
    pub fn with_near_null_space<T: Real>(mut self, vectors: &MultiVector<T>) -> Result<Self> {
        vectors.check_finite("a near-null vector")?;
        let mut copy = MultiVector::zeros(vectors.values().handle(), vectors.shape())?;
        copy.values.copy_from(vectors.values())?;
        // Their squares must neither overflow nor vanish.
        let mut column = Vector::zeros(vectors.values().handle(), vectors.shape().0)?;
        for index in 0..vectors.shape().1.min(Self::MAX_VECTORS) {
            copy.get_column(index, &mut column)?;
            column.scale(reciprocal_power_of_two::<f64>(column.norm_inf()?))?;
            copy.set_column(index, &column)?;
        }
        self.near_null_space = Some(Arc::new(copy));
        Ok(self)
    }

    /// The cycle with a direct solve at the bottom. Later changes to `a` reach it only through
    /// [`AlgebraicCycle::update`].
    #[inline(never)]
    pub fn build<T: Real>(&self, a: &CsrMatrix<T>, coarse: &SolverDirect) -> Result<AlgebraicCycle<T>> {
        AlgebraicCycle::new(self, a, coarse)
    }

    /// The same with a default Cholesky solve at the bottom.
    pub(crate) fn build_with_cholesky<T: Real>(
        &self,
        a: &CsrMatrix<T>,
        control: crate::control::SolverControl,
    ) -> Result<AlgebraicCycle<T>> {
        self.build(a, &SolverDirect::new(a.handle(), control, crate::method::DirectMethod::Cholesky))
    }

    /// The finest level's near-null vectors, and whether they are constants.
    fn modes<T: Real>(&self, a: &CsrMatrix<T>) -> Result<(Modes, bool)> {
        let (handle, order, block) = (a.handle(), a.shape().0, self.block);
        let allowed = 1..=Self::MAX_VECTORS;
        if !allowed.contains(&block) || !order.is_multiple_of(block) {
            return Err(Error::InvalidArgument(format!(
                "the block size must be 1 to {} and divide the {order} rows, but is {block}",
                Self::MAX_VECTORS
            )));
        }
        let given =
            |vectors: &Vector<f64>, count| Ok((Modes { values: vectors.try_clone()?, count, block }, false));
        if let Some(vectors) = &self.near_null_space {
            handle.check_same("the near-null space", vectors.values().handle())?;
            let (rows, count) = vectors.shape();
            check_len("a near-null vector", order, rows)?;
            if !allowed.contains(&count) {
                return Err(Error::InvalidArgument(format!(
                    "there must be 1 to {} near-null vectors, not {count}",
                    Self::MAX_VECTORS
                )));
            }
            return given(vectors.values(), count);
        }
        let declared =
            a.null_space().filter(|space| (block..=Self::MAX_VECTORS).contains(&space.dimension()));
        if let Some((vectors, count)) =
            declared.and_then(|space: &NullSpace| Some((space.vectors()?, space.dimension())))
        {
            return given(vectors, count);
        }
        let mut values = Vector::zeros(handle, order * block)?;
        if block == 1 {
            values.fill(1.0)?;
        } else {
            let constant = |i: usize| f64::from(i % order % block == i / order);
            values.copy_from_slice(&(0..order * block).map(constant).collect::<Vec<_>>())?;
        }
        Ok((Modes { values, count: block, block }, true))
    }
}

/// The entry points that `crate::instances` compiles once.
pub(crate) fn instances<T: Real>() -> Vec<*const ()> {
    vec![
        AlgebraicMultigrid::build::<T> as _,
        AlgebraicMultigrid::with_near_null_space::<T> as _,
        AlgebraicCycle::<T>::update as _,
    ]
}
