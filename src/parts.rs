//! Solves for a complex right-hand side with a real solver, one part after the other.

use crate::control::Report;
use crate::error::{ErrorKind, Result};
use crate::handle::Handle;
use crate::real::Real;
use crate::scalar::Scalar;
use crate::vector::{Vector, check_vectors};

/// A part whose norm is within so many roundings of the other's may be nothing but noise.
const ROUNDINGS: f64 = 64.0;

pub(crate) type Solve<'a, T, R> = &'a mut dyn FnMut(&mut Vector<T>, &Vector<T>) -> Result<R>;

/// The real and the imaginary parts of a solution and of its right-hand side.
#[derive(Debug)]
pub(crate) struct Parts<T: Real> {
    x: [Vector<T>; 2],
    b: [Vector<T>; 2],
}

impl<T: Real> Parts<T> {
    pub(crate) fn new(handle: &Handle, order: usize) -> Result<Self> {
        let zeros = || Vector::zeros(handle, order);
        Ok(Self { x: [zeros()?, zeros()?], b: [zeros()?, zeros()?] })
    }

    /// Enqueues an unchecked solve.
    pub(crate) fn apply<C: Scalar<Real = T>>(
        &mut self,
        x: &mut Vector<C>,
        b: &Vector<C>,
        apply: Solve<T, ()>,
    ) -> Result<()> {
        self.split(x, b)?;
        self.x.iter_mut().zip(&self.b).try_for_each(|(x, b)| apply(x, b))?;
        self.join(x)
    }

    /// A checked solve that starts from `x`. `join` then gives its answer.
    pub(crate) fn solve<C: Scalar<Real = T>>(
        &mut self,
        x: &Vector<C>,
        b: &Vector<C>,
        solve: Solve<T, Report>,
    ) -> Result<Report> {
        self.split(x, b)?;
        let ([x_real, x_imaginary], [b_real, b_imaginary]) = (&mut self.x, &mut self.b);
        x.copy_to_parts(x_real, x_imaginary)?;
        let mut both = [(b_real.norm2()?, x_real, b_real), (b_imaginary.norm2()?, x_imaginary, b_imaginary)];
        both.sort_by(|a, b| a.0.total_cmp(&b.0));
        let [(small, x_small, b_small), (large, x_large, b_large)] = both;
        let first = solve(x_large, b_large)?;
        let second = match solve(x_small, b_small) {
            // Noise may be subnormal, or incompatible with a null space. As a term of a sum, it is judged by the whole.
            Err(error)
                if error.kind() == ErrorKind::NoSolution && small <= ROUNDINGS * T::EPSILON * large =>
            {
                b_small.axpy(T::one(), b_large)?;
                x_small.copy_from(x_large)?;
                let sum = solve(x_small, b_small)?;
                x_small.axpy(-T::one(), x_large)?;
                // Forming the sum has rounded the right-hand side.
                let rounded = T::EPSILON * sum.condition.unwrap_or(0.0);
                let error_bound = sum.error_bound.zip(first.error_bound).map(|(a, b)| a + b + rounded);
                // Without a step the answer is zero, and all of the part is left.
                let residual_norm =
                    if sum.steps == 0 { small } else { sum.residual_norm + first.residual_norm };
                Report { rhs_norm: small, initial_residual_norm: small, residual_norm, error_bound, ..sum }
            }
            outcome => outcome?,
        };
        Ok(joined(first, &second))
    }

    pub(crate) fn join<C: Scalar<Real = T>>(&self, x: &mut Vector<C>) -> Result<()> {
        x.copy_from_parts(&self.x[0], &self.x[1])
    }

    fn split<C: Scalar<Real = T>>(&mut self, x: &Vector<C>, b: &Vector<C>) -> Result<()> {
        let [real, imaginary] = &mut self.b;
        check_vectors(real.handle(), real.len(), x, b)?;
        b.copy_to_parts(real, imaginary)
    }
}

/// The history is that of the `larger` part.
fn joined(larger: Report, smaller: &Report) -> Report {
    let norm = |of: &dyn Fn(&Report) -> f64| of(&larger).hypot(of(smaller));
    let both = |of: fn(&Report) -> Option<f64>| of(&larger).into_iter().chain(of(smaller));
    let (rhs_norm, removed) =
        (norm(&|part| part.rhs_norm), norm(&|part| part.incompatible_part.unwrap_or(0.0) * part.rhs_norm));
    Report {
        steps: larger.steps.max(smaller.steps),
        residual_norm: norm(&|part| part.residual_norm),
        initial_residual_norm: norm(&|part| part.initial_residual_norm),
        rhs_norm,
        incompatible_part: larger
            .incompatible_part
            .map(|part| if rhs_norm > 0.0 { removed / rhs_norm } else { part }),
        backward_error: both(|part| part.backward_error).reduce(f64::max),
        error_bound: both(|part| part.error_bound).reduce(f64::hypot),
        method: smaller.method,
        ..larger
    }
}
