use approx::assert_relative_eq;
use cudirect::{
    Chebyshev, CsrMatrix, Error, Handle, Identity, Jacobi, Operator, Preconditioner, Real, Result, Scalar,
    SolverCg, SolverControl, Vector,
};

use crate::reference::{Matrix, combine, norm};
use crate::support::{assert_close, by_precision, csr, host, nans, runs_graphs, sines, solvers, vector};

in_reals!(
    smoothers_and_factors_precondition,
    chebyshev_is_the_fourth_kind_polynomial,
    bad_input_leaves_x_untouched
);
everywhere!(
    the_nine_by_nine_laplacian,
    a_users_operator_runs_eagerly_or_in_a_graph,
    a_false_claim_to_be_capturable_is_an_error,
    a_prepared_solver_serves_other_vectors_without_allocating,
    long_solves_keep_their_whole_history,
    extreme_scales_converge,
    failure_is_never_success,
    a_residual_that_rounds_to_zero_is_no_success,
);

fn reduce_by<T: Scalar>(handle: &Handle) -> SolverCg {
    SolverCg::new(handle, SolverControl::new(1000, 0.0).with_reduction(by_precision::<T>(1e-10, 1e-5)))
}

fn the_nine_by_nine_laplacian<T: Scalar>(handle: &Handle) {
    let (matrix, b) = (Matrix::laplacian([9, 9, 1]), Vec::from_iter((0..81).map(f64::from)));
    let control = SolverControl::new(100, by_precision::<T>(1e-10, 1e-2)).with_history(true);
    let mut x = Vector::<T>::zeros(handle, 81).unwrap();
    let report = SolverCg::new(handle, control)
        .solve(csr(handle, &matrix), &mut x, &vector(handle, &b), Identity)
        .unwrap();

    let expected = matrix.cg_history(&b, 40);
    assert_eq!(Some(report.steps), expected.iter().position(|&norm| norm <= control.tolerance()));
    assert!(size_of::<T::Real>() == 4 || report.steps == 31);
    for (found, expected) in report.history.iter().zip(&expected[..15]) {
        assert_relative_eq!(found, expected, max_relative = by_precision::<T>(1e-10, 1e-3));
    }
    assert_eq!((report.history.len(), report.captured), (report.steps + 1, runs_graphs(handle)));
    assert_close(&x, &matrix.solve(&b), by_precision::<T>(1e-12, 1e-4));
}

fn smoothers_and_factors_precondition<T: Real>(handle: &Handle) {
    let scale = |i: usize| (1 + i % 7) as f64;
    let matrix = Matrix::laplacian([15, 14, 1]).map(|i, j, value| scale(i) * value * scale(j));
    let (a, b) = (csr::<T>(handle, &matrix), vector(handle, &matrix.times(&sines(210, 0))));
    let steps = |preconditioner: &mut dyn Preconditioner<T>| {
        let mut x = Vector::zeros(handle, 210).unwrap();
        let report = reduce_by::<T>(handle).solve(&a, &mut x, &b, &mut *preconditioner).unwrap();
        assert!(
            norm(&matrix.residual(&host(&x), &host(&b)))
                < by_precision::<T>(1.1e-10, 1.1e-5) * norm(&host(&b))
        );
        assert_eq!(report.captured, runs_graphs(handle) && preconditioner.capturable());
        report.steps
    };
    let (plain, jacobi) = (steps(&mut Identity), steps(&mut Jacobi::new(&a).unwrap()));
    let chebyshev = steps(&mut Chebyshev::new(&a, &a.diagonal().unwrap(), 4).unwrap());
    assert!(jacobi < plain && 2 * chebyshev < jacobi, "{plain}, {jacobi}, {chebyshev}");
    for solver in solvers(handle) {
        for inverse in [true, false] {
            assert_eq!(
                steps(&mut solver.clone().with_explicit_inverse(inverse).factor(&a).unwrap()),
                1,
                "{solver:?}"
            );
        }
    }
}

fn chebyshev_is_the_fourth_kind_polynomial<T: Real>(handle: &Handle) {
    let (n, degree) = (40, 3);
    let a = csr::<T>(handle, &Matrix::tridiagonal(n, 2.0));
    let mut smoother = Chebyshev::new(&a, &a.diagonal().unwrap(), degree).unwrap();
    assert!((2.0..2.2).contains(&smoother.bound()), "{}", smoother.bound());
    for wave in [5.0, 20.0, 40.0] {
        let angle = wave * std::f64::consts::PI / (n + 1) as f64;
        let (mode, eigenvalue) =
            (Vec::from_iter((1..=n).map(|i| (angle * i as f64).sin())), 1.0 - angle.cos());
        let (half, odd) = ((1.0 - 2.0 * eigenvalue / smoother.bound()).acos() / 2.0, (2 * degree + 1) as f64);
        let error_left = (odd * half).sin() / (odd * half.sin());
        let mut z = nans(handle, n);
        smoother.apply(&mut z, &vector(handle, &mode)).unwrap();
        assert_close(
            &z,
            &combine((1.0 - error_left) / (2.0 * eigenvalue), &mode, 0.0, &mode),
            200.0 * T::EPSILON,
        );
    }
}

