//! Stored weights, boundary values and the cycle in f32.

use approx::assert_relative_eq;
use cudirect::grid::{GeometricMultigrid, Stencil, StencilOperator};
use cudirect::{
    CsrMatrix, Error, Handle, Identity, Operator, Preconditioner, Real, SolverCg, SolverControl, Vector,
};

use super::{BOXES, assert_products_match, iterations, lopsided, lopsided_on, offset, prolongation};
use crate::reference::{Matrix, dot};
use crate::support::{assert_close, by_precision, csr, host, nans, sines, solver, vector};

in_reals!(
    stored_weights_match_the_reference,
    stored_coarse_operators_are_galerkin_products,
    the_stored_cycle_is_symmetric_and_the_same_as_on_the_cpu,
    boundary_values_are_those_of_a_larger_box,
    bad_weights_are_refused,
);
in_f64!(varying_weights_take_few_iterations, a_cycle_in_f32_takes_the_steps_of_one_in_f64);

/// Diffusion over the links of `shape`, each scaled by `conductivity` at twice its midpoint.
fn diffusion(shape: [f64; 27], conductivity: impl Fn([i64; 3]) -> f64) -> impl Fn([usize; 3]) -> [f64; 27] {
    move |point| {
        let link = |k: usize| {
            shape[k] * conductivity([0, 1, 2].map(|axis| 2 * point[axis] as i64 + offset(k)[axis]))
        };
        let mut weights: [f64; 27] = std::array::from_fn(|k| if k == 13 { 0.0 } else { link(k) });
        weights[13] = -weights.iter().sum::<f64>();
        weights
    }
}

/// Without a pattern, and exact in f32.
fn rough(seven_point: bool) -> impl Fn([usize; 3]) -> [f64; 27] {
    let shape = if seven_point {
        Stencil::seven_point().weights()
    } else {
        std::array::from_fn(|k| lopsided(offset(k)))
    };
    diffusion(shape, |[x, y, z]| (4 + (x * x + 3 * y + 5 * z * y).rem_euclid(7)) as f64)
}

fn reference([nx, ny, nz]: [usize; 3], weights: impl Fn([usize; 3]) -> [f64; 27]) -> Matrix {
    let number = |[x, y, z]: [i64; 3]| (14 + x + 3 * y + 9 * z) as f64;
    let mut matrix = Matrix::stencil([nx, ny, nz], number);
    for row in matrix.entries.chunk_by_mut(|a, b| a.0 == b.0) {
        let own = weights([row[0].0 % nx, row[0].0 / nx % ny, row[0].0 / nx / ny]);
        row.iter_mut().for_each(|entry| entry.2 = own[entry.2 as usize - 1]);
    }
    matrix.entries.retain(|entry| entry.2 != 0.0);
    matrix
}

fn stored_weights_match_the_reference<T: Real>(handle: &Handle) {
    for (size, seven_point) in BOXES.into_iter().flat_map(|size| [(size, true), (size, false)]) {
        let (a, matrix) = (
            StencilOperator::<T>::from_fn(handle, size, rough(seven_point)).unwrap(),
            reference(size, rough(seven_point)),
        );
        assert_products_match(&a, &matrix);
        if matrix.shape.0 < 10_000 {
            let expected = csr::<T>(handle, &matrix);
            assert_eq!(a.to_csr().unwrap().to_triplets().unwrap(), expected.to_triplets().unwrap());
            assert_eq!(host(&a.diagonal().unwrap()), host(&expected.diagonal().unwrap()));
        }
    }
}

fn stored_coarse_operators_are_galerkin_products<T: Real>(handle: &Handle) {
    for (size, depth) in
        [([8, 7, 6], 1), ([14, 13, 12], 2), ([22, 5, 1], 2), ([2, 3, 28], 3), ([1, 15, 7], 2)]
    {
        for seven_point in [true, false] {
            let p = prolongation(size, depth);
            let (x, a) =
                (sines(p.shape.1, 0), StencilOperator::from_fn(handle, size, rough(seven_point)).unwrap());
            let mut y = nans(handle, x.len());
            let check = |coarse: CsrMatrix<T>| coarse.apply(&mut y, &vector(handle, &x)).map(|()| Identity);
            GeometricMultigrid::new().with_coarse_size(x.len()).build_with(&a, check).unwrap();
            let expected = p.transposed().times(&reference(size, rough(seven_point)).times(&p.times(&x)));
            assert_close(&y, &expected, by_precision::<T>(1e-13, 1e-5));
        }
    }
}

fn cycle<T: Real>(a: &StencilOperator<T>, single: bool) -> impl Preconditioner<T> + use<T> {
    let builder = GeometricMultigrid::new().with_coarse_size(8).with_single_precision(single);
    builder.build(a, &solver(a.handle(), "Cholesky")).unwrap()
}

fn the_stored_cycle_is_symmetric_and_the_same_as_on_the_cpu<T: Real>(handle: &Handle) {
    for (size, seven_point) in
        BOXES.into_iter().zip([true, false].into_iter().cycle()).chain([([40, 37, 9], false)])
    {
        let n = size.iter().product();
        let (u, v, mut sum) = (sines(n, 1), sines(n, 2), nans(handle, 1));
        let mut here =
            cycle(&StencilOperator::<T>::from_fn(handle, size, rough(seven_point)).unwrap(), false);
        let (mut of_u, mut of_v) = (nans(handle, n), nans(handle, n));
        here.apply_dot(&mut of_u, &vector(handle, &u), &mut sum).unwrap();
        here.apply(&mut of_v, &vector(handle, &v)).unwrap();
        let energy = dot(&u, &host(&of_u));
        assert_relative_eq!(host(&sum)[0], energy, max_relative = 1e-11);
        assert!(
            (dot(&v, &host(&of_u)) - dot(&u, &host(&of_v))).abs() < by_precision::<T>(1e-12, 1e-5) * energy,
            "{size:?}"
        );

        let cpu = Handle::cpu();
        let mut expected = nans::<f64>(&cpu, n);
        let a = StencilOperator::from_fn(&cpu, size, rough(seven_point)).unwrap();
        cycle(&a, false).apply(&mut expected, &vector(&cpu, &u)).unwrap();
        assert_close(&of_u, &host(&expected), by_precision::<T>(1e-10, 1e-4));
    }
}

