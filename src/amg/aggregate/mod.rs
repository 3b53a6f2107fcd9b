//! Groups nodes into aggregates around roots that are at least three strong links apart.
//!
//! Priorities are hashes of the nodes' numbers. So the result depends on neither timing nor, but for
//! chance, the numbering.

mod cpu;
mod cuda;

use super::entries::{Entries, MUTUAL, STRONG};
use super::patterns::{Labels, scan};
use crate::backend::{Buffer, Target};
use crate::error::Result;
use crate::real::Real;

/// What a node's neighbourhood may be joined through, round by round. The first two rounds reach every node
/// with a mutual link. The others follow one-sided links, which never tie a stiff node to a soft aggregate.
const JOINS: [u8; 5] = [MUTUAL, MUTUAL, STRONG, STRONG, STRONG];

pub(super) struct Aggregates {
    /// A node without links is in none.
    labels: Buffer<u32>,
    count: usize,
}

impl Aggregates {
    pub(super) fn labels(&self) -> Labels<'_> {
        Labels { of_nodes: Some(&self.labels), nodes: self.labels.len(), groups: self.count }
    }
}

/// One pass over the nodes.
#[derive(Clone, Copy)]
enum Pass {
    /// Finds `strongest`: the largest weight of a link, which is minus its entry or a quarter of a positive one.
    Weigh,
    /// Marks the links with at least this share of the strongest. Nodes with a mutual one get a priority in `keys`.
    Mark(f64),
    /// Sets `near` to the largest key within one mutual link.
    Spread,
    /// A key that is the largest within two links becomes a root's, and one near a root 0. Notes if any is `open`.
    Decide,
    /// Turns the keys into labels: a root's own number, or none.
    Seed,
    /// Writes the labels to `near`, with each missing one taken from the strongest link of at least this mark.
    Join(u8),
    /// Makes a root of each node that is left with links, and notes the roots in `near`.
    Close,
    /// Replaces each label by what `near` holds for it.
    Renumber,
}

struct Work {
    strongest: Buffer<f64>,
    keys: Buffer<u32>,
    near: Buffer<u32>,
    marks: Buffer<u8>,
    open: Buffer<u32>,
}

/// The aggregates of a graph, and the marks of its entries. A link is strong with `threshold` of the strongest.
pub(super) fn aggregate<V: Real>(graph: Entries<V>, threshold: f64) -> Result<(Aggregates, Buffer<u8>)> {
    let _span = tracing::debug_span!("aggregate").entered();
    let (handle, nodes) = (graph.handle(), graph.rows());
    let numbers = |len| Buffer::<u32>::zeros(handle.context(), len);
    let mut work = Work {
        strongest: Buffer::zeros(handle.context(), nodes)?,
        keys: numbers(nodes)?,
        near: numbers(nodes)?,
        marks: Buffer::zeros(handle.context(), graph.pattern.indices.len())?,
        open: numbers(1)?,
    };
    let run = |work: &mut Work, passes: &[Pass]| {
        passes.iter().try_for_each(|&pass| match handle.enter()? {
            Target::Cpu(_) => {
                cpu::run(graph, work, pass);
                Ok(())
            }
            Target::Cuda(call) => cuda::run(&call, graph, work, pass),
        })
    };
    run(&mut work, &[Pass::Weigh, Pass::Mark(threshold)])?;
    // The largest open key is settled in every round.
    loop {
        run(&mut work, &[Pass::Spread, Pass::Decide])?;
        if work.open.get(0)? == 0 {
            break;
        }
    }
    run(&mut work, &[Pass::Seed])?;
    for least in JOINS {
        run(&mut work, &[Pass::Join(least)])?;
        std::mem::swap(&mut work.keys, &mut work.near);
    }
    work.near = numbers(nodes + 1)?;
    run(&mut work, &[Pass::Close])?;
    let count = scan(handle, &mut work.near)?;
    run(&mut work, &[Pass::Renumber])?;
    Ok((Aggregates { labels: work.keys, count }, work.marks))
}
