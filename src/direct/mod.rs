//! Direct solvers: factor once, solve many times.

mod condition;
mod dense;
mod engine;
mod factors;
mod host_lu;
mod inverse;
mod method;
mod refine;
mod residual;
mod scaled;
mod sparse_cholesky;

pub use factors::Factors;
pub use method::DirectMethod;

use crate::control::{Report, SolverControl};
use crate::csr::CsrMatrix;
use crate::error::{Result, check_square};
use crate::handle::Handle;
use crate::real::Real;
use crate::vector::{Vector, check_vectors};

/// Solves `A x = b` by factoring `A`.
///
/// ```
/// use cudirect::{CsrMatrix, Handle, SolverControl, SolverDirect, Vector};
///
/// let handle = Handle::auto()?;
/// let a = CsrMatrix::from_triplets(&handle, (2, 2), &[(0, 0, 4.0), (0, 1, 2.0), (1, 0, 2.0), (1, 1, 4.0)])?;
/// let b = Vector::from_slice(&handle, &[6.0, 6.0])?;
/// let mut x = Vector::zeros(&handle, 2)?;
///
/// let mut factors = SolverDirect::new(&handle, SolverControl::default(), "Cholesky").factor(&a)?;
/// let report = factors.solve(&mut x, &b)?;
/// assert!(report.relative_residual() < 1e-15);
/// # Ok::<(), cudirect::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SolverDirect {
    handle: Handle,
    control: SolverControl,
    method: String,
    memory_budget: Option<usize>,
    explicit_inverse: bool,
}

impl SolverDirect {
    /// A solver for a [`DirectMethod`] or its name. An unknown name is an error on first use.
    pub fn new(handle: impl AsRef<Handle>, control: SolverControl, method: impl AsRef<str>) -> Self {
        let (handle, method) = (handle.as_ref().clone(), method.as_ref().to_owned());
        Self { handle, control, method, memory_budget: None, explicit_inverse: true }
    }

    /// Refuses a matrix whose factors would take more than `bytes`.
    #[must_use]
    pub fn with_memory_budget(mut self, bytes: usize) -> Self {
        self.memory_budget = Some(bytes);
        self
    }

    /// Whether dense factors may also keep `A⁻¹`, which turns `apply` into one product and doubles
    /// their memory. By default they do, if it fits and passes a test of its accuracy.
    #[must_use]
    pub fn with_explicit_inverse(mut self, allowed: bool) -> Self {
        self.explicit_inverse = allowed;
        self
    }

    /// The tolerance for a solve that cannot reach rounding level. Its step limit is not used.
    pub fn control(&self) -> &SolverControl {
        &self.control
    }

    /// The method, or an error that lists the known names.
    pub fn method(&self) -> Result<DirectMethod> {
        self.method.parse()
    }

    /// Factors `a` for repeated solves. Later changes to `a` do not reach the factors.
    pub fn factor<T: Real>(&self, a: &CsrMatrix<T>) -> Result<Factors<T>> {
        Factors::new(self.clone(), a)
    }

    /// Factors `a` and solves once, as [`Factors::solve`] does. An error leaves `x` as it was.
    pub fn solve<T: Real>(&self, a: &CsrMatrix<T>, x: &mut Vector<T>, b: &Vector<T>) -> Result<Report> {
        // Factoring may take minutes, so the cheap refusals come first.
        check_vectors(&self.handle, check_square(a.shape())?, x, b)?;
        b.check_finite("b")?;
        self.clone().with_explicit_inverse(false).factor(a)?.solve(x, b)
    }
}
