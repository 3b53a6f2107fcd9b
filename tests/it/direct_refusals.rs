use cudirect::{Error, ErrorKind, Handle, MultiVector, Scalar, SolverControl, SolverDirect};

use crate::reference::Matrix;
use crate::support::{assert_close, by_precision, csr, host, nans, solver, solvers, vector};

everywhere!(
    bad_input_leaves_x_untouched,
    singular_matrices_are_refused_by_every_method,
    a_small_block_does_not_hide_in_a_large_matrix,
    a_zero_row_is_named,
    an_innocent_row_is_not_named,
    mirroring_does_not_hide_singularity,
    overflow_does_not_pass_for_accuracy,
    a_budget_holds_with_a_dense_row,
    cholesky_names_an_unequal_pair_but_takes_rounding,
    a_failed_refactor_is_not_sticky,
    another_pattern_changes_nothing,
    memory_is_counted_before_it_is_taken,
    one_bad_column_leaves_all_untouched,
);

fn bad_input_leaves_x_untouched<T: Scalar>(handle: &Handle) {
    let a = csr::<T>(handle, &Matrix::tridiagonal(2, 2.0));
    let (b, mut x) = (vector(handle, &[1.0, 1.0]), vector(handle, &[7.0, 8.0]));
    let tiny = by_precision::<T>(f64::MIN_POSITIVE, f32::MIN_POSITIVE.into());
    for solver in solvers(handle) {
        assert_error!(solver.solve(&a, &mut x, &nans(handle, 3)), Error::SizeMismatch { what: "b", .. });
        assert_error!(solver.solve(&a, &mut nans(handle, 3), &b), Error::SizeMismatch { what: "x", .. });
        assert_error!(
            solver.solve(&csr(handle, &Matrix::dense(&[[1.0, 2.0]])), &mut x, &b),
            Error::NotSquare { rows: 1, columns: 2 }
        );
        assert_error!(
            solver.solve(&a, &mut x, &vector(handle, &[1.0, f64::NAN])),
            Error::NotFinite { what: "b", row: Some(1), .. }
        );
        assert_error!(
            solver.solve(&csr(&Handle::cpu(), &Matrix::tridiagonal(2, 2.0)), &mut x, &b),
            Error::HandleMismatch { .. }
        );
        let overflowing = csr(handle, &Matrix::dense(&[[tiny, 0.0], [0.0, 1.0]]));
        assert_error!(
            solver.solve(&overflowing, &mut x, &vector(handle, &[1e9, 1.0])),
            Error::Overflow { .. }
        );
    }
    let message = assert_error!(solver(handle, "QR").solve(&a, &mut x, &b), Error::UnknownMethod { .. });
    assert!(["QR", "Cholesky", "LU_dense", "LU_host"].iter().all(|word| message.contains(word)));
    assert_error!(
        SolverDirect::new(handle, SolverControl::new(1, f64::NAN), "LU_host").solve(&a, &mut x, &b),
        Error::InvalidArgument(_)
    );
    assert_eq!(host(&x), [7.0, 8.0]);
}

fn singular_matrices_are_refused_by_every_method<T: Scalar>(handle: &Handle) {
    let neumann = |size| {
        let matrix = Matrix::laplacian(size);
        let sums = matrix.times(&vec![1.0; matrix.shape.0]);
        matrix.map(|i, j, value| 0.1 * if i == j { value - sums[i] } else { value })
    };
    for matrix in [Matrix::dense(&[[1.0, 2.0], [2.0, 4.0]]), neumann([3, 1, 1]), neumann([9, 7, 1])] {
        let n = matrix.shape.0;
        for solver in solvers(handle) {
            let mut x = vector::<T>(handle, &vec![7.0; n]);
            assert_error!(
                solver.solve(&csr(handle, &matrix), &mut x, &vector(handle, &vec![1.0; n])),
                Error::Singular { .. }
            );
            assert_eq!(host(&x), vec![7.0; n]);
        }
    }
}

