//! Groups columns into supernodes, at the price of some stored zeros.

use cudirect_faer::TILE;

use crate::elimination::{Elimination, postorder};
use crate::graph::{NONE, inverse, representative, running_sums};

/// Wider supernodes would waste the space above their diagonal, and be slow to invert.
const WIDEST: u32 = 4096;
/// What one more supernode, or one more level of the tree, adds to the time of a solve, in stored entries.
const SUPERNODE_COST: u64 = 128;
pub(crate) const LEVEL_COST: u64 = 400_000;
/// More children than this are regrouped, since assembly visits them one by one.
pub(crate) const MOST_CHILDREN: usize = 32;

/// A forest of runs of columns, in postorder.
pub(crate) struct Supernodes {
    /// The vertex of each column.
    pub(crate) permutation: Vec<u32>,
    /// The first column of each supernode, and the number of columns.
    pub(crate) firsts: Vec<u32>,
    pub(crate) parents: Vec<u32>,
}

impl Supernodes {
    /// The highest levels become one supernode, as far as they have at most `top` columns.
    pub(crate) fn new(elimination: &Elimination, top: usize) -> Self {
        let mut forest = Forest::fundamental(elimination);
        forest.amalgamate(SUPERNODE_COST, LEVEL_COST);
        forest.limit_children();
        forest.collapse(top);
        forest.finish(elimination)
    }

    /// For a processor, to which levels and children cost nothing.
    pub(crate) fn sequential(elimination: &Elimination) -> Self {
        let mut forest = Forest::fundamental(elimination);
        forest.amalgamate(SUPERNODE_COST / 2, 0);
        forest.finish(elimination)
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
    let mut nodes: Vec<u32> = (0..parents.len() as u32).collect();
    nodes.sort_by_key(|&node| parents[node as usize]);
    (running_sums(counts), nodes)
}

#[derive(Clone, Copy)]
struct Node {
    width: u32,
    /// The rows below its columns.
    below: u32,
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
}

/// Nodes merge into later ones, so that parents always follow their children.
struct Forest {
    nodes: Vec<Node>,
    parents: Vec<u32>,
    /// The node that each was merged into, or itself.
    sets: Vec<u32>,
    of_column: Vec<u32>,
}

impl Forest {
    /// The fundamental supernodes: chains in which each column is the only child of the next, and has the same rows.
    fn fundamental(Elimination { parents, below, tied, .. }: &Elimination) -> Self {
        let mut counts = vec![0_u32; parents.len()];
        parents.iter().filter(|&&parent| parent != NONE).for_each(|&parent| counts[parent as usize] += 1);
        let (mut nodes, mut tops, mut of_column) = (Vec::<Node>::new(), Vec::new(), Vec::new());
        for (column, &below) in below.iter().enumerate() {
            let room = WIDEST - u32::from(tied[column]);
            let chained =
                |last: &mut Node| counts[column] == 1 && last.below == below + 1 && last.width < room;
            let width = nodes.pop_if(chained).map_or(1, |last| last.width + 1);
            tops.truncate(nodes.len());
            of_column.push(nodes.len() as u32);
            nodes.push(Node { width, below, zeros: 0 });
            tops.push(parents[column] as usize);
        }
        let parents = tops.into_iter().map(|top| of_column.get(top).copied().unwrap_or(NONE)).collect();
        Self { sets: (0..nodes.len() as u32).collect(), nodes, parents, of_column }
    }

    /// Relaxed amalgamation: merges children into their parent where that stores few more zeros.
    fn amalgamate(&mut self, supernode_cost: u64, level_cost: u64) {
        let (offsets, mut children) = children(&self.parents);
        let (mut levels, mut columns) = (vec![0; self.nodes.len()], vec![0; self.nodes.len()]);
        for parent in 0..self.nodes.len() {
            let children = &mut children[offsets[parent] as usize..offsets[parent + 1] as usize];
            let own = self.nodes[parent];
            columns[parent] =
                u64::from(own.width) + children.iter().map(|&c| columns[c as usize]).sum::<u64>();
            // Merging the one tallest child saves this subtree's share of a level.
            let share = level_cost * columns[parent] / self.of_column.len() as u64;
            let tallest = children.iter().map(|&child| levels[child as usize]).max();
            let alone =
                children.iter().filter(|&&child| Some(levels[child as usize]) == tallest).count() == 1;
            children.sort_by_key(|&child| own.with_child(self.nodes[child as usize]).zeros);
            for child in children.iter().map(|&child| child as usize) {
                let slack = supernode_cost + if alone && Some(levels[child]) == tallest { share } else { 0 };
                let merged = worth_merging(self.nodes[parent], self.nodes[child], slack);
                if merged {
                    self.nodes[parent] = self.nodes[parent].with_child(self.nodes[child]);
                    self.sets[child] = parent as u32;
                }
                levels[parent] = levels[parent].max(levels[child] + u32::from(!merged));
            }
        }
        self.compact();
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
        self.of_column.iter_mut().for_each(|node| *node = number(*node));
        self.nodes = kept.iter().map(|&node| self.nodes[node]).collect();
        self.sets = (0..kept.len() as u32).collect();
    }

    fn finish(self, elimination: &Elimination) -> Supernodes {
        let visits = postorder(&self.parents);
        let places = inverse(&visits);
        let firsts = running_sums(visits.iter().map(|&node| self.nodes[node as usize].width));
        let (mut ends, mut columns) = (firsts.clone(), vec![0; self.of_column.len()]);
        for (&node, column) in self.of_column.iter().zip(0..) {
            let end = &mut ends[places[node as usize] as usize];
            columns[*end as usize] = column;
            *end += 1;
        }
        for ends in firsts.windows(2) {
            keep_pairs_in_tiles(&mut columns[ends[0] as usize..ends[1] as usize], &elimination.tied);
        }
        let permutation =
            columns.into_iter().map(|column| elimination.permutation[column as usize]).collect();
        let parent = |&node: &u32| places.get(self.parents[node as usize] as usize).copied().unwrap_or(NONE);
        Supernodes { permutation, firsts, parents: visits.iter().map(parent).collect() }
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

/// The added zeros may be `slack` plus a sixteenth of the child's entries, and all zeros `slack` plus a sixteenth of
/// the merged node's. The unused block above the diagonal is bounded too.
fn worth_merging(parent: Node, child: Node, slack: u64) -> bool {
    let merged = parent.with_child(child);
    let above_diagonal = u64::from(parent.width) * u64::from(child.width);
    merged.width <= WIDEST
        && above_diagonal <= (merged.entries() / 8).max(1 << 18)
        && merged.zeros - parent.zeros - child.zeros <= slack + child.entries() / 16
        && merged.zeros <= slack + merged.entries() / 16
}
