use rayon::prelude::*;

use super::{DEPENDENT, Tentative};

/// Aggregates whose bases are held at a time.
const RUN: usize = 1 << 14;

pub(super) fn fit(tentative: &Tentative, modes: &[f64], [values, coarse]: [&mut [f64]; 2]) {
    let &Tentative { ref pattern, ref members, block, modes: k } = tentative;
    let rows = |aggregate: usize| {
        let nodes = &members.indices.host()[members.host_range(aggregate)];
        nodes.iter().flat_map(move |&node| node as usize * block..(node as usize + 1) * block)
    };
    let factor = |aggregate: usize| {
        let columns = modes.chunks(pattern.shape.0).flat_map(|mode| rows(aggregate).map(|row| mode[row]));
        let mut basis: Vec<f64> = columns.collect();
        (gram_schmidt(&mut basis, k), basis)
    };
    for first in (0..members.shape.0).step_by(RUN) {
        let factors: Vec<_> = (first..members.shape.0.min(first + RUN)).into_par_iter().map(factor).collect();
        for (aggregate, (triangle, basis)) in (first..).zip(factors) {
            for (mode, column) in basis.chunks(basis.len() / k).enumerate() {
                rows(aggregate)
                    .zip(column)
                    .for_each(|(row, &value)| values[pattern.host_range(row).start + mode] = value);
                coarse[mode * pattern.shape.1 + aggregate * k..][..k]
                    .copy_from_slice(&triangle[mode * k..][..k]);
            }
        }
    }
}

/// Makes `k` columns orthonormal or zero, and returns the columns of the triangular factor.
fn gram_schmidt(columns: &mut [f64], k: usize) -> Vec<f64> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (len, mut triangle) = (columns.len() / k, vec![0.0; k * k]);
    for mode in 0..k {
        let (earlier, column) = columns[..(mode + 1) * len].split_at_mut(mode * len);
        let before = dot(column, column).sqrt();
        for (other, along) in earlier.chunks(len).zip(&mut triangle[mode * k..]) {
            *along = dot(column, other);
            column.iter_mut().zip(other).for_each(|(value, other)| *value -= *along * other);
        }
        let norm = Some(dot(column, column).sqrt()).filter(|&norm| norm > DEPENDENT * before);
        column.iter_mut().for_each(|value| *value = norm.map_or(0.0, |norm| *value / norm));
        triangle[mode * k + mode] = norm.unwrap_or(0.0);
    }
    triangle
}
