//! What an operator integrates, and how.

use std::fmt;
use std::sync::Arc;

use super::basis::Rule;
use super::sampler::Point;
use crate::error::{Error, Result};

/// The points at which an element is integrated, along each of its axes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Quadrature {
    /// The nodes themselves. It is the fastest, since nothing is interpolated.
    #[default]
    Lobatto,
    /// This many Gauss points, from `degree + 1` to `degree + 3`.
    Gauss(usize),
}

impl Quadrature {
    pub(super) fn rule(self, degree: usize) -> Result<Rule> {
        let (least, most) = (degree + 1, degree + 3);
        match self {
            Self::Lobatto => Ok(Rule::lobatto(least)),
            Self::Gauss(points) if (least..=most).contains(&points) => Ok(Rule::gauss(points)),
            Self::Gauss(points) => Err(Error::InvalidArgument(format!(
                "degree {degree} takes {least} to {most} Gauss points, not {points}"
            ))),
        }
    }
}

/// Where an operator gets the shape of its elements from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Geometry {
    /// Six numbers at each point, for any mesh.
    #[default]
    Stored,
    /// The corners, in every product. It is faster and smaller, but not for curved elements.
    Recomputed,
}

/// The left side of an equation, with its quadrature.
///
/// ```
/// # use cudirect::fem::{Form, Quadrature};
/// let degree = 4;
/// let bp5 = Form::laplace();
/// let bp3 = Form::laplace().with_quadrature(Quadrature::Gauss(degree + 2));
/// let bp1 = Form::mass().with_quadrature(Quadrature::Gauss(degree + 2));
/// ```
#[derive(Clone)]
pub struct Form {
    terms: Terms,
    pub(super) quadrature: Quadrature,
    pub(super) geometry: Geometry,
}

#[derive(Clone)]
enum Terms {
    Laplace,
    Mass,
    Helmholtz(Arc<dyn Fn([f64; 3]) -> f64 + Send + Sync>),
}

impl Form {
    /// `-Δu`.
    pub fn laplace() -> Self {
        Self::of(Terms::Laplace)
    }

    /// `u`, which gives the mass matrix.
    pub fn mass() -> Self {
        Self::of(Terms::Mass)
    }

    /// `-Δu + a u`, where `a` is a function of position.
    pub fn helmholtz(a: impl Fn([f64; 3]) -> f64 + Send + Sync + 'static) -> Self {
        Self::of(Terms::Helmholtz(Arc::new(a)))
    }

    fn of(terms: Terms) -> Self {
        Self { terms, quadrature: Quadrature::default(), geometry: Geometry::default() }
    }

    /// Integrates at other points than the nodes.
    #[must_use]
    pub fn with_quadrature(self, quadrature: Quadrature) -> Self {
        Self { quadrature, ..self }
    }

    /// Chooses between stored and recomputed geometry.
    #[must_use]
    pub fn with_geometry(self, geometry: Geometry) -> Self {
        Self { geometry, ..self }
    }

    /// Its quadrature.
    pub fn quadrature(&self) -> Quadrature {
        self.quadrature
    }

    pub(super) fn has_stiffness(&self) -> bool {
        !matches!(self.terms, Terms::Mass)
    }

    pub(super) fn has_mass(&self) -> bool {
        !matches!(self.terms, Terms::Laplace)
    }

    /// A coefficient cannot be recomputed from the corners.
    pub(super) fn stores_masses(&self) -> bool {
        match self.terms {
            Terms::Laplace => false,
            Terms::Mass => self.geometry == Geometry::Stored,
            Terms::Helmholtz(_) => true,
        }
    }

    /// What the product of two values is weighted by at a point.
    pub(super) fn mass_at(&self, point: &Point) -> f64 {
        match &self.terms {
            Terms::Laplace => 0.0,
            Terms::Mass => point.volume,
            Terms::Helmholtz(a) => point.volume * a(point.position),
        }
    }
}

impl fmt::Debug for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.terms {
            Terms::Laplace => "Laplace",
            Terms::Mass => "Mass",
            Terms::Helmholtz(_) => "Helmholtz",
        };
        f.debug_struct(name).field("quadrature", &self.quadrature).field("geometry", &self.geometry).finish()
    }
}
