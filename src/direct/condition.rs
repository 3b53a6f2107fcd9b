//! Estimates the condition number from the factors, and refuses what is singular in effect.

use super::engine::Engine;
use super::rows::{self, ROWS_HEADER};
use super::scaling::Scaled;
use super::tally::{Scratch, Tally};
use crate::backend::cuda::{Grid, kernels};
use crate::backend::{Target, cpu};
use crate::csr::describe;
use crate::error::Result;
use crate::real::max_or_nan;
use crate::scalar::Scalar;
use crate::vector::{Map, Vector};

kernels! {
    source!("condition.cu", ROWS_HEADER), [scalar = T];
    fn scaled_product(
        n: usize, team: u32, offsets: &In<u32>, indices: &In<u32>, values: &In<T>, rows: &In<T>, columns: &In<T>,
        x: &In<T>, y: &Out<T>,
    );
}

/// Why factors are of no use.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rejection {
    /// As `Pivots::Bad`.
    Pivot(Option<usize>),
    /// A solve was not finite.
    Overflow,
    /// They have found a vector that the matrix maps to nearly zero, which proves it singular.
    NullVector,
    /// Their solves are wrong, though the matrix shows no such vector.
    Inexact,
}

impl Rejection {
    /// For a vector `v` that factors of this precision cannot recover, given `‖S v‖ / (‖S‖ ‖v‖)`.
    pub(super) fn of_vector(image: f64, epsilon: f64) -> Self {
        if image <= epsilon.powf(0.7) { Self::NullVector } else { Self::Inexact }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Estimate {
    /// Lower bounds on the 1-norm and the ∞-norm of the inverse.
    pub(super) inverse_norms: [f64; 2],
    /// The relative error of a solve whose answer is the direction that the inverse stretches most.
    pub(super) lost: f64,
    pub(super) rejection: Option<Rejection>,
}

/// For the matrix `s`, which `engine` has factored.
pub(super) fn estimate<T: Scalar>(
    engine: &mut dyn Engine<T>,
    s: Scaled<T>,
    symmetric: bool,
    Scratch { vectors: [column, recovered], tally }: &mut Scratch<T>,
) -> Result<Estimate> {
    if column.is_empty() {
        return Ok(Estimate { inverse_norms: [1.0; 2], lost: 0.0, rejection: None });
    }
    let by_columns = inverse_norm(engine, false, [column, recovered], tally)?;
    let rejected = |why| Estimate { inverse_norms: [by_columns; 2], lost: 1.0, rejection: Some(why) };
    if !by_columns.is_finite() {
        return Ok(rejected(Rejection::Overflow));
    }

    // Rounding can give a singular matrix factors whose condition number is just below 1/ε. Hager's vector is then a
    // null vector, and solving with its product does not give it back.
    multiply(recovered, s, column)?;
    engine.solve(recovered, false)?;
    recovered.axpy(-T::one(), column)?;
    tally.note(0, recovered)?;
    tally.note(1, column)?;
    let [lost, size] = tally.read()?.map(|norms| norms.sum);
    if !(s.scaling.norm * by_columns * engine.epsilon() < 1.0 && lost < 0.5 * size) {
        multiply(recovered, s, column)?;
        return Ok(rejected(Rejection::of_vector(
            recovered.norm1()? / (s.scaling.norm * size),
            engine.epsilon(),
        )));
    }
    let by_rows =
        if symmetric { by_columns } else { inverse_norm(engine, true, [column, recovered], tally)? };
    let rejection = (!by_rows.is_finite()).then_some(Rejection::Overflow);
    Ok(Estimate { inverse_norms: [by_columns, by_rows], lost: lost / size, rejection })
}

/// Hager's search for the column of the inverse, or of its transpose, with the largest sum, which it leaves in
/// `column`. The gradient is a solve with the adjoint, whose conjugate is that of the transpose with conjugated signs.
/// It starts from a vector without structure, since all ones would miss a null vector such as (1, -1).
fn inverse_norm<T: Scalar>(
    engine: &mut dyn Engine<T>,
    transposed: bool,
    [column, gradient]: [&mut Vector<T>; 2],
    tally: &mut Tally,
) -> Result<f64> {
    const MOST_ROUNDS: usize = 5;
    // A round's slots: what its right-hand side was made of, its column, and its gradient.
    let mut enqueue = |tally: &mut Tally, first: usize, steepest: Option<usize>| {
        match steepest {
            None => column.map(Map::Probe).and_then(|()| tally.note(first, column)),
            Some(_) => tally.note_with_signs(first, gradient, (column, steepest)),
        }?;
        engine.solve(column, transposed)?;
        tally.note_with_signs(first + 1, column, (gradient, None))?;
        engine.solve(gradient, !transposed)?;
        tally.note(first + 2, gradient)
    };
    // The first round never ends the search, and so needs no wait.
    enqueue(tally, 0, None)?;
    let (mut largest, mut round) = (0.0, 1);
    loop {
        enqueue(tally, 3, Some(if round == 1 { 2 } else { 5 }))?;
        let [start, first_column, first_gradient, signs, column, gradient] = tally.read()?;
        if !first_gradient.largest.is_finite() {
            return Ok(first_gradient.largest);
        }
        largest =
            [first_column.sum / start.sum, column.sum / signs.kept].into_iter().fold(largest, max_or_nan);
        // Some column has at least this sum.
        let best = max_or_nan(largest, gradient.largest);
        round += 1;
        if !best.is_finite() || round == MOST_ROUNDS || gradient.largest <= 1.5 * largest {
            return Ok(best);
        }
    }
}

/// `y = S x`, summed in twice the precision of f64.
pub(super) fn multiply<T: Scalar>(y: &mut Vector<T>, s: Scaled<T>, x: &Vector<T>) -> Result<()> {
    let (n, inputs) = (y.len(), [&s.scaling.rows.buffer, &s.scaling.columns.buffer, &x.buffer]);
    match x.handle().enter()? {
        Target::Cpu(_) => {
            let [rows, columns, x] = inputs.map(|input| input.host());
            cpu::map(y.buffer.host_mut(), 16, |i, _| {
                let pair = |(j, value): (usize, T)| {
                    (value.widen() * rows[i].real_part() * columns[j].real_part(), x[j].widen())
                };
                T::of(cpu::sum_of_products(T::Wide::default(), s.a.host_row(i).map(pair)))
            });
        }
        Target::Cuda(call) => {
            let (team, (_, (offsets, indices, values))) = (rows::team(&s.a.pattern, 4), describe(&call, s.a));
            let ([rows, columns, x], y) = (inputs.map(|input| call.read(input)), call.write(&mut y.buffer));
            // SAFETY: the matrix is valid, and every vector has its order.
            unsafe {
                kernel::scaled_product(
                    &call,
                    Grid::Threads(n * team as usize),
                    n,
                    team,
                    &offsets,
                    &indices,
                    &values,
                    &rows,
                    &columns,
                    &x,
                    &y,
                )
            }?;
        }
    }
    Ok(())
}
