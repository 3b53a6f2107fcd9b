//! LDLT and LU on model problems, and what all methods tell of a matrix.

use cudirect::{
    DirectMethod, Error, Factors, Handle, Inertia, MultiVector, NullSpace, Ordering, Real, Scalar,
    SolverControl, SolverGmres, Triangle,
};

use crate::accuracy::growing;
use crate::general_systems::{Random, control, flow, helmholtz, permuted, pivots, saddle, square};
use crate::patterns::{irregular, triangle};
use crate::reference::{Matrix, dot, norm};
use crate::support::{
    assert_close, by_precision, csr, host, nans, runs_graphs, sines, solver, solvers, vector,
};

in_reals!(an_enclosed_flow_has_a_null_vector);
everywhere!(
    model_problems_are_solved_on_the_device,
    every_method_solves_with_the_transpose,
    every_method_tells_its_determinant_and_size,
    a_wide_front_keeps_its_pairs_in_tiles,
    inverse_iteration_needs_the_option,
);
in_f64!(
    irregular_patterns_with_either_sign,
    refactor_survives_an_interior_point_run,
    an_analysis_counts_the_memory_and_refactor_takes_none,
    an_analysis_of_other_values_still_serves,
    declared_signs_are_used_or_overruled,
    a_factor_in_f32_is_refined_or_refused,
    factors_precondition_inside_a_graph,
    dense_borders_cost_about_their_entries,
    the_transpose_has_the_other_null_space,
    the_host_is_the_last_remedy_and_is_named,
    units_of_rows_and_columns_do_not_pass_for_ill_conditioning,
    perturbed_pivots_do_not_add_up_in_the_determinant,
    a_lattice_without_a_diagonal_outlasts_the_moves,
);

fn inertia(order: usize, negative: usize) -> Option<Inertia> {
    Some(Inertia { positive: order - negative, negative, zero: 0 })
}

/// `apply` for 1 and for 17 columns, plain and transposed, and then the checked solve.
#[track_caller]
fn check<T: Scalar>(handle: &Handle, factors: &mut Factors<T>, matrix: &Matrix, tolerance: f64) {
    let (n, method) = (matrix.shape.0, factors.method());
    let expected = sines(17 * n, 2);
    for (transposed, matrix) in [(false, matrix), (true, &matrix.transposed())] {
        let all = Vec::from_iter(expected.chunks(n).flat_map(|x| matrix.times(x)));
        let many =
            MultiVector::from_slice(handle, (n, 17), n, &Vec::from_iter(all.iter().map(|&b| T::of(b))))
                .unwrap();
        let (b, mut x, mut answers) =
            (vector(handle, &all[..n]), nans(handle, n), MultiVector::zeros(handle, (n, 17)).unwrap());
        let apply = if transposed { Factors::apply_transpose } else { Factors::apply };
        let apply_many = if transposed { Factors::apply_many_transpose } else { Factors::apply_many };
        let solve = if transposed { Factors::solve_transpose } else { Factors::solve };
        apply(factors, &mut x, &b).unwrap();
        assert_close(&x, &expected[..n], tolerance);
        apply_many(factors, &mut answers, &many).unwrap();
        assert_close(answers.values(), &expected, tolerance);
        let report = solve(factors, &mut x, &b).unwrap();
        assert!(
            report.backward_error.unwrap() <= 8.0 * T::EPSILON && report.method == Some(method),
            "{report:?}"
        );
    }
    assert_eq!(factors.fallback(), None);
}

