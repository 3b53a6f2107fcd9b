//! The sections of version 2.2, in which each element names its physical group.

use super::fields::Fields;
use super::kinds::{Kind, refusal};
use super::{BYTES_A_NODE, MeshFile};
use crate::error::Result;

pub(super) fn nodes(fields: &mut Fields, file: &mut MeshFile, parametric: bool) -> Result<()> {
    let count = fields.text_count("the number of nodes", BYTES_A_NODE)?;
    fields.start_data()?;
    for _ in 0..count {
        let tag = tag(fields, "a node's tag")?;
        file.read_node(fields, tag)?;
        if parametric {
            let (dimension, _) = (fields.int("a dimension")?, fields.int("an entity's tag")?);
            (0..dimension % 3).try_for_each(|_| fields.real("a parameter").map(drop))?;
        }
    }
    Ok(())
}

pub(super) fn elements(fields: &mut Fields, file: &mut MeshFile) -> Result<()> {
    let count = fields.text_count("the number of elements", 0)?;
    fields.start_data()?;
    // In a binary file, a run of elements shares its type and its number of tags.
    let (mut number, mut run, mut tags, mut nodes) = (0, 0, 0, Vec::new());
    for done in 0..count {
        if fields.is_binary() && run <= 0 {
            (number, run) = (fields.int("an element's type")?, fields.int("the length of a run")?);
            tags = fields.int("a number of tags")?;
        }
        run = run.saturating_sub(1);
        let element = tag(fields, "an element's tag")?;
        if !fields.is_binary() {
            (number, tags) = (fields.int("an element's type")?, fields.int("a number of tags")?);
        }
        let kind = Kind::of(number).map_err(|shape| fields.error(refusal(element, number, shape)))?;
        if matches!(kind, Kind::Hexahedron { .. }) && file.element_tags.is_empty() {
            // Gmsh writes the volumes last.
            let nodes = (count - done) as u128 * kind.nodes() as u128;
            fields.check_count("the number of element nodes", nodes, BYTES_A_NODE)?;
        }
        let mut group = None;
        for _ in 0..tags {
            group.get_or_insert(fields.int("a physical or elementary tag")?.unsigned_abs());
        }
        nodes.clear();
        for _ in 0..kind.nodes() {
            nodes.push(tag(fields, "a node's tag")?);
        }
        file.add(fields, element, kind, &nodes, group.filter(|&group| group != 0).as_slice())?;
    }
    Ok(())
}

fn tag(fields: &mut Fields, what: &str) -> Result<u64> {
    if fields.is_binary() { Ok(u64::from(fields.int(what)? as u32)) } else { fields.word(what) }
}
