//! Makes a mesh of what a Gmsh file holds.

use std::array::from_fn;
use std::collections::HashMap;
use std::path::Path;

use rayon::prelude::*;

use super::groups::{Group, Groups, face_number};
use super::{Curves, Interpolation, Labels, Mesh};
use crate::backend::{NONE, require_host_memory};
use crate::error::Result;
use crate::fem::basis::Rule;
use crate::fem::hexahedron::{VTK_CORNERS, adjugate, corner_edges, face_corners, minus};
use crate::fem::tensor::place;
use crate::io::gmsh::{self, MeshFile, node_places};
use crate::io::refusal;

impl Mesh {
    /// Reads the hexahedra of a Gmsh file of version 4.1 or 2.2, with their curved shapes and physical groups.
    ///
    /// Elements and vertices are counted from 0 in the file's order, but errors name them by the file's tags. Other
    /// volume elements are refused, and so is all that [`new`](Self::new) refuses.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_file(path.as_ref())?.without_slits()
    }

    /// The same, but with the freedom of [`new_with_slits`](Self::new_with_slits).
    pub fn read_with_slits(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self { allows_slits: true, ..Self::from_file(path.as_ref())? })
    }

    fn from_file(path: &Path) -> Result<Self> {
        let mut file = gmsh::read(path)?;
        file.nodes.par_sort_unstable_by_key(|&(tag, _)| tag);
        file.nodes.dedup();
        if let Some(pair) = file.nodes.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(refusal(path, format!("node {} has two positions", pair[0].0)));
        }
        let find =
            |tag: &u64| file.nodes.binary_search_by_key(tag, |node| node.0).map_or(NONE, |node| node as u32);
        let mut nodes: Vec<u32> = file.element_nodes.par_iter().map(find).collect();
        if let Some(index) = nodes.iter().position(|&node| node == NONE) {
            let (element, node) = (file.element_tags[index / file.each], file.element_nodes[index]);
            return Err(refusal(
                path,
                format!("element {element} names node {node}, which the file does not have"),
            ));
        }

        turn_right_handed(&file, &mut nodes);

        // The vertices are the nodes that are corners.
        let mut numbers = vec![None; file.nodes.len()];
        nodes
            .chunks(file.each)
            .flat_map(|nodes| &nodes[..8])
            .for_each(|&node| numbers[node as usize] = Some(0));
        let (mut tags, mut vertices) = (Vec::new(), Vec::new());
        for (number, &(tag, position)) in
            numbers.iter_mut().zip(&file.nodes).filter(|(number, _)| number.is_some())
        {
            *number = Some(vertices.len());
            tags.push(tag);
            vertices.push(position);
        }
        let corners = |nodes: &[u32]| from_fn(|corner| numbers[nodes[corner] as usize].unwrap_or_default());
        let elements: Vec<[usize; 8]> = nodes.chunks(file.each).map(corners).collect();
        let curves = (file.order > 1).then(|| curves(&file, &nodes)).transpose()?;
        let labels = Labels { elements: std::mem::take(&mut file.element_tags), vertices: tags };
        let mesh = Self::connect(vertices, &elements, curves, labels)?;
        Ok(Self { groups: groups(&mesh, file).into(), ..mesh })
    }
}

/// Mirroring a mesh leaves its elements left-handed at every corner. Those get their nodes in the mirrored order. One
/// that is folded over instead then overlaps its neighbours, and is refused for that.
fn turn_right_handed(file: &MeshFile, nodes: &mut [u32]) {
    let places = &node_places(file.order)[..file.each];
    let image = |&[x, y, z]: &[usize; 3]| places.iter().position(|&place| place == [x, y, file.order - z]);
    let images: Vec<usize> = places.iter().filter_map(image).collect();
    nodes.par_chunks_mut(file.each).with_min_len(256).for_each(|nodes| {
        let corners = VTK_CORNERS.map(|corner| file.nodes[nodes[corner] as usize].1);
        if corner_edges(corners).into_iter().all(|edges| adjugate(edges).1 < 0.0) {
            let mirrored: Vec<u32> = images.iter().map(|&image| nodes[image]).collect();
            nodes.copy_from_slice(&mirrored);
        }
    });
}

