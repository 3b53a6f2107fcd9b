//! The polynomials that give a rank's elements their shapes.

use std::borrow::Cow;

use rayon::prelude::*;

use super::share::Share;
use crate::backend::{Buffer, require_host_memory};
use crate::error::Result;
use crate::fem::hexahedron::corner_node;
use crate::fem::mesh::{Mesh, Placer};
use crate::handle::Handle;

/// Elements go by their places in the mesh's `order`.
pub(in crate::fem) struct Shapes {
    pub(in crate::fem) degree: usize,
    mesh: Mesh,
    /// The Gauss-Lobatto nodes of each element, unless they are the mesh's vertices.
    nodes: Option<Vec<[f64; 3]>>,
    /// On a GPU: those nodes, or else the vertices with the corners of each element.
    pub(in crate::fem) points: Option<Buffer<f64>>,
    pub(in crate::fem) corners: Option<Buffer<u32>>,
}

impl Shapes {
    /// For a space of this `degree`. A user's map is called once for each node.
    pub(super) fn new(handle: &Handle, share: &Share, degree: usize) -> Result<Self> {
        let _span = tracing::debug_span!("shapes").entered();
        let (mesh, degree) = (share.own.clone(), share.whole.shape_degree(degree));
        if mesh.is_mapped() {
            share.whole.check_for_slits(degree)?;
        }
        let nodes = (degree > 1 || mesh.is_mapped()).then(|| place_nodes(share, degree)).transpose()?;
        let (mut points, mut corners) = (None, None);
        if handle.is_gpu() {
            let all = nodes.as_deref().unwrap_or(mesh.vertices());
            points = Some(Buffer::from_slice(handle.context(), all.as_flattened())?);
        }
        if handle.is_gpu() && nodes.is_none() {
            let topology = &mesh.topology;
            let in_order: Vec<_> =
                topology.order.iter().map(|&element| topology.elements[element as usize]).collect();
            corners = Some(Buffer::from_slice(handle.context(), in_order.as_flattened())?);
        }
        Ok(Self { degree, mesh, nodes, points, corners })
    }

    /// An element's nodes, x fastest.
    pub(in crate::fem) fn of(&self, element: usize) -> Cow<'_, [[f64; 3]]> {
        let each = (self.degree + 1).pow(3);
        match &self.nodes {
            Some(nodes) => nodes[element * each..][..each].into(),
            None => self.corners(element).to_vec().into(),
        }
    }

    pub(in crate::fem) fn corners(&self, element: usize) -> [[f64; 3]; 8] {
        let side = self.degree + 1;
        match &self.nodes {
            Some(nodes) => {
                std::array::from_fn(|corner| nodes[element * side.pow(3) + corner_node(side, corner)])
            }
            None => self.mesh.corners(self.mesh.topology.order[element] as usize),
        }
    }
}

fn place_nodes(share: &Share, degree: usize) -> Result<Vec<[f64; 3]>> {
    let (elements, each) = (share.own.elements().len(), (degree + 1).pow(3));
    require_host_memory("the curved elements", 24 * elements as u128 * each as u128)?;
    let mut nodes = vec![[0.0; 3]; elements * each];
    nodes.par_chunks_mut(each).enumerate().for_each_with(
        Placer::new(&share.whole, degree),
        |placer, (place, nodes)| {
            nodes.copy_from_slice(placer.place(share.own.number(place)));
        },
    );
    Ok(nodes)
}
