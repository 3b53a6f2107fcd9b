use cudirect::{
    DirectMethod, Error, Handle, Identity, MultiVector, Real, Scalar, SolverCg, SolverControl, SolverDirect,
    Vector,
};

use crate::reference::{Matrix, norm};
use crate::support::{assert_close, by_precision, csr, host, nans, sines, solver, solvers, vector};

in_reals!(repeated_solves_give_the_same_bits);
everywhere!(
    the_tridiagonal_system,
    lu_pivots_past_an_absent_diagonal,
    apply_matches_with_and_without_the_inverse,
    an_inaccurate_inverse_is_not_used,
    large_sparse_systems,
    bad_scaling_is_not_singularity,
    rows_and_columns_may_have_different_units,
    refactor_reaches_every_path,
    padding_is_never_read,
    empty_systems_and_zero_right_hand_sides,
);

fn the_tridiagonal_system<T: Scalar>(handle: &Handle) {
    let (matrix, exact) = (Matrix::tridiagonal(30, 4.0), sines(30, 0));
    let (a, b) = (csr::<T>(handle, &matrix), vector(handle, &matrix.times(&exact)));
    let control = SolverControl::new(100, 1e-12).with_history(true);
    for method in ["Cholesky", "LU_dense", "LU_host"] {
        let (solver, mut x) = (SolverDirect::new(handle.clone(), control, method), nans(handle, 30));
        let report = solver.solve(&a, &mut x, &b).unwrap();
        assert_close(&x, &exact, by_precision::<T>(1e-12, 1e-6));
        assert_eq!(*solver.control(), control);
        assert!(report.backward_error.unwrap() <= 8.0 * T::EPSILON);
        assert!((2.5..3.1).contains(&report.condition.unwrap()), "{report:?}");
        assert!(
            (report.residual_norm - norm(&matrix.residual(&host(&x), &host(&b)))).abs()
                < 1e-14 + 1e-6 * report.residual_norm
        );
        assert_eq!(report.history.len(), report.steps + 1);
    }
}

