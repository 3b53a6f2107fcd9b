//! Builds the hierarchy of degrees.

use super::form::{Form, Geometry, Quadrature};
use super::space::Space;
use super::{assemble, level, weights};
use crate::csr::CsrMatrix;
use crate::direct::SolverDirect;
use crate::error::{Error, Result};
use crate::multigrid::{CoarseMaker, Multigrid, boxed_maker};
use crate::null_space::NullSpace;
use crate::operator::Preconditioner;
use crate::precond::{Gather, Gathered, InPrecision};
use crate::real::Real;

/// Builds a V-cycle for a positive definite [`Form`], over ever lower degrees on the same mesh.
///
/// The degrees fall as 8 or 7, 4, 2, 1, or as 6 or 5, 3, 1. Each level smooths by Chebyshev steps on
/// its diagonal. The matrix of degree 1 is assembled and solved in f64, whatever the cycle's precision.
///
/// ```
/// use cudirect::fem::{ElementOperator, Form, Mesh, PMultigrid, Space};
/// use cudirect::{Handle, SolverCg, SolverControl, SolverDirect, Vector};
///
/// let (handle, form) = (Handle::auto()?, Form::laplace());
/// let space = Space::new(&handle, &Mesh::unit_box([4, 4, 4])?, 4, |_| true)?;
/// let coarse = SolverDirect::new(&handle, SolverControl::default(), "Cholesky");
/// let cycle = PMultigrid::new().build(&space, &form, &coarse)?;
///
/// let (a, b) = (ElementOperator::<f64>::new(&space, &form)?, space.load(form.quadrature(), |_| 1.0)?);
/// let mut u = Vector::zeros(&handle, space.unknowns())?;
/// let report = SolverCg::new(&handle, SolverControl::new(20, 1e-10)).solve(&a, &mut u, &b, cycle)?;
/// assert!(report.steps < 10);
/// # Ok::<(), cudirect::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct PMultigrid {
    smoothing_degree: usize,
    single: bool,
    null_space: Option<NullSpace>,
}

impl Default for PMultigrid {
    fn default() -> Self {
        Self { smoothing_degree: 4, single: true, null_space: None }
    }
}

impl PMultigrid {
    /// Smooths in f32, by four steps on the way down and up.
    pub fn new() -> Self {
        Self::default()
    }

    /// Smooths by this many steps, from 1 to 64. More suit stretched or sheared elements.
    #[must_use]
    pub fn with_smoothing_degree(mut self, degree: usize) -> Self {
        self.smoothing_degree = degree;
        self
    }

    /// Whether the cycle smooths in f32, as it does by default, or in the precision of its vectors. GMRES and
    /// BiCGStab want the latter, since they rely on a preconditioner that is linear to rounding. So does a form whose
    /// entries lie outside the range of f32.
    #[must_use]
    pub fn with_single_precision(mut self, single: bool) -> Self {
        self.single = single;
        self
    }

    /// For a singular form: the [`Space::constants`] that its operator has declared. Each degree gets its own.
    #[must_use]
    pub fn with_null_space(mut self, constants: impl Into<Option<NullSpace>>) -> Self {
        self.null_space = constants.into();
        self
    }

