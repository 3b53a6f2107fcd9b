//! Orders elements so that short runs of them are boxes, which share few nodes with the rest.
//!
//! Walking through faces unfolds the mesh onto a lattice, whatever its shape and numbering, and
//! the elements are sorted along a Morton curve there. Where the mesh is no lattice, seams and
//! overlaps make some runs less compact, and nothing worse.

use rayon::prelude::*;

use crate::backend::NONE;
use crate::fem::hexahedron::face_corners;

/// An element on the lattice.
#[derive(Clone, Copy)]
struct Laid {
    element: u32,
    cell: [i32; 3],
    /// The corner of the cell at each of the element's corners.
    corners: [u8; 8],
}

/// See `Topology::order` and `Topology::joins`.
pub(super) fn by_boxes(elements: &[[u32; 8]], across: &[[u32; 6]]) -> (Vec<u32>, Vec<u8>) {
    let (mut order, mut joins) = (Vec::with_capacity(elements.len()), Vec::with_capacity(elements.len()));
    let mut seen = vec![false; elements.len()];
    for seed in 0..elements.len() {
        if seen[seed] {
            continue;
        }
        let part = unfold(seed, elements, across, &mut seen);
        let least = [0, 1, 2].map(|axis| part.iter().map(|laid| laid.cell[axis]).fold(0, i32::min));
        let key = |cell: [i32; 3]| (0..3).map(|axis| spread(cell[axis] - least[axis]) << axis).sum::<u64>();
        let mut keys: Vec<_> = part.par_iter().map(|laid| (key(laid.cell), laid.element)).collect();
        keys.par_sort_unstable();
        order.extend(keys.iter().map(|&(_, element)| element));
        joins.push(u8::MAX);
        joins.extend(keys.windows(2).map(|pair| 64 - (pair[0].0 ^ pair[1].0).leading_zeros() as u8));
    }
    (order, joins)
}

/// The elements that faces connect to `seed`, nearest first.
fn unfold(seed: usize, elements: &[[u32; 8]], across: &[[u32; 6]], seen: &mut [bool]) -> Vec<Laid> {
    let mut part = vec![Laid { element: seed as u32, cell: [0; 3], corners: [0, 1, 2, 3, 4, 5, 6, 7] }];
    seen[seed] = true;
    let mut next = 0;
    while let Some(&here) = part.get(next) {
        for (face, &other) in across[here.element as usize].iter().enumerate() {
            if other != NONE && !std::mem::replace(&mut seen[other as usize], true) {
                part.push(cross(here, face, other, elements));
            }
        }
        next += 1;
    }
    part
}

fn cross(here: Laid, face: usize, element: u32, elements: &[[u32; 8]]) -> Laid {
    let (vertices, ours) = (&elements[here.element as usize], face_corners(face));
    let theirs = ours.map(|corner| {
        let shared = elements[element as usize].iter().position(|&vertex| vertex == vertices[corner]);
        shared.expect("neighbours share the face")
    });
    let normal = here.corners[ours[0]] ^ here.corners[ours[0] ^ (1 << (face / 2))];
    let their_normal = 7 ^ theirs[0] ^ theirs[2];
    let mut laid = Laid { element, ..here };
    laid.cell[normal.trailing_zeros() as usize] += if here.corners[ours[0]] & normal == 0 { -1 } else { 1 };
    for (ours, theirs) in ours.into_iter().zip(theirs) {
        laid.corners[theirs] = here.corners[ours] ^ normal;
        laid.corners[theirs ^ their_normal] = here.corners[ours];
    }
    laid
}

/// The low 21 bits, moved to every third place.
fn spread(coordinate: i32) -> u64 {
    (0..21).map(|bit| (coordinate as u64 >> bit & 1) << (3 * bit)).sum()
}
