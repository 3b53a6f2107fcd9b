use cudirect::{
    Complex, DirectMethod, Factors, Handle, Inertia, MultiVector, Real, Scalar, Symmetry, Triangle,
};

use super::{Kind, Z, columns, waves, z};
use crate::reference::Matrix;
use crate::support::{assert_close, by_precision, complex_host, csr, gpu, nans, solver, solvers, vector};

everywhere!(
    every_method_solves_in_all_three_forms,
    determinants_have_their_phase,
    many_fronts_and_single_precision,
    wide_fronts_pivot_inside_their_tiles,
    a_triangle_is_mirrored_as_declared,
    refactor_follows_the_symmetry,
    units_do_not_matter,
);
in_reals!(real_factors_take_complex_right_hand_sides);

fn takes(method: DirectMethod, kind: Kind) -> bool {
    match method {
        DirectMethod::Cholesky => kind == Kind::Definite,
        DirectMethod::Ldlt => kind != Kind::General,
        _ => true,
    }
}

/// `apply` for one column and for `count`, and the checked solves, with the matrix, its transpose and its adjoint.
#[track_caller]
fn check<T: Scalar>(
    handle: &Handle,
    factors: &mut Factors<T>,
    matrix: &Matrix<Z>,
    count: usize,
    tolerance: f64,
) {
    let (n, method) = (matrix.shape.0, factors.method());
    let expected = waves::<T>(count * n, 2);
    for (form, matrix) in [matrix, &matrix.transposed(), &matrix.adjoint()].into_iter().enumerate() {
        let all = Vec::from_iter(expected.chunks(n).flat_map(|x| matrix.times(x)));
        let (b, many) = (vector::<T>(handle, &all[..n]), columns::<T>(handle, n, &all));
        let (mut x, mut answers) = (nans(handle, n), MultiVector::zeros(handle, (n, count)).unwrap());
        [Factors::apply, Factors::apply_transpose, Factors::apply_adjoint][form](factors, &mut x, &b)
            .unwrap();
        assert_close(&x, &expected[..n], tolerance);
        let apply_many =
            [Factors::apply_many, Factors::apply_many_transpose, Factors::apply_many_adjoint][form];
        apply_many(factors, &mut answers, &many).unwrap();
        assert_close(answers.values(), &expected, tolerance);

        let solve = [Factors::solve, Factors::solve_transpose, Factors::solve_adjoint][form];
        let report = solve(factors, &mut x, &b).unwrap();
        assert!(
            report.backward_error.unwrap() <= 8.0 * T::EPSILON && report.method == Some(method),
            "{report:?}"
        );
        assert_close(&x, &expected[..n], 200.0 * T::EPSILON);
        let solve_many =
            [Factors::solve_many, Factors::solve_many_transpose, Factors::solve_many_adjoint][form];
        solve_many(factors, &mut answers, &many).unwrap();
        assert_close(answers.values(), &expected, 200.0 * T::EPSILON);
    }
    assert_eq!(factors.fallback(), None);
}

fn every_method_solves_in_all_three_forms<T: Scalar>(handle: &Handle) {
    for kind in Kind::ALL {
        let matrix = kind.matrix::<T>(&Matrix::laplacian([9, 5, 2]));
        let a = csr::<T>(handle, &matrix);
        for solver in solvers(handle).filter(|solver| takes(solver.method().unwrap(), kind)) {
            for inverse in [true, false] {
                let mut factors = solver.clone().with_explicit_inverse(inverse).factor(&a).unwrap();
                check(handle, &mut factors, &matrix, 19, 2000.0 * T::EPSILON);
            }
        }
        assert_eq!(solver(handle, "auto").factor(&a).unwrap().method().name(), kind.method());
    }
}

fn determinants_have_their_phase<T: Scalar>(handle: &Handle) {
    for kind in Kind::ALL {
        let matrix = kind.matrix::<T>(&Matrix::laplacian([9, 5, 2]));
        let (log_abs, sign) = matrix.log_determinant();
        // Its diagonal and its pairs dominate, so they have the signs of its eigenvalues.
        let is_negative =
            |&(i, j, value): &(usize, usize, Z)| i == j && (value.re < 0.0 || value == Z::ZERO && i % 2 == 0);
        let negative = matrix.entries.iter().filter(|entry| is_negative(entry)).count();
        for solver in solvers(handle).filter(|solver| takes(solver.method().unwrap(), kind)) {
            let factors = solver.factor(&csr::<T>(handle, &matrix)).unwrap();
            let found = factors.log_determinant().unwrap();
            let error = (found.log_abs - log_abs).abs() + (found.sign.to_complex() - sign).norm();
            assert!(error < 2000.0 * T::EPSILON, "{kind:?} by {}: {found:?}", factors.method());
            let has_inertia = matches!(factors.method(), DirectMethod::Cholesky | DirectMethod::Ldlt)
                && !(T::IS_COMPLEX && kind == Kind::Symmetric);
            let inertia = Inertia { positive: 90 - negative, negative, zero: 0 };
            assert_eq!(factors.inertia(), has_inertia.then_some(inertia));
        }
    }
}

