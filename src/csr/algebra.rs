//! Arithmetic on sparse matrices.

use super::CsrMatrix;
use super::kernels::{self, RowValue};
use crate::error::{Result, check_square};
use crate::host;
use crate::null_space::NullSpace;
use crate::operator::Operator;
use crate::real::Real;
use crate::vector::Vector;

impl<T: Real> CsrMatrix<T> {
    /// Enqueues `y = y + A x`.
    pub fn apply_add(&self, y: &mut Vector<T>, x: &Vector<T>) -> Result<()> {
        self.multiply(y, x, T::one(), None)
    }

    /// Enqueues `y = Aᵀ x`. The first call after new values stores the transpose.
    pub fn apply_transpose(&self, y: &mut Vector<T>, x: &Vector<T>) -> Result<()> {
        self.transpose()?.apply(y, x)
    }

    /// Enqueues `y = y + Aᵀ x`. The first call after new values stores the transpose.
    pub fn apply_transpose_add(&self, y: &mut Vector<T>, x: &Vector<T>) -> Result<()> {
        self.transpose()?.apply_add(y, x)
    }

    /// The transpose, as a matrix of its own.
    pub fn to_transpose(&self) -> Result<Self> {
        self.pattern.require_room_for_transpose()?;
        Self::from_host(self.handle(), &host::transpose(&self.to_host()?))
    }

    /// The symmetric matrix of which this is the lower or the upper triangle. CG needs both,
    /// and so does a direct solver unless it is told of the triangle.
    pub fn to_symmetric(&self) -> Result<Self> {
        check_square(self.shape())?;
        let whole = Self::from_host(self.handle(), &host::symmetry::from_triangle(&self.to_host()?)?)?;
        Ok(Self { null_space: self.null_space.clone(), ..whole })
    }

    /// The diagonal, with 0 where no entry is stored.
    pub fn diagonal(&self) -> Result<Vector<T>> {
        self.for_rows(self.shape().0.min(self.shape().1), RowValue::Diagonal)
    }

    /// `A = factor * A`.
    pub fn scale(&mut self, factor: T) -> Result<()> {
        self.values_mut().scale(factor)
    }

    /// `A = diag(rows) A diag(columns)`.
    pub fn scale_rows_and_columns(&mut self, rows: &Vector<T>, columns: &Vector<T>) -> Result<()> {
        rows.check("the vector of row factors", self.handle(), self.shape().0)?;
        columns.check("the vector of column factors", self.handle(), self.shape().1)?;
        let pattern = self.pattern.clone();
        kernels::scale(&pattern, self.values_mut(), rows, columns)
    }

    /// The largest sum of magnitudes in a column.
    pub fn norm1(&self) -> Result<f64> {
        self.to_transpose()?.norm_inf()
    }

    /// The largest sum of magnitudes in a row: the norm that goes with [`Vector::norm_inf`].
    pub fn norm_inf(&self) -> Result<f64> {
        self.for_rows(self.shape().0, RowValue::Magnitudes)?.norm_inf()
    }

    /// The square root of the sum of all squared entries.
    pub fn norm_frobenius(&self) -> Result<f64> {
        self.values.norm2()
    }

    pub(super) fn for_rows(&self, rows: usize, value: RowValue) -> Result<Vector<T>> {
        let mut result = Vector::zeros(self.handle(), rows)?;
        kernels::for_rows(self, &mut result, value)?;
        Ok(result)
    }

    pub(crate) fn bytes(&self) -> usize {
        4 * (self.shape().0 + self.nnz()) + self.values.bytes()
    }

    /// `y = A x + beta y`.
    fn multiply(
        &self,
        y: &mut Vector<T>,
        x: &Vector<T>,
        beta: T,
        dot: Option<&mut Vector<f64>>,
    ) -> Result<()> {
        x.check("x", self.handle(), self.shape().1)?;
        y.check("y", self.handle(), self.shape().0)?;
        let _span =
            tracing::trace_span!("matrix product", bytes = self.bytes() + x.bytes() + y.bytes()).entered();
        kernels::multiply(self, (y, x), beta, dot)
    }
}

impl<T: Real> Operator<T> for CsrMatrix<T> {
    fn shape(&self) -> (usize, usize) {
        self.pattern.shape
    }

    fn apply(&self, y: &mut Vector<T>, x: &Vector<T>) -> Result<()> {
        self.multiply(y, x, T::zero(), None)
    }

    fn apply_dot(&self, y: &mut Vector<T>, x: &Vector<T>, dot: &mut Vector<f64>) -> Result<()> {
        x.check_like("y", y)?;
        dot.check("the dot product's vector", self.handle(), 1)?;
        self.multiply(y, x, T::zero(), Some(dot))
    }

    fn capturable(&self) -> bool {
        true
    }

    fn accurate_residual(&self, r: &mut Vector<T>, x: &Vector<T>, b: &Vector<T>) -> Result<()> {
        x.check("x", self.handle(), self.shape().1)?;
        b.check("b", self.handle(), self.shape().0)?;
        b.check_like("r", r)?;
        let _span =
            tracing::trace_span!("true residual", bytes = self.bytes() + x.bytes() + 2 * b.bytes()).entered();
        kernels::residual(self, r, x, b)
    }

    fn row_sizes(&self, sizes: &mut Vector<T>) -> Result<bool> {
        sizes.check("the vector of row sizes", self.handle(), self.shape().0)?;
        kernels::for_rows(self, sizes, RowValue::Largest).and(Ok(true))
    }

    fn null_space(&self) -> Option<&NullSpace> {
        self.null_space.as_ref()
    }
}
