//! The positions of an element's nodes, on the host.

use std::array::from_fn;

use super::{Labels, Mesh};
use crate::error::Result;
use crate::fem::basis::Rule;
use crate::fem::hexahedron::{adjugate, corner_edges, corner_node, minus};
use crate::fem::tensor::Matrix;

/// For each element as the user numbered them, its Gauss-Lobatto nodes of this degree, x fastest.
pub(super) struct Curves {
    pub(super) degree: usize,
    pub(super) nodes: Vec<[f64; 3]>,
}

impl Curves {
    fn of(&self, element: usize) -> &[[f64; 3]] {
        let each = (self.degree + 1).pow(3);
        &self.nodes[element * each..][..each]
    }
}

/// Takes positions at the points of one rule to those at another's.
///
/// It works on differences from the nearest point. So it is exact where two points coincide, and points on a plane such
/// as `z = 1` have that very coordinate.
#[derive(Clone)]
pub(in crate::fem) struct Interpolation {
    /// The number of points that it starts from along an axis.
    columns: usize,
    /// For each row, its nearest point and the other terms that are not zero.
    rows: Vec<(usize, Vec<(usize, f64)>)>,
    stages: [Vec<[f64; 3]>; 3],
}

impl Interpolation {
    pub(in crate::fem) fn new(from: &Rule, to: &Rule) -> Self {
        let row = |weights: &[f64]| {
            let nearest =
                (0..weights.len()).fold(0, |best, m| if weights[m] > weights[best] { m } else { best });
            let others =
                weights.iter().copied().enumerate().filter(|&(m, weight)| m != nearest && weight != 0.0);
            (nearest, others.collect())
        };
        Self {
            columns: from.len(),
            rows: from.values(to).entries().chunks(from.len()).map(row).collect(),
            stages: Default::default(),
        }
    }

    pub(in crate::fem) fn apply(&mut self, nodes: &[[f64; 3]]) -> &mut [[f64; 3]] {
        let (mut input, mut stride) = (nodes, 1);
        for output in &mut self.stages {
            output.clear();
            for slab in input.chunks_exact(stride * self.columns) {
                for (nearest, others) in &self.rows {
                    let (start, base) = (output.len(), &slab[nearest * stride..][..stride]);
                    output.extend_from_slice(base);
                    for &(m, weight) in others {
                        let terms =
                            slab[m * stride..][..stride].as_flattened().iter().zip(base.as_flattened());
                        let sums = output[start..].as_flattened_mut().iter_mut();
                        sums.zip(terms).for_each(|(sum, (x, base))| *sum += weight * (x - base));
                    }
                }
            }
            (input, stride) = (output, stride * self.rows.len());
        }
        &mut self.stages[2]
    }
}

/// Finds the Gauss-Lobatto nodes of one degree in the elements of a mesh.
#[derive(Clone)]
pub(in crate::fem) struct Placer<'a> {
    mesh: &'a Mesh,
    interpolation: Interpolation,
}

impl<'a> Placer<'a> {
    pub(in crate::fem) fn new(mesh: &'a Mesh, degree: usize) -> Self {
        let order = mesh.curves.as_ref().map_or(1, |curves| curves.degree);
        Self {
            mesh,
            interpolation: Interpolation::new(&Rule::lobatto(order + 1), &Rule::lobatto(degree + 1)),
        }
    }

    /// For an element of the whole mesh, as the user numbered it.
    pub(in crate::fem) fn place(&mut self, element: usize) -> &[[f64; 3]] {
        let corners = self.mesh.corners(element);
        let nodes =
            self.interpolation.apply(self.mesh.curves.as_ref().map_or(&corners, |curves| curves.of(element)));
        nodes.iter_mut().for_each(|node| *node = self.mesh.bend(*node));
        nodes
    }
}

impl Mesh {
    /// Before any map.
    pub(in crate::fem) fn corners(&self, element: usize) -> [[f64; 3]; 8] {
        self.topology.elements[element].map(|vertex| self.vertices[vertex as usize])
    }

    /// After the maps of `curved`.
    pub(in crate::fem) fn bent_corners(&self, element: usize) -> [[f64; 3]; 8] {
        self.corners(element).map(|corner| self.bend(corner))
    }
}

/// Refuses an element whose Jacobian is not positive at a corner.
pub(super) fn check_corners(
    elements: &[[u32; 8]],
    vertices: &[[f64; 3]],
    curves: Option<&Curves>,
    labels: &Labels,
) -> Result<()> {
    let curves =
        curves.map(|curves| (curves, Rule::lobatto(curves.degree + 1).derivatives(&Rule::lobatto(2))));
    labels.check_each(elements.len(), &|element| {
        let at = elements[element].map(|vertex| vertices[vertex as usize]);
        let label = |corner: usize| labels.vertex(elements[element][corner]);
        if let Some(corner) = at.iter().position(|point| !point.iter().all(|x| x.is_finite())) {
            return Err(format!("has vertex {}, whose position is not finite", label(corner)));
        }
        let jacobians = match &curves {
            Some((curves, slopes)) => from_fn(|corner| tangents(curves.of(element), slopes, corner)),
            None => corner_edges(at),
        };
        let is_bad = |volume: f64| !(volume > 0.0 && volume.is_finite());
        jacobians.into_iter().position(|edges| is_bad(adjugate(edges).1)).map_or(Ok(()), |corner| {
            let (vertex, at) = (label(corner), at[corner]);
            let cause = match curves {
                Some(_) => "as curved elements can be; in Gmsh, refine there or set Mesh.HighOrderOptimize",
                None => "or its corners are not in the order of VTK and Gmsh",
            };
            Err(format!("is inverted or flat at vertex {vertex}, {at:?}, {cause}"))
        })
    })
}

/// Of the three edges at a corner. `slopes` differentiates at both ends of a line of nodes.
fn tangents(nodes: &[[f64; 3]], slopes: &Matrix<f64>, corner: usize) -> [[f64; 3]; 3] {
    let side = slopes.columns;
    from_fn(|axis| {
        let first = corner_node(side, corner & !(1 << axis));
        (0..side).fold([0.0; 3], |sum, m| {
            let offset = minus(nodes[first + m * side.pow(axis as u32)], nodes[first]);
            from_fn(|i| sum[i] + slopes[(corner >> axis & 1, m)] * offset[i])
        })
    })
}
