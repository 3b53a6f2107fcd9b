//! Between functions and vectors. The host calls a user's closures, with threads, and the device does the rest.

use rayon::prelude::*;

use super::Space;
use crate::backend::require_host_memory;
use crate::error::{Error, Result};
use crate::fem::basis::Rule;
use crate::fem::coefficient::Coefficient;
use crate::fem::cubes::Cubes;
use crate::fem::form::Quadrature;
use crate::fem::mesh::Interpolation;
use crate::fem::sampler::{Outputs, Sampler};
use crate::fem::samples::{Function, Samples};
use crate::real::Real;
use crate::vector::Vector;

impl Space {
    /// The position of each unknown.
    pub fn positions(&self) -> Result<Vec<[f64; 3]>> {
        self.positions_at(&self.node_rule())
    }

    /// The same if the nodes were the points of this rule.
    pub(super) fn positions_at(&self, rule: &Rule) -> Result<Vec<[f64; 3]>> {
        require_host_memory("the positions", 24 * self.unknowns() as u128)?;
        let mut positions = vec![[0.0; 3]; self.reach()];
        let work = |interpolation: &mut Interpolation, element, out: &mut [[f64; 3]]| {
            out.copy_from_slice(interpolation.apply(&self.0.shapes.of(element)));
            Ok(())
        };
        self.scatter(&self.interpolation(rule), work, |dof, position| positions[dof] = position)?;
        positions.truncate(self.unknowns());
        Ok(positions)
    }

    /// From an element's shape to the positions of a rule's points.
    pub(in crate::fem) fn interpolation(&self, rule: &Rule) -> Interpolation {
        Interpolation::new(&Rule::lobatto(self.0.shapes.degree + 1), rule)
    }

    /// The coordinates x, y and z of the quadrature points of this rank's elements, on the device and in the order that
    /// [`Coefficient::at_points`] takes.
    pub fn points(&self, quadrature: Quadrature) -> Result<[Vector; 3]> {
        let rule = quadrature.rule(self.degree())?;
        let coordinate = |axis: usize| -> Result<Vector> {
            let mut values = Vector::zeros(self.handle(), self.elements() * rule.len().pow(3))?;
            self.sample(&rule, 0..self.elements(), &|_, position| position[axis], &mut values)?;
            Ok(values)
        };
        self.handle().agree(coordinate(0).and_then(|x| Ok([x, coordinate(1)?, coordinate(2)?])))
    }

    /// The values of `f` at all unknowns, the fixed ones included.
    pub fn interpolate<T: Real>(&self, f: impl Fn([f64; 3]) -> f64 + Sync) -> Result<Vector<T>> {
        self.vector("the interpolated function", &self.values_of(&f)?)
    }

    fn values_of(&self, f: &(dyn Fn([f64; 3]) -> f64 + Sync)) -> Result<Vec<f64>> {
        Ok(self.positions()?.par_iter().map(|&position| f(position)).collect())
    }

    /// The integral of `f` times each basis function, and zero at the fixed unknowns.
    pub fn load<T: Real>(
        &self,
        quadrature: Quadrature,
        f: impl Fn([f64; 3]) -> f64 + Sync,
    ) -> Result<Vector<T>> {
        let sums =
            self.integrals(&quadrature.rule(self.degree())?, Integrand::Function(&|_, position| f(position)));
        self.summed("the load", sums?, 0.0)
    }

    /// The same for a source that is constant, goes by material, or lies on the device.
    #[inline(never)]
    pub fn load_from<T: Real>(&self, quadrature: Quadrature, f: &Coefficient) -> Result<Vector<T>> {
        self.handle()
            .check_alike("the kind of source and its quadrature", format!("{f:?} {quadrature:?}"))?;
        let rule = quadrature.rule(self.degree())?;
        self.summed("the load", self.integrals(&rule, Integrand::Samples(&f.sample(self, &rule)?))?, 0.0)
    }