fn a_small_block_does_not_hide_in_a_large_matrix<T: Scalar>(handle: &Handle) {
    for (method, n) in [("Cholesky", 50_000), ("LU_host", 50_000), ("LU_dense", 500)] {
        let with_block = |diagonal: f64, coupling: f64| {
            let mut entries = Matrix::tridiagonal(n, 2.001).entries;
            entries.extend([
                (n, n, diagonal),
                (n, n + 1, coupling),
                (n + 1, n, coupling),
                (n + 1, n + 1, diagonal),
            ]);
            solver(handle, method).factor(&csr::<T>(handle, &Matrix { shape: (n + 2, n + 2), entries }))
        };
        for size in [2.0, 3.0, 7.0] {
            assert_error!(with_block(size, size), Error::Singular { .. });
        }
        let gap = 1024.0 * T::EPSILON;
        let (b, mut x) = (vector(handle, &vec![1.0; n + 2]), nans(handle, n + 2));
        let condition = with_block(1.0, 1.0 - gap).unwrap().solve(&mut x, &b).unwrap().condition.unwrap();
        assert!((1.9..4.1).contains(&(condition * gap)), "{method}: {condition}");
    }
}

fn a_zero_row_is_named<T: Scalar>(handle: &Handle) {
    for entries in [vec![(0, 0, 1.0), (1, 1, 0.0), (2, 2, 1.0)], vec![(0, 0, 1.0), (2, 2, 1.0)]] {
        let a = csr::<T>(handle, &Matrix { shape: (3, 3), entries });
        for solver in solvers(handle) {
            assert_error!(solver.factor(&a), Error::Singular { row: Some(1) });
        }
    }
}

fn cholesky_names_an_unequal_pair_but_takes_rounding<T: Scalar>(handle: &Handle) {
    let cholesky = solver(handle, "Cholesky");
    let with_corner = |corner| csr::<T>(handle, &Matrix::dense(&[[4.0, corner], [1.0, 3.0]]));
    let message = assert_error!(
        cholesky.factor(&with_corner(9.0)),
        Error::NotSymmetric { .. } | Error::NotHermitian { .. }
    );
    assert!(message.contains("(0, 1)") && message.contains("(1, 0)") && message.contains("9e0"), "{message}");
    assert_error!(
        cholesky.factor(&with_corner(0.0)),
        Error::NotSymmetric { .. } | Error::NotHermitian { .. }
    );

    let mut x = nans(handle, 2);
    cholesky.solve(&with_corner(1.0 + 2.0 * T::EPSILON), &mut x, &vector(handle, &[5.0, 4.0])).unwrap();
    assert_close(&x, &[1.0, 1.0], 4.0 * T::EPSILON);
}

fn a_failed_refactor_is_not_sticky<T: Scalar>(handle: &Handle) {
    let (good, indefinite) =
        (Matrix::dense(&[[4.0, 2.0], [2.0, 4.0]]), Matrix::dense(&[[1.0, 2.0], [2.0, 1.0]]));
    let (b, mut x) = (vector::<T>(handle, &[6.0, 6.0]), nans(handle, 2));
    assert_error!(
        solver(handle, "Cholesky").factor(&csr::<T>(handle, &indefinite)),
        Error::NotPositiveDefinite { row: Some(_), .. }
    );

    let analysis = solver(handle, "Cholesky").analyse(&csr(handle, &indefinite)).unwrap();
    assert_error!(analysis.factor(&csr(handle, &indefinite)), Error::NotPositiveDefinite { .. });
    let mut factors = analysis.factor(&csr(handle, &good)).unwrap();
    assert_error!(factors.refactor(&csr(handle, &indefinite)), Error::NotPositiveDefinite { .. });
    assert_error!(factors.solve(&mut x, &b), Error::NotFactored);
    assert_error!(factors.apply(&mut x, &b), Error::NotFactored);
    factors.refactor(&csr(handle, &good)).unwrap();
    factors.solve(&mut x, &b).unwrap();
    assert_close(&x, &[1.0, 1.0], 4.0 * T::EPSILON);
}

fn another_pattern_changes_nothing<T: Scalar>(handle: &Handle) {
    let first = Matrix::dense(&[[2.0, 1.0, 0.0], [1.0, 2.0, 0.0], [0.0, 0.0, 2.0]]);
    let second = Matrix::dense(&[[2.0, 0.0, 0.0], [0.0, 2.0, 1.0], [0.0, 1.0, 2.0]]);
    for solver in solvers(handle) {
        // The stored zeros must stay in the pattern for the first refactor to fit.
        let mut factors = solver.factor(&csr::<T>(handle, &first.map(|i, j, _| f64::from(i == j)))).unwrap();
        factors.refactor(&csr(handle, &first)).unwrap();
        assert_error!(factors.refactor(&csr(handle, &second)), Error::PatternMismatch);
        let mut x = nans(handle, 3);
        factors.solve(&mut x, &vector(handle, &[3.0, 3.0, 2.0])).unwrap();
        assert_close(&x, &[1.0; 3], 4.0 * T::EPSILON);
    }
}

