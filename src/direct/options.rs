//! What the user has asked of a direct solver.

use super::budget::Budget;
use crate::control::SolverControl;
use crate::csr::{CsrMatrix, Triangle};
use crate::error::{Error, Result, check_square};
use crate::handle::Handle;
use crate::method::DirectMethod;
use crate::real::Real;

/// The order in which `Cholesky` eliminates the unknowns. It decides the size of the factor.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ordering {
    /// Nested dissection, or minimum degree where that fills less and leaves enough parallelism.
    /// Up to 1,024 rows it is always minimum degree.
    #[default]
    Auto,
    /// Multilevel nested dissection, on rayon's threads.
    NestedDissection,
    /// Approximate minimum degree: quick to find, but with more fill on large meshes.
    MinimumDegree,
    /// Your own: the row to eliminate first, then the second, and so on.
    /// It may be rearranged in ways that add no fill.
    Given(Vec<usize>),
}

/// The settings of `SolverDirect`, whose `with_` methods describe them.
#[derive(Clone, Debug)]
pub(super) struct Options {
    pub(super) handle: Handle,
    pub(super) control: SolverControl,
    /// As it was given, since an unknown name is an error only on first use.
    pub(super) method_name: String,
    pub(super) memory_budget: Option<usize>,
    pub(super) explicit_inverse: bool,
    pub(super) triangle: Option<Triangle>,
    pub(super) ordering: Ordering,
    pub(super) single_precision_factor: bool,
}

impl Options {
    pub(super) fn new(handle: &Handle, control: SolverControl, method_name: &str) -> Self {
        Self {
            handle: handle.clone(),
            control,
            method_name: method_name.to_owned(),
            memory_budget: None,
            explicit_inverse: true,
            triangle: None,
            ordering: Ordering::Auto,
            single_precision_factor: false,
        }
    }

    pub(super) fn method(&self) -> Result<DirectMethod> {
        self.method_name.parse()
    }

    /// The method, if it goes with the other options and can take `a`.
    pub(super) fn check<T: Real>(&self, a: &CsrMatrix<T>) -> Result<DirectMethod> {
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
        self.handle.check_same("the matrix", a.handle())?;
        check_square(a.shape()).and(Ok(method))
    }

    /// The same with another method, and without the options that this one does not take.
    pub(super) fn with_method(&self, method: DirectMethod) -> Self {
        let options = Self { method_name: method.name().to_owned(), ..self.clone() };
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
