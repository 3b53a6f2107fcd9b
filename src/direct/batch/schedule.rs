//! The order in which a team factors a member's fronts.

use std::collections::BTreeSet;

use super::layout::{Front, Layout};
use super::order::Supernode;

/// The numbers in a team's shared memory that each of its warps can count on, in any type.
pub(super) const WARP_ROOM: usize = 416;
/// Partners for a front are sought among so many that are ready. Fronts far ahead would find nothing in the cache.
const WINDOW: usize = 32;

/// Small fronts go side by side, one to a warp, if they need nothing of each other and update no common row. Their
/// sums then reach each entry in a fixed order.
pub(super) fn in_rounds(layout: &Layout, supernodes: &[Supernode], warps: usize) -> Vec<Front> {
    let (fronts, mut all) = (&layout.fronts, Vec::new());
    let parent =
        |index: usize| supernodes[index].rows.first().map(|&row| layout.owners[row as usize] as usize);
    let is_small = |&index: &usize| fronts[index].work_len() <= WARP_ROOM;
    let mut waits_for = vec![0; fronts.len()];
    (0..fronts.len()).filter_map(parent).for_each(|parent| waits_for[parent] += 1);
    let mut ready = BTreeSet::from_iter((0..fronts.len()).filter(|&index| waits_for[index] == 0));
    // The round that has last updated each row.
    let mut updated = vec![usize::MAX; layout.owners.len()];
    while let Some(first) = ready.first().copied() {
        let claims = |&index: &usize| {
            let rows = || supernodes[index].rows.iter().map(|&row| row as usize);
            let is_free = rows().all(|row| updated[row] != all.len());
            rows().filter(|_| is_free).for_each(|row| updated[row] = all.len());
            is_free
        };
        let round = match is_small(&first) {
            true => {
                Vec::from_iter(ready.iter().copied().take(WINDOW).filter(is_small).filter(claims).take(warps))
            }
            false => vec![first],
        };
        for &index in &round {
            all.push(Front {
                abreast: if round.len() > 1 { round.len() as u32 } else { 0 },
                ..fronts[index]
            });
            ready.remove(&index);
            if let Some(parent) = parent(index) {
                waits_for[parent] -= 1;
                ready.extend((waits_for[parent] == 0).then_some(parent));
            }
        }
    }
    all
}