fn model_problems_are_solved_on_the_device<T: Scalar>(handle: &Handle) {
    let (mut random, tolerance) = (Random(1), by_precision::<T>(1e-8, 5e-2));
    let (shifted, negative) = helmholtz(11, 0.75);
    for (matrix, negative) in
        [(flow(24, 0.0, 1), 575), (control(20, &random.units(800, 3.0)), 400), (shifted, negative)]
    {
        let n = matrix.shape.0;
        let lower = csr::<T>(handle, &triangle(&matrix, Triangle::Lower));
        let by_triangle = solver(handle, "LDLT")
            .with_triangle(Triangle::Lower)
            .with_symmetry(cudirect::Symmetry::Symmetric);
        let mut factors = by_triangle.factor(&lower).unwrap();
        assert_eq!((factors.method(), factors.inertia()), (DirectMethod::Ldlt, inertia(n, negative)));
        check(handle, &mut factors, &matrix, tolerance);
        assert_eq!(
            solver(handle, "auto").factor(&csr::<T>(handle, &matrix)).unwrap().inertia(),
            inertia(n, negative)
        );
    }
    let transport =
        Matrix::laplacian([40, 35, 1]).map(|i, j, value| if i >= j { 1.5 * value } else { value });
    // Several trees, whose rows are mixed with each other's.
    let forest = Matrix::side_by_side(vec![transport.clone(); 2]);
    let shuffled = permuted(&forest, &random.permutation(2800), &Vec::from_iter(0..2800));
    for matrix in [flow(24, 2.0, 1), transport, shuffled] {
        let mut factors = solver(handle, "auto").factor(&csr::<T>(handle, &matrix)).unwrap();
        assert_eq!((factors.method(), factors.inertia()), (DirectMethod::Lu, None));
        check(handle, &mut factors, &matrix, tolerance);
    }
}

fn every_method_solves_with_the_transpose<T: Scalar>(handle: &Handle) {
    for solver in solvers(handle) {
        let is_symmetric = matches!(solver.method().unwrap(), DirectMethod::Cholesky | DirectMethod::Ldlt);
        let skew = |i: usize, j: usize| {
            if is_symmetric { 1.0 } else { (1 + i % 3) as f64 * if j > i { 0.25 } else { 1.0 } }
        };
        let matrix = Matrix::laplacian([9, 8, 1]).map(|i, j, value| skew(i, j) * value);
        let mut factors = solver.factor(&csr::<T>(handle, &matrix)).unwrap();
        check(handle, &mut factors, &matrix, 1000.0 * T::EPSILON);

        factors.refactor(&csr(handle, &matrix.map(|_, _, value| 2.0 * value))).unwrap();
        let expected = sines(144, 0);
        let b = Vec::from_iter(
            expected.chunks(72).flat_map(|x| matrix.transposed().times(x)).map(|b| T::of(2.0 * b)),
        );
        let mut x = MultiVector::zeros(handle, (72, 2)).unwrap();
        factors
            .solve_many_transpose(&mut x, &MultiVector::from_slice(handle, (72, 2), 72, &b).unwrap())
            .unwrap();
        assert_close(x.values(), &expected, 100.0 * T::EPSILON);
    }
}

fn every_method_tells_its_determinant_and_size<T: Scalar>(handle: &Handle) {
    let definite = Matrix::laplacian([6, 5, 3]).map(|i, j, value| value * (1 << (i % 4 + j % 4)) as f64);
    let rotated = permuted(&definite, &Vec::from_iter((1..90).chain([0])), &Vec::from_iter(0..90));
    let log_abs: f64 = pivots(&definite).iter().map(|pivot| pivot.abs().ln()).sum();
    for solver in solvers(handle) {
        let is_symmetric = matches!(solver.method().unwrap(), DirectMethod::Cholesky | DirectMethod::Ldlt);
        let factors =
            solver.factor(&csr::<T>(handle, if is_symmetric { &definite } else { &rotated })).unwrap();
        let determinant = factors.log_determinant().unwrap();
        assert!((determinant.log_abs - log_abs).abs() < 2000.0 * T::EPSILON, "{solver:?}: {determinant:?}");
        assert_eq!(determinant.sign.to_complex().re, if is_symmetric { 1.0 } else { -1.0 });
        assert_eq!(factors.inertia(), inertia(90, 0).filter(|_| is_symmetric));
        let entries = factors.factor_nnz() as usize;
        assert!(entries > definite.entries.len() / 2 && factors.factor_bytes() >= entries * size_of::<T>());
    }
    // Large enough for supernodes and for many fronts.
    let (cube, line) = (Matrix::laplacian([12; 3]), |k: usize| {
        2.0 - 2.0 * (std::f64::consts::PI * (k + 1) as f64 / 13.0).cos()
    });
    let log_abs: f64 = (0..1728).map(|k| (line(k % 12) + line(k / 12 % 12) + line(k / 144)).ln()).sum();
    for method in ["Cholesky", "LDLT", "LU", "LU_host"] {
        let found =
            solver(handle, method).factor(&csr::<T>(handle, &cube)).unwrap().log_determinant().unwrap();
        assert!((found.log_abs / log_abs - 1.0).abs() < 100.0 * T::EPSILON, "{method}");
    }
}

