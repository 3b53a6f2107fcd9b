//! What `cudirect solve` can do with real numbers, and not with complex ones.

use cudirect::{Complex, CsrMatrix, Error, Hierarchy, NullSpace, Report, Result, Scalar, Vector};

use super::method::{AnyPreconditioner, Form, Request, Solver};

/// Finds the null space of a matrix.
pub type Find<'a, T> = &'a dyn Fn(&CsrMatrix<T>) -> Result<NullSpace>;

/// The numbers of a matrix. The defaults are for complex ones.
pub trait Field: Scalar {
    /// The complex numbers of its precision, which right-hand sides are read as.
    type Complex: Scalar<Real = Self::Real>;

    fn solve_complex(
        solver: &mut Solver<Self>,
        x: &mut Vector<Self::Complex>,
        b: &Vector<Self::Complex>,
    ) -> Result<Report>;

    fn as_real(_: &CsrMatrix<Self>) -> Option<&CsrMatrix<Self::Real>> {
        None
    }

    fn set_null_space(_: &mut CsrMatrix<Self>, _: Find<Self::Real>) -> Result<()> {
        Err(Error::InvalidArgument("--null-space needs a real matrix".to_owned()))
    }

    /// Chebyshev's polynomial, or multigrid with its levels.
    fn real_preconditioner<'a>(
        _: &'a CsrMatrix<Self>,
        _: &Request,
    ) -> Result<(AnyPreconditioner<'a, Self>, Option<Hierarchy>)> {
        Err(Error::InvalidArgument(
            "--pc amg and chebyshev need a real matrix; try --pc ilu, or a direct method".to_owned(),
        ))
    }
}

macro_rules! fields {
    ($($real:ty),*) => {$(
        impl Field for Complex<$real> {
            type Complex = Self;

            fn solve_complex(solver: &mut Solver<Self>, x: &mut Vector<Self>, b: &Vector<Self>) -> Result<Report> {
                solver.solve(x, b)
            }
        }

        impl Field for $real {
            type Complex = Complex<$real>;

            fn solve_complex(
                solver: &mut Solver<Self>,
                x: &mut Vector<Self::Complex>,
                b: &Vector<Self::Complex>,
            ) -> Result<Report> {
                match solver {
                    Solver::Direct { factors, form: Form::Plain } => factors.solve_complex(x, b),
                    Solver::Direct { factors, .. } => factors.solve_complex_transpose(x, b),
                    Solver::Iterative { krylov, .. } => krylov.solve_complex(x, b),
                }
            }

            fn as_real(a: &CsrMatrix<Self>) -> Option<&CsrMatrix<Self>> {
                Some(a)
            }

            fn set_null_space(a: &mut CsrMatrix<Self>, find: Find<Self>) -> Result<()> {
                a.set_null_space(find(a)?)
            }

            fn real_preconditioner<'a>(
                a: &'a CsrMatrix<Self>,
                request: &Request,
            ) -> Result<(AnyPreconditioner<'a, Self>, Option<Hierarchy>)> {
                request.real_preconditioner(a)
            }
        }
    )*};
}

fields!(f32, f64);
