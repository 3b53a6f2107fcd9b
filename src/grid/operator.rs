//! A stencil on a box, as an operator.

use std::fmt;
use std::sync::Arc;

use super::coefficients::Coefficients;
use super::sample::{Outward, Sampled, sample};
use super::stencil::Stencil;
use super::weights::{Weights, check_size};
use super::{assemble, boundary, product};
use crate::csr::CsrMatrix;
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::null_space::{NullSpace, declared};
use crate::operator::Operator;
use crate::real::Real;
use crate::vector::Vector;

/// A symmetric stencil on a box of points, with zeros outside. Clones share its weights.
///
/// Point `[i, j, k]` is entry `i + nx * (j + ny * k)` of a vector. The box has 1 to 2³⁰ points
/// along each axis, and fewer than 2³¹ - 1 in all.
#[derive(Clone)]
pub struct StencilOperator<T: Real = f64> {
    pub(super) coefficients: Coefficients<T>,
    surface: Surface,
    /// For each axis, at its lower and upper face.
    pub(super) insulated: [[bool; 2]; 3],
    null_space: Option<NullSpace>,
}

/// Where the weights that leave the box are found.
#[derive(Clone)]
enum Surface {
    Constant(Box<Stencil>),
    Listed(Arc<Vec<Outward>>),
}

impl<T: Real> StencilOperator<T> {
    /// The same weights at all of `[nx, ny, nz]` points. This takes no device memory.
    pub fn new(handle: &Handle, size: [usize; 3], stencil: Stencil) -> Result<Self> {
        check_size(size)?;
        if !stencil.weights().iter().all(|&weight| T::of(weight).is_finite()) {
            return Err(Error::NotFinite {
                what: "the stencil, rounded to the working precision,",
                row: None,
            });
        }
        let coefficients =
            Coefficients { handle: handle.clone(), weights: Weights::constant(size, stencil), stored: None };
        let surface = Surface::Constant(Box::new(stencil));
        Ok(Self { coefficients, surface, insulated: [[false; 2]; 3], null_space: None })
    }

    /// Weights that vary: `weights` gives those of a point, in the order of [`Stencil::new`].
    ///
    /// Two points must give each other the same weight, up to rounding. The function is called twice
    /// for each point, from many threads. The device stores 14 numbers for a point, or 4 if no weight
    /// but those of the centre and the faces is used.
    pub fn from_fn(
        handle: &Handle,
        size: [usize; 3],
        weights: impl Fn([usize; 3]) -> [f64; 27] + Sync,
    ) -> Result<Self> {
        check_size(size)?;
        let Sampled { stored, typical, outward, insulated } = sample(handle, size, weights)?;
        let (weights, stored) = (Weights::constant(size, typical), Some(Arc::new(stored)));
        let coefficients = Coefficients { handle: handle.clone(), weights, stored };
        Ok(Self { coefficients, surface: Surface::Listed(Arc::new(outward)), insulated, null_space: None })
    }

    /// Declares the null space, or withdraws it with `None`. With all faces insulated, it is
    /// [`NullSpace::constant`].
    pub fn set_null_space(&mut self, space: impl Into<Option<NullSpace>>) -> Result<()> {
        self.null_space = declared(space.into(), self.handle(), self.shape())?;
        Ok(())
    }

    /// The handle that it runs on.
    pub fn handle(&self) -> &Handle {
        &self.coefficients.handle
    }

    /// The points along x, y and z.
    pub fn size(&self) -> [usize; 3] {
        self.coefficients.size()
    }

    /// The diagonal, for [`Jacobi`](crate::Jacobi) and [`Chebyshev`](crate::Chebyshev).
    pub fn diagonal(&self) -> Result<Vector<T>> {
        self.coefficients.diagonal()
    }

    /// The same operator as a matrix, without the weights that are zero at every point.
    pub fn to_csr(&self) -> Result<CsrMatrix<T>> {
        let mut matrix = assemble::to_csr(&self.coefficients)?;
        matrix.set_null_space(self.null_space.clone())?;
        Ok(matrix)
    }

    /// Adds to `b` what Dirichlet values other than zero contribute.
    ///
    /// `value` gets points just outside the box: one of their coordinates is -1 or the axis's length.
    pub fn add_boundary_values(&self, b: &mut Vector<T>, value: impl FnMut([isize; 3]) -> f64) -> Result<()> {
        let size = self.size();
        b.check("b", self.handle(), self.coefficients.points())?;
        match &self.surface {
            Surface::Constant(stencil) => {
                boundary::add_values(b, size, boundary::outward(size, **stencil), value)
            }
            Surface::Listed(outward) => boundary::add_values(b, size, outward.iter().copied(), value),
        }
    }
}

impl<T: Real> Operator<T> for StencilOperator<T> {
    fn shape(&self) -> (usize, usize) {
        self.coefficients.shape()
    }

    fn apply(&self, y: &mut Vector<T>, x: &Vector<T>) -> Result<()> {
        self.coefficients.apply(y, x)
    }

    fn capturable(&self) -> bool {
        true
    }

    fn apply_dot(&self, y: &mut Vector<T>, x: &Vector<T>, dot: &mut Vector<f64>) -> Result<()> {
        product::run(&self.coefficients, y, x, None, Some(dot))
    }

    fn residual(&self, r: &mut Vector<T>, x: &Vector<T>, b: &Vector<T>) -> Result<()> {
        product::run(&self.coefficients, r, x, Some(b), None)
    }

    fn null_space(&self) -> Option<&NullSpace> {
        self.null_space.as_ref()
    }
}

impl<T: Real> fmt::Debug for StencilOperator<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StencilOperator<{}>({:?} on {})", T::NAME, self.size(), self.handle())
    }
}
