//! The scaling that a matrix is factored under, and the refusals that need no factors.

mod balance;
pub(super) mod host;

use host::Scales;

use super::options::Options;
use super::rows::{self, ROWS_HEADER};
use crate::backend::Target;
use crate::backend::cuda::{Call, Grid, In, kernels};
use crate::csr::host::{HostMatrix, symmetry, validate};
use crate::csr::{CsrMatrix, Symmetry, describe};
use crate::error::{Error, Result};
use crate::method::Properties;
use crate::scalar::Scalar;
use crate::vector::Vector;

kernels! {
    source!("scaling.cu", ROWS_HEADER), [scalar = T];
    fn fit_diagonal(n: usize, offsets: &In<u32>, indices: &In<u32>, values: &In<T>, scales: &Out<T>, roots: &Out<T>);
    fn symmetric_norm(
        n: usize, team: u32, offsets: &In<u32>, indices: &In<u32>, values: &In<T>, scales: &In<T>, roots: &In<T>,
        hermitian: bool, tolerance: f64, dominance: f64, partials: &Out<f64>, result: &Out<f64>,
    );
}

/// Powers of two that make `S = diag(rows) A diag(columns)`.
pub(super) struct Scaling<T: Scalar> {
    pub(super) rows: Vector<T>,
    pub(super) columns: Vector<T>,
    /// The 1-norm of `S`.
    pub(super) norm: f64,
    /// Whether the method takes the matrix for Hermitian, as any real symmetric one is.
    pub(super) hermitian: bool,
    /// Whether a complex matrix was declared Hermitian, which its diagonal may belie.
    is_declared_hermitian: bool,
}

impl<T: Scalar> Scaling<T> {
    pub(super) fn new(options: &Options, a: &CsrMatrix<T>) -> Result<Self> {
        let (method, vector) = (options.method()?.properties(), || Vector::zeros(a.handle(), a.shape().0));
        let is_declared_hermitian = T::IS_COMPLEX && options.symmetry == Some(Symmetry::Hermitian);
        let mut scaling = Self {
            rows: vector()?,
            columns: vector()?,
            norm: 0.0,
            hermitian: method.definite,
            is_declared_hermitian,
        };
        scaling.fit(method, a, options.dominance)?;
        Ok(scaling)
    }

    /// A definite method refuses an entry that is more than `dominance` times the mean of its diagonal entries.
    pub(super) fn fit(&mut self, method: Properties, a: &CsrMatrix<T>, dominance: f64) -> Result<()> {
        if self.is_declared_hermitian
            && !method.definite
            && !self.gpu_confirms(a, symmetry::nearly_hermitian::<T>())?
        {
            symmetry::check(&finite_copy(a)?)?;
        }
        if method.pivots_statically() {
            // The ladder scales.
            return self.find_symmetry(method, a);
        } else if !method.definite {
            return self.fit_on_host(a, &host::general);
        }
        // A GPU only tells whether the matrix is symmetric with a positive diagonal. If not, the host finds the cause.
        if let Target::Cuda(call) = a.handle().enter()? {
            self.norm = self.fit_diagonal(&call, a, symmetry::nearly_hermitian::<T>(), Some(dominance))?;
            if self.norm.is_finite() {
                return self.columns.copy_from(&self.rows);
            }
        }
        self.fit_on_host(a, &|a| {
            symmetry::check(a)?;
            host::symmetric(a).and_then(|scales| host::check_dominance(a, dominance).and(Ok(scales)))
        })?;
        // Only an entry far above its two diagonal entries can overflow in scaling.
        if self.norm.is_finite() {
            Ok(())
        } else {
            Err(Error::NotPositiveDefinite { what: "the matrix", row: None })
        }
    }

    /// Those of the equations and of the unknowns, in a solve with the matrix or with its transpose.
    pub(super) fn sides(&self, transposed: bool) -> [&Vector<T>; 2] {
        if transposed { [&self.columns, &self.rows] } else { [&self.rows, &self.columns] }
    }

    /// Whether a matrix of this order has the symmetry up to rounding. The scales are scratch.
    pub(super) fn has_symmetry(&mut self, a: &CsrMatrix<T>, symmetry: Symmetry) -> Result<bool> {
        let tolerance = symmetry::nearly_hermitian::<T>().1;
        match a.handle().is_gpu() {
            true => self.gpu_confirms(a, (symmetry, tolerance)),
            false => Ok(symmetry::first_breach(&finite_copy(a)?, symmetry, tolerance).is_none()),
        }
    }

