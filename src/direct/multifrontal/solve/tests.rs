//! The layout and the tasks of a solve, on random trees.

use std::collections::{BTreeSet, HashMap};

use cudirect_analysis::{Elimination, Front, Graph, Tree, minimum_degree, nested_dissection};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::subtrees::Bottom;
use super::tasks::{COUNTERS, Shape, Step, Task, tasks};
use crate::direct::multifrontal::layout::Layout;
use crate::direct::multifrontal::schedule::BUNDLE;

/// Row `i` is linked with the rows that lie `steps[i]` before it.
fn tree(steps: &[Vec<u32>], dissect: bool, top: usize) -> Tree {
    let (mut offsets, mut indices) = (vec![0], Vec::new());
    for (row, steps) in (0_u32..).zip(steps) {
        indices.extend(BTreeSet::from_iter(steps.iter().filter_map(|&step| row.checked_sub(step))));
        offsets.push(indices.len() as u32);
    }
    let graph = Graph::from_triangle(&offsets, &indices, false);
    let order = if dissect { nested_dissection(&graph) } else { minimum_degree(&graph) };
    Tree::new(&graph, &Elimination::new(&graph, &order.unwrap()), top).unwrap()
}

fn patterns() -> impl Strategy<Value = Vec<Vec<u32>>> {
    (2..400_u32, 0..8_usize).prop_flat_map(|(span, density)| {
        prop::collection::vec(prop::collection::vec(1..span, 0..=density), 1..400)
    })
}

fn rows_of(tree: &Tree, front: &Front) -> Vec<u32> {
    (front.first..front.first + front.width).chain(tree.rows[front.update_rows()].iter().copied()).collect()
}

/// A gathered input (g), a forward result (y), an update (u) or a part of the solution (x), and its place.
type Value = (char, u32);

/// Plays a schedule with no order but that of its waits: a task may read only what the tasks behind
/// its counter wrote or could read.
fn play(tree: &Tree, tasks: &[Task]) {
    let front_at: HashMap<u32, &Front> = tree.fronts.iter().map(|front| (front.first, front)).collect();
    let mut counters: Vec<(u32, BTreeSet<Value>)> =
        vec![Default::default(); tree.fronts.len() * COUNTERS as usize];
    let (mut written, mut products) = (BTreeSet::new(), HashMap::new());
    for bundle in tasks.chunks(BUNDLE) {
        let mut signals = Vec::new();
        for (warp, task) in bundle.iter().enumerate().filter(|(_, task)| task.role >> 4 > 0) {
            let (front, team) = (front_at[&task.first], &bundle[warp..][..usize::from(task.role >> 4)]);
            assert!(
                team.windows(2).all(|pair| pair[0].end == pair[1].begin && pair[1].role == task.role % 16)
            );
            let (inputs, (arrivals, known)) =
                (task.begin..team[team.len() - 1].end, &counters[task.wait as usize]);
            assert_eq!(*arrivals, task.arrivals);
            let (reads, writes) = accesses(tree, front, task, inputs.clone());
            assert!(reads.iter().all(|read| known.contains(read)));
            assert!(writes.iter().all(|&write| written.insert(write)));
            signals.push((task.signal, known.iter().copied().chain(writes).collect::<Vec<_>>()));

            let backward = task.role % 16 == Step::Backward as u8;
            let outputs = task.output..task.output + u32::from(task.outputs);
            let lower =
                |output| inputs.clone().filter(|&i| if backward { i >= output } else { i <= output }).count();
            *products.entry((task.first, backward)).or_insert(0) += outputs.map(lower).sum::<usize>() as u64;
        }
        for (counter, known) in signals {
            counters[counter as usize].0 += 1;
            counters[counter as usize].1.extend(known);
        }
    }
    assert!(tasks.iter().all(|task| task.role == 0 || counters[task.wait as usize].0 == task.arrivals));
    assert!((0..tree.permutation.len() as u32).all(|column| written.contains(&('x', column))));
    for front in &tree.fronts {
        let entries = u64::from(front.width * (front.width + 1) / 2 + front.width * front.below());
        assert_eq!([false, true].map(|backward| products[&(front.first, backward)]), [entries; 2]);
    }
}