/// A dense matrix of several blocks of columns. Pairs without a diagonal alternate with single rows.
fn a_wide_front_keeps_its_pairs_in_tiles<T: Scalar>(handle: &Handle) {
    let (n, mut random) = (570, Random(3));
    let partner = |i: usize| [i, i + 1, i.max(1) - 1][i % 3];
    let lower = Vec::from_iter((0..n * n).map(|_| random.entry() / 1024.0));
    let entry = |i: usize, j: usize| {
        if j == partner(i) { 1.0 } else { lower[n * i.max(j) + i.min(j)] * f64::from(i != j) }
    };
    let matrix = square(n, (0..n * n).map(|k| (k / n, k % n, entry(k / n, k % n))));
    for (method, inverse) in [("LDLT", false), ("LU", false), ("LDLT", true), ("LU", true)] {
        let solver = solver(handle, method)
            .with_ordering(Ordering::Given((0..n).collect()))
            .with_explicit_inverse(inverse);
        let mut factors = solver.factor(&csr::<T>(handle, &matrix)).unwrap();
        assert_eq!(factors.uses_explicit_inverse(), inverse && handle.is_gpu());
        assert_eq!(factors.inertia(), inertia(n, n / 3).filter(|_| method == "LDLT"));
        check(handle, &mut factors, &matrix, 200.0 * T::EPSILON);
    }
}

fn irregular_patterns_with_either_sign(handle: &Handle) {
    for (name, definite) in irregular() {
        let n = definite.shape.0;
        let matrix = definite.map(|i, j, value| if i == j && i % 3 == 0 { -value } else { value });
        let mut factors = solver(handle, "LDLT").factor(&csr::<f64>(handle, &matrix)).unwrap();
        assert_eq!(factors.inertia(), inertia(n, n.div_ceil(3)), "{name}");
        check(handle, &mut factors, &matrix, 1e-11);
        let matrix = matrix.map(|i, j, value| if j > i { value / 2.0 } else { value });
        check(
            handle,
            &mut solver(handle, "LU").factor(&csr::<f64>(handle, &matrix)).unwrap(),
            &matrix,
            1e-11,
        );
    }
}

fn refactor_survives_an_interior_point_run(handle: &Handle) {
    let mut random = Random(4);
    let exponents = Vec::from_iter((0..1800).map(|_| random.entry()));
    let at = |reach: f64| {
        control(30, &Vec::from_iter(exponents.iter().map(|exponent| 10_f64.powf(reach * exponent))))
    };
    for method in [DirectMethod::Ldlt, DirectMethod::Lu] {
        let mut factors = solver(handle, method.name()).factor(&csr::<f64>(handle, &at(0.0))).unwrap();
        for matrix in (1..=8).chain([0, -8]).map(|reach| at(reach.into())) {
            factors.refactor(&csr(handle, &matrix)).unwrap();
            let report = factors.solve(&mut nans(handle, 2700), &vector(handle, &sines(2700, 0))).unwrap();
            assert!(
                report.method == Some(method) && report.steps <= 6 && report.backward_error.unwrap() < 1e-15,
                "{report:?}"
            );
            assert_eq!(factors.inertia(), inertia(2700, 900).filter(|_| method == DirectMethod::Ldlt));
        }
    }
}