    /// Finds the symmetry, if the method needs one. The scales are scratch.
    fn find_symmetry(&mut self, method: Properties, a: &CsrMatrix<T>) -> Result<()> {
        if !method.symmetric {
            return Ok(());
        }
        for candidate in symmetry::candidates::<T>() {
            if self.gpu_confirms(a, candidate)? {
                self.hermitian = candidate.0 == Symmetry::Hermitian;
                return Ok(());
            }
        }
        self.hermitian = symmetry::find(&finite_copy(a)?)? == Symmetry::Hermitian;
        Ok(())
    }

    /// Whether the matrix has this symmetry within this tolerance, if a GPU can tell without a copy to the host.
    fn gpu_confirms(&mut self, a: &CsrMatrix<T>, symmetry: (Symmetry, f64)) -> Result<bool> {
        let Target::Cuda(call) = a.handle().enter()? else { return Ok(false) };
        Ok(self.fit_diagonal(&call, a, symmetry, None)?.is_finite())
    }

    /// Sets the row scales, with the others as scratch. Returns the scaled norm, which is not finite if the matrix
    /// lacks the symmetry, or if a definite method gives its `dominance` and must refuse the matrix.
    fn fit_diagonal(
        &mut self,
        call: &Call,
        a: &CsrMatrix<T>,
        (symmetry, tolerance): (Symmetry, f64),
        dominance: Option<f64>,
    ) -> Result<f64> {
        let (n, (_, (offsets, indices, values))) = (self.rows.len(), describe(call, a));
        let (scales, roots) = (call.write(&mut self.rows.buffer), call.write(&mut self.columns.buffer));
        let (team, hermitian) = (rows::team(&a.pattern, 2), symmetry == Symmetry::Hermitian);
        let (rows, lanes) = (Grid::Threads(n), Grid::Wave(n * team as usize));
        // SAFETY: the matrix is valid and square, and both vectors have its order.
        call.fetch(|norm| unsafe {
            kernel::fit_diagonal(call, rows, n, &offsets, &indices, &values, &scales, &roots)?;
            let scales = if dominance.is_some() { In::skip(&scales, 0) } else { call.read_if(None) };
            let (partials, dominance) = (call.partials(), dominance.unwrap_or(f64::INFINITY));
            kernel::symmetric_norm(
                call, lanes, n, team, &offsets, &indices, &values, &scales, &roots, hermitian, tolerance,
                dominance, &partials, &norm,
            )
        })
    }

    pub(super) fn fit_on_host(
        &mut self,
        a: &CsrMatrix<T>,
        scales: &dyn Fn(&HostMatrix<T>) -> Result<Scales<T>>,
    ) -> Result<()> {
        a.pattern.require_on_host("scaling the matrix", [32, 24])?;
        let a = finite_copy(a)?;
        let scales = scales(&a)?;
        self.norm = scales.norm(&a);
        self.rows.copy_from_slice(&scales.rows)?;
        self.columns.copy_from_slice(&scales.columns)
    }
}

/// A user's kernel may have written the values since they were last checked.
pub(super) fn finite_copy<T: Scalar>(a: &CsrMatrix<T>) -> Result<HostMatrix<T>> {
    let a = a.to_host()?;
    validate::check_finite(&a).and(Ok(a))
}

/// `S`, without a copy of its values.
#[derive(Clone, Copy)]
pub(super) struct Scaled<'a, T: Scalar> {
    pub(super) a: &'a CsrMatrix<T>,
    pub(super) scaling: &'a Scaling<T>,
    /// A further factor on the diagonal, for `Engine::factor` alone.
    pub(super) diagonal: f64,
    /// Static pivoting perturbs a smaller pivot to this magnitude.
    pub(super) least_pivot: f64,
}

impl<'a, T: Scalar> Scaled<'a, T> {
    pub(super) fn new(a: &'a CsrMatrix<T>, scaling: &'a Scaling<T>) -> Self {
        Self { a, scaling, diagonal: 1.0, least_pivot: 0.0 }
    }

    /// Its values in the precision `U`.
    pub(super) fn to_host<U: Scalar>(self) -> Result<HostMatrix<U>> {
        let scales = Scales { rows: self.scaling.rows.to_vec()?, columns: self.scaling.columns.to_vec()? };
        Ok(scales.apply(self.a.to_host()?, self.diagonal))
    }
}
