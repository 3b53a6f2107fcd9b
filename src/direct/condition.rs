//! Estimates the condition number from the factors, and refuses what is singular in effect.

use super::engine::Engine;
use super::scaling::Scaled;
use crate::backend::cuda::{Grid, kernels};
use crate::backend::{Target, cpu};
use crate::csr::describe;
use crate::error::Result;
use crate::real::{Real, max_or_nan};
use crate::vector::{Map, Vector};

kernels! {
    source!("condition.cu"), [real = T];
    fn keep_signs(n: usize, x: &Out<T>, least: f64);
    fn scaled_product(
        n: usize, offsets: &In<u32>, indices: &In<u32>, values: &In<T>, rows: &In<T>, columns: &In<T>, x: &In<T>,
        y: &Out<T>,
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
pub(super) fn estimate<T: Real>(
    engine: &mut dyn Engine<T>,
    s: Scaled<T>,
    symmetric: bool,
    [column, recovered]: [&mut Vector<T>; 2],
) -> Result<Estimate> {
    if column.is_empty() {
        return Ok(Estimate { inverse_norms: [1.0; 2], lost: 0.0, rejection: None });
    }
    let by_columns = inverse_norm(engine, false, column, recovered)?;
    let rejected = |why| Estimate { inverse_norms: [by_columns; 2], lost: 1.0, rejection: Some(why) };
    if !by_columns.is_finite() {
        return Ok(rejected(Rejection::Overflow));
    }

    // Rounding can give a singular matrix factors whose condition number is just below 1/ε. Hager's vector is then a
    // null vector, and solving with its product does not give it back.
    multiply(recovered, s, column)?;
    engine.solve(recovered, false)?;
    recovered.axpy(-T::one(), column)?;
    let (lost, size) = (recovered.norm1()?, column.norm1()?);
    if !(s.scaling.norm * by_columns * engine.epsilon() < 1.0 && lost < 0.5 * size) {
        multiply(recovered, s, column)?;
        return Ok(rejected(Rejection::of_vector(
            recovered.norm1()? / (s.scaling.norm * size),
            engine.epsilon(),
        )));
    }
    let by_rows = if symmetric { by_columns } else { inverse_norm(engine, true, column, recovered)? };
    let rejection = (!by_rows.is_finite()).then_some(Rejection::Overflow);
    Ok(Estimate { inverse_norms: [by_columns, by_rows], lost: lost / size, rejection })
}

/// Hager's search for the column of the inverse, or of its transpose, with the largest sum, which it leaves in
/// `column`. It starts from a vector without structure, since all ones would miss a null vector such as (1, -1).
fn inverse_norm<T: Real>(
    engine: &mut dyn Engine<T>,
    transposed: bool,
    column: &mut Vector<T>,
    gradient: &mut Vector<T>,
) -> Result<f64> {
    let (mut largest, mut round) = (0.0, 0);
    column.map(Map::Probe)?;
    loop {
        let before = column.norm1()?;
        engine.solve(column, transposed)?;
        largest = max_or_nan(largest, column.norm1()? / before);

        gradient.copy_from(column)?;
        keep_signs(gradient, 0.0)?;
        engine.solve(gradient, !transposed)?;
        // Some column has at least this sum.
        let steepest = gradient.norm_inf()?;
        let best = max_or_nan(largest, steepest);
        if !best.is_finite() || round == 4 || round > 0 && steepest <= 1.5 * largest {
            return Ok(best);
        }
        column.copy_from(gradient)?;
        keep_signs(column, steepest)?;
        round += 1;
    }
}

/// Sets the entries of at least this size to their signs, and the others to 0.
fn keep_signs<T: Real>(x: &mut Vector<T>, least: f64) -> Result<()> {
    match x.handle().clone().enter()? {
        Target::Cpu(_) => {
            let sign = |_, value: T| if value.widen().abs() >= least { value.signum() } else { T::zero() };
            cpu::map(x.buffer.host_mut(), 1, sign);
        }
        // SAFETY: `x` is passed with its length.
        Target::Cuda(call) => unsafe {
            kernel::keep_signs(&call, Grid::Threads(x.len()), x.len(), &call.write(&mut x.buffer), least)?;
        },
    }
    Ok(())
}

/// `y = S x`, summed in twice the precision of f64.
pub(super) fn multiply<T: Real>(y: &mut Vector<T>, s: Scaled<T>, x: &Vector<T>) -> Result<()> {
    let (n, inputs) = (y.len(), [&s.scaling.rows.buffer, &s.scaling.columns.buffer, &x.buffer]);
    match x.handle().enter()? {
        Target::Cpu(_) => {
            let [rows, columns, x] = inputs.map(|input| input.host());
            cpu::map(y.buffer.host_mut(), 16, |i, _| {
                let pair = |(j, value): (usize, T)| {
                    (rows[i].widen() * value.widen() * columns[j].widen(), x[j].widen())
                };
                T::of(cpu::sum_of_products(0.0, s.a.host_row(i).map(pair)))
            });
        }
        Target::Cuda(call) => {
            let (_, (offsets, indices, values)) = describe(&call, s.a);
            let ([rows, columns, x], y) = (inputs.map(|input| call.read(input)), call.write(&mut y.buffer));
            // SAFETY: the matrix is valid, and every vector has its order.
            unsafe {
                kernel::scaled_product(
                    &call,
                    Grid::Threads(n),
                    n,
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
