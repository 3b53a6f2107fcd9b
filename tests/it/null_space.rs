//! Singular problems with a declared null space.

use approx::assert_relative_eq;
use cudirect::fem::{ElementOperator, Form, Mesh, PMultigrid, Space};
use cudirect::grid::{GeometricMultigrid, StencilOperator};
use cudirect::{
    AlgebraicMultigrid, Chebyshev, CsrMatrix, Error, Handle, Identity, IncompleteFactors, Jacobi,
    MultiVector, Norm, NullSpace, Operator, Preconditioner, Real, Side, SolverBicgstab, SolverCg,
    SolverControl, SolverDirect, SolverGmres, Triangle, Vector,
};

use crate::patterns::triangle;
use crate::problems::elastic;
use crate::reference::{Matrix, combine, dot, norm};
use crate::support::{assert_close, by_precision, csr, host, nans, sines, solver, solvers, vector};

in_reals!(
    direct_methods_give_the_solution_with_mean_zero,
    each_component_gets_its_constant,
    krylov_methods_solve_the_compatible_part,
    the_coarsest_level_is_singular_too,
    a_grossly_incompatible_b_is_an_error,
    wrong_declarations_are_refused,
);
in_f64!(
    a_free_body_has_six_null_vectors,
    every_preconditioner_takes_small_components,
    rounded_entries_still_count_as_singular,
    an_unsymmetric_matrix_needs_its_left_null_space,
    insulated_boxes_take_few_iterations,
    elements_need_no_fixed_face,
    long_and_many_components_are_projected,
);

pub fn declared<T: Real>(handle: &Handle, matrix: &Matrix) -> CsrMatrix<T> {
    let mut a = csr(handle, matrix);
    a.set_null_space(a.constants().unwrap()).unwrap();
    a
}

pub fn centred(values: &[f64]) -> Vec<f64> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|value| value - mean).collect()
}

fn control<T: Real>() -> SolverControl {
    SolverControl::new(500, 0.0).with_reduction(by_precision::<T>(1e-12, 1e-5))
}

fn direct_methods_give_the_solution_with_mean_zero<T: Real>(handle: &Handle) {
    let (matrix, tolerance) = (Matrix::neumann([3, 1, 1]), by_precision::<T>(1e-14, 1e-5));
    let (mut a, b) = (declared::<T>(handle, &matrix), vector(handle, &[1.0, 0.0, -1.0]));
    for direct in solvers(handle) {
        let (mut x, mut factors) = (nans(handle, 3), direct.factor(&a).unwrap());
        let allocations = handle.allocation_count();
        assert_eq!(factors.solve(&mut x, &b).unwrap().incompatible_part, Some(0.0));
        assert_eq!(handle.allocation_count(), allocations);
        assert_close(&x, &[1.0, 0.0, -1.0], tolerance);
        factors.apply(&mut x, &vector(handle, &[3.0, 2.0, 1.0])).unwrap();
        assert_close(&x, &[1.0, 0.0, -1.0], tolerance);

        a.scale(T::of(2.0)).unwrap();
        factors.refactor(&a).unwrap();
        a.scale(T::of(0.5)).unwrap();
        let columns = [1.0, 0.0, -1.0, 33.0, -63.0, 33.0].map(T::of);
        let (mut many, columns) = (
            MultiVector::zeros(handle, (3, 2)).unwrap(),
            MultiVector::from_slice(handle, (3, 2), 3, &columns).unwrap(),
        );
        let reports = factors.solve_many(&mut many, &columns).unwrap();
        assert_close(many.values(), &[0.5, 0.0, -0.5, 16.0 / 3.0, -32.0 / 3.0, 16.0 / 3.0], tolerance);
        assert_relative_eq!(
            reports[1].incompatible_part.unwrap(),
            (3.0_f64 / 6147.0).sqrt(),
            max_relative = 1e-5
        );

        let message = assert_error!(factors.refactor(&csr(handle, &matrix)), Error::Singular { .. });
        assert!(message.contains("null space"), "{message}");
    }

    let matrix = Matrix::neumann([40, 30, 1]);
    let (mut lower, expected) =
        (csr::<T>(handle, &triangle(&matrix, Triangle::Lower)), centred(&sines(1200, 0)));
    lower.set_null_space(NullSpace::constant(handle, 1200).unwrap()).unwrap();
    let mut x = nans(handle, 1200);
    let cholesky = SolverDirect::new(handle, control::<T>(), "Cholesky").with_triangle(Triangle::Lower);
    cholesky.solve(&lower, &mut x, &vector(handle, &matrix.times(&expected))).unwrap();
    assert_close(&x, &expected, by_precision::<T>(1e-12, 1e-3));
}

