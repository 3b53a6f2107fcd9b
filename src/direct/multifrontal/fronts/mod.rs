//! The kinds of front: all that differs between multifrontal factorisations.

mod cholesky;
mod pivoted;

pub(in crate::direct) use cholesky::Cholesky;
use cudirect_analysis::Tree;
use cudirect_faer::Pivot;
pub(in crate::direct) use pivoted::Pivoted;

use super::arrays::{Front, Fronts, Launch};
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, In, Out};
use crate::direct::engine::{Counts, Determinant, Pivots};
use crate::error::Result;
use crate::scalar::Scalar;

/// How the tiles of a panel are factored and inverted: the host's side of a `Kind` of stage.cuh.
///
/// A value holds what one factorisation needs beside the engine's arrays. `T` is the precision of the vectors, and `F`
/// that of the factor.
pub(in crate::direct) trait FrontKind: Sized + Send + 'static {
    /// Enqueues what comes before the launches. Where pivots are sought, smaller ones than this are perturbed.
    fn begin(&mut self, call: &Call, least_pivot: f64) -> Result<()>;

    /// Enqueues a launch. `scratch` has room for a number for each pivot.
    ///
    /// # Safety
    /// The launch and all arrays belong to one plan.
    unsafe fn enqueue<T: Scalar, F: Scalar>(
        &mut self,
        call: &Call,
        fronts: &Fronts<F>,
        launch: &Launch,
        scratch: &Out<F>,
    ) -> Result<()>;

    /// Whether the launches have met a bad pivot.
    fn verdict(&self, _tree: &Tree) -> Result<Pivots> {
        Ok(Pivots::Good)
    }

    /// Numbers whose signs come between the two sweeps, one for each pivot.
    fn signs(&self) -> Option<&Buffer<f64>> {
        None
    }

    fn counts(&self) -> Result<Counts> {
        Ok(Counts::default())
    }

    /// What the last factorisation has noted of each pivot, if it has sought them.
    fn pivots(&self) -> Result<Vec<Pivot>> {
        Ok(Vec::new())
    }

    /// # Safety
    /// The tree, its fronts on the device and the factor belong to one plan.
    unsafe fn determinant<T: Scalar, F: Scalar>(
        &self,
        call: &Call,
        tree: &Tree,
        fronts: &In<Front>,
        factor: &In<F>,
    ) -> Result<Determinant>;
}

/// `each` is the launch bound of a STAGE_KERNEL.
fn grid<T: Scalar>(launch: &Launch) -> Grid<'static> {
    Grid::Resident { blocks: launch.count as usize, each: if T::IS_COMPLEX { 1 } else { 2 } }
}
