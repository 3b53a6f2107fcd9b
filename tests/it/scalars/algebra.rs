use cudirect::{Handle, Operator, Scalar, Vector};

use super::{Kind, Z, waves, z};
use crate::reference::{Matrix, combine, dot, norm};
use crate::support::{assert_close, complex_host, csr, gpu, host, nans, number, vector};

everywhere!(
    vectors_match_the_reference,
    the_transpose_is_not_the_adjoint,
    sums_and_products_of_matrices,
    long_rows_are_multiplied
);

fn vectors_match_the_reference<T: Scalar>(handle: &Handle) {
    for n in [0, 1, 257, 40_001] {
        let (x, y, a, b) = (waves::<T>(n, 1), waves::<T>(n, 2), z::<T>(2.0, -1.0), z::<T>(0.5, 3.0));
        let (on_x, mut on_y) = (vector::<T>(handle, &x), vector::<T>(handle, &y));
        let is_close =
            |found: T::Wide, expected: Z| (found.to_complex() - expected).norm() <= 1e-12 * n as f64;
        assert!(is_close(on_x.dot(&on_y).unwrap(), dot(&x, &y)));
        assert!(is_close(on_x.mean().unwrap(), x.iter().sum::<Z>() / n.max(1) as f64));
        assert!(is_close(on_x.norm2().unwrap().into(), norm(&x).into()));
        assert!(is_close(on_x.norm1().unwrap().into(), x.iter().map(|x| x.norm()).sum::<f64>().into()));
        assert!(is_close(
            on_x.norm_inf().unwrap().into(),
            x.iter().map(|x| x.norm()).fold(0.0, f64::max).into()
        ));
        let mut product = nans(handle, 1);
        on_x.dot_into(&on_y, &mut product).unwrap();
        assert_eq!(product.to_vec().unwrap(), [on_x.dot(&on_y).unwrap()]);

        on_y.axpby(number(a), &on_x, number(b)).unwrap();
        on_y.pointwise_scale(&on_x).unwrap();
        on_y.conjugate().unwrap();
        let expected = combine(a, &x, b, &y).into_iter().zip(&x).map(|(y, x)| (y * x).conj());
        assert_close(&on_y, &Vec::from_iter(expected), 8.0 * T::EPSILON);

        let (mut real, mut imaginary) = (nans(handle, n), nans(handle, n));
        on_x.copy_to_parts(&mut real, &mut imaginary).unwrap();
        assert_eq!(host(&imaginary), Vec::from_iter(x.iter().map(|x| x.im)));
        on_y.copy_from_parts(&real, &imaginary).unwrap();
        let mut single = Vector::<T::Single>::zeros(handle, n).unwrap();
        single.copy_from(&on_y).unwrap();
        assert_eq!(complex_host(&single), x);
        on_y.copy_from(&real).unwrap();
        assert_eq!(host(&on_y), Vec::from_iter(x.iter().map(|x| x.re)));
    }
    let huge = if T::EPSILON < 1e-10 { 1e300 } else { 1e37 };
    for scale in [huge, 1.0 / huge] {
        let x = vector::<T>(handle, &[z::<T>(3.0, 4.0) * scale]);
        for found in [x.norm2(), x.norm1(), x.norm_inf()] {
            assert!((found.unwrap() / scale - z::<T>(3.0, 4.0).norm()).abs() < 16.0 * T::EPSILON);
        }
    }
}

fn the_transpose_is_not_the_adjoint<T: Scalar>(handle: &Handle) {
    let matrix = Kind::General.matrix::<T>(&Matrix::laplacian([9, 7, 3]));
    let (x, mut a, close) = (waves::<T>(189, 0), csr::<T>(handle, &matrix), 16.0 * T::EPSILON);
    let (on_x, mut y) = (vector::<T>(handle, &x), nans(handle, 189));
    for factor in [Z::ONE, z::<T>(2.0, 1.0)] {
        a.scale(number(factor)).unwrap();
        let matrix = matrix.map(|_, _, value| factor * value);
        let mut product = nans(handle, 1);
        a.apply_dot(&mut y, &on_x, &mut product).unwrap();
        assert_close(&y, &matrix.times(&x), close);
        assert_close(&product, &[dot(&x, &matrix.times(&x))], 16.0 * close);
        a.apply_transpose(&mut y, &on_x).unwrap();
        assert_close(&y, &matrix.transposed().times(&x), close);
        a.apply_adjoint(&mut y, &on_x).unwrap();
        assert_close(&y, &matrix.adjoint().times(&x), close);
        a.to_adjoint().unwrap().accurate_residual(&mut y, &on_x, &on_x).unwrap();
        assert_close(&y, &matrix.adjoint().residual(&x, &x), close);
    }
}

fn sums_and_products_of_matrices<T: Scalar>(handle: &Handle) {
    let [left, right] =
        [Kind::General, Kind::Hermitian].map(|kind| kind.matrix::<T>(&Matrix::laplacian([8, 5, 2])));
    let (a, b, x) = (csr::<T>(handle, &left), csr::<T>(handle, &right), waves::<T>(80, 0));
    let (on_x, mut y, alpha) = (vector::<T>(handle, &x), nans(handle, 80), z::<T>(0.5, -2.0));
    a.plus(number(alpha), &b).unwrap().apply(&mut y, &on_x).unwrap();
    assert_close(&y, &combine(Z::ONE, &left.times(&x), alpha, &right.times(&x)), 16.0 * T::EPSILON);
    a.times(&b).unwrap().apply(&mut y, &on_x).unwrap();
    assert_close(&y, &left.times(&right.times(&x)), 16.0 * T::EPSILON);

    let mut lower = right.clone();
    lower.entries.retain(|(i, j, _)| i >= j);
    let lower = csr::<T>(handle, &lower);
    assert_eq!(lower.to_hermitian().unwrap().to_triplets().unwrap(), b.to_triplets().unwrap());
    let symmetric = lower.to_symmetric().unwrap();
    assert_eq!(symmetric.to_triplets().unwrap(), symmetric.to_transpose().unwrap().to_triplets().unwrap());
}

/// A GPU leaves these to cuSPARSE.
fn long_rows_are_multiplied<T: Scalar>(handle: &Handle) {
    let (x, mut matrix) = (waves::<T>(3000, 0), Kind::General.matrix::<T>(&Matrix::tridiagonal(3000, 2.0)));
    matrix.entries.extend((2..3000).map(|j| (0, j, x[j - 1])));
    let mut y = vector::<T>(handle, &x);
    csr::<T>(handle, &matrix).apply_add(&mut y, &vector(handle, &x)).unwrap();
    assert_close(&y, &combine(Z::ONE, &x, Z::ONE, &matrix.times(&x)), 200.0 * T::EPSILON);
}

/// The product has more blocks than a reduction usually does, and each leaves two sums.
#[test]
#[ignore = "needs a GPU"]
fn the_largest_grid_sums_both_parts() {
    let (handle, n) = (gpu(), 4_500_000);
    let a = csr::<Z>(
        &handle,
        &Matrix { shape: (n, n), entries: (0..n).map(|i| (i, i, Z::new(1.0, 2.0))).collect() },
    );
    let (x, mut y) = (vector(&handle, &vec![Z::I; n]), nans(&handle, n));
    for _ in 0..2 {
        let mut product = nans(&handle, 1);
        a.apply_dot(&mut y, &x, &mut product).unwrap();
        assert_eq!(complex_host(&product), [Z::new(1.0, 2.0) * n as f64]);
    }
}
