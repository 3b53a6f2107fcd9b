//! Groups columns into supernodes, at the price of some stored zeros.

use cudirect_faer::TILE;

use crate::amalgamation::{Amalgamated, Costs, Node, amalgamate};
use crate::elimination::{Elimination, postorder};
use crate::graph::{NONE, inverse, representative, running_sums};
use crate::parallel::tabulate;

/// What one more supernode, or one more level of the tree, adds to the time of a solve, in stored entries.
const SUPERNODE_COST: u64 = 64;
pub(crate) const LEVEL_COST: u64 = 400_000;
/// More children than this are regrouped, since assembly visits them one by one.
pub(crate) const MOST_CHILDREN: usize = 32;

/// A forest of runs of columns, in postorder.
pub(crate) struct Supernodes {
    /// The vertex of each column.
    pub(crate) permutation: Vec<u32>,
    /// Whether each column's rows all come from a child in the elimination tree.
    pub(crate) inherits: Vec<bool>,
    /// The first column of each supernode, and the number of columns.
    pub(crate) firsts: Vec<u32>,
    pub(crate) parents: Vec<u32>,
}

impl Supernodes {
    /// The highest levels become one supernode, as far as they have at most `top` columns. Without a top, the lower
    /// levels are merged sparingly too, which favours the factorisation over the solves.
    pub(crate) fn new(elimination: &Elimination, top: usize) -> Self {
        // The levels of a large matrix are so long that the device hides most of their waits.
        let hidden = (elimination.parents.len() as u64 >> 18).max(1);
        let level = LEVEL_COST / if top > 0 { hidden } else { hidden.max(16) };
        let mut forest = Forest::new(elimination, Costs { supernode: SUPERNODE_COST, level });
        forest.limit_children();
        forest.collapse(top);
        forest.finish(elimination)
    }

    /// For a processor, to which levels and children cost nothing.
    pub(crate) fn sequential(elimination: &Elimination) -> Self {
        Forest::new(elimination, Costs { supernode: SUPERNODE_COST, level: 0 }).finish(elimination)
    }

    /// For a batch, whose members pay little for a small front and much for a stored zero.
    pub(crate) fn lean(elimination: &Elimination) -> Self {
        Forest::new(elimination, Costs { supernode: 8, level: 300 }).finish(elimination)
    }

    pub(crate) fn levels(&self) -> Vec<u32> {
        levels(&self.parents)
    }
}

/// For each node, the length of the longest way down to a leaf.
fn levels(parents: &[u32]) -> Vec<u32> {
    let mut levels = vec![0; parents.len()];
    for (node, &parent) in parents.iter().enumerate().filter(|&(_, &parent)| parent != NONE) {
        levels[parent as usize] = levels[parent as usize].max(levels[node] + 1);
    }
    levels
}

/// The children of each node in rising order, then the roots.
pub(crate) fn children(parents: &[u32]) -> (Vec<u32>, Vec<u32>) {
    let mut counts = vec![0; parents.len() + 1];
    parents.iter().for_each(|&parent| counts[parents.len().min(parent as usize)] += 1);
    let offsets = running_sums(counts);
    let (mut ends, mut nodes) = (offsets.clone(), vec![0; parents.len()]);
    for (&parent, node) in parents.iter().zip(0..) {
        let end = &mut ends[parents.len().min(parent as usize)];
        nodes[*end as usize] = node;
        *end += 1;
    }
    (offsets, nodes)
}

/// Nodes merge into later ones, so that parents always follow their children.
struct Forest {
    nodes: Vec<Node>,
    parents: Vec<u32>,
    /// The node that each was merged into, or itself.
    sets: Vec<u32>,
    /// The node that amalgamation has given each column, and what has become of each of those.
    of_column: Vec<u32>,
    successors: Vec<u32>,
}

impl Forest {
    fn new(elimination: &Elimination, costs: Costs) -> Self {
        let Amalgamated { nodes, parents, of_column } = amalgamate(elimination, costs);
        let sets = Vec::from_iter(0..nodes.len() as u32);
        Self { successors: sets.clone(), sets, nodes, parents, of_column }
    }

