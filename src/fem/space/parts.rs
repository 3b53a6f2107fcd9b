//! The corners, edges, faces and insides of elements, which are called their parts.
//!
//! The nodes of a part have consecutive unknowns, in an order that all of its elements agree on. So the host numbers at
//! most 27 parts of an element, whatever the degree, and a node's unknown follows by arithmetic.

use rayon::prelude::*;

use crate::backend::cpu::defaults;
use crate::backend::cuda::{Source, device_element, source};
use crate::fem::mesh::Mesh;
use crate::fem::tensor::place;

pub(in crate::fem) static PARTS_HEADER: Source = source!("parts.cuh");

device_element! {
    /// A part as one of its elements has it.
    pub(in crate::fem) struct Part {
        /// The first of its unknowns.
        pub(in crate::fem) dof: u32,
        /// Bit `a` says that its nodes run against our axis `a`, and `EXCHANGED` that the last axis is the fastest.
        pub(super) orientation: u16,
        /// The number of earlier elements that have these unknowns.
        pub(in crate::fem) earlier: u16,
    }
}

const EXCHANGED: u16 = 8;

/// The parts of an element with `side` nodes along each axis, x fastest. With two nodes, it has only corners.
#[derive(Clone, Copy)]
pub(in crate::fem) struct Reference {
    pub(in crate::fem) side: usize,
}

impl Reference {
    pub(in crate::fem) fn nodes(self) -> usize {
        self.side.pow(3)
    }

    pub(in crate::fem) fn parts(self) -> usize {
        self.along_an_axis().pow(3)
    }

    fn along_an_axis(self) -> usize {
        self.side.min(3)
    }

    /// The part that a node lies in.
    pub(in crate::fem) fn part_at(self, at: [usize; 3]) -> usize {
        let digit = |i: usize| if i == self.side - 1 { self.along_an_axis() - 1 } else { i.min(1) };
        digit(at[0]) + self.along_an_axis() * (digit(at[1]) + self.along_an_axis() * digit(at[2]))
    }

    /// A node's place in its part.
    pub(in crate::fem) fn offset(self, at: [usize; 3], orientation: u16) -> usize {
        let axes = if orientation & EXCHANGED == 0 { [2, 1, 0] } else { [0, 1, 2] };
        let inside = self.side - 2;
        axes.into_iter().filter(|&axis| (1..=inside).contains(&at[axis])).fold(0, |offset, axis| {
            offset * inside + if orientation >> axis & 1 == 1 { inside - at[axis] } else { at[axis] - 1 }
        })
    }

    /// The unknown at a node of an element with these parts.
    pub(in crate::fem) fn dof(self, parts: &[Part], at: [usize; 3]) -> usize {
        let part = parts[self.part_at(at)];
        part.dof as usize + self.offset(at, part.orientation)
    }

    /// The corners at both ends of a part's diagonal.
    pub(super) fn ends(self, part: usize) -> [usize; 2] {
        let digits = place(self.along_an_axis(), part);
        let corner = |least: usize| (0..3).map(|axis| usize::from(digits[axis] >= least) << axis).sum();
        [self.along_an_axis() - 1, 1].map(corner)
    }

    /// A bit for each face of the element that a part lies in.
    pub(super) fn faces(self, part: usize) -> u8 {
        let [origin, end] = self.ends(part);
        let across = (0..3).filter(|axis| (origin ^ end) >> axis & 1 == 0);
        across.map(|axis| 1 << (2 * axis + (origin >> axis & 1))).sum()
    }

    /// The number of nodes in a part.
    pub(super) fn size(self, part: usize) -> usize {
        let [origin, end] = self.ends(part);
        (self.side - 2).pow((origin ^ end).count_ones())
    }

    /// The number that all names lie below.
    pub(super) fn limit(self, mesh: &Mesh) -> usize {
        mesh.vertices().len() + if self.side == 2 { 0 } else { mesh.elements().len() * self.parts() }
    }

    /// The parts of the elements in order, with names in the place of their unknowns.
    pub(super) fn named(self, mesh: &Mesh) -> Vec<Part> {
        let ends: Vec<_> = (0..self.parts()).map(|part| self.ends(part)).collect();
        let mut parts = defaults(mesh.elements().len() * ends.len());
        parts.par_chunks_mut(ends.len()).zip(&mesh.topology.order).with_min_len(64).for_each(
            |(parts, &element)| {
                for (part, &ends) in parts.iter_mut().zip(&ends) {
                    let orientation = orientation(&mesh.topology.elements[element as usize], ends);
                    *part = Part { dof: name(mesh, element as usize, ends) as u32, orientation, earlier: 0 };
                }
            },
        );
        parts
    }
}

/// The elements that have a part of this one. In a checked mesh, those are the ones with both of its ends.
pub(super) fn holders(mesh: &Mesh, element: usize, ends: [usize; 2]) -> impl Iterator<Item = usize> {
    let elements = &mesh.topology.elements;
    let [first, last] = ends.map(|corner| elements[element][corner]);
    let at_first = mesh.topology.uses.of(first as usize).iter().map(|used| *used as usize / 8);
    at_first.filter(move |&other| elements[other].contains(&last))
}

/// A vertex's number, or else, past those, the part's place in the first element that has it.
pub(super) fn name(mesh: &Mesh, element: usize, ends: [usize; 2]) -> usize {
    let elements = &mesh.topology.elements;
    if ends[0] == ends[1] {
        return elements[element][ends[0]] as usize;
    }
    let owner = holders(mesh, element, ends).next().expect("the element itself has the part");
    let [first, last] = ends.map(|corner| {
        let theirs = elements[owner].iter().position(|&vertex| vertex == elements[element][corner]);
        theirs.expect("the owner has the part")
    });
    let digit = |axis: usize| (first >> axis & 1) + (last >> axis & 1);
    mesh.vertices().len() + 27 * owner + digit(0) + 3 * digit(1) + 9 * digit(2)
}

/// An edge or a face starts at its lowest vertex, and a face goes towards the lower neighbour of that first.
fn orientation(vertices: &[u32; 8], [origin, end]: [usize; 2]) -> u16 {
    let spanned = origin ^ end;
    if spanned == 0 || spanned == 7 {
        return 0;
    }
    let first_axis = 1 << spanned.trailing_zeros();
    let corners = [origin, origin ^ first_axis, end ^ first_axis, end];
    let lowest =
        corners.into_iter().fold(origin, |low, at| if vertices[at] < vertices[low] { at } else { low });
    let is_exchanged =
        spanned != first_axis && vertices[lowest ^ spanned ^ first_axis] < vertices[lowest ^ first_axis];
    (lowest ^ origin) as u16 | if is_exchanged { EXCHANGED } else { 0 }
}