fn an_analysis_counts_the_memory_and_refactor_takes_none(handle: &Handle) {
    let shuffled =
        permuted(&Matrix::laplacian([50, 50, 1]), &Random(5).permutation(2500), &Vec::from_iter(0..2500));
    for (method, matrix) in [("LDLT", flow(30, 0.0, 1)), ("LU", shuffled)] {
        let mut a = csr::<f64>(handle, &matrix);
        let before = handle.memory_in_use();
        let analysis = solver(handle, method).analyse(&a).unwrap();
        assert_eq!(handle.memory_in_use(), before);
        let mut factors = analysis.factor(&a).unwrap();
        assert_eq!(
            (factors.factor_nnz(), factors.factor_bytes()),
            (analysis.factor_nnz(), analysis.factor_bytes())
        );
        let (taken, counted) = (handle.memory_in_use() - before, analysis.device_bytes());
        assert!(taken <= counted && taken > counted - counted / 50, "{taken} of {counted}");

        a.scale(-1e3).unwrap();
        let allocations = handle.allocation_count();
        factors.refactor(&a).unwrap();
        assert_eq!(handle.allocation_count(), allocations);
        check(handle, &mut factors, &matrix.map(|_, _, value| -1e3 * value), 1e-6);
        let small = solver(handle, method).with_memory_budget(analysis.factor_bytes() / 2);
        assert_error!(small.factor(&a), Error::OutOfMemory { .. });
    }
}

fn an_analysis_of_other_values_still_serves(handle: &Handle) {
    let matrix = flow(20, 0.0, 1);
    for (method, value) in [("LDLT", 0.0), ("LU", 0.0), ("LDLT", 1.0), ("LU", 1.0)] {
        let analysis =
            solver(handle, method).analyse(&csr::<f64>(handle, &matrix.map(|_, _, _| value))).unwrap();
        check(handle, &mut analysis.factor(&csr(handle, &matrix)).unwrap(), &matrix, 1e-4);
    }
    let lower = csr::<f64>(handle, &triangle(&matrix, Triangle::Lower));
    assert_error!(solver(handle, "LDLT").analyse(&lower), Error::InvalidMatrix(_));
    assert_error!(
        solver(handle, "LDLT").factor(&csr::<f64>(handle, &flow(4, 1.0, 1))),
        Error::NotSymmetric { .. } | Error::NotHermitian { .. }
    );
}

fn declared_signs_are_used_or_overruled(handle: &Handle) {
    let mut matrix = control(20, &Random(6).units(800, 2.0));
    matrix.entries.extend((800..1200).map(|i| (i, i, -1e-4)));
    let (a, signs) =
        (csr::<f64>(handle, &matrix), Vec::from_iter((0..1200).map(|i| if i < 800 { 1 } else { -1 })));
    let declared = solver(handle, "LDLT").with_signs(&signs).analyse(&a).unwrap();
    let by_pattern = solver(handle, "Cholesky").analyse(&a).unwrap();
    for signs in [&signs, &vec![1; 1200]] {
        let mut factors = solver(handle, "LDLT").with_signs(signs).factor(&a).unwrap();
        assert_eq!(factors.inertia(), inertia(1200, 400));
        check(handle, &mut factors, &matrix, 1e-6);
    }
    assert_eq!(
        [declared.factor_nnz(), declared.factor(&a).unwrap().factor_nnz()],
        [by_pattern.factor_nnz(); 2]
    );
    assert_error!(solver(handle, "LDLT").with_signs(&signs[1..]).factor(&a), Error::SizeMismatch { .. });
    assert_error!(solver(handle, "LDLT").with_signs(&[0; 1200]).factor(&a), Error::InvalidArgument(_));
    assert_error!(solver(handle, "LU").with_signs(&signs).factor(&a), Error::InvalidArgument(_));
}