    /// Over this rank's elements.
    fn integrals(&self, rule: &Rule, f: Integrand) -> Result<Vector> {
        let _span = tracing::debug_span!("load").entered();
        let (back, mut sums) = (self.node_rule().values(rule).transposed(), self.scratch(self.reach())?);
        let done = Sampler::new(self, rule).and_then(|mut sampler| {
            let [mut given, mut weighted, mut at_nodes] = Cubes::several(self);
            for run in sampler.runs() {
                let factor = match f {
                    Integrand::Samples(samples) => samples.factor(),
                    Integrand::Function(f) => given.sample(self, rule, &run, f)?.factor(&run),
                };
                let masses = weighted.fit(&run, rule.len(), 1)?;
                sampler.run(&run, Outputs { masses: Some(masses), ..Outputs::with(None, Some(factor)) })?;
                at_nodes.set([&back; 3], &weighted)?;
                self.0.restriction.add(&run, &mut sums.buffer, &at_nodes.values().buffer, false)?;
            }
            sampler.check_shapes()
        });
        self.handle().agree(done).and(Ok(sums))
    }

    /// The root of the integral of `u²`, with `degree + 2` Gauss points along each axis.
    pub fn l2_norm<T: Real>(&self, u: &Vector<T>) -> Result<f64> {
        self.distance(&self.finite("u", u)?, self.degree() + 2, None)
    }

    /// The root of the integral of `(u - exact)²`, with `degree + 3` Gauss points along each axis.
    pub fn l2_error<T: Real>(&self, u: &Vector<T>, exact: impl Fn([f64; 3]) -> f64 + Sync) -> Result<f64> {
        self.distance(&self.finite("u", u)?, self.degree() + 3, Some(&|_, position| exact(position)))
    }

    /// With its ghosts.
    #[inline(never)]
    pub(in crate::fem) fn finite<T: Real>(&self, what: &'static str, u: &Vector<T>) -> Result<Vector> {
        let all = self.with_ghosts(what, u)?;
        u.check_finite(what).and(Ok(all))
    }

    fn distance(&self, u: &Vector, points: usize, f: Option<Function>) -> Result<f64> {
        let (_span, rule) = (tracing::debug_span!("norm").entered(), Rule::gauss(points));
        let (values, mut sum) = (self.node_rule().values(&rule), 0.0);
        let done = Sampler::new(self, &rule).and_then(|mut sampler| {
            let [mut at_nodes, mut difference, mut weighted] = Cubes::several(self);
            for run in sampler.runs() {
                difference.set([&values; 3], at_nodes.gather(self, &run, u)?)?;
                if let Some(f) = f {
                    difference.values_mut().axpy(-1.0, weighted.sample(self, &rule, &run, f)?.values())?;
                }
                let masses = Some(weighted.fit(&run, points, 1)?);
                sampler
                    .run(&run, Outputs { masses, ..Outputs::with(None, Some(difference.factor(&run))) })?;
                sum += weighted.values().dot(difference.values())?;
            }
            sampler.check_shapes()
        });
        let sum = self.handle().agree(done).and_then(|()| self.handle().sum_over_ranks(sum))?;
        sum.is_finite().then(|| sum.sqrt()).ok_or(Error::NotFinite { what: "the integrand", row: None })
    }

    /// Refuses what is not finite in `T`.
    #[inline(never)]
    fn vector<T: Real>(&self, what: &'static str, values: &[f64]) -> Result<Vector<T>> {
        let vector =
            Vector::from_slice(self.handle(), &values.iter().map(|&value| T::of(value)).collect::<Vec<_>>())?;
        vector.check_finite(what)?;
        Ok(vector)
    }
}

#[derive(Clone, Copy)]
enum Integrand<'a> {
    /// It is called a run at a time, so that its values are never all held.
    Function(Function<'a>),
    Samples(&'a Samples),
}
