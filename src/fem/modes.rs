//! The local solves of additive Schwarz, by fast diagonalisation (Lynch, Rice and Thomas, 1964).
//!
//! A subdomain is the nodes of one element, so it needs no other index map than the operator's. Its matrix is taken to
//! be `cx K⊗M⊗M + cy M⊗K⊗M + cz M⊗M⊗K + cm M⊗M⊗M`, where the four moduli are the element's mean weights. The
//! eigenvectors of `K v = λ M v`, the modes, diagonalise that in every element. It is then scaled to have the true
//! diagonal, which takes in shear, jumps, unequal neighbours and the boundary.

use std::f64::consts::FRAC_1_SQRT_2;

use super::assemble;
use super::basis::Rule;
use super::samples::Terms;
use super::tensor::Matrix;
use crate::backend::{Buffer, threads};
use crate::error::{Error, Result};
use crate::real::Real;
use crate::vector::Vector;

/// The share of a neighbour's stiffness that holds the nodes of a face. All of it, as in a submatrix of the operator,
/// damps too little of what crosses the face, and none leaves the subdomain singular.
const NEIGHBOUR: f64 = 0.5;

pub(super) struct Modes<T: Real> {
    /// A row for each mode, the even ones first, and then its transpose. They include `M^(1/2)`, and at both ends the
    /// root of the weight 1/2 for the two elements that meet there.
    pub(super) vectors: [Matrix<T>; 2],
    pub(super) eigenvalues: Vec<T>,
    /// That of `M⁻¹ K` between equal neighbours.
    pub(super) diagonal: Vec<T>,
    /// `cx` of each element, and then `cy`, `cz` and `cm`. A negative `cm` counts as 0, which keeps the solves
    /// definite.
    pub(super) moduli: Buffer<T>,
}

impl<T: Real> Modes<T> {
    /// With the operator's diagonal, which is found in the same pass.
    pub(super) fn new(terms: &Terms) -> Result<(Self, Vector<T>)> {
        let (space, elements) = (&terms.space, terms.space.elements());
        let (mean, mut means) =
            (Matrix::from_fn(1, terms.rule.len(), |_, _| 0.5), space.scratch(4 * elements)?);
        let diagonal = assemble::diagonal(terms, &mut |weights| {
            let cubes =
                [(weights.metrics, 0), (weights.metrics, 3), (weights.metrics, 5), (weights.masses, 0)];
            cubes.into_iter().enumerate().try_for_each(|(modulus, (cubes, index))| {
                let first = modulus * elements + weights.run.start;
                cubes.map_or(Ok(()), |cubes| cubes.apply([&mean; 3], index, &mut means.buffer, first, false))
            })
        })?;
        let modes = Line::new(&space.node_rule()).and_then(|line| {
            let mut moduli = Vector::zeros(means.handle(), means.len())?;
            moduli.copy_from(&means)?;
            let cast = |values: Vec<f64>| values.into_iter().map(T::of).collect();
            Ok(Self {
                vectors: [line.vectors.cast(), line.vectors.transposed().cast()],
                eigenvalues: cast(line.eigenvalues),
                diagonal: cast(line.diagonal),
                moduli: moduli.buffer,
            })
        });
        Ok((space.handle().agree(modes)?, diagonal))
    }
}

/// The eigenproblem along one axis.
struct Line {
    vectors: Matrix<f64>,
    eigenvalues: Vec<f64>,
    diagonal: Vec<f64>,
}

impl Line {
    fn new(rule: &Rule) -> Result<Self> {
        let (len, slopes) = (rule.len(), rule.derivatives(rule));
        let (is_end, mirror) = (|i: usize| i == 0 || i == len - 1, |i: usize| len - 1 - i);
        let own = |i: usize, j: usize| {
            (0..len).map(|q| rule.weights[q] * slopes[(q, i)] * slopes[(q, j)]).sum::<f64>()
        };
        let mass = |i: usize| rule.weights[i] * if is_end(i) { 2.0 } else { 1.0 };
        let scaled = |i: usize, j: usize| {
            own(i, j) * if i == j && is_end(i) { 1.0 + NEIGHBOUR } else { 1.0 } / (mass(i) * mass(j)).sqrt()
        };
        // An even or odd unit vector has this entry at a node of its pair.
        let share = |i: usize| if i == mirror(i) { 1.0 } else { FRAC_1_SQRT_2 };
        let (mut eigenvalues, mut vectors) = (Vec::new(), Vec::new());
        threads::prepare_for_products()?;
        for (sign, order) in [(1.0, len.div_ceil(2)), (-1.0, len / 2)] {
            let folded = |i: usize, j: usize| {
                (scaled(i, j) + sign * scaled(i, mirror(j))) / (2.0 * share(i) * share(j))
            };
            let pairs = cudirect_faer::symmetric_eigenpairs(order, &folded);
            for (eigenvalue, half) in pairs.ok_or(Error::Overflow { what: "an element's eigenproblem" })? {
                let entry = |i: usize| half.get(i.min(mirror(i))).map_or(0.0, |entry| entry * share(i));
                let weight = |i: usize| if is_end(i) { FRAC_1_SQRT_2 } else { 1.0 };
                vectors
                    .extend((0..len).map(|i| entry(i) * weight(i) * if i > mirror(i) { sign } else { 1.0 }));
                eigenvalues.push(eigenvalue);
            }
        }
        Ok(Self {
            vectors: Matrix::from_fn(len, len, |mode, i| vectors[mode * len + i]),
            eigenvalues,
            diagonal: (0..len).map(|i| own(i, i) / rule.weights[i]).collect(),
        })
    }
}
