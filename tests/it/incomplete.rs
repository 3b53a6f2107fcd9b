use cudirect::{CsrMatrix, Error, Handle, IncompleteFactors, Preconditioner, Scalar};

use crate::reference::Matrix;
use crate::support::{assert_close, by_precision, csr, host, nans, sines, vector};

everywhere!(
    factors_match_the_reference,
    long_chains_and_wide_levels_are_solved,
    cholesky_accepts_symmetry_up_to_rounding_and_stored_zeros,
    bad_pivots_name_their_row,
    any_numbers_pass_through,
);

fn apply<T: Scalar>(factors: &mut IncompleteFactors<T>, handle: &Handle, r: &[f64]) -> cudirect::Vector<T> {
    let mut z = nans(handle, r.len());
    factors.apply(&mut z, &vector(handle, r)).unwrap();
    z
}

/// Diagonally dominant, with about one entry in `sparsity`, a full row and a full column.
fn scattered(n: usize, sparsity: usize) -> Matrix {
    let stored = |&(i, j): &(usize, usize)| {
        i == j || i == n / 2 || j == n / 3 || (i * i + 7 * j * j + i * j) % 101 % sparsity == 1
    };
    let positions = (0..n).flat_map(|i| (0..n).map(move |j| (i, j))).filter(stored);
    let value =
        |i: usize, j: usize| if i == j { n as f64 / 2.0 + 1.0 } else { ((3 * i + j) % 9) as f64 / 8.0 - 0.5 };
    Matrix { shape: (n, n), entries: positions.map(|(i, j)| (i, j, value(i, j))).collect() }
}

fn factors_match_the_reference<T: Scalar>(handle: &Handle) {
    let cube = Matrix::stencil([7, 6, 5], |offset| if offset == [0; 3] { 27.0 } else { -1.0 });
    let mut arrow = Matrix::tridiagonal(90, 3.0);
    arrow.entries.extend((2..90).flat_map(|i| [(0, i, 0.125), (i, 0, -0.25)]));
    let general = [arrow, scattered(1, 2), scattered(200, 60), scattered(200, 9), scattered(300, 2)];
    for (matrix, symmetric) in general
        .map(|matrix| (matrix, false))
        .into_iter()
        .chain([(cube, true), (Matrix::laplacian([9, 8, 1]), true)])
    {
        let (a, r) = (csr::<T>(handle, &matrix), sines(matrix.shape.0, 0));
        let expected = matrix.incomplete_solve(&r);
        for factors in [Some(IncompleteFactors::lu(&a)), symmetric.then(|| IncompleteFactors::cholesky(&a))]
            .into_iter()
            .flatten()
        {
            let mut factors = factors.unwrap();
            let z = apply(&mut factors, handle, &r);
            assert_close(&z, &expected, by_precision::<T>(1e-13, 1e-5));
            assert_eq!(host(&z), host(&apply(&mut factors, handle, &r)));
        }
    }
    let empty = CsrMatrix::<T>::from_triplets(handle, (0, 0), &[]).unwrap();
    assert!(apply(&mut IncompleteFactors::cholesky(&empty).unwrap(), handle, &[]).is_empty());
}

/// Without fill, the factors are exact.
fn long_chains_and_wide_levels_are_solved<T: Scalar>(handle: &Handle) {
    let along_z = |offset: [i64; 3]| match offset {
        [0, 0, dz] => [-1.0, 4.0, -2.0][(dz + 1) as usize],
        _ => 0.0,
    };
    for size in [[1, 1, 3000], [300, 300, 4]] {
        let matrix = Matrix::stencil(size, along_z);
        let (x, mut factors) =
            (sines(matrix.shape.0, 0), IncompleteFactors::lu(&csr::<T>(handle, &matrix)).unwrap());
        assert_close(&apply(&mut factors, handle, &matrix.times(&x)), &x, 32.0 * T::EPSILON);
    }
}

