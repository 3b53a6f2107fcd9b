//! What every factorisation offers.

use cudirect_analysis::FailedPivot;
pub(super) use cudirect_faer::Pivots;

use super::scaling::{Scaled, Scaling};
use crate::error::Result;
use crate::scalar::Scalar;
use crate::vector::Vector;

/// Engines give a real determinant in this form too.
pub(super) type Determinant = cudirect_faer::LogDeterminant<num_complex::Complex64>;

/// Right-hand sides that are solved at once, which fixes the size of the scratch.
pub(super) const RHS_BLOCK: usize = 16;

/// The entries that elimination can make other than zero, and the bytes that they are stored in.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub(super) entries: u64,
    pub(super) bytes: u128,
}

/// Of the pivots of LDLᵀ or LU.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub(super) negative: usize,
    /// Those that were too small, and were replaced.
    pub(super) perturbed: usize,
}

/// A factorisation, set up for one pattern. It sees scaled values and checks nothing.
pub(super) trait Engine<T: Scalar>: Send {
    fn factor(&mut self, s: Scaled<T>) -> Result<Pivots>;

    /// Enqueues a solve in place for each column of `x`. The transpose is not conjugated.
    fn solve(&mut self, x: &mut Vector<T>, transposed: bool) -> Result<()>;

    /// Enqueues the solve with the matrix as it was before scaling.
    fn solve_unscaled(
        &mut self,
        x: &mut Vector<T>,
        b: &Vector<T>,
        scaling: &Scaling<T>,
        transposed: bool,
    ) -> Result<()> {
        let [equations, unknowns] = scaling.sides(transposed);
        x.add_scaled_rows(T::one(), equations, b, T::zero())?;
        self.solve(x, transposed)?;
        x.scale_rows(unknowns)
    }

    /// `None` where a library hides the pivots.
    fn determinant(&self) -> Result<Option<Determinant>>;

    fn counts(&self) -> Result<Counts> {
        Ok(Counts::default())
    }

    /// The pivots of LDLᵀ or LU that were small for their columns.
    fn failures(&self) -> Result<Vec<FailedPivot>> {
        Ok(Vec::new())
    }

    fn capturable(&self) -> bool;

    /// The precision of the factors.
    fn epsilon(&self) -> f64 {
        T::EPSILON
    }

    /// The largest order at which a product with the inverse beats `solve`.
    fn inverse_pays_up_to(&self) -> usize {
        0
    }

    /// Enqueues `A⁻¹`, row after row, for the matrix as it was before scaling, if the engine has a faster way than
    /// one solve for each row. Returns whether it has.
    fn invert(&mut self, _inverse: &mut Vector<T>, _scaling: &Scaling<T>) -> Result<bool> {
        Ok(false)
    }

    /// Fails unless the device still has room for what the first solve loads.
    fn require_room(&self) -> Result<()> {
        Ok(())
    }
}

/// The factors of the matrix without rows, which no library takes.
pub(super) struct Empty;

impl<T: Scalar> Engine<T> for Empty {
    fn factor(&mut self, _: Scaled<T>) -> Result<Pivots> {
        Ok(Pivots::Good)
    }

    fn solve(&mut self, _: &mut Vector<T>, _: bool) -> Result<()> {
        Ok(())
    }

    fn determinant(&self) -> Result<Option<Determinant>> {
        Ok(Some(Determinant { log_abs: 0.0, sign: 1.0.into() }))
    }

    fn capturable(&self) -> bool {
        true
    }
}
