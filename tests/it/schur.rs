//! Schur complements.

use cudirect::{CsrMatrix, Error, Handle, Ordering, Scalar, SchurComplement, Symmetry, Triangle};

use crate::general_systems::{Random, flow, permuted, saddle, square};
use crate::reference::{Matrix, Number};
use crate::scalars::{Kind, Z, waves};
use crate::support::{assert_close, by_precision, complex_host, csr, nans, sines, solver, solvers, vector};

everywhere!(complements_match_the_dense_reference, large_borders_pass_through_the_panels);
in_f64!(
    every_method_forms_them,
    only_the_interior_must_be_regular,
    a_border_need_not_share_the_symmetry,
    poor_factors_are_refined,
    bad_indices_and_vectors_are_refused,
    the_budget_holds,
    auto_does_not_iterate,
);

/// By columns.
fn reference<N: Number>(a: &Matrix<N>, indices: &[usize]) -> Vec<N> {
    let interior = Vec::from_iter((0..a.shape.0).filter(|i| !indices.contains(i)));
    let block = |rows: &[usize], columns: &[usize]| {
        let place = |list: &[usize], i: usize| list.iter().position(|&own| own == i);
        let entries =
            a.entries.iter().filter_map(|&(i, j, value)| Some((place(rows, i)?, place(columns, j)?, value)));
        Matrix { shape: (rows.len(), columns.len()), entries: entries.collect() }
    };
    let (inverse, a12, a21, a22) = (
        block(&interior, &interior).inverse(),
        block(&interior, indices),
        block(indices, &interior),
        block(indices, indices),
    );
    let column = |j: usize| {
        let unit = Vec::from_iter((0..indices.len()).map(|i| if i == j { N::one() } else { N::zero() }));
        let coupling = a12.times(&unit);
        let inside =
            Vec::from_iter(inverse.iter().map(|row| row.iter().zip(&coupling).map(|(&a, &b)| a * b).sum()));
        a21.residual(&inside, &a22.times(&unit))
    };
    (0..indices.len()).flat_map(column).collect()
}

/// For a known solution, the condensed system holds, and its entries expand to the rest.
#[track_caller]
fn check_solves<T: Scalar>(
    handle: &Handle,
    schur: &mut SchurComplement<T>,
    a: &Matrix<Z>,
    indices: &[usize],
    tolerance: f64,
) {
    let exact = waves::<T>(a.shape.0, 1);
    let (kept, b) = (Vec::from_iter(indices.iter().map(|&i| exact[i])), vector(handle, &a.times(&exact)));
    let (mut condensed, mut x, s) =
        (nans(handle, kept.len()), nans(handle, exact.len()), complex_host(schur.matrix().values()));
    schur.condense(&mut condensed, &b).unwrap();
    let product =
        (0..kept.len()).map(|i| kept.iter().enumerate().map(|(j, x)| s[i + j * kept.len()] * x).sum::<Z>());
    assert_close(&condensed, &Vec::from_iter(product), tolerance);
    schur.expand(&mut x, &vector(handle, &kept), &b).unwrap();
    assert_close(&x, &exact, tolerance);
}

#[track_caller]
fn check(handle: &Handle, schur: &mut SchurComplement, a: &Matrix, indices: &[usize], tolerance: f64) {
    assert_close(schur.matrix().values(), &reference(a, indices), tolerance);
    check_solves(handle, schur, &a.map(|_, _, value| value.into()), indices, tolerance);
}

/// Indices in no order. The pairs of a `Kind` stay together.
fn scattered(order: usize, count: usize) -> Vec<usize> {
    Random(1)
        .permutation(order / 2)
        .into_iter()
        .take(count / 2)
        .flat_map(|pair| [2 * pair + 1, 2 * pair])
        .collect()
}

fn complements_match_the_dense_reference<T: Scalar>(handle: &Handle) {
    for (kind, count) in Kind::ALL.into_iter().flat_map(|kind| [0, 2, 46, 140].map(|count| (kind, count))) {
        let (a, indices) = (kind.matrix::<T>(&Matrix::laplacian([7, 5, 4])), scattered(140, count));
        let solver = solver(handle, kind.method()).with_explicit_inverse(count == 2);
        let mut schur = solver.schur(&csr::<T>(handle, &a), &indices).unwrap();
        assert_eq!(schur.matrix().shape(), (count, count));
        assert_close(schur.matrix().values(), &reference(&a, &indices), by_precision::<T>(1e-10, 2e-4));
        check_solves(handle, &mut schur, &a, &indices, by_precision::<T>(1e-10, 2e-4));
    }
}

