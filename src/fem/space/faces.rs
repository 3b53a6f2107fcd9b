//! Values and integrals on the boundary. There are few of those, so the host finds them.

use rayon::prelude::*;

use super::Space;
use crate::error::{Error, Result};
use crate::fem::basis::Rule;
use crate::fem::hexahedron::{cross, length};
use crate::fem::mesh::{Face, Interpolation};
use crate::fem::sampler::HostSampler;
use crate::fem::tensor::{Matrix, place};
use crate::real::Real;
use crate::vector::Vector;

/// A user's function of a boundary face and a position on it.
type FaceFunction<'a> = &'a (dyn Fn(&Face, [f64; 3]) -> f64 + Sync);

/// A function at the nodes of this rank's boundary faces, times the area that each node stands for.
pub(in crate::fem) struct FaceWeights {
    rule: Rule,
    /// The place of the element, its local face, and the weights with the lower axis fastest.
    faces: Vec<(usize, usize, Vec<f64>)>,
}

/// Values at some of the free unknowns, which ascend.
pub(in crate::fem) struct Lumped {
    pub(in crate::fem) dofs: Vec<u32>,
    pub(in crate::fem) values: Vec<f64>,
}

/// The node with this `index` on a face of an element that has `side` nodes along each axis.
fn node_on(local_face: usize, side: usize, index: usize) -> [usize; 3] {
    let (end, u, v) = (local_face % 2 * (side - 1), index % side, index / side);
    [[end, u, v], [u, end, v], [u, v, end]][local_face / 2]
}

impl Space {
    /// Adds to `b` the integral of `g` times each basis function over the boundary faces that are not fixed.
    ///
    /// That sets the flux `k ∂u/∂n = g` along the outward normal or, where the form has
    /// [a Robin term](crate::fem::Form::with_robin), `k ∂u/∂n + α u = g`. Both integrals use the nodes as their points.
    pub fn add_flux<T: Real>(
        &self,
        b: &mut Vector<T>,
        g: impl Fn(&Face, [f64; 3]) -> f64 + Sync,
    ) -> Result<()> {
        self.add_flux_of(b, &g)
    }

    #[inline(never)]
    pub(in crate::fem) fn add_flux_of<T: Real>(&self, b: &mut Vector<T>, g: FaceFunction) -> Result<()> {
        self.handle().agree(self.check("b", b))?;
        let flux = FaceWeights::new(self, g).lumped(self)?;
        b.add_at(&flux.dofs, &self.handle().agree(flux.in_precision("the flux"))?)
    }

    /// The value at each fixed unknown. `value` gets its position and the fixed faces that it lies on.
    pub(in crate::fem) fn fixed_values(&self, value: &dyn Fn(&[Face], [f64; 3]) -> f64) -> Vec<f64> {
        let (restriction, fixed) = (&self.0.restriction, self.fixed());
        let (reference, side) = (restriction.reference, self.degree() + 1);
        // For each fixed part that an element is the first to have: its faces, and its unknowns with their positions.
        let describe = |interpolation: &mut Interpolation, element: usize| {
            let (own, mut found) = (restriction.parts(element), Vec::new());
            let is_ours = |part: usize| own[part].earlier == 0 && fixed.contains(&(own[part].dof as usize));
            if (0..own.len()).any(is_ours) {
                let faces = |part| self.0.share.fixing(self.part().number(element), reference.ends(part));
                let faces =
                    |part| faces(part).map(|(element, local_face)| self.mesh().face(element, local_face));
                found.extend(
                    (0..own.len())
                        .map(|part| is_ours(part).then(|| (Vec::from_iter(faces(part)), Vec::new()))),
                );
                for (node, &position) in interpolation.apply(&self.0.shapes.of(element)).iter().enumerate() {
                    if let Some((_, nodes)) = &mut found[reference.part_at(place(side, node))] {
                        nodes.push((reference.dof(own, place(side, node)), position));
                    }
                }
            }
            found
        };
        let elements = (0..self.elements()).into_par_iter().with_min_len(64);
        let parts: Vec<_> = elements
            .map_with(self.interpolation(&self.node_rule()), describe)
            .flatten_iter()
            .flatten_iter()
            .collect();
        let mut values = vec![0.0; fixed.len()];
        for (faces, nodes) in parts {
            nodes.into_iter().for_each(|(dof, position)| values[dof - fixed.start] = value(&faces, position));
        }
        values
    }
}

