//! The analysis and the schedules on random graphs, against elimination done the slow way.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::supernodes::MOST_CHILDREN;

fn graph(order: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Graph {
    let mut around = vec![BTreeSet::new(); order];
    for (i, j) in edges.into_iter().filter(|(i, j)| i != j) {
        around[i].insert(j as u32);
        around[j].insert(i as u32);
    }
    let mut graph = Graph::with_capacity(order, 0);
    for others in around {
        graph.neighbours.extend(others);
        graph.end_vertex();
    }
    graph
}

fn mesh([x, y, z]: [usize; 3], reach: usize) -> Graph {
    let point = |i: usize| [i % x, i / x % y, i / x / y];
    let near = move |&(i, j): &(usize, usize)| {
        let steps = [0, 1, 2].map(|axis| point(i)[axis].abs_diff(point(j)[axis]));
        steps.iter().all(|&step| step <= 1) && steps.iter().sum::<usize>() <= reach
    };
    let pairs = (0..x * y * z)
        .flat_map(|i| (i.saturating_sub(if z > 1 { x * y + x + 1 } else { x + 1 })..i).map(move |j| (i, j)));
    graph(x * y * z, pairs.filter(near))
}

/// Sparse or dense, local or not, connected or not, and with or without hubs.
fn graphs() -> impl Strategy<Value = Graph> {
    (1..400_usize, 0..4_usize, 0..3_usize, 1..400_usize).prop_flat_map(|(order, density, hubs, span)| {
        prop::collection::vec((0..order, 0..span), 0..=order * density).prop_map(move |edges| {
            let spokes =
                (0..hubs.min(order)).flat_map(|hub| (0..order).step_by(hub + 1).map(move |i| (hub, i)));
            graph(order, edges.into_iter().map(|(i, step)| (i, (i + step) % order)).chain(spokes))
        })
    })
}

fn cases() -> impl Strategy<Value = Case> {
    (graphs(), 0..3, prop_oneof![Just(0), 0..200_usize]).prop_map(|(graph, ordering, top)| {
        let order = match ordering {
            0 => nested_dissection(&graph).unwrap(),
            1 => minimum_degree(&graph).unwrap(),
            _ => (0..graph.len() as u32).collect(),
        };
        let elimination = Elimination::new(&graph, &order);
        Case { tree: Tree::new(&graph, &elimination, top).unwrap(), graph, order, elimination }
    })
}

struct Case {
    graph: Graph,
    order: Vec<u32>,
    elimination: Elimination,
    tree: Tree,
}

impl std::fmt::Debug for Case {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:?} in order {:?}", self.graph, self.order)
    }
}

/// The rows below the diagonal in each column of the factor.
fn fill(graph: &Graph, order: &[u32]) -> Vec<BTreeSet<u32>> {
    assert_eq!(BTreeSet::from_iter(order.iter().copied()), (0..graph.len() as u32).collect());
    let (columns, mut fill) = (inverse(order), vec![BTreeSet::new(); order.len()]);
    for (column, &vertex) in order.iter().enumerate() {
        fill[column].extend(
            graph.around(vertex as usize).map(|other| columns[other]).filter(|&row| row > column as u32),
        );
        let mut rest = fill[column].clone();
        if let Some(parent) = rest.pop_first() {
            fill[parent as usize].extend(rest);
        }
    }
    fill
}

fn entries(fill: &[BTreeSet<u32>]) -> u64 {
    fill.iter().map(|rows| rows.len() as u64 + 1).sum()
}