fn check_multifrontal<T: Scalar>(handle: &Handle, laplacian: &Matrix, count: usize) {
    for kind in Kind::ALL {
        let matrix = kind.matrix::<T>(laplacian);
        let a = csr::<T>(handle, &matrix);
        let precisions = [(false, T::EPSILON), (true, f32::EPSILON.into())];
        for &(single, epsilon) in &precisions[..by_precision::<T>(2.0, 1.0) as usize] {
            let mut factors = solver(handle, kind.method()).with_single_precision(single).factor(&a).unwrap();
            // Pairs that the plan splits cause some growth.
            let tolerance = if kind == Kind::Definite { 200.0 * epsilon } else { 30.0 * epsilon.sqrt() };
            check(handle, &mut factors, &matrix, count, tolerance);
            let (b, [mut x, mut again]) =
                (vector(handle, &waves::<T>(a.shape().0, 0)), [(); 2].map(|()| nans(handle, a.shape().0)));
            factors.apply(&mut x, &b).unwrap();
            factors.refactor(&a).unwrap();
            factors.apply(&mut again, &b).unwrap();
            assert!(complex_host(&x) == complex_host(&again), "{kind:?} does not repeat its bits");
        }
    }
}

fn many_fronts_and_single_precision<T: Scalar>(handle: &Handle) {
    check_multifrontal::<T>(handle, &Matrix::laplacian([14, 13, 11]), 3);
}

#[test]
#[ignore = "needs a GPU"]
fn complex_subtrees_and_large_fronts() {
    for size in [[532, 500, 1], [38, 37, 35]] {
        check_multifrontal::<Complex<f64>>(&gpu(), &Matrix::laplacian(size), 2);
        check_multifrontal::<Complex<f32>>(&gpu(), &Matrix::laplacian(size), 2);
    }
}

/// Dense matrices without a diagonal take every kind of pivot.
fn wide_fronts_pivot_inside_their_tiles<T: Scalar>(handle: &Handle) {
    for (kind, n) in [Kind::Hermitian, Kind::Symmetric, Kind::General]
        .into_iter()
        .flat_map(|kind| [(kind, 2), (kind, 32), (kind, 75)])
    {
        let values = waves::<T>(n * n, 5);
        let places = (0..n * n).map(|k| (k / n, k % n)).filter(|(i, j)| i != j);
        let entry = |(i, j): (usize, usize)| (i, j, kind.entry(i < j, values[i.max(j) * n + i.min(j)]));
        let matrix = Matrix { shape: (n, n), entries: places.map(entry).collect() }
            .map(|_, _, value| z::<T>(value.re, value.im));
        let mut factors = solver(handle, kind.method()).factor(&csr::<T>(handle, &matrix)).unwrap();
        let (b, mut x) = (waves::<T>(n, 0), nans::<T>(handle, n));
        factors.apply(&mut x, &vector(handle, &b)).unwrap();
        assert_close(&x, &matrix.solve(&b), by_precision::<T>(1e-9, 1e-2));
        let report = factors.solve(&mut x, &vector(handle, &b)).unwrap();
        assert_close(&x, &matrix.solve(&b), report.error_bound.unwrap() + 1e-13);
        let sign = factors.log_determinant().unwrap().sign.to_complex();
        assert!((sign - matrix.log_determinant().1).norm() < by_precision::<T>(1e-9, 1e-2), "{kind:?}");
        assert_eq!(factors.fallback(), None);
    }
}

