use cudirect::{
    CsrMatrix, DirectMethod, Error, Handle, Identity, IncompleteFactors, NullSpace, Operator, Result, Scalar,
    SolverCg, SolverControl, SolverGmres, Symmetry, Triangle, Vector,
};

use super::{Kind, Z, waves};
use crate::reference::Matrix;
use crate::support::{assert_close, by_precision, complex_host, csr, nans, solver, solvers, vector};

in_complex!(
    symmetric_is_not_hermitian,
    light_damping_is_not_rounding,
    singular_matrices_are_refused,
    what_is_ambiguous_or_real_is_refused,
    the_condition_number_is_estimated,
);

fn dense<const N: usize>(rows: [[(f64, f64); N]; N]) -> Matrix<Z> {
    let entry = |k: usize| (k / N, k % N, Z::new(rows[k / N][k % N].0, rows[k / N][k % N].1));
    Matrix { shape: (N, N), entries: (0..N * N).map(entry).collect() }
}

fn symmetric_is_not_hermitian<T: Scalar>(handle: &Handle) {
    let symmetric = csr::<T>(handle, &dense([[(4.0, 0.0), (1.0, 1.0)], [(1.0, 1.0), (4.0, 0.0)]]));
    let message = assert_error!(
        solver(handle, "Cholesky").factor(&symmetric),
        Error::NotHermitian { row: 0, column: 1, .. }
    );
    assert!(message.contains("use LDLT"), "{message}");
    assert_error!(IncompleteFactors::cholesky(&symmetric), Error::NotHermitian { .. });
    let damped = csr::<T>(handle, &dense([[(4.0, 1.0)]]));
    assert_error!(solver(handle, "Cholesky").factor(&damped), Error::NotHermitian { row: 0, column: 0, .. });

    let neither = csr::<T>(handle, &dense([[(4.0, 1.0), (1.0, 1.0)], [(1.0, -1.0), (4.0, 0.0)]]));
    let message =
        assert_error!(solver(handle, "LDLT").factor(&neither), Error::NotHermitian { row: 0, column: 1, .. });
    assert!(message.contains("neither Hermitian nor symmetric"), "{message}");
    let indefinite = csr::<T>(handle, &dense([[(1.0, 0.0), (0.0, 2.0)], [(0.0, -2.0), (1.0, 0.0)]]));
    assert_error!(solver(handle, "Cholesky").factor(&indefinite), Error::NotPositiveDefinite { .. });

    let waves_on_a_line =
        Matrix::tridiagonal(200, 2.0).map(|i, j, value| Z::new(value, 0.3 * f64::from(i == j)));
    let (mut x, b) = (Vector::zeros(handle, 200).unwrap(), vector::<T>(handle, &waves::<T>(200, 0)));
    let cg = SolverCg::new(handle, SolverControl::new(500, 1e-30));
    assert_error!(
        cg.solve(csr::<T>(handle, &waves_on_a_line), &mut x, &b, Identity),
        Error::NotHermitian { .. }
    );
}

/// At resonance the damping is all that keeps the matrix regular, though it is within the tolerance of Hermitian ones.
fn light_damping_is_not_rounding<T: Scalar>(handle: &Handle) {
    let damping = 32.0 * T::EPSILON;
    let matrix = dense([[(1.0, damping), (1.0, 0.0)], [(1.0, 0.0), (1.0, damping)]]);
    let mut factors =
        solver(handle, "LDLT").with_nearly_singular(true).factor(&csr::<T>(handle, &matrix)).unwrap();
    let (b, mut x) = ([Z::ONE, -Z::ONE], nans(handle, 2));
    factors.apply(&mut x, &vector(handle, &b)).unwrap();
    assert_close(&x, &matrix.solve(&b), 0.1);
    assert_eq!((factors.inertia(), factors.fallback()), (None, None));
}

