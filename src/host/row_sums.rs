//! Tells a component that a weak term holds in place from a floating one whose entries were rounded.
//!
//! Both have rows that nearly sum to zero. Rounding errors either cancel over the rows or, where the same few numbers
//! repeat, stay within what the digits of those numbers allow.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::components::Groups;
use super::{HostMatrix, row};
use crate::real::Real;

/// How far a row is from summing to zero, as a share of its magnitudes.
pub(crate) fn share<T: Real>(a: &HostMatrix<T>, i: u32) -> f64 {
    let magnitudes: f64 = row(a, i as usize).map(|(_, value)| value.widen().abs()).sum();
    if magnitudes > 0.0 { sum(a, i).abs() / magnitudes } else { 0.0 }
}

/// Judges the components of one matrix.
pub(crate) struct Judge<'a, T> {
    a: &'a HostMatrix<T>,
    components: &'a Groups,
    /// The `links` of the rows in components that sum to zero throughout, found on first need.
    exact_links: OnceCell<HashSet<u64>>,
}

impl<'a, T: Real> Judge<'a, T> {
    pub(crate) fn new(a: &'a HostMatrix<T>, components: &'a Groups) -> Self {
        Self { a, components, exact_links: OnceCell::new() }
    }

    /// Whether the sums of these rows are more than rounding, in assembly or in a file, can explain.
    pub(crate) fn is_held(&self, rows: &[u32]) -> bool {
        // Rows that sum to zero hold nothing, but their entries would widen the allowance.
        let leaking: Vec<u32> = rows.iter().copied().filter(|&i| self.leaks(i)).collect();
        let sums = || leaking.iter().map(|&i| sum(self.a, i));
        let net = sums().sum::<f64>().abs();
        // Rounding treats rows with the same links alike, so it cannot have spared those of another component.
        let has_exact_twin = |&i: &u32| self.exact_links().contains(&self.links(i));
        net > 0.5 * sums().map(f64::abs).sum::<f64>()
            && (net > allowance(self.a, &leaking) || leaking.iter().all(has_exact_twin))
    }

    fn leaks(&self, i: u32) -> bool {
        share(self.a, i) > f64::max(16.0 * T::EPSILON, 1e-13)
    }

    fn exact_links(&self) -> &HashSet<u64> {
        let exact = self.components.iter().filter(|rows| !rows.iter().any(|&i| self.leaks(i)));
        self.exact_links.get_or_init(|| exact.flatten().map(|&i| self.links(i)).collect())
    }

    /// A hash of a row's values off the diagonal, in any order.
    fn links(&self, i: u32) -> u64 {
        let hash =
            |value: T| BuildHasherDefault::<DefaultHasher>::default().hash_one(value.widen().to_bits());
        let links = row(self.a, i as usize).filter(|&(j, value)| j != i as usize && value != T::zero());
        links.fold(0, |sum: u64, (_, value)| sum.wrapping_add(hash(value)))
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
    // A link such as -1 beside 4.000001 is exact, and so are short integers: no program writes fewer than six digits.
    let is_exact =
        |entry: &Entry| !entry.on_diagonal && entry.digits() + 3 <= digits || digits < 6 && finest >= 0;
    let is_single = |entry: &Entry| (f64::from(entry.value as f32) - entry.value).abs() <= rounding(entry);
    // Assembly in f32 leaves a few of its roundings, unless the links were exact.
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
