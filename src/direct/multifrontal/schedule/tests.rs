//! The tasks of a factorisation, played as stage.cuh runs them.

use std::collections::HashSet;

use cudirect_analysis::{Front, NONE, Tree};

use super::{BUNDLE, Schedule, Span, Task, Tiled};

/// A front, a side, a tile's row and column, and whether it is inverted.
type Tile = (u32, u8, u16, u16, bool);

fn fronts(shapes: &[[u32; 2]]) -> Tree {
    let front =
        |&[width, height]: &[u32; 2]| Front { first: 0, width, height, rows: 0, parent: NONE, level: 0 };
    let [permutation, rows, child_offsets, children, source_offsets, sources] = Default::default();
    Tree {
        fronts: shapes.iter().map(front).collect(),
        permutation,
        rows,
        child_offsets,
        children,
        source_offsets,
        sources,
    }
}

fn tiles_of(task: &Task, front: Tiled, sides: u8) -> Vec<Tile> {
    let all = |side, inverts: bool| {
        let columns = 0..if inverts { front.panel } else { front.all };
        columns.flat_map(move |j| (j..front.all).map(move |i| (task.front, side, i, j, inverts)))
    };
    if task.span == Span::WholeFront as u16 {
        return (0..sides).flat_map(|side| all(side, false).chain(all(side, true))).collect();
    }
    let [rows, columns] = if task.span == Span::BlockOfTiles as u16 { [4, 2] } else { [1, 1] };
    let part = |first: u16, len: u16| {
        first..(first + len).min(if first < front.panel { front.panel } else { front.all })
    };
    let tiles = part(task.column, columns).flat_map(|j| part(task.row, rows).map(move |i| (i, j)));
    tiles.filter(|(i, j)| j <= i).map(|(i, j)| (task.front, task.side, i, j, task.inverts == 1)).collect()
}

/// The last tile of each row that a tile waits for.
fn needs((front, side, i, j, inverts): Tile, panel: u16, sides: u8) -> Vec<Tile> {
    if inverts {
        return Vec::from_iter((j < i.min(panel - 1)).then_some((front, side, i, j + 1, true)));
    }
    let before = j.min(panel).checked_sub(1).into_iter();
    let mut tiles = Vec::from_iter(
        before.flat_map(|k| [(front, side, i, k, false), (front, sides - 1 - side, j, k, false)]),
    );
    if j < panel && (i > j || side + 1 < sides) {
        tiles.push((front, u8::from(i == j), j, j, false));
    }
    tiles
}

#[test]
fn each_tile_is_made_once_and_waits_only_for_running_blocks() {
    let small = [[1, 1], [3, 20], [32, 64], [33, 33], [40, 170], [70, 300], [100, 200]];
    let large = [[1, 2100], [96, 256], [129, 700], [200, 200], [517, 1300], [1100, 1100]];
    let shapes = [&small[..], &small, &large, &small[3..], &large[4..]].concat();
    let (tree, stages) = (fronts(&shapes), [0..7, 7..20, 20..24, 24..26].map(Vec::from_iter));
    for sides in [1, 2] {
        let Schedule { tasks, bundles, launches } = Schedule::new(&tree, &stages, sides);
        let tiled = |front: u32| Tiled::new(front, &tree.fronts[front as usize]);
        let (mut done, mut spans) = (HashSet::<Tile>::new(), HashSet::new());
        for launch in launches {
            let earlier = done.clone();
            let tasks_of = |bundle: usize| &tasks[bundles[bundle] as usize..bundles[bundle + 1] as usize];
            let tiles =
                |bundle| tasks_of(bundle).iter().flat_map(|task| tiles_of(task, tiled(task.front), sides));
            for bundle in launch.clone() {
                let (own, is_block) =
                    (tasks_of(bundle), |task: &Task| task.span == Span::BlockOfTiles as u16);
                assert!(own.len() <= if own.iter().any(is_block) { 1 } else { BUNDLE });
                spans.extend(own.iter().map(|task| task.span));
                assert!(tiles(bundle).all(|tile| done.insert(tile)));
                let has_partner = is_block(&own[0]) && own[0].side == 1 && bundle + 1 < launch.end;
                let next = Vec::from_iter(has_partner.then(|| tiles(bundle + 1)).into_iter().flatten());
                for tile in tiles(bundle) {
                    let needed = needs(tile, tiled(tile.0).panel, sides);
                    assert!(needed.iter().all(|need| done.contains(need) || next.contains(need)), "{tile:?}");
                    // The inversion overwrites what the update has read.
                    let last = (tile.0, tile.1, tiled(tile.0).all - 1, tiled(tile.0).all - 1, false);
                    assert!(!tile.4 || earlier.contains(&last) || own[0].span == Span::WholeFront as u16);
                }
            }
        }
        let whole = |front| tiles_of(&Task { front, ..Task::default() }, tiled(front), sides);
        assert_eq!(done, (0..shapes.len() as u32).flat_map(whole).collect());
        assert_eq!(spans.len(), 3);
    }
}
