//! One level's matrix with what the setup derives from its diagonal.

use super::aggregate::{Aggregates, aggregate};
use super::labels::{Labels, expand};
use super::rows;
use crate::backend::Buffer;
use crate::csr::product::{self, Right};
use crate::csr::{CsrMatrix, Entries};
use crate::error::{Error, Result};
use crate::null_space::NullSpace;
use crate::operator::Operator;
use crate::real::Real;
use crate::vector::{Map, Vector};

/// The threshold for the strength of a connection, relative to the row's strongest. It lies above the quarter that
/// bilinear and
/// trilinear elements leave across a weak direction, however weak.
const THRESHOLD: f64 = 0.3;
/// The same between blocks, by their Frobenius norms. It is lower because all entries then smooth the prolongation.
const BLOCK_THRESHOLD: f64 = 0.15;
/// A row whose other entries sum to no more than this share of its diagonal is left to the smoother.
const STRONGLY_DOMINANT: f64 = 0.2;
/// Below this ratio of the off-diagonal sum to the diagonal, a scaled row is a Dirichlet or penalty row.
const DETACHED: f64 = 1e-8;

/// Near-null vectors, one after another.
pub(super) struct Modes {
    pub(super) values: Vector<f64>,
    pub(super) count: usize,
    /// Rows in a node.
    pub(super) block: usize,
}

/// Which energies `vᵀ A v` count as zero. A coarse diagonal entry is the energy of its basis function, which has about
/// unit norm: it is a Rayleigh quotient of the finest scaled matrix.
#[derive(Clone, Copy)]
pub(super) struct EnergyFloor {
    /// What the rounding of the matrix can make of a null vector's energy, with either sign.
    pub(super) noise: f64,
    /// Whether a null space is declared.
    pub(super) singular: bool,
}

impl EnergyFloor {
    /// The energy that the setup's own rounding can give a null vector.
    pub(super) const ZERO: f64 = 4.0 * f64::EPSILON;

    pub(super) fn of<T: Real>(a: &CsrMatrix<T>) -> Self {
        let singular = a.null_space().is_some();
        Self { noise: if singular { NullSpace::TOLERANCE } else { 4.0 * T::EPSILON }, singular }
    }

    /// The largest energy that counts as zero once a connected component has been coarsened to one node. Before that,
    /// a basis function with so little energy may be a true smooth mode, and only `ZERO` counts.
    pub(super) fn for_component(self) -> f64 {
        if self.singular { self.noise } else { Self::ZERO }
    }
}

/// The diagonal and the modes are those of `diag(scales) a diag(scales)`.
pub(super) struct Scaled<'a, V: Real> {
    pub(super) a: &'a CsrMatrix<V>,
    pub(super) scales: Vector<f64>,
    pub(super) diagonal: Vector<f64>,
    pub(super) modes: Modes,
}

impl Modes {
    pub(super) fn is_scalar(&self) -> bool {
        (self.count, self.block) == (1, 1)
    }
}

impl<'a, V: Real> Scaled<'a, V> {
    pub(super) fn new(
        a: &'a CsrMatrix<V>,
        mut modes: Modes,
        floor: EnergyFloor,
        finest: bool,
    ) -> Result<Self> {
        let mut diagonal = Vector::zeros(a.handle(), a.shape().0)?;
        diagonal.copy_from(&a.diagonal()?)?;
        let mut scales = Vector::zeros(a.handle(), a.shape().0)?;
        if !finest {
            scales.fill(1.0)?;
            rows::clear_dominant_rows(Entries::of(a), 0.0, &mut scales)?;
        }
        let floors = (!finest).then_some(rows::Floors {
            negative: -floor.noise,
            coupled: EnergyFloor::ZERO,
            isolated: floor.for_component(),
        });
        let faults = rows::equilibrate([&mut diagonal, &mut modes.values, &mut scales], floors)?;
        if let Some(row) = faults.negative {
            return Err(Error::NotPositiveDefinite { what: "the matrix", row: finest.then_some(row) });
        } else if let Some(row) = faults.zero_diagonal.filter(|_| !floor.singular) {
            return Err(if finest { Error::ZeroDiagonal { row } } else { Error::Singular { row: None } });
        }
        if finest && !modes.is_scalar() {
            // A penalty would outweigh all other rows of its aggregate.
            rows::clear_dominant_rows(Entries::of(a).scaled(&scales), DETACHED, &mut modes.values)?;
        }
        Ok(Self { a, scales, diagonal, modes })
    }

    pub(super) fn entries(&self) -> Entries<'_, V> {
        Entries::of(self.a).scaled(&self.scales)
    }

    /// The aggregates, and the marks that filter the matrix when it smooths the prolongation. Lumping weak entries into
    /// the diagonal can preserve only one mode, so with several there are no marks.
    pub(super) fn aggregate(&self) -> Result<(Aggregates, Option<Buffer<u8>>)> {
        if self.modes.is_scalar() {
            // `diag(mode) A diag(mode)` has zero row sums, like a graph Laplacian, however A was scaled.
            let mut mode = self.modes.values.try_clone()?;
            mode.pointwise_scale(&self.scales)?;
            let (aggregates, marks) =
                without_dominant_rows(Entries::of(self.a), &mode, STRONGLY_DOMINANT, THRESHOLD)?;
            return Ok((aggregates, Some(marks)));
        }
        let graph = self.squared_blocks()?;
        let mut ones = Vector::zeros(graph.handle(), graph.shape().0)?;
        ones.fill(1.0)?;
        Ok((
            without_dominant_rows(Entries::of(&graph), &ones, DETACHED.powi(2), BLOCK_THRESHOLD.powi(2))?.0,
            None,
        ))
    }

    /// For each pair of nodes, the sum of the squares of their block in the matrix with a unit diagonal.
    fn squared_blocks(&self) -> Result<CsrMatrix<f64>> {
        let (handle, a, nodes) = (self.a.handle(), &self.a.pattern, self.a.shape().0 / self.modes.block);
        let mut factors = self.diagonal.try_clone()?;
        factors.map(Map::Root)?;
        factors.map(Map::Reciprocal)?;
        factors.pointwise_scale(&self.scales)?;
        let squares = rows::materialise::<V, f64>(Entries::of(self.a).scaled(&factors), true)?;

        let to_rows = expand(handle, Labels { of_nodes: None, nodes, groups: nodes }, [self.modes.block, 1])?;
        let (to_nodes, mut ones) = (to_rows.transpose(handle)?.0, factors);
        ones.fill(1.0)?;
        let half = product::pattern(handle, a, None, &to_rows)?;
        let half_values = product::values(
            Entries::new(a, &squares),
            Right::new(&to_rows, &ones).with_rows_up_to(1),
            &half,
        )?;
        let graph = product::pattern(handle, &to_nodes, None, &half)?;
        let values =
            product::values(Entries::new(&to_nodes, &ones), Right::new(&half, &half_values), &graph)?;
        Ok(CsrMatrix::assemble(graph.into(), values))
    }
}

/// Aggregates `diag(mode) graph diag(mode)`, without the rows that `dominance` leaves out.
fn without_dominant_rows<V: Real>(
    graph: Entries<V>,
    mode: &Vector<f64>,
    dominance: f64,
    threshold: f64,
) -> Result<(Aggregates, Buffer<u8>)> {
    let mut kept = mode.try_clone()?;
    rows::clear_dominant_rows(graph.scaled(mode), dominance, &mut kept)?;
    aggregate(graph.scaled(&kept), threshold)
}