    /// The cycle with a direct solve at the bottom.
    #[inline(never)]
    pub fn build<T: Real>(
        &self,
        space: &Space,
        form: &Form,
        coarse: &SolverDirect,
    ) -> Result<Multigrid<'static, T>> {
        coarse.check_alike(space.handle())?;
        self.build_with(space, form, |matrix| coarse.local().factor(&matrix))
    }

    /// The cycle with any solver at the bottom, which `coarse` makes from the matrix of degree 1. That is whole
    /// on each rank, and on [`Handle::local`](crate::Handle::local).
    pub fn build_with<'a, T: Real, P: Preconditioner<f64> + Send + 'a>(
        &self,
        space: &Space,
        form: &Form,
        coarse: impl FnOnce(CsrMatrix<f64>) -> Result<P>,
    ) -> Result<Multigrid<'a, T>> {
        self.build_boxed(space, form, boxed_maker(coarse))
    }

    #[inline(never)]
    fn build_boxed<'a, T: Real>(
        &self,
        space: &Space,
        form: &Form,
        coarse: CoarseMaker<'_, 'a, f64>,
    ) -> Result<Multigrid<'a, T>> {
        let _span = tracing::debug_span!("build p-multigrid", degree = space.degree()).entered();
        let options = (self.smoothing_degree, self.single, format!("{form:?}"));
        space.handle().check_alike("the smoothing degree and precision, and the form,", options)?;
        if self.single && size_of::<T>() > size_of::<f32>() {
            let inner = self.in_precision::<f32>(space, form, coarse)?;
            return Multigrid::around(space.handle(), space.unknowns(), inner);
        }
        self.in_precision(space, form, coarse)
    }

    fn in_precision<'a, T: Real>(
        &self,
        space: &Space,
        form: &Form,
        coarse: CoarseMaker<'_, 'a, f64>,
    ) -> Result<Multigrid<'a, T>> {
        let steps = self.smoothing_degree;
        if !(1..=64).contains(&steps) {
            return Err(Error::InvalidArgument(format!("the smoothing degree must be 1 to 64, not {steps}")));
        }
        form.quadrature.rule(space.degree())?;
        let geometry =
            if weights::can_recompute::<T>(space) { Geometry::Recomputed } else { Geometry::Stored };
        let (mut space, mut form) = (space.clone(), form.clone().with_geometry(geometry));
        let mut levels = Vec::new();
        while space.degree() > 1 {
            let lower = space.coarsened(lower_degree(space.degree()))?;
            levels.push(
                level::new(&space, &form, &lower, steps).map_err(|error| error.on_level(levels.len()))?,
            );
            form.quadrature = coarsened(form.quadrature, space.degree(), lower.degree());
            space = lower;
        }
        let (handle, bottom) = (space.handle(), levels.len());
        let on_one_rank = |space: &Space| {
            let mut matrix = assemble::matrix(space, &form)?;
            matrix.set_null_space(self.null_space.as_ref().map(|_| space.constants()).transpose()?)?;
            InPrecision::new(space.handle(), space.unknowns(), coarse(matrix)?)
        };
        let cycle = if handle.ranks() == 1 {
            Multigrid::new(handle, levels, on_one_rank(&space).map_err(|error| error.on_level(bottom))?)
        } else {
            let parts = space.whole().and_then(|whole| Ok((gather(&space, &whole)?, on_one_rank(&whole)?)));
            let (gather, solver) = handle.agree(parts).map_err(|error| error.on_level(bottom))?;
            Multigrid::new(handle, levels, Gathered::around(gather, solver)?)
        };
        cycle?.with_null_space(self.null_space.clone())
    }
}

/// For spaces of degree 1, whose unknowns are the vertices.
fn gather(own: &Space, whole: &Space) -> Result<Gather> {
    let mut places = vec![0; own.unknowns()];
    let pairs = own.vertex_unknowns().into_iter().zip(whole.vertex_unknowns());
    pairs.filter_map(|(dof, place)| dof.zip(place)).for_each(|(dof, place)| places[dof] = place);
    Gather::new(own.handle(), whole.unknowns(), places.into_iter())
}

/// A level of degree 2 below one of degree 3 costs more than it gains.
pub(super) fn lower_degree(degree: usize) -> usize {
    if degree == 3 { 1 } else { degree.div_ceil(2) }
}

/// The rule for a lower degree, with as many points beyond its nodes. At degree 1, Lobatto's would overestimate the
/// stiffness by far.
fn coarsened(quadrature: Quadrature, from: usize, to: usize) -> Quadrature {
    match quadrature {
        Quadrature::Gauss(points) => Quadrature::Gauss(points + to - from),
        Quadrature::Lobatto if to == 1 => Quadrature::Gauss(2),
        Quadrature::Lobatto => Quadrature::Lobatto,
    }
}
