//! Puts the matrix into the panels.

use super::arrays::{FRONT_HEADER, Fronts};
use super::indices::{Indices, Numbering};
use crate::backend::cuda::{Call, Grid, kernels};
use crate::csr::describe;
use crate::direct::rows::{self, ROWS_HEADER};
use crate::direct::scaling::Scaled;
use crate::error::Result;
use crate::scalar::Scalar;

kernels! {
    source!("scatter.cu", FRONT_HEADER, ROWS_HEADER), [scalar = T, stored = F];
    fn scatter(
        fronts: &Fronts<F>, n: usize, team: u32, offsets: &In<u32>, indices: &In<u32>, values: &In<T>,
        equations: &Numbering<T>, unknowns: &Numbering<T>, diagonal: f64, front_of: &In<u32>,
    );
}

/// Enqueues copying the scaled matrix into the cleared panels.
///
/// # Safety
/// All arrays were made for a plan for the pattern of this matrix.
pub(super) unsafe fn enqueue<T: Scalar, F: Scalar>(
    call: &Call,
    fronts: &Fronts<F>,
    s: Scaled<T>,
    plan: &Indices,
) -> Result<()> {
    let (n, (_, (offsets, indices, values))) = (s.a.shape().0, describe(call, s.a));
    let ([equations, unknowns], front_of) =
        (plan.numberings(call, Some(s.scaling), false), call.read(&plan.front_of_column));
    let team = rows::team(&s.a.pattern, 1);
    // SAFETY: the caller vouches for the arrays.
    unsafe {
        kernel::scatter(
            call,
            Grid::Threads(n * team as usize),
            fronts,
            n,
            team,
            &offsets,
            &indices,
            &values,
            &equations,
            &unknowns,
            s.diagonal,
            &front_of,
        )
    }
}
