//! A field's values at given points.

use std::fmt;

use rayon::prelude::*;

use super::{PARTS_HEADER, Part, Space};
use crate::backend::cpu::map;
use crate::backend::cuda::{Grid, kernels};
use crate::backend::{Buffer, NONE, Target};
use crate::error::{Error, Result, check_index};
use crate::fem::basis::Rule;
use crate::fem::mesh::Locator;
use crate::fem::tensor::place;
use crate::real::Real;
use crate::vector::Vector;

kernels! {
    source!("probe.cu", PARTS_HEADER), [];
    fn evaluate(
        n: usize, side: u32, parts: &In<Part>, elements: &In<u32>, weights: &In<f64>, u: &In<f64>, values: &Out<f64>,
    );
}

/// How far outside the reference cube a point may lie: a hundredth of the element. A point on a curved wall is seldom
/// on the polynomial that stands for it.
const REACH: f64 = 0.02;

/// Points that have been found in the elements of a space, for evaluating any number of fields there.
///
/// ```
/// # use cudirect::{Handle, Vector, fem::{Mesh, Space}};
/// let space = Space::new(&Handle::auto()?, &Mesh::unit_box([2, 2, 2])?, 2, |_| true)?;
/// let u: Vector = space.interpolate(|[x, y, _]| x * y)?;
/// let values = space.probe(&[[0.3, 0.5, 0.9], [2.0, 0.0, 0.0]])?.values(&u)?;
/// assert!((values[0].unwrap() - 0.15).abs() < 1e-14 && values[1].is_none());
/// # Ok::<(), cudirect::Error>(())
/// ```
pub struct Probe {
    space: Space,
    inside: Vec<bool>,
    /// For each point, its element if that is this rank's, or else `NONE`.
    elements: Buffer<u32>,
    /// For each point and axis, the values of the Lagrange polynomials.
    weights: Buffer<f64>,
}

impl Space {
    /// Finds these points in the mesh. All ranks give the same.
    pub fn probe(&self, points: &[[f64; 3]]) -> Result<Probe> {
        let (mesh, rule, handle) = (self.mesh(), self.node_rule(), self.handle());
        handle.check_alike("the points", bytemuck::cast_slice::<_, u64>(points))?;
        check_index("the number of points", points.len() as u128)?;
        if let Some(row) = points.iter().position(|point| !point.iter().all(|x| x.is_finite())) {
            return Err(Error::NotFinite { what: "the list of points", row: Some(row) });
        }
        let locator = Locator::new(mesh, self.0.shapes.degree, &Vec::from_iter(0..mesh.elements().len()));
        let found = points.par_iter().with_min_len(16).map_init(
            || locator.search(),
            |search, &point| {
                let near =
                    search.near([point; 2]).into_iter().filter_map(|element| search.invert(element, point));
                near.filter(|found| found.excess() <= REACH).min_by(|a, b| a.excess().total_cmp(&b.excess()))
            },
        );
        let found: Vec<_> = found.collect();
        let mut places = vec![NONE; mesh.elements().len()];
        (0..self.elements()).for_each(|place| places[self.part().number(place)] = place as u32);
        let elements: Vec<_> =
            found.iter().map(|found| found.map_or(NONE, |found| places[found.element])).collect();
        let at = found.iter().flat_map(|found| found.map_or([0.0; 3], |found| found.at));
        let weights = rule.values(&Rule { points: at.collect(), weights: Vec::new() });
        let upload = || {
            let context = handle.context();
            Ok((Buffer::from_slice(context, &elements)?, Buffer::from_slice(context, weights.entries())?))
        };
        let (elements, weights) = handle.agree(upload())?;
        Ok(Probe {
            space: self.clone(),
            inside: found.iter().map(Option::is_some).collect(),
            elements,
            weights,
        })
    }
}

impl Probe {
    /// The value of `u` at each point, or `None` outside the mesh. Each rank gets them all.
    pub fn values<T: Real>(&self, u: &Vector<T>) -> Result<Vec<Option<f64>>> {
        self.evaluate(&self.space.finite("u", u)?)
    }

    fn evaluate(&self, u: &Vector) -> Result<Vec<Option<f64>>> {
        let (restriction, n) = (&self.space.0.restriction, self.inside.len());
        let (side, mut values) = (restriction.reference.side, self.space.scratch(n)?);
        match restriction.handle.enter()? {
            Target::Cpu(_) => map(values.buffer.host_mut(), side.pow(3), |point, _| {
                let (element, weights) =
                    (self.elements.host()[point], &self.weights.host()[3 * side * point..]);
                let term = |at: [usize; 3]| {
                    let weight: f64 = (0..3).map(|axis| weights[axis * side + at[axis]]).product();
                    weight * u.buffer.host()[restriction.dof(element as usize, at)]
                };
                if element == NONE { 0.0 } else { (0..side.pow(3)).map(|node| term(place(side, node))).sum() }
            }),
            Target::Cuda(call) => {
                let (parts, elements) = (restriction.on_device(&call), call.read(&self.elements));
                let (weights, u, values) =
                    (call.read(&self.weights), call.read(&u.buffer), call.write(&mut values.buffer));
                // SAFETY: the elements are this rank's, and `u` has their unknowns and ghosts.
                unsafe {
                    kernel::evaluate(
                        &call,
                        Grid::Threads(n),
                        n,
                        side as u32,
                        &parts,
                        &elements,
                        &weights,
                        &u,
                        &values,
                    )
                }?;
            }
        }
        let mut values = values.to_vec()?;
        self.space.handle().sum_on_host(&mut values)?;
        Ok(values.into_iter().zip(&self.inside).map(|(value, inside)| inside.then_some(value)).collect())
    }
}

impl fmt::Debug for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Probe({} points in {:?})", self.inside.len(), self.space)
    }
}
