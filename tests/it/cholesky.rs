//! What is particular to the supernodal Cholesky: its patterns, its analysis and its options.

use cudirect::{
    Error, Factors, Handle, MultiVector, Ordering, Scalar, SolverCg, SolverControl, SolverDirect, Triangle,
    Vector,
};

use crate::patterns;
use crate::reference::{Matrix, norm};
use crate::support::{assert_close, by_precision, csr, host, nans, runs_graphs, sines, solver, vector};

everywhere!(
    irregular_patterns,
    wide_fronts,
    a_bad_pivot_is_named_in_the_callers_numbering,
    ill_conditioned_matrices_reach_rounding_level,
    an_analysis_states_its_memory_and_is_reused,
    a_tight_budget_gives_up_the_dense_top,
    many_columns_keep_to_the_budget,
    a_factor_past_the_limit_is_refused,
    refactor_allocates_nothing,
    a_triangle_gives_the_same_bits,
    a_one_sided_zero_is_symmetric,
    options_are_checked,
    a_factor_in_f32_is_refined,
    rounding_is_not_taken_for_indefiniteness,
    solves_run_inside_a_graph_and_repeat,
);

fn cholesky(handle: &Handle) -> SolverDirect {
    solver(handle, "Cholesky")
}

fn natural(matrix: &Matrix) -> Ordering {
    Ordering::Given((0..matrix.shape.0).collect())
}

/// Unrefined solves with one right-hand side and with these numbers of them.
#[track_caller]
fn check_apply<T: Scalar>(
    handle: &Handle,
    factors: &mut Factors<T>,
    matrix: &Matrix,
    counts: &[usize],
    tolerance: f64,
) {
    let n = matrix.shape.0;
    for &columns in [1].iter().chain(counts) {
        let exact = sines(n * columns, columns);
        let b: Vec<T> = exact.chunks(n).flat_map(|x| matrix.times(x)).map(T::of).collect();
        let [mut x, b] = [vec![T::of(f64::NAN); b.len()], b]
            .map(|values| MultiVector::from_slice(handle, (n, columns), n, &values).unwrap());
        factors.apply_many(&mut x, &b).unwrap();
        assert_close(x.values(), &exact, tolerance);
    }
}

fn irregular_patterns<T: Scalar>(handle: &Handle) {
    for (name, matrix) in patterns::irregular() {
        println!("{name}");
        let a = csr::<T>(handle, &matrix);
        for (ordering, dense_top) in
            [(Ordering::Auto, true), (Ordering::NestedDissection, false), (natural(&matrix), false)]
        {
            let mut factors =
                cholesky(handle).with_ordering(ordering).with_explicit_inverse(dense_top).factor(&a).unwrap();
            check_apply(handle, &mut factors, &matrix, &[3, 17], 2000.0 * T::EPSILON);
        }
    }
}

fn wide_fronts<T: Scalar>(handle: &Handle) {
    let matrix = patterns::wide_fronts();
    let mut factors =
        cholesky(handle).with_ordering(natural(&matrix)).factor(&csr::<T>(handle, &matrix)).unwrap();
    check_apply(handle, &mut factors, &matrix, &[16], 2000.0 * T::EPSILON);

    let indefinite = matrix.map(|i, j, value| if (i, j) == (700, 700) { 1e-9 } else { value });
    assert_error!(
        factors.refactor(&csr(handle, &indefinite)),
        Error::NotPositiveDefinite { row: Some(700), .. }
    );
    factors.refactor(&csr(handle, &matrix)).unwrap();
    check_apply(handle, &mut factors, &matrix, &[], 2000.0 * T::EPSILON);
}

