//! Finds elements that touch without sharing vertices. Nothing would flow between them, so they are refused.

use rayon::prelude::*;

use super::locate::Found;
use super::{Locator, Mesh};
use crate::error::{Error, Result};
use crate::fem::hexahedron::{adjugate, corner_edges, dot, face_corners, length, minus};

/// A vertex touches an element if the gap is below this share of the thickness of both that and its own elements. It
/// allows for coordinates that were written with six digits.
const GAP: f64 = 1e-3;
/// The cosine of 135°.
const NEARLY_STRAIGHT: f64 = -0.707;

impl Mesh {
    /// For shapes of this `degree`. Both sides of a slit are boundary, so nothing else is searched.
    pub(in crate::fem) fn check_for_slits(&self, degree: usize) -> Result<()> {
        if self.allows_slits {
            return Ok(());
        }
        let (corners, faces) = (&self.topology.elements, self.topology.boundary.iter());
        let mut elements: Vec<_> = faces.clone().map(|&(element, _)| element as usize).collect();
        elements.dedup();
        let on_face =
            |&(element, side): &(u32, u8)| face_corners(side.into()).map(|at| corners[element as usize][at]);
        let mut vertices: Vec<_> = faces.flat_map(on_face).collect();
        vertices.sort_unstable();
        vertices.dedup();

        let locator = Locator::new(self, degree, &elements);
        let refusals = vertices.par_iter().with_min_len(64).map_init(
            || locator.search(),
            |search, &vertex| {
                let mut near =
                    search.find(self.position(vertex), &|element| !corners[element].contains(&vertex));
                near.sort_by_key(|found| found.element);
                let touched = near.into_iter().find_map(|found| self.touching(vertex, found));
                touched.or_else(|| self.on_a_bent_edge(vertex))
            },
        );
        refusals.find_map_first(|refusal| refusal).map_or(Ok(()), Err)
    }

    fn touching(&self, vertex: u32, found: Found) -> Option<Error> {
        let Found { element, at, jacobian } = found;
        if found.excess() < -2.0 * GAP {
            return Some(self.refuse_vertex(
                element,
                vertex,
                "lies inside it, so elements overlap or a node hangs",
            ));
        }
        let outside = at.map(|x| x - x.clamp(-1.0, 1.0));
        let gap = length([0, 1, 2].map(|i| dot(jacobian.map(|column| column[i]), outside)));
        if found.excess() > 2.0 * GAP || gap > GAP * self.thickness(vertex) {
            return None;
        }
        if at.iter().any(|x| x.abs() < 1.0 - 2.0 * GAP) {
            return Some(self.refuse_vertex(element, vertex, "is a hanging node on it"));
        }
        let corner: usize = (0..3).map(|axis| usize::from(at[axis] > 0.0) << axis).sum();
        let own = self.labels.vertex(self.topology.elements[element][corner]);
        Some(self.refuse_vertex(element, vertex, &format!("is a duplicate of its vertex {own}")))
    }

    /// On a curved surface, a hanging node lies off the coarser element. Its edges to the ends of that one's edge still
    /// give it away.
    fn on_a_bent_edge(&self, vertex: u32) -> Option<Error> {
        let mut ends: Vec<_> = self.edges(vertex).map(|(_, end)| end).collect();
        ends.sort_unstable();
        ends.dedup();
        let towards = |end: u32| minus(self.position(end), self.position(vertex));
        let directions: Vec<_> =
            ends.iter().map(|&end| towards(end)).map(|d| d.map(|x| x / length(d))).collect();
        let pairs = (0..ends.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let mut straight = pairs.filter(|&(a, b)| dot(directions[a], directions[b]) < NEARLY_STRAIGHT);
        let (element, _) =
            straight.find_map(|(a, b)| self.edges(ends[a]).find(|&(_, end)| end == ends[b]))?;
        Some(self.refuse_vertex(element, vertex, "is a hanging node beside its edge"))
    }

    /// The element and the other end of each edge at a vertex.
    fn edges(&self, vertex: u32) -> impl Iterator<Item = (usize, u32)> {
        self.topology.uses.of(vertex as usize).iter().map(|&used| used as usize).flat_map(|used| {
            [1, 2, 4].map(|bit| (used / 8, self.topology.elements[used / 8][(used % 8) ^ bit]))
        })
    }

    /// The least height of the elements at a vertex.
    fn thickness(&self, vertex: u32) -> f64 {
        let height = |&used: &u32| {
            let corners = self.topology.elements[used as usize / 8].map(|vertex| self.position(vertex));
            let (areas, volume) = adjugate(corner_edges(corners)[used as usize % 8]);
            volume.abs() / areas.map(length).into_iter().fold(0.0, f64::max)
        };
        self.topology.uses.of(vertex as usize).iter().map(height).fold(f64::INFINITY, f64::min)
    }

    fn position(&self, vertex: u32) -> [f64; 3] {
        self.bend(self.vertices[vertex as usize])
    }

    fn refuse_vertex(&self, element: usize, vertex: u32, how: &str) -> Error {
        let (label, at) = (self.labels.vertex(vertex), self.position(vertex));
        let advice = "make the mesh conforming, or allow slits if nothing is to flow there";
        self.labels.refuse(element, format!("does not share vertex {label} at {at:?}, which {how}; {advice}"))
    }
}
