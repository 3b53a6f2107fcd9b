//! The geometry and coefficients that an operator reads in every product.

use rayon::prelude::*;

use super::form::Geometry;
use super::hexahedron::{survives_rounding, trilinear};
use super::runs::in_runs;
use super::sampler::{Outputs, Sampler, not_finite_cause};
use super::samples::{Samples, Terms};
use super::space::Space;
use crate::backend::Buffer;
use crate::error::{Error, Result};
use crate::real::{Real, reciprocal_power_of_two};
use crate::vector::{Vector, Window};

/// Elements whose trilinear maps are interleaved, so that a warp reads them together.
const TILE: usize = 8;
/// The seven terms that are not constant, scaled to about 1, and then the scale.
pub(super) const MAP: usize = 22;

/// The GPU reads `metrics` and `maps` two numbers at a time.
pub(super) struct Weights<T: Real> {
    /// For each element, six numbers at each point, placed by `metric_place`.
    pub(super) metrics: Option<Buffer<T>>,
    /// For each element, one number at each point.
    pub(super) masses: Option<Buffer<T>>,
    /// Placed by `map_place`.
    pub(super) maps: Option<Buffer<T>>,
    /// With maps, a diffusion coefficient other than 1, for each element or at each point.
    pub(super) diffusion: Option<Buffer<T>>,
}

/// In a rule of `side` points: by plane, pair of entries and point of the plane.
pub(super) fn metric_place(side: usize, plane: usize, column: usize, entry: usize) -> usize {
    2 * ((3 * plane + entry / 2) * side * side + column) + entry % 2
}

/// By tile, pair of entries and element of the tile.
pub(super) fn map_place(element: usize, entry: usize) -> usize {
    element / TILE * TILE * MAP + 2 * (entry / 2 * TILE + element % TILE) + entry % 2
}

/// Which weights a form has, and so which kernel.
#[derive(Clone, Copy)]
pub(super) struct Kind {
    pub(super) stiffness: bool,
    pub(super) stored: bool,
    /// Without these and without stiffness, the masses are recomputed.
    pub(super) masses: bool,
    /// The numbers that an element has in `diffusion`.
    pub(super) diffusion: usize,
}

impl Kind {
    pub(super) fn of(terms: &Terms) -> Self {
        let (stiffness, stored) = (terms.diffusion.is_some(), terms.geometry == Geometry::Stored);
        let masses = match terms.reaction {
            Some(Samples::Constant(1.0)) => stored || stiffness,
            ref reaction => reaction.is_some(),
        };
        let diffusion = match terms.diffusion.as_ref().filter(|_| !stored) {
            None | Some(Samples::Constant(1.0)) => 0,
            Some(Samples::ByPoint(_)) => terms.rule.len().pow(3),
            Some(_) => 1,
        };
        Self { stiffness, stored, masses, diffusion }
    }
}

impl<T: Real> Weights<T> {
    pub(super) fn new(terms: &Terms) -> Result<Self> {
        let (_span, Terms { space, rule, .. }) = (tracing::debug_span!("geometry").entered(), terms);
        let (kind, context, points) = (Kind::of(terms), space.handle().context(), rule.len().pow(3));
        if !kind.stored && space.0.shapes.degree > 1 {
            return Err(Error::InvalidArgument("curved elements need stored geometry".into()));
        }
        let each =
            [usize::from(kind.stored && kind.stiffness) * 6 * points, usize::from(kind.masses) * points];
        let bytes = (each[0] + each[1] + kind.diffusion) * size_of::<T>();
        context.require_memory("the geometry", space.elements() as u128 * bytes as u128)?;
        let zeros =
            |each: usize| (each > 0).then(|| Buffer::zeros(context, space.elements() * each)).transpose();
        let (mut metrics, mut masses, mut sampler) =
            (zeros(each[0])?, zeros(each[1])?, Sampler::new(space, rule)?);
        // Even with nothing to store, since sound corners do not rule out an inverted point inside.
        let outputs =
            Outputs { metrics: metrics.as_mut(), packed: true, masses: masses.as_mut(), ..terms.outputs() };
        sampler.run(&(0..space.elements()), outputs)?;
        sampler.check_weights::<T>()?;
        let diffusion = terms.diffusion.as_ref().filter(|_| kind.diffusion > 0);
        Ok(Self {
            metrics,
            masses,
            maps: (!kind.stored).then(|| maps(space)).transpose()?,
            diffusion: diffusion.map(|samples| rounded(space, samples, kind.diffusion)).transpose()?,
        })
    }
}

fn rounded<T: Real>(space: &Space, samples: &Samples, each: usize) -> Result<Buffer<T>> {
    let mut rounded = Vector::zeros(&space.handle().local(), space.elements() * each)?;
    match samples {
        Samples::Constant(value) => rounded.fill(T::of(*value))?,
        Samples::ByElement(values) | Samples::ByPoint(values) => {
            rounded.copy_window(values, Window::whole(values.len()))?;
        }
    }
    match rounded.first_not_finite()? {
        Some(index) => Err(not_finite::<T>(space, index / each)),
        None => Ok(rounded.buffer),
    }
}

/// Whether a form on this space may have `Geometry::Recomputed` in a precision with this `epsilon`.
pub(super) fn can_recompute(space: &Space, epsilon: f64) -> bool {
    let survives = |element| survives_rounding(space.0.shapes.corners(element), epsilon);
    space.0.shapes.degree == 1 && (0..space.elements()).into_par_iter().with_min_len(256).all(survives)
}

/// A run at a time, so that the host never holds them all.
fn maps<T: Real>(space: &Space) -> Result<Buffer<T>> {
    let work = |(): &mut (), tile: usize, out: &mut [T]| {
        for element in tile * TILE..space.elements().min((tile + 1) * TILE) {
            let corners = space.0.shapes.corners(element);
            if !survives_rounding(corners, T::EPSILON) {
                let cause = "tapers too much for this precision and needs stored geometry";
                return Err(space.part().refuse(element, cause));
            }
            let terms = trilinear(corners);
            let terms = terms[1..].as_flattened();
            let largest = terms.iter().fold(0.0_f64, |most, term| most.max(term.abs()));
            let scale = reciprocal_power_of_two::<f64>(largest).recip();
            if !T::of(scale).is_finite() {
                return Err(not_finite::<T>(space, element));
            }
            for (entry, value) in terms.iter().map(|term| term / scale).chain([scale]).enumerate() {
                out[map_place(element % TILE, entry)] = T::of(value);
            }
        }
        Ok(())
    };
    let tiles = space.elements().div_ceil(TILE);
    let mut maps = Buffer::zeros(space.handle().context(), tiles * TILE * MAP)?;
    in_runs((tiles, TILE * MAP), &(), work, |first, values| maps.upload_at(first, values))?;
    Ok(maps)
}

fn not_finite<T: Real>(space: &Space, element: usize) -> Error {
    space.part().refuse(element, not_finite_cause::<T>())
}
