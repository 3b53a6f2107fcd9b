//! Entries of the inverse.

use cudirect::{CsrMatrix, DirectMethod, Error, Factors, Handle, Scalar, Symmetry, Triangle};

use crate::general_systems::{Random, control, flow, helmholtz, permuted, square};
use crate::reference::{Matrix, Number};
use crate::scalars::Kind;
use crate::support::{assert_close, by_precision, complex_host, csr, nans, solver, solvers, vector};

everywhere!(entries_match_the_dense_inverse, large_fronts_match_solves);
in_f64!(
    every_method_has_them,
    entries_outside_the_factor_are_found,
    hard_matrices_keep_their_digits,
    refusals_leave_the_output,
);

/// The entries are within `tolerance`, and near what their estimate says, as far as the reference can tell.
#[track_caller]
fn check<T: Scalar, N: Number>(
    factors: &mut Factors<T>,
    a: &CsrMatrix<T>,
    inverse: &[Vec<N>],
    tolerance: f64,
) {
    let (mut diagonal, mut entries, places) =
        (nans(a.handle(), inverse.len()), nans(a.handle(), a.nnz()), a.to_triplets().unwrap());
    let error = factors.inverse_diagonal(&mut diagonal).unwrap();
    let (tolerance, expected) =
        (tolerance.min(50.0 * error + 1e-13), Vec::from_iter((0..inverse.len()).map(|i| inverse[i][i])));
    let largest = |entries: &[N]| entries.iter().fold(0.0, |largest, entry| entry.abs().max(largest));
    assert_close(&diagonal, &expected, tolerance * largest(&inverse.concat()) / largest(&expected));
    factors.inverse_entries(&mut entries).unwrap();
    assert_close(&entries, &Vec::from_iter(places.iter().map(|&(i, j, _)| inverse[i][j])), tolerance);
    factors.inverse_entries_transpose(&mut entries).unwrap();
    assert_close(&entries, &Vec::from_iter(places.iter().map(|&(i, j, _)| inverse[j][i])), tolerance);
}

fn entries_match_the_dense_inverse<T: Scalar>(handle: &Handle) {
    for (kind, dense_top) in Kind::ALL.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        let a = kind.matrix::<T>(&Matrix::laplacian(if dense_top { [9, 5, 1] } else { [7, 6, 4] }));
        let (solver, given) =
            (solver(handle, kind.method()).with_explicit_inverse(dense_top), csr::<T>(handle, &a));
        check(&mut solver.factor(&given).unwrap(), &given, &a.inverse(), by_precision::<T>(1e-10, 2e-4));
    }
}

fn large_fronts_match_solves<T: Scalar>(handle: &Handle) {
    for kind in Kind::ALL {
        let a = csr::<T>(
            handle,
            &kind.matrix::<T>(&Matrix::laplacian(if handle.is_gpu() { [19, 18, 17] } else { [14, 13, 12] })),
        );
        let (order, mut factors) = (a.shape().0, solver(handle, kind.method()).factor(&a).unwrap());
        let (mut entries, mut x, places) =
            (nans::<T>(handle, a.nnz()), nans(handle, order), a.to_triplets().unwrap());
        // Panels must have given them: a solve for each row would allocate far more often.
        let before = handle.allocation_count();
        let error = factors.inverse_entries_transpose(&mut entries).unwrap();
        assert!(error < by_precision::<T>(1e-7, 5e-3), "{kind:?}: {error}");
        assert!(handle.allocation_count() - before < 500, "{kind:?}");
        let entries = complex_host(&entries);
        for row in (0..order).step_by(order / 7) {
            factors
                .solve(&mut x, &vector(handle, &Vec::from_iter((0..order).map(|i| f64::from(i == row)))))
                .unwrap();
            let (column, own) =
                (complex_host(&x), places.iter().zip(&entries).filter(|(place, _)| place.0 == row));
            own.for_each(|(place, entry)| {
                assert!((entry - column[place.1]).norm() < error, "{kind:?} {row}")
            });
        }
    }
}

fn every_method_has_them(handle: &Handle) {
    let a = Matrix::laplacian([9, 8, 1]);
    let (given, inverse) = (csr::<f64>(handle, &a), a.inverse());
    let single = ["Cholesky", "LDLT", "LU"].map(|method| solver(handle, method).with_single_precision(true));
    for solver in solvers(handle).chain(single).chain([solver(handle, "auto")]) {
        let mut factors = solver.factor(&given).unwrap();
        check(&mut factors, &given, &inverse, 1e-13);
        let doubled = csr(handle, &a.map(|_, _, value| 2.0 * value));
        factors.refactor(&doubled).unwrap();
        check(&mut factors, &doubled, &a.map(|_, _, value| 2.0 * value).inverse(), 1e-13);
    }
    let upper = csr::<f64>(handle, &square(72, a.entries.iter().copied().filter(|entry| entry.0 <= entry.1)));
    let solver = solver(handle, DirectMethod::Ldlt.name())
        .with_triangle(Triangle::Upper)
        .with_symmetry(Symmetry::Symmetric);
    check(&mut solver.factor(&upper).unwrap(), &upper, &inverse, 1e-13);
}

fn entries_outside_the_factor_are_found(handle: &Handle) {
    let (mut random, natural) = (Random(3), Vec::from_iter(0..200));
    let transport = Matrix::laplacian([20, 10, 1]).map(|i, j, value| value + f64::from(i > j) / 2.0);
    let mut one_sided = Matrix::laplacian([20, 10, 1]);
    one_sided.entries.push((0, 199, 0.0));
    for (method, a) in [
        ("LU", permuted(&transport, &random.permutation(200), &natural)),
        ("LDLT", one_sided.clone()),
        ("Cholesky", one_sided),
    ] {
        let given = csr::<f64>(handle, &a);
        check(
            &mut solver(handle, method).with_explicit_inverse(false).factor(&given).unwrap(),
            &given,
            &a.inverse(),
            1e-12,
        );
    }
}

