//! The order in which fronts are factored, and where their updates lie meanwhile.

use std::collections::BTreeMap;

use crate::tree::Front;

/// Sets of independent fronts, each of which a GPU factors together.
pub struct Stages {
    /// The fronts of a stage need only earlier stages.
    pub stages: Vec<Vec<u32>>,
    /// Where each front's update starts in the workspace. It lives until its parent's stage ends.
    pub updates: Vec<u64>,
    /// The numbers that the workspace must hold.
    pub workspace_len: u64,
}

impl Stages {
    /// Whole levels need the fewest launches but the most memory. So the postorder is cut into
    /// more and more runs, each taken level by level, until the workspace is within `allowance`.
    ///
    /// `lens` are the numbers in the fronts' updates. Only the parent and the level of a front are read.
    pub fn new(fronts: &[Front], lens: &[u64], allowance: u64) -> Self {
        // Under any order, a front's update and those of its children are alive together.
        let mut families = lens.to_vec();
        for (front, len) in fronts.iter().zip(lens) {
            families.get_mut(front.parent as usize).into_iter().for_each(|family| *family += len);
        }
        let least = families.into_iter().max().unwrap_or(0);
        let mut best = Self::in_runs(fronts, lens, 1);
        for runs in (1..=10).map(|power| 1 << power) {
            if best.workspace_len <= allowance.max(least + least / 2) {
                break;
            }
            let next = Self::in_runs(fronts, lens, runs);
            if next.workspace_len < best.workspace_len - best.workspace_len / 10 {
                best = next;
            }
        }
        best
    }

    fn in_runs(fronts: &[Front], lens: &[u64], runs: u64) -> Self {
        let (run_len, mut sum) = (lens.iter().sum::<u64>() / runs + 1, 0);
        let key = |(front, len): (&Front, &u64)| {
            sum += len;
            (sum / run_len, front.level)
        };
        let keys: Vec<(u64, u32)> = fronts.iter().zip(lens).map(key).collect();
        let mut order: Vec<u32> = (0..keys.len() as u32).collect();
        order.sort_by_key(|&front| keys[front as usize]);
        let stages: Vec<Vec<u32>> =
            order.chunk_by(|&a, &b| keys[a as usize] == keys[b as usize]).map(<[u32]>::to_vec).collect();

        let mut stage_of = vec![0; lens.len()];
        for (index, stage) in stages.iter().enumerate() {
            stage.iter().for_each(|&front| stage_of[front as usize] = index);
        }
        // Small updates that live equally long are allocated together, which keeps the arena quick.
        let (mut arena, mut updates) = (Arena::default(), vec![0; lens.len()]);
        let mut released: Vec<Vec<(u64, u64)>> = vec![Vec::new(); stages.len()];
        for (index, stage) in stages.iter().enumerate() {
            let last_use = |&front: &u32| {
                stage_of.get(fronts[front as usize].parent as usize).map(|&last| (last, front))
            };
            let mut waiting = Vec::from_iter(stage.iter().filter_map(last_use));
            waiting.sort_by_key(|&(last, _)| last);
            let (enough, mut rest) =
                (stage.iter().map(|&front| lens[front as usize]).sum::<u64>() / 64, &waiting[..]);
            while let Some(&(last, _)) = rest.first() {
                let (mut count, mut len) = (0, 0);
                while len <= enough && rest.get(count).is_some_and(|next| next.0 == last) {
                    (count, len) = (count + 1, len + lens[rest[count].1 as usize]);
                }
                let mut start = arena.allocate(len);
                released[last].push((start, len));
                for &(_, front) in &rest[..count] {
                    updates[front as usize] = start;
                    start += lens[front as usize];
                }
                rest = &rest[count..];
            }
            released[index].drain(..).for_each(|(start, len)| arena.release(start, len));
        }
        Self { stages, updates, workspace_len: arena.len }
    }
}

/// A best-fit allocator of offsets, which grows where no gap fits.
#[derive(Default)]
struct Arena {
    len: u64,
    /// The length of the gap at each start.
    gaps: BTreeMap<u64, u64>,
    by_len: std::collections::BTreeSet<(u64, u64)>,
}

impl Arena {
    fn allocate(&mut self, len: u64) -> u64 {
        if len == 0 {
            return 0;
        }
        if let Some(&(room, start)) = self.by_len.range((len, 0)..).next() {
            self.close(start);
            self.release(start + len, room - len);
            return start;
        }
        let start = self.close_before(self.len);
        self.len = start + len;
        start
    }

    fn release(&mut self, start: u64, len: u64) {
        if len > 0 {
            let (start, end) = (self.close_before(start), start + len + self.close(start + len));
            self.gaps.insert(start, end - start);
            self.by_len.insert((end - start, start));
        }
    }

    /// Removes the gap that starts here, if any, and returns its length.
    fn close(&mut self, start: u64) -> u64 {
        let len = self.gaps.remove(&start).unwrap_or(0);
        self.by_len.remove(&(len, start));
        len
    }

    /// Removes the gap that ends here, if any, and returns its start.
    fn close_before(&mut self, end: u64) -> u64 {
        match self.gaps.range(..end).next_back() {
            Some((&start, &len)) if start + len == end => end - self.close(start),
            _ => end,
        }
    }
}
