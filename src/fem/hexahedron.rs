//! The reference element. Bit `a` of a corner's number is set at the far end of axis `a`, and face
//! `2 a + end` lies across that axis.

use std::array::from_fn;
use std::ops::{Add, Mul, Sub};

/// Our corner for each corner of VTK and Gmsh, and the other way round.
pub(super) const VTK_CORNERS: [usize; 8] = [0, 1, 3, 2, 4, 5, 7, 6];

/// The corners of a face, in order round it.
pub(super) fn face_corners(face: usize) -> [usize; 4] {
    let (axis, end) = (face / 2, face % 2);
    let (first, u, v) = (end << axis, 1 << ((axis + 1) % 3), 1 << ((axis + 2) % 3));
    [first, first | u, first | u | v, first | v]
}

/// The node at a corner of an element with `side` nodes along each axis.
pub(super) fn corner_node(side: usize, corner: usize) -> usize {
    (side - 1) * ((corner & 1) + side * ((corner >> 1 & 1) + side * (corner >> 2)))
}

/// The coefficients of the map through these corners. Bit `a` of a term's number says whether
/// coordinate `a` is a factor.
pub(super) fn trilinear(mut terms: [[f64; 3]; 8]) -> [[f64; 3]; 8] {
    for bit in [1, 2, 4] {
        for near in (0..8).filter(|corner| corner & bit == 0) {
            let (low, high) = (terms[near], terms[near | bit]);
            terms[near] = from_fn(|i| (high[i] + low[i]) / 2.0);
            terms[near | bit] = from_fn(|i| (high[i] - low[i]) / 2.0);
        }
    }
    terms
}

/// At each corner, the three edges that meet there, each along its axis: twice the Jacobian's columns.
pub(super) fn corner_edges(at: [[f64; 3]; 8]) -> [[[f64; 3]; 3]; 8] {
    from_fn(|corner| [1, 2, 4].map(|bit| from_fn(|i| at[corner | bit][i] - at[corner & !bit][i])))
}

/// Whether the Jacobian keeps a digit at every corner when it is summed from rounded coefficients,
/// in which the longest edge along an axis swamps the others.
pub(super) fn survives_rounding(corners: [[f64; 3]; 8], epsilon: f64) -> bool {
    let jacobians = corner_edges(corners);
    let size = |vector: [f64; 3]| vector.map(f64::abs).into_iter().fold(0.0, f64::max);
    let longest = from_fn(|axis| jacobians.iter().map(|edges| size(edges[axis])).fold(0.0, f64::max));
    let mut adjugates = jacobians.into_iter().map(adjugate);
    adjugates.all(|(rows, volume)| 16.0 * epsilon * dot(longest, rows.map(size)) < volume)
}

/// A third of the condition number of the Jacobian at the centre, in the Frobenius norm: 1 for a cube.
pub(super) fn aspect_ratio(terms: [[f64; 3]; 8]) -> f64 {
    let jacobian = [terms[1], terms[2], terms[4]];
    let (rows, volume) = adjugate(jacobian);
    length(jacobian.map(length)) * length(rows.map(length)) / (3.0 * volume.abs())
}

/// The rows of `det(J) J⁻¹`, and `det(J)`, from the columns of `J`.
pub(super) fn adjugate<T>([a, b, c]: [[T; 3]; 3]) -> ([[T; 3]; 3], T)
where
    T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>,
{
    let rows = [cross(b, c), cross(c, a), cross(a, b)];
    (rows, dot(rows[0], a))
}

pub(super) fn dot<T: Copy + Add<Output = T> + Mul<Output = T>>(u: [T; 3], v: [T; 3]) -> T {
    u[0] * v[0] + u[1] * v[1] + u[2] * v[2]
}

pub(super) fn cross<T: Copy + Sub<Output = T> + Mul<Output = T>>(u: [T; 3], v: [T; 3]) -> [T; 3] {
    [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]]
}

pub(super) fn minus(u: [f64; 3], v: [f64; 3]) -> [f64; 3] {
    from_fn(|i| u[i] - v[i])
}

pub(super) fn length(u: [f64; 3]) -> f64 {
    u[0].hypot(u[1]).hypot(u[2])
}
