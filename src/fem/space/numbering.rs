//! Cuts the elements into patches, and numbers the unknowns to suit them.
//!
//! Free unknowns that one patch has to itself come first, patch by patch. Then come the free ones
//! that patches share, those of the most patches first, and last the fixed (Dirichlet) ones. Other ranks'
//! unknowns follow as ghosts, of which each patch has its own copies.

use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;

use super::nodes;
use super::share::Shared;
use crate::fem::mesh::{MOST_AT_A_VERTEX, Mesh};
use crate::fem::tensor::place;

/// A run of elements that one block of threads works on.
pub(super) struct Patch {
    pub(super) elements: Range<usize>,
    pub(super) members: Vec<Member>,
}

/// An unknown that a patch touches.
#[derive(Clone, Copy)]
pub(super) struct Member {
    /// The node's name from `nodes::names`, until `number` replaces it by its degree of freedom.
    pub(super) dof: u32,
    /// How many of the patch's elements have it.
    pub(super) copies: u8,
    /// The number of earlier patches that have it, which is the layer for this patch's share of its row.
    pub(super) layer: u8,
}

pub(super) struct Numbering {
    pub(super) patches: Vec<Patch>,
    /// For each node of each element, its place among its patch's members.
    pub(super) members: Vec<u32>,
    /// Where the three kinds of unknowns end.
    pub(super) inner: usize,
    pub(super) free: usize,
    pub(super) len: usize,
    pub(super) ghosts: usize,
    /// How many shared free unknowns have more than 0, 1, 2, … patches, down to none.
    pub(super) layers: Vec<usize>,
}

/// What is known of a node over all patches.
#[derive(Clone, Copy, Default)]
struct Tally {
    last_patch: u32,
    dof: u32,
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
    pub(super) fn new(mesh: &Mesh, side: usize, capacity: usize, fixed: &[u8], shared: &[Shared]) -> Self {
        let mut members = nodes::names(mesh, side);
        let mut tallies = vec![Tally::default(); nodes::limit(mesh, side)];
        for (names, faces) in members.chunks(side.pow(3)).zip(fixed) {
            for face in (0..6).filter(|face| faces >> face & 1 == 1) {
                let on_face = |node: &usize| place(side, *node)[face / 2] == face % 2 * (side - 1);
                (0..names.len()).filter(on_face).for_each(|node| tallies[names[node] as usize].fixed = true);
            }
        }
        for node in shared {
            let tally = &mut tallies[members[node.node] as usize];
            (tally.fixed, tally.ghost) = (node.fixed, node.ghost_of.is_some());
        }
        let runs = cut(&mesh.topology.joins, capacity);
        let parts = split(&mut members, runs.iter().map(|run| run.len() * side.pow(3)));
        let gather = |(elements, names)| Patch { elements, members: distinct(names) };
        let mut patches: Vec<Patch> = runs.into_par_iter().zip(parts).map(gather).collect();

        let sizes = count(&mut patches, &mut tallies);
        let before = |group: usize| sizes[..group].iter().sum::<usize>();
        number(&mut patches, &mut tallies, std::array::from_fn(before));
        let (inner, free) = (sizes[Tally::INNER], before(Tally::FIXED));
        let layers = (0..MOST_AT_A_VERTEX).map(|layer| before(Tally::FIXED + 1 - layer.max(1)) - inner);
        let layers = layers.take_while(|&len| len > 0).collect();
        let len = before(Tally::GHOSTS);
        let ghosts =
            if shared.is_empty() { 0 } else { copy_ghosts(&mut patches, len, before(Tally::GHOSTS + 1)) };
        Self { patches, members, inner, free, len, ghosts, layers }
    }

    /// The unknown at each node of each element.
    pub(super) fn into_element_dofs(mut self, nodes: usize) -> Vec<u32> {
        let parts = split(&mut self.members, self.patches.iter().map(|patch| patch.elements.len() * nodes));
        parts.into_par_iter().zip(&self.patches).for_each(|(part, patch)| {
            part.iter_mut().for_each(|entry| *entry = patch.members[*entry as usize].dof);
        });
        self.members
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

/// Replaces each name by its place in the list that is returned.
fn distinct(names: &mut [u32]) -> Vec<Member> {
    let mut sorted: Vec<u64> = (0..).zip(&*names).map(|(node, &name)| u64::from(name) << 32 | node).collect();
    sorted.sort_unstable();
    let member = |(index, copies): (u32, &[u64])| {
        copies.iter().for_each(|&copy| names[copy as u32 as usize] = index);
        Member { dof: (copies[0] >> 32) as u32, copies: copies.len() as u8, layer: 0 }
    };
    (0..).zip(sorted.chunk_by(|a, b| a >> 32 == b >> 32)).map(member).collect()
}

/// Finds the members' layers, and returns the size of each group.
fn count(patches: &mut [Patch], tallies: &mut [Tally]) -> [usize; Tally::GROUPS] {
    for (index, patch) in (0..).zip(patches) {
        for member in &mut patch.members {
            let tally = &mut tallies[member.dof as usize];
            member.layer = tally.patches;
            tally.patches += 1;
            tally.elements += member.copies;
            tally.last_patch = index;
        }
    }
    let mut sizes = [0; Tally::GROUPS];
    tallies.iter().filter(|tally| tally.patches > 0).for_each(|tally| sizes[tally.group()] += 1);
    sizes
}

/// What two patches share gets consecutive numbers, so that both reach it in whole cache lines.
fn number(patches: &mut [Patch], tallies: &mut [Tally], mut next: [usize; Tally::GROUPS]) {
    let new_names = |patch: &Patch| {
        let new = patch.members.iter().filter(|member| member.layer == 0);
        let mut names: Vec<u32> = new.map(|member| member.dof).collect();
        names.sort_by_cached_key(|&name| {
            let tally = tallies[name as usize];
            (tally.last_patch, Reverse(tally.elements))
        });
        names
    };
    for name in patches.par_iter().map(new_names).collect::<Vec<_>>().into_iter().flatten() {
        let tally = &mut tallies[name as usize];
        tally.dof = next[tally.group()] as u32;
        next[tally.group()] += 1;
    }
    patches.par_iter_mut().for_each(|patch| {
        patch.members.iter_mut().for_each(|member| member.dof = tallies[member.dof as usize].dof);
    });
}

/// Gives each patch's ghosts numbers of their own, from `first` on, so that its share of them needs no sum over
/// patches. So far the fixed ones start at `fixed`. Returns how many there are.
fn copy_ghosts(patches: &mut [Patch], first: usize, fixed: usize) -> usize {
    let members = patches.iter_mut().flat_map(|patch| &mut patch.members);
    let mut ghosts: Vec<_> = members.filter(|member| member.dof as usize >= first).collect();
    ghosts.sort_by_key(|member| member.dof as usize >= fixed);
    ghosts.iter_mut().zip(first as u32..).for_each(|(member, dof)| member.dof = dof);
    ghosts.len()
}
