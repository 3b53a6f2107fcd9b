//! The steps of a factorisation, and the tables that their kernels read.

use std::ops::Range;

use crate::backend::cuda::device_element;

/// The side of a warp's tile.
pub(super) const TILE: u32 = 32;

device_element! {
    /// A front of the assembly tree with its places in the factor and in the workspace. See tile.cuh.
    pub(in crate::direct) struct Front {
        pub(super) panel: u64,
        pub(super) update: u64,
        pub(super) first: u32,
        pub(super) width: u32,
        pub(super) height: u32,
        pub(super) leading: u32,
        pub(super) rows: u32,
        pub(super) children: u32,
        pub(super) children_end: u32,
        pub(super) update_leading: u32,
    }
}

impl Front {
    /// The items of `make_update` in assembly.cuh, which covers the lower triangle by squares of four tiles.
    pub(super) fn update_tiles(&self) -> u32 {
        match self.height - self.width {
            below @ ..=TILE => below.min(1),
            below => 2 * below.div_ceil(2 * TILE) * (below.div_ceil(2 * TILE) + 1),
        }
    }
}

device_element! {
    /// A front, and the number of its first item in a launch. Each kernel says what an item is.
    pub(in crate::direct) struct Items {
        front: u32,
        start: u32,
    }
}

/// The work of one kernel on many fronts.
pub(in crate::direct) struct Launch {
    /// Its part of `Schedule::items`.
    pub(super) fronts: Range<usize>,
    /// The items of all those fronts.
    pub(super) items: usize,
}

/// `S` is a step of the kind of front.
pub(super) enum Step<S> {
    /// Adds the children's updates to the panels.
    AssemblePanels(Launch),
    Factor(S),
}

pub(in crate::direct) struct Schedule<S> {
    pub(super) fronts: Vec<Front>,
    pub(super) steps: Vec<Step<S>>,
    pub(super) items: Vec<Items>,
}

impl<S> Schedule<S> {
    /// Sorts fronts so that the longest items start first.
    pub(super) fn widest_first(&self, mut fronts: Vec<u32>) -> Vec<u32> {
        fronts.sort_by_key(|&front| std::cmp::Reverse(self.fronts[front as usize].width));
        fronts
    }

    pub(super) fn add_assembly(&mut self, fronts: &[u32]) {
        let launch = self.launch(fronts, &|front| {
            let has_children = front.children < front.children_end;
            u32::from(has_children) * front.height.div_ceil(TILE) * front.width.div_ceil(TILE)
        });
        self.steps.extend(launch.map(Step::AssemblePanels));
    }

    /// Adds a step over these fronts, unless none of them has an item.
    pub(super) fn add_launch(
        &mut self,
        fronts: &[u32],
        items_of: &dyn Fn(&Front) -> u32,
        step: impl FnOnce(Launch) -> S,
    ) {
        let launch = self.launch(fronts, items_of);
        self.steps.extend(launch.map(step).map(Step::Factor));
    }

    fn launch(&mut self, fronts: &[u32], items_of: &dyn Fn(&Front) -> u32) -> Option<Launch> {
        let (begin, mut items) = (self.items.len(), 0);
        for &front in fronts {
            let count = items_of(&self.fronts[front as usize]) as usize;
            self.items.extend((count > 0).then_some(Items { front, start: items as u32 }));
            items += count;
        }
        (items > 0).then_some(Launch { fronts: begin..self.items.len(), items })
    }
}
