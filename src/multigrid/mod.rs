//! The V-cycle.

mod level;

use std::fmt;

pub use level::Level;
pub(crate) use level::{Steps, first_kind, first_kind_on, on_iterates};

use crate::csr::CsrMatrix;
use crate::direct::SolverDirect;
use crate::error::{Result, check_len};
use crate::handle::Handle;
use crate::null_space::{NullSpace, Projector};
use crate::operator::Preconditioner;
use crate::precond::{Gather, Gathered, InPrecision};
use crate::real::Real;
use crate::vector::Vector;

/// One V-cycle from a zero start, as a preconditioner. Level 0 is the finest.
///
/// It suits CG if the smoothers and the coarse solver are symmetric and each restriction is the
/// transpose of its prolongation. Errors say which level they come from.
///
/// ```
/// use cudirect::{CsrMatrix, Handle, Jacobi, Level, Multigrid, SolverCg, SolverControl, SolverDirect, Vector};
///
/// let (handle, control) = (Handle::auto()?, SolverControl::default());
/// let a = [(0, 0, 2.0), (1, 0, -1.0), (1, 1, 2.0), (2, 1, -1.0), (2, 2, 2.0)];
/// let a = CsrMatrix::from_triplets(&handle, (3, 3), &a)?.to_symmetric()?;
/// let up = CsrMatrix::from_triplets(&handle, (3, 1), &[(0, 0, 0.5), (1, 0, 1.0), (2, 0, 0.5)])?;
/// let level = Level::new(&handle, &a, Jacobi::new(&a)?.with_damping(0.7), &up, up.to_transpose()?)?;
/// let coarse = CsrMatrix::from_triplets(&handle, (1, 1), &[(0, 0, 1.0)])?;
/// let cycle = Multigrid::from_coarse_matrix(vec![level], &SolverDirect::new(&handle, control, "Cholesky"), &coarse)?;
///
/// let (mut x, b) = (Vector::zeros(&handle, 3)?, Vector::from_slice(&handle, &[1.0, 0.0, 1.0])?);
/// assert!(SolverCg::new(&handle, control).solve(&a, &mut x, &b, cycle)?.steps <= 2);
/// # Ok::<(), cudirect::Error>(())
/// ```
pub struct Multigrid<'a, T: Real = f64> {
    stages: Vec<Stage<'a, T>>,
    coarse: CoarseSolver<'a, T>,
    /// The number of levels inside `coarse`, which may be a cycle itself.
    coarse_levels: usize,
    projector: Option<Projector>,
}

pub(crate) type CoarseSolver<'a, T> = Box<dyn Preconditioner<T> + Send + 'a>;

/// Makes the coarse solver from the coarsest matrix. Without the user's types, a builder is compiled only once.
pub(crate) type CoarseMaker<'m, 'a, T> = Box<dyn FnOnce(CsrMatrix<T>) -> Result<CoarseSolver<'a, T>> + 'm>;

pub(crate) fn boxed_maker<'m, 'a, T: Real, P: Preconditioner<T> + Send + 'a>(
    make: impl FnOnce(CsrMatrix<T>) -> Result<P> + 'm,
) -> CoarseMaker<'m, 'a, T> {
    Box::new(|matrix| Ok(Box::new(make(matrix)?)))
}

/// A level with the vectors of the one below it.
struct Stage<'a, T: Real> {
    level: Level<'a, T>,
    coarse_x: Vector<T>,
    coarse_b: Vector<T>,
}

impl<'a, T: Real> Multigrid<'a, T> {
    /// A cycle over `levels`, finest first, with any solver below the last.
    pub fn new(
        handle: &Handle,
        levels: Vec<Level<'a, T>>,
        coarse: impl Preconditioner<T> + Send + 'a,
    ) -> Result<Self> {
        Self::from_boxed(handle, levels, Box::new(coarse))
    }

    #[inline(never)]
    pub(crate) fn from_boxed(
        handle: &Handle,
        levels: Vec<Level<'a, T>>,
        mut coarse: CoarseSolver<'a, T>,
    ) -> Result<Self> {
        handle.check_alike("the number of levels", levels.len())?;
        let mut stages: Vec<Stage<T>> = Vec::new();
        for (index, level) in levels.into_iter().enumerate() {
            let stage = Stage::new(handle, level, stages.last());
            stages.push(stage.map_err(|error| error.on_level(index))?);
        }
        let bottom = stages.len();
        // A preconditioner has no size to ask for, so a trial shows whether it fits.
        if let Some(Stage { coarse_x, coarse_b, .. }) = stages.last_mut() {
            coarse.apply(coarse_x, coarse_b).map_err(|error| error.on_level(bottom))?;
        }
        Ok(Self { stages, coarse, coarse_levels: 1, projector: None })
    }

    /// The same with the factors of `coarse_matrix` below the last level.
    #[inline(never)]
    pub fn from_coarse_matrix(
        levels: Vec<Level<'a, T>>,
        solver: &SolverDirect,
        coarse_matrix: &CsrMatrix<T>,
    ) -> Result<Self> {
        let factors = solver.factor(coarse_matrix).map_err(|error| error.on_level(levels.len()))?;
        Self::new(coarse_matrix.handle(), levels, factors)
    }