fn a_bad_pivot_is_named_in_the_callers_numbering<T: Scalar>(handle: &Handle) {
    let matrix = Matrix::laplacian([17, 16, 9]);
    let analysis = cholesky(handle).analyse(&csr::<T>(handle, &matrix)).unwrap();
    let (order, mut factors) = (analysis.permutation(), analysis.factor(&csr(handle, &matrix)).unwrap());
    for first in [0, 1000, *order.last().unwrap() / 17 * 17] {
        // These two rows alone make the matrix indefinite, which shows at the later one.
        let pair = [first, first + 1];
        let later = *order.iter().rfind(|row| pair.contains(row)).unwrap();
        let strong = |i, j| i != j && pair.contains(&i) && pair.contains(&j);
        let indefinite = csr(handle, &matrix.map(|i, j, value| if strong(i, j) { 50.0 } else { value }));
        assert_error!(factors.refactor(&indefinite), Error::NotPositiveDefinite { row, .. } if row == Some(later));
    }
    factors.refactor(&csr(handle, &matrix)).unwrap();
    check_apply(handle, &mut factors, &matrix, &[], 2000.0 * T::EPSILON);
}

fn ill_conditioned_matrices_reach_rounding_level<T: Scalar>(handle: &Handle) {
    // A beam, whose condition grows as n⁴, and a Hilbert matrix.
    let n = by_precision::<T>(4000.0, 30.0) as usize;
    let band =
        |i: usize| (i.saturating_sub(2)..n.min(i + 3)).map(move |j| (i, j, [6.0, -4.0, 1.0][i.abs_diff(j)]));
    let beam = Matrix { shape: (n, n), entries: (0..n).flat_map(band).collect() };
    let n = by_precision::<T>(10.0, 5.0) as usize;
    let entry = |k| (k / n, k % n, T::of(1.0 / (k / n + k % n + 1) as f64).to_complex().re);
    for matrix in [beam, Matrix { shape: (n, n), entries: (0..n * n).map(entry).collect() }] {
        let n = matrix.shape.0;
        let (mut x, b) = (nans::<T>(handle, n), vector(handle, &matrix.times(&sines(n, 0))));
        let report = cholesky(handle).factor(&csr(handle, &matrix)).unwrap().solve(&mut x, &b).unwrap();
        assert!(report.condition.unwrap() * T::EPSILON > 1e-4, "{report:?}");
        assert!(report.backward_error.unwrap() <= T::EPSILON, "{report:?}");
        assert!(norm(&matrix.residual(&host(&x), &host(&b))) < 20.0 * T::EPSILON * norm(&host(&b)));
    }
}

fn an_analysis_states_its_memory_and_is_reused<T: Scalar>(handle: &Handle) {
    let matrix = Matrix::laplacian([14, 13, 12]);
    for (solver, given) in [
        (cholesky(handle), matrix.map(|_, _, value| value)),
        (cholesky(handle).with_triangle(Triangle::Upper), patterns::triangle(&matrix, Triangle::Upper)),
    ] {
        let a = csr::<T>(handle, &given);
        let (at_rest, allocations) = (handle.memory_in_use(), handle.allocation_count());
        let analysis = solver.analyse(&a).unwrap();
        assert_eq!(handle.allocation_count(), allocations);
        assert!(analysis.factor_bytes() >= analysis.factor_nnz() as usize * size_of::<T>());

        let mut first = analysis.factor(&a).unwrap();
        assert_eq!(handle.memory_in_use() - at_rest, analysis.device_bytes());
        let mut second = analysis.factor(&csr(handle, &given.map(|_, _, value| 3.0 * value))).unwrap();
        check_apply(handle, &mut first, &matrix, &[], 2000.0 * T::EPSILON);
        check_apply(handle, &mut second, &matrix.map(|_, _, value| 3.0 * value), &[], 2000.0 * T::EPSILON);
        assert_error!(
            analysis.factor(&csr(handle, &Matrix::laplacian([13, 14, 12]))),
            Error::PatternMismatch
        );

        let again = solver.with_ordering(Ordering::Given(analysis.permutation())).analyse(&a).unwrap();
        assert_eq!((again.factor_nnz(), again.flops()), (analysis.factor_nnz(), analysis.flops()));
    }
    let path = Matrix::tridiagonal(50, 2.0);
    let analysis = cholesky(handle).with_ordering(natural(&path)).analyse(&csr::<T>(handle, &path)).unwrap();
    assert_eq!((analysis.unknowns(), analysis.factor_nnz(), analysis.flops()), (50, 99, 49.0 * 4.0 + 1.0));
}

