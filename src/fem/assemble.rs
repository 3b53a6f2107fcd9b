//! Entries of the element matrices, by sum factorisation on the device.

use std::array::from_fn;
use std::ops::Range;

use super::cubes::Cubes;
use super::sampler::{METRIC, Outputs, Sampler};
use super::samples::Terms;
use super::tensor::Matrix;
use crate::backend::Buffer;
use crate::error::Result;
use crate::real::Real;
use crate::vector::Vector;

/// The weights of a form at the points of a run of elements.
pub(super) struct RunWeights<'a> {
    pub(super) run: Range<usize>,
    pub(super) metrics: Option<&'a Cubes>,
    pub(super) masses: Option<&'a Cubes>,
}

type Visit<'a> = &'a mut dyn FnMut(&RunWeights) -> Result<()>;

fn for_runs(terms: &Terms, visit: Visit) -> Result<()> {
    let (side, mut sampler) = (terms.rule.len(), Sampler::new(&terms.space, &terms.rule)?);
    let (stiffness, mass) = (terms.diffusion.is_some(), terms.reaction.is_some());
    let [mut metrics, mut masses] = Cubes::several(&terms.space);
    for run in sampler.runs() {
        let outputs = Outputs {
            metrics: stiffness.then(|| metrics.fit(&run, side, 6)).transpose()?,
            masses: mass.then(|| masses.fit(&run, side, 1)).transpose()?,
            ..terms.outputs()
        };
        sampler.run(&run, outputs)?;
        visit(&RunWeights { run, metrics: stiffness.then_some(&metrics), masses: mass.then_some(&masses) })?;
    }
    sampler.check_weights::<f64>()
}

/// Integrates products of two basis functions, whose nodes along each axis are one of some pairs.
struct Pairs {
    /// By whether the first and the second is differentiated: the products along an axis, with a row for each pair.
    products: [[Matrix<f64>; 2]; 2],
    /// If each node is paired with itself, the two mixed terms of two axes are the same.
    is_diagonal: bool,
}

impl Pairs {
    fn new(terms: &Terms, pairs: &[(usize, usize)]) -> Self {
        let (nodes, rule) = (terms.space.node_rule(), &terms.rule);
        let tables = [nodes.values(rule), nodes.derivatives(rule)];
        let products = |a: &Matrix<f64>, b: &Matrix<f64>| {
            Matrix::from_fn(pairs.len(), rule.len(), |pair, q| a[(q, pairs[pair].0)] * b[(q, pairs[pair].1)])
        };
        let products = tables.each_ref().map(|a| tables.each_ref().map(|b| products(a, b)));
        Self { products, is_diagonal: pairs.iter().all(|(i, j)| i == j) }
    }

    /// Writes a cube of integrals for each element, from the entry `first` of `out` on.
    fn integrate(&self, weights: &RunWeights, out: &mut Buffer<f64>, first: usize) -> Result<()> {
        let mut adds = false;
        let mut add = |cubes: &Cubes, index: usize, axes: [&Matrix<f64>; 3]| {
            cubes.apply(axes, index, out, first, std::mem::replace(&mut adds, true))
        };
        weights.masses.map_or(Ok(()), |masses| add(masses, 0, [&self.products[0][0]; 3]))?;
        let Some(metrics) = weights.metrics else { return Ok(()) };
        let axes = |a: usize, b: usize| {
            from_fn(|axis| &self.products[usize::from(axis == a)][usize::from(axis == b)])
        };
        for (entry, (a, b)) in METRIC.into_iter().enumerate() {
            let [x, y, z] = axes(a, b);
            if a != b && self.is_diagonal {
                add(metrics, entry, [&Matrix::from_fn(x.rows, x.columns, |row, q| 2.0 * x[(row, q)]), y, z])?;
                continue;
            }
            add(metrics, entry, [x, y, z])?;
            if a != b {
                add(metrics, entry, axes(b, a))?;
            }
        }
        Ok(())
    }
}

/// The diagonal of the operator. `also` sees the weights on the way.
pub(super) fn diagonal<T: Real>(terms: &Terms, also: Visit) -> Result<Vector<T>> {
    terms.space.summed("the diagonal", diagonal_sums(terms, also)?, 1.0)
}

fn diagonal_sums(terms: &Terms, also: Visit) -> Result<Vector> {
    let (_span, space) = (tracing::debug_span!("diagonal").entered(), &terms.space);
    let (side, restriction) = (space.degree() + 1, &space.0.restriction);
    let pairs = Pairs::new(terms, &Vec::from_iter((0..side).map(|node| (node, node))));
    let (mut sums, [mut at_nodes]) = (space.scratch(space.reach())?, Cubes::several(space));
    space.handle().agree(for_runs(terms, &mut |weights| {
        pairs.integrate(weights, at_nodes.fit(&weights.run, side, 1)?, 0)?;
        restriction.add(&weights.run, &mut sums.buffer, &at_nodes.values().buffer, false)?;
        also(weights)
    }))?;
    if let Some(robin) = &terms.robin {
        let robin = robin.lumped(space)?;
        sums.add_at(&robin.dofs, &robin.values)?;
    }
    Ok(sums)
}

/// Where an element's matrix of degree 1 has the entry of two corners: the bits of their numbers, interleaved.
pub(super) fn entry_place(row: usize, column: usize) -> usize {
    (0..3).map(|axis| ((row >> axis & 1) << 1 | column >> axis & 1) << (2 * axis)).sum()
}

/// Writes the 64 entries of each own element of degree 1, but for a Robin term, from the element `first` of `out` on.
pub(super) fn element_matrices(terms: &Terms, out: &mut Buffer<f64>, first: usize) -> Result<()> {
    let pairs = Pairs::new(terms, &[(0, 0), (0, 1), (1, 0), (1, 1)]);
    for_runs(terms, &mut |weights| pairs.integrate(weights, out, 64 * (first + weights.run.start)))
}
