//! The sections of version 4.1, in which nodes and elements come in blocks, each of one geometric entity.

use std::collections::HashMap;

use super::fields::Fields;
use super::kinds::{Kind, refusal};
use super::{BYTES_A_NODE, MOST_GROUPS, MeshFile};
use crate::backend::require_host_memory;
use crate::error::Result;

/// The physical groups of each entity, by its dimension and tag.
pub(super) type Entities = HashMap<(i32, i32), Vec<u32>>;

pub(super) fn entities(fields: &mut Fields, entities: &mut Entities, partitioned: bool) -> Result<()> {
    fields.start_data()?;
    if partitioned {
        fields.size("the number of partitions")?;
        let ghosts = fields.count("the number of ghost entities", 0)?;
        skip_tags(fields, 2 * ghosts)?;
    }
    let mut counts = [0; 4];
    for count in &mut counts {
        *count = fields.count("the number of entities", BYTES_A_NODE)?;
    }
    for dimension in (0..).zip(counts).flat_map(|(dimension, count)| std::iter::repeat_n(dimension, count)) {
        let (tag, mut parent) = (fields.int("an entity's tag")?, dimension);
        if partitioned {
            (parent, _) = (fields.int("a dimension")?, fields.int("an entity's tag")?);
            let partitions = fields.count("the number of partitions", 0)?;
            skip_tags(fields, partitions)?;
        }
        (0..if dimension == 0 { 3 } else { 6 })
            .try_for_each(|_| fields.real("an entity's bound").map(drop))?;
        let count = fields.count("the number of physical tags", 0)?;
        if count > MOST_GROUPS {
            let cause =
                format!("entity {tag} is in {count} groups, where at most {MOST_GROUPS} are supported");
            return Err(fields.error(cause));
        }
        let groups = (0..count).map(|_| fields.int("a physical tag").map(i32::unsigned_abs));
        let groups = groups.collect::<Result<_>>()?;
        // A cut between partitions has the tags of the volume that it lies in.
        if parent == dimension {
            entities.insert((dimension, tag), groups);
        }
        if dimension > 0 {
            let bounds = fields.count("the number of bounding entities", 0)?;
            skip_tags(fields, bounds)?;
        }
    }
    Ok(())
}

pub(super) fn nodes(fields: &mut Fields, file: &mut MeshFile) -> Result<()> {
    let mut blocks = Blocks::new(fields, "the number of nodes", BYTES_A_NODE)?;
    while let Some(Block { dimension, kind: parametric, len, .. }) = blocks.next(fields)? {
        let tags: Vec<u64> = (0..len).map(|_| fields.size("a node's tag")).collect::<Result<_>>()?;
        let parameters = if parametric == 0 { 0 } else { dimension.min(3) };
        for tag in tags {
            file.read_node(fields, tag)?;
            (0..parameters).try_for_each(|_| fields.real("a parameter").map(drop))?;
        }
    }
    Ok(())
}

pub(super) fn elements(fields: &mut Fields, file: &mut MeshFile, entities: &Entities) -> Result<()> {
    let (mut blocks, mut nodes) = (Blocks::new(fields, "the number of elements", 0)?, Vec::new());
    let mut memberships = 0;
    while let Some(Block { dimension, entity, kind: number, len }) = blocks.next(fields)? {
        let (kind, groups) =
            (Kind::of(number), entities.get(&(dimension, entity)).map_or(&[][..], Vec::as_slice));
        let all = file.element_nodes.len() as u128 + len as u128 * kind.map_or(0, Kind::nodes) as u128;
        fields.check_count("the number of element nodes", all, BYTES_A_NODE)?;
        memberships += len as u128 * groups.len() as u128;
        require_host_memory("the physical groups", memberships * BYTES_A_NODE)?;
        for _ in 0..len {
            let tag = fields.size("an element's tag")?;
            let kind = kind.map_err(|shape| fields.error(refusal(tag, number, shape)))?;
            nodes.clear();
            for _ in 0..kind.nodes() {
                nodes.push(fields.size("a node's tag")?);
            }
            file.add(fields, tag, kind, &nodes, groups)?;
        }
    }
    Ok(())
}

fn skip_tags(fields: &mut Fields, count: usize) -> Result<()> {
    (0..count).try_for_each(|_| fields.int("a tag").map(drop))
}

/// The blocks that are left of a section, and the items that they may still hold.
struct Blocks {
    blocks: usize,
    items: usize,
}

struct Block {
    dimension: i32,
    entity: i32,
    /// The type of its elements, or whether its nodes have parameters.
    kind: i32,
    len: usize,
}

impl Blocks {
    fn new(fields: &mut Fields, what: &'static str, bytes: u128) -> Result<Self> {
        fields.start_data()?;
        let (blocks, items) = (fields.count("the number of blocks", 0)?, fields.count(what, bytes)?);
        fields.size("the least tag")?;
        fields.size("the largest tag")?;
        Ok(Self { blocks, items })
    }

    fn next(&mut self, fields: &mut Fields) -> Result<Option<Block>> {
        if self.blocks == 0 {
            let short =
                || fields.error(format!("the blocks hold {} less than the section's count", self.items));
            return if self.items == 0 { Ok(None) } else { Err(short()) };
        }
        let (dimension, entity) = (fields.int("a dimension")?, fields.int("an entity's tag")?);
        let (kind, len) = (fields.int("a block's type")?, fields.count("the length of a block", 0)?);
        let left = self.items.checked_sub(len);
        self.items = left.ok_or_else(|| fields.error("the blocks hold more than the section's count"))?;
        self.blocks -= 1;
        Ok(Some(Block { dimension, entity, kind, len }))
    }
}
