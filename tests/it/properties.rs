use cudirect::{Handle, Operator, Real};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::reference::{Matrix, combine};
use crate::support::{assert_close, csr, host, nans, sines, solver, solvers, vector};

in_reals!(
    products_match_the_reference,
    lu_solves_permuted_dominant_systems,
    all_methods_solve_definite_systems,
    a_success_is_never_wrong
);

/// Small whole numbers in any order, with repeats and zeros.
fn matrices(square: bool, largest: usize) -> impl Strategy<Value = Matrix> {
    (1..=largest, 1..=largest).prop_flat_map(move |(rows, columns)| {
        let shape = (rows, if square { rows } else { columns });
        let entry = (0..shape.0, 0..shape.1, (-4..=4).prop_map(f64::from));
        prop::collection::vec(entry, 0..5 * rows).prop_map(move |entries| Matrix { shape, entries })
    })
}

fn for_all(matrices: impl Strategy<Value = Matrix>, check: impl Fn(Matrix)) {
    for_cases(64, matrices, check);
}

pub fn for_cases<S: Strategy>(cases: u32, inputs: S, check: impl Fn(S::Value)) {
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        check(input);
        Ok(())
    });
    outcome.unwrap();
}

fn dominant(mut matrix: Matrix) -> Matrix {
    let sums = matrix.map(|_, _, value| value.abs()).times(&vec![1.0; matrix.shape.0]);
    matrix.entries.extend(sums.iter().enumerate().map(|(i, sum)| (i, i, 2.0 * sum + 1.0)));
    matrix
}

fn products_match_the_reference<T: Real>(handle: &Handle) {
    for_all(matrices(false, 40), |matrix| {
        let a = csr::<T>(handle, &matrix);
        let whole = |len, seed| Vec::from_iter(sines(len, seed).iter().map(|x| (9.0 * x).round()));
        let (x, y) = (whole(matrix.shape.1, 1), whole(matrix.shape.0, 2));
        let (on_x, on_y) = (vector(handle, &x), vector(handle, &y));
        let (mut forward, mut backward) = (nans(handle, y.len()), nans(handle, x.len()));
        a.residual(&mut forward, &on_x, &on_y).unwrap();
        assert_eq!(host(&forward), matrix.residual(&x, &y));
        a.apply_add(&mut forward, &on_x).unwrap();
        assert_eq!(host(&forward), y);
        a.apply_transpose(&mut backward, &on_y).unwrap();
        a.apply_transpose_add(&mut backward, &on_y).unwrap();
        assert_eq!(host(&backward), combine(2.0, &matrix.transposed().times(&y), 0.0, &x));
    });
}

fn lu_solves_permuted_dominant_systems<T: Real>(handle: &Handle) {
    for_all(matrices(true, 40), |matrix| {
        let (mut matrix, n) = (dominant(matrix.clone()), matrix.shape.0);
        matrix.entries.iter_mut().for_each(|entry| entry.0 = (entry.0 + 3) % n);
        let b = sines(n, 0);
        for method in ["LU_dense", "LU_host"] {
            let mut x = nans(handle, n);
            solver(handle, method).solve(&csr::<T>(handle, &matrix), &mut x, &vector(handle, &b)).unwrap();
            assert_close(&x, &matrix.solve(&b), 32.0 * T::EPSILON);
        }
    });
}

fn all_methods_solve_definite_systems<T: Real>(handle: &Handle) {
    for_all(matrices(true, 40), |mut matrix| {
        matrix.entries.extend(matrix.transposed().entries);
        let (b, matrix) = (sines(matrix.shape.0, 0), dominant(matrix));
        for solver in solvers(handle) {
            let mut x = nans(handle, b.len());
            solver.solve(&csr::<T>(handle, &matrix), &mut x, &vector(handle, &b)).unwrap();
            assert_close(&x, &matrix.solve(&b), 32.0 * T::EPSILON);
        }
    });
}

/// Many of these are singular.
fn a_success_is_never_wrong<T: Real>(handle: &Handle) {
    for_all(matrices(true, 6), |matrix| {
        let exact = Vec::from_iter((1..=matrix.shape.0).map(|i| i as f64));
        for solver in solvers(handle) {
            let mut x = nans(handle, exact.len());
            match solver.solve(&csr::<T>(handle, &matrix), &mut x, &vector(handle, &matrix.times(&exact))) {
                Ok(_) => assert_close(&x, &exact, 1e4 * T::EPSILON),
                Err(error) => assert!(
                    error.kind() == cudirect::ErrorKind::NoSolution && host(&x).iter().all(|x| x.is_nan()),
                    "{error}"
                ),
            }
        }
    });
}
