//! Coefficients and sources as users give them.

use std::fmt;
use std::sync::Arc;

use super::basis::Rule;
use super::cubes::{Cubes, runs};
use super::mesh::Mesh;
use super::samples::Samples;
use super::space::Space;
use crate::error::{Result, check_len};
use crate::vector::Vector;

/// A coefficient or a source: a number, or one that varies by material, element or point. A clone shares the data.
///
/// ```
/// # use cudirect::fem::{Coefficient, Form};
/// let steel = Form::laplace().with_diffusion(50.0);
/// let graded = Form::laplace().with_diffusion(Coefficient::from_fn(|_element, [x, _, _]| 1.0 + x * x));
/// ```
#[derive(Clone)]
pub struct Coefficient(Source);

#[derive(Clone)]
enum Source {
    Constant(f64),
    ByElement(Arc<[f64]>),
    Function(Arc<dyn Fn(usize, [f64; 3]) -> f64 + Send + Sync>),
    AtNodes(Arc<Vector>),
    AtPoints(Arc<Vector>),
}

impl From<f64> for Coefficient {
    fn from(value: f64) -> Self {
        Self(Source::Constant(value))
    }
}

impl Coefficient {
    /// A function of the element's number and the position. Quadrature points may lie on a face, where only the element
    /// tells one side of a jump from the other.
    pub fn from_fn(f: impl Fn(usize, [f64; 3]) -> f64 + Send + Sync + 'static) -> Self {
        Self(Source::Function(Arc::new(f)))
    }

    /// One value for each element of the whole mesh.
    pub fn by_element(values: &[f64]) -> Self {
        Self(Source::ByElement(values.into()))
    }

    /// One value for each [material](Mesh::material_named). An element that none of them has gets `otherwise`, or is
    /// refused without that.
    pub fn by_material(mesh: &Mesh, values: &[(&str, f64)], otherwise: Option<f64>) -> Result<Self> {
        Ok(Self(Source::ByElement(mesh.by_material(values, otherwise)?.into())))
    }

    /// A field of the space that it will be used on, with a value for each unknown. It stays on the device.
    pub fn at_nodes(values: Vector) -> Self {
        Self(Source::AtNodes(Arc::new(values)))
    }

    /// A value for each of [`Space::points`]. They stay on the device.
    pub fn at_points(values: Vector) -> Self {
        Self(Source::AtPoints(Arc::new(values)))
    }

    pub(super) fn sample(&self, space: &Space, rule: &Rule) -> Result<Samples> {
        let (handle, len) = (space.handle(), space.elements() * rule.len().pow(3));
        let by_point = |values| Samples::ByPoint(Arc::new(values));
        let samples = match &self.0 {
            Source::Constant(value) => Ok(Samples::Constant(*value)),
            Source::ByElement(values) => {
                check_len("the coefficient by element", space.mesh().elements().len(), values.len()).and_then(
                    |()| {
                        let own: Vec<_> =
                            (0..space.elements()).map(|place| values[space.part().number(place)]).collect();
                        Ok(Samples::ByElement(Arc::new(Vector::from_slice(&handle.local(), &own)?)))
                    },
                )
            }
            Source::Function(f) => {
                let mut values = space.scratch(len)?;
                space.sample(rule, 0..space.elements(), &**f, &mut values).map(|()| by_point(values))
            }
            Source::AtNodes(field) => {
                let (field, mut values) = (space.finite("the coefficient", field)?, space.scratch(len)?);
                let (matrix, [mut at_nodes]) = (space.node_rule().values(rule), Cubes::several(space));
                let done = runs(space, rule.len()).try_for_each(|run| {
                    let first = run.start * rule.len().pow(3);
                    at_nodes
                        .gather(space, &run, &field)?
                        .apply([&matrix; 3], 0, &mut values.buffer, first, false)
                });
                done.map(|()| by_point(values))
            }
            Source::AtPoints(values) => {
                let checked = values.check("the coefficient at points", handle, len);
                checked.map(|()| Samples::ByPoint(values.clone()))
            }
        };
        handle.agree(samples)
    }
}

/// It shows only what all ranks have alike.
impl fmt::Debug for Coefficient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Source::Constant(value) => value.fmt(f),
            Source::ByElement(_) => f.write_str("by element"),
            Source::Function(_) => f.write_str("a function"),
            Source::AtNodes(_) => f.write_str("at nodes"),
            Source::AtPoints(_) => f.write_str("at points"),
        }
    }
}
