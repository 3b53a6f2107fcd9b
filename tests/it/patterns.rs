//! Positive definite matrices on graphs that are nothing like a mesh.

use cudirect::Triangle;

use crate::reference::Matrix;

/// Fixed numbers below `limit` without a pattern.
fn scattered(seed: usize, limit: usize) -> usize {
    let mixed = (seed as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ mixed >> 31).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 33) as usize % limit
}

/// Diagonally dominant, with weights of both signs that are exact in f32.
pub fn on_edges(order: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Matrix {
    let (mut entries, mut sums) = (Vec::new(), vec![1.0; order]);
    for (k, (i, j)) in edges.into_iter().filter(|(i, j)| i != j).enumerate() {
        let weight = (scattered(k, 16) as f64 - 7.5) / 8.0;
        entries.extend([(i, j, weight), (j, i, weight)]);
        sums[i] += weight.abs();
        sums[j] += weight.abs();
    }
    entries.extend(sums.into_iter().enumerate().map(|(i, sum)| (i, i, sum)));
    Matrix { shape: (order, order), entries }
}

pub fn random_graph(order: usize, edges_each: usize) -> Matrix {
    on_edges(order, (0..order * edges_each).map(|k| (k / edges_each, scattered(k, order))))
}

pub fn irregular() -> Vec<(&'static str, Matrix)> {
    let clique = |order| on_edges(order, (0..order).flat_map(|i| (0..i).map(move |j| (i, j))));
    let dense_rows = (0..1495).flat_map(|i| [(i, i / 2), (i, 1495), (i, 1496 + i % 4)]);
    vec![
        ("one row", on_edges(1, [])),
        ("diagonal", on_edges(1100, [])),
        ("path", on_edges(1500, (1..1500).map(|i| (i - 1, i)))),
        (
            "forest",
            on_edges(1300, (1..1300).filter(|i| i % 7 > 0).map(|i| (1299 - i, 1299 - scattered(i, i)))),
        ),
        ("star", on_edges(9000, (0..9000).map(|i| (i, 8999)))),
        (
            "dense rows",
            on_edges(1500, dense_rows.map(|(i, j)| (1494 - i, if j < 1495 { 1494 - j } else { j }))),
        ),
        (
            "leaves on a ring",
            on_edges(2100, (0..2100).flat_map(|i| [(i, 2000 + i % 100), (i, 2000 + (i + 1) % 100)])),
        ),
        ("small clique", clique(33)),
        ("clique", clique(290)),
        ("thin random graph", random_graph(1400, 1)),
        ("random graph", random_graph(1100, 3)),
    ]
}

/// In their own order, two hubs each fill 1,100 rows, which share 40 more.
pub fn wide_fronts() -> Matrix {
    let spokes = |hub: usize| (hub..hub + 1100).chain(2200..2240).map(move |row| (hub, row));
    let leaves = (2240..2300).map(|row| (2239, row));
    on_edges(2300, spokes(0).chain(spokes(1100)).chain(leaves))
}

pub fn triangle(matrix: &Matrix, half: Triangle) -> Matrix {
    let kept = matrix.entries.iter().filter(|(i, j, _)| i == j || (i > j) == (half == Triangle::Lower));
    Matrix { shape: matrix.shape, entries: kept.copied().collect() }
}
