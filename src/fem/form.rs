//! What an operator integrates, and how.

use std::fmt;
use std::sync::Arc;

use super::basis::Rule;
use super::coefficient::Coefficient;
use super::mesh::Face;
use super::samples::Terms;
use super::space::Space;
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

/// The left side of the equation `-∇·(k ∇u) + a u = f`, with its quadrature.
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
    pub(super) diffusion: Option<Coefficient>,
    pub(super) reaction: Option<Coefficient>,
    pub(super) robin: Option<Arc<Robin>>,
    pub(super) quadrature: Quadrature,
    pub(super) geometry: Geometry,
    /// In an operator's own form: what it has sampled, which its preconditioner then need not sample again.
    sampled: Option<Terms>,
}

type Robin = dyn Fn(&Face, [f64; 3]) -> f64 + Send + Sync;

impl Form {
    /// `-Δu`.
    pub fn laplace() -> Self {
        Self::of(Some(1.0.into()), None)
    }

    /// `u`, which gives the mass matrix.
    pub fn mass() -> Self {
        Self::of(None, Some(1.0.into()))
    }

    /// `-Δu + a u`, where `a` is a function of position.
    pub fn helmholtz(a: impl Fn([f64; 3]) -> f64 + Send + Sync + 'static) -> Self {
        Self::laplace().with_reaction(Coefficient::from_fn(move |_, position| a(position)))
    }

    fn of(diffusion: Option<Coefficient>, reaction: Option<Coefficient>) -> Self {
        let (quadrature, geometry) = Default::default();
        Self { diffusion, reaction, robin: None, quadrature, geometry, sampled: None }
    }

    /// Sets `k`, which must be positive.
    #[must_use]
    pub fn with_diffusion(self, k: impl Into<Coefficient>) -> Self {
        Self { diffusion: Some(k.into()), sampled: None, ..self }
    }

    /// Sets `a`.
    #[must_use]
    pub fn with_reaction(self, a: impl Into<Coefficient>) -> Self {
        Self { reaction: Some(a.into()), sampled: None, ..self }
    }

    /// Sets `α` in the condition `k ∂u/∂n + α u = g` on the boundary faces that are not fixed. It is a function of the
    /// face and the position, and 0 where there is to be none. [`Space::add_flux`] gives `g`.
    #[must_use]
    pub fn with_robin(self, alpha: impl Fn(&Face, [f64; 3]) -> f64 + Send + Sync + 'static) -> Self {
        Self { robin: Some(Arc::new(alpha)), sampled: None, ..self }
    }

    /// Integrates at other points than the nodes.
    #[must_use]
    pub fn with_quadrature(self, quadrature: Quadrature) -> Self {
        Self { quadrature, sampled: None, ..self }
    }

    /// Chooses between stored and recomputed geometry.
    #[must_use]
    pub fn with_geometry(self, geometry: Geometry) -> Self {
        Self { geometry, sampled: None, ..self }
    }

    /// Its quadrature.
    pub fn quadrature(&self) -> Quadrature {
        self.quadrature
    }

    pub(super) fn with_samples(&self, terms: &Terms) -> Self {
        Self { sampled: Some(terms.clone()), ..self.clone() }
    }

    /// For a preconditioner, which is to fit the operator as that was made.
    pub(super) fn terms_on(&self, space: &Space) -> Result<Terms> {
        let sampled = self.sampled.as_ref().filter(|terms| Arc::ptr_eq(&terms.space.0, &space.0));
        space.handle().check_alike("whether the form is an operator's", sampled.is_some())?;
        sampled.map_or_else(|| Terms::new(space, self), |terms| Ok(terms.clone()))
    }
}

impl fmt::Debug for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Form")
            .field("diffusion", &self.diffusion)
            .field("reaction", &self.reaction)
            .field("robin", &self.robin.is_some())
            .field("quadrature", &self.quadrature)
            .field("geometry", &self.geometry)
            .finish()
    }
}
