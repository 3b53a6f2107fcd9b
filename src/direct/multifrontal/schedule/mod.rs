//! The launches of a factorisation: one for each stage, and a last one. Each factors the fronts of its stage, and
//! inverts the panels of the stage before, which fills the time that its first tiles spend waiting for each other.
//! Only a front that one warp takes whole is inverted at once.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::ops::Range;

use cudirect_analysis::{Front, Tree};
use rayon::prelude::*;

use super::layout::ALIGNED_FROM;
use crate::backend::cuda::device_element;

/// The side of a warp's tile.
pub(super) const TILE: u32 = 32;
/// Tasks in a bundle, which one block runs at once.
pub(super) const BUNDLE: usize = 8;

/// How much a task takes, as in stage.cuh.
#[derive(Clone, Copy, PartialEq)]
#[repr(u16)]
enum Span {
    /// One warp factors and inverts the front, and waits for nothing.
    WholeFront,
    OneTile,
    /// A block takes 4 x 2 tiles, and the task is a bundle by itself.
    BlockOfTiles,
}

device_element! {
    /// A front, and the first of its tiles that the task takes.
    pub(in crate::direct) struct Task {
        front: u32,
        row: u16,
        column: u16,
        span: u16,
        side: u8,
        inverts: u8,
    }
}

#[derive(Default)]
pub(super) struct Schedule {
    pub(super) tasks: Vec<Task>,
    /// Where each bundle starts in `tasks`, and the end.
    pub(super) bundles: Vec<u32>,
    /// The bundles of each launch.
    pub(super) launches: Vec<Range<usize>>,
}

impl Schedule {
    /// The fronts of a stage need only earlier stages.
    pub(super) fn new(tree: &Tree, stages: &[Vec<u32>], sides: u8) -> Self {
        let stages: Vec<Vec<Tiled>> = stages.par_iter().map(|stage| cut(tree, stage)).collect();
        let launch = |index: usize| {
            let stage = |index: usize| stages.get(index).map_or(&[][..], Vec::as_slice);
            Bundles::of_launch(stage(index), stage(index.wrapping_sub(1)), sides)
        };
        let launches: Vec<Bundles> = (0..stages.len() + 1).into_par_iter().map(launch).collect();
        let mut all = Self::default();
        all.tasks.reserve(launches.iter().map(|launch| launch.tasks.len()).sum());
        for Bundles { tasks, starts, .. } in launches.into_iter().filter(|launch| !launch.tasks.is_empty()) {
            all.launches.push(all.bundles.len()..all.bundles.len() + starts.len());
            all.bundles.extend(starts.into_iter().map(|start| start + all.tasks.len() as u32));
            all.tasks.extend(tasks);
        }
        all.bundles.push(all.tasks.len() as u32);
        all
    }
}

/// A front, counted in tiles as in front.cuh.
#[derive(Clone, Copy)]
struct Tiled {
    index: u32,
    panel: u16,
    all: u16,
    span: Span,
}

impl Tiled {
    fn new(index: u32, front: &Front) -> Self {
        let panel = front.width.div_ceil(TILE) as u16;
        Self { index, panel, all: panel + front.below().div_ceil(TILE) as u16, span: Span::OneTile }
    }

    /// About how often a warp that took it all would wait for memory.
    fn work(&self) -> u64 {
        let (panel, all) = (u64::from(self.panel), u64::from(self.all));
        (all * (all + 1) / 2 + all * panel) * (1 + panel) / 2
    }

    /// The rows and the columns of a task.
    fn task_size(&self) -> [u16; 2] {
        if self.span == Span::BlockOfTiles { [4, 2] } else { [1, 1] }
    }

    /// The panel is taken in bands as wide as a task is high, so that neighbouring blocks share their left factor.
    fn band(&self, first: u16) -> Range<u16> {
        first..self.panel.min(first + self.task_size()[0])
    }
}

