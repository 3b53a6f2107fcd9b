//! Cuts the elements into patches, and numbers the unknowns to suit them.
//!
//! Free unknowns that one patch has to itself come first, patch by patch. Then come the free ones
//! that patches share, those of the most patches first, and last the fixed (Dirichlet) ones. Other ranks'
//! unknowns follow as ghosts, of which each patch has its own copies. The work is on whole parts of elements.

use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;

use super::parts::{Part, Reference};
use super::share::Shared;
use crate::backend::cpu::defaults;
use crate::fem::mesh::{MOST_AT_A_VERTEX, Mesh};

/// A run of elements that one block of threads works on.
pub(super) struct Patch {
    pub(super) elements: Range<usize>,
    pub(super) members: Vec<Member>,
}

/// A part that a patch touches.
#[derive(Clone, Copy)]
pub(super) struct Member {
    /// The part's name, until `number` replaces it by its first unknown.
    pub(super) dof: u32,
    /// The number of its unknowns.
    pub(super) size: u16,
    /// How many of the patch's elements have it, and how many of earlier patches.
    pub(super) copies: u8,
    earlier: u8,
    /// The number of earlier patches that have it, which is the layer for this patch's share of its rows.
    pub(super) layer: u8,
}

pub(super) struct Numbering {
    pub(super) patches: Vec<Patch>,
    pub(super) reference: Reference,
    /// For each part of each element. Its `dof` is still its place among its patch's members.
    pub(super) parts: Vec<Part>,
    /// Where the three kinds of unknowns end.
    pub(super) inner: usize,
    pub(super) free: usize,
    pub(super) len: usize,
    pub(super) ghosts: usize,
    /// How many shared free unknowns have more than 0, 1, 2, … patches, down to none.
    pub(super) layers: Vec<usize>,
}

/// What is known of a part over all patches.
#[derive(Clone, Copy, Default)]
struct Tally {
    /// The last patch that has it, until `number` replaces that by its first unknown.
    number: u32,
    patches: u8,
    elements: u8,
    fixed: bool,
    ghost: bool,
}

impl Tally {
    /// The groups of unknowns, in the order of their numbers.
    const INNER: usize = 0;
    const FIXED: usize = MOST_AT_A_VERTEX;
    /// The free ones, and in the next group the fixed ones.
    const GHOSTS: usize = Self::FIXED + 1;
    const GROUPS: usize = Self::GHOSTS + 2;

    fn group(self) -> usize {
        match self.patches {
            _ if self.ghost => Self::GHOSTS + usize::from(self.fixed),
            _ if self.fixed => Self::FIXED,
            1 => Self::INNER,
            patches => Self::FIXED + 1 - usize::from(patches),
        }
    }
}

impl Numbering {
    /// `fixed` has a bit for each fixed face of each element, in their order.
    pub(super) fn new(
        mesh: &Mesh,
        reference: Reference,
        capacity: usize,
        fixed: &[u8],
        shared: &[Shared],
    ) -> Self {
        let (mut parts, each) = (reference.named(mesh), reference.parts());
        let mut tallies: Vec<Tally> = defaults(reference.limit(mesh));
        let on_faces: Vec<_> = (0..each).map(|part| reference.faces(part)).collect();
        for (parts, &faces) in parts.chunks(each).zip(fixed).filter(|(_, faces)| **faces != 0) {
            for (part, on_faces) in parts.iter().zip(&on_faces) {
                tallies[part.dof as usize].fixed |= on_faces & faces != 0;
            }
        }
        for part in shared {
            let tally = &mut tallies[parts[part.index].dof as usize];
            (tally.fixed, tally.ghost) = (part.fixed, part.ghost_of.is_some());
        }
        let runs = cut(&mesh.topology.joins, capacity);
        let sizes: Vec<_> = (0..each).map(|part| reference.size(part) as u16).collect();
        let pieces = split(&mut parts, runs.iter().map(|run| run.len() * each));
        let gather = |(elements, parts)| Patch { elements, members: distinct(parts, &sizes) };
        let mut patches: Vec<Patch> = runs.into_par_iter().zip(pieces).with_min_len(8).map(gather).collect();

        let sizes = count(&mut patches, &mut tallies);
        let before = |group: usize| sizes[..group].iter().sum::<usize>();
        number(&mut patches, &mut tallies, std::array::from_fn(before));
        let (inner, free) = (sizes[Tally::INNER], before(Tally::FIXED));
        let layers = (0..MOST_AT_A_VERTEX).map(|layer| before(Tally::FIXED + 1 - layer.max(1)) - inner);
        let layers = layers.take_while(|&len| len > 0).collect();
        let len = before(Tally::GHOSTS);
        let ghosts =
            if shared.is_empty() { 0 } else { copy_ghosts(&mut patches, len, before(Tally::GHOSTS + 1)) };
        Self { patches, reference, parts, inner, free, len, ghosts, layers }
    }