    /// A cycle over several ranks. Its coarsest level is gathered, and each rank runs the `rest` of the cycle on it.
    pub(crate) fn above(
        handle: &Handle,
        levels: Vec<Level<'a, T>>,
        gather: Gather,
        rest: Self,
    ) -> Result<Self> {
        let coarse_levels = rest.level_count();
        Ok(Self { coarse_levels, ..Self::new(handle, levels, Gathered::around(gather, rest)?)? })
    }

    /// A cycle of another precision, for vectors of `order` entries.
    pub(crate) fn around<S: Real>(handle: &Handle, order: usize, inner: Multigrid<'a, S>) -> Result<Self> {
        let coarse_levels = inner.level_count();
        Ok(Self { coarse_levels, ..Self::new(handle, Vec::new(), InPrecision::new(handle, order, inner)?)? })
    }

    /// Keeps the result orthogonal to the finest level's null space; `r` must be compatible, as a solver's is.
    /// A singular coarsest matrix needs a null space of its own. The builders see to both.
    pub fn with_null_space(self, space: impl Into<Option<NullSpace>>) -> Result<Self> {
        let space = space.into();
        let space = space.as_ref();
        if let (Some(space), Some(Stage { level, .. })) = (space, self.stages.first()) {
            space.check(&level.handle, level.order)?;
        }
        Ok(Self { projector: space.map(Projector::new).transpose()?, ..self })
    }

    /// The number of levels, the coarsest included.
    pub fn level_count(&self) -> usize {
        self.stages.len() + self.coarse_levels
    }

    #[inline(never)]
    fn run(&mut self, z: &mut Vector<T>, r: &Vector<T>, dot: Option<&mut Vector<f64>>) -> Result<()> {
        if let Some(Stage { level, .. }) = self.stages.first() {
            z.check("z", &level.handle, level.order)?;
            r.check("r", &level.handle, level.order)?;
        }
        cycle(&mut self.stages, &mut *self.coarse, 0, z, r, dot)?;
        let Some(projector) = &mut self.projector else { return Ok(()) };
        z.check("z", projector.space().handle(), projector.space().unknowns())?;
        projector.solution(z)
    }
}

impl<'a, T: Real> Stage<'a, T> {
    fn new(handle: &Handle, level: Level<'a, T>, above: Option<&Self>) -> Result<Self> {
        handle.check_same("the level", &level.handle)?;
        if let Some(above) = above {
            check_len("the operator", above.level.coarse_order, level.order)?;
        }
        let (coarse_x, coarse_b) =
            (Vector::zeros(handle, level.coarse_order)?, Vector::zeros(handle, level.coarse_order)?);
        Ok(Self { level, coarse_x, coarse_b })
    }
}

impl<T: Real> Preconditioner<T> for Multigrid<'_, T> {
    fn apply(&mut self, z: &mut Vector<T>, r: &Vector<T>) -> Result<()> {
        self.run(z, r, None)
    }

    fn apply_dot(&mut self, z: &mut Vector<T>, r: &Vector<T>, dot: &mut Vector<f64>) -> Result<()> {
        dot.check("the dot product's vector", r.handle(), 1)?;
        self.run(z, r, Some(dot))
    }

    fn capturable(&self) -> bool {
        self.coarse.capturable() && self.stages.iter().all(|stage| stage.level.steps.capturable())
    }
}

impl<T: Real> fmt::Debug for Multigrid<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Multigrid").field("levels", &self.level_count()).finish_non_exhaustive()
    }
}

fn cycle<T: Real>(
    stages: &mut [Stage<T>],
    coarse: &mut dyn Preconditioner<T>,
    index: usize,
    x: &mut Vector<T>,
    b: &Vector<T>,
    dot: Option<&mut Vector<f64>>,
) -> Result<()> {
    let here = |result: Result<()>| result.map_err(|error| error.on_level(index));
    let Some((Stage { level, coarse_x, coarse_b }, below)) = stages.split_first_mut() else {
        let solved = match dot {
            Some(dot) => coarse.apply_dot(x, b, dot),
            None => coarse.apply(x, b),
        };
        // A cycle without levels only wraps another, whose errors already name their level.
        return if index == 0 { solved } else { here(solved) };
    };
    here(level.steps.descend(x, b, coarse_b))?;
    // Users' parts may put other vectors in the place of their results.
    let fits = |what, vector: &Vector<T>| here(vector.check(what, &level.handle, level.coarse_order));
    fits("the restricted residual", coarse_b)?;
    cycle(below, coarse, index + 1, coarse_x, coarse_b, None)?;
    fits("the coarse correction", coarse_x)?;
    here(match dot {
        Some(dot) => level.steps.ascend_dot(x, b, coarse_x, dot),
        None => level.steps.ascend(x, b, coarse_x),
    })
}

/// The entry points that `crate::instances` compiles once.
pub(crate) fn instances<T: Real>() -> Vec<*const ()> {
    vec![Multigrid::<T>::from_coarse_matrix as _, Multigrid::<T>::run as _]
}