fn singular_matrices_are_refused<T: Scalar>(handle: &Handle) {
    // The first is singular only because it is Hermitian, and the second only because it is symmetric.
    let hermitian = dense([[(1.0, 0.0), (0.0, 1.0)], [(0.0, -1.0), (1.0, 0.0)]]);
    let symmetric = dense([[(1.0, 0.0), (0.0, 1.0)], [(0.0, 1.0), (-1.0, 0.0)]]);
    let floating = Matrix::neumann([7, 6, 1]).map(|i, j, value| value * Z::cis(i as f64) * Z::cis(j as f64));
    for (matrix, is_hermitian) in [(hermitian, true), (symmetric, false), (floating, false)] {
        let (a, n) = (csr::<T>(handle, &matrix), matrix.shape.0);
        let (mut x, b) = (vector::<T>(handle, &vec![7.0; n]), vector(handle, &waves::<T>(n, 0)));
        for solver in solvers(handle).chain([solver(handle, "auto")]) {
            if is_hermitian || solver.method().unwrap() != DirectMethod::Cholesky {
                assert_error!(solver.solve(&a, &mut x, &b), Error::Singular { .. });
            }
        }
        assert_eq!(complex_host(&x), vec![Z::from(7.0); n]);
    }
    assert_error!(
        CsrMatrix::from_triplets(handle, (1, 1), &[(0, 0, T::from_complex(Z::new(1.0, f64::NAN)))]),
        Error::NotFinite { .. }
    );
}

struct Floating<T: Scalar>(CsrMatrix<T>, NullSpace);

impl<T: Scalar> Operator<T> for Floating<T> {
    fn shape(&self) -> (usize, usize) {
        self.0.shape()
    }

    fn apply(&self, y: &mut Vector<T>, x: &Vector<T>) -> Result<()> {
        self.0.apply(y, x)
    }

    fn null_space(&self) -> Option<&NullSpace> {
        Some(&self.1)
    }
}

fn what_is_ambiguous_or_real_is_refused<T: Scalar>(handle: &Handle) {
    let lower = csr::<T>(
        handle,
        &Matrix { shape: (2, 2), entries: vec![(0, 0, Z::ONE), (1, 0, Z::I), (1, 1, 4.0.into())] },
    );
    for method in ["auto", "LDLT", "LU"] {
        let message = assert_error!(
            solver(handle, method).with_triangle(Triangle::Lower).factor(&lower),
            Error::InvalidArgument(_)
        );
        assert!(message.contains("with_symmetry"), "{message}");
    }
    let damped = csr::<T>(handle, &dense([[(4.0, 1.0)]]));
    assert!(assert_error!(damped.to_hermitian(), Error::NotHermitian { .. }).contains("is not real"));
    for solver in solvers(handle).chain([solver(handle, "auto")]) {
        assert_error!(
            solver.with_triangle(Triangle::Lower).with_symmetry(Symmetry::Hermitian).factor(&damped),
            Error::NotHermitian { .. }
        );
    }
    let floating = Matrix::neumann([5, 1, 1]);
    let operator = Floating(csr::<T>(handle, &floating), csr::<f64>(handle, &floating).constants().unwrap());
    let message = assert_error!(
        SolverGmres::new(handle, SolverControl::default()).prepare(operator, Identity),
        Error::InvalidArgument(_)
    );
    assert!(message.contains("needs real numbers"), "{message}");
    // There is no multigrid to turn to.
    let definite = csr::<T>(handle, &Kind::Definite.matrix::<T>(&Matrix::laplacian([12; 3])));
    assert_error!(
        solver(handle, "auto").with_memory_budget(100_000).factor(&definite),
        Error::OutOfMemory { .. }
    );
}

/// Phases on the rows and columns change neither the condition number nor the error that it allows.
fn the_condition_number_is_estimated<T: Scalar>(handle: &Handle) {
    let n = by_precision::<T>(2000.0, 60.0) as usize;
    let line = Matrix::tridiagonal(n, 2.0);
    let quarter = |k: usize| Z::I.powu((k * k / 3 % 4) as u32);
    let matrix = line.map(|i, j, value| quarter(i) * value * quarter(j + 1));
    let exact = Vec::from_iter((0..n).map(|j| Z::new(1.0 + (j % 7) as f64, (j % 5) as f64)));
    for method in ["LU", "LU_host"] {
        let mut x = nans(handle, n);
        let report = solver(handle, method)
            .solve(&csr::<T>(handle, &matrix), &mut x, &vector(handle, &matrix.times(&exact)))
            .unwrap();
        let ratio = report.condition.unwrap() / ((n * n) as f64 / 2.0);
        assert!((0.4..1.5).contains(&ratio), "{report:?}");
        assert_close(&x, &exact, report.error_bound.unwrap());
    }
}