fn large_borders_pass_through_the_panels<T: Scalar>(handle: &Handle) {
    let size = if handle.is_gpu() { [14, 19, 18] } else { [14, 9, 8] };
    let order = size.iter().product();
    for (kind, indices) in
        Kind::ALL.into_iter().zip([Vec::from_iter(0..14 * size[1]), scattered(order, 150)].iter().cycle())
    {
        let a = kind.matrix::<T>(&Matrix::laplacian(size));
        let mut schur = solver(handle, kind.method()).schur(&csr::<T>(handle, &a), indices).unwrap();
        let a = a.map(|_, _, value| 2.0 * value);
        let (doubled, before) = (csr(handle, &a), handle.allocation_count());
        schur.refactor(&doubled).unwrap();
        // A solve for each column would allocate far more often.
        assert!(handle.allocation_count() - before < 36, "{kind:?}: {}", handle.allocation_count() - before);
        check_solves(handle, &mut schur, &a, indices, by_precision::<T>(1e-10, 2e-4));
    }
}

fn every_method_forms_them(handle: &Handle) {
    let a = Matrix::laplacian([12, 9, 1]);
    let others = [
        solver(handle, "auto"),
        solver(handle, "Cholesky").with_single_precision(true),
        solver(handle, "LDLT").with_signs(&[1; 108]),
        solver(handle, "LU").with_ordering(Ordering::Given((0..108).rev().collect())),
    ];
    for (solver, count) in
        solvers(handle).chain(others).flat_map(|solver| [(solver.clone(), 6), (solver, 40)])
    {
        let indices = scattered(108, count);
        check(handle, &mut solver.schur(&csr(handle, &a), &indices).unwrap(), &a, &indices, 1e-13);
    }
    let lower = csr(handle, &square(108, a.entries.iter().copied().filter(|entry| entry.0 >= entry.1)));
    let solver = solver(handle, "LDLT").with_triangle(Triangle::Lower).with_symmetry(Symmetry::Symmetric);
    check(handle, &mut solver.schur(&lower, &[50, 3]).unwrap(), &a, &[50, 3], 1e-13);
}

fn only_the_interior_must_be_regular(handle: &Handle) {
    // A floating subdomain, a saddle point whose complement is negative, and one whose interior is a diagonal.
    let diagonal =
        saddle(square(90, (0..90).map(|i| (i, i, 1.0 + i as f64))), 3, (0..90).map(|j| (j % 3, j, 1.0)));
    for (a, indices) in [(Matrix::neumann([9, 8, 1]), 0..9), (flow(6, 0.0, 0), 60..96), (diagonal, 90..93)] {
        let indices = Vec::from_iter(indices);
        let mut schur = solver(handle, "Cholesky")
            .with_explicit_inverse(false)
            .schur(&csr(handle, &a), &indices)
            .unwrap();
        check(handle, &mut schur, &a, &indices, 1e-12);
        assert_eq!(schur.interior().inertia().unwrap().positive, a.shape.0 - indices.len());
    }

    let (good, mut x) = (Matrix::tridiagonal(6, 3.0), nans(handle, 6));
    let bad = csr::<f64>(handle, &good.map(|i, j, value| if i == 4 && j >= 3 { 0.0 } else { value }));
    let error = solver(handle, "LU").schur(&bad, &[1, 0]).unwrap_err();
    assert!(matches!(error.root_cause(), Error::Singular { row: Some(4) }), "{error}");
    assert!(error.to_string().starts_with("in the block of the unknowns to be eliminated"), "{error}");
    let mut schur = solver(handle, "LU").schur(&csr(handle, &good), &[1, 0]).unwrap();
    assert_error!(schur.refactor(&bad), Error::Interior { .. });
    assert!(schur.matrix().values().norm_inf().unwrap().is_nan());
    assert_error!(
        schur.expand(&mut x, &vector(handle, &[1.0; 2]), &vector(handle, &[1.0; 6])),
        Error::NotFactored
    );
    schur.refactor(&csr(handle, &good)).unwrap();
    assert_error!(schur.refactor(&csr(handle, &Matrix::laplacian([3, 2, 1]))), Error::PatternMismatch);
    check(handle, &mut schur, &good, &[1, 0], 1e-14);
}

