//! A rank's share of a mesh: a run of its elements. A part belongs to the lowest rank that has it.

use std::collections::HashMap;

use rayon::prelude::*;

use super::parts::{self, Reference};
use super::restriction::Restriction;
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

/// A part of an own element that elements of other ranks have too.
pub(super) struct Shared {
    /// Among the parts of all own elements.
    pub(super) index: usize,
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

    /// The fixed faces that have a part of this element of the whole mesh, each as an element and its local face.
    pub(super) fn fixing(&self, element: usize, ends: [usize; 2]) -> impl Iterator<Item = (usize, u8)> {
        let elements = &self.whole.topology.elements;
        let faces = parts::holders(&self.whole, element, ends)
            .flat_map(|other| (0..6).map(move |local_face| (other, local_face)));
        faces.filter(move |&(other, local_face)| {
            let has = |end: usize| {
                face_corners(local_face.into())
                    .iter()
                    .any(|&at| elements[other][at] == elements[element][end])
            };
            self.fixed_faces[other] >> local_face & 1 == 1 && ends.into_iter().all(has)
        })
    }

    pub(super) fn shared(&self, reference: Reference) -> Vec<Shared> {
        let places = if self.ranks.is_empty() { 0 } else { self.own.elements().len() };
        (0..places).into_par_iter().flat_map_iter(|place| self.shared_in(place, reference)).collect()
    }

    fn shared_in(&self, place: usize, reference: Reference) -> Vec<Shared> {
        let element = self.own.number(place);
        let ranks = |ends| parts::holders(&self.whole, element, ends).map(|other| self.ranks[other]);
        let is_shared = |ends| ranks(ends).any(|rank| rank != self.rank);
        // An element that shares anything shares a corner.
        if !(0..8).any(|corner| is_shared([corner; 2])) {
            return Vec::new();
        }
        let describe = |part: usize| {
            let ends = reference.ends(part);
            is_shared(ends).then(|| Shared {
                index: place * reference.parts() + part,
                ghost_of: ranks(ends).min().filter(|&owner| owner != self.rank),
                fixed: self.fixing(element, ends).next().is_some(),
                name: parts::name(&self.whole, element, ends) as u64,
            })
        };
        (0..reference.parts()).filter_map(describe).collect()
    }
}

impl Ghosts {
    pub(super) fn new(handle: &Handle, shared: &[Shared], restriction: &Restriction) -> Result<Self> {
        let (reference, own) = (restriction.reference, restriction.fixed.end as u32);
        let (each, room) = (reference.parts(), reference.nodes() as u64);
        let first = |part: &Shared| restriction.parts(part.index / each)[part.index % each].dof;
        let owned = shared.iter().filter(|part| part.ghost_of.is_none());
        let owned: HashMap<u64, u32> = owned.map(|part| (part.name, first(part))).collect();
        let plan = |with_fixed: bool| {
            let mut wanted = Vec::new();
            for part in shared.iter().filter(|part| with_fixed || !part.fixed) {
                let Some(rank) = part.ghost_of else { continue };
                let (key, place) = (part.name * room, first(part) - own);
                let offsets = 0..reference.size(part.index % each) as u32;
                wanted.extend(offsets.map(|offset| Ghost {
                    rank,
                    key: key + u64::from(offset),
                    place: place + offset,
                }));
            }
            wanted.par_sort_unstable();
            wanted.dedup();
            HaloPlan::new(handle, wanted, |key| {
                Some(*owned.get(&(key / room))? as usize + (key % room) as usize)
            })
        };
        Ok(Self { free: plan(false)?, all: plan(true)? })
    }
}