/// Two interleaved floating grids, one with fixed walls, a row with a stored zero and an empty row.
fn each_component_gets_its_constant<T: Real>(handle: &Handle) {
    let (parts, order) =
        ([Matrix::neumann([10, 9, 1]), Matrix::neumann([90, 1, 1]), Matrix::laplacian([9, 10, 1])], 272);
    let spread = |(part, matrix): (usize, &Matrix)| {
        Vec::from_iter(matrix.entries.iter().map(|&(i, j, value)| (3 * i + part, 3 * j + part, value)))
    };
    let zeros = [(0, 1, 0.0), (1, 0, 0.0), (270, 270, 0.0)];
    let matrix = Matrix {
        shape: (order, order),
        entries: parts.iter().enumerate().flat_map(spread).chain(zeros).collect(),
    };
    let a = declared::<T>(handle, &matrix);
    assert_eq!(a.null_space().unwrap().dimension(), 4);

    let own = [centred(&sines(90, 0)), centred(&sines(90, 1)), sines(90, 2)];
    let expected = Vec::from_iter((0..order).map(|row| if row < 270 { own[row % 3][row / 3] } else { 0.0 }));
    let (b, tolerance) = (vector(handle, &matrix.times(&expected)), by_precision::<T>(1e-9, 1e-2));
    for direct in solvers(handle) {
        let mut x = nans(handle, order);
        SolverDirect::new(handle, control::<T>(), direct.method().unwrap()).solve(&a, &mut x, &b).unwrap();
        assert_close(&x, &expected, tolerance);
    }
    for coarse_size in [1, 10, 100, 1000] {
        let cycle = AlgebraicMultigrid::new()
            .with_coarse_size(coarse_size)
            .build(&a, &solver(handle, "Cholesky"))
            .unwrap();
        let mut x = vector(handle, &vec![1.0; order]);
        assert!(SolverCg::new(handle, control::<T>()).solve(&a, &mut x, &b, cycle).unwrap().steps <= 25);
        assert_close(&x, &expected, tolerance);
    }
}

fn krylov_methods_solve_the_compatible_part<T: Real>(handle: &Handle) {
    let matrix = Matrix::neumann([9, 8, 7]);
    let (a, expected) = (declared::<T>(handle, &matrix), centred(&sines(504, 0)));
    let b = combine(1.0, &matrix.times(&expected), 0.125, &[1.0; 504]);
    let (part, b, jacobi) =
        (0.125 * 504_f64.sqrt() / norm(&b), vector(handle, &b), || Jacobi::new(&a).unwrap());
    for control in [Norm::Residual, Norm::Preconditioned].map(|norm| control::<T>().with_norm(norm)) {
        let mut methods = vec![
            SolverCg::new(handle, control).prepare(&a, jacobi()),
            SolverCg::new(handle, control).prepare_merged(&a, jacobi()),
        ];
        for side in [Side::Left, Side::Right] {
            methods.push(SolverGmres::new(handle, control).with_side(side).prepare(&a, jacobi()));
            methods.push(SolverBicgstab::new(handle, control).with_side(side).prepare(&a, jacobi()));
        }
        for method in methods {
            let mut x = vector(handle, &[3.0; 504]);
            let report = method.unwrap().solve(&mut x, &b).unwrap();
            assert_relative_eq!(report.incompatible_part.unwrap(), part, max_relative = 1e-4);
            assert_close(&x, &expected, by_precision::<T>(1e-9, 1e-2));
        }
    }
    // Rounding errors outside the range must not make an unreachable tolerance diverge.
    let mut x = Vector::zeros(handle, 504).unwrap();
    assert_error!(
        SolverCg::new(handle, SolverControl::new(3000, 0.0)).solve(&a, &mut x, &b, Identity),
        Error::NotConverged { .. }
    );
    assert_close(&x, &expected, by_precision::<T>(1e-12, 1e-4));
}

