//! Finds the elements near a point by a tree of boxes, and the point's place in one by Newton's method.

use std::array::from_fn;

use rayon::prelude::*;

use super::{Mesh, Placer};
use crate::fem::basis::Rule;
use crate::fem::hexahedron::{adjugate, dot, minus};
use crate::fem::tensor::{Product, place};

/// The least and the largest coordinates.
type Bounds = [[f64; 3]; 2];

/// A hierarchy of bounding boxes, for finding the elements near a point or a segment. The tree lies in a list: the
/// middle entry of a range has the bounds of all of it, and its halves are the subtrees.
pub(in crate::fem) struct Locator<'a> {
    mesh: &'a Mesh,
    degree: usize,
    entries: Vec<Entry>,
}

struct Entry {
    element: usize,
    own: Bounds,
    subtree: Bounds,
}

/// A point as an element sees it.
#[derive(Clone, Copy)]
pub(in crate::fem) struct Found {
    pub(in crate::fem) element: usize,
    /// In the reference cube, or a little outside.
    pub(in crate::fem) at: [f64; 3],
    /// The columns of the Jacobian there.
    pub(in crate::fem) jacobian: [[f64; 3]; 3],
}

impl Found {
    /// How far it lies outside the reference cube. Inside, this is negative.
    pub(in crate::fem) fn excess(&self) -> f64 {
        self.at.into_iter().map(f64::abs).fold(0.0, f64::max) - 1.0
    }
}

impl<'a> Locator<'a> {
    /// Over these elements of the whole mesh, with shapes of this `degree`.
    pub(in crate::fem) fn new(mesh: &'a Mesh, degree: usize, elements: &[usize]) -> Self {
        // A curved element bulges between its nodes.
        let margin = if degree == 1 { 0.02 } else { 0.25 };
        let entry = |placer: &mut Placer, &element: &usize| {
            let [low, high] = union(placer.place(element).iter().map(|&node| [node; 2]));
            let own = [(low, -margin), (high, margin)]
                .map(|(end, by)| from_fn(|i| end[i] + by * (high[i] - low[i])));
            Entry { element, own, subtree: own }
        };
        let mut entries: Vec<_> = elements.par_iter().map_with(Placer::new(mesh, degree), entry).collect();
        arrange(&mut entries);
        Self { mesh, degree, entries }
    }

    /// For one thread.
    pub(in crate::fem) fn search(&self) -> Search<'_> {
        let (placer, rule) = (Placer::new(self.mesh, self.degree), Rule::lobatto(self.degree + 1));
        Search {
            entries: &self.entries,
            placer,
            rule,
            coordinates: Default::default(),
            product: Product::default(),
        }
    }
}

fn union(all: impl Iterator<Item = Bounds>) -> Bounds {
    all.fold([[f64::INFINITY; 3], [f64::NEG_INFINITY; 3]], |[low, high], [other_low, other_high]| {
        [from_fn(|i| low[i].min(other_low[i])), from_fn(|i| high[i].max(other_high[i]))]
    })
}

/// Splits at the median along the axis on which the boxes are spread widest.
fn arrange(entries: &mut [Entry]) {
    if entries.len() < 2 {
        return;
    }
    let subtree = union(entries.iter().map(|entry| entry.own));
    let [low, high] = union(entries.iter().map(|entry| [entry.own[0]; 2]));
    let axis = (0..3).fold(0, |best, i| if high[i] - low[i] > high[best] - low[best] { i } else { best });
    let (before, middle, after) =
        entries.select_nth_unstable_by(entries.len() / 2, |a, b| a.own[0][axis].total_cmp(&b.own[0][axis]));
    middle.subtree = subtree;
    arrange(before);
    arrange(after);
}

pub(in crate::fem) struct Search<'a> {
    entries: &'a [Entry],
    placer: Placer<'a>,
    rule: Rule,
    /// Of the element's nodes, from the point.
    coordinates: [Vec<f64>; 3],
    product: Product<f64>,
}

impl Search<'_> {
    /// The elements that may reach into the box round two points, ascending.
    pub(in crate::fem) fn near(&self, points: [[f64; 3]; 2]) -> Vec<usize> {
        let [least, most] = union(points.into_iter().map(|point| [point; 2]));
        let meets = |[low, high]: Bounds| (0..3).all(|i| low[i] <= most[i] && least[i] <= high[i]);
        let (mut subtrees, mut elements) = (vec![self.entries], Vec::new());
        while let Some(entries) = subtrees.pop() {
            let middle = entries.len() / 2;
            let Some(entry) = entries.get(middle).filter(|entry| meets(entry.subtree)) else { continue };
            subtrees.extend([&entries[..middle], &entries[middle + 1..]]);
            elements.extend(meets(entry.own).then_some(entry.element));
        }
        elements.sort_unstable();
        elements
    }

    /// Of a point of the reference cube.
    pub(super) fn position(&mut self, element: usize, at: [f64; 3]) -> [f64; 3] {
        let (nodes, values) = (self.placer.place(element), at.map(|at| self.rule.values(&Rule::at(at))));
        from_fn(|i| {
            let offsets: Vec<_> = nodes.iter().map(|node| node[i] - nodes[0][i]).collect();
            nodes[0][i] + self.product.apply(values.each_ref(), &offsets)[0]
        })
    }

    /// Nothing, if the point is far outside.
    pub(in crate::fem) fn invert(&mut self, element: usize, point: [f64; 3]) -> Option<Found> {
        let nodes = self.placer.place(element);
        self.coordinates = from_fn(|i| nodes.iter().map(|node| node[i] - point[i]).collect());
        let distance = |node: &usize| dot(minus(nodes[*node], point), minus(nodes[*node], point));
        let nearest = (0..nodes.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        // From the centre, Newton's method can go astray in an element that is strongly bent or tapered.
        let second = place(self.rule.len(), nearest).map(|i| self.rule.points[i]);
        let first = self.newton(element, [0.0; 3]);
        first.filter(|found| found.excess() < 0.1).or_else(|| self.newton(element, second))
    }

    fn newton(&mut self, element: usize, mut at: [f64; 3]) -> Option<Found> {
        let mut is_close = false;
        for _ in 0..20 {
            let rules = at.map(Rule::at);
            let (values, slopes) = (
                rules.each_ref().map(|at| self.rule.values(at)),
                rules.each_ref().map(|at| self.rule.derivatives(at)),
            );
            let mut evaluate = |along: usize| -> [f64; 3] {
                let matrices = from_fn(|axis| if axis == along { &slopes[axis] } else { &values[axis] });
                from_fn(|i| self.product.apply(matrices, &self.coordinates[i])[0])
            };
            let (miss, jacobian) = (evaluate(3), from_fn(evaluate));
            let (rows, determinant) = adjugate(jacobian);
            let step = rows.map(|row| dot(row, miss) / determinant);
            // Far outside, the polynomial means nothing.
            let next = minus(at, step).map(|x| x.clamp(-1.25, 1.25));
            if is_close {
                return Some(Found { element, at: next, jacobian });
            }
            is_close = step.iter().all(|x| x.abs() < 1e-6);
            if !is_close && minus(next, at).iter().all(|x| x.abs() < 1e-7) {
                break;
            }
            at = next;
        }
        None
    }
}
