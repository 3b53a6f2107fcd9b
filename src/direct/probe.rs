//! Measures how well factors `M` solve with the matrix `S`, by iterating the error of refinement, `e ← e - M⁻¹ S e`.

use super::condition::{Rejection, multiply};
use super::engine::Engine;
use super::scaling::Scaled;
use super::tally::Scratch;
use crate::error::Result;
use crate::scalar::Scalar;
use crate::vector::Map;

/// The error must shrink at this rate, but may at any time be so many times larger than that allows.
const SLOWEST_RATE: f64 = 0.6;
const ALLOWANCE: f64 = 8.0;

#[derive(Clone, Copy)]
pub(super) struct Probe {
    /// `‖b - S x‖ / (‖S‖ ‖x‖)` of one solve, whose exact answer is pseudo-random.
    pub(super) backward_error: f64,
    /// The relative error of that answer.
    pub(super) error: f64,
    /// `None` if the iteration converges from this start, and so almost surely from any. Then no matrix between `M` and `S`
    /// is singular, and their inertias agree.
    pub(super) rejection: Option<Rejection>,
    /// Whether it has reached a vector that `S` maps to zero to within one rounding, however poor the factors are.
    pub(super) proves_singular: bool,
}

pub(super) fn run<T: Scalar>(
    engine: &mut dyn Engine<T>,
    s: Scaled<T>,
    Scratch { vectors: [error, product], tally }: &mut Scratch<T>,
) -> Result<Probe> {
    error.map(Map::Probe)?;
    multiply(product, s, error)?;
    let (epsilon, order) = (engine.epsilon(), error.len());
    // The sizes of the next error, and of its product with the matrix.
    let mut step = || {
        engine.solve(product, false)?;
        error.axpy(-T::one(), product)?;
        multiply(product, s, error)?;
        tally.largest_of(error, product)
    };
    let [first, first_product] = step()?;
    let backward_error = first_product / (s.scaling.norm * (1.0 + first));
    // An eigenvector that does not shrink would keep its share of the start, which is this small once in a million.
    let (small, mut size, mut allowed) = (1e-6 / order as f64, first, ALLOWANCE);
    let mut image = f64::INFINITY;
    while size > small && size < allowed {
        let [next, product] = step()?;
        (size, allowed) = (next, SLOWEST_RATE * allowed.min(ALLOWANCE * size));
        image = image.min(product / (s.scaling.norm * size));
    }
    if first >= ALLOWANCE {
        // Tiny pivots stretch a null vector, which is then all that is left of the start.
        let [size, product] = step()?;
        image = product / (s.scaling.norm * size);
    }
    let rejection = if size <= small { None } else { Some(Rejection::of_vector(image, epsilon)) };
    Ok(Probe {
        backward_error,
        error: first,
        rejection,
        proves_singular: rejection.is_some() && image <= epsilon / 2.0,
    })
}
