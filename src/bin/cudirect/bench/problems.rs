//! Assembled matrices that are hard for multigrid in different ways.

use cudirect::grid::{Stencil, StencilOperator};
use cudirect::{CsrMatrix, Handle, MultiVector, Result};
use rayon::prelude::*;

/// Poisson's ratio of the elastic cube.
const RATIO: f64 = 0.3;

/// Seven points, with these conductivities along the axes.
pub fn anisotropic(handle: &Handle, edge: usize, conductivities: [f64; 3]) -> Result<CsrMatrix> {
    let mut weights = [0.0; 27];
    for (step, conductivity) in [1, 3, 9].into_iter().zip(conductivities) {
        (weights[13 - step], weights[13 + step]) = (-conductivity, -conductivity);
        weights[13] += 2.0 * conductivity;
    }
    StencilOperator::new(handle, [edge; 3], Stencil::new(weights)?)?.to_csr()
}

/// Finite volumes with eight separate cubes that conduct a million times better than the rest.
pub fn jumping(handle: &Handle, edge: usize) -> Result<CsrMatrix> {
    let resistance =
        |cell: [usize; 3]| if cell.iter().all(|&i| i < edge && 5 * i / edge % 2 == 1) { 1e-6 } else { 1.0 };
    let weights = |cell: [usize; 3]| {
        let mut weights = [0.0; 27];
        for (axis, step) in [1, 3, 9].into_iter().enumerate() {
            for (k, place) in [(13 - step, cell[axis].wrapping_sub(1)), (13 + step, cell[axis] + 1)] {
                let mut other = cell;
                other[axis] = place;
                weights[k] = -2.0 / (resistance(cell) + resistance(other));
                weights[13] -= weights[k];
            }
        }
        weights
    };
    StencilOperator::from_fn(handle, [edge; 3], weights)?.to_csr()
}

/// Trilinear elements with three displacements at each of `edge³` nodes, and the six rigid-body modes.
/// A `clamped` cube has one more layer of elements, to a wall at x = -1.
pub fn elastic(handle: &Handle, edge: usize, clamped: bool) -> Result<(CsrMatrix, MultiVector)> {
    let (lambda, mu) = (RATIO / ((1.0 + RATIO) * (1.0 - 2.0 * RATIO)), 0.5 / (1.0 + RATIO));
    let place = |node: usize| [node % edge, node / edge % edge, node / (edge * edge)];
    // The integral of two hat functions along an axis, with either of them differentiated.
    let along = |axis: usize, [i, j]: [usize; 2], [left, right]: [bool; 2]| -> f64 {
        let first = if clamped && axis == 0 { 0 } else { 1 };
        // Element e lies between the nodes e - 1 and e.
        let shared = (i.max(j).max(first)..=(i.min(j) + 1).min(edge - 1)).map(|element| {
            let slope = |node: usize| if node == element { 1.0 } else { -1.0 };
            match (left, right) {
                (true, true) => slope(i) * slope(j),
                (true, false) => slope(i) / 2.0,
                (false, true) => slope(j) / 2.0,
                (false, false) => (if i == j { 2.0 } else { 1.0 }) / 6.0,
            }
        });
        shared.sum()
    };
    let row = |row: usize| {
        let (own, a) = (place(row / 3), row % 3);
        let near = |axis: usize| own[axis].saturating_sub(1)..edge.min(own[axis] + 2);
        let others = near(2).flat_map(|z| near(1).flat_map(move |y| near(0).map(move |x| [x, y, z])));
        let entries = others.flat_map(|other| {
            let slopes = move |p: usize, q: usize| -> f64 {
                (0..3).map(|axis| along(axis, [own[axis], other[axis]], [axis == p, axis == q])).product()
            };
            (0..3).map(move |b| {
                let shear = if a == b { (0..3).map(|axis| slopes(axis, axis)).sum() } else { 0.0 };
                let column = 3 * (other[0] + edge * (other[1] + edge * other[2])) + b;
                (column as u32, lambda * slopes(a, b) + mu * (slopes(b, a) + shear))
            })
        });
        entries.collect()
    };
    let order = 3 * edge.pow(3);
    let mode = |i: usize| {
        let (mode, at, axis) = (i / order, place(i % order / 3), i % 3);
        match mode.checked_sub(3) {
            None => f64::from(axis == mode),
            Some(turn) if axis == turn => at[(turn + 1) % 3] as f64,
            Some(turn) if axis == (turn + 1) % 3 => -(at[turn] as f64),
            Some(_) => 0.0,
        }
    };
    let modes: Vec<f64> = (0..6 * order).map(mode).collect();
    Ok((from_rows(handle, order, &row)?, MultiVector::from_slice(handle, (order, 6), order, &modes)?))
}

/// The same matrix with its rows and columns in one fixed, random order.
pub fn renumbered(a: &CsrMatrix) -> Result<CsrMatrix> {
    let (order, (offsets, columns, values)) = (a.shape().0, a.to_raw_parts()?);
    let mix = |bits: u64, _| (bits ^ (bits >> 31)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let (mut old, mut new): (Vec<usize>, _) = ((0..order).collect(), vec![0; order]);
    old.par_sort_unstable_by_key(|&row| (0..3).fold(row as u64, mix));
    (0..).zip(&old).for_each(|(place, &row)| new[row] = place);
    from_rows(a.handle(), order, &|row| {
        let mut entries: Vec<_> =
            (offsets[old[row]]..offsets[old[row] + 1]).map(|k| (new[columns[k]], values[k])).collect();
        entries.sort_unstable_by_key(|entry| entry.0);
        entries
    })
}

fn from_rows(
    handle: &Handle,
    order: usize,
    row: &(dyn Fn(usize) -> Vec<(u32, f64)> + Sync),
) -> Result<CsrMatrix> {
    let (mut offsets, mut entries) = (vec![0], (Vec::new(), Vec::new()));
    for row in (0..order).into_par_iter().map(row).collect::<Vec<_>>() {
        entries.extend(row);
        offsets.push(entries.0.len() as u32);
    }
    CsrMatrix::from_raw_parts(handle, (order, order), &offsets, &entries.0, &entries.1)
}
