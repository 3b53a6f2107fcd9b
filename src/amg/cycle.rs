//! The cycle as users hold it, and the descent through the levels that sets it up.

use std::fmt;
use std::sync::Arc;

use super::coarsening::{Coarsened, Coarsening};
use super::scaled::{EnergyFloor, Modes, Scaled};
use super::summary::{Hierarchy, LevelSize};
use super::{AlgebraicMultigrid, coarsest, rows};
use crate::csr::{CsrMatrix, Entries, Pattern};
use crate::direct::{Analysis, Factors, SolverDirect};
use crate::error::{Error, Result};
use crate::multigrid::Multigrid;
use crate::operator::{Operator, Preconditioner};
use crate::precond::{InPrecision, MatrixPreconditioner};
use crate::real::Real;
use crate::vector::Vector;

/// A guard against graphs that shed a few nodes at a time. Halving 2³¹ rows takes fewer.
const MOST_LEVELS: usize = 40;
/// The diagonal dominates if no row's other entries sum to more than so many times it.
const DOMINANT: f64 = 1.5;

/// A V-cycle from [`AlgebraicMultigrid::build`], as a preconditioner. See [`AlgebraicMultigrid`] for an example.
pub struct AlgebraicCycle<T: Real = f64> {
    setup: Setup,
    /// Absent after a failed `update`.
    cycle: Option<Multigrid<'static, T>>,
    hierarchy: Hierarchy,
}

/// What new values on the same pattern can use again.
struct Setup {
    options: AlgebraicMultigrid,
    solver: SolverDirect,
    pattern: Arc<Pattern>,
    /// The number of near-null vectors.
    modes: usize,
    coarsenings: Vec<Coarsening>,
    analysis: Option<Analysis<f64>>,
}

impl<T: Real> AlgebraicCycle<T> {
    pub(super) fn new(options: &AlgebraicMultigrid, a: &CsrMatrix<T>, solver: &SolverDirect) -> Result<Self> {
        let _span = tracing::debug_span!("build algebraic multigrid").entered();
        solver.check(a)?;
        let (options, solver, pattern) = (options.clone(), solver.clone(), a.pattern.clone());
        let mut setup = Setup { options, solver, pattern, modes: 0, coarsenings: Vec::new(), analysis: None };
        let (cycle, hierarchy) = setup.build_levels(a)?;
        Ok(Self { setup, cycle: Some(cycle), hierarchy })
    }

    /// Follows new values on the same pattern, with the aggregates and product patterns kept. Build anew
    /// when the strong connections have moved.
    ///
    /// Another pattern is refused and changes nothing. After any other error, the cycle is refused until an
    /// `update` succeeds.
    #[inline(never)]
    pub fn update(&mut self, a: &CsrMatrix<T>) -> Result<()> {
        let _span = tracing::debug_span!("update algebraic multigrid").entered();
        self.setup.solver.check(a)?;
        if !self.setup.pattern.equals(a.handle(), &a.pattern)? {
            return Err(Error::PatternMismatch);
        }
        // The old levels go first, so that the peak is that of one setup.
        self.cycle = None;
        let (cycle, hierarchy) = self.setup.build_levels(a)?;
        (self.cycle, self.hierarchy) = (Some(cycle), hierarchy);
        Ok(())
    }

    /// The sizes of its levels.
    pub fn hierarchy(&self) -> &Hierarchy {
        &self.hierarchy
    }

    fn cycle(&mut self) -> Result<&mut Multigrid<'static, T>> {
        self.cycle.as_mut().ok_or(Error::NotFactored)
    }
}

