//! A direct solve is accurate or refused, and its error bound holds in the caller's units.

use cudirect::{Error, ErrorKind, Handle, MultiVector, Report, Scalar, Vector};

use crate::properties::for_cases;
use crate::reference::Matrix;
use crate::support::{by_precision, csr, host, nans, sines, solver, solvers, vector};

everywhere!(an_ill_conditioned_answer_is_refined_to_full_accuracy, the_bound_holds_in_any_units);
in_f64!(
    sparse_integer_matrices_are_solved_or_called_singular,
    growth_is_never_excused_or_called_singular,
    a_well_conditioned_solve_takes_no_further_step,
    an_answer_that_underflows_is_refused
);

/// Checks the report's bound, and gives the error.
#[track_caller]
pub fn bounded_error<T: Scalar>(x: &Vector<T>, expected: &[f64], report: &Report) -> f64 {
    let largest = host(x).iter().zip(expected).map(|(x, expected)| (x - expected).abs()).fold(0.0, f64::max);
    let (error, bound) = (largest / x.norm_inf().unwrap(), report.error_bound.unwrap());
    assert!(
        error <= bound && bound < T::EPSILON.sqrt(),
        "{error:e} against {bound:e} by {:?}",
        report.method
    );
    error
}

/// Wilkinson's matrix, or a Volterra equation by the trapezoidal rule. Partial pivoting doubles their last column in
/// each step.
pub fn growing(order: usize, volterra: bool) -> Matrix {
    let last = order - 1;
    let places =
        (0..order).flat_map(|i| (0..order).filter(move |&j| j <= i || j == last).map(move |j| (i, j)));
    let entry = |i: usize, j: usize| match (volterra, j) {
        (false, _) => {
            if j < i {
                -1.0
            } else {
                1.0
            }
        }
        (true, 0) => {
            if i == 0 {
                1.0
            } else {
                -1.0 / 3.0
            }
        }
        (true, _) if j == last => {
            if i == last {
                0.5
            } else {
                -1.0 / 6.0
            }
        }
        (true, _) => {
            if i == j {
                2.0 / 3.0
            } else {
                -2.0 / 3.0
            }
        }
    };
    Matrix { shape: (order, order), entries: places.map(|(i, j)| (i, j, entry(i, j))).collect() }
}

/// A beam on two supports, whose condition number grows with the fourth power of its points.
fn an_ill_conditioned_answer_is_refined_to_full_accuracy<T: Scalar>(handle: &Handle) {
    let n = by_precision::<T>(1500.0, 30.0) as usize;
    let band = (0..n).flat_map(|i| (i.saturating_sub(2)..n.min(i + 3)).map(move |j| (i, j)));
    let entry =
        |i: usize, j: usize| [6.0, -4.0, 1.0][i.abs_diff(j)] - f64::from(i == j && (i == 0 || i == n - 1));
    let a = csr::<T>(
        handle,
        &Matrix { shape: (n, n), entries: band.map(|(i, j)| (i, j, entry(i, j))).collect() },
    );
    let expected = Vec::from_iter(
        (1..=n).map(|i| (i * (n + 1 - i) * ((n + 1).pow(2) + i * (n + 1 - i) + 1)) as f64 / 24.0),
    );
    for direct in solvers(handle) {
        let (mut factors, mut x) = (direct.factor(&a).unwrap(), nans(handle, n));
        let report = factors.solve(&mut x, &vector(handle, &vec![1.0; n])).unwrap();
        assert!(bounded_error(&x, &expected, &report) <= 4.0 * T::EPSILON);

        let b = MultiVector::from_slice(handle, (n, 2), n, &vec![T::one(); 2 * n]).unwrap();
        let mut both = MultiVector::zeros(handle, (n, 2)).unwrap();
        let reports = factors.solve_many(&mut both, &b).unwrap();
        assert!(bounded_error(both.values(), &expected.repeat(2), &reports[1]) <= 4.0 * T::EPSILON);
    }
}

