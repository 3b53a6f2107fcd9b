//! Finds elements that touch without sharing vertices. Nothing would flow between them, so they are refused.

use std::array::from_fn;

use rayon::prelude::*;

use super::locate::{Found, Search};
use super::{Locator, Mesh};
use crate::error::{Error, Result};
use crate::fem::hexahedron::{adjugate, corner_edges, dot, face_corners, length, minus, trilinear};
use crate::fem::tensor::place;

/// A point touches an element if the gap is below this share of the thickness of both that and its own elements. It
/// allows for coordinates that were written with six digits.
const GAP: f64 = 1e-3;
/// The cosine of 135°.
const NEARLY_STRAIGHT: f64 = -0.707;

/// An element, with the corners at the ends of one of its edges.
type Edge = (usize, [usize; 2]);

impl Mesh {
    /// For shapes of this `degree`. Both sides of a slit are boundary, so nothing else is searched.
    pub(in crate::fem) fn check_for_slits(&self, degree: usize) -> Result<()> {
        if self.allows_slits {
            return Ok(());
        }
        let of_face = |&(element, local_face): &(u32, u8)| {
            let ring = face_corners(local_face.into());
            [0, 1, 2, 3].map(|index| (element as usize, [ring[index], ring[(index + 1) % 4]]))
        };
        let mut edges: Vec<Edge> = self.topology.boundary.iter().flat_map(of_face).collect();
        let mut elements: Vec<_> = edges.iter().map(|edge| edge.0).collect();
        elements.dedup();
        edges.sort_by_cached_key(|&edge| self.ends(edge));
        edges.dedup_by_key(|edge| self.ends(*edge));
        let mut vertices: Vec<_> = edges.iter().flat_map(|&edge| self.ends(edge)).collect();
        vertices.sort_unstable();
        vertices.dedup();

        let locator = Locator::new(self, degree, &elements);
        let check = |search: &mut Search, index: usize| match vertices.get(index) {
            Some(&vertex) => self.touching(search, vertex).or_else(|| self.on_a_bent_edge(vertex)),
            None => self.crossing(search, edges[index - vertices.len()]),
        };
        let all = (0..vertices.len() + edges.len()).into_par_iter().with_min_len(64);
        all.map_init(|| locator.search(), check).find_map_first(|refusal| refusal).map_or(Ok(()), Err)
    }

    fn touching(&self, search: &mut Search, vertex: u32) -> Option<Error> {
        let (point, corners) = (self.position(vertex), &self.topology.elements);
        let others =
            search.near([point; 2]).into_iter().filter(|&element| !corners[element].contains(&vertex));
        let mut found = others.filter_map(|element| search.invert(element, point));
        let (found, gap) = found.find_map(|found| Some((found, self.gap(found, &[vertex])?)))?;
        let mut how = if found.excess() < -2.0 * GAP {
            "lies inside it, so elements overlap or a node hangs".to_owned()
        } else if found.at.iter().any(|x| x.abs() < 1.0 - 2.0 * GAP) {
            "is a hanging node on it".to_owned()
        } else {
            let corner: usize = (0..3).map(|axis| usize::from(found.at[axis] > 0.0) << axis).sum();
            format!("is a duplicate of its vertex {}", self.labels.vertex(corners[found.element][corner]))
        };
        if gap > 1e-9 * self.thickness(vertex) {
            how += &format!(" but for a gap of {gap:.1e}, under a thousandth of their thickness");
        }
        Some(self.refuse_vertex(found.element, vertex, &how))
    }

    /// Bodies can touch where neither has a vertex, as crossed bars do. An edge of one then runs over the other.
    fn crossing(&self, search: &mut Search, edge @ (element, corners): Edge) -> Option<Error> {
        let ends = self.ends(edge);
        let points = corners.map(|corner| self.position(self.topology.elements[element][corner]));
        let is_apart =
            |other: &usize| !self.topology.elements[*other].iter().any(|vertex| ends.contains(vertex));
        search.near(points).into_iter().filter(is_apart).find_map(|other| {
            let share = passage(points, self.bent_corners(other))?;
            let [from, to] = corners.map(|corner| place(2, corner).map(|end| 2.0 * end as f64 - 1.0));
            let point = search.position(element, from_fn(|i| from[i] + share * (to[i] - from[i])));
            self.gap(search.invert(other, point)?, &ends)?;
            let label = self.labels.element(element);
            Some(self.refuse_slit(
                other,
                &format!("touches an edge of element {label} at {point:?} without sharing it"),
            ))
        })
    }

    /// How far a point at or between these vertices is from an element, if it counts as touching.
    fn gap(&self, found: Found, vertices: &[u32]) -> Option<f64> {
        let outside = found.at.map(|x| x - x.clamp(-1.0, 1.0));
        let gap = length(from_fn(|i| dot(found.jacobian.map(|column| column[i]), outside)));
        let is_close = |&vertex: &u32| gap <= GAP * self.thickness(vertex);
        (found.excess() <= 2.0 * GAP && vertices.iter().all(is_close)).then_some(gap)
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
            let corners = self.bent_corners(used as usize / 8);
            let (areas, volume) = adjugate(corner_edges(corners)[used as usize % 8]);
            volume.abs() / areas.map(length).into_iter().fold(0.0, f64::max)
        };
        self.topology.uses.of(vertex as usize).iter().map(height).fold(f64::INFINITY, f64::min)
    }

    fn position(&self, vertex: u32) -> [f64; 3] {
        self.bend(self.vertices[vertex as usize])
    }

    /// The vertices of an edge, the lower first.
    fn ends(&self, (element, corners): Edge) -> [u32; 2] {
        let [a, b] = corners.map(|corner| self.topology.elements[element][corner]);
        [a.min(b), a.max(b)]
    }

    fn refuse_vertex(&self, element: usize, vertex: u32, how: &str) -> Error {
        let (label, at) = (self.labels.vertex(vertex), self.position(vertex));
        self.refuse_slit(element, &format!("does not share vertex {label} at {at:?}, which {how}"))
    }

    fn refuse_slit(&self, element: usize, cause: &str) -> Error {
        let advice = "make the mesh conforming, or allow slits if nothing is to flow there";
        self.labels.refuse(element, format!("{cause}; {advice}"))
    }
}

/// The share of the way at which a segment is in the middle of passing the parallelepiped nearest to these corners.
fn passage(segment: [[f64; 3]; 2], corners: [[f64; 3]; 8]) -> Option<f64> {
    let terms = trilinear(corners);
    let (rows, volume) = adjugate([terms[1], terms[2], terms[4]]);
    let [from, to] = segment.map(|point| rows.map(|row| dot(row, minus(point, terms[0])) / volume));
    let (enters, leaves) = (0..3).fold((0.0_f64, 1.0_f64), |(enters, leaves), i| {
        let [a, b] = [-1.1, 1.1].map(|wall| (wall - from[i]) / (to[i] - from[i]));
        (enters.max(a.min(b)), leaves.min(a.max(b)))
    });
    (enters < leaves).then(|| enters.midpoint(leaves))
}