fn lu_pivots_past_an_absent_diagonal<T: Scalar>(handle: &Handle) {
    let a = csr::<T>(handle, &Matrix::dense(&[[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]));
    let b = vector(handle, &[2.0, 3.0, 1.0]);
    for method in ["LU_dense", "LU_host"] {
        let mut x = nans(handle, 3);
        solver(handle, method).solve(&a, &mut x, &b).unwrap();
        assert_eq!(host(&x), [1.0, 2.0, 3.0]);
    }
    assert_error!(
        solver(handle, "Cholesky").factor(&a),
        Error::NotSymmetric { .. } | Error::NotHermitian { .. }
    );
}

fn apply_matches_with_and_without_the_inverse<T: Scalar>(handle: &Handle) {
    for (n, columns) in [(1, 1), (31, 2), (257, 5), (600, 17)] {
        let skewed = Matrix::tridiagonal(n, 4.0)
            .map(|i, j, value| if j > i { 2.0 * value } else { value } * (1 + i % 5) as f64);
        for (method, matrix) in
            [("LU_dense", &skewed), ("LU_host", &skewed), ("Cholesky", &Matrix::tridiagonal(n, 4.0))]
        {
            let exact = sines(n * columns, 3);
            let b: Vec<T> = exact.chunks(n).flat_map(|x| matrix.times(x)).map(T::of).collect();
            for inverse in [true, false] {
                let mut factors = solver(handle, method)
                    .with_explicit_inverse(inverse)
                    .factor(&csr::<T>(handle, matrix))
                    .unwrap();
                assert!(method != "LU_dense" || factors.uses_explicit_inverse() == inverse);

                let mut x = nans(handle, n);
                factors.apply(&mut x, &cudirect::Vector::from_slice(handle, &b[..n]).unwrap()).unwrap();
                assert_close(&x, &exact[..n], 100.0 * T::EPSILON);
                let mut many =
                    MultiVector::from_slice(handle, (n, columns), n, &vec![T::of(f64::NAN); n * columns])
                        .unwrap();
                factors
                    .apply_many(&mut many, &MultiVector::from_slice(handle, (n, columns), n, &b).unwrap())
                    .unwrap();
                assert_close(many.values(), &exact, 100.0 * T::EPSILON);
            }
        }
    }
}

fn an_inaccurate_inverse_is_not_used<T: Scalar>(handle: &Handle) {
    let n = by_precision::<T>(9.0, 5.0) as usize;
    let hilbert = Matrix {
        shape: (n, n),
        entries: (0..n * n)
            .map(|k| (k / n, k % n, T::of(1.0 / (k / n + k % n + 1) as f64).to_complex().re))
            .collect(),
    };
    let mut factors = solver(handle, "LU_dense").factor(&csr::<T>(handle, &hilbert)).unwrap();
    assert!(!factors.uses_explicit_inverse());
    let (b, mut x) = (vector(handle, &hilbert.times(&sines(n, 0))), nans(handle, n));
    factors.apply(&mut x, &b).unwrap();
    assert!(norm(&hilbert.residual(&host(&x), &host(&b))) < 50.0 * T::EPSILON);
}

/// Past the order up to which the GPU's Cholesky is one dense front.
fn large_sparse_systems<T: Scalar>(handle: &Handle) {
    let matrix = Matrix::laplacian([21, 20, 11]);
    let (n, exact) = (matrix.shape.0, sines(matrix.shape.0, 0));
    for method in ["Cholesky", "LU_host"] {
        let mut factors = solver(handle, method).factor(&csr::<T>(handle, &matrix)).unwrap();
        let (mut x, b) = (nans(handle, n), vector(handle, &matrix.times(&exact)));
        factors.solve(&mut x, &b).unwrap();
        assert_close(&x, &exact, 100.0 * T::EPSILON);

        let indefinite = matrix.map(|i, j, value| if (i, j) == (777, 777) { 0.25 } else { value });
        if method == "Cholesky" {
            assert_error!(factors.refactor(&csr(handle, &indefinite)), Error::NotPositiveDefinite { .. });
        }
        factors.refactor(&csr(handle, &matrix.map(|_, _, value| value / 3.0))).unwrap();
        factors.apply(&mut x, &b).unwrap();
        assert_close(&x, &Vec::from_iter(exact.iter().map(|x| 3.0 * x)), 1000.0 * T::EPSILON);
    }
}

fn bad_scaling_is_not_singularity<T: Scalar>(handle: &Handle) {
    let scale = |i: usize| 2_f64.powi((i as i32 % 5 - 2) * by_precision::<T>(100.0, 20.0) as i32);
    let matrix = Matrix::tridiagonal(20, 4.0).map(|i, j, value| scale(i) * value * scale(j));
    let exact: Vec<f64> = (0..20).map(|i| 1.0 / scale(i)).collect();
    for solver in solvers(handle) {
        let mut x = nans(handle, 20);
        solver.solve(&csr::<T>(handle, &matrix), &mut x, &vector(handle, &matrix.times(&exact))).unwrap();
        assert!(
            host(&x).iter().zip(&exact).all(|(x, exact)| (x / exact - 1.0).abs() < 20.0 * T::EPSILON),
            "{solver:?}"
        );
    }
}

fn rows_and_columns_may_have_different_units<T: Scalar>(handle: &Handle) {
    let unit = |k: usize| 2_f64.powi((k as i32 % 7 - 3) * by_precision::<T>(60.0, 12.0) as i32);
    let matrix = Matrix::laplacian([7, 6, 5]).map(|i, j, value| unit(i * i) * value * unit(3 * j));
    let exact: Vec<f64> = (0..210).map(|j| 1.0 / unit(3 * j)).collect();
    for method in ["LU_dense", "LU_host"] {
        let mut x = nans(handle, 210);
        SolverDirect::new(handle, SolverControl::default(), method)
            .solve(&csr::<T>(handle, &matrix), &mut x, &vector(handle, &matrix.times(&exact)))
            .unwrap();
        let errors = host(&x).into_iter().zip(&exact).map(|(x, exact)| (x / exact - 1.0).abs());
        assert!(errors.fold(0.0, f64::max) < 100.0 * T::EPSILON, "{method}");
    }
}

fn refactor_reaches_every_path<T: Scalar>(handle: &Handle) {
    for solver in solvers(handle) {
        let mut a = csr::<T>(handle, &Matrix::tridiagonal(2, 2.0));
        let (b, mut x) = (vector(handle, &[1.0, 1.0]), nans(handle, 2));
        let mut factors = solver.factor(&a).unwrap();
        a.scale(T::of(2.0)).unwrap();
        factors.solve(&mut x, &b).unwrap();
        assert_close(&x, &[1.0, 1.0], 4.0 * T::EPSILON);

        factors.refactor(&a).unwrap();
        factors.solve(&mut x, &b).unwrap();
        assert_close(&x, &[0.5, 0.5], 4.0 * T::EPSILON);
        let (ones, mut many) = (
            MultiVector::from_slice(handle, (2, 2), 2, &[T::one(); 4]).unwrap(),
            MultiVector::zeros(handle, (2, 2)).unwrap(),
        );
        assert_eq!(factors.solve_many(&mut many, &ones).unwrap().len(), 2);
        assert_close(many.values(), &[0.5; 4], 4.0 * T::EPSILON);
        factors.apply_many(&mut many, &ones).unwrap();
        assert_close(many.values(), &[0.5; 4], 4.0 * T::EPSILON);
    }
}

fn padding_is_never_read<T: Scalar>(handle: &Handle) {
    let padded = [1.0, 0.0, 1.0, f64::NAN, 0.0, 0.0, 4.0, f64::NAN].map(T::of);
    let b = MultiVector::from_slice(handle, (3, 2), 4, &padded).unwrap();
    for solver in solvers(handle) {
        let mut x = MultiVector::zeros(handle, (3, 2)).unwrap();
        solver.factor(&csr(handle, &Matrix::tridiagonal(3, 2.0))).unwrap().solve_many(&mut x, &b).unwrap();
        let mut back = [T::of(9.0); 8];
        x.copy_to_slice(4, &mut back).unwrap();
        assert_close(
            &cudirect::Vector::from_slice(handle, &back).unwrap(),
            &[1.0, 1.0, 1.0, 9.0, 1.0, 2.0, 3.0, 9.0],
            4.0 * T::EPSILON,
        );
    }
}

fn empty_systems_and_zero_right_hand_sides<T: Scalar>(handle: &Handle) {
    for (solver, n) in solvers(handle).flat_map(|solver| [(solver.clone(), 0), (solver, 5)]) {
        let mut x = nans(handle, n);
        let report = solver
            .solve(&csr::<T>(handle, &Matrix::tridiagonal(n, 2.0)), &mut x, &vector(handle, &vec![0.0; n]))
            .unwrap();
        assert_eq!((host(&x), report.relative_residual()), (vec![0.0; n], 0.0));
    }
}

fn repeated_solves_give_the_same_bits<T: Real>(handle: &Handle) {
    let a = csr::<T>(handle, &Matrix::laplacian([64, 64, 1]));
    let b = vector(handle, &Vec::from_iter((0..4096).map(|i| f64::from(i).sin())));
    let assert_repeats = |solve: &mut dyn FnMut(bool, &mut Vector<T>)| {
        let answers = Vec::from_iter((0..100).map(|turn| {
            let mut x = Vector::zeros(handle, 4096).unwrap();
            solve(turn == 50, &mut x);
            host(&x)
        }));
        assert!(answers.iter().all(|x| *x == answers[0]));
    };
    // Dense factors of this size would take the CPU minutes.
    for solver in
        solvers(handle).filter(|solver| handle.is_gpu() || solver.method().unwrap() != DirectMethod::LuDense)
    {
        let mut factors = solver.factor(&a).unwrap();
        assert_repeats(&mut |anew, x| {
            if anew {
                factors = solver.factor(&a).unwrap();
            }
            factors.solve(x, &b).unwrap();
        });
    }
    let cg = SolverCg::new(handle, SolverControl::new(500, 0.0).with_relative_tolerance(1e-3));
    let mut cg = cg.prepare(&a, Identity).unwrap();
    assert_repeats(&mut |_, x| drop(cg.solve(x, &b).unwrap()));
}