fn a_factor_in_f32_is_refined_or_refused(handle: &Handle) {
    for (method, matrix) in [("LDLT", flow(24, 0.0, 1)), ("LU", flow(24, 2.0, 1))] {
        let (a, single) = (csr::<f64>(handle, &matrix), solver(handle, method).with_single_precision(true));
        let mut factors = single.factor(&a).unwrap();
        assert_eq!(2 * factors.factor_bytes(), solver(handle, method).factor(&a).unwrap().factor_bytes());
        check(handle, &mut factors, &matrix, 5e-2);
        let near = csr::<f64>(handle, &Matrix::dense(&[[-1.0, 1.0], [1.0, -1.0 - 1e-10]]));
        assert_error!(single.factor(&near), Error::NeedsDoublePrecision);
        assert_eq!(
            solver(handle, "auto").with_single_precision(true).factor(&near).unwrap().inertia(),
            inertia(2, 2)
        );
    }
}

fn factors_precondition_inside_a_graph(handle: &Handle) {
    for (method, matrix) in [("LDLT", flow(24, 0.0, 1)), ("LU", flow(24, 2.0, 1))] {
        let (a, expected) = (csr::<f64>(handle, &matrix), sines(matrix.shape.0, 0));
        let nearby = csr(handle, &matrix.map(|i, j, value| if i == j { 1.01 * value } else { value }));
        let gmres = SolverGmres::new(handle, SolverControl::new(40, 0.0).with_relative_tolerance(1e-12));
        let mut gmres = gmres.prepare(&a, solver(handle, method).factor(&nearby).unwrap()).unwrap();
        let mut x = vector(handle, &vec![0.0; expected.len()]);
        assert_eq!(
            gmres.solve(&mut x, &vector(handle, &matrix.times(&expected))).unwrap().captured,
            runs_graphs(handle)
        );
        assert_close(&x, &expected, 1e-7);
    }
}

fn dense_borders_cost_about_their_entries(handle: &Handle) {
    // The multiplier's row grows along the line, and must not draw the pivots after it.
    let floating = saddle(Matrix::neumann([100_000, 1, 1]), 1, (0..100_000).map(|j| (0, j, 1.0)));
    let (expected, mut x) = (sines(100_001, 0), nans(handle, 100_001));
    let mut factors = solver(handle, "auto").factor(&csr::<f64>(handle, &floating)).unwrap();
    factors.solve(&mut x, &vector(handle, &floating.times(&expected))).unwrap();
    assert_close(&x, &expected, 1e-5);
    assert!(
        factors.method() == DirectMethod::Ldlt && factors.factor_nnz() < 2_000_000,
        "{}",
        factors.factor_nnz()
    );

    let border =
        (0..20_000).flat_map(|j| [(0, j, 1.0), (1, j, (j % 2) as f64 - 0.5), (2, j, (j % 3) as f64 - 1.0)]);
    let matrix = saddle(Matrix::tridiagonal(20_000, 2.5), 3, border);
    for method in ["LDLT", "LU"] {
        let mut factors = solver(handle, method).factor(&csr::<f64>(handle, &matrix)).unwrap();
        assert!(factors.factor_nnz() < 2 * matrix.entries.len() as u64, "{}", factors.factor_nnz());
        check(handle, &mut factors, &matrix, 1e-9);
    }
}