    /// The parts of each element, with their unknowns.
    pub(super) fn into_parts(mut self) -> Vec<Part> {
        let lens = self.patches.iter().map(|patch| patch.elements.len() * self.reference.parts());
        split(&mut self.parts, lens).into_par_iter().zip(&self.patches).with_min_len(32).for_each(
            |(parts, patch)| {
                for part in parts {
                    let member = patch.members[part.dof as usize];
                    (part.dof, part.earlier) = (member.dof, part.earlier + u16::from(member.earlier));
                }
            },
        );
        self.parts
    }
}

/// Runs of at most `capacity` elements, a power of two, that keep the boxes of that size whole.
fn cut(joins: &[u8], capacity: usize) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    let boxes = joins.chunk_by(|_, &next| u32::from(next) <= capacity.ilog2());
    for len in boxes.flat_map(|elements| elements.chunks(capacity)).map(<[u8]>::len) {
        let end = runs.last().map_or(0, |run| run.end);
        match runs.last_mut() {
            Some(run) if run.len() + len <= capacity => run.end += len,
            _ => runs.push(end..end + len),
        }
    }
    runs
}

pub(super) fn split<T>(mut all: &mut [T], lens: impl Iterator<Item = usize>) -> Vec<&mut [T]> {
    lens.map(|len| all.split_off_mut(..len).expect("the parts fit")).collect()
}

/// Replaces each name by its place in the list that is returned, and counts the earlier copies in the patch.
fn distinct(parts: &mut [Part], sizes: &[u16]) -> Vec<Member> {
    let mut sorted: Vec<u64> =
        (0..).zip(&*parts).map(|(index, part)| u64::from(part.dof) << 32 | index).collect();
    sorted.sort_unstable();
    let member = |(index, copies): (u32, &[u64])| {
        for (earlier, &copy) in (0..).zip(copies) {
            let part = &mut parts[copy as u32 as usize];
            (part.dof, part.earlier) = (index, earlier);
        }
        let size = sizes[copies[0] as u32 as usize % sizes.len()];
        Member { dof: (copies[0] >> 32) as u32, size, copies: copies.len() as u8, earlier: 0, layer: 0 }
    };
    (0..).zip(sorted.chunk_by(|a, b| a >> 32 == b >> 32)).map(member).collect()
}

/// Finds the members' layers, and returns the number of unknowns in each group.
fn count(patches: &mut [Patch], tallies: &mut [Tally]) -> [usize; Tally::GROUPS] {
    let mut sizes = [0; Tally::GROUPS];
    for (index, patch) in (0..).zip(patches) {
        for member in &mut patch.members {
            let tally = &mut tallies[member.dof as usize];
            (member.layer, member.earlier) = (tally.patches, tally.elements);
            if tally.patches > 0 {
                sizes[tally.group()] -= usize::from(member.size);
            }
            tally.patches += 1;
            tally.elements += member.copies;
            tally.number = index;
            sizes[tally.group()] += usize::from(member.size);
        }
    }
    sizes
}

/// What two patches share gets consecutive numbers, so that both reach it in whole cache lines.
fn number(patches: &mut [Patch], tallies: &mut [Tally], mut next: [usize; Tally::GROUPS]) {
    let new_parts = |patch: &Patch| {
        let new = patch.members.iter().filter(|member| member.layer == 0);
        let keyed = new.map(|member| {
            let tally = tallies[member.dof as usize];
            (tally.number, Reverse(tally.elements), member.dof, member.size)
        });
        let mut keyed: Vec<_> = keyed.collect();
        keyed.sort_unstable();
        keyed
    };
    let new: Vec<_> = patches.par_iter().with_min_len(8).map(new_parts).collect();
    for &(_, _, name, size) in new.iter().flatten() {
        let tally = &mut tallies[name as usize];
        tally.number = next[tally.group()] as u32;
        next[tally.group()] += usize::from(size);
    }
    patches.par_iter_mut().with_min_len(32).for_each(|patch| {
        patch.members.iter_mut().for_each(|member| member.dof = tallies[member.dof as usize].number);
    });
}

/// Gives each patch's ghosts numbers of their own, from `first` on, so that its share of them needs no sum over
/// patches. So far the fixed ones start at `fixed`. Returns how many there are.
fn copy_ghosts(patches: &mut [Patch], first: usize, fixed: usize) -> usize {
    let members = patches.iter_mut().flat_map(|patch| &mut patch.members);
    let mut ghosts: Vec<_> = members.filter(|member| member.dof as usize >= first).collect();
    ghosts.sort_by_key(|member| member.dof as usize >= fixed);
    let mut next = first;
    for member in ghosts {
        (member.dof, member.earlier) = (next as u32, 0);
        next += usize::from(member.size);
    }
    next - first
}