fn the_coarsest_level_is_singular_too<T: Real>(handle: &Handle) {
    let (matrix, expected) = (Matrix::neumann([64, 1, 1]), centred(&sines(64, 0)));
    let (a, b) = (declared::<T>(handle, &matrix), vector(handle, &matrix.times(&expected)));
    let builder = AlgebraicMultigrid::new().with_coarse_size(32);
    for coarse in solvers(handle) {
        let (mut cycle, mut x) = (builder.build(&a, &coarse).unwrap(), nans(handle, 64));
        assert_eq!(cycle.hierarchy().levels().len(), 2);
        cycle.apply(&mut x, &b).unwrap();
        assert!(x.mean().unwrap().abs() <= 2.0 * T::EPSILON);
        assert!(SolverCg::new(handle, control::<T>()).solve(&a, &mut x, &b, cycle).unwrap().steps <= 15);
        assert_close(&x, &expected, by_precision::<T>(1e-10, 1e-3));
    }
    for builder in [builder.clone(), builder.with_coarse_size(1)] {
        let message = assert_error!(
            builder.build(&csr::<T>(handle, &matrix), &solver(handle, "Cholesky")),
            Error::Level { level: 1.., .. }
        );
        assert!(message.contains("singular") && message.contains("null space"), "{message}");
    }
}

fn a_grossly_incompatible_b_is_an_error<T: Real>(handle: &Handle) {
    let (mut a, b) = (declared::<T>(handle, &Matrix::neumann([3, 1, 1])), vector(handle, &[2.0, 1.0, 0.0]));
    let solve = |a: &CsrMatrix<T>, b: &Vector<T>, control, direct| {
        let mut x = vector(handle, &[7.0; 3]);
        let outcome = match direct {
            true => SolverDirect::new(handle, control, "Cholesky").solve(a, &mut x, b),
            false => SolverCg::new(handle, control).solve(a, &mut x, b, Identity),
        };
        assert!(outcome.is_ok() || host(&x) == [7.0; 3]);
        outcome.map(|_| x)
    };
    for direct in [true, false] {
        let message = assert_error!(solve(&a, &b, control::<T>(), direct), Error::Incompatible { .. });
        assert!(message.contains("0.775"), "{message}");
        assert_error!(solve(&a, &nans(handle, 3), control::<T>(), direct), Error::NotFinite { .. });
        let noise = vector(handle, &[2e-9, 1e-9, 0.0]);
        assert!(solve(&a, &noise, SolverControl::new(10, 1e-6), direct).unwrap().norm_inf().unwrap() < 1e-6);
    }
    a.set_null_space(a.constants().unwrap().with_incompatibility_limit(1.0).unwrap()).unwrap();
    for direct in [true, false] {
        assert_close(&solve(&a, &b, control::<T>(), direct).unwrap(), &[1.0, 0.0, -1.0], 1e-5);
        assert_eq!(host(&solve(&a, &vector(handle, &[0.1; 3]), control::<T>(), direct).unwrap()), [0.0; 3]);
    }
}

