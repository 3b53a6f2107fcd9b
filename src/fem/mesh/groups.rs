//! Boundaries and materials by name or tag.

use std::sync::Arc;

use super::{Face, Mesh};
use crate::error::{Error, Result};

#[derive(Default)]
pub(super) struct Groups {
    /// Their members go by `face_number`.
    pub(super) boundaries: Vec<Group>,
    pub(super) materials: Vec<Group>,
    pub(super) is_periodic: bool,
}

pub(super) struct Group {
    pub(super) tag: u32,
    pub(super) name: Option<String>,
    pub(super) members: Vec<u32>,
    /// How many of the file's faces in it are not on the boundary.
    pub(super) off_boundary: usize,
}

/// Among the faces of all elements.
pub(super) fn face_number(element: u32, local_face: u8) -> u32 {
    6 * element + u32::from(local_face)
}

impl Groups {
    /// The walls of a mesh whose elements all lie along the axes.
    pub(super) fn of_a_box(mesh: &Mesh) -> Self {
        let wall = |(local_face, name): (u8, &str)| {
            let faces = mesh.topology.boundary.iter().filter(|face| face.1 == local_face);
            let members = faces.map(|&(element, _)| face_number(element, local_face)).collect();
            Group { tag: u32::from(local_face) + 1, name: Some(name.into()), members, off_boundary: 0 }
        };
        let names = ["xmin", "xmax", "ymin", "ymax", "zmin", "zmax"];
        Self { boundaries: (0..).zip(names).map(wall).collect(), ..Self::default() }
    }
}

impl Group {
    fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.tag.to_string())
    }
}

/// Some of a mesh's boundary faces, from [`Mesh::boundary_named`]. A clone shares the data.
#[derive(Debug, Clone)]
pub struct Boundary(Arc<[u32]>);

impl Boundary {
    /// Whether it has this face of its mesh.
    pub fn contains(&self, face: &Face) -> bool {
        self.0.binary_search(&face_number(face.element as u32, face.local_face)).is_ok()
    }
}

impl Mesh {
    /// The physical surface with this name or, failing that, this tag. All of it must be boundary.
    pub fn boundary_named(&self, name: &str) -> Result<Boundary> {
        Ok(Boundary(members(&self.groups.boundaries, "boundary", name)?.into()))
    }

    /// The elements of the physical volume with this name or, failing that, this tag, ascending.
    pub fn material_named(&self, name: &str) -> Result<Vec<usize>> {
        Ok(members(&self.groups.materials, "material", name)?
            .into_iter()
            .map(|element| element as usize)
            .collect())
    }

    /// The name of each physical surface, or its tag if it has none.
    pub fn boundary_names(&self) -> Vec<String> {
        self.groups.boundaries.iter().map(Group::label).collect()
    }

    /// The same for the physical volumes.
    pub fn material_names(&self) -> Vec<String> {
        self.groups.materials.iter().map(Group::label).collect()
    }

    /// Whether its file declares periodic surfaces. They are boundary like any other: no periodic condition joins them.
    pub fn is_periodic(&self) -> bool {
        self.groups.is_periodic
    }

    /// For each element, the value of its material, or `otherwise`.
    pub(in crate::fem) fn by_material(
        &self,
        values: &[(&str, f64)],
        otherwise: Option<f64>,
    ) -> Result<Vec<f64>> {
        let mut given: Vec<Option<&(&str, f64)>> = vec![None; self.elements().len()];
        for pair @ (name, value) in values {
            for element in self.material_named(name)? {
                if let Some((other, _)) = given[element].replace(pair).filter(|other| other.1 != *value) {
                    let cause =
                        format!("is in both {other:?} and {name:?}, which are given different values");
                    return Err(self.labels.refuse(element, cause));
                }
            }
        }
        let missing = |element: usize| {
            let own = self.groups.materials.iter().find(|group| group.members.contains(&(element as u32)));
            let cause =
                |group: &Group| format!("is in material {:?}, which is given no value", group.label());
            self.labels
                .refuse(element, own.map_or("is in no material, and so is given no value".into(), cause))
        };
        let value = |(element, pair): (usize, Option<&(&str, f64)>)| {
            pair.map(|pair| pair.1).or(otherwise).ok_or_else(|| missing(element))
        };
        given.into_iter().enumerate().map(value).collect()
    }
}

const NO_GROUPS: &str = "none; in Gmsh, define physical groups, and with format 2.2 leave Mesh.SaveAll off";

fn members(groups: &[Group], kind: &str, name: &str) -> Result<Vec<u32>> {
    let is_named = |group: &Group| group.name.as_deref() == Some(name);
    let tag = name.parse().ok().filter(|_| !groups.iter().any(is_named));
    let chosen: Vec<_> = groups.iter().filter(|group| is_named(group) || Some(group.tag) == tag).collect();
    let off_boundary: usize = chosen.iter().map(|group| group.off_boundary).sum();
    if chosen.is_empty() {
        let describe = |group: &Group| match &group.name {
            Some(name) => format!("{name:?} (tag {})", group.tag),
            None => format!("tag {}", group.tag),
        };
        let known: Vec<_> = groups.iter().take(30).map(describe).collect();
        let known = if known.is_empty() { NO_GROUPS.into() } else { known.join(", ") };
        let more = if groups.len() > 30 { " and more" } else { "" };
        return Err(Error::InvalidArgument(format!("the mesh has no {kind} {name:?}; it has {known}{more}")));
    } else if off_boundary > 0 {
        return Err(Error::InvalidArgument(format!(
            "surface {name:?} is no boundary: {off_boundary} of its faces lie between hexahedra, or on none"
        )));
    }
    let mut members: Vec<u32> = chosen.iter().flat_map(|group| &group.members).copied().collect();
    members.sort_unstable();
    members.dedup();
    Ok(members)
}