fn a_triangle_is_mirrored_as_declared<T: Scalar>(handle: &Handle) {
    for (kind, symmetry) in [
        (Kind::Definite, None),
        (Kind::Hermitian, Some(Symmetry::Hermitian)),
        (Kind::Symmetric, Some(Symmetry::Symmetric)),
    ] {
        let matrix = kind.matrix::<T>(&Matrix::laplacian([9, 8, 1]));
        for triangle in [Triangle::Lower, Triangle::Upper] {
            let mut half = matrix.clone();
            half.entries.retain(|(i, j, _)| i == j || (i > j) == (triangle == Triangle::Lower));
            let solver = solver(handle, kind.method()).with_triangle(triangle);
            let solver = symmetry.into_iter().fold(solver, |solver, symmetry| solver.with_symmetry(symmetry));
            let mut factors =
                solver.analyse(&csr::<T>(handle, &half)).unwrap().factor(&csr(handle, &half)).unwrap();
            check(handle, &mut factors, &matrix, 2, 500.0 * T::EPSILON);
        }
    }
}

/// As in a sweep that starts without damping.
fn refactor_follows_the_symmetry<T: Scalar>(handle: &Handle) {
    let laplacian = Matrix::laplacian([14, 11, 9]);
    let mut factors =
        solver(handle, "LDLT").factor(&csr::<T>(handle, &Kind::Hermitian.matrix::<T>(&laplacian))).unwrap();
    for kind in [Kind::Symmetric, Kind::Hermitian] {
        let matrix = kind.matrix::<T>(&laplacian);
        let a = csr(handle, &matrix);
        let before = handle.allocation_count();
        factors.refactor(&a).unwrap();
        // That tells a user to record a graph again.
        assert!(!T::IS_COMPLEX || handle.allocation_count() > before);
        check(handle, &mut factors, &matrix, 2, 2000.0 * T::EPSILON);
        assert_eq!(factors.inertia().is_some(), kind == Kind::Hermitian || !T::IS_COMPLEX);
    }
}

fn units_do_not_matter<T: Scalar>(handle: &Handle) {
    let unit = |i: usize| 2_f64.powi((i as i32 % 5 - 2) * by_precision::<T>(200.0, 20.0) as i32);
    for kind in Kind::ALL {
        let matrix =
            kind.matrix::<T>(&Matrix::tridiagonal(30, 4.0)).map(|i, j, value| value * unit(i) * unit(j));
        let exact = Vec::from_iter((0..30).map(|i| z::<T>(1.0, 0.5) / unit(i)));
        for solver in solvers(handle).filter(|solver| takes(solver.method().unwrap(), kind)) {
            let mut x = nans(handle, 30);
            solver.solve(&csr::<T>(handle, &matrix), &mut x, &vector(handle, &matrix.times(&exact))).unwrap();
            let errors =
                complex_host(&x).into_iter().zip(&exact).map(|(x, exact)| (x - exact).norm() / exact.norm());
            assert!(errors.fold(0.0, f64::max) < 50.0 * T::EPSILON, "{kind:?} by {solver:?}");
        }
    }
}

fn real_factors_take_complex_right_hand_sides<T: Real>(handle: &Handle)
where
    Complex<T>: Scalar<Real = T>,
{
    let matrix = Kind::General.matrix::<T>(&Matrix::laplacian([9, 8, 3]));
    let mut factors = solver(handle, "auto").factor(&csr::<T>(handle, &matrix)).unwrap();
    let (expected, mut x) = (waves::<Complex<T>>(216, 0), nans(handle, 216));
    let [b, of_transpose] = [&matrix, &matrix.transposed()].map(|a| vector(handle, &a.times(&expected)));
    let report = factors.solve_complex(&mut x, &b).unwrap();
    assert_close(&x, &expected, 100.0 * T::EPSILON);
    assert!(
        (report.rhs_norm / b.norm2().unwrap() - 1.0).abs() < 1e-12
            && report.error_bound.unwrap() < 1000.0 * T::EPSILON
    );
    factors.solve_complex_transpose(&mut x, &of_transpose).unwrap();
    assert_close(&x, &expected, 100.0 * T::EPSILON);
    factors.apply_complex(&mut x, &b).unwrap();
    assert_close(&x, &expected, 1000.0 * T::EPSILON);
    factors.apply_complex_transpose(&mut x, &of_transpose).unwrap();
    assert_close(&x, &expected, 1000.0 * T::EPSILON);

    // The real part is solved before the imaginary one is refused.
    let before = complex_host(&x);
    assert_error!(
        factors.solve_complex(&mut x, &vector(handle, &[Z::new(1.0, f64::NAN); 216])),
        cudirect::Error::NotFinite { .. }
    );
    assert_eq!(complex_host(&x), before);
}