fn wrong_declarations_are_refused<T: Real>(handle: &Handle) {
    let mut a = csr::<T>(handle, &Matrix::tridiagonal(50, 2.0));
    assert_error!(a.constants(), Error::NoConstants { row: 0, .. });
    assert_error!(a.set_null_space(NullSpace::constant(handle, 49).unwrap()), Error::SizeMismatch { .. });
    assert_error!(
        a.set_null_space(NullSpace::constant(&Handle::cpu(), 50).unwrap()),
        Error::HandleMismatch { .. }
    );
    a.set_null_space(NullSpace::constant(handle, 50).unwrap()).unwrap();
    assert!(
        assert_error!(solver(handle, "Cholesky").factor(&a), Error::InvalidArgument(_)).contains("to zero")
    );
    assert_error!(SolverCg::new(handle, control::<T>()).prepare(&a, Identity), Error::InvalidArgument(_));
    a.set_null_space(None).unwrap();
    solver(handle, "Cholesky").factor(&a).unwrap();

    let span = |values: [f64; 6]| {
        NullSpace::from_vectors(&MultiVector::from_slice(handle, (3, 2), 3, &values.map(T::of)).unwrap())
    };
    assert!(
        assert_error!(span([1.0, 2.0, 3.0, 0.1, 0.2, 0.3]), Error::InvalidArgument(_)).contains("vector 1")
    );
    assert_error!(span([0.0, 0.0, 0.0, 1.0, 2.0, 3.0]), Error::InvalidArgument(_));
    assert_error!(span([1.0, 2.0, 3.0, 1.0, f64::NAN, 1.0]), Error::NotFinite { row: Some(1), .. });
    let plane = span([1.0, 1.0, 0.0, 1.0, 2.0, 0.0]).unwrap();
    let mut x = vector::<T>(handle, &[4.0, 5.0, 6.0]);
    plane.remove_from(&mut x).unwrap();
    assert_close(&x, &[0.0, 0.0, 6.0], 1e-6);
    assert_error!(plane.clone().with_incompatibility_limit(f64::NAN), Error::InvalidArgument(_));
    assert_error!(plane.with_left(&NullSpace::constant(handle, 3).unwrap()), Error::InvalidArgument(_));
}

fn a_free_body_has_six_null_vectors(handle: &Handle) {
    let (mut a, modes) = elastic(handle, 9, false).unwrap();
    a.set_null_space(NullSpace::from_vectors(&modes).unwrap()).unwrap();
    let (order, mut b) = (a.shape().0, nans(handle, a.shape().0));
    a.apply(&mut b, &vector(handle, &sines(order, 0))).unwrap();

    let mut x = nans(handle, order);
    solver(handle, "Cholesky").solve(&a, &mut x, &b).unwrap();
    let expected = host(&x);
    assert!(host(modes.values()).chunks(order).all(|mode| dot(mode, &expected).abs() < 1e-12 * norm(mode)));
    for coarse_size in [1, 300] {
        let builder = AlgebraicMultigrid::new().with_block_size(3).with_coarse_size(coarse_size);
        let cycle = builder.build(&a, &solver(handle, "Cholesky")).unwrap();
        x.fill(0.0).unwrap();
        assert!(SolverCg::new(handle, control::<f64>()).solve(&a, &mut x, &b, cycle).unwrap().steps <= 22);
        assert_close(&x, &expected, 1e-9);
    }
}

/// Mirrored ghost points double the first and the last row.
fn an_unsymmetric_matrix_needs_its_left_null_space(handle: &Handle) {
    let factor = |row: usize| if row.is_multiple_of(19) { 2.0 } else { 1.0 };
    let (matrix, expected) =
        (Matrix::neumann([20, 1, 1]).map(|i, _, value| factor(i) * value), centred(&sines(20, 0)));
    let (mut a, b, mut x) =
        (declared::<f64>(handle, &matrix), vector(handle, &matrix.times(&expected)), nans(handle, 20));
    assert!(
        assert_error!(solver(handle, "LU_dense").factor(&a), Error::InvalidArgument(_))
            .contains("left null space")
    );

    let weights = Vec::from_iter((0..20).map(|row| 1.0 / factor(row)));
    let left =
        NullSpace::from_vectors(&MultiVector::from_slice(handle, (20, 1), 20, &weights).unwrap()).unwrap();
    a.set_null_space(a.constants().unwrap().with_left(&left).unwrap()).unwrap();
    assert!(solver(handle, "LU_host").solve(&a, &mut x, &b).unwrap().incompatible_part.unwrap() < 1e-15);
    assert_close(&x, &expected, 1e-13);
    for side in [Side::Left, Side::Right] {
        x.fill(0.0).unwrap();
        SolverGmres::new(handle, control::<f64>())
            .with_side(side)
            .solve(&a, &mut x, &b, Jacobi::new(&a).unwrap())
            .unwrap();
        assert_close(&x, &expected, 1e-9);
    }
}

