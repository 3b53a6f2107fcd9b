//! The step lengths of a degree-2 Chebyshev smoother, from the stencil's symbol.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use super::stencil::{CENTRE, offset};
use super::weights::{CLASSES, Weights, distance};
use crate::error::{Error, Result};

/// Frequencies sampled along each axis.
const SAMPLES: isize = 16;

/// For each of the two steps `x += length * (b - A x)`, the length in each class.
pub(super) fn step_lengths(weights: &Weights) -> Result<[[f64; CLASSES]; 2]> {
    if weights.classes.iter().any(|class| class[CENTRE] <= 0.0) {
        return Err(Error::NotPositiveDefinite { what: "the stencil", row: None });
    }
    let (least_rough, largest) = symbol_range(weights);
    // Scaled by these, the operator has no eigenvalue above 1.
    let bounds = weights.classes.map(|class| largest + distance(&class, &weights.classes[0]));
    let low = (least_rough / largest).clamp(0.1, 0.9);
    let roots = [FRAC_1_SQRT_2, -FRAC_1_SQRT_2].map(|root| (1.0 + low + (1.0 - low) * root) / 2.0);
    Ok(roots.map(|root| bounds.map(|bound| (root * bound).recip())))
}

/// The symbol's least value over the waves that the coarse grid cannot hold, and its largest.
fn symbol_range(weights: &Weights) -> (f64, f64) {
    let cosines: [f64; SAMPLES as usize] =
        std::array::from_fn(|i| (2.0 * PI * i as f64 / SAMPLES as f64).cos());
    let waves = |axis: usize| if weights.size[axis] == 1 { 0..1 } else { -SAMPLES / 2..SAMPLES / 2 };
    let offsets: [_; CENTRE] = std::array::from_fn(offset);
    let (mut least_rough, mut largest) = (f64::INFINITY, 0.0_f64);
    for [x, y, z] in waves(0).flat_map(|x| waves(1).flat_map(move |y| waves(2).map(move |z| [x, y, z]))) {
        let phases = offsets.iter().map(|[dx, dy, dz]| (x * dx + y * dy + z * dz).rem_euclid(SAMPLES));
        let pairs: f64 =
            phases.zip(weights.classes[0]).map(|(phase, weight)| weight * cosines[phase as usize]).sum();
        let symbol = weights.classes[0][CENTRE] + 2.0 * pairs;
        largest = largest.max(symbol);
        if [x, y, z].iter().any(|wave| wave.abs() >= SAMPLES / 4) {
            least_rough = least_rough.min(symbol);
        }
    }
    (least_rough, largest)
}
