//! Gives the same name to a node in every element that has it, however the elements are turned.

use rayon::prelude::*;

use crate::fem::hexahedron::corner_node;
use crate::fem::mesh::Mesh;
use crate::fem::tensor::place;

/// A node as its element sees it.
struct Node {
    /// The corner, edge, face or inside that it lies in: a digit in base 3 for each axis, which is
    /// 0 and 2 at the ends.
    part: usize,
    at: [usize; 3],
}

/// Where a part's nodes are named: at `first`, and `steps` further along each of our axes.
#[derive(Clone, Copy, Default)]
struct Naming {
    first: isize,
    steps: [isize; 3],
}

/// The number that all names lie below.
pub(super) fn limit(mesh: &Mesh, side: usize) -> usize {
    mesh.vertices().len() + if side == 2 { 0 } else { mesh.elements().len() * side.pow(3) }
}

/// For the nodes of the elements in order: a vertex's number, or else, past those, the node's
/// place in the first element that has it.
pub(super) fn names(mesh: &Mesh, side: usize) -> Vec<u32> {
    let digit = |i: usize| usize::from(i > 0) + usize::from(i == side - 1);
    let node = |at: [usize; 3]| Node { part: digit(at[0]) + 3 * digit(at[1]) + 9 * digit(at[2]), at };
    let nodes: Vec<Node> = (0..side.pow(3)).map(|index| node(place(side, index))).collect();
    let mut names = vec![0; mesh.elements().len() * nodes.len()];
    names.par_chunks_mut(nodes.len()).zip(&mesh.topology.order).for_each(|(names, &element)| {
        let mut namings = [None; 27];
        for (name, Node { part, at }) in names.iter_mut().zip(&nodes) {
            let Naming { first, steps } =
                *namings[*part].get_or_insert_with(|| naming(mesh, side, element, *part));
            *name = (0..3).fold(first, |name, axis| name + at[axis] as isize * steps[axis]) as u32;
        }
    });
    names
}

fn naming(mesh: &Mesh, side: usize, element: u32, part: usize) -> Naming {
    let (elements, digits) = (&mesh.topology.elements, place(3, part));
    let bits =
        |digit: usize| (0..3).filter(|&axis| digits[axis] == digit).map(|axis| 1 << axis).sum::<usize>();
    let (ours, origin, spanned) = (&elements[element as usize], bits(2), bits(1));
    if spanned == 0 {
        return Naming { first: ours[origin] as isize, ..Naming::default() };
    }
    // In a checked mesh, an element with both ends of a diagonal has the whole part.
    let holders = mesh.topology.uses.of(ours[origin] as usize).iter().map(|used| *used as usize / 8);
    let owner = holders.into_iter().find(|&other| elements[other].contains(&ours[origin | spanned]));
    let owner = owner.expect("the element itself has the part");
    let node = |corner: usize| {
        let theirs = elements[owner].iter().position(|&vertex| vertex == ours[corner]);
        corner_node(side, theirs.expect("the owner has the part")) as isize
    };
    Naming {
        first: (mesh.vertices().len() + owner * side.pow(3)) as isize + node(origin),
        steps: [1, 2, 4].map(|bit| (node(origin | (bit & spanned)) - node(origin)) / (side as isize - 1)),
    }
}