fn insulated_boxes_take_few_iterations(handle: &Handle) {
    for (size, fixed_floor) in
        [([33, 20, 27], false), ([48, 47, 46], false), ([70, 65, 1], false), ([40, 41, 42], true)]
    {
        let weights = |point: [usize; 3]| {
            let mut weights = [0.0; 27];
            for (axis, step) in [1, 3, 9].into_iter().enumerate() {
                weights[13 - step] = -f64::from(point[axis] > 0 || fixed_floor && axis == 2);
                weights[13 + step] = -f64::from(point[axis] + 1 < size[axis]);
            }
            weights[13] = -weights.iter().sum::<f64>();
            weights
        };
        let (mut a, order) =
            (StencilOperator::<f64>::from_fn(handle, size, weights).unwrap(), size.iter().product());
        a.set_null_space((!fixed_floor).then(|| NullSpace::constant(handle, order).unwrap())).unwrap();
        let expected = centred(&Vec::from_iter(
            (0..order).map(|i| (i as f64 / order as f64).powi(2) + (i % size[0]) as f64 / 50.0),
        ));
        let mut b = nans(handle, order);
        a.apply(&mut b, &vector(handle, &expected)).unwrap();
        for (coarse_size, single) in [(1, false), (500, true)] {
            let builder =
                GeometricMultigrid::new().with_coarse_size(coarse_size).with_single_precision(single);
            let (cycle, mut x) = (
                builder.build(&a, &solver(handle, "Cholesky")).unwrap(),
                Vector::zeros(handle, order).unwrap(),
            );
            let steps =
                SolverCg::new(handle, SolverControl::default()).solve(&a, &mut x, &b, cycle).unwrap().steps;
            assert!(steps <= 11, "{size:?} {coarse_size}: {steps}");
            assert_close(&x, &expected, 1e-6);
        }
        assert_eq!(a.to_csr().unwrap().null_space().is_some(), !fixed_floor);
    }
}

fn elements_need_no_fixed_face(handle: &Handle) {
    let (mesh, form) = (Mesh::unit_box([4, 3, 3]).unwrap(), Form::laplace());
    assert_eq!(
        Space::new(handle, &mesh, 2, |face| face.centre[0] == 0.0).unwrap().constants().unwrap().dimension(),
        0
    );
    let space = Space::new(handle, &mesh, 5, |_| false).unwrap();
    let (mut a, constants) =
        (ElementOperator::<f64>::new(&space, &form).unwrap(), space.constants().unwrap());
    a.set_null_space(constants.clone()).unwrap();
    let cosines = |point: [f64; 3]| point.iter().map(|x| (std::f64::consts::PI * x).cos()).product::<f64>();
    let b =
        space.load(form.quadrature(), |point| 3.0 * std::f64::consts::PI.powi(2) * cosines(point)).unwrap();

    let (builder, coarse) = (PMultigrid::new().with_null_space(constants), solver(handle, "Cholesky"));
    let algebraic = |matrix| AlgebraicMultigrid::new().with_coarse_size(20).build(&matrix, &coarse);
    for cycle in [builder.build(&space, &form, &coarse), builder.build_with(&space, &form, algebraic)] {
        let mut u = Vector::zeros(handle, b.len()).unwrap();
        assert!(
            SolverCg::new(handle, SolverControl::default())
                .solve(&a, &mut u, &b, cycle.unwrap())
                .unwrap()
                .steps
                <= 10
        );
        assert!(space.l2_error(&u, cosines).unwrap() < 1e-5);
    }
    assert_error!(PMultigrid::new().build::<f64>(&space, &form, &coarse), Error::Level { level: 2, .. });
}

