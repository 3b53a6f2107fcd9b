//! A stencil on a box, as an operator.

use super::stencil::{CENTRE, Stencil};
use super::sweep::{Sweep, Terms};
use super::weights::Weights;
use crate::csr::CsrMatrix;
use crate::error::{Error, Result, check_index};
use crate::handle::Handle;
use crate::operator::Operator;
use crate::real::Real;
use crate::vector::Vector;

/// A stencil on a box of points, with zeros outside. It holds no device memory.
///
/// Point `(i, j, k)` is entry `i + nx * (j + ny * k)` of a vector.
#[derive(Debug, Clone)]
pub struct StencilOperator<T: Real = f64> {
    handle: Handle,
    stencil: Stencil,
    pub(super) weights: Weights,
    product: Sweep<T>,
    residual: Sweep<T>,
}

impl<T: Real> StencilOperator<T> {
    /// The operator on `[nx, ny, nz]` points: at least one along each axis, and fewer than 2³¹ - 1 in all.
    pub fn new(handle: &Handle, size: [usize; 3], stencil: Stencil) -> Result<Self> {
        if size.contains(&0) {
            return Err(Error::InvalidArgument(format!(
                "a box needs a point along each axis, but the size is {size:?}"
            )));
        }
        check_index(
            "the number of points",
            size.iter().fold(1_u128, |points, &len| points.saturating_mul(len as u128)),
        )?;
        if !stencil.weights().iter().all(|&weight| T::of(weight).is_finite()) {
            return Err(Error::NotFinite {
                what: "the stencil, rounded to the working precision,",
                row: None,
            });
        }
        let weights = Weights::constant(size, stencil);
        let product = Sweep::new(handle, &weights, |_| Terms { product: 1.0, kept: 0.0, source: 0.0 });
        let residual = Sweep::residual(handle, &weights);
        Ok(Self { handle: handle.clone(), stencil, weights, product, residual })
    }

    /// The handle that it runs on.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// The points along x, y and z.
    pub fn size(&self) -> [usize; 3] {
        self.weights.size
    }

    /// The stencil.
    pub fn stencil(&self) -> Stencil {
        self.stencil
    }

    /// The diagonal, for [`Jacobi`](crate::Jacobi) and [`Chebyshev`](crate::Chebyshev).
    pub fn diagonal(&self) -> Result<Vector<T>> {
        let mut diagonal = Vector::zeros(&self.handle, self.weights.points())?;
        diagonal.fill(T::of(self.stencil.weights()[CENTRE]))?;
        Ok(diagonal)
    }

    /// The same operator as a matrix, without the zero weights.
    pub fn to_csr(&self) -> Result<CsrMatrix<T>> {
        self.weights.to_csr(&self.handle)
    }
}

impl<T: Real> Operator<T> for StencilOperator<T> {
    fn shape(&self) -> (usize, usize) {
        (self.weights.points(), self.weights.points())
    }

    fn apply(&self, y: &mut Vector<T>, x: &Vector<T>) -> Result<()> {
        self.product.run(y, Some(x), None)
    }

    fn capturable(&self) -> bool {
        true
    }

    fn apply_dot(&self, y: &mut Vector<T>, x: &Vector<T>, dot: &mut Vector<f64>) -> Result<()> {
        self.product.run_with_dot(y, Some(x), None, Some(dot))
    }

    fn residual(&self, r: &mut Vector<T>, x: &Vector<T>, b: &Vector<T>) -> Result<()> {
        self.residual.run(r, Some(x), Some(b))
    }
}