/// What a task reads, and what it writes.
fn accesses(
    tree: &Tree,
    front: &Front,
    task: &Task,
    inputs: std::ops::Range<u32>,
) -> (Vec<Value>, Vec<Value>) {
    let (rows, outputs) = (rows_of(tree, front), task.output..task.output + u32::from(task.outputs));
    let sources = |row: u32| {
        let ends = &tree.source_offsets[(front.first + front.rows + row) as usize..];
        tree.sources[ends[0] as usize..ends[1] as usize].iter().map(|&source| ('u', source))
    };
    let named = |name: char, row: u32| (name, rows[row as usize]);
    let is = |step: Step| task.role % 16 == step as u8;
    if is(Step::Gather) {
        (outputs.clone().flat_map(sources).collect(), outputs.map(|row| named('g', row)).collect())
    } else if is(Step::Backward) {
        let reads = inputs.map(|row| named(if row < front.width { 'y' } else { 'x' }, row));
        (reads.collect(), outputs.map(|row| named('x', row)).collect())
    } else {
        let mut reads: Vec<_> = outputs.clone().filter(|&row| row >= front.width).flat_map(sources).collect();
        match is(Step::Forward) {
            true => reads.extend(inputs.map(|row| named('g', row))),
            false => reads.extend(inputs.flat_map(sources)),
        }
        let write =
            |row| if row < front.width { named('y', row) } else { ('u', front.rows + row - front.width) };
        (reads, outputs.map(write).collect())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn panels_never_overlap(steps in patterns(), symmetric: bool) {
        let tree = tree(&steps, true, 0);
        let (layout, mut end) = (Layout::new(&tree, symmetric, false), 0);
        for (front, panel) in tree.fronts.iter().zip(&layout.panels) {
            prop_assert!(panel.start >= end && panel.leading >= front.height);
            end = panel.start + u64::from(panel.leading * front.width);
        }
        let sweeps_are_placed = if symmetric { layout.backward_offset == 0 } else { layout.backward_offset >= end };
        prop_assert!(sweeps_are_placed && layout.len == layout.backward_offset + end);
    }

    #[test]
    fn subtrees_find_their_rows_and_the_top_waits_for_none(steps in patterns(), most_pieces in 0..60_u32) {
        let tree = tree(&steps, true, 0);
        let bottom = Bottom::with_limit(&tree, most_pieces, 1);
        for subtree in &bottom.subtrees {
            let fronts = &tree.fronts[subtree.front as usize..][..subtree.fronts.into()];
            let outside = &tree.rows[subtree.rows as usize..][..subtree.below.into()];
            let values = Vec::from_iter((subtree.first..).take(subtree.columns.into()).chain(outside.iter().copied()));
            prop_assert_eq!(fronts.iter().map(|front| front.width).sum::<u32>(), u32::from(subtree.columns));
            for place in fronts.iter().flat_map(Front::update_rows) {
                prop_assert_eq!(values[usize::from(bottom.places[place])], tree.rows[place]);
            }
        }
        let (is_top, shape) = (bottom.top(&tree), Shape { columns: 16, widest_fused: 32 });
        let mut signals = vec![0; COUNTERS as usize * tree.fronts.len()];
        for task in tasks(&tree, &Layout::new(&tree, true, false), shape, &is_top).iter().filter(|task| task.role >> 4 > 0) {
            prop_assert!(is_top[(task.wait / COUNTERS) as usize] && signals[task.wait as usize] == task.arrivals);
            signals[task.signal as usize] += 1;
        }
    }

    #[test]
    fn tasks_wait_for_all_they_read(
        steps in patterns(), dissect: bool, top in prop_oneof![Just(0), 0..200_usize], wide: bool, widest_fused in 0..64_u32,
        full_tiles: bool,
    ) {
        let (tree, shape) = (tree(&steps, dissect, top), Shape { columns: if wide { 32 } else { 16 }, widest_fused });
        play(&tree, &tasks(&tree, &Layout::new(&tree, true, full_tiles), shape, &vec![true; tree.fronts.len()]));
    }
}