fn rows_of(tree: &Tree, front: &Front) -> Vec<u32> {
    (front.first..front.first + front.width).chain(tree.rows[front.update_rows()].iter().copied()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn counts_are_exact(Case { graph, order, elimination, tree } in cases()) {
        let expected = fill(&graph, &elimination.permutation);
        prop_assert!(expected.iter().map(|rows| rows.len() as u32).eq(elimination.below.iter().copied()));
        prop_assert!(expected.iter().map(|rows| rows.first().copied().unwrap_or(NONE)).eq(elimination.parents.iter().copied()));
        prop_assert_eq!([entries(&fill(&graph, &order)), entries(&fill(&graph, &tree.permutation))], [elimination.entries(); 2]);
    }

    #[test]
    fn fronts_hold_the_fill_and_their_childrens_updates(Case { graph, tree, .. } in cases()) {
        let (fill, mut next) = (fill(&graph, &tree.permutation), 0);
        for (index, front) in tree.fronts.iter().enumerate() {
            let rows = rows_of(&tree, front);
            prop_assert!(front.first == next && front.width > 0 && rows.is_sorted_by(|a, b| a < b));
            next += front.width;
            prop_assert!((front.first..next).flat_map(|column| &fill[column as usize]).all(|row| rows.contains(row)));
            prop_assert!(front.parent != NONE || front.below() == 0);

            let children = Vec::from_iter(tree.children_of(index).map(|child| &tree.fronts[child]));
            prop_assert!(children.len() <= 2 * MOST_CHILDREN);
            prop_assert!(children.iter().all(|child| child.parent as usize == index && child.level < front.level));
            let inherited = Vec::from_iter(children.iter().flat_map(|child| child.update_rows()));
            let offsets = &tree.source_offsets[(front.first + front.rows) as usize..][..=rows.len()];
            prop_assert_eq!((offsets[rows.len()] - offsets[0]) as usize, inherited.len());
            for (ends, &row) in offsets.windows(2).zip(&rows) {
                let expected = inherited.iter().filter(|&&place| tree.rows[place] == row).map(|&place| place as u32);
                prop_assert!(expected.eq(tree.sources[ends[0] as usize..ends[1] as usize].iter().copied()));
            }
        }
        prop_assert_eq!(next as usize, graph.len());
    }

    #[test]
    fn live_updates_never_overlap(Case { tree, .. } in cases(), allowance in 0..20_000_u64) {
        let len = |front: &Front| u64::from(front.below()).pow(2);
        let lens = Vec::from_iter(tree.fronts.iter().map(len));
        let Stages { stages, updates, workspace_len } = Stages::new(&tree.fronts, &lens, allowance);
        let (mut live, mut done) = (BTreeSet::new(), BTreeSet::new());
        for stage in stages {
            let children = Vec::from_iter(stage.iter().flat_map(|&front| tree.children_of(front as usize)));
            prop_assert!(children.iter().all(|child| done.contains(child)));
            prop_assert!(stage.iter().all(|&front| done.insert(front as usize) && live.insert(front as usize)));
            let mut spans = Vec::from_iter(live.iter().map(|&front| (updates[front], updates[front] + len(&tree.fronts[front]))));
            spans.retain(|(start, end)| start < end);
            spans.sort_unstable();
            prop_assert!(spans.is_sorted_by(|a, b| a.1 <= b.0) && spans.iter().all(|span| span.1 <= workspace_len));
            live.retain(|front| !children.contains(front));
        }
        prop_assert_eq!(done.len(), tree.fronts.len());
    }
}

/// Each vertex becomes so many with equal rows.
fn with_equal_rows(base: &Graph, copies: usize) -> Graph {
    let nodes = (0..base.len()).flat_map(|i| base.around(i).chain([i]).map(move |j| (i, j)));
    let pairs =
        move |(i, j)| (0..copies * copies).map(move |k| (copies * i + k / copies, copies * j + k % copies));
    graph(copies * base.len(), nodes.flat_map(pairs))
}

/// Large enough for threads, with a mesh, equal rows, chains, trees, hubs with what hangs on them, and loose vertices.
fn mixture() -> Graph {
    let (plain, tripled) = (mesh([110, 90, 1], 1), with_equal_rows(&mesh([40, 30, 1], 2), 3));
    let edges_of = |part: Graph, first: usize| {
        Vec::from_iter((0..part.len()).flat_map(|i| part.around(i).map(move |j| (first + i, first + j))))
    };
    let chains = (13_500..15_000).map(|i| (i, if i % 100 == 0 { i % 9000 } else { i - 1 }));
    let trees =
        (15_000..17_000).map(|i| (i, if i % 500 == 0 { i - 4000 } else { i - i % 500 + i % 500 / 3 }));
    let hubs = (17_000..19_000).flat_map(|i| (0..3).map(move |k| (i, 1000 * ((i + k) % 7))));
    graph(
        19_100,
        [edges_of(plain, 0), edges_of(tripled, 9900)]
            .concat()
            .into_iter()
            .chain(chains)
            .chain(trees)
            .chain(hubs),
    )
}

#[test]
fn threads_find_the_exact_structure_whatever_their_number() {
    let graph = mixture();
    let analyse = |threads: usize, ordering: fn(&Graph) -> Result<Vec<u32>>| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let elimination = Elimination::new(&graph, &ordering(&graph).unwrap());
            (Tree::new(&graph, &elimination, 0).unwrap(), elimination)
        })
    };
    for ordering in [nested_dissection, minimum_degree] {
        let ((tree, elimination), (alone, _)) = (analyse(5, ordering), analyse(1, ordering));
        assert!(
            tree.permutation == alone.permutation && tree.rows == alone.rows && tree.sources == alone.sources
        );
        let expected = fill(&graph, &elimination.permutation);
        assert!(expected.iter().map(|rows| rows.len() as u32).eq(elimination.below.iter().copied()));
        assert!(
            expected
                .iter()
                .map(|rows| rows.first().copied().unwrap_or(NONE))
                .eq(elimination.parents.iter().copied())
        );
        let expected = fill(&graph, &tree.permutation);
        for front in &tree.fronts {
            let rows = rows_of(&tree, front);
            let mut needed =
                (front.first..front.first + front.width).flat_map(|column| &expected[column as usize]);
            assert!(needed.all(|row| rows.binary_search(row).is_ok()));
        }
    }
}