/// The fronts of a stage with their spans, the widest first since their chains of tiles are the longest.
fn cut(tree: &Tree, stage: &[u32]) -> Vec<Tiled> {
    let mut fronts =
        Vec::from_iter(stage.iter().map(|&index| Tiled::new(index, &tree.fronts[index as usize])));
    // A whole front must not outlast the rest of its stage, which about so many warps share.
    let total = fronts.iter().map(Tiled::work).sum::<u64>();
    let whole = (total / 4096).clamp(5, 64);
    for tiled in &mut fronts {
        // Blocks save loads, which counts only in a stage with work for all.
        // They need the aligned columns of a tall front.
        let front = &tree.fronts[tiled.index as usize];
        let is_large = front.width >= 96 && front.height >= 2 * ALIGNED_FROM && total >= 20_000;
        if tiled.work() <= whole {
            tiled.span = Span::WholeFront;
        } else if is_large || front.height >= 16 * ALIGNED_FROM {
            tiled.span = Span::BlockOfTiles;
        }
    }
    fronts.sort_by_key(|front| Reverse((front.panel, front.all)));
    fronts
}

/// The tasks of one launch, in an order in which none waits for a later bundle but that of its other side.
struct Bundles {
    tasks: Vec<Task>,
    starts: Vec<u32>,
    /// The tasks that the last bundle can still take.
    room: usize,
    sides: u8,
}

impl Bundles {
    fn of_launch(own: &[Tiled], before: &[Tiled], sides: u8) -> Self {
        let mut bundles = Self { tasks: Vec::new(), starts: Vec::new(), room: 0, sides };
        let by_tiles = |fronts: &[Tiled]| {
            let mut kept =
                Vec::from_iter(fronts.iter().copied().filter(|front| front.span != Span::WholeFront));
            // Tasks of warps that follow each other fill their bundles.
            kept.sort_by_key(|front| front.span == Span::OneTile);
            kept
        };
        let tiled = by_tiles(own);
        for_each_band(&tiled, &mut |fronts, step| {
            for front in fronts {
                bundles.add(front, front.band(step), front.band(step), false);
            }
            for front in fronts {
                bundles.add(front, front.band(step).end..front.panel, front.band(step), false);
                bundles.add(front, front.panel..front.all, front.band(step), false);
            }
        });
        bundles.room = 0;
        for front in own.iter().filter(|front| front.span == Span::WholeFront) {
            bundles.push(Task {
                front: front.index,
                side: sides - 1,
                span: front.span as u16,
                ..Task::default()
            });
        }
        bundles.room = 0;
        for_each_band(&by_tiles(before), &mut |fronts, step| {
            for front in fronts {
                let first = (front.panel - 1) / front.task_size()[0] * front.task_size()[0] - step;
                bundles.add(front, first..front.panel, front.band(first), true);
                bundles.add(front, front.panel..front.all, front.band(first), true);
            }
        });
        for front in &tiled {
            // The right factors of a band stay in the cache while its rows go by.
            let band = if front.span == Span::BlockOfTiles { 16 } else { 2 };
            for first in (front.panel..front.all).step_by(band.into()) {
                bundles.add(front, first..front.all, first..front.all.min(first + band), false);
            }
        }
        bundles
    }

    /// Adds the tiles of the lower triangle in these rows and columns, row by row.
    fn add(&mut self, front: &Tiled, rows: Range<u16>, columns: Range<u16>, inverts: bool) {
        let [height, width] = front.task_size();
        for row in rows.step_by(height.into()) {
            let count = (columns.end.min(row + height) - columns.start).div_ceil(width);
            for turn in 0..count {
                let column = columns.start + width * if inverts { count - 1 - turn } else { turn };
                for side in (0..self.sides).rev() {
                    let (front, span, inverts) = (front.index, front.span as u16, inverts.into());
                    self.push(Task { front, row, column, span, side, inverts });
                }
            }
        }
    }

    fn push(&mut self, task: Task) {
        let places = if task.span == Span::BlockOfTiles as u16 { BUNDLE } else { 1 };
        if self.room < places {
            self.starts.push(self.tasks.len() as u32);
            self.room = BUNDLE;
        }
        self.room -= places;
        self.tasks.push(task);
    }
}

/// Goes along all panels side by side. Calls `visit` with each step, and the fronts that begin a band at it.
fn for_each_band(fronts: &[Tiled], visit: &mut dyn FnMut(&[Tiled], u16)) {
    let (mut unfinished, mut step) = (fronts.to_vec(), 0);
    while !unfinished.is_empty() {
        visit(
            &Vec::from_iter(unfinished.iter().copied().filter(|front| step % front.task_size()[0] == 0)),
            step,
        );
        step += 1;
        unfinished.retain(|front| front.panel > step);
    }
}
