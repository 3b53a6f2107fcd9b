//! The geometry of one element at the points of a rule, on the host.

use std::array::from_fn;

use crate::fem::basis::Rule;
use crate::fem::hexahedron::{adjugate, dot};
use crate::fem::space::{Shapes, Space};
use crate::fem::tensor::{Matrix, Product};

/// The row and column of each stored entry of a symmetric 3 x 3 matrix.
pub(in crate::fem) const METRIC: [(usize, usize); 6] = [(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2)];

/// A symmetric matrix, stored as in `METRIC`, times a vector.
pub(in crate::fem) fn times<T: num_traits::Float>(g: [T; 6], v: [T; 3]) -> [T; 3] {
    [dot([g[0], g[1], g[2]], v), dot([g[1], g[3], g[4]], v), dot([g[2], g[4], g[5]], v)]
}

#[derive(Clone, Copy, Default)]
pub(in crate::fem) struct Point {
    pub(in crate::fem) position: [f64; 3],
    /// The columns of the Jacobian `J`.
    pub(in crate::fem) jacobian: [[f64; 3]; 3],
    pub(in crate::fem) weight: f64,
}

impl Point {
    /// `weight det(J)`, and that times `J⁻¹ J⁻ᵀ`.
    pub(super) fn volume_and_metric(&self) -> (f64, [f64; 6]) {
        let (rows, determinant) = adjugate(self.jacobian);
        let scale = self.weight / determinant;
        (self.weight * determinant, METRIC.map(|(a, b)| dot(rows[a].map(|entry| entry * scale), rows[b])))
    }
}

#[derive(Clone)]
pub(in crate::fem) struct HostSampler<'a> {
    shapes: &'a Shapes,
    /// For each axis, the values and the derivatives of the shape's polynomials.
    tables: [[Matrix<f64>; 2]; 3],
    offsets: Vec<f64>,
    product: Product<f64>,
    points: Vec<Point>,
}

impl<'a> HostSampler<'a> {
    /// With one rule along each axis.
    pub(in crate::fem) fn new(space: &'a Space, rules: [&Rule; 3]) -> Self {
        let (shapes, [x, y, z]) = (&*space.0.shapes, rules.map(|rule| &rule.weights));
        let shape = Rule::lobatto(shapes.degree + 1);
        let weights = z.iter().flat_map(|z| y.iter().flat_map(move |y| x.iter().map(move |x| x * y * z)));
        Self {
            shapes,
            tables: rules.map(|rule| [shape.values(rule), shape.derivatives(rule)]),
            offsets: Vec::new(),
            product: Product::default(),
            points: weights.map(|weight| Point { weight, ..Point::default() }).collect(),
        }
    }

    /// The points of the element at this place in the mesh's `order`.
    pub(in crate::fem) fn sample(&mut self, element: usize) -> &[Point] {
        let Self { shapes, tables, offsets, product, points } = self;
        let nodes = shapes.of(element);
        for i in 0..3 {
            // Far from the origin, derivatives of the positions themselves would lose digits.
            let origin = nodes[0][i];
            offsets.clear();
            offsets.extend(nodes.iter().map(|node| node[i] - origin));
            let values = product.apply(from_fn(|axis| &tables[axis][0]), offsets);
            points.iter_mut().zip(values).for_each(|(point, offset)| point.position[i] = origin + offset);
            for along in 0..3 {
                let slopes =
                    product.apply(from_fn(|axis| &tables[axis][usize::from(axis == along)]), offsets);
                points.iter_mut().zip(slopes).for_each(|(point, slope)| point.jacobian[along][i] = *slope);
            }
        }
        points
    }
}
