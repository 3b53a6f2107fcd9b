//! A rank's share of a mesh: a run of its elements. A node belongs to the lowest rank that has it.

use std::collections::HashMap;

use rayon::prelude::*;

use super::nodes::{self, Node};
use crate::error::Result;
use crate::fem::hexahedron::face_corners;
use crate::fem::mesh::Mesh;
use crate::handle::Handle;
use crate::ranks::{Ghost, HaloPlan};

pub(super) struct Share {
    pub(super) whole: Mesh,
    pub(super) own: Mesh,
    /// For each element of the whole mesh, a bit for each fixed face.
    pub(super) fixed_faces: Vec<u8>,
    /// For each, its rank. Empty with one rank.
    ranks: Vec<u32>,
    rank: u32,
}

/// A node of an own element that elements of other ranks have too.
pub(super) struct Shared {
    /// Among the nodes of all own elements.
    pub(super) node: usize,
    /// The owner, if that is another rank.
    pub(super) ghost_of: Option<u32>,
    /// It may lie on a fixed face of another rank's element alone.
    pub(super) fixed: bool,
    /// In the whole mesh.
    name: u64,
}

/// Ghosts are numbered after the own unknowns, the free ones first.
pub(in crate::fem) struct Ghosts {
    pub(in crate::fem) free: HaloPlan,
    pub(in crate::fem) all: HaloPlan,
}

impl Share {
    pub(super) fn new(handle: &Handle, mesh: &Mesh, fixed_faces: Vec<u8>) -> Result<Self> {
        let mut share = Self {
            whole: mesh.clone(),
            own: mesh.clone(),
            fixed_faces,
            ranks: Vec::new(),
            rank: handle.rank() as u32,
        };
        if handle.ranks() > 1 {
            let (elements, order) = (&mesh.topology.elements, &mesh.topology.order);
            handle.check_alike(
                "the mesh with its fixed faces",
                (elements, mesh.vertices().len(), &share.fixed_faces),
            )?;
            let run =
                |rank: usize| rank * order.len() / handle.ranks()..(rank + 1) * order.len() / handle.ranks();
            share.ranks = vec![0; order.len()];
            for rank in 0..handle.ranks() {
                order[run(rank)].iter().for_each(|&element| share.ranks[element as usize] = rank as u32);
            }
            share.own = mesh.part(run(handle.rank()));
        }
        Ok(share)
    }

    /// For the own elements in their order.
    pub(super) fn own_fixed_faces(&self) -> Vec<u8> {
        (0..self.own.elements().len()).map(|place| self.fixed_faces[self.own.number(place)]).collect()
    }

    /// For elements with `side` nodes along an axis.
    pub(super) fn shared(&self, side: usize) -> Vec<Shared> {
        let (nodes, places) =
            (Node::all(side), if self.ranks.is_empty() { 0 } else { self.own.elements().len() });
        (0..places).into_par_iter().flat_map_iter(|place| self.shared_in(place, side, &nodes)).collect()
    }

    fn shared_in(&self, place: usize, side: usize, nodes: &[Node]) -> Vec<Shared> {
        let (mesh, element) = (&self.whole, self.own.number(place) as u32);
        let is_shared =
            |part| nodes::holders(mesh, element, part).any(|other| self.ranks[other] != self.rank);
        // An element that shares anything shares a corner.
        if ![0, 2, 6, 8, 18, 20, 24, 26].into_iter().any(is_shared) {
            return Vec::new();
        }
        let describe = |part: usize| {
            let (holders, elements) = (nodes::holders(mesh, element, part), &mesh.topology.elements);
            let ends = nodes::ends(part).map(|corner| elements[element as usize][corner]);
            let fixes = |other: usize, face: usize| {
                let vertices = face_corners(face).map(|corner| elements[other][corner]);
                self.fixed_faces[other] >> face & 1 == 1 && ends.iter().all(|end| vertices.contains(end))
            };
            let fixed = holders.clone().any(|other| (0..6).any(|face| fixes(other, face)));
            let owner = holders.map(|other| self.ranks[other]).min();
            (owner.filter(|&owner| owner != self.rank), fixed, nodes::naming(mesh, side, element, part))
        };
        let parts: [_; 27] = std::array::from_fn(|part| is_shared(part).then(|| describe(part)));
        let shared = |(index, node): (usize, &Node)| {
            let (ghost_of, fixed, naming) = parts[node.part]?;
            Some(Shared { node: place * nodes.len() + index, ghost_of, fixed, name: naming.of(node) })
        };
        nodes.iter().enumerate().filter_map(shared).collect()
    }
}

impl Ghosts {
    /// `dofs` has the number of each node of each own element, which from `own` on is a ghost's.
    pub(super) fn new(handle: &Handle, shared: &[Shared], dofs: &[u32], own: usize) -> Result<Self> {
        let owned = shared.iter().filter(|node| node.ghost_of.is_none());
        let owned: HashMap<u64, usize> = owned.map(|node| (node.name, dofs[node.node] as usize)).collect();
        let plan = |with_fixed: bool| {
            let want = |node: &Shared| {
                Some(Ghost { rank: node.ghost_of?, key: node.name, place: dofs[node.node] - own as u32 })
            };
            let mut wanted: Vec<_> =
                shared.iter().filter(|node| with_fixed || !node.fixed).filter_map(want).collect();
            wanted.par_sort_unstable();
            wanted.dedup();
            HaloPlan::new(handle, wanted, |name| owned.get(&name).copied())
        };
        Ok(Self { free: plan(false)?, all: plan(true)? })
    }
}
