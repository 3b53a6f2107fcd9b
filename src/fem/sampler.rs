//! The geometry of an element at the points of a rule, in f64 on the host.

use std::array::from_fn;

use super::basis::Rule;
use super::hexahedron::{adjugate, dot};
use super::mesh::Mesh;
use super::space::Space;
use super::tensor::{Matrix, Product, place};
use crate::error::Result;

/// The row and column of each stored entry of a symmetric 3 x 3 matrix.
pub(super) const METRIC: [(usize, usize); 6] = [(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2)];

/// A symmetric matrix, stored as in `METRIC`, times a vector.
pub(super) fn times<T: num_traits::Float>(g: [T; 6], v: [T; 3]) -> [T; 3] {
    [dot([g[0], g[1], g[2]], v), dot([g[1], g[3], g[4]], v), dot([g[2], g[4], g[5]], v)]
}

#[derive(Clone, Copy, Default)]
pub(super) struct Point {
    pub(super) position: [f64; 3],
    /// The columns of the Jacobian `J`.
    jacobian: [[f64; 3]; 3],
    weight: f64,
    /// `weight det(J)`.
    pub(super) volume: f64,
}

impl Point {
    /// `volume J⁻¹ J⁻ᵀ`.
    pub(super) fn metric(&self) -> [f64; 6] {
        let (rows, determinant) = adjugate(self.jacobian);
        let scale = self.weight / determinant;
        METRIC.map(|(a, b)| dot(rows[a].map(|entry| entry * scale), rows[b]))
    }
}

/// Finds the Gauss-Lobatto nodes of elements.
#[derive(Clone)]
pub(super) struct Nodes {
    /// How far along an edge each node lies.
    shares: Vec<f64>,
}

impl Nodes {
    pub(super) fn new(degree: usize) -> Self {
        Self { shares: Rule::lobatto(degree + 1).points.iter().map(|point| (point + 1.0) / 2.0).collect() }
    }

    /// Exact at both ends, so that nodes on a plane such as `z = 1` have that very coordinate.
    pub(super) fn place(&self, mesh: &Mesh, element: usize, mut take: impl FnMut(usize, [f64; 3])) {
        let between = |a: [f64; 3], b: [f64; 3], share: f64| {
            from_fn(|i| if share == 1.0 { b[i] } else { a[i] + share * (b[i] - a[i]) })
        };
        let (corners, mut node) = (mesh.corners(element), 0);
        for &z in &self.shares {
            let face: [_; 4] = from_fn(|corner| between(corners[corner], corners[corner + 4], z));
            for &y in &self.shares {
                let ends = [between(face[0], face[2], y), between(face[1], face[3], y)];
                for &x in &self.shares {
                    take(node, mesh.bend(between(ends[0], ends[1], x)));
                    node += 1;
                }
            }
        }
    }
}

#[derive(Clone)]
pub(super) struct Sampler<'a> {
    mesh: &'a Mesh,
    nodes: Nodes,
    values: Matrix<f64>,
    derivatives: Matrix<f64>,
    coordinates: [Vec<f64>; 3],
    product: Product<f64>,
    points: Vec<Point>,
}

impl<'a> Sampler<'a> {
    pub(super) fn new(space: &'a Space, rule: &Rule) -> Self {
        let shape = Rule::lobatto(space.0.shape_degree + 1);
        let weight = |index| place(rule.len(), index).iter().map(|&i| rule.weights[i]).product();
        Self {
            mesh: space.part(),
            nodes: Nodes::new(space.0.shape_degree),
            values: shape.values(rule),
            derivatives: shape.derivatives(rule),
            coordinates: from_fn(|_| vec![0.0; shape.len().pow(3)]),
            product: Product::default(),
            points: (0..rule.len().pow(3)).map(|i| Point { weight: weight(i), ..Point::default() }).collect(),
        }
    }

    /// The points of the element at this place in the mesh's `order`. Fails if it is inverted at a point.
    pub(super) fn sample(&mut self, element: usize) -> Result<&[Point]> {
        let Self { mesh, nodes, values, derivatives, coordinates, product, points } = self;
        nodes.place(mesh, element, |node, position| (0..3).for_each(|i| coordinates[i][node] = position[i]));
        for (i, coordinate) in coordinates.iter_mut().enumerate() {
            // Far from the origin, derivatives of the positions themselves would lose digits.
            let origin = coordinate[0];
            coordinate.iter_mut().for_each(|x| *x -= origin);
            let offsets = product.apply([&*values; 3], coordinate);
            points.iter_mut().zip(offsets).for_each(|(point, offset)| point.position[i] = origin + offset);
            for axis in 0..3 {
                let slopes =
                    product.apply(from_fn(|a| if a == axis { &*derivatives } else { &*values }), coordinate);
                points.iter_mut().zip(slopes).for_each(|(point, slope)| point.jacobian[axis][i] = *slope);
            }
        }
        for point in points.iter_mut() {
            point.volume = point.weight * adjugate(point.jacobian).1;
            if !(point.volume > 0.0 && point.volume.is_finite()) {
                return Err(mesh.refuse(element, format!("is inverted or flat at {:?}", point.position)));
            }
        }
        Ok(points)
    }
}
