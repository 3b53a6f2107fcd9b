//! Entries of the inverse: from the panels where those are accurate enough, and else by a checked solve for each row.

use super::auto::Chosen;
use super::engine::{Inversion, RHS_BLOCK, Selection};
use super::factorization::Factorization;
use super::factors::Factors;
use super::judgement::STABLE;
use super::refinement::{ONE_DIGIT, accurate, largest_error};
use super::scaling::Scaled;
use crate::backend::Buffer;
use crate::error::{Error, ErrorKind, Result};
use crate::scalar::Scalar;
use crate::vector::{MultiVector, Vector, Window};

/// Up to this order, a solve for each row takes no more than seconds.
const CHEAP_TO_REFINE: usize = 2048;
/// With this factor on all entries, every sum is rounded in another way.
const OTHER_WEIGHT: f64 = 0.7;

/// Each returns an estimate of the largest error, as a share of the largest entry of the scaled inverse. Entries
/// without a correct digit are refused. An error leaves the output as it was.
///
/// They take about a factorisation's time, and the factor's memory once more while they run. Where the factors have no
/// panels in full precision, or an LU that has exchanged rows lacks the entries, the matrix is factored once more.
impl<T: Scalar> Factors<T> {
    /// The diagonal of `A⁻¹`, such as the variances of a Gaussian field with the precision matrix `A`.
    ///
    /// ```
    /// # use cudirect::{CsrMatrix, Handle, SolverControl, SolverDirect, Vector};
    /// let handle = Handle::auto()?;
    /// let a = CsrMatrix::from_triplets(&handle, (2, 2), &[(0, 0, 1.0), (0, 1, 1.0), (1, 0, 1.0), (1, 1, 2.0)])?;
    /// let mut diagonal = Vector::zeros(&handle, 2)?;
    /// SolverDirect::new(&handle, SolverControl::default(), "auto").factor(&a)?.inverse_diagonal(&mut diagonal)?;
    /// assert!((diagonal.to_vec()?[0] - 2.0_f64).abs() < 1e-14);
    /// # Ok::<(), cudirect::Error>(())
    /// ```
    pub fn inverse_diagonal(&mut self, diagonal: &mut Vector<T>) -> Result<f64> {
        self.select(diagonal, None)
    }

    /// The entry `(i, j)` of `A⁻¹` for each stored entry `(i, j)` of `A`, in the order of its values.
    pub fn inverse_entries(&mut self, entries: &mut Vector<T>) -> Result<f64> {
        self.select(entries, Some(false))
    }

    /// The same with the entry `(j, i)` of `A⁻¹`, which is the derivative of `log det A` by its entry `(i, j)`. A value
    /// of a triangle stands for two entries, whose derivatives add.
    pub fn inverse_entries_transpose(&mut self, entries: &mut Vector<T>) -> Result<f64> {
        self.select(entries, Some(true))
    }

    /// `transposed` is `None` for the diagonal.
    #[inline(never)]
    pub(super) fn select(&mut self, out: &mut Vector<T>, transposed: Option<bool>) -> Result<f64> {
        let (_span, pattern) = (tracing::info_span!("selected inversion").entered(), self.pattern.clone());
        let (wanted, len) = match transposed {
            None => (Selection::Diagonal, self.unknowns()),
            Some(transposed) => (Selection::Entries { pattern: &pattern, transposed }, pattern.indices.len()),
        };
        out.check("the vector for the inverse's entries", &self.handle, len)?;
        let refuse = |why: &str| Err(Error::InvalidArgument(why.to_owned()));
        let factors = match &mut self.chosen {
            _ if !self.valid => return Err(Error::NotFactored),
            _ if len == 0 => return Ok(0.0),
            Chosen::Iterative(_) => {
                return refuse("the factor does not fit, so auto iterates and has no inverse");
            }
            Chosen::Direct(factors)
                if factors.anchored.as_ref().is_some_and(|own| own.space.dimension() > 0) =>
            {
                return refuse("a matrix with a null space has no inverse");
            }
            Chosen::Direct(factors) => factors,
        };
        let mut found = Vector::zeros(&self.handle, len)?;
        let error = match from_panels(factors, wanted, &mut found)? {
            Some(error) => error,
            None => self.by_solves(wanted, &mut found)?,
        };
        out.copy_from(&found).and(Ok(error))
    }

