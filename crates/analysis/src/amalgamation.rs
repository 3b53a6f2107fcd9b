//! Relaxed amalgamation: merges supernodes into their parents where that stores few more zeros.

use std::ops::Range;

use cudirect_faer::TILE;
use rayon::prelude::*;

use crate::elimination::Elimination;
use crate::graph::NONE;
use crate::parallel::{carve, tabulate};
use crate::runs;

/// Wider supernodes would waste the space above their diagonal, and be slow to invert.
const WIDEST: u32 = 4096;

/// What one more supernode, and one more level of the tree, are worth in stored entries.
#[derive(Clone, Copy)]
pub(crate) struct Costs {
    pub(crate) supernode: u64,
    pub(crate) level: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Node {
    pub(crate) width: u32,
    /// The rows below its columns.
    pub(crate) below: u32,
    zeros: u64,
}

impl Node {
    fn entries(self) -> u64 {
        let width = u64::from(self.width);
        width * (width + 1) / 2 + width * u64::from(self.below)
    }

    fn with_child(self, child: Self) -> Self {
        let added = u64::from(child.width) * u64::from(self.width + self.below - child.below);
        Self { width: self.width + child.width, below: self.below, zeros: self.zeros + child.zeros + added }
    }

    /// The added zeros may be `slack` plus a sixteenth of the child's entries, and all zeros `slack` plus a sixteenth of
    /// the merged node's. The unused block above the diagonal is bounded too, and in a narrow panel counts as added.
    fn is_worth_merging(self, child: Self, slack: u64) -> bool {
        let merged = self.with_child(child);
        let above_diagonal = u64::from(self.width) * u64::from(child.width);
        // In a narrow panel, that block shares its cache lines with the entries.
        let read_along = if merged.width as usize <= TILE { above_diagonal } else { 0 };
        merged.width <= WIDEST
            && above_diagonal <= (merged.entries() / 8).max(1 << 18)
            && merged.zeros - self.zeros - child.zeros + read_along <= slack + child.entries() / 16
            && merged.zeros <= slack + merged.entries() / 16
    }
}

/// A forest in which parents follow their children.
pub(crate) struct Amalgamated {
    pub(crate) nodes: Vec<Node>,
    pub(crate) parents: Vec<u32>,
    pub(crate) of_column: Vec<u32>,
}

pub(crate) fn amalgamate(elimination: &Elimination, costs: Costs) -> Amalgamated {
    let (order, firsts) = (elimination.parents.len(), &elimination.firsts);
    let mut runs = runs::of_subtrees(firsts, (order / 64).max(1024));
    for run in &mut runs {
        // A chain stays in one piece, as it may hold a pair.
        while run.end > run.start && firsts.get(run.end) == Some(&firsts[run.end - 1]) {
            run.end -= 1;
        }
    }
    let pass = || Pass { elimination, costs, waiting: Vec::new(), kept: Vec::new() };
    // For each column, a later one of its node, or itself if it is the last.
    let mut links = tabulate(order, |_| 0);
    let of_run = |(links, run): (&mut [u32], &Range<usize>)| {
        let mut own = pass();
        own.add_columns(run.clone(), run.start, links);
        own.kept.sort_unstable_by_key(|kept| kept.0);
        own
    };
    let below: Vec<Pass> =
        carve(&mut links, runs.iter().cloned()).into_par_iter().zip(&runs).map(of_run).collect();
    let (mut top, mut done) = (pass(), 0);
    for (run, own) in runs.into_iter().zip(below).chain([(order..0, pass())]) {
        top.add_columns(std::mem::replace(&mut done, run.end)..run.start, 0, &mut links);
        top.waiting.extend(own.waiting);
        top.kept.extend(own.kept);
    }
    top.kept.sort_by_key(|kept| kept.0);
    // From the last column on, each link becomes the number of a node.
    let mut count = top.kept.len() as u32;
    for column in (0..order).rev() {
        let is_last = links[column] as usize == column;
        count -= u32::from(is_last);
        links[column] = if is_last { count } else { links[links[column] as usize] };
    }
    let parent = |&(last, _): &(u32, Node)| links.get(elimination.parents[last as usize] as usize).copied();
    let parents = top.kept.iter().map(|kept| parent(kept).unwrap_or(NONE)).collect();
    Amalgamated { nodes: top.kept.into_iter().map(|kept| kept.1).collect(), parents, of_column: links }
}

/// A node whose parent has not yet come.
struct Waiting {
    node: Node,
    last: u32,
    /// Those of its subtree.
    levels: u32,
    columns: u32,
}

/// Goes through columns in postorder, so that a node's children are the last that wait.
struct Pass<'a> {
    elimination: &'a Elimination,
    costs: Costs,
    waiting: Vec<Waiting>,
    /// The finished nodes, with their last columns.
    kept: Vec<(u32, Node)>,
}

impl Pass<'_> {
    /// Takes the fundamental supernodes one by one: chains in which each column is the only child of the next, and has
    /// the same rows. `links` starts at the column `origin`.
    fn add_columns(&mut self, columns: Range<usize>, origin: usize, links: &mut [u32]) {
        let (Elimination { parents, firsts, below, tied, .. }, mut first) = (self.elimination, columns.start);
        while first < columns.end {
            let is_chained = |&next: &usize| {
                let has_room = ((next - first) as u32) < WIDEST - u32::from(tied[next]);
                firsts[next] == firsts[next - 1] && below[next - 1] == below[next] + 1 && has_room
            };
            let last = (first + 1..columns.end).take_while(is_chained).last().unwrap_or(first);
            links[first - origin..=last - origin].fill(last as u32);
            let own = Node { width: (last + 1 - first) as u32, below: below[last], zeros: 0 };
            let is_child = |child: &&Waiting| parents[child.last as usize] as usize == first;
            let count = self.waiting.iter().rev().take_while(is_child).count();
            let merged = self
                .adopt(own, last as u32, count, &mut |child| links[child as usize - origin] = last as u32);
            match parents[last] {
                NONE => self.kept.push((merged.last, merged.node)),
                _ => self.waiting.push(merged),
            }
            first = last + 1;
        }
    }

    /// Merges into a node those of its `count` children that are worth it, and calls `link` with their last columns.
    fn adopt(&mut self, own: Node, last: u32, count: usize, link: &mut impl FnMut(u32)) -> Waiting {
        let mut parent = Waiting { node: own, last, levels: 0, columns: own.width };
        let start = self.waiting.len() - count;
        let children = &mut self.waiting[start..];
        parent.columns += children.iter().map(|child| child.columns).sum::<u32>();
        // Merging the one tallest child saves this subtree's share of a level.
        let share = self.costs.level * u64::from(parent.columns) / self.elimination.parents.len() as u64;
        let tallest = children.iter().map(|child| child.levels).max().unwrap_or(0);
        let is_alone = children.iter().filter(|child| child.levels == tallest).count() == 1;
        children.sort_by_key(|child| own.with_child(child.node).zeros);
        for child in self.waiting.drain(start..) {
            let slack = self.costs.supernode + if is_alone && child.levels == tallest { share } else { 0 };
            let merges = parent.node.is_worth_merging(child.node, slack);
            if merges {
                parent.node = parent.node.with_child(child.node);
                link(child.last);
            } else {
                self.kept.push((child.last, child.node));
            }
            parent.levels = parent.levels.max(child.levels + u32::from(!merges));
        }
        parent
    }
}
