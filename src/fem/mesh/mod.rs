//! Meshes of hexahedra.

mod generate;
mod groups;
mod incidence;
mod labels;
mod locate;
mod neighbours;
mod order;
mod read;
mod shape;
mod slits;

use std::array::from_fn;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

pub use groups::Boundary;
use groups::Groups;
pub(super) use incidence::{Incidence, joined};
use labels::Labels;
pub(super) use locate::Locator;
pub(super) use neighbours::MOST_AT_A_VERTEX;
use shape::Curves;
pub(super) use shape::{Interpolation, Placer};

use super::hexahedron::{VTK_CORNERS, face_corners};
use crate::error::{Error, Result, check_index};

type Map = dyn Fn([f64; 3]) -> [f64; 3] + Send + Sync;

/// Hexahedra that meet in whole faces, edges or vertices. A clone shares the data.
///
/// ```
/// # use cudirect::fem::Mesh;
/// let bottom = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [0.0, 1.0, 0.0]];
/// let top = bottom.map(|[x, y, _]| [x, y, 1.0]);
/// let cube = Mesh::new(&[bottom, top].concat(), &[[0, 1, 2, 3, 4, 5, 6, 7]])?;
/// assert_eq!(cube.boundary().count(), 6);
/// # Ok::<(), cudirect::Error>(())
/// ```
#[derive(Clone)]
pub struct Mesh {
    vertices: Arc<[[f64; 3]]>,
    pub(super) topology: Arc<Topology>,
    /// The nodes of elements of a higher order.
    curves: Option<Arc<Curves>>,
    map: Option<Arc<Map>>,
    groups: Arc<Groups>,
    labels: Arc<Labels>,
    allows_slits: bool,
}

pub(super) struct Topology {
    /// The vertex at each of our corners, with the elements as the user numbered them.
    pub(super) elements: Vec<[u32; 8]>,
    /// For each vertex, `8 element + corner` wherever it is used.
    pub(super) uses: Incidence,
    /// The element and face of each face that has no neighbour.
    pub(super) boundary: Vec<(u32, u8)>,
    /// The elements in the order of all stored data, in which neighbours lie close.
    pub(super) order: Vec<u32>,
    /// An element of `order` and the one before it share a box of `2^joins` elements.
    pub(super) joins: Vec<u8>,
    /// In a part of a mesh, each element's number in the whole.
    numbers: Option<Vec<u32>>,
}

/// A face on the boundary of a mesh.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Face {
    /// The element that it belongs to.
    pub element: usize,
    /// Its vertices, in order round it.
    pub vertices: [usize; 4],
    /// The mean of their positions, after any [`Mesh::curved`] map.
    pub centre: [f64; 3],
    /// Which of the element's six faces it is: twice the axis that it lies across, plus 1 at the far end.
    local_face: u8,
}

impl Mesh {
    /// A mesh of trilinear elements, whose corners are in the order of VTK and Gmsh: round one
    /// face, anticlockwise as seen from inside, then round the opposite one in step with it.
    ///
    /// Any face may come first. An element that is inverted, or meets another in anything but one
    /// whole face, edge or vertex, is refused by its number. So is one that touches a vertex of another without
    /// sharing it, as at a hanging node or where two vertices have one position.
    pub fn new(vertices: &[[f64; 3]], elements: &[[usize; 8]]) -> Result<Self> {
        Self::connect(vertices.to_vec(), elements, None, Labels::default())?.without_slits()
    }

    /// The same, but elements may touch without sharing vertices. That leaves a slit, whose faces are boundary.
    pub fn new_with_slits(vertices: &[[f64; 3]], elements: &[[usize; 8]]) -> Result<Self> {
        Ok(Self {
            allows_slits: true,
            ..Self::connect(vertices.to_vec(), elements, None, Labels::default())?
        })
    }

    fn connect(
        vertices: Vec<[f64; 3]>,
        elements: &[[usize; 8]],
        curves: Option<Curves>,
        labels: Labels,
    ) -> Result<Self> {
        let _span = tracing::debug_span!("mesh", elements = elements.len()).entered();
        check_index("the number of vertices", vertices.len() as u128)?;
        check_index("the number of element corners", 8 * elements.len() as u128)?;
        if elements.is_empty() {
            return Err(Error::InvalidArgument("the mesh has no elements".into()));
        }
        labels.check_each(elements.len(), &|element| {
            check_numbers(&elements[element], vertices.len(), &labels)
        })?;
        let elements: Vec<_> =
            elements.par_iter().map(|corners| VTK_CORNERS.map(|corner| corners[corner] as u32)).collect();
        shape::check_corners(&elements, &vertices, curves.as_ref(), &labels)?;

        let uses = Incidence::new(vertices.len(), elements.as_flattened());
        let across = neighbours::across_faces(&elements, &uses, &labels)?;
        let faces = (0..elements.len()).flat_map(|element| (0..6).map(move |face| (element, face)));
        let open = faces.filter(|&(element, face)| across[element][face] == crate::backend::NONE);
        let boundary = open.map(|(element, face)| (element as u32, face as u8)).collect();
        let (order, joins) = order::by_boxes(&elements, &across);
        Ok(Self {
            vertices: vertices.into(),
            topology: Arc::new(Topology { elements, uses, boundary, order, joins, numbers: None }),
            curves: curves.map(Arc::new),
            map: None,
            groups: Arc::default(),
            labels: Arc::new(labels),
            allows_slits: false,
        })
    }

