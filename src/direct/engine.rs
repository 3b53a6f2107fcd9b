//! What every factorisation offers.

use cudirect_analysis::FailedPivot;
pub(super) use cudirect_faer::Pivots;

use super::scaling::{Scaled, Scaling};
use crate::csr::{CsrMatrix, Pattern};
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

/// Fails unless so many more bytes may be allocated beside the factors.
pub(super) type Room<'a> = &'a dyn Fn(u128) -> Result<()>;

/// Entries of the inverse.
#[derive(Clone, Copy)]
pub(super) enum Selection<'a> {
    Diagonal,
    /// Those at the places of a pattern or, with `transposed`, those opposite them.
    Entries {
        pattern: &'a Pattern,
        transposed: bool,
    },
}

/// One pass of selected inversion, whose results are all multiplied by `weight`.
pub(super) struct Inversion<'a, T: Scalar> {
    pub(super) wanted: Selection<'a>,
    pub(super) weight: f64,
    /// Gets those entries of the inverse of the unscaled matrix, and NaN for any outside the factor's pattern.
    pub(super) out: &'a mut Vector<T>,
    /// Gets the diagonal of the inverse of the scaled and permuted matrix.
    pub(super) scaled_diagonal: &'a mut Vector<T>,
}

/// A matrix `[A11 A12; A21 A22]` in any order, of which an engine has factored `A11`.
#[derive(Clone, Copy)]
pub(super) struct Bordered<'a, T: Scalar> {
    pub(super) a: &'a CsrMatrix<T>,
    /// The number of each row in `A11`, or the order of that plus its number in `A22`.
    pub(super) numbers: &'a [u32],
    /// Whether `A21` mirrors `A12`, and in the way in which the factor is symmetric, if it is.
    pub(super) is_mirrored: bool,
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

    /// Whether it keeps the panels of an assembly tree in the precision of `T`, as the next two need them.
    fn has_panels(&self) -> bool {
        false
    }

    /// Returns the largest relative error in the diagonal of `A A⁻¹`, if the weight is 1.
    fn invert_selected(&mut self, _: Scaled<T>, _: Inversion<T>, _: Room) -> Result<f64> {
        unreachable!("it has no panels")
    }

    /// Enqueues `A22 - A21 A11⁻¹ A12`, by columns. The border's pattern is the same in every call.
    fn complement(&mut self, _: &Scaling<T>, _: Bordered<T>, _out: &mut Vector<T>, _: Room) -> Result<()> {
        unreachable!("it has no panels")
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
