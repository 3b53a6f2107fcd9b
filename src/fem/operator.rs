//! A form on a space, applied element by element without a matrix.

use std::fmt;

use super::assemble;
use super::form::Form;
use super::kernels::{Finish, Kernels};
use super::mesh::Face;
use super::samples::Terms;
use super::space::Space;
use crate::error::Result;
use crate::null_space::{NullSpace, declared};
use crate::operator::Operator;
use crate::ranks::PRECONDITIONER;
use crate::real::Real;
use crate::vector::Vector;

/// The matrix of a [`Form`] on a [`Space`], never assembled. The rows and columns of the fixed
/// unknowns are those of the identity. Products repeat bit for bit. Residuals are in the precision
/// `T`, so CG's check is good only down to about `ε ‖A‖ ‖x‖`.
///
/// ```
/// use cudirect::fem::{ElementOperator, Form, Mesh, Quadrature, Space};
/// use cudirect::{Handle, Jacobi, SolverCg, SolverControl, Vector};
///
/// let handle = Handle::auto()?;
/// let space = Space::new(&handle, &Mesh::kershaw([6, 2, 2], 0.3)?, 3, |_| true)?;
/// let a = ElementOperator::<f64>::new(&space, &Form::laplace())?;
///
/// // -Δu = -2 inside, and u = x² on the boundary.
/// let mut b = space.load(Quadrature::Lobatto, |_| -2.0)?;
/// let mut u = Vector::zeros(&handle, space.unknowns())?;
/// a.constrain(&mut u, &mut b, |[x, _, _]| x * x)?;
/// let solver = SolverCg::new(&handle, SolverControl::new(1000, 1e-11));
/// solver.solve(&a, &mut u, &b, Jacobi::from_diagonal(&a.diagonal()?)?)?;
/// assert!(space.l2_error(&u, |[x, _, _]| x * x)? < 1e-9);
/// # Ok::<(), cudirect::Error>(())
/// ```
pub struct ElementOperator<T: Real = f64> {
    form: Form,
    terms: Terms,
    kernels: Kernels<T>,
    null_space: Option<NullSpace>,
}

impl<T: Real> ElementOperator<T> {
    /// Samples the coefficients and finds the geometry, and on a GPU compiles kernels for this degree and form.
    #[inline(never)]
    pub fn new(space: &Space, form: &Form) -> Result<Self> {
        let _span = tracing::debug_span!("element operator", degree = space.degree()).entered();
        space.handle().check_alike("the form", format!("{form:?}"))?;
        let terms = Terms::new(space, form)?;
        Ok(Self {
            form: form.with_samples(&terms),
            kernels: Kernels::of_form(&terms)?,
            terms,
            null_space: None,
        })
    }

    /// Declares the null space, or withdraws it with `None`. That of a singular form is its
    /// [`constants`](Self::constants).
    pub fn set_null_space(&mut self, space: impl Into<Option<NullSpace>>) -> Result<()> {
        self.null_space = declared(space.into(), self.space().handle(), self.shape())?;
        Ok(())
    }

    /// Those of [`Space::constants`] that its Robin term leaves in its null space. With a reaction term there are none.
    #[inline(never)]
    pub fn constants(&self) -> Result<Option<NullSpace>> {
        let robin_dofs = self.kernels.robin.as_ref().map(|robin| robin.dofs.to_vec()).transpose()?;
        let constants = || self.space().constants_without(&robin_dofs.unwrap_or_default());
        self.terms.reaction.is_none().then(constants).transpose()
    }

    /// The space that it acts on.
    pub fn space(&self) -> &Space {
        &self.kernels.space
    }

    /// The form that it integrates. A [`PMultigrid`](super::PMultigrid) that is given this one reuses the samples of
    /// its coefficients.
    pub fn form(&self) -> &Form {
        &self.form
    }

    /// The diagonal of its matrix.
    #[inline(never)]
    pub fn diagonal(&self) -> Result<Vector<T>> {
        self.space().handle().check_alike(PRECONDITIONER, "from the diagonal")?;
        assemble::diagonal(&self.terms, &mut |_| Ok(()))
    }