#[test]
fn a_graph_is_the_same_from_either_triangle_or_from_both() {
    let whole = mixture();
    for (keeps_lower, keeps_upper) in [(true, true), (true, false), (false, true)] {
        let rows = Graph::from_lists(whole.len(), &|i, list| {
            list.extend(
                whole.list(i).iter().filter(|&&j| if (j as usize) < i { keeps_lower } else { keeps_upper }),
            );
        });
        assert!(Graph::from_triangle(&rows.offsets, &rows.neighbours, !keeps_lower) == whole);
        assert!(Graph::from_rows(whole.len(), &|i| rows.list(i)) == whole);
    }
    // As many entries above the diagonal as below, but not their mirror images.
    assert_eq!(Graph::from_triangle(&[0, 1, 2, 2], &[2, 0], false), graph(3, [(0, 1)]));
}

#[test]
fn equal_rows_are_ordered_as_one() {
    let base = mesh([14, 13, 12], 1);
    let tripled = with_equal_rows(&base, 3);
    let order = nested_dissection(&tripled).unwrap();
    assert!(order.chunks(3).all(|node| node.iter().all(|vertex| vertex / 3 == node[0] / 3)));
    let of_base = Elimination::new(&base, &nested_dissection(&base).unwrap()).entries();
    assert!(Elimination::new(&tripled, &order).entries() <= 10 * of_base);
}

#[test]
fn a_link_between_cliques_does_not_join_them() {
    let (cliques, size) = (12, 120);
    let members = move |clique: usize| (0..size).map(move |k| cliques + clique % cliques * size + k);
    let inside = (0..cliques).flat_map(|c| members(c).flat_map(move |i| members(c).map(move |j| (i, j))));
    let links = (0..cliques).flat_map(|link| members(link).chain(members(link + 1)).map(move |i| (link, i)));
    let ring = graph(cliques * (size + 1), inside.chain(links));
    for ordering in [nested_dissection, minimum_degree] {
        let entries = Elimination::new(&ring, &ordering(&ring).unwrap()).entries() as usize;
        assert!(entries <= ring.neighbours.len() / 2 + 4 * ring.len(), "{entries}");
    }
}

#[test]
fn many_small_components_leave_a_mesh_its_separators() {
    let square = mesh([120, 120, 1], 1);
    let edges = (0..square.len()).flat_map(|i| square.around(i).map(move |j| (i, j)));
    let small =
        (0..20_000).flat_map(|k| (0..9).map(move |e| (14_400 + 6 * k + e / 3, 14_403 + 6 * k + e % 3)));
    let both = graph(14_400 + 120_000, edges.chain(small));
    let entries = |graph: &Graph| Elimination::new(graph, &nested_dissection(graph).unwrap()).entries();
    // Each small component has 18 entries.
    assert!(
        entries(&both) - 18 * 20_000 <= entries(&square) * 9 / 8,
        "{} and {}",
        entries(&both),
        entries(&square)
    );
}