/// Powers of two and small integers keep the solution exact.
fn the_bound_holds_in_any_units<T: Scalar>(handle: &Handle) {
    let unit = |seed: usize| {
        Vec::from_iter(
            sines(60, seed).into_iter().map(|s| (by_precision::<T>(60.0, 20.0) * s).round().exp2()),
        )
    };
    for seed in 0..6 {
        let (rows, columns) = (unit(seed), unit(seed + 11));
        let core = Matrix::laplacian([10, 6, 1]).map(|i, j, value| if i == j { 7.0 } else { value });
        let scaled = Vec::from_iter(sines(60, seed + 3).into_iter().map(|s| (1000.0 * s).round()));
        let expected = Vec::from_iter(scaled.iter().zip(&columns).map(|(x, column)| x / column));
        for direct in solvers(handle) {
            let rows =
                if matches!(direct.method().unwrap().name(), "Cholesky" | "LDLT") { &columns } else { &rows };
            let a = csr::<T>(handle, &core.map(|i, j, value| rows[i] * value * columns[j]));
            let b = Vec::from_iter(core.times(&scaled).iter().zip(rows).map(|(b, row)| b * row));
            let mut x = nans(handle, 60);
            let report = direct.solve(&a, &mut x, &vector(handle, &b)).unwrap();
            bounded_error(&x, &expected, &report);
        }
    }
}

/// A large row beside it makes the residual's norm look small.
fn growth_is_never_excused_or_called_singular(handle: &Handle) {
    let mut refused = 0;
    for (order, volterra, extra) in
        [(120, false, 1.0), (120, false, 1e10), (80, true, 1.0), (80, true, 1e10), (1100, false, 1.0)]
    {
        let matrix = Matrix::side_by_side([growing(order, volterra), Matrix::dense(&[[extra]])]);
        let expected = Vec::from_iter((0..=order).map(|i| 2.0 + (i as f64).sin()));
        let (a, b, mut x) =
            (csr::<f64>(handle, &matrix), vector(handle, &matrix.times(&expected)), nans(handle, order + 1));
        match solver(handle, "LU_dense").solve(&a, &mut x, &b) {
            Ok(report) => assert!(report.backward_error.unwrap() <= 8.0 * f64::EPSILON),
            Err(error) => {
                assert!(matches!(error, Error::Unstable), "{order}: {error}");
                refused += 1;
            }
        }
    }
    assert!(refused >= 3);
}

fn a_well_conditioned_solve_takes_no_further_step(handle: &Handle) {
    let matrix = Matrix::laplacian([30, 30, 1]);
    for direct in solvers(handle) {
        let mut x = nans(handle, 900);
        let report =
            direct.solve(&csr::<f64>(handle, &matrix), &mut x, &vector(handle, &sines(900, 0))).unwrap();
        assert!(report.steps <= 2 && report.error_bound.unwrap() < 1e-12, "{report:?}");
        assert_eq!(report.method, direct.method().ok());
    }
}

fn an_answer_that_underflows_is_refused(handle: &Handle) {
    let a = csr::<f64>(handle, &Matrix::dense(&[[1e200]]));
    for direct in solvers(handle) {
        let lenient = cudirect::SolverDirect::new(
            handle,
            cudirect::SolverControl::new(1, 1.0),
            direct.method().unwrap(),
        );
        let error = lenient.solve(&a, &mut nans(handle, 1), &vector(handle, &[1e-200])).unwrap_err();
        assert!(
            error.kind() == ErrorKind::NoSolution && matches!(error, Error::Inaccurate { .. }),
            "{error}"
        );
    }
}

/// Many lack a full transversal, and others have exactly dependent rows.
fn sparse_integer_matrices_are_solved_or_called_singular(handle: &Handle) {
    use proptest::collection::vec;
    let matrices = (vec(0..30_usize, 60), vec((0..30_usize, 0..30_usize, -2..3), 0..70));
    for_cases(60, matrices, |(partners, more)| {
        let filled = (0..30).flat_map(|i| [(i, partners[i], 1.0), (partners[30 + i], i, 1.0)]);
        let entries = filled.chain(more.iter().map(|&(i, j, value)| (i, j, f64::from(value)))).collect();
        let (matrix, expected) =
            (Matrix { shape: (30, 30), entries }, Vec::from_iter((1..=30).map(f64::from)));
        let (a, b) = (csr::<f64>(handle, &matrix), vector(handle, &matrix.times(&expected)));
        let solved = ["LU_dense", "LU_host", "QR_host", "auto"].map(|method| {
            let mut x = nans(handle, 30);
            match solver(handle, method).solve(&a, &mut x, &b) {
                Ok(report) => assert!(bounded_error(&x, &expected, &report) < 1e-9),
                refused => drop(assert_error!(refused, Error::Singular { .. })),
            }
            host(&x)[0].is_finite()
        });
        assert_eq!(solved, [solved[0]; 4]);
    });
}
