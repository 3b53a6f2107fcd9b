//! Finds the element across each face, and checks that elements fit together.

use rayon::prelude::*;

use super::{Incidence, Labels};
use crate::backend::NONE;
use crate::error::Result;
use crate::fem::hexahedron::face_corners;

/// The most elements at one vertex.
pub(in crate::fem) const MOST_AT_A_VERTEX: usize = 64;

/// `NONE` across a face of the boundary.
pub(super) fn across_faces(
    elements: &[[u32; 8]],
    uses: &Incidence,
    labels: &Labels,
) -> Result<Vec<[u32; 6]>> {
    let mut across = vec![[NONE; 6]; elements.len()];
    let failures = across.par_iter_mut().enumerate().map_init(Vec::new, |contacts, (element, across)| {
        let cause = find(element as u32, &elements[element], uses, labels, contacts, across).err()?;
        Some(labels.refuse(element, cause))
    });
    failures.find_map_first(|failure| failure).map_or(Ok(across), Err)
}

/// A vertex that two elements share: the other element, our corner and its corner, in one number
/// that sorts in that order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Contact(u64);

impl Contact {
    fn new(ours: usize, used: u32) -> Self {
        Self(u64::from(used / 8) << 6 | (ours as u64) << 3 | u64::from(used % 8))
    }

    fn other(self) -> u32 {
        (self.0 >> 6) as u32
    }

    fn corners(self) -> (usize, usize) {
        (self.0 as usize >> 3 & 7, self.0 as usize & 7)
    }
}

fn find(
    element: u32,
    corners: &[u32; 8],
    uses: &Incidence,
    labels: &Labels,
    contacts: &mut Vec<Contact>,
    across: &mut [u32; 6],
) -> Result<(), String> {
    contacts.clear();
    for (corner, &vertex) in corners.iter().enumerate() {
        let uses = uses.of(vertex as usize);
        if uses.len() > MOST_AT_A_VERTEX {
            return Err(format!(
                "is one of {} at vertex {}, where at most {MOST_AT_A_VERTEX} are supported",
                uses.len(),
                labels.vertex(vertex)
            ));
        }
        contacts
            .extend(uses.iter().filter(|&&used| used / 8 != element).map(|&used| Contact::new(corner, used)));
    }
    contacts.sort_unstable();
    for shared in contacts.chunk_by(|a, b| a.other() == b.other()) {
        let (other, label) = (shared[0].other(), |element: u32| labels.element(element as usize));
        let Some(face) = shared_face(shared).map_err(|how| format!("{how} element {}", label(other)))? else {
            continue;
        };
        if across[face] != NONE {
            let vertices = face_corners(face).map(|corner| labels.vertex(corners[corner]));
            return Err(format!(
                "shares its face {vertices:?} with both elements {} and {}",
                label(across[face]),
                label(other)
            ));
        }
        across[face] = other;
    }
    Ok(())
}

/// Our face, if the contacts with one element are a face, and nothing for an edge or a vertex.
fn shared_face(shared: &[Contact]) -> Result<Option<usize>, &'static str> {
    let (ours, theirs) = shared[0].corners();
    // The axes along which a contact lies from the first, in both elements.
    let step = |index: usize| (shared[index].corners().0 ^ ours, shared[index].corners().1 ^ theirs);
    let is_edge = |index| step(index).0.is_power_of_two() && step(index).1.is_power_of_two();
    match shared.len() {
        1 => Ok(None),
        2 if is_edge(1) => Ok(None),
        4 if is_edge(1) && is_edge(2) && step(3) == (step(1).0 | step(2).0, step(1).1 | step(2).1) => {
            if is_right_handed(ours, step(1).0, step(2).0) == is_right_handed(theirs, step(1).1, step(2).1) {
                return Err("overlaps, on the same side of their common face,");
            }
            let axis = (7 ^ step(3).0).trailing_zeros() as usize;
            Ok(Some(2 * axis + (ours >> axis & 1)))
        }
        8 => Err("has the same vertices as"),
        _ => Err("shares vertices that are not one whole face or edge with"),
    }
}

/// Whether the edges that leave `corner` along the axes with bits `u` and `v`, and then the third, are right-handed.
fn is_right_handed(corner: usize, u: usize, v: usize) -> bool {
    (v == 2 * u % 7) == corner.count_ones().is_multiple_of(2)
}