    /// Where a node has too many children, merges the narrow ones with each other, and makes some the children of
    /// their siblings.
    fn limit_children(&mut self) {
        const NARROW: u32 = 16;
        let (offsets, children) = children(&self.parents);
        for family in offsets.windows(2).map(|ends| &children[ends[0] as usize..ends[1] as usize]) {
            if family.len() <= MOST_CHILDREN {
                continue;
            }
            // Those with the most rows are left alone, as their updates cost most to pass on.
            let mut siblings = family.to_vec();
            siblings.sort_by_key(|&node| self.nodes[node as usize].below);
            siblings.truncate(siblings.len() - MOST_CHILDREN / 2);
            siblings.sort_unstable_by(|a, b| b.cmp(a));
            siblings.dedup_by(|&mut earlier, &mut later| {
                let width = self.nodes[earlier as usize].width + self.nodes[later as usize].width;
                if width <= NARROW {
                    (self.nodes[later as usize].width, self.sets[earlier as usize]) = (width, later);
                }
                width <= NARROW
            });
            while siblings.len() > MOST_CHILDREN / 2 && self.parents[siblings[0] as usize] != NONE {
                let adopt = |group: &[u32]| {
                    group[1..].iter().for_each(|&node| self.parents[node as usize] = group[0]);
                    group[0]
                };
                siblings = siblings.chunks(MOST_CHILDREN / 2).map(adopt).collect();
            }
        }
        self.compact();
    }

    /// Merges as many of the highest levels into one node as have at most `top` columns together.
    fn collapse(&mut self, top: usize) {
        let levels = levels(&self.parents);
        let mut widths = vec![0; levels.iter().max().map_or(0, |&highest| highest as usize + 1)];
        levels
            .iter()
            .zip(&self.nodes)
            .for_each(|(&level, node)| widths[level as usize] += node.width as usize);
        let sums = widths.iter().rev().scan(0, |sum, width| {
            *sum += width;
            Some(*sum)
        });
        let count = sums.take_while(|&sum| sum <= top).count();
        if count >= 2 {
            let mut members =
                (0..levels.len()).rev().filter(|&node| levels[node] as usize + count >= widths.len());
            let root = members.next().expect("the levels have nodes");
            for member in members {
                self.nodes[root].width += self.nodes[member].width;
                self.sets[member] = root as u32;
            }
            self.compact();
        }
    }

    /// Drops the merged nodes.
    fn compact(&mut self) {
        let kept: Vec<usize> =
            (0..self.sets.len()).filter(|&node| self.sets[node] as usize == node).collect();
        let mut numbers = vec![NONE; self.sets.len()];
        kept.iter().zip(0..).for_each(|(&node, number)| numbers[node] = number);
        let mut number = |node: u32| match node {
            NONE => NONE,
            _ => numbers[representative(&mut self.sets, node) as usize],
        };
        self.parents = kept.iter().map(|&node| number(self.parents[node])).collect();
        self.successors.iter_mut().for_each(|node| *node = number(*node));
        self.nodes = kept.iter().map(|&node| self.nodes[node]).collect();
        self.sets = (0..kept.len() as u32).collect();
    }

    fn finish(self, elimination: &Elimination) -> Supernodes {
        let (places, _) = postorder(&self.parents);
        let visits = inverse(&places);
        let firsts = running_sums(visits.iter().map(|&node| self.nodes[node as usize].width));
        let (mut ends, mut columns) = (firsts.clone(), tabulate(self.of_column.len(), |_| 0));
        for (&node, column) in self.of_column.iter().zip(0..) {
            let end = &mut ends[places[self.successors[node as usize] as usize] as usize];
            columns[*end as usize] = column;
            *end += 1;
        }
        for ends in firsts.windows(2) {
            keep_pairs_in_tiles(&mut columns[ends[0] as usize..ends[1] as usize], &elimination.tied);
        }
        let permutation = tabulate(columns.len(), |place| elimination.permutation[columns[place] as usize]);
        let parent = |&node: &u32| places.get(self.parents[node as usize] as usize).copied().unwrap_or(NONE);
        let inherits =
            tabulate(columns.len(), |place| elimination.inherits_all_rows(columns[place] as usize));
        Supernodes { permutation, inherits, firsts, parents: visits.iter().map(parent).collect() }
    }
}

/// Where a pair would straddle two tiles of a supernode, the last single column before it moves behind it.
fn keep_pairs_in_tiles(columns: &mut [u32], tied: &[bool]) {
    for boundary in (TILE..columns.len()).step_by(TILE) {
        if tied[columns[boundary - 1] as usize] {
            // An odd number of columns precede the pair in its tile, so one of them is single.
            let mut single = boundary - 2;
            while single > 0 && tied[columns[single - 1] as usize] {
                single -= 2;
            }
            columns[single..=boundary].rotate_left(1);
        }
    }
}