fn cholesky_accepts_symmetry_up_to_rounding_and_stored_zeros<T: Scalar>(handle: &Handle) {
    let (clean, r) = (Matrix::laplacian([4, 4, 1]), sines(16, 0));
    let mut messy = clean.map(|i, j, value| if i < j { value * (1.0 + 2.0 * T::EPSILON) } else { value });
    messy.entries.push((1, 4, 0.0));
    let solve = |matrix| {
        host(&apply(&mut IncompleteFactors::cholesky(&csr::<T>(handle, matrix)).unwrap(), handle, &r))
    };
    assert_eq!(solve(&messy), solve(&clean));
}

fn bad_pivots_name_their_row<T: Scalar>(handle: &Handle) {
    let lu = |matrix: &Matrix| IncompleteFactors::lu(&csr::<T>(handle, matrix));
    let cholesky = |matrix: &Matrix| IncompleteFactors::cholesky(&csr::<T>(handle, matrix));
    let (hollow, singular) = (
        Matrix::dense(&[[1.0, 1.0], [1.0, 0.0]]),
        Matrix::dense(&[[1.0, 2.0, 0.0], [2.0, 4.0, 1.0], [0.0, 1.0, 1.0]]),
    );
    assert_error!(lu(&Matrix::dense(&[[0.3, 0.1], [0.1, 0.1 / 3.0]])), Error::ZeroPivot { row: 1, .. });
    assert_error!(lu(&singular), Error::ZeroPivot { row: 1, .. });
    assert_error!(lu(&Matrix::dense(&[[0.0, 1.0], [1.0, 1.0]])), Error::ZeroPivot { row: 0, .. });
    // Elimination fills the absent entry, as it would a stored zero.
    let mut x = nans(handle, 2);
    lu(&hollow).unwrap().apply(&mut x, &vector(handle, &[3.0, 1.0])).unwrap();
    assert_close(&x, &[1.0, 2.0], 0.0);
    for matrix in [hollow, singular] {
        assert_error!(cholesky(&matrix), Error::ZeroPivot { row: 1, .. });
    }
    // Kershaw's matrix is positive definite.
    let kershaw = Matrix::dense(&[
        [3.0, -2.0, 0.0, 2.0],
        [-2.0, 3.0, -2.0, 0.0],
        [0.0, -2.0, 3.0, -2.0],
        [2.0, 0.0, -2.0, 3.0],
    ]);
    assert_error!(cholesky(&kershaw), Error::NotPositiveDefinite { row: Some(3), .. });
    lu(&kershaw).unwrap();
    assert_error!(
        cholesky(&Matrix::dense(&[[4.0, 9.0], [1.0, 3.0]])),
        Error::NotSymmetric { .. } | Error::NotHermitian { .. }
    );
    assert_error!(lu(&Matrix::dense(&[[1.0, 2.0]])), Error::NotSquare { .. });
    let huge = by_precision::<T>(1e200, 1e30);
    assert_error!(lu(&Matrix::dense(&[[1.0, huge], [huge, 1.0]])), Error::Overflow { .. });
    assert_error!(lu(&Matrix::dense(&[[1.0 / huge, 0.0], [huge, 1.0]])), Error::Overflow { .. });
}

/// A GPU marks unknown entries by a NaN with all bits set, and must not wait for one that it computes.
fn any_numbers_pass_through<T: Scalar>(handle: &Handle) {
    let mut factors = IncompleteFactors::lu(&csr::<T>(handle, &Matrix::tridiagonal(40, 3.0))).unwrap();
    assert!(
        host(&apply(&mut factors, handle, &[f64::from_bits(u64::MAX); 40]))
            .iter()
            .all(|value| value.is_nan())
    );
    assert_eq!(host(&apply(&mut factors, handle, &[0.0; 40])), [0.0; 40]);
    assert_error!(factors.apply(&mut nans(handle, 40), &nans(handle, 41)), Error::SizeMismatch { .. });
}