fn varying_weights_take_few_iterations(handle: &Handle) {
    let smooth = |[x, y, z]: [i64; 3]| {
        (2.0 * (x as f64 / 20.0).sin() * (y as f64 / 17.0).cos() + z as f64 / 30.0).exp()
    };
    let jump = |[x, y, _]: [i64; 3]| if (21..45).contains(&x) && y > 13 { 1e3 } else { 1.0 };
    for stencil in [Stencil::seven_point(), Stencil::twenty_seven_point()] {
        let (size, shape) = ([40, 33, 30], stencil.weights());
        for (most, a) in [
            (10, StencilOperator::from_fn(handle, size, |_| shape)),
            (10, StencilOperator::from_fn(handle, size, diffusion(shape, smooth))),
            (30, StencilOperator::from_fn(handle, size, diffusion(shape, jump))),
        ] {
            let a: StencilOperator = a.unwrap();
            let (exact, mut x) = (sines(a.shape().0, 0), Vector::zeros(handle, a.shape().0).unwrap());
            let mut b = nans(handle, exact.len());
            a.apply(&mut b, &vector(handle, &exact)).unwrap();
            let control = SolverControl::new(most, 0.0).with_reduction(1e-8);
            SolverCg::new(handle, control).solve(&a, &mut x, &b, cycle(&a, true)).unwrap();
            assert_close(&x, &exact, 1e-3);
        }
    }
}

fn a_cycle_in_f32_takes_the_steps_of_one_in_f64(handle: &Handle) {
    // The outer two lie beyond the range of f32.
    for scale in [1e-60, 1.0, 1e60] {
        let (size, stencil) = ([36, 31, 34], Stencil::twenty_seven_point().scaled(scale).unwrap());
        for a in [
            StencilOperator::<f64>::new(handle, size, stencil),
            StencilOperator::from_fn(handle, size, |_| stencil.weights()),
        ] {
            let a = a.unwrap();
            assert_eq!(iterations(&a, cycle(&a, true)), iterations(&a, cycle(&a, false)));
        }
    }
}

fn boundary_values_are_those_of_a_larger_box<T: Real>(handle: &Handle) {
    let value = |[x, y, z]: [isize; 3]| (3 * x + x * y - 7 * z * z) as f64;
    for size in [[1, 1, 1], [2, 1, 3], [7, 6, 5]] {
        let outer = size.map(|len| len + 2);
        let points = (0..outer.iter().product())
            .map(|i: usize| [i % outer[0], i / outer[0] % outer[1], i / outer[0] / outer[1]]);
        let inside = |point: &[usize; 3]| (0..3).all(|axis| (1..=size[axis]).contains(&point[axis]));
        let shell = Vec::from_iter(
            points
                .clone()
                .map(|point| if inside(&point) { 0.0 } else { value(point.map(|at| at as isize - 1)) }),
        );
        let shifted =
            StencilOperator::<T>::from_fn(handle, size, |point| rough(false)(point.map(|at| at + 1)))
                .unwrap();
        for (a, whole) in [
            (lopsided_on(handle, size), Matrix::stencil(outer, lopsided)),
            (shifted, reference(outer, rough(false))),
        ] {
            let known = points.clone().zip(whole.times(&shell)).filter(|(point, _)| inside(point));
            let expected = Vec::from_iter(known.map(|(_, term)| 1.0 - term));
            let mut b = vector(handle, &vec![1.0; expected.len()]);
            a.add_boundary_values(&mut b, value).unwrap();
            assert_close(&b, &expected, 4.0 * T::EPSILON);
            assert_error!(a.add_boundary_values(&mut b, |_| f64::NAN), Error::NotFinite { row: Some(0), .. });
            assert_close(&b, &expected, 4.0 * T::EPSILON);
        }
    }
}

fn bad_weights_are_refused<T: Real>(handle: &Handle) {
    let changed = |k: usize, value: f64| {
        StencilOperator::<T>::from_fn(handle, [12; 3], move |point| {
            let mut weights = Stencil::seven_point().weights();
            weights[k] = if point == [2, 1, 0] { value } else { weights[k] };
            weights
        })
    };
    assert_error!(changed(14, -2.0), Error::NotSymmetric { row: 15, column: 14, .. });
    assert_error!(changed(9, -2.0), Error::NotSymmetric { row: 14, column: 1, .. });
    assert_error!(changed(0, f64::INFINITY), Error::NotFinite { row: Some(14), .. });
    let negative = GeometricMultigrid::new().build(&changed(13, -6.0).unwrap(), &solver(handle, "Cholesky"));
    assert!(
        assert_error!(negative, Error::Level { level: 0, .. }).contains("not positive definite at row 14")
    );
    assert_error!(StencilOperator::<T>::from_fn(handle, [3, 0, 3], rough(true)), Error::InvalidArgument(_));
}
