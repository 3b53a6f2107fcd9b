//! What the user has asked of a direct solver.

use std::sync::Arc;

use super::budget::Budget;
use super::ordering::Ordering;
use crate::control::SolverControl;
use crate::csr::{CsrMatrix, Symmetry, Triangle};
use crate::error::{Error, Result, check_len, check_square};
use crate::handle::Handle;
use crate::method::DirectMethod;
use crate::scalar::Scalar;

/// The settings of `SolverDirect`, whose `with_` methods describe them.
#[derive(Clone, Debug)]
pub(super) struct Options {
    pub(super) handle: Handle,
    pub(super) control: SolverControl,
    /// As it was given, since an unknown name is an error only on first use.
    pub(super) method_name: String,
    pub(super) memory_budget: Option<usize>,
    pub(super) explicit_inverse: bool,
    /// Whether `auto` may turn to CG where no factor fits.
    pub(super) may_iterate: bool,
    pub(super) triangle: Option<Triangle>,
    pub(super) symmetry: Option<Symmetry>,
    pub(super) ordering: Ordering,
    pub(super) single_precision_factor: bool,
    pub(super) nearly_singular: bool,
    pub(super) signs: Option<Arc<[i8]>>,
    /// `auto` has Cholesky refuse a diagonal that is weaker than this before it orders, since LDLT needs another order.
    pub(super) dominance: f64,
}

impl Options {
    pub(super) fn new(handle: &Handle, control: SolverControl, method_name: &str) -> Self {
        Self {
            handle: handle.clone(),
            control,
            method_name: method_name.to_owned(),
            memory_budget: None,
            explicit_inverse: true,
            may_iterate: true,
            triangle: None,
            symmetry: None,
            ordering: Ordering::Auto,
            single_precision_factor: false,
            nearly_singular: false,
            signs: None,
            dominance: f64::INFINITY,
        }
    }

    pub(super) fn method(&self) -> Result<DirectMethod> {
        self.method_name.parse()
    }

    /// How a triangle is completed, if that is declared or the method leaves no choice.
    pub(super) fn symmetry(&self) -> Result<Option<Symmetry>> {
        Ok(self.symmetry.or(self.method()?.properties().definite.then_some(Symmetry::Hermitian)))
    }

    /// The method, if it goes with the other options and can take `a`.
    pub(super) fn check<T: Scalar>(&self, a: &CsrMatrix<T>) -> Result<DirectMethod> {
        self.check_for::<T>(a.handle(), a.shape())
    }

    /// The same for matrices of this handle and shape.
    pub(super) fn check_for<T: Scalar>(
        &self,
        handle: &Handle,
        shape: (usize, usize),
    ) -> Result<DirectMethod> {
        let method = self.method()?;
        self.handle.require_one_rank("SolverDirect")?;
        self.control.validate()?;
        if !method.properties().multifrontal
            && (self.single_precision_factor || self.ordering != Ordering::Auto)
        {
            return Err(Error::InvalidArgument(format!(
                "{method} takes neither an ordering nor a factor in f32"
            )));
        }
        self.handle.check_same("the matrix", handle)?;
        let order = check_square(shape)?;
        if T::IS_COMPLEX && self.triangle.is_some() && self.symmetry()?.is_none() {
            let message = "a complex triangle may be half of a symmetric or of a Hermitian matrix; \
                           say which by with_symmetry";
            return Err(Error::InvalidArgument(message.to_owned()));
        }
        if let Some(signs) = &self.signs {
            if !matches!(method, DirectMethod::Auto | DirectMethod::Ldlt) {
                return Err(Error::InvalidArgument(format!("{method} takes no signs of pivots; use LDLT")));
            }
            check_len("the array of signs", order, signs.len())?;
            if let Some(row) = signs.iter().position(|sign| sign.unsigned_abs() != 1) {
                return Err(Error::InvalidArgument(format!(
                    "the sign of row {row} is {}, not 1 or -1",
                    signs[row]
                )));
            }
        }
        Ok(method)
    }

    /// The same with another method, and without the options that this one does not take.
    pub(super) fn with_method(&self, method: DirectMethod) -> Self {
        let options = Self {
            method_name: method.name().to_owned(),
            signs: self.signs.clone().filter(|_| method == DirectMethod::Ldlt),
            ..self.clone()
        };
        if method.properties().multifrontal {
            options
        } else {
            Self { ordering: Ordering::Auto, single_precision_factor: false, ..options }
        }
    }

    pub(super) fn budget(&self) -> Budget<'_> {
        Budget { handle: &self.handle, limit: self.memory_budget }
    }
}
