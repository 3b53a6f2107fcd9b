//! The parts of the multifrontal engine that only large matrices reach.

use cudirect::{Handle, MultiVector, Scalar, Vector};

use crate::reference::Matrix;
use crate::support::{assert_close, csr, gpu, host, nans, sines, solver, vector};

everywhere!(a_row_far_longer_than_the_others, columns_of_any_size_share_their_waits);

/// The matrix with a stronger diagonal, in the form that needs this method.
fn for_method(method: &str, matrix: &Matrix) -> Matrix {
    let sign = |i: usize| if method == "LDLT" && 2 * i < matrix.shape.0 { -1.0 } else { 1.0 };
    matrix.map(|i, j, value| match method {
        // Small diagonal entries make some tiles search for their pivots. Their neighbours add to them, with this sign.
        "LDLT" | "LU" if i == j && i % 997 == 500 => -0.0625 * sign(i) * value,
        "LU" if i < j => 0.5 * value,
        _ if i == j => 2.0 * sign(i) * value,
        _ => value,
    })
}

/// Unrefined solves by each method, also transposed, and with a factor in f32.
fn check_all_methods<T: Scalar>(handle: &Handle, pattern: &Matrix) {
    let exact = sines(pattern.shape.0, 0);
    for method in ["Cholesky", "LDLT", "LU"] {
        let matrix = for_method(method, pattern);
        let entries = matrix.entries.iter().map(|&(i, j, value)| (j, i, value)).collect();
        let [b, of_transpose] = [&matrix, &Matrix { shape: matrix.shape, entries }]
            .map(|a| vector::<T>(handle, &a.times(&exact)));
        let a = csr::<T>(handle, &matrix);
        for (single, epsilon) in [(false, T::EPSILON), (true, f32::EPSILON.into())] {
            let mut factors = solver(handle, method).with_single_precision(single).factor(&a).unwrap();
            assert_eq!(factors.method().name(), method);
            let [mut x, mut again, mut y] = [(); 3].map(|()| nans(handle, exact.len()));
            factors.apply(&mut x, &b).unwrap();
            assert_close(&x, &exact, 1000.0 * epsilon);
            factors.apply_transpose(&mut y, &of_transpose).unwrap();
            assert_close(&y, &exact, 1000.0 * epsilon);
            factors.refactor(&a).unwrap();
            factors.apply(&mut again, &b).unwrap();
            assert!(host(&x) == host(&again), "{method} does not repeat its bits");
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn warps_sweep_whole_subtrees() {
    let mesh = Matrix::laplacian([530, 510, 1]);
    check_all_methods::<f64>(&gpu(), &mesh);
    check_all_methods::<f32>(&gpu(), &mesh);
}

#[test]
#[ignore = "needs a GPU"]
fn blocks_share_the_products_of_large_fronts() {
    let mesh = Matrix::laplacian([39, 37, 35]);
    check_all_methods::<f64>(&gpu(), &mesh);
    check_all_methods::<f32>(&gpu(), &mesh);
}

fn a_row_far_longer_than_the_others<T: Scalar>(handle: &Handle) {
    let mut arrow = Matrix::tridiagonal(3000, 4.0);
    for hub in [0, 1, 1500] {
        let spokes = (0..3000_usize).filter(|other| other.abs_diff(hub) > 1 && ![0, 1, 1500].contains(other));
        arrow
            .entries
            .extend(spokes.flat_map(|other| [(hub, other, 1.0 / 1024.0), (other, hub, 1.0 / 1024.0)]));
    }
    let exact = sines(3000, 0);
    for method in ["Cholesky", "LDLT", "LU"] {
        let (matrix, mut x) = (for_method(method, &arrow), nans::<T>(handle, 3000));
        let b = vector(handle, &matrix.times(&exact));
        let report = solver(handle, method).solve(&csr(handle, &matrix), &mut x, &b).unwrap();
        assert_close(&x, &exact, 200.0 * T::EPSILON);
        assert!(report.backward_error.unwrap() <= 2.0 * T::EPSILON, "{report:?}");
    }
}

/// Neither the step that a GPU takes ahead nor the other columns may change a column's answer or its norms.
fn columns_of_any_size_share_their_waits<T: Scalar>(handle: &Handle) {
    let matrix = Matrix::laplacian([40, 30, 1]);
    let (n, range) = (matrix.shape.0, if size_of::<T::Real>() == 8 { 700 } else { 80 });
    let mut factors = solver(handle, "Cholesky").factor(&csr::<T>(handle, &matrix)).unwrap();
    let sizes = [1.0, 0.0, 2_f64.powi(-range), 2_f64.powi(range)];
    let columns = sizes.map(|size| Vec::from_iter(sines(n, 0).iter().map(|entry| T::of(size * entry))));
    let b = MultiVector::from_slice(handle, (n, 4), n, &columns.concat()).unwrap();
    let mut x = MultiVector::zeros(handle, (n, 4)).unwrap();
    let reports = factors.solve_many(&mut x, &b).unwrap();
    let answers = host(x.values());
    for ((report, answer), size) in reports.iter().zip(answers.chunks(n)).zip(sizes) {
        approx::assert_relative_eq!(
            report.rhs_norm,
            size * reports[0].rhs_norm,
            max_relative = 1e-14,
            epsilon = 0.0
        );
        assert!(report.residual_norm <= 1e4 * T::EPSILON * report.rhs_norm, "{report:?}");
        assert!(
            answer
                .iter()
                .zip(&answers)
                .all(|(own, first)| (own - size * first).abs() <= 100.0 * T::EPSILON * size)
        );
    }

    // After a right-hand side of zeros, which takes one step, no step is taken ahead.
    let mut solve = |column: &[T]| {
        let mut x = nans(handle, n);
        let report = factors.solve(&mut x, &Vector::from_slice(handle, column).unwrap()).unwrap();
        (host(&x), report.steps, report.residual_norm)
    };
    let (first, zero) = (solve(&columns[0]), solve(&columns[1]));
    assert_eq!(zero, (vec![0.0; n], 1, 0.0));
    assert_eq!(solve(&columns[0]), first);
}
