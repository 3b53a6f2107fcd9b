//! Corrections by GMRES with the factors on the left, for a refinement that the factors alone cannot finish
//! (Carson and Higham's GMRES-IR). Each perturbed pivot, and each direction that growth has spoilt, costs about one step.

use crate::csr::CsrMatrix;
use crate::error::Result;
use crate::operator::Operator;
use crate::scalar::{Number, Scalar};
use crate::vector::{Map, Vector};

const MOST_STEPS: usize = 24;
/// The reduction to aim at, and the least that makes a correction a measure of the error.
const AIM: f64 = 1e-6;
const ENOUGH: f64 = 1e-2;

/// Enqueues `x = M⁻¹ b`.
pub(super) type Solve<'a, T> = &'a mut dyn FnMut(&mut Vector<T>, &Vector<T>) -> Result<()>;

/// Turns `x = M⁻¹ r` into `A⁻¹ r`, or leaves it if GMRES gets nowhere. Norms divide by the `units` of the unknowns.
pub(super) fn improve<T: Scalar>(
    x: &mut Vector<T>,
    a: &CsrMatrix<T>,
    units: &Vector<T>,
    solve: Solve<T>,
) -> Result<()> {
    let vector = || Vector::zeros(a.handle(), x.len());
    let (zero, mut product, mut per_unit, mut next) =
        (vector()?, vector()?, units.try_clone()?, x.try_clone()?);
    per_unit.map(Map::Reciprocal)?;
    next.pointwise_scale(&per_unit)?;
    let (first, mut basis, mut problem) = (next.norm2()?, Vec::new(), LeastSquares::default());
    let mut length = first;
    while basis.len() < MOST_STEPS && problem.residual() > AIM && is_normal::<T>(length.recip()) {
        next.scale(T::of(length.recip()))?;
        basis.push(next.try_clone()?);
        next.pointwise_scale(units)?;
        a.accurate_residual(&mut product, &next, &zero)?;
        solve(&mut next, &product)?;
        next.pointwise_scale(&per_unit)?;
        // The residual against zero is the negated product.
        next.scale(-T::one())?;
        let mut column = Vec::new();
        for direction in &basis {
            column.push(direction.dot(&next)?);
            next.axpy(T::of(-column[column.len() - 1]), direction)?;
        }
        length = next.norm2()?;
        problem.add(column, length);
    }
    if problem.residual() <= ENOUGH {
        x.fill(T::zero())?;
        for (weight, direction) in problem.solve().into_iter().zip(&basis) {
            x.axpy(T::of(weight * first), direction)?;
        }
        x.pointwise_scale(units)?;
    }
    Ok(())
}

fn is_normal<T: Scalar>(value: f64) -> bool {
    num_traits::Float::is_normal(value.convert::<T::Real>())
}

/// `min ‖e₁ - H y‖` for a Hessenberg matrix that grows by columns, kept triangular by Givens rotations.
#[derive(Default)]
struct LeastSquares<S> {
    columns: Vec<Vec<S>>,
    /// The cosine and the sine of each `[conj(c) s; -s c]`.
    rotations: Vec<(S, f64)>,
}

impl<S: Number> LeastSquares<S> {
    fn add(&mut self, mut column: Vec<S>, below: f64) {
        for (k, &(cosine, sine)) in self.rotations.iter().enumerate() {
            let (upper, lower) = (column[k], column[k + 1]);
            (column[k], column[k + 1]) =
                (cosine.conjugate() * upper + lower.times(sine), cosine * lower - upper.times(sine));
        }
        let last = self.rotations.len();
        let length = column[last].magnitude().hypot(below);
        self.rotations.push((column[last].over(length.convert()), below / length));
        column[last] = length.convert();
        self.columns.push(column);
    }

    fn residual(&self) -> f64 {
        self.rotations.iter().map(|(_, sine)| sine.abs()).product()
    }

    fn solve(&self) -> Vec<S> {
        let rotate = |rest: &mut f64, &(cosine, sine): &(S, f64)| {
            Some(cosine.conjugate().times(std::mem::replace(rest, -sine * *rest)))
        };
        let mut y: Vec<S> = self.rotations.iter().scan(1.0, rotate).collect();
        for (k, column) in self.columns.iter().enumerate().rev() {
            let solved = y[k].over(column[k]);
            y[k] = solved;
            (0..k).for_each(|i| y[i] -= column[i] * solved);
        }
        y
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::handle::Handle;

    /// The factors are the diagonal, which is far off in three rows: refinement alone would diverge.
    #[test]
    fn a_few_wrong_pivots_cost_a_few_steps() {
        let handle = Handle::cpu();
        let diagonal = |i: usize| [-3.0, 5.0, 0.01].get(i).copied().unwrap_or(1.0);
        let a = CsrMatrix::from_triplets(
            &handle,
            (50, 50),
            &Vec::from_iter((0..50).map(|i| (i, i, diagonal(i)))),
        )
        .unwrap();
        let units =
            Vector::from_slice(&handle, &Vec::from_iter((0..50).map(|i| f64::from(1 << (i % 3))))).unwrap();
        let (mut x, mut solves) = (Vector::from_slice(&handle, &[1.0; 50]).unwrap(), 0);
        improve(&mut x, &a, &units, &mut |x, b| x.copy_from(b).inspect(|()| solves += 1)).unwrap();
        assert_eq!(solves, 4);
        assert!(x.to_vec().unwrap().iter().enumerate().all(|(i, x)| (x * diagonal(i) - 1.0).abs() < 1e-10));
    }
}
