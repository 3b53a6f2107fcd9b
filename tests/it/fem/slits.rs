use std::f64::consts::TAU;

use cudirect::fem::{Mesh, Space};
use cudirect::{Error, Handle};

type Arrays = (Vec<[f64; 3]>, Vec<[usize; 8]>);

/// A cube of one element, and beside it a box of `counts` whose points go through `map`. With `merged`, vertices at
/// one position are the same.
fn beside_a_cube(counts: [usize; 3], merged: bool, map: impl Fn([f64; 3]) -> [f64; 3]) -> Arrays {
    let (cube, other) = (Mesh::unit_box([1; 3]).unwrap(), Mesh::unit_box(counts).unwrap());
    let mut vertices = cube.vertices().to_vec();
    vertices.extend(other.vertices().iter().map(|&[x, y, z]| map([x + 1.0, y, z])));
    let number = |vertex: usize| {
        vertices.iter().position(|&position| merged && position == vertices[vertex + 8]).unwrap_or(vertex + 8)
    };
    let elements = cube.elements().chain(other.elements().map(|corners| corners.map(number))).collect();
    (vertices, elements)
}

#[test]
fn duplicate_vertices_and_hanging_nodes_are_refused_by_place() {
    let bulge = |by: f64| move |[x, y, z]: [f64; 3]| [x + by * y * (1.0 - y), y, z];
    let crossed =
        |gap: f64| beside_a_cube([1; 3], false, |[x, y, z]| [x + gap, 3.0 * y - 1.0, 0.3 + z / 4.0]);
    for ((vertices, elements), words) in [
        (
            beside_a_cube([1; 3], false, |point| point),
            "vertex 1 at [1.0, 0.0, 0.0], which is a duplicate of its vertex 8",
        ),
        (beside_a_cube([1; 3], false, |point| point.map(|x| x + 1e-6)), "a duplicate"),
        (beside_a_cube([1, 2, 2], true, |point| point), "at [1.0, 0.5, 0.0], which is a hanging node on it"),
        (beside_a_cube([1, 3, 3], true, |point| point), "a hanging node on it"),
        (beside_a_cube([1, 2, 2], true, bulge(0.2)), "a hanging node beside its edge"),
        (
            beside_a_cube([1; 3], false, |[x, y, z]| [x - 0.1, 0.2 + y / 2.0, 0.2 + z / 2.0]),
            "elements overlap",
        ),
        (crossed(0.0), "touches an edge of element"),
        (crossed(-0.1), "touches an edge of element"),
    ] {
        let message = assert_error!(Mesh::new(&vertices, &elements), Error::InvalidElement { .. });
        assert!(message.contains(words) && message.contains("allow slits"), "{message}");
        let mesh = Mesh::new_with_slits(&vertices, &elements).unwrap().moved(|point| point).unwrap();
        assert_eq!(mesh.boundary().filter(|face| face.element == 0).count(), 6);
    }
}

#[test]
fn gaps_and_thin_layers_are_no_slits() {
    let (vertices, elements) = beside_a_cube([1, 2, 2], false, |[x, y, z]| [x + 0.01, y, z]);
    assert_eq!(Mesh::new(&vertices, &elements).unwrap().boundary().count(), 22);
    let layered = |[x, y, z]: [f64; 3]| [if x == 0.75 { 0.5 + 1e-9 } else { x }, y + 3.0 * x, z];
    assert_eq!(Mesh::unit_box([4, 2, 2]).unwrap().moved(layered).unwrap().boundary().count(), 40);
}

#[test]
fn a_map_that_closes_a_ring_leaves_no_silent_seam() {
    let ring = |[r, turn, z]: [f64; 3]| [(1.0 + r) * (TAU * turn).cos(), (1.0 + r) * (TAU * turn).sin(), z];
    let flat = Mesh::unit_box([1, 6, 1]).unwrap();
    assert!(assert_error!(flat.moved(ring), Error::InvalidElement { .. }).contains("duplicate"));
    let space = |mesh: &Mesh| Space::new(&Handle::cpu(), &mesh.curved(ring), 4, |_| false);
    assert!(assert_error!(space(&flat), Error::InvalidElement { .. }).contains("duplicate"));
    let cut = Mesh::new_with_slits(flat.vertices(), &Vec::from_iter(flat.elements())).unwrap();
    assert_eq!(space(&cut).unwrap().unknowns(), 625);
}