fn a_border_need_not_share_the_symmetry(handle: &Handle) {
    let (symmetric, indices) = (Matrix::laplacian([14, 9, 1]), Vec::from_iter(0..42));
    let lopsided = symmetric.map(|i, j, value| if i < 42 && j > i { 0.5 * value } else { value });
    let mut schur = solver(handle, "auto").schur(&csr(handle, &symmetric), &indices).unwrap();
    for a in [&lopsided, &symmetric] {
        schur.refactor(&csr(handle, a)).unwrap();
        check(handle, &mut schur, a, &indices, 1e-13);
    }
    for method in ["Cholesky", "LDLT"] {
        assert_error!(
            solver(handle, method).schur(&csr::<f64>(handle, &lopsided), &indices),
            Error::NotSymmetric { row: 0, column: 1, .. }
        );
    }
    // Rows that are exchanged inside the interior.
    let mut rows = Vec::from_iter(0..42);
    rows.extend(Random(2).permutation(84).into_iter().map(|row| 42 + row));
    let shuffled = permuted(&lopsided, &rows, &Vec::from_iter(0..126));
    check(
        handle,
        &mut solver(handle, "LU").schur(&csr(handle, &shuffled), &indices).unwrap(),
        &shuffled,
        &indices,
        1e-13,
    );
}

fn poor_factors_are_refined(handle: &Handle) {
    // Eliminating all but the last unknown of Pascal's matrix leaves 1, after a cancellation of seven digits.
    let choose =
        |n: usize, k: usize| (0..k).fold(1.0, |product, i| product * (n - i) as f64 / (i + 1) as f64);
    let pascal =
        csr::<f64>(handle, &square(14, (0..196).map(|k| (k / 14, k % 14, choose(k / 14 + k % 14, k % 14)))));
    for solver in solvers(handle) {
        assert_close(solver.schur(&pascal, &[13]).unwrap().matrix().values(), &[1.0], 1e-2);
    }
    let tiny_pivots = Matrix::tridiagonal(202, 1.0)
        .map(|i, j, value| if i == j { 1e-7 * (1 + i % 3) as f64 } else { value });
    for method in ["LDLT", "LU"] {
        let mut schur = solver(handle, method)
            .with_explicit_inverse(false)
            .schur(&csr(handle, &tiny_pivots), &[0, 201])
            .unwrap();
        check(handle, &mut schur, &tiny_pivots, &[0, 201], 1e-8);
    }
}

fn bad_indices_and_vectors_are_refused(handle: &Handle) {
    let (mut a, lu) = (csr::<f64>(handle, &Matrix::tridiagonal(5, 3.0)), solver(handle, "LU"));
    assert_eq!(
        assert_error!(lu.schur(&a, &[1, 3, 1]), Error::InvalidArgument(_)),
        "the unknown 1 is listed twice"
    );
    assert_eq!(assert_error!(lu.schur(&a, &[5]), Error::InvalidArgument(_)), "there is no unknown 5 among 5");
    let (mut schur, mut kept, b) =
        (lu.schur(&a, &[4, 2]).unwrap(), vector(handle, &[7.0; 2]), vector(handle, &sines(5, 0)));
    assert_error!(schur.condense(&mut kept, &nans(handle, 5)), Error::NotFinite { what: "b", .. });
    assert_error!(schur.condense(&mut kept, &nans(handle, 3)), Error::SizeMismatch { .. });
    assert_error!(schur.condense(&mut nans(handle, 5), &b), Error::SizeMismatch { .. });
    assert_error!(schur.expand(&mut nans(handle, 5), &nans(handle, 2), &b), Error::NotFinite { .. });
    assert_close(&kept, &[7.0; 2], 0.0);
    let mut values = a.values().try_clone().unwrap();
    values.part_mut(12..13).unwrap().fill(f64::NAN).unwrap();
    a.copy_values_from(&values).unwrap();
    assert_error!(schur.refactor(&a), Error::NotFinite { .. });
    assert!(schur.interior().log_determinant().is_err());
    let empty = CsrMatrix::<f64>::from_triplets(handle, (0, 0), &[]).unwrap();
    assert_eq!(lu.schur(&empty, &[]).unwrap().matrix().shape(), (0, 0));
}

fn the_budget_holds(handle: &Handle) {
    let (a, indices) = (Matrix::laplacian([40, 8, 1]), Vec::from_iter(0..40));
    let within = |bytes| {
        solver(handle, "LDLT")
            .with_explicit_inverse(false)
            .with_memory_budget(bytes)
            .schur(&csr(handle, &a), &indices)
    };
    assert_error!(within(12_799), Error::OutOfMemory { what: "the dense complement", needed: 12_800, .. });
    let Err(Error::OutOfMemory { needed, .. }) = within(12_800) else { panic!("it fits") };
    // That leaves no room for the border's fronts, so solves form it.
    check(handle, &mut within(12_800 + needed as usize).unwrap(), &a, &indices, 1e-13);
}

fn auto_does_not_iterate(handle: &Handle) {
    let (cube, auto) =
        (csr::<f64>(handle, &Matrix::laplacian([20; 3])), solver(handle, "auto").with_memory_budget(2 << 20));
    assert!(auto.factor(&cube).unwrap().hierarchy().is_some());
    assert_error!(auto.schur(&cube, &[0]), Error::OutOfMemory { .. });
}
