//! Fills in the assembly tree: the rows of each front, and where its children's rows go.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use crate::graph::{Graph, inverse, running_sums};
use crate::parallel::split_at_ends;
use crate::tree::Tree;
use crate::{Error, MOST_ROWS, Result, runs};

impl Tree {
    /// A column that `inherits` has no row that its children lack.
    pub(crate) fn find_rows(&mut self, graph: &Graph, inherits: &[bool]) -> Result<()> {
        let (columns, mut firsts) =
            (inverse(&self.permutation), Vec::<u32>::with_capacity(self.fronts.len()));
        for index in 0..self.fronts.len() {
            firsts.push(self.children_of(index).next().map_or(index as u32, |child| firsts[child]));
        }
        let runs = runs::of_subtrees(&firsts, (firsts.len() / 64).max(256));
        let total = AtomicUsize::new(2 * columns.len());
        let finder = || RowFinder {
            tree: self,
            graph,
            columns: &columns,
            inherits,
            rows: Vec::new(),
            spare: Vec::new(),
        };
        let count = |rows: usize| match total.fetch_add(rows, Relaxed) + rows {
            // How far past the limit the threads have come depends on their timing.
            total if total > MOST_ROWS => Err(Error::TooManyRows(MOST_ROWS + 1)),
            _ => Ok(()),
        };
        // The lists of a run, one after another, have the shape of a graph.
        let of_run = |run: &Range<usize>| {
            let (mut finder, mut found, mut counted) = (finder(), Graph::with_capacity(run.len(), 0), 0);
            for index in run.clone() {
                finder.find(index, |child| found.list(child - run.start));
                found.neighbours.extend(&finder.rows);
                found.end_vertex();
                if index + 1 == run.end || found.neighbours.len() > counted + (1 << 20) {
                    count(found.neighbours.len() - std::mem::replace(&mut counted, found.neighbours.len()))?;
                }
            }
            Ok(found)
        };
        let below: Vec<Graph> =
            runs.par_iter().map(of_run).collect::<Vec<_>>().into_iter().collect::<Result<_>>()?;
        let (mut finder, mut lists) = (finder(), Vec::<Cow<[u32]>>::with_capacity(self.fronts.len()));
        for (gap, next) in runs::gaps(&(0..self.fronts.len()), &runs) {
            for index in gap {
                finder.find(index, |child| &lists[child]);
                count(finder.rows.len())?;
                lists.push(Cow::Owned(finder.rows.clone()));
            }
            let found = next.map(|next| &below[next]);
            lists.extend(
                found
                    .into_iter()
                    .flat_map(|found| (0..found.len()).map(|own| Cow::Borrowed(found.list(own)))),
            );
        }
        let mut end = 0;
        for (front, rows) in self.fronts.iter_mut().zip(&lists) {
            (front.rows, front.height) = (end, front.width + rows.len() as u32);
            end += rows.len() as u32;
        }
        self.rows = vec![0; end as usize];
        let parts = split_at_ends(&mut self.rows, self.fronts.iter().map(|front| front.update_rows().end));
        parts.into_par_iter().zip(lists).with_min_len(64).for_each(|(to, rows)| to.copy_from_slice(&rows));
        Ok(())
    }

    /// The places in `rows` of the updates of a front's children.
    fn inherited(&self, front: usize) -> impl Iterator<Item = usize> {
        self.children_of(front).flat_map(|child| self.fronts[child].update_rows())
    }

    pub(crate) fn find_sources(&mut self) {
        let inherited = |index: usize| self.children_of(index).map(|child| self.fronts[child].below()).sum();
        let starts = running_sums((0..self.fronts.len()).map(inherited));
        let mut offsets = vec![0; self.permutation.len() + self.rows.len() + 1];
        let mut sources = vec![0; starts[self.fronts.len()] as usize];
        let ends = self.fronts.iter().map(|front| (front.first + front.rows + front.height) as usize);
        let parts = split_at_ends(&mut offsets[1..], ends).into_par_iter();
        let parts = parts.zip(split_at_ends(&mut sources, starts[1..].iter().map(|&end| end as usize)));
        parts.enumerate().with_min_len(64).for_each_init(Vec::new, |places, (index, (ends, sources))| {
            places.clear();
            places.extend(
                self.inherited(index).map(|source| self.place_in(&self.fronts[index], self.rows[source])),
            );
            // A counting sort: each row's second offset moves from its start to its end as the row fills.
            ends.fill(0);
            places.iter().for_each(|&place| ends[place as usize] += 1);
            ends.iter_mut().fold(starts[index], |start, end| start + std::mem::replace(end, start));
            for (source, &place) in self.inherited(index).zip(&*places) {
                sources[(ends[place as usize] - starts[index]) as usize] = source as u32;
                ends[place as usize] += 1;
            }
        });
        (self.source_offsets, self.sources) = (offsets, sources);
    }
}

const MOST_MERGES: usize = 8;

struct RowFinder<'a> {
    tree: &'a Tree,
    graph: &'a Graph,
    /// The column of each vertex.
    columns: &'a [u32],
    inherits: &'a [bool],
    rows: Vec<u32>,
    spare: Vec<u32>,
}

impl RowFinder<'_> {
    /// A front's update has the later neighbours of its columns, and the later rows of its children's updates.
    fn find<'c>(&mut self, index: usize, rows_of: impl Fn(usize) -> &'c [u32]) {
        let Self { tree, graph, columns, inherits, rows, spare } = self;
        let (first, end) = (tree.fronts[index].first, tree.fronts[index].first + tree.fronts[index].width);
        rows.clear();
        for column in (first as usize..end as usize).filter(|&column| !inherits[column]) {
            let (others, start) = (graph.around(tree.permutation[column] as usize), rows.len());
            rows.resize(start + others.len(), 0);
            let len = others.fold(start, |len, other| {
                rows[len] = columns[other];
                len + usize::from(columns[other] >= end)
            });
            rows.truncate(len);
        }
        // Each merge goes through all rows, so the lists of many children are sorted in instead.
        let later = |child: usize| &rows_of(child)[rows_of(child).partition_point(|&row| row < end)..];
        tree.children_of(index).skip(MOST_MERGES).for_each(|child| rows.extend(later(child)));
        rows.sort_unstable();
        rows.dedup();
        tree.children_of(index).take(MOST_MERGES).for_each(|child| unite(rows, later(child), spare));
    }
}

/// Adds `more` to `rows`. Both rise.
fn unite(rows: &mut Vec<u32>, more: &[u32], spare: &mut Vec<u32>) {
    spare.clear();
    let (mut i, mut j) = (0, 0);
    while let (Some(&own), Some(&other)) = (rows.get(i), more.get(j)) {
        spare.push(own.min(other));
        (i, j) = (i + usize::from(own <= other), j + usize::from(other <= own));
    }
    spare.extend_from_slice(&rows[i..]);
    spare.extend_from_slice(&more[j..]);
    std::mem::swap(rows, spare);
}
