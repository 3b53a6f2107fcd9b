//! The coefficients of a form on a rank's elements. They are sampled once, and lower degrees take means of that.

use std::ops::Range;
use std::sync::Arc;

use super::basis::Rule;
use super::cubes::{Given, along_axes};
use super::form::{Form, Geometry, Quadrature};
use super::mesh::Interpolation;
use super::runs::in_runs;
use super::sampler::{Factor, Outputs};
use super::space::{FaceWeights, Space};
use crate::error::Result;
use crate::real::Real;
use crate::vector::Vector;

/// A user's function of an element's number and a position. Without its type, what calls it is compiled only once.
pub(super) type Function<'a> = &'a (dyn Fn(usize, [f64; 3]) -> f64 + Sync);

/// Elements go by their places in the mesh's `order`.
#[derive(Clone)]
pub(super) enum Samples {
    Constant(f64),
    ByElement(Arc<Vector>),
    /// At the points of the `rule` of their `Terms`.
    ByPoint(Arc<Vector>),
}

impl Samples {
    pub(super) fn factor(&self) -> Factor<'_> {
        match self {
            Self::Constant(value) => Factor::Constant(*value),
            Self::ByElement(values) => Factor::Values { values: &values.buffer, first: 0, by_point: false },
            Self::ByPoint(values) => Factor::Values { values: &values.buffer, first: 0, by_point: true },
        }
    }

    fn coarsened(&self, space: &Space, fine: &Rule, rule: &Rule) -> Result<Self> {
        let Self::ByPoint(values) = self else { return Ok(self.clone()) };
        let (matrix, mut means) = (fine.means(rule), space.scratch(space.elements() * rule.len().pow(3))?);
        let given = (Given { values: &values.buffer, first: 0, count: 1 }, space.elements());
        along_axes(space.handle(), [&matrix; 3], given, (&mut means.buffer, 0), false)?;
        Ok(Self::ByPoint(Arc::new(means)))
    }
}

/// A form on a space.
#[derive(Clone)]
pub(super) struct Terms {
    pub(super) space: Space,
    pub(super) quadrature: Quadrature,
    pub(super) rule: Rule,
    pub(super) geometry: Geometry,
    pub(super) diffusion: Option<Samples>,
    pub(super) reaction: Option<Samples>,
    pub(super) robin: Option<Arc<FaceWeights>>,
}

impl Terms {
    pub(super) fn new(space: &Space, form: &Form) -> Result<Self> {
        let _span = tracing::debug_span!("sample coefficients").entered();
        let rule = form.quadrature.rule(space.degree())?;
        Ok(Self {
            space: space.clone(),
            quadrature: form.quadrature,
            geometry: form.geometry,
            diffusion: form.diffusion.as_ref().map(|k| k.sample(space, &rule)).transpose()?,
            reaction: form.reaction.as_ref().map(|a| a.sample(space, &rule)).transpose()?,
            robin: form.robin.as_ref().map(|alpha| Arc::new(FaceWeights::new(space, &**alpha))),
            rule,
        })
    }

    /// On the same elements with this or a lower `degree`, and as many points beyond its nodes.
    pub(super) fn coarsened(&self, degree: usize) -> Result<Self> {
        if degree == self.space.degree() {
            return Ok(self.clone());
        }
        let quadrature = match self.quadrature {
            Quadrature::Gauss(points) => Quadrature::Gauss(points + degree - self.space.degree()),
            // Lobatto's rule would overestimate the stiffness by far.
            Quadrature::Lobatto if degree == 1 => Quadrature::Gauss(2),
            Quadrature::Lobatto => Quadrature::Lobatto,
        };
        let (space, rule) = (self.space.coarsened(degree)?, quadrature.rule(degree)?);
        let coarsen = |samples: &Option<Samples>| {
            samples.as_ref().map(|own| own.coarsened(space, &self.rule, &rule)).transpose()
        };
        Ok(Self {
            space: space.clone(),
            quadrature,
            geometry: self.geometry,
            diffusion: coarsen(&self.diffusion)?,
            reaction: coarsen(&self.reaction)?,
            robin: self.robin.as_ref().map(|weights| Arc::new(weights.coarsened(space.node_rule()))),
            rule,
        })
    }

    /// The coefficients, for a `Sampler`.
    pub(super) fn outputs<T: Real>(&self) -> Outputs<'_, T> {
        Outputs::with(
            self.diffusion.as_ref().map(Samples::factor),
            self.reaction.as_ref().map(Samples::factor),
        )
    }
}

impl Space {
    /// Fills `values` with those of `f` at the points of these elements.
    pub(super) fn sample(
        &self,
        rule: &Rule,
        run: Range<usize>,
        f: Function,
        values: &mut Vector,
    ) -> Result<()> {
        let work = |interpolation: &mut Interpolation, done: usize, out: &mut [f64]| {
            let (nodes, number) = (self.0.shapes.of(run.start + done), self.part().number(run.start + done));
            out.iter_mut()
                .zip(interpolation.apply(&nodes))
                .for_each(|(out, position)| *out = f(number, *position));
            Ok(())
        };
        in_runs((run.len(), rule.len().pow(3)), &self.interpolation(rule), work, |first, sampled| {
            values.buffer.upload_at(first, sampled)
        })
    }
}
