//! Estimates the condition number from the factors, and refuses what is singular in effect.

use super::engine::Engine;
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::host::compensated::sum_of_products;
use crate::host::{HostMatrix, entries, probe, row};
use crate::real::Real;
use crate::vector::Vector;

const SINGULAR: Error = Error::Singular { row: None };

/// A lower bound on the 1-norm condition number of `a`, which `engine` has factored.
pub(super) fn estimate<T: Real>(
    handle: &Handle,
    engine: &mut dyn Engine<T>,
    a: &HostMatrix<T>,
) -> Result<f64> {
    if a.rows() == 0 {
        return Ok(1.0);
    }
    let mut inverse = HostSolves { engine, work: Vector::zeros(handle, a.rows())? };
    let start = probe::<f64>(a.rows());
    let weakest = inverse.times(&start, false)?;
    let condition = matrix_norm(a) * inverse.norm()?.max(norm(&weakest) / norm(&start));
    if condition * T::EPSILON >= 1.0 || !inverse.undoes(a, &weakest)? {
        return Err(SINGULAR);
    }
    Ok(condition)
}

struct HostSolves<'a, T: Real> {
    engine: &'a mut dyn Engine<T>,
    work: Vector<T>,
}

impl<T: Real> HostSolves<'_, T> {
    fn times(&mut self, x: &[f64], transposed: bool) -> Result<Vec<f64>> {
        self.work.copy_from_slice(&x.iter().map(|&value| T::of(value)).collect::<Vec<T>>())?;
        self.engine.solve(&mut self.work, transposed)?;
        let y: Vec<f64> = self.work.to_vec()?.into_iter().map(T::widen).collect();
        if norm(&y).is_finite() { Ok(y) } else { Err(SINGULAR) }
    }

    /// Hager's search for the column of the inverse with the largest sum.
    fn norm(&mut self) -> Result<f64> {
        let order = self.work.len();
        let mut x = vec![1.0 / order as f64; order];
        let mut largest = 0.0;
        for _ in 0..4 {
            let y = self.times(&x, false)?;
            if norm(&y) <= 1.1 * largest {
                break;
            }
            largest = norm(&y);
            let slope = self.times(&y.iter().map(|value| value.signum()).collect::<Vec<f64>>(), true)?;
            let steepest = (0..order).max_by(|&i, &j| slope[i].abs().total_cmp(&slope[j].abs()));
            x = (0..order).map(|i| f64::from(Some(i) == steepest)).collect();
        }
        Ok(largest)
    }

    /// Whether a solve brings `v` back from `a v`. Rounding can give a singular matrix factors whose
    /// condition looks just bearable, but they cannot recover a null vector.
    fn undoes(&mut self, a: &HostMatrix<T>, v: &[f64]) -> Result<bool> {
        let product = |i| sum_of_products(0.0, row(a, i).map(|(j, value)| (value.widen(), v[j])));
        let back = self.times(&(0..v.len()).map(product).collect::<Vec<f64>>(), false)?;
        Ok(back.iter().zip(v).map(|(back, v)| (back - v).abs()).sum::<f64>() < 0.5 * norm(v))
    }
}

fn norm(x: &[f64]) -> f64 {
    x.iter().map(|value| value.abs()).sum()
}

fn matrix_norm<T: Real>(a: &HostMatrix<T>) -> f64 {
    let mut sums = vec![0.0; a.cols()];
    for (_, j, value) in entries(a) {
        sums[j] += value.widen().abs();
    }
    sums.into_iter().fold(0.0, f64::max)
}