fn curves(file: &MeshFile, nodes: &[u32]) -> Result<Curves> {
    let (side, places) = (file.order + 1, node_places(file.order));
    let len = file.element_tags.len() * places.len();
    require_host_memory("the curved elements", 24 * len as u128)?;
    let mut curves = Curves { degree: file.order, nodes: vec![[0.0; 3]; len] };
    let interpolation = Interpolation::new(&Rule::uniform(side), &Rule::lobatto(side));
    let elements = curves.nodes.par_chunks_mut(places.len()).zip(nodes.par_chunks(file.each));
    elements.for_each_with(interpolation, |interpolation, (lattice, nodes)| {
        for (&node, [x, y, z]) in nodes.iter().zip(&places) {
            lattice[x + side * (y + side * z)] = file.nodes[node as usize].1;
        }
        for &at in &places[nodes.len()..] {
            lattice[at[0] + side * (at[1] + side * at[2])] = from_edges(lattice, side, at);
        }
        let moved = interpolation.apply(lattice);
        lattice.copy_from_slice(moved);
    });
    Ok(curves)
}

/// A node that an incomplete element lacks, by transfinite interpolation from its edges.
fn from_edges(lattice: &[[f64; 3]], side: usize, at: [usize; 3]) -> [f64; 3] {
    let node = |[x, y, z]: [usize; 3]| lattice[x + side * (y + side * z)];
    // From the nearest corner, a face in a plane such as `z = 1` keeps that very coordinate.
    let (last, origin) = (side - 1, node(at.map(|i| if 2 * i < side { 0 } else { side - 1 })));
    let mut sum = [0.0; 3];
    for corner in (0..8).map(|corner| place(2, corner).map(|end| end * last)) {
        let weight: f64 =
            (0..3).map(|axis| 1.0 - corner[axis].abs_diff(at[axis]) as f64 / last as f64).product();
        let edges = [0, 1, 2].map(|axis| node(from_fn(|i| if i == axis { at[i] } else { corner[i] })));
        let ([a, b, c], corner) = (edges.map(|edge| minus(edge, origin)), minus(node(corner), origin));
        sum = from_fn(|i| sum[i] + weight * (a[i] + b[i] + c[i] - 2.0 * corner[i]));
    }
    from_fn(|i| origin[i] + sum[i])
}

fn groups(mesh: &Mesh, MeshFile { surfaces, volumes, names, is_periodic, .. }: MeshFile) -> Groups {
    let sorted = |mut tags: [u64; 4]| {
        tags.sort_unstable();
        tags
    };
    let entry = |&(element, local_face): &(u32, u8)| {
        let corners =
            face_corners(local_face.into()).map(|corner| mesh.topology.elements[element as usize][corner]);
        (sorted(corners.map(|vertex| mesh.labels.vertex(vertex))), face_number(element, local_face))
    };
    let boundary: HashMap<[u64; 4], u32> = mesh.topology.boundary.iter().map(entry).collect();
    let surface = |(tag, faces): (u32, Vec<[u64; 4]>)| {
        let members: Vec<u32> =
            faces.iter().filter_map(|&face| boundary.get(&sorted(face)).copied()).collect();
        Group { tag, name: names.get(&(2, tag)).cloned(), off_boundary: faces.len() - members.len(), members }
    };
    let volume =
        |(tag, members)| Group { tag, name: names.get(&(3, tag)).cloned(), members, off_boundary: 0 };
    Groups {
        boundaries: surfaces.into_iter().map(surface).collect(),
        materials: volumes.into_iter().map(volume).collect(),
        is_periodic,
    }
}
