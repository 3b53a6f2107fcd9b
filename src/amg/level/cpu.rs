use super::Scales;
use super::matrix::Finish;
use crate::backend::cpu;
use crate::csr::CsrMatrix;
use crate::real::Real;

fn row_product<S: Real, X: Real>(a: &CsrMatrix<S>, row: usize, x: &[X]) -> S {
    a.host_row(row).fold(S::zero(), |sum, (column, value)| sum + value * S::of(x[column].widen()))
}

pub(super) fn start<T: Real, S: Real>(
    [b, x]: [&mut [S]; 2],
    given: &[T],
    scales: &Scales,
    diagonal: &[S],
    length: S,
) {
    let of_rows = scales.of_rows.buffer.host();
    cpu::map(b, 1, |i, _| S::of(given[i].widen() * (of_rows[i] * scales.unit)));
    cpu::map(x, 1, |i, _| length * b[i] / diagonal[i]);
}

pub(super) fn run<T: Real, S: Real>(
    a: &CsrMatrix<S>,
    diagonal: &[S],
    out: &mut [S],
    x: &[S],
    finish: Finish<T, S>,
) {
    let cost = a.mean_row_length();
    match finish {
        Finish::Product => cpu::map(out, cost, |i, _| row_product(a, i, x)),
        Finish::Residual(b) => cpu::map(out, cost, |i, _| b.buffer.host()[i] - row_product(a, i, x)),
        Finish::Smooth { b, factors: [own, kept, fresh], result } => {
            let b = b.buffer.host();
            cpu::map(out, cost, |i, old| {
                let next = own * x[i] + fresh * (b[i] - row_product(a, i, x)) / diagonal[i];
                if kept == S::zero() { next } else { next + kept * old }
            });
            let Some((Scales { of_rows, unit }, result, dot)) = result else { return };
            let of_rows = of_rows.buffer.host();
            cpu::map(result.buffer.host_mut(), 1, |i, _| T::of(out[i].widen() * (of_rows[i] / unit)));
            if let Some(dot) = dot {
                dot.buffer.host_mut()[0] = cpu::dot(b, out) / unit / unit;
            }
        }
    }
}

/// `y = A x`, or that added to `y`.
pub(super) fn transfer<S: Real, Y: Real, X: Real>(a: &CsrMatrix<S>, y: &mut [Y], x: &[X], adds: bool) {
    cpu::map(y, a.mean_row_length(), |i, old| {
        Y::of(row_product(a, i, x).widen()) + if adds { old } else { Y::zero() }
    });
}
