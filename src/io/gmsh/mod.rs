//! Gmsh's `.msh` files, in versions 4.1 and 2.2, as text or binary.

mod fields;
mod kinds;
mod version2;
mod version4;

use std::collections::BTreeMap;
use std::path::Path;

use fields::Fields;
use kinds::Kind;
pub(crate) use kinds::node_places;

use super::source::{Source, refusal};
use crate::error::Result;

/// What a node, a corner or a member of a group may come to take while it is read and made into a mesh.
const BYTES_A_NODE: u128 = 64;
/// The most physical groups that one entity belongs to.
const MOST_GROUPS: usize = 64;

/// What a mesh of hexahedra needs of a file. Nodes go by their tags.
#[derive(Default)]
pub(crate) struct MeshFile {
    pub(crate) nodes: Vec<(u64, [f64; 3])>,
    /// The order of the hexahedra, and the nodes of each.
    pub(crate) order: usize,
    pub(crate) each: usize,
    pub(crate) element_tags: Vec<u64>,
    /// In Gmsh's order, which `node_places` describes.
    pub(crate) element_nodes: Vec<u64>,
    /// By physical tag: the hexahedra, counted from 0.
    pub(crate) volumes: BTreeMap<u32, Vec<u32>>,
    /// By physical tag: the corners of the faces. A triangle repeats its last.
    pub(crate) surfaces: BTreeMap<u32, Vec<[u64; 4]>>,
    /// By dimension and physical tag.
    pub(crate) names: BTreeMap<(i32, u32), String>,
    /// Whether it declares some entities to be images of others.
    pub(crate) is_periodic: bool,
}

pub(crate) fn read(path: &Path) -> Result<MeshFile> {
    let mut fields = Fields::new(Source::open(path)?);
    let (mut file, mut entities, mut version) = (MeshFile::default(), version4::Entities::new(), None);
    while let Some(section) = fields.section()? {
        match (section.as_str(), version) {
            ("MeshFormat", _) => version = Some(fields.format()?),
            ("NOD", None) => return Err(fields.error(fields::other_version("1"))),
            ("PhysicalNames", Some(_)) => file.read_names(&mut fields)?,
            ("Nodes", Some(2)) => version2::nodes(&mut fields, &mut file, false)?,
            ("ParametricNodes", Some(2)) => version2::nodes(&mut fields, &mut file, true)?,
            ("Elements", Some(2)) => version2::elements(&mut fields, &mut file)?,
            ("Entities", Some(4)) => version4::entities(&mut fields, &mut entities, false)?,
            ("PartitionedEntities", Some(4)) => version4::entities(&mut fields, &mut entities, true)?,
            ("Nodes", Some(4)) => version4::nodes(&mut fields, &mut file)?,
            ("Elements", Some(4)) => version4::elements(&mut fields, &mut file, &entities)?,
            ("Nodes" | "Elements" | "Entities" | "PhysicalNames", None) => {
                return Err(fields.error("$MeshFormat must come first"));
            }
            _ => {
                file.is_periodic |= section == "Periodic";
                fields.skip_section(&section)?;
                continue;
            }
        }
        fields.end_section(&section)?;
    }
    if file.element_tags.is_empty() {
        let advice = "mesh it in three dimensions with recombined elements, and if there are physical groups, put the \
                      volumes into one too, since Gmsh saves nothing else";
        return Err(refusal(path, format!("the file has no hexahedra; {advice}")));
    }
    Ok(file)
}

impl MeshFile {
    /// This section is text in binary files too.
    fn read_names(&mut self, fields: &mut Fields) -> Result<()> {
        for _ in 0..fields.text_count("the number of names", 0)? {
            let (dimension, tag) = (fields.word("a dimension")?, fields.word::<i32>("a physical tag")?);
            self.names.insert((dimension, tag.unsigned_abs()), fields.quoted()?);
        }
        Ok(())
    }

    fn read_node(&mut self, fields: &mut Fields, tag: u64) -> Result<()> {
        self.nodes.push((tag, [fields.coordinate()?, fields.coordinate()?, fields.coordinate()?]));
        Ok(())
    }

    /// Keeps a hexahedron, and notes it or a face in these physical `groups`.
    fn add(&mut self, fields: &Fields, tag: u64, kind: Kind, nodes: &[u64], groups: &[u32]) -> Result<()> {
        match kind {
            Kind::Hexahedron { order, .. } => {
                if self.element_tags.is_empty() {
                    (self.order, self.each) = (order, nodes.len());
                } else if (self.order, self.each) != (order, nodes.len()) {
                    let (own, others) = (nodes.len(), self.each);
                    let cause = format!("element {tag} has {own} nodes, but earlier hexahedra have {others}");
                    return Err(fields.error(cause));
                }
                // Version 2.2 repeats an element for each of its groups.
                if !self.element_nodes.ends_with(nodes) {
                    self.element_tags.push(tag);
                    self.element_nodes.extend(nodes);
                }
                let element = self.element_tags.len() as u32 - 1;
                groups.iter().for_each(|&group| self.volumes.entry(group).or_default().push(element));
            }
            Kind::Face { corners, .. } => {
                let corners = std::array::from_fn(|corner| nodes[corner.min(corners - 1)]);
                groups.iter().for_each(|&group| self.surfaces.entry(group).or_default().push(corners));
            }
            Kind::Lower { .. } => {}
        }
        Ok(())
    }
}
