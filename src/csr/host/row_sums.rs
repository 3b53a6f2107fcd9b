//! Tells a nearly singular component, as with a small shift or Robin term, from a singular one with rounded entries.
//!
//! Both have rows that nearly sum to zero. Rounding errors either cancel over the rows or, where the same few numbers
//! repeat, stay within what the digits of those numbers allow.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use cudirect_analysis::Groups;

use super::{HostMatrix, row};
use crate::real::Real;

/// How far a row is from summing to zero, as a share of its magnitudes.
pub(crate) fn relative_sum<T: Real>(a: &HostMatrix<T>, i: u32) -> f64 {
    let magnitudes: f64 = row(a, i as usize).map(|(_, value)| value.widen().abs()).sum();
    if magnitudes > 0.0 { sum(a, i).abs() / magnitudes } else { 0.0 }
}

/// Judges the components of one matrix.
pub(crate) struct Judge<'a, T> {
    a: &'a HostMatrix<T>,
    components: &'a Groups,
    /// The `off_diagonal_hash` of the rows in components that sum to zero throughout, found on first need.
    exact_hashes: OnceCell<HashSet<u64>>,
}

impl<'a, T: Real> Judge<'a, T> {
    pub(crate) fn new(a: &'a HostMatrix<T>, components: &'a Groups) -> Self {
        Self { a, components, exact_hashes: OnceCell::new() }
    }

    /// Whether the sums of these rows are more than rounding, in assembly or in a file, can explain.
    pub(crate) fn is_nonsingular(&self, rows: &[u32]) -> bool {
        // Rows that sum to zero add nothing to the sum, but their entries would widen the allowance.
        let leaking: Vec<u32> = rows.iter().copied().filter(|&i| self.has_nonzero_sum(i)).collect();
        let sums = || leaking.iter().map(|&i| sum(self.a, i));
        let net = sums().sum::<f64>().abs();
        // If a row with the same off-diagonal values sums to zero in another component, this row's sum is not from
        // rounding.
        let has_exact_twin = |&i: &u32| self.exact_hashes().contains(&self.off_diagonal_hash(i));
        net > 0.5 * sums().map(f64::abs).sum::<f64>()
            && (net > allowance(self.a, &leaking) || leaking.iter().all(has_exact_twin))
    }

    fn has_nonzero_sum(&self, i: u32) -> bool {
        relative_sum(self.a, i) > f64::max(16.0 * T::EPSILON, 1e-13)
    }

    fn exact_hashes(&self) -> &HashSet<u64> {
        let exact = self.components.iter().filter(|rows| !rows.iter().any(|&i| self.has_nonzero_sum(i)));
        self.exact_hashes.get_or_init(|| exact.flatten().map(|&i| self.off_diagonal_hash(i)).collect())
    }

    /// A hash of a row's values off the diagonal, in any order.
    fn off_diagonal_hash(&self, i: u32) -> u64 {
        let hash =
            |value: T| BuildHasherDefault::<DefaultHasher>::default().hash_one(value.widen().to_bits());
        let others = row(self.a, i as usize).filter(|&(j, value)| j != i as usize && value != T::zero());
        others.fold(0, |sum: u64, (_, value)| sum.wrapping_add(hash(value)))
    }
}

fn sum<T: Real>(a: &HostMatrix<T>, i: u32) -> f64 {
    row(a, i as usize).map(|(_, value)| value.widen()).sum()
}

/// A number that stands `count` times in a component, with the powers of ten of its first and last digit.
struct Entry {
    value: f64,
    count: f64,
    on_diagonal: bool,
    first: i32,
    last: i32,
}

impl Entry {
    fn new<T: Real>((on_diagonal, value): (bool, T), count: usize) -> Self {
        // These are the fewest digits that give the number back.
        let text = format!("{:e}", value.abs());
        let (digits, power) = text.split_once('e').expect("the format has an exponent");
        let first: i32 = power.parse().expect("the exponent is a number");
        let last = first + 1 - digits.bytes().filter(u8::is_ascii_digit).count() as i32;
        Self { value: value.widen(), count: count as f64, on_diagonal, first, last }
    }

    fn digits(&self) -> i32 {
        self.first - self.last + 1
    }
}

/// The most by which writing the entries of these rows to a file can have changed their sum.
fn allowance<T: Real>(a: &HostMatrix<T>, rows: &[u32]) -> f64 {
    let in_row = |&i: &u32| row(a, i as usize).map(move |(j, value)| (j == i as usize, value));
    let mut all: Vec<(bool, T)> = rows.iter().flat_map(in_row).filter(|entry| entry.1 != T::zero()).collect();
    all.sort_unstable_by_key(|&(on_diagonal, value)| (on_diagonal, value.widen().to_bits()));
    let entries: Vec<Entry> =
        all.chunk_by(|a, b| a == b).map(|same| Entry::new(same[0], same.len())).collect();

    // A file has so many significant digits, or so many places after the point.
    let digits = entries.iter().map(Entry::digits).max().unwrap_or(0);
    let finest = entries.iter().map(|entry| entry.last).min().unwrap_or(0);
    let rounding = |entry: &Entry| 0.5 * 10_f64.powi(finest.max(entry.first + 1 - digits));
    // An off-diagonal entry such as -1 beside 4.000001 is exact, and so are short integers: no program writes fewer
    // than six digits.
    let is_exact =
        |entry: &Entry| !entry.on_diagonal && entry.digits() + 3 <= digits || digits < 6 && finest >= 0;
    let is_single = |entry: &Entry| (f64::from(entry.value as f32) - entry.value).abs() <= rounding(entry);
    // Assembly in f32 leaves a few of its roundings, unless the off-diagonal entries were exact.
    let was_single = digits > 7
        && entries.iter().all(is_single)
        && !entries.iter().all(|entry| entry.on_diagonal || is_exact(entry));
    let error = |entry: &Entry| match entry {
        _ if was_single => rounding(entry).max(4.0 * f64::from(f32::EPSILON) * entry.value.abs()),
        _ if is_exact(entry) => 0.0,
        _ => rounding(entry),
    };
    // Equal numbers share their error, and the others' errors are independent. An even spread up to e has the standard
    // deviation e / √3, and this allows five of those.
    let errors = || entries.iter().map(|entry| entry.count * error(entry));
    errors().sum::<f64>().min(5.0 / 3_f64.sqrt() * errors().fold(0.0, f64::hypot))
}
