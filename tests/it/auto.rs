//! The method `auto`.

use cudirect::{DirectMethod, Error, Handle, MultiVector, Real, Triangle};

use crate::accuracy::growing;
use crate::patterns::triangle;
use crate::reference::Matrix;
use crate::support::{assert_close, by_precision, csr, host, nans, sines, solver, vector};

in_reals!(it_follows_the_values_from_method_to_method);
in_f64!(it_solves_what_makes_lu_unstable, it_iterates_only_on_a_definite_matrix_that_does_not_fit);

fn it_follows_the_values_from_method_to_method<T: Real>(handle: &Handle) {
    let with = |diagonal, above| {
        Matrix::tridiagonal(12, diagonal).map(|i, j, value| if j > i { above } else { value })
    };
    let (expected, mut x) = (sines(12, 0), nans::<T>(handle, 12));
    let mut factors = solver(handle, "AUTO").factor(&csr::<T>(handle, &with(3.0, -1.0))).unwrap();
    for (matrix, method) in [
        (with(4.0, -1.0), DirectMethod::Cholesky),
        (with(0.7, -1.0), DirectMethod::Ldlt),
        (with(3.0, 1.0), DirectMethod::Lu),
    ] {
        factors.refactor(&csr(handle, &matrix)).unwrap();
        let report = factors.solve(&mut x, &vector(handle, &matrix.times(&expected))).unwrap();
        assert_eq!((factors.method(), report.method, factors.fallback()), (method, Some(method), None));
        assert_close(&x, &expected, by_precision::<T>(1e-13, 1e-4));
    }
    assert_error!(factors.refactor(&csr(handle, &Matrix::laplacian([4, 3, 1]))), Error::PatternMismatch);
    assert_error!(factors.refactor(&csr(handle, &Matrix::neumann([12, 1, 1]))), Error::Singular { .. });
    assert_error!(factors.solve(&mut x, &vector(handle, &expected)), Error::NotFactored);
}

fn it_solves_what_makes_lu_unstable(handle: &Handle) {
    for (matrix, hopeless) in
        [(growing(120, false), false), (growing(80, true), false), (growing(400, true), true)]
    {
        let expected = Vec::from_iter((0..matrix.shape.0).map(|i| 2.0 + (i as f64).sin()));
        let (mut factors, mut x) = (
            solver(handle, "auto").factor(&csr::<f64>(handle, &matrix)).unwrap(),
            nans(handle, expected.len()),
        );
        factors.solve(&mut x, &vector(handle, &matrix.times(&expected))).unwrap();
        assert_close(&x, &expected, 1e-11);
        assert!(!hopeless || factors.method() == DirectMethod::QrHost, "{factors:?}");
        assert_eq!(
            factors.method() != DirectMethod::Lu,
            factors.fallback().is_some_and(|why| why.contains("unstable"))
        );
    }
}

fn it_iterates_only_on_a_definite_matrix_that_does_not_fit(handle: &Handle) {
    let (matrix, expected) = (Matrix::laplacian([14; 3]), sines(2744, 0));
    let small = solver(handle, "auto").with_memory_budget(100_000).with_triangle(Triangle::Lower);
    let lower = |shift: f64| {
        csr::<f64>(
            handle,
            &triangle(&matrix, Triangle::Lower).map(|i, j, value| value - shift * f64::from(i == j)),
        )
    };
    let (mut factors, mut x) = (small.factor(&lower(-1.0)).unwrap(), nans(handle, 2744));
    assert!(factors.method() == DirectMethod::Auto && factors.hierarchy().unwrap().levels().len() > 1);
    assert!(
        ["block size", "rigid-body modes"].iter().all(|words| factors.fallback().unwrap().contains(words))
    );

    factors.refactor(&lower(0.0)).unwrap();
    let b = matrix.times(&expected);
    assert_eq!(factors.solve(&mut x, &vector(handle, &b)).unwrap().method, None);
    assert_close(&x, &expected, 1e-6);
    let (mut both, before) = (MultiVector::zeros(handle, (2744, 2)).unwrap(), host(&x));
    factors
        .solve_many(&mut both, &MultiVector::from_slice(handle, (2744, 2), 2744, &b.repeat(2)).unwrap())
        .unwrap();
    assert_eq!(host(both.values()), before.repeat(2));
    assert_error!(factors.solve(&mut x, &nans(handle, 2744)), Error::NotFinite { .. });
    assert_eq!(host(&x), before);

    // The least eigenvalue is 0.131.
    for shift in [0.132, 0.5] {
        assert_error!(small.factor(&lower(shift)), Error::OutOfMemory { .. });
    }
}