fn a_tight_budget_gives_up_the_dense_top<T: Scalar>(handle: &Handle) {
    let a = csr::<T>(handle, &Matrix::laplacian([30, 30, 1]));
    let least = cholesky(handle).with_explicit_inverse(false).analyse(&a).unwrap().device_bytes();
    assert_eq!(cholesky(handle).with_memory_budget(least).analyse(&a).unwrap().device_bytes(), least);
    assert_error!(
        cholesky(handle).with_memory_budget(least - 1).analyse(&a),
        Error::OutOfMemory { needed, available, .. } if (needed, available) == (least as u128, least as u128 - 1)
    );
}

fn many_columns_keep_to_the_budget<T: Scalar>(handle: &Handle) {
    let matrix = Matrix::laplacian([40, 30, 1]);
    let (n, a) = (matrix.shape.0, csr::<T>(handle, &matrix));
    let budget = cholesky(handle).analyse(&a).unwrap().device_bytes();
    // The columns differ in how many steps they need.
    let exact: Vec<f64> = sines(n * 19, 0).iter().enumerate().map(|(k, x)| x * (k / n % 3) as f64).collect();
    let b: Vec<T> = exact.chunks(n).flat_map(|x| matrix.times(x)).map(T::of).collect();
    let b = MultiVector::from_slice(handle, (n, 19), n, &b).unwrap();
    for limit in [budget, usize::MAX] {
        let mut x = MultiVector::from_slice(handle, (n, 19), n, &vec![T::of(f64::NAN); n * 19]).unwrap();
        let at_rest = handle.memory_in_use();
        let mut factors = cholesky(handle).with_memory_budget(limit).factor(&a).unwrap();
        let reports = factors.solve_many(&mut x, &b).unwrap();
        assert_close(x.values(), &exact, 200.0 * T::EPSILON);
        assert!(reports.iter().all(|report| report.backward_error.unwrap() <= 2.0 * T::EPSILON));
        assert_eq!((reports.len(), reports[18].steps, reports[18].residual_norm), (19, 1, 0.0));
        assert!(handle.memory_in_use() - at_rest <= limit);
    }
}

fn a_factor_past_the_limit_is_refused<T: Scalar>(handle: &Handle) {
    let hub_first = patterns::on_edges(400_000, (1..400_000).map(|i| (0, i)));
    assert_error!(
        cholesky(handle).with_ordering(natural(&hub_first)).factor(&csr::<T>(handle, &hub_first)),
        Error::TooLarge { size: 80_000_200_000, .. }
    );
}

fn refactor_allocates_nothing<T: Scalar>(handle: &Handle) {
    for edge in [10, 40] {
        let matrix = patterns::triangle(&Matrix::laplacian([edge, edge, 1]), Triangle::Lower);
        let mut a = csr::<T>(handle, &matrix);
        let indefinite = csr(handle, &matrix.map(|i, j, value| if i == j { 1.0 } else { value }));
        let mut factors = cholesky(handle).with_triangle(Triangle::Lower).factor(&a).unwrap();
        let before = handle.allocation_count();
        a.scale(T::of(3.0)).unwrap();
        assert_error!(factors.refactor(&indefinite), Error::NotPositiveDefinite { .. });
        factors.refactor(&a).unwrap();
        assert_eq!(handle.allocation_count(), before);

        a.scale(T::of(f64::INFINITY)).unwrap();
        assert_error!(factors.refactor(&a), Error::NotFinite { row: Some(0), .. });
    }
}