fn inverse_iteration_needs_the_option<T: Scalar>(handle: &Handle) {
    // Of a line of 59 points, 1 is an eigenvalue, and this is its vector.
    let matrix = Matrix::tridiagonal(59, 1.0);
    let mode = Vec::from_iter((1..60).map(|i| (f64::from(i) * std::f64::consts::FRAC_PI_3).sin()));
    let (a, b) = (csr::<T>(handle, &matrix), vector(handle, &sines(59, 0)));
    for method in ["LDLT", "LU", "auto"] {
        assert_error!(solver(handle, method).factor(&a), Error::Singular { .. });
        let (mut factors, mut x) =
            (solver(handle, method).with_nearly_singular(true).factor(&a).unwrap(), nans(handle, 59));
        assert!(factors.solve(&mut x, &b).unwrap().error_bound.unwrap() > 0.1);
        assert!(dot(&host(&x), &mode).abs() > (1.0 - 100.0 * T::EPSILON) * norm(&host(&x)) * norm(&mode));
        assert_eq!(factors.inertia(), None);

        // An unknown that stands alone leaves a row of zeros.
        let alone = csr::<T>(handle, &Matrix::dense(&[[1.0, 0.0], [0.0, 0.0]]));
        let (solver, mut x) = (solver(handle, method).with_nearly_singular(true), nans(handle, 2));
        solver.solve(&alone, &mut x, &vector(handle, &[1.0, 1.0])).unwrap();
        assert!(host(&x)[1].abs() > host(&x)[0].abs() / T::EPSILON);
    }
}

fn an_enclosed_flow_has_a_null_vector<T: Real>(handle: &Handle) {
    let (matrix, velocities) = (flow(20, 0.0, 0), 760);
    let constant = Vec::from_iter((0..1160).map(|i| T::of(f64::from(i >= velocities))));
    let space =
        NullSpace::from_vectors(&MultiVector::from_slice(handle, (1160, 1), 1160, &constant).unwrap())
            .unwrap();
    let mut expected = vector::<T>(handle, &sines(1160, 0));
    space.remove_from(&mut expected).unwrap();
    for method in ["LDLT", "LU"] {
        let mut a = csr::<T>(handle, &matrix);
        assert_error!(solver(handle, method).factor(&a), Error::Singular { .. });
        // The anchor needs a diagonal entry that this analysis has not seen.
        let analysis = solver(handle, method).analyse(&a).unwrap();
        a.set_null_space(space.clone()).unwrap();
        let (mut factors, mut x) = (analysis.factor(&a).unwrap(), nans(handle, 1160));
        factors.solve(&mut x, &vector(handle, &matrix.times(&host(&expected)))).unwrap();
        assert_close(&x, &host(&expected), by_precision::<T>(1e-12, 1e-3));
        let inertia = Inertia { positive: velocities, negative: 399, zero: 1 };
        assert_eq!(
            (factors.inertia(), factors.log_determinant().unwrap().sign),
            ((method == "LDLT").then_some(inertia), 0.0)
        );
    }
}

fn the_transpose_has_the_other_null_space(handle: &Handle) {
    let unit = |i: usize| (1 + i % 4) as f64;
    let matrix = Matrix::neumann([7, 5, 1]).map(|i, _, value| unit(i) * value);
    let left = MultiVector::from_slice(handle, (35, 1), 35, &Vec::from_iter((0..35).map(|i| 1.0 / unit(i))))
        .unwrap();
    let (left, mut a) = (NullSpace::from_vectors(&left).unwrap(), csr::<f64>(handle, &matrix));
    a.set_null_space(NullSpace::constant(handle, 35).unwrap().with_left(&left).unwrap()).unwrap();
    let (mut expected, mut x) = (vector::<f64>(handle, &sines(35, 0)), nans(handle, 35));
    left.remove_from(&mut expected).unwrap();
    for method in ["LU", "LU_dense", "LU_host"] {
        let mut factors = solver(handle, method).factor(&a).unwrap();
        factors
            .solve_transpose(&mut x, &vector(handle, &matrix.transposed().times(&host(&expected))))
            .unwrap();
        assert_close(&x, &host(&expected), 1e-13);
        factors.solve(&mut x, &vector(handle, &matrix.times(&sines(35, 0)))).unwrap();
        assert!(x.mean().unwrap().abs() < 1e-15);
    }
}