fn memory_is_counted_before_it_is_taken<T: Scalar>(handle: &Handle) {
    let (cube, small) =
        (csr::<T>(handle, &Matrix::laplacian([32; 3])), csr::<T>(handle, &Matrix::tridiagonal(10, 4.0)));
    for solver in solvers(handle).map(|solver| solver.with_memory_budget(1 << 20)) {
        assert_error!(solver.factor(&cube), Error::OutOfMemory { needed, available: 1_048_576, .. } if needed > 1 << 22);
        assert_eq!(solver.factor(&small).unwrap().unknowns(), 10);
    }
    let (cholesky, in_use) = (solver(handle, "Cholesky"), handle.memory_in_use());
    assert!(cholesky.analyse(&cube).unwrap().device_bytes() > 1 << 22 && handle.memory_in_use() == in_use);
    let long = csr::<T>(handle, &Matrix::tridiagonal(1_000_000, 4.0));
    assert_error!(solver(handle, "LU_dense").factor(&long), Error::OutOfMemory { needed, .. } if needed as f64 >= by_precision::<T>(8e12, 4e12));
}

fn one_bad_column_leaves_all_untouched<T: Scalar>(handle: &Handle) {
    let mut factors =
        solver(handle, "LU_dense").factor(&csr::<T>(handle, &Matrix::tridiagonal(2, 2.0))).unwrap();
    let b = MultiVector::from_slice(handle, (2, 2), 2, &[1.0, 1.0, 1.0, f64::INFINITY].map(T::of)).unwrap();
    let mut x = MultiVector::zeros(handle, (2, 2)).unwrap();
    assert_error!(factors.solve_many(&mut x, &b), Error::NotFinite { .. });
    assert_error!(
        factors.solve_many(&mut x, &MultiVector::zeros(handle, (4, 1)).unwrap()),
        Error::SizeMismatch { .. }
    );
    assert_eq!(host(x.values()), [0.0; 4]);
}

fn an_innocent_row_is_not_named<T: Scalar>(handle: &Handle) {
    let a = csr::<T>(handle, &Matrix::dense(&[[1.0, 1.0, 0.0], [0.0, 0.0, 1.0], [1.0, 1.0, 0.0]]));
    assert_error!(solver(handle, "LU_dense").factor(&a), Error::Singular { row } if row != Some(1));
}

fn mirroring_does_not_hide_singularity<T: Scalar>(handle: &Handle) {
    let a = csr::<T>(handle, &Matrix::dense(&[[1.0, 1.0 + 18.0 * T::EPSILON]; 2]));
    for solver in solvers(handle) {
        assert_error!(solver.factor(&a), Error::Singular { .. });
    }
}

fn overflow_does_not_pass_for_accuracy<T: Scalar>(handle: &Handle) {
    // Wilkinson's matrix, on which partial pivoting loses every digit.
    let huge = by_precision::<T>(f64::MAX, f32::MAX.into()) / 16.0;
    let row = |i: usize| {
        (0..100).filter(move |&j| j <= i || j == 99).map(move |j| (i, j, if j < i { -huge } else { huge }))
    };
    let matrix = Matrix { shape: (100, 100), entries: (0..100).flat_map(row).collect() };
    let exact = Vec::from_iter((0..100).map(|i| (-1_f64).powi(i) * (1.0 + f64::from(i).sin() / 8.0)));
    for method in ["LU_dense", "LU_host"] {
        let mut x = nans::<T>(handle, 100);
        match solver(handle, method).solve(
            &csr(handle, &matrix),
            &mut x,
            &vector(handle, &matrix.times(&exact)),
        ) {
            Ok(_) => assert_close(&x, &exact, 1e4 * T::EPSILON),
            Err(error) => assert_eq!(error.kind(), ErrorKind::NoSolution, "{error}"),
        }
    }
}

fn a_budget_holds_with_a_dense_row<T: Scalar>(handle: &Handle) {
    let band = (0..1999).flat_map(|i| [(i, i, 0.5), (i, i + 1, 1.0)]);
    let matrix =
        Matrix { shape: (2000, 2000), entries: band.chain((0..2000).map(|j| (1999, j, 1.0))).collect() };
    let solver = solver(handle, "LU_host").with_memory_budget(1 << 20);
    assert_error!(solver.factor(&csr::<T>(handle, &matrix)), Error::OutOfMemory { .. });
}