    fn by_solves(&mut self, wanted: Selection, out: &mut Vector<T>) -> Result<f64> {
        let order = self.unknowns();
        tracing::warn!(order, "the panels are too inaccurate, so each row of the inverse takes a solve");
        let (offsets, indices, by_columns) = match wanted {
            Selection::Diagonal => ((0..=order as u32).collect(), (0..order as u32).collect(), true),
            Selection::Entries { pattern, transposed } => {
                (pattern.offsets.to_vec()?, pattern.indices.to_vec()?, transposed)
            }
        };
        let mut error = 0.0_f64;
        for first in (0..order).step_by(RHS_BLOCK) {
            let shape = (order, RHS_BLOCK.min(order - first));
            let (mut x, mut b) =
                (MultiVector::zeros(&self.handle, shape)?, MultiVector::zeros(&self.handle, shape)?);
            (0..shape.1).try_for_each(|k| b.values.buffer.upload_at(k * order + first + k, &[T::one()]))?;
            let reports = self.solve_columns(&mut x, &b, !by_columns)?;
            error = error.max(largest_error(&reports)?);
            for (k, ends) in offsets[first..=first + shape.1].windows(2).enumerate() {
                let (to, end) = (ends[0] as usize, ends[1] as usize);
                let places = Buffer::from_slice(self.handle.context(), &indices[to..end])?;
                out.copy_window(
                    &*x.column(k)?,
                    Window { to, order: Some(&places), ..Window::whole(end - to) },
                )?;
            }
        }
        Ok(error)
    }
}

/// The error, unless solves must do better.
fn from_panels<T: Scalar>(
    factors: &mut Factorization<T>,
    wanted: Selection,
    out: &mut Vector<T>,
) -> Result<Option<f64>> {
    let properties = factors.method().properties();
    let mut is_complete = false;
    if factors.scaled.engine.has_panels() {
        let error = invert(factors, wanted, out)?;
        is_complete = out.norm_inf()?.is_finite();
        if is_complete && error.is_some() {
            return Ok(error);
        }
    }
    // Whether each further factorisation is symmetric: one that has the missing entries, and then an LU, whose
    // exchanges can avoid the weak pivots of LDLT.
    let twins = [
        (!is_complete).then_some(properties.symmetric),
        (properties.symmetric && !properties.definite).then_some(false),
    ];
    for symmetric in twins.into_iter().flatten() {
        let error =
            match factors.with_panels(symmetric, true).and_then(|mut twin| invert(&mut twin, wanted, out)) {
                Err(error) if error.kind() == ErrorKind::NoSolution => None,
                Err(error) if error.kind() == ErrorKind::Memory && is_complete => None,
                outcome => outcome?,
            };
        if error.is_some() && out.norm_inf()?.is_finite() {
            return Ok(error);
        }
    }
    Ok(None)
}

fn invert<T: Scalar>(
    factors: &mut Factorization<T>,
    wanted: Selection,
    out: &mut Vector<T>,
) -> Result<Option<f64>> {
    let (held, Factorization { options, scaled, refiner, .. }) = (factors.scaled.held, factors);
    // `out`, the scaled diagonal of each pass, and the second pass's own output.
    let vectors = ((out.len() + 3 * scaled.scaling.rows.len()) * size_of::<T>()) as u128;
    let room = |bytes| {
        options.budget().require_beside("the factor and the entries of its inverse", held, bytes + vectors)
    };
    let (a, is_definite) = (&refiner.system.a, options.method()?.properties().definite);
    let zeros = || Vector::zeros(a.handle(), a.shape().0);
    let mut run = |wanted: Selection, weight: f64, out: &mut Vector<T>| -> Result<_> {
        let mut diagonal = zeros()?;
        let pass = Inversion { wanted, weight, out, scaled_diagonal: &mut diagonal };
        let residual = scaled.engine.invert_selected(Scaled::new(a, &scaled.scaling), pass, &room)?;
        Ok((residual, diagonal))
    };
    let (residual, scaled_diagonal) = run(wanted, 1.0, out)?;
    // A weak pivot multiplies the rounding errors of the later entries by the square of its growth, and neither a solve
    // nor the residual shows that. A second pass does.
    let mut rounding = 0.0;
    if !is_definite && residual.is_finite() {
        let (_, mut other) = run(Selection::Diagonal, OTHER_WEIGHT, &mut zeros()?)?;
        other.axpy(T::of(-OTHER_WEIGHT), &scaled_diagonal)?;
        // The scaled inverse has an entry of about this size, even if its diagonal is zero.
        let least = a.shape().0 as f64 / a.nnz() as f64;
        rounding = 2.0 * other.norm_inf()? / scaled_diagonal.norm_inf()?.max(least);
    }
    let error = scaled.contraction.max(residual).max(rounding).max(T::EPSILON);
    let is_stable = scaled.solve_error.max(residual).max(rounding) <= STABLE * T::EPSILON;
    // What stable factors lose is lost to the condition of the matrix, as in any dense inverse.
    let limit = match is_stable {
        _ if scaled.scaling.rows.len() <= CHEAP_TO_REFINE => accurate::<T>(),
        true => ONE_DIGIT,
        false => T::EPSILON.cbrt(),
    };
    Ok((error <= limit && (residual + rounding).is_finite()).then_some(error))
}