    fn without_slits(self) -> Result<Self> {
        self.check_for_slits(self.shape_degree(1)).map(|()| self)
    }

    /// Moves every vertex by `map`, and the other nodes of a file's curved elements. Trilinear elements stay so.
    pub fn moved(&self, map: impl Fn([f64; 3]) -> [f64; 3] + Sync) -> Result<Self> {
        self.moved_by(&map)?.without_slits()
    }

    fn moved_by(&self, map: &(dyn Fn([f64; 3]) -> [f64; 3] + Sync)) -> Result<Self> {
        let moved = |points: &[[f64; 3]]| points.par_iter().map(|&point| map(self.bend(point))).collect();
        let vertices: Vec<_> = moved(&self.vertices);
        let curves = self.curves.as_ref().map(|curves| Curves { nodes: moved(&curves.nodes), ..**curves });
        shape::check_corners(&self.topology.elements, &vertices, curves.as_ref(), &self.labels)?;
        Ok(Self { vertices: vertices.into(), curves: curves.map(Arc::new), map: None, ..self.clone() })
    }

    /// Moves every node of a [`Space`](super::Space) by `map`, so that its elements are curved, as
    /// polynomials of its degree. An element that the map inverts is refused when it is integrated.
    #[must_use]
    pub fn curved(&self, map: impl Fn([f64; 3]) -> [f64; 3] + Send + Sync + 'static) -> Self {
        let before = self.clone();
        Self { map: Some(Arc::new(move |point| map(before.bend(point)))), ..self.clone() }
    }

    /// The positions of the vertices, before any [`curved`](Self::curved) map.
    pub fn vertices(&self) -> &[[f64; 3]] {
        &self.vertices
    }

    /// The vertices of each element, as [`new`](Self::new) takes them.
    pub fn elements(&self) -> impl ExactSizeIterator<Item = [usize; 8]> {
        self.topology.elements.iter().map(|corners| VTK_CORNERS.map(|corner| corners[corner] as usize))
    }

    /// The number of connected parts. Nothing flows from one to another.
    pub fn bodies(&self) -> usize {
        joined(self.vertices.len(), self.topology.elements.as_flattened(), 8)
            .iter()
            .filter(|set| set.len() > 1)
            .count()
    }

    /// The faces that belong to one element only.
    pub fn boundary(&self) -> impl Iterator<Item = Face> {
        self.topology.boundary.iter().map(|&(element, local_face)| self.face(element as usize, local_face))
    }

    pub(super) fn face(&self, element: usize, local_face: u8) -> Face {
        let vertices =
            face_corners(local_face.into()).map(|corner| self.topology.elements[element][corner] as usize);
        let [a, b, c, d] = vertices.map(|vertex| self.bend(self.vertices[vertex]));
        Face { element, vertices, centre: from_fn(|i| ((a[i] + c[i]) + (b[i] + d[i])) / 4.0), local_face }
    }

    /// The elements at these places in the order, for one rank. It has no boundary of its own.
    pub(super) fn part(&self, places: Range<usize>) -> Self {
        let (numbers, joins) =
            (self.topology.order[places.clone()].to_vec(), self.topology.joins[places].to_vec());
        let elements: Vec<_> =
            numbers.iter().map(|&element| self.topology.elements[element as usize]).collect();
        let (uses, order) = (
            Incidence::new(self.vertices.len(), elements.as_flattened()),
            (0..numbers.len() as u32).collect(),
        );
        let topology =
            Topology { elements, uses, boundary: Vec::new(), order, joins, numbers: Some(numbers) };
        Self { topology: Arc::new(topology), ..self.clone() }
    }

    /// In the whole mesh, of the element at this place in the order.
    pub(super) fn number(&self, place: usize) -> usize {
        self.topology.numbers.as_ref().unwrap_or(&self.topology.order)[place] as usize
    }

    /// The degree of the polynomials that shape the elements of a space of this `degree`.
    pub(super) fn shape_degree(&self, degree: usize) -> usize {
        let order = self.curves.as_ref().map_or(1, |curves| curves.degree);
        if self.is_mapped() { degree.max(order) } else { order }
    }

    pub(super) fn is_mapped(&self) -> bool {
        self.map.is_some()
    }

    fn bend(&self, point: [f64; 3]) -> [f64; 3] {
        self.map.as_ref().map_or(point, |map| map(point))
    }

    /// An error that names the element at this place in the order.
    pub(super) fn refuse(&self, place: usize, cause: impl Into<String>) -> Error {
        self.labels.refuse(self.number(place), cause.into())
    }
}

impl fmt::Debug for Mesh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mesh({} elements, {} vertices)", self.elements().len(), self.vertices.len())
    }
}

fn check_numbers(corners: &[usize; 8], vertices: usize, labels: &Labels) -> Result<(), String> {
    for (index, vertex) in corners.iter().enumerate() {
        if *vertex >= vertices {
            return Err(format!("names vertex {vertex}, but there are {vertices}, counted from 0"));
        } else if corners[..index].contains(vertex) {
            return Err(format!("names vertex {} twice", labels.vertex(*vertex as u32)));
        }
    }
    Ok(())
}