    /// Makes `A x = b` the problem with these Dirichlet `values`: writes them to the fixed unknowns
    /// of `x` and `b`, and takes their share off the rest of `b`. Call it once for each load.
    pub fn constrain(
        &self,
        x: &mut Vector<T>,
        b: &mut Vector<T>,
        values: impl Fn([f64; 3]) -> f64,
    ) -> Result<()> {
        self.constrain_to(x, b, &|_, position| values(position))
    }

    /// The same with values that go by face. A node on faces that disagree gets the middle of their range.
    pub fn constrain_by_face(
        &self,
        x: &mut Vector<T>,
        b: &mut Vector<T>,
        values: impl Fn(&Face, [f64; 3]) -> f64,
    ) -> Result<()> {
        self.constrain_to(x, b, &|faces, position| {
            midrange(&mut faces.iter().map(|face| values(face, position)))
        })
    }

    #[inline(never)]
    pub(super) fn constrain_to(
        &self,
        x: &mut Vector<T>,
        b: &mut Vector<T>,
        values: &dyn Fn(&[Face], [f64; 3]) -> f64,
    ) -> Result<()> {
        let (space, fixed) = (self.space(), self.space().fixed());
        space.handle().agree(space.check("x", x).and_then(|()| space.check("b", b)))?;
        let values: Vec<T> = space.fixed_values(values).into_iter().map(T::of).collect();
        let zeros = || Vector::zeros(space.handle(), space.unknowns());
        let (mut lift, mut lifted) = space.handle().agree(zeros().and_then(|first| Ok((first, zeros()?))))?;
        lift.buffer.upload_at(fixed.start, &values)?;
        lift.check_finite("the boundary values")?;
        self.kernels.run(&mut lifted, &lift, Finish::Lift(b))?;
        b.copy_from(&lifted)?;
        b.buffer.upload_at(fixed.start, &values)?;
        x.buffer.upload_at(fixed.start, &values)
    }
}

/// Halfway between the least and the largest. Unlike a mean, it is exact for equal values. A NaN stays.
fn midrange(values: &mut dyn Iterator<Item = f64>) -> f64 {
    let (low, high, sum) = values.fold((f64::INFINITY, f64::NEG_INFINITY, 0.0), |(low, high, sum), value| {
        (value.min(low), value.max(high), sum + value)
    });
    if sum.is_nan() { sum } else { low.midpoint(high) }
}

impl<T: Real> Operator<T> for ElementOperator<T> {
    fn shape(&self) -> (usize, usize) {
        (self.space().unknowns(), self.space().unknowns())
    }

    fn apply(&self, y: &mut Vector<T>, x: &Vector<T>) -> Result<()> {
        self.kernels.run(y, x, Finish::Product)
    }

    fn capturable(&self) -> bool {
        true
    }

    fn apply_dot(&self, y: &mut Vector<T>, x: &Vector<T>, dot: &mut Vector<f64>) -> Result<()> {
        self.kernels.run_dot(y, x, dot)
    }

    fn residual(&self, r: &mut Vector<T>, x: &Vector<T>, b: &Vector<T>) -> Result<()> {
        self.kernels.run(r, x, Finish::Residual(b))
    }

    /// The largest of a few products with random vectors is near each row's 2-norm. The diagonal would take longer.
    #[inline(never)]
    fn row_sizes(&self, sizes: &mut Vector<T>) -> Result<bool> {
        const PROBES: usize = 6;
        self.space().check("the vector of row sizes", sizes)?;
        sizes.fill(T::zero())?;
        let copies = sizes.try_clone().and_then(|first| Ok((first, sizes.try_clone()?)));
        let (mut probe, mut product) = self.space().handle().agree(copies)?;
        for seed in 0..PROBES {
            probe.fill_with_probe(seed)?;
            self.apply(&mut product, &probe)?;
            sizes.keep_larger(&product)?;
        }
        Ok(true)
    }

    fn null_space(&self) -> Option<&NullSpace> {
        self.null_space.as_ref()
    }
}

impl<T: Real> fmt::Debug for ElementOperator<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ElementOperator<{}>({:?} on {:?})", T::NAME, self.form(), self.space())
    }
}