impl FaceWeights {
    /// On the faces that are not fixed, and where `f` is not zero.
    pub(in crate::fem) fn new(space: &Space, f: FaceFunction) -> Self {
        let (rule, share) = (space.node_rule(), &space.0.share);
        let mut open = vec![0_u8; share.fixed_faces.len()];
        space
            .mesh()
            .topology
            .boundary
            .iter()
            .for_each(|&(element, local_face)| open[element as usize] |= 1 << local_face);
        let mut faces = Vec::new();
        for local_face in 0..6 {
            let (axis, end) = (local_face / 2, Rule::at([-1.0, 1.0][local_face % 2]));
            let sampler =
                HostSampler::new(space, [0, 1, 2].map(|other| if other == axis { &end } else { &rule }));
            let weigh = |sampler: &mut HostSampler, place: usize| {
                let element = space.part().number(place);
                if (open[element] & !share.fixed_faces[element]) >> local_face & 1 == 0 {
                    return None;
                }
                let face = space.mesh().face(element, local_face as u8);
                let weights = sampler.sample(place).iter().map(|point| {
                    let area = length(cross(point.jacobian[(axis + 1) % 3], point.jacobian[(axis + 2) % 3]));
                    point.weight * area * f(&face, point.position)
                });
                Some((place, local_face, weights.collect::<Vec<_>>()))
                    .filter(|face| face.2.iter().any(|&w| w != 0.0))
            };
            faces.par_extend(
                (0..space.elements())
                    .into_par_iter()
                    .with_min_len(256)
                    .map_with(sampler, weigh)
                    .flatten_iter(),
            );
        }
        Self { rule, faces }
    }

    /// The same with the nodes of a lower degree. Each face keeps its sum.
    pub(in crate::fem) fn coarsened(&self, rule: Rule) -> Self {
        let (len, shares): (_, Matrix<f64>) = (self.rule.len(), rule.means(&self.rule));
        let coarsen = |(element, local_face, weights): &(usize, usize, Vec<f64>)| {
            let weight = |node: usize| {
                let share = |fine: usize| {
                    shares[(fine % len, node % rule.len())] * shares[(fine / len, node / rule.len())]
                };
                weights.iter().enumerate().map(|(fine, weight)| weight * share(fine)).sum()
            };
            (*element, *local_face, (0..rule.len().pow(2)).map(weight).collect())
        };
        Self { faces: self.faces.par_iter().with_min_len(64).map(coarsen).collect(), rule }
    }

    /// Each weight with its element and node.
    pub(in crate::fem) fn terms(&self) -> impl Iterator<Item = (usize, [usize; 3], f64)> {
        self.faces.iter().flat_map(|(element, local_face, weights)| {
            let term = |(index, &weight)| (*element, node_on(*local_face, self.rule.len(), index), weight);
            weights.iter().enumerate().map(term)
        })
    }

    /// Summed at the unknowns, over all ranks.
    pub(in crate::fem) fn lumped(&self, space: &Space) -> Result<Lumped> {
        let mut terms: Vec<_> = self
            .terms()
            .map(|(element, at, weight)| (space.0.restriction.dof(element, at), weight))
            .collect();
        if let Some(ghosts) = &space.0.ghosts {
            let mut sums = vec![0.0; space.reach()];
            terms.iter().for_each(|&(dof, weight)| sums[dof] += weight);
            terms = ghosts.all.add_back(space.handle(), &sums)?.into_iter().enumerate().collect();
        }
        terms.retain(|&(dof, weight)| dof < space.fixed().start && weight != 0.0);
        Ok(Lumped::sum(terms))
    }
}

impl Lumped {
    pub(in crate::fem) fn sum(mut terms: Vec<(usize, f64)>) -> Self {
        terms.sort_by_key(|&(dof, _)| dof);
        let sum = |same: &[(usize, f64)]| (same[0].0 as u32, same.iter().map(|term| term.1).sum::<f64>());
        let (dofs, values) = terms.chunk_by(|a, b| a.0 == b.0).map(sum).unzip();
        Self { dofs, values }
    }

    pub(in crate::fem) fn in_precision<T: Real>(&self, what: &'static str) -> Result<Vec<T>> {
        let values: Vec<T> = self.values.iter().map(|&value| T::of(value)).collect();
        let first = values.iter().position(|value| !value.is_finite());
        first.map_or(Ok(values), |index| Err(Error::NotFinite { what, row: Some(self.dofs[index] as usize) }))
    }
}