impl Setup {
    fn build_levels<T: Real>(&mut self, a: &CsrMatrix<T>) -> Result<(Multigrid<'static, T>, Hierarchy)> {
        let (handle, (modes, constants)) = (a.handle(), self.options.modes(a)?);
        if std::mem::replace(&mut self.modes, modes.count) != modes.count {
            (self.coarsenings, self.analysis) = (Vec::new(), None);
        }
        if self.is_last(0, a.shape().0, &modes) {
            let factors = self.solver.factor(a).map_err(|error| error.on_level(0))?;
            let levels = vec![LevelSize::coarsest(a.shape().0, a.nnz())];
            return Ok((Multigrid::new(handle, Vec::new(), factors)?, Hierarchy { levels }));
        }

        let dominance = rows::clear_dominant_rows(Entries::of(a), 0.0, &mut Vector::zeros(handle, 0)?)?;
        if !dominance.is_finite() {
            a.check_finite()?;
        }
        let dominant = constants && modes.is_scalar() && dominance <= DOMINANT;
        let floor = EnergyFloor::of(a);
        let mut last = self.coarsen(0, a, modes, floor, dominant)?;
        let (mut levels, mut sizes) = (vec![last.level], vec![last.size]);
        while !self.is_last(levels.len(), last.coarse.shape().0, &last.modes) {
            last = self.coarsen(levels.len(), &last.coarse, last.modes, floor, false)?;
            levels.push(last.level);
            sizes.push(last.size);
        }

        let order = last.coarse.shape().0;
        sizes.push(LevelSize::coarsest(order, last.coarse.nnz()));
        let factors =
            self.factor(&last.coarse, last.modes, floor).map_err(|error| error.on_level(levels.len()))?;
        let cycle = Multigrid::new(handle, levels, InPrecision::new(handle, order, factors)?)?;
        Ok((cycle.with_null_space(a.null_space().cloned())?, Hierarchy { levels: sizes }))
    }

    fn is_last(&self, index: usize, rows: usize, modes: &Modes) -> bool {
        rows <= self.options.coarse_size.max(modes.block) || index + 1 == MOST_LEVELS
    }

    fn coarsen<V: Real, T: Real>(
        &mut self,
        index: usize,
        a: &CsrMatrix<V>,
        modes: Modes,
        floor: EnergyFloor,
        dominant: bool,
    ) -> Result<Coarsened<T>> {
        let _span = if index == 0 {
            tracing::debug_span!("finest level")
        } else {
            tracing::debug_span!("coarser levels")
        }
        .entered();
        let coarsened = Scaled::new(a, modes, floor, index == 0).and_then(|fine| {
            if index == self.coarsenings.len() {
                self.coarsenings.push(Coarsening::new(&fine)?);
            }
            let coarsen = if self.options.single {
                Coarsening::coarsen::<V, T, f32>
            } else {
                Coarsening::coarsen::<V, T, T>
            };
            coarsen(&self.coarsenings[index], fine, dominant)
        });
        coarsened.map_err(|error| error.on_level(index))
    }

    fn factor(&mut self, a: &CsrMatrix<f64>, modes: Modes, floor: EnergyFloor) -> Result<Factors<f64>> {
        let _span = tracing::debug_span!("coarsest level").entered();
        let matrix = coarsest::matrix(&Scaled::new(a, modes, floor, false)?, floor)?;
        if self.analysis.is_none() {
            self.analysis = self.solver.analyse_symmetric(&matrix)?;
        }
        self.analysis
            .as_ref()
            .map_or_else(|| self.solver.factor(&matrix), |analysis| analysis.factor(&matrix))
    }
}

impl<T: Real> Preconditioner<T> for AlgebraicCycle<T> {
    fn apply(&mut self, z: &mut Vector<T>, r: &Vector<T>) -> Result<()> {
        self.cycle()?.apply(z, r)
    }

    fn apply_dot(&mut self, z: &mut Vector<T>, r: &Vector<T>, dot: &mut Vector<f64>) -> Result<()> {
        self.cycle()?.apply_dot(z, r, dot)
    }

    fn capturable(&self) -> bool {
        self.cycle.as_ref().is_some_and(Multigrid::capturable)
    }
}

impl<T: Real> MatrixPreconditioner<T> for AlgebraicCycle<T> {
    #[inline(never)]
    fn update(&mut self, a: &CsrMatrix<T>) -> Result<()> {
        AlgebraicCycle::update(self, a)
    }
}

impl<T: Real> fmt::Debug for AlgebraicCycle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AlgebraicCycle").field("hierarchy", &self.hierarchy).finish_non_exhaustive()
    }
}