#[test]
fn what_hangs_on_hubs_fills_only_among_them() {
    let (order, hubs) = (60_000, 600);
    let ring = graph(order, (hubs..order).flat_map(|i| (0..3).map(move |k| (i, (i + k) % hubs))));
    let elimination = best_elimination(&ring, &|order| Elimination::new(&ring, &order)).unwrap();
    assert!(elimination.entries() <= (4 * order + 10 * hubs) as u64, "{}", elimination.entries());
}

#[test]
fn dissection_fills_about_as_little_as_metis() {
    for graph in [mesh([150, 120, 1], 1), mesh([24, 20, 18], 1), mesh([20, 20, 20], 3)] {
        let signed = |indices: &[u32]| Vec::from_iter(indices.iter().map(|index| index.cast_signed()));
        let (mut offsets, mut neighbours) = (signed(&graph.offsets), signed(&graph.neighbours));
        let (mut old, mut new, null) = (vec![0; graph.len()], vec![0; graph.len()], std::ptr::null_mut());
        // SAFETY: the graph is symmetric and without loops, and both outputs have its order.
        let status = unsafe {
            let (offsets, neighbours) = (offsets.as_mut_ptr(), neighbours.as_mut_ptr());
            metis_sys::METIS_NodeND(
                &mut (graph.len() as i32),
                offsets,
                neighbours,
                null,
                null,
                old.as_mut_ptr(),
                new.as_mut_ptr(),
            )
        };
        assert_eq!(status, metis_sys::rstatus_et_METIS_OK);
        let metis =
            Elimination::new(&graph, &Vec::from_iter(old.into_iter().map(i32::cast_unsigned))).entries();
        let ours = Elimination::new(&graph, &nested_dissection(&graph).unwrap()).entries();
        assert!(ours as f64 <= 1.05 * metis as f64, "{ours} against {metis}");
    }
}

#[test]
fn minimum_degree_wins_only_with_a_shallow_tree() {
    let (path, bushy) =
        (graph(5000, (1..5000).map(|i| (i - 1, i))), graph(5000, (1..5000).map(|i| (i / 3, i))));
    assert_eq!(
        best_elimination(&bushy, &|order| Elimination::new(&bushy, &order)).unwrap().entries(),
        2 * 5000 - 1
    );
    assert!(
        Tree::new(&path, &best_elimination(&path, &|order| Elimination::new(&path, &order)).unwrap(), 0)
            .unwrap()
            .levels()
            < 20
    );
}

#[test]
fn dissection_does_not_fill_stars() {
    for size in [100, 500] {
        // Each hub comes before its leaves, and hangs on the hub before it.
        let chain = graph(50_000, (1..50_000).map(|i| (i, (i - 1) / size * size)));
        let entries = Elimination::new(&chain, &nested_dissection(&chain).unwrap()).entries();
        assert!(entries < 3 * 50_000, "{entries}");
    }
}

#[test]
fn a_hub_keeps_few_children() {
    let star = graph(100_000, (1..100_000).map(|i| (0, i)));
    let tree =
        Tree::new(&star, &best_elimination(&star, &|order| Elimination::new(&star, &order)).unwrap(), 0)
            .unwrap();
    assert!((0..tree.fronts.len()).all(|front| tree.children_of(front).count() <= 2 * MOST_CHILDREN));
    let stored: u32 = tree.fronts.iter().map(|front| front.width * front.height).sum();
    assert!(tree.levels() < 8 && stored < 20 * 100_000);
}

#[test]
fn a_matching_may_have_to_move_earlier_rows() {
    let has_full_rank =
        |offsets, indices| has_full_structural_rank(cudirect_faer::Pattern { offsets, indices });
    assert!(has_full_rank(&[0, 2, 4, 5], &[0, 1, 1, 2, 0]));
    assert!(!has_full_rank(&[0, 3, 4, 5], &[0, 1, 2, 0, 0]));
}
