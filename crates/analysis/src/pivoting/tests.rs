//! Matchings against all permutations, and what the order promises the tiles.

use cudirect_faer::{Compressed, Pattern, TILE};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::assignment::Matching;
use super::weighted::exponent;
use super::*;
use crate::{Tree, inverse, minimum_degree};

struct Matrix {
    offsets: Vec<u32>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl Matrix {
    fn new(order: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut matrix = Self { offsets: vec![0], indices: Vec::new(), values: Vec::new() };
        for i in 0..order {
            for j in (0..order).filter(|&j| entry(i, j) != 0.0) {
                matrix.indices.push(j as u32);
                matrix.values.push(entry(i, j));
            }
            matrix.offsets.push(matrix.indices.len() as u32);
        }
        matrix
    }

    fn view(&self) -> Compressed<'_, f64> {
        Compressed {
            pattern: Pattern { offsets: &self.offsets, indices: &self.indices },
            values: &self.values,
        }
    }
}

/// The most rows from `row` on that can be matched with columns that are not `taken`.
fn rank(exponents: &[Option<i32>], row: usize, taken: u32) -> usize {
    let free = (0..6).filter(|&j| row < 6 && taken >> j & 1 == 0 && exponents[6 * row + j].is_some());
    let matched = free.map(|j| 1 + rank(exponents, row + 1, taken | 1 << j));
    matched.chain((row < 6).then(|| rank(exponents, row + 1, taken))).max().unwrap_or(0)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_matching_is_complete_and_its_scaling_proves_it_large(
        exponents in prop::collection::vec(prop::option::weighted(0.45, -40..40), 36),
    ) {
        let a = Matrix::new(6, |i, j| exponents[6 * i + j].map_or(0.0, |exponent| 1.2 * f64::from(exponent).exp2()));
        let Matching { column_of, rows, columns } = Matching::new(a.view(), false);
        prop_assert_eq!(column_of.iter().filter(|&&column| column != NONE).count(), rank(&exponents, 0, 0));
        for (i, j) in (0..36).map(|k| (k / 6, k % 6)).filter(|_| !column_of.contains(&NONE)) {
            let size = exponents[6 * i + j].map_or(i32::MIN, |exponent| exponent + rows[i] + columns[j]);
            prop_assert!(size <= 0 && (column_of[i] as usize != j || size >= -2));
        }
    }

    #[test]
    fn pairs_share_a_tile(
        order in 2..200_usize, links in prop::collection::vec((0..200_usize, 0..200_usize), 0..600), top in 0..300_usize,
    ) {
        let partner = |i: usize| if i + 1 == order && i % 3 == 1 { i } else { [i, i + 1, i.max(1) - 1][i % 3] };
        let is_linked = |i, j| i != j && links.contains(&(i, j));
        let link = |i, j| 0.01 * f64::from(is_linked(i, j) || is_linked(j, i));
        let a = Matrix::new(order, |i, j| if j == partner(i) { 1.0 } else { link(i, j) });
        let (pivoting, _) = Pivoting::new(a.view(), true, true);
        let graph = pivoting.graph(a.view().pattern);
        let tree = Tree::new(&graph, &pivoting.eliminate(&graph, &minimum_degree(&graph).unwrap()), top).unwrap();
        let tiles = tree.fronts.iter().flat_map(|front| (0..front.width).map(|k| (front.first, k as usize / TILE)));
        let (tiles, places) = (Vec::from_iter(tiles), inverse(&tree.permutation));
        prop_assert!((0..order).all(|i| tiles[places[i] as usize] == tiles[places[partner(i)] as usize]));
    }
}

#[test]
fn exponents_round_to_the_nearest() {
    assert_eq!(
        [1.0, -1.41, 1.42, 0.7, 0.0, f64::NAN].map(exponent),
        [Some(0), Some(0), Some(1), Some(-1), None, None]
    );
}

/// Five pressures in a row, with a velocity before each. Only the first velocity touches a single pressure.
#[test]
fn a_closed_part_keeps_one_pressure_back() {
    let slope = |pressure: usize, face: usize| f64::from(face == pressure) - f64::from(face == pressure + 1);
    let a = Matrix::new(10, |i, j| match (i.checked_sub(5), j.checked_sub(5)) {
        (None, None) => f64::from(i == j),
        (Some(pressure), None) => slope(pressure, j),
        (None, Some(pressure)) => slope(pressure, i),
        _ => 0.0,
    });
    let (pivoting, _) = Pivoting::new(a.view(), true, false);
    let arranged = |pivoting: &Pivoting| {
        let mut order = [5, 6, 7, 8, 9, 4, 3, 2, 1, 0];
        pivoting.constraints.as_ref().unwrap().arrange(&pivoting.graph(a.view().pattern), &mut order);
        order
    };
    assert_eq!(arranged(&pivoting), [4, 8, 3, 7, 2, 6, 1, 5, 0, 9]);
    assert_eq!(arranged(&Pivoting::for_other_sizes(a.view(), true, false).0), [4, 9, 3, 8, 2, 7, 1, 6, 0, 5]);
}

#[test]
fn failed_pivots_move_behind_their_largest_entries() {
    let mut pivoting = Pivoting::diagonal(7, false);
    let failure = |row, column, largest| FailedPivot { row, column, largest, multiplier: 1e8 };
    // The last has only suffered from the first.
    let failures = [failure(0, 0, 3), failure(1, 2, 5), failure(3, 3, 6)];
    assert_eq!(pivoting.delay(&[0, 1, 2, 3, 4, 5, 6], &failures), [3, 0, 4, 5, 1, 2, 6]);
    assert_eq!(pivoting.partners[..4], [3, NONE, NONE, 0]);
}