fn hard_matrices_keep_their_digits(handle: &Handle) {
    let mut random = Random(4);
    let units = random.units(120, 40.0);
    let tiny_pivots = Matrix::tridiagonal(120, 1.0)
        .map(|i, j, value| if i == j { 1e-7 * (1 + i % 3) as f64 } else { value });
    // The second pivot of each pair cancels to 1e-6, and is coupled with several of the last 70 rows.
    let pairs = (0..140).flat_map(|k| {
        let (i, weights) = (2 * k, [0.7, -0.4, 0.9].into_iter().zip([k, 3 * k + 1, 5 * k + 2]));
        let coupling = weights.map(move |(weight, hub)| (i + 1, 280 + hub % 70, weight));
        coupling
            .chain([(i, i, 0.5), (i, i + 1, 1.0), (i + 1, i + 1, 0.5 + 5e-7)])
            .filter(move |_| k < 20)
            .chain(
                [(i, i, 1.0), (i + 1, i + 1, 1.0), (i, 280 + k % 70, 0.3)]
                    .into_iter()
                    .filter(move |_| k >= 20),
            )
    });
    let hubs = (280..350).flat_map(|i| (i..350).map(move |j| (i, j, if i == j { 2.0 } else { 0.01 })));
    let cancelling = square(350, pairs.chain(hubs).flat_map(|(i, j, value)| [(i, j, value), (j, i, value)]));
    for a in [
        flow(8, 0.0, 1),
        flow(8, 3.0, 1),
        control(7, &random.units(98, 12.0)),
        helmholtz(6, 4.3).0,
        tiny_pivots,
        cancelling,
        Matrix::laplacian([12, 10, 1]).map(|i, j, value| units[i] * value * units[j]),
    ] {
        let given = csr::<f64>(handle, &a);
        for method in ["auto", "LU"] {
            check(
                &mut solver(handle, method).with_explicit_inverse(false).factor(&given).unwrap(),
                &given,
                &a.inverse(),
                1e-8,
            );
        }
    }
    let nearly = csr::<f64>(
        handle,
        &square(2, [(0, 0, 1.0), (0, 1, 1.0), (1, 0, 1.0), (1, 1, 1.0 + 3.0 * f64::EPSILON)]),
    );
    let mut diagonal = nans(handle, 2);
    match solver(handle, "LU")
        .with_nearly_singular(true)
        .factor(&nearly)
        .unwrap()
        .inverse_diagonal(&mut diagonal)
    {
        Ok(error) => assert_close(
            &diagonal,
            &[1.0, 0.0].map(|own| own + 1.0 / (3.0 * f64::EPSILON)),
            (2.0 * error).min(0.1),
        ),
        Err(error) => assert!(matches!(error, Error::Inaccurate { .. }), "{error}"),
    }
    // The inverse of Pascal's matrix has integers, which only refined solves reach.
    let choose =
        |n: usize, k: usize| (0..k).fold(1.0, |product, i| product * (n - i) as f64 / (i + 1) as f64);
    let pascal =
        csr::<f64>(handle, &square(13, (0..169).map(|k| (k / 13, k % 13, choose(k / 13 + k % 13, k % 13)))));
    let exact = Vec::from_iter((0..13).map(|i| (i..13).map(|k| choose(k, i).powi(2)).sum::<f64>()));
    let mut diagonal = nans(handle, 13);
    let error = solver(handle, "Cholesky").factor(&pascal).unwrap().inverse_diagonal(&mut diagonal).unwrap();
    assert_close(&diagonal, &exact, error.min(1e-8) * 4.0);
}

fn refusals_leave_the_output(handle: &Handle) {
    let (a, mut out) =
        (csr::<f64>(handle, &Matrix::laplacian([40, 30, 1])), vector::<f64>(handle, &[7.0; 1200]));
    let ldlt = solver(handle, "LDLT").with_explicit_inverse(false);
    let needed = ldlt.analyse(&a).unwrap().device_bytes();
    let mut tight = ldlt.clone().with_memory_budget(needed).factor(&a).unwrap();
    let Err(Error::OutOfMemory { needed, .. }) = tight.inverse_diagonal(&mut out) else { panic!("it fits") };
    assert_error!(tight.inverse_entries(&mut out), Error::SizeMismatch { .. });
    assert_error!(tight.inverse_diagonal(&mut nans(&Handle::cpu(), 1200)), Error::HandleMismatch { .. });

    let mut floating = csr::<f64>(handle, &Matrix::neumann([40, 30, 1]));
    assert_error!(tight.refactor(&floating), Error::Singular { .. });
    assert_error!(tight.inverse_diagonal(&mut out), Error::NotFactored);
    floating.set_null_space(floating.constants().unwrap()).unwrap();
    let message =
        assert_error!(ldlt.factor(&floating).unwrap().inverse_diagonal(&mut out), Error::InvalidArgument(_));
    assert!(message.contains("null space"), "{message}");
    assert_close(&out, &[7.0; 1200], 0.0);

    let before = handle.memory_in_use();
    handle.take_memory_peak();
    ldlt.with_memory_budget(needed as usize).factor(&a).unwrap().inverse_diagonal(&mut out).unwrap();
    assert!(handle.take_memory_peak() - before <= needed as usize);
    let empty = CsrMatrix::<f64>::from_triplets(handle, (0, 0), &[]).unwrap();
    assert_eq!(
        solver(handle, "LU").factor(&empty).unwrap().inverse_diagonal(&mut nans(handle, 0)).unwrap(),
        0.0
    );
}