fn a_triangle_gives_the_same_bits<T: Scalar>(handle: &Handle) {
    for matrix in [Matrix::dense(&[[4.0, 1.0], [1.0, 3.0]]), patterns::random_graph(1500, 2)] {
        let n = matrix.shape.0;
        let b = vector::<T>(handle, &matrix.times(&vec![1.0; n]));
        let solve = |solver: SolverDirect, given: &Matrix| {
            let mut x = nans(handle, n);
            solver.solve(&csr(handle, given), &mut x, &b).map(|_| x)
        };
        for method in ["Cholesky", "LU_dense", "LU_host"] {
            let whole = solve(solver(handle, method), &matrix).unwrap();
            assert_close(&whole, &vec![1.0; n], 100.0 * T::EPSILON);
            for half in [Triangle::Lower, Triangle::Upper] {
                let declared =
                    solver(handle, method).with_triangle(half).with_symmetry(cudirect::Symmetry::Hermitian);
                assert_eq!(
                    host(&solve(declared.clone(), &patterns::triangle(&matrix, half)).unwrap()),
                    host(&whole)
                );
                let message = assert_error!(solve(declared, &matrix), Error::InvalidMatrix(_));
                assert!(message.contains("triangle, but stores entry"), "{message}");
            }
        }
    }
}

fn a_one_sided_zero_is_symmetric<T: Scalar>(handle: &Handle) {
    let mut matrix = Matrix::tridiagonal(1200, 4.0);
    matrix.entries.extend([(0, 900, 0.0), (1100, 7, 0.0)]);
    let mut factors = cholesky(handle).factor(&csr::<T>(handle, &matrix)).unwrap();
    check_apply(handle, &mut factors, &matrix, &[], 100.0 * T::EPSILON);
}

fn options_are_checked<T: Scalar>(handle: &Handle) {
    let a = csr::<T>(handle, &Matrix::tridiagonal(3, 2.0));
    let given = |rows: &[usize]| cholesky(handle).with_ordering(Ordering::Given(rows.to_vec())).factor(&a);
    assert_error!(given(&[0, 1]), Error::SizeMismatch { expected: 3, found: 2, .. });
    assert!(assert_error!(given(&[2, 1, 2]), Error::InvalidArgument(_)).contains("row 2 twice"));
    assert!(assert_error!(given(&[0, 1, usize::MAX]), Error::InvalidArgument(_)).contains("outside 0..3"));

    for half in [Triangle::Lower, Triangle::Upper] {
        let undeclared = csr::<T>(handle, &patterns::triangle(&Matrix::tridiagonal(3, 2.0), half));
        assert!(
            assert_error!(cholesky(handle).analyse(&undeclared), Error::InvalidMatrix(_))
                .contains("with_triangle")
        );
        assert!(
            assert_error!(
                cholesky(handle).factor(&undeclared),
                Error::NotSymmetric { .. } | Error::NotHermitian { .. }
            )
            .contains("one triangle")
        );
    }

    let lu = solver(handle, "LU_host");
    assert_error!(lu.analyse(&a), Error::InvalidArgument(_));
    assert_error!(lu.clone().with_ordering(Ordering::MinimumDegree).factor(&a), Error::InvalidArgument(_));
    assert_error!(lu.with_single_precision(true).factor(&a), Error::InvalidArgument(_));

    let empty = csr::<T>(handle, &Matrix::tridiagonal(0, 2.0));
    for ordering in [Ordering::Auto, Ordering::NestedDissection, Ordering::Given(Vec::new())] {
        let analysis = cholesky(handle).with_ordering(ordering).analyse(&empty).unwrap();
        assert_eq!((analysis.factor_nnz(), analysis.factor(&empty).unwrap().unknowns()), (0, 0));
    }
}

