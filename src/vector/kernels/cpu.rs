use super::{Map, Reduction, Update, Window};
use crate::backend::{Buffer, cpu};
use crate::real::{Real, max_or_nan};

pub(super) fn update<T: Real>(y: &mut [T], Update { a, d, x, b }: Update<T>) {
    let add = |term: T, old: T| if b == T::zero() { term } else { term + b * old };
    match (d.map(Buffer::host), x.map(Buffer::host)) {
        (Some(d), Some(x)) => cpu::map(y, 1, |i, old| add(a * repeated(d, i) * x[i], old)),
        (Some(d), None) => cpu::map(y, 1, |i, old| add(a * repeated(d, i), old)),
        (None, Some(x)) => cpu::map(y, 1, |i, old| add(a * x[i], old)),
        (None, None) => cpu::map(y, 1, |_, old| add(a, old)),
    }
}

pub(super) fn map<T: Real>(y: &mut [T], map: Map, first: usize) {
    let golden = |i: u64| i.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let probe = |mixed: u64| T::of(golden(mixed ^ (mixed >> 29)) as i64 as f64 / i64::MAX as f64);
    cpu::map(y, 1, |i, old| match map {
        Map::Reciprocal => T::one() / old,
        Map::Root => old.sqrt(),
        Map::Probe => probe(golden((first + i) as u64 + 1)),
    });
}

pub(super) fn add_at<T: Real>(y: &mut [T], places: &[u32], x: &[T]) {
    places.iter().zip(x).for_each(|(&place, &value)| y[place as usize] += value);
}

pub(super) fn keep_larger<T: Real>(y: &mut [T], x: &[T]) {
    cpu::map(y, 1, |i, old| old.max(x[i].abs()));
}

pub(super) fn scale_rows<T: Real>(y: &mut [T], d: &[T]) {
    cpu::map(y, 1, |i, old| repeated(d, i) * old);
}

fn repeated<T: Real>(d: &[T], i: usize) -> T {
    if i < d.len() { d[i] } else { d[i % d.len()] }
}

pub(super) fn copy<T: Real, U: Real>(y: &mut [T], x: &[U], Window { to, from, len, order, scale }: Window) {
    let (y, x) = (&mut y[to..][..len], &x[from..]);
    match order.map(Buffer::host) {
        Some(order) => {
            cpu::map(y, 1, |i, _| T::of(x.get(order[i] as usize).map_or(0.0, |x| scale * x.widen())))
        }
        None => cpu::map(y, 1, |i, _| T::of(scale * x[i].widen())),
    }
}

pub(super) fn reduce<T: Real>(x: &[T], reduction: Reduction<T>) -> f64 {
    let (all, at, add) = (0..x.len(), |i: usize| x[i].widen(), |a: f64, b: f64| a + b);
    match reduction {
        Reduction::Sum => cpu::reduce(all, &at, add),
        Reduction::Magnitudes => cpu::reduce(all, &|i| at(i).abs(), add),
        Reduction::Squares(scale) => cpu::reduce(all, &|i| (scale * at(i)).powi(2), add),
        Reduction::Dot(y) => cpu::dot(x, y.host()),
        Reduction::Largest => cpu::reduce(all, &|i| at(i).abs(), max_or_nan),
        Reduction::LargestReciprocal => {
            cpu::reduce(all, &|i| if at(i) == 0.0 { 0.0 } else { at(i).abs().recip() }, max_or_nan)
        }
    }
}