/// `A + shift I`, never assembled.
struct Shifted<T: Scalar> {
    a: CsrMatrix<T>,
    shift: f64,
    capturable: bool,
    reads_back: bool,
}

impl<T: Scalar> Operator<T> for Shifted<T> {
    fn shape(&self) -> (usize, usize) {
        self.a.shape()
    }

    fn apply(&self, y: &mut Vector<T>, x: &Vector<T>) -> Result<()> {
        if self.reads_back {
            x.norm2()?;
        }
        self.a.apply(y, x)?;
        y.axpy(T::of(self.shift), x)
    }

    fn capturable(&self) -> bool {
        self.capturable
    }
}

fn a_users_operator_runs_eagerly_or_in_a_graph<T: Scalar>(handle: &Handle) {
    let b = sines(50, 0);
    for capturable in [false, true] {
        let operator = Shifted {
            a: csr::<T>(handle, &Matrix::tridiagonal(50, 2.0)),
            shift: 0.0,
            capturable,
            reads_back: !capturable,
        };
        let mut cg = reduce_by::<T>(handle).prepare(operator, Identity).unwrap();
        for shift in [1.0, 3.0] {
            cg.operator_mut().shift = shift;
            let mut x = Vector::zeros(handle, 50).unwrap();
            let report = cg.solve(&mut x, &vector(handle, &b)).unwrap();
            assert_eq!(report.captured, capturable && runs_graphs(handle));
            assert_close(&x, &Matrix::tridiagonal(50, 2.0 + shift).solve(&b), by_precision::<T>(1e-9, 1e-4));
        }
    }
}

fn a_false_claim_to_be_capturable_is_an_error<T: Scalar>(handle: &Handle) {
    let mut liar = Shifted {
        a: csr::<T>(handle, &Matrix::tridiagonal(9, 2.0)),
        shift: 1.0,
        capturable: true,
        reads_back: true,
    };
    let (b, mut x) = (vector(handle, &[1.0; 9]), Vector::zeros(handle, 9).unwrap());
    assert_error!(reduce_by::<T>(handle).solve(&liar, &mut x, &b, Identity), Error::Capture { .. });
    liar.reads_back = false;
    assert_eq!(reduce_by::<T>(handle).solve(&liar, &mut x, &b, Identity).unwrap().steps, 5);
}

fn a_prepared_solver_serves_other_vectors_without_allocating<T: Scalar>(handle: &Handle) {
    let matrix = Matrix::tridiagonal(300, 3.0);
    let a = csr::<T>(handle, &matrix);
    let mut cg = reduce_by::<T>(handle).prepare(&a, Jacobi::new(&a).unwrap()).unwrap();
    for seed in 0..3 {
        let exact = sines(300, seed);
        let (b, mut x) = (vector(handle, &matrix.times(&exact)), vector(handle, &sines(300, 9)));
        let before = handle.allocation_count();
        cg.solve(&mut x, &b).unwrap();
        assert_eq!(handle.allocation_count(), before);
        assert_close(&x, &exact, by_precision::<T>(1e-8, 1e-3));
    }
    let report =
        cg.solve(&mut Vector::zeros(handle, 300).unwrap(), &Vector::zeros(handle, 300).unwrap()).unwrap();
    assert_eq!((report.steps, report.residual_norm), (0, 0.0));
}

/// The unit load needs one step for each row, and leaves 1 / (k + 1) after step k.
fn long_solves_keep_their_whole_history<T: Scalar>(handle: &Handle) {
    let b = Vec::from_iter((0..3000).map(|i| f64::from(i == 0)));
    let control = SolverControl::new(5000, 1.0 / 1200.5).with_history(true);
    let mut x = Vector::<T>::zeros(handle, 3000).unwrap();
    let report = SolverCg::new(handle, control)
        .solve(csr(handle, &Matrix::tridiagonal(3000, 2.0)), &mut x, &vector(handle, &b), Identity)
        .unwrap();
    assert!(report.steps.abs_diff(1200) <= by_precision::<T>(0.0, 30.0) as usize, "{}", report.steps);
    assert_eq!(report.history.len(), report.steps + 1);
    for (step, norm) in report.history.iter().enumerate() {
        assert_relative_eq!(norm * (step + 1) as f64, 1.0, max_relative = by_precision::<T>(1e-9, 3e-2));
    }
}