/// The last column doubles with each pivot, and no multiplier is large enough to show it.
fn the_host_is_the_last_remedy_and_is_named(handle: &Handle) {
    let (n, matrix) = (400, growing(400, false));
    let (mut factors, mut x) =
        (solver(handle, "LU").factor(&csr::<f64>(handle, &matrix)).unwrap(), nans(handle, n));
    let report = factors.solve(&mut x, &vector(handle, &matrix.times(&sines(n, 0)))).unwrap();
    assert_close(&x, &sines(n, 0), 1e-11);
    assert!(
        report.method == Some(DirectMethod::LuHost) && factors.fallback().unwrap().contains("LU"),
        "{report:?}"
    );

    factors.refactor(&csr(handle, &matrix.map(|i, j, value| if i == j { 900.0 } else { value }))).unwrap();
    assert_eq!((factors.method(), factors.fallback()), (DirectMethod::Lu, None));
}

fn units_of_rows_and_columns_do_not_pass_for_ill_conditioning(handle: &Handle) {
    let (core, mut random) = (Matrix::laplacian([60, 60, 1]), Random(7));
    let (rows, columns) = (random.units(3600, 50.0), random.units(3600, 50.0));
    let a = csr::<f64>(handle, &core.map(|i, j, value| rows[i] * value * columns[j]));
    let report = solver(handle, "LU").solve(&a, &mut nans(handle, 3600), &vector(handle, &rows)).unwrap();
    assert!(report.method == Some(DirectMethod::Lu) && report.condition.unwrap() < 1e6, "{report:?}");
}

/// The second pivot of each block is just below √ε.
fn perturbed_pivots_do_not_add_up_in_the_determinant(handle: &Handle) {
    let pivot = 127.0 * 2_f64.powi(-33);
    let a = csr::<f64>(
        handle,
        &Matrix::side_by_side(vec![Matrix::dense(&[[1.0, 1.0], [1.0, 1.0 + pivot]]); 500]),
    );
    for method in ["LDLT", "LU", "LU_host"] {
        let found = solver(handle, method).factor(&a).unwrap().log_determinant().unwrap();
        assert!((found.log_abs - 500.0 * pivot.ln()).abs() < 1e-4, "{method}: {found:?}");
    }
}

/// So many of its leading blocks are singular that moving pivots never removes all. The CPU settles for some perturbed
/// ones. A GPU's inverted panels square their growth, so it turns to the host.
fn a_lattice_without_a_diagonal_outlasts_the_moves(handle: &Handle) {
    let matrix = Matrix::laplacian([40, 41, 1]).map(|i, j, value| if i == j { 0.0 } else { value });
    let (a, expected, mut x) = (csr::<f64>(handle, &matrix), sines(1640, 0), nans(handle, 1640));
    let mut factors = solver(handle, "LDLT").factor(&a).unwrap();
    let allocations = handle.allocation_count();
    factors.refactor(&a).unwrap();
    if handle.is_gpu() {
        assert_eq!((factors.method(), factors.inertia()), (DirectMethod::LuHost, None));
    } else {
        assert_eq!((factors.inertia(), handle.allocation_count()), (inertia(1640, 820), allocations));
    }
    let b = vector(handle, &matrix.times(&expected));
    factors.apply(&mut x, &b).unwrap();
    assert_close(&x, &expected, 1e-3);
    factors.solve(&mut x, &b).unwrap();
    assert_close(&x, &expected, 1e-11);
}

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    let (handle, matrix) = (Handle::cpu(), helmholtz(18, 0.5).0);
    let (a, b) = (csr::<f64>(&handle, &matrix), vector(&handle, &sines(5832, 0)));
    for method in ["LDLT", "LU"] {
        let [one, five] = [1, 5].map(|threads| {
            let (pool, mut x) =
                (rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap(), nans(&handle, 5832));
            pool.install(|| solver(&handle, method).factor(&a).unwrap().apply(&mut x, &b).unwrap());
            host(&x)
        });
        assert_eq!(one, five);
    }
}
