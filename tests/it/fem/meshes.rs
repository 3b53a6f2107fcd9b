//! Meshes that are no neatly numbered box.

use std::array::from_fn;
use std::f64::consts::TAU;

use cudirect::fem::Mesh;

/// The same elements with other numbers, vertex numbers and first faces, and one unused vertex.
pub fn scrambled(mesh: &Mesh) -> Mesh {
    let shuffled = |len: usize| {
        let mut order = Vec::from_iter(0..len);
        order.sort_by_key(|&i| (i as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(17));
        order
    };
    let numbers = shuffled(mesh.vertices().len() + 1);
    let mut vertices = vec![[9.0; 3]; numbers.len()];
    mesh.vertices().iter().zip(&numbers).for_each(|(&vertex, &number)| vertices[number] = vertex);

    // Quarter turns about z and x, which together reach all 24 orientations.
    let turns = [[1, 2, 3, 0, 5, 6, 7, 4], [3, 2, 6, 7, 0, 1, 5, 4]];
    let old = Vec::from_iter(mesh.elements());
    let turned = |element: usize| {
        let turn =
            |corners: [usize; 8], bit: usize| turns[(element * 37) >> bit & 1].map(|from| corners[from]);
        (0..6 + element % 2).fold(old[element].map(|vertex| numbers[vertex]), turn)
    };
    Mesh::new(&vertices, &Vec::from_iter(shuffled(old.len()).into_iter().map(turned))).unwrap()
}

/// Prisms on `kites` quadrilaterals round the z axis, within the unit circle and `0 <= z <= 1`.
pub fn fan(kites: usize, layers: usize) -> (Vec<[f64; 3]>, Vec<[usize; 8]>) {
    let (rim, mut vertices, mut elements) = (2 * kites, Vec::new(), Vec::new());
    for z in (0..=layers).map(|layer| layer as f64 / layers as f64) {
        let angles = (0..rim).map(|spoke| TAU * spoke as f64 / rim as f64);
        vertices.extend(angles.map(|angle| [angle.cos(), angle.sin(), z]).chain([[0.0, 0.0, z]]));
    }
    for (layer, kite) in (0..layers).flat_map(|layer| (0..kites).map(move |kite| (layer, kite))) {
        let ring = [rim, 2 * kite, 2 * kite + 1, (2 * kite + 2) % rim];
        elements.push(from_fn(|corner| ring[corner % 4] + (rim + 1) * (layer + corner / 4)));
    }
    (vertices, elements)
}

/// Trilinear elements of which none is a parallelepiped, on the unit cube.
pub fn perturbed(counts: [usize; 3]) -> Mesh {
    let shift = |t: f64, by: f64| t + 0.3 * t * (1.0 - t) * by;
    let map = |[x, y, z]: [f64; 3]| [shift(x, y * z + y), shift(y, x * z - x), shift(z, x * y - 0.5)];
    Mesh::unit_box(counts).unwrap().moved(map).unwrap()
}