fn extreme_scales_converge<T: Scalar>(handle: &Handle) {
    let matrix = Matrix::tridiagonal(20, 3.0);
    for scale in [by_precision::<T>(1e-250, 1e-30), by_precision::<T>(1e250, 1e30)] {
        let exact = combine(scale, &sines(20, 0), 0.0, &[0.0; 20]);
        let mut x = Vector::<T>::zeros(handle, 20).unwrap();
        reduce_by::<T>(handle)
            .solve(csr(handle, &matrix), &mut x, &vector(handle, &matrix.times(&exact)), Identity)
            .unwrap();
        assert_close(&x, &exact, by_precision::<T>(1e-9, 1e-4));
    }
}

fn failure_is_never_success<T: Scalar>(handle: &Handle) {
    let matrix = Matrix::laplacian([10, 10, 1]);
    let (a, b) = (csr::<T>(handle, &matrix), vector(handle, &sines(100, 0)));
    let zeros = || Vector::zeros(handle, 100).unwrap();
    let with =
        |steps, reduction| SolverCg::new(handle, SolverControl::new(steps, 0.0).with_reduction(reduction));

    let mut x = zeros();
    let error = with(3, 1e-5).solve(&a, &mut x, &b, Identity).unwrap_err();
    let Error::NotConverged { steps: 3, residual_norm, .. } = error else { panic!("{error}") };
    assert_relative_eq!(residual_norm, norm(&matrix.residual(&host(&x), &host(&b))), max_relative = 1e-4);
    assert_error!(with(0, 1e-5).solve(&a, &mut zeros(), &b, Identity), Error::NotConverged { steps: 0, .. });
    // The recurrence would reach this; the true residual cannot.
    assert_error!(with(100_000, 1e-30).solve(&a, &mut zeros(), &b, Identity), Error::NotConverged { steps, .. } if steps < 2000);

    let indefinite = csr(handle, &matrix.map(|i, j, value| if i == j { 1.0 } else { value }));
    assert_error!(
        with(500, 1e-5).solve(&indefinite, &mut zeros(), &b, Identity),
        Error::NotPositiveDefinite { what: "the operator", .. }
    );
    let negative = Jacobi::new(&a).unwrap().with_damping(-T::one());
    assert_error!(
        with(500, 1e-5).solve(&a, &mut zeros(), &b, negative),
        Error::NotPositiveDefinite { what: "the preconditioner", .. }
    );
    let (broken, mut x) = (Jacobi::new(&a).unwrap().with_damping(T::of(f64::NAN)), zeros());
    assert_error!(with(500, 1e-5).solve(&a, &mut x, &b, broken), Error::Overflow { .. });
    assert_eq!(host(&x), [0.0; 100]);
}

fn bad_input_leaves_x_untouched<T: Real>(handle: &Handle) {
    let (a, cg) = (csr::<T>(handle, &Matrix::tridiagonal(2, 2.0)), reduce_by::<T>(handle));
    let (b, mut x) = (vector(handle, &[1.0, 1.0]), vector(handle, &[7.0, 8.0]));
    assert_error!(cg.solve(&a, &mut x, &nans(handle, 3), Identity), Error::SizeMismatch { what: "b", .. });
    assert_error!(
        cg.solve(&a, &mut x, &vector(handle, &[1.0, f64::NAN]), Identity),
        Error::NotFinite { what: "b", row: Some(1), .. }
    );
    assert_error!(cg.solve(&a, &mut nans(handle, 2), &b, Identity), Error::NotFinite { what: "x", .. });
    assert_error!(
        cg.solve(&a, &mut x, &b, Jacobi::from_diagonal(&vector(handle, &[1.0; 3])).unwrap()),
        Error::SizeMismatch { .. }
    );
    assert_eq!(host(&x), [7.0, 8.0]);

    assert_error!(
        Jacobi::from_diagonal(&vector::<T>(handle, &[1.0, 0.0, 1.0])),
        Error::ZeroDiagonal { row: 1, .. }
    );
    assert_error!(
        Chebyshev::new(&a, &vector(handle, &[2.0, -2.0]), 2),
        Error::NotPositiveDefinite { row: Some(1), .. }
    );
    assert_error!(Chebyshev::new(&a, &b, 0), Error::InvalidArgument(_));
}

fn a_residual_that_rounds_to_zero_is_no_success<T: Scalar>(handle: &Handle) {
    let (k, b) = (by_precision::<T>(1e14, 1e6), [1.0, by_precision::<T>(1.0, 3.0)]);
    let a = csr::<T>(handle, &Matrix::dense(&[[k + 3.0, -k], [-k, k + 3.0]]));
    let mut x = Vector::zeros(handle, 2).unwrap();
    match SolverCg::new(handle, SolverControl::default()).solve(
        &a,
        &mut x,
        &vector(handle, &b),
        Jacobi::new(&a).unwrap(),
    ) {
        Ok(_) => {
            let x = host(&x);
            assert!((b[0] - k * (x[0] - x[1]) - 3.0 * x[0]).abs() < 1e-7, "{x:?}");
        }
        Err(error) => assert!(matches!(error, Error::NotConverged { .. }), "{error}"),
    }
}