/// One path over the even rows, and pairs over the odd ones.
fn long_and_many_components_are_projected(handle: &Handle) {
    let order = 80_000;
    let links = (2..order).filter(|row| row % 2 == 0 || row % 4 == 3).map(|row| (row - 2, row));
    let entries =
        Vec::from_iter(links.flat_map(|(i, j)| [(i, i, 1.0), (j, j, 1.0), (i, j, -1.0), (j, i, -1.0)]));
    let space = CsrMatrix::from_triplets(handle, (order, order), &entries).unwrap().constants().unwrap();
    assert_eq!(space.dimension(), 20_001);
    let mut x = vector::<f64>(handle, &Vec::from_iter((0..order).map(|row| row as f64)));
    space.remove_from(&mut x).unwrap();
    let expected =
        |row: usize| if row.is_multiple_of(2) { row as f64 - 39_999.0 } else { (row % 4) as f64 - 2.0 };
    assert_eq!(host(&x), Vec::from_iter((0..order).map(expected)));
}

/// They collapse to a level of dead rows, their incomplete factors are exact, and some rows are empty.
fn every_preconditioner_takes_small_components(handle: &Handle) {
    let sizes = || (0..1800).map(|part| 1 + part % 3);
    let matrix = Matrix::side_by_side(sizes().map(|size| Matrix::neumann([size, 1, 1])));
    let expected = Vec::from_iter(sizes().flat_map(|size| centred(&sines(size, 0))));
    let (a, b) = (declared::<f64>(handle, &matrix), vector(handle, &matrix.times(&expected)));
    let preconditioners: [Box<dyn Preconditioner<f64>>; 5] = [
        Box::new(AlgebraicMultigrid::new().build(&a, &solver(handle, "Cholesky")).unwrap()),
        Box::new(Jacobi::new(&a).unwrap()),
        Box::new(Chebyshev::new(&a, &a.diagonal().unwrap(), 3).unwrap()),
        Box::new(IncompleteFactors::cholesky(&a).unwrap()),
        Box::new(IncompleteFactors::lu(&a).unwrap()),
    ];
    for preconditioner in preconditioners {
        let mut x = Vector::zeros(handle, b.len()).unwrap();
        assert!(
            SolverCg::new(handle, control::<f64>()).solve(&a, &mut x, &b, preconditioner).unwrap().steps <= 8
        );
        assert_close(&x, &expected, 1e-10);
    }
}

fn rounded_entries_still_count_as_singular(handle: &Handle) {
    let sizes = || [[50, 50, 1]].into_iter().chain([[3, 1, 1]; 20]);
    let exact = Matrix::side_by_side(sizes().map(Matrix::neumann));
    let expected = Vec::from_iter(sizes().flat_map(|size| centred(&sines(size[0] * size[1], 0))));
    let rounded = |digits: usize, divisor: f64| {
        exact.map(|_, _, value| format!("{:.*e}", digits - 1, value / divisor).parse().unwrap())
    };
    for (digits, divisor) in [(6, 3.0), (8, 7.0), (15, 3.0), (15, 7.0)] {
        let matrix = rounded(digits, divisor);
        let (a, b) = (declared::<f64>(handle, &matrix), vector(handle, &matrix.times(&expected)));
        assert_eq!(a.null_space().unwrap().dimension(), 21);
        for coarse_size in [10, 1000] {
            let cycle = AlgebraicMultigrid::new()
                .with_coarse_size(coarse_size)
                .build(&a, &solver(handle, "Cholesky"))
                .unwrap();
            let (control, mut x) =
                (SolverControl::new(12, 0.0).with_reduction(1e-6), Vector::zeros(handle, b.len()).unwrap());
            SolverCg::new(handle, control).solve(&a, &mut x, &b, cycle).unwrap();
            assert_close(&x, &expected, 1e-4);
        }
    }
    let doubtful = Matrix::side_by_side([Matrix::neumann([5, 1, 1]), rounded(4, 7.0)]);
    assert_error!(csr::<f64>(handle, &doubtful).constants(), Error::NoConstants { row: 5.., .. });
}
