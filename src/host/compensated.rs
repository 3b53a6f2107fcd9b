//! Sums of products with twice the precision of f64.

/// `start + Σ a * b`, rounded once. Each step's rounding errors are found exactly and summed apart.
#[inline]
pub(crate) fn sum_of_products(start: f64, pairs: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (mut sum, mut errors) = (start, 0.0);
    for (a, b) in pairs {
        let product = a * b;
        let next = sum + product;
        let taken = next - sum;
        errors += a.mul_add(b, -product) + ((sum - (next - taken)) + (product - taken));
        sum = next;
    }
    sum + errors
}