fn a_factor_in_f32_is_refined<T: Scalar>(handle: &Handle) {
    let (single, matrix) = (cholesky(handle).with_single_precision(true), Matrix::laplacian([15, 14, 13]));
    let (n, a) = (matrix.shape.0, csr::<T>(handle, &matrix));
    let analysis = single.analyse(&a).unwrap();
    assert_eq!(
        analysis.factor_bytes() * size_of::<T>(),
        size_of::<T::Single>() * cholesky(handle).analyse(&a).unwrap().factor_bytes()
    );
    let mut factors = analysis.factor(&a).unwrap();
    check_apply(handle, &mut factors, &matrix, &[5], 1e-4);

    // The vectors keep the range of their own precision.
    for size in [1.0, by_precision::<T>(2_f64.powi(-600), 1.0), by_precision::<T>(2_f64.powi(600), 1.0)] {
        let (exact, mut x) = (Vec::from_iter(sines(n, 0).iter().map(|x| size * x)), nans(handle, n));
        let report = factors.solve(&mut x, &vector(handle, &matrix.times(&exact))).unwrap();
        assert!(report.backward_error.unwrap() <= 2.0 * T::EPSILON, "{report:?}");
        assert_close(&x, &exact, 100.0 * T::EPSILON);
    }

    // This right-hand side spans more than f32 can.
    let (path, control) =
        (Matrix::tridiagonal(1500, 3.0), SolverControl::new(0, by_precision::<T>(1e-14, 1e-5)));
    let bump = Vec::from_iter((0..1500).map(|i| (-f64::from(i - 750).powi(2) / 2000.0).exp()));
    let solver = SolverDirect::new(handle, control, "Cholesky").with_single_precision(true);
    let report =
        solver.solve(&csr::<T>(handle, &path), &mut nans(handle, 1500), &vector(handle, &bump)).unwrap();
    assert!(report.relative_residual() < 4.0 * T::EPSILON, "{report:?}");

    let close = csr::<T>(handle, &Matrix::dense(&[[1.0, 1.0], [1.0, 1.0 + 1e-10]]));
    let in_f64 = size_of::<T::Real>() == 8;
    assert_eq!(cholesky(handle).factor(&close).is_ok(), in_f64);
    assert_eq!(matches!(single.factor(&close).unwrap_err(), Error::NeedsDoublePrecision), in_f64);
}

fn rounding_is_not_taken_for_indefiniteness<T: Scalar>(handle: &Handle) {
    // A Gaussian kernel: positive definite, with long rows and eigenvalues far below the rounding of f32.
    let (n, points) = (1100, sines(2200, 0));
    let distance = |i: usize, j: usize| (points[i] - points[j]).hypot(points[n + i] - points[n + j]);
    let entry =
        |k| (k / n, k % n, (-distance(k / n, k % n).powi(2) / 36.0).exp() + 1e-8 * f64::from(k / n == k % n));
    let a = csr::<T>(handle, &Matrix { shape: (n, n), entries: (0..n * n).map(entry).collect() });
    let error = cholesky(handle).with_single_precision(true).factor(&a).unwrap_err();
    assert!(matches!(error, Error::NeedsDoublePrecision | Error::Singular { .. }), "{error}");
    assert_eq!(cholesky(handle).factor(&a).is_ok(), size_of::<T::Real>() == 8);
}

fn solves_run_inside_a_graph_and_repeat<T: Scalar>(handle: &Handle) {
    let matrix = Matrix::laplacian([21, 20, 11]);
    let (a, b) = (csr::<T>(handle, &matrix), vector(handle, &sines(matrix.shape.0, 0)));
    let nearby = csr(handle, &matrix.map(|i, j, value| if i == j { 1.05 * value } else { value }));
    let answer = || {
        let control = SolverControl::new(30, 0.0).with_reduction(by_precision::<T>(1e-12, 1e-5));
        let mut cg =
            SolverCg::new(handle, control).prepare(&a, cholesky(handle).factor(&nearby).unwrap()).unwrap();
        let mut x = Vector::zeros(handle, b.len()).unwrap();
        let report = cg.solve(&mut x, &b).unwrap();
        assert!(report.steps > 2 && report.captured == runs_graphs(handle), "{report:?}");
        host(&x)
    };
    assert_eq!(answer(), answer());
}

#[test]
fn the_ordering_does_not_depend_on_threads() {
    let order = |threads: usize, matrix: &Matrix| {
        let (handle, pool) =
            (Handle::cpu(), rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
        let solver = cholesky(&handle).with_ordering(Ordering::NestedDissection);
        pool.install(|| solver.analyse(&csr::<f64>(&handle, matrix)).unwrap().permutation())
    };
    for matrix in [&Matrix::laplacian([20, 18, 16]), &patterns::random_graph(3000, 2)] {
        let alone = order(1, matrix);
        std::thread::scope(|scope| {
            let together = [1, 2, 3, 8].map(|threads| scope.spawn(move || order(threads, matrix)));
            assert!(together.into_iter().all(|thread| thread.join().unwrap() == alone));
        });
    }
}
