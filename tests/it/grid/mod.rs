mod jacobi;
mod varying;

use approx::assert_relative_eq;
use cudirect::grid::{GeometricMultigrid, Stencil, StencilOperator};
use cudirect::{
    CsrMatrix, Error, Handle, Identity, Operator, Preconditioner, Real, SinglePrecision, SolverCg,
    SolverControl, Vector,
};

use crate::reference::{Matrix, dot};
use crate::support::{assert_close, by_precision, csr, host, nans, sines, solver, solvers, vector};

in_reals!(
    stencils_match_the_reference,
    the_poisson_problem_has_its_known_residuals,
    coarse_operators_are_galerkin_products,
    the_cycle_is_symmetric_and_the_same_as_on_the_cpu,
    any_box_takes_few_iterations,
    every_coarse_solver_takes_the_same_iterations,
    either_precision_preconditions_f64,
    bad_grids_are_refused,
);

/// No two axes or diagonals are alike, so that any mix-up shows. It is diagonally dominant.
fn lopsided([x, y, z]: [i64; 3]) -> f64 {
    match (x + 3 * y + 9 * z).abs() {
        0 => 2.875,
        distance => -distance as f64 / 64.0,
    }
}

fn offset(k: usize) -> [i64; 3] {
    [k % 3, k / 3 % 3, k / 9].map(|digit| digit as i64 - 1)
}

fn lopsided_on<T: Real>(handle: &Handle, size: [usize; 3]) -> StencilOperator<T> {
    let weights = std::array::from_fn(|k| lopsided(offset(k)));
    StencilOperator::new(handle, size, Stencil::new(weights).unwrap()).unwrap()
}

/// The last has several of the GPU's tiles along each axis.
const BOXES: [[usize; 3]; 7] =
    [[1, 1, 1], [2, 1, 3], [1, 9, 1], [7, 6, 5], [300, 2, 2], [8, 8, 8], [67, 59, 69]];

fn assert_products_match<T: Real>(a: &StencilOperator<T>, matrix: &Matrix) {
    let (handle, n) = (a.handle(), matrix.shape.0);
    let (x, b, close) = (sines(n, 1), sines(n, 2), 16.0 * T::EPSILON);
    let (mut y, mut product) = (nans(handle, n), nans(handle, 1));
    a.apply_dot(&mut y, &vector(handle, &x), &mut product).unwrap();
    assert_close(&y, &matrix.times(&x), close);
    assert_relative_eq!(host(&product)[0], dot(&x, &host(&y)), max_relative = 1e-11);
    a.residual(&mut y, &vector(handle, &x), &vector(handle, &b)).unwrap();
    assert_close(&y, &matrix.residual(&x, &b), close);
}

fn stencils_match_the_reference<T: Real>(handle: &Handle) {
    for size in BOXES {
        let (a, matrix) = (lopsided_on::<T>(handle, size), Matrix::stencil(size, lopsided));
        let n = matrix.shape.0;
        assert_products_match(&a, &matrix);
        assert_eq!(host(&a.diagonal().unwrap()), vec![2.875; n]);
        if n < 10_000 {
            assert_eq!(
                a.to_csr().unwrap().to_triplets().unwrap(),
                csr::<T>(handle, &matrix).to_triplets().unwrap()
            );
        }
    }
}

fn the_poisson_problem_has_its_known_residuals<T: Real>(handle: &Handle) {
    let a =
        StencilOperator::<T>::new(handle, [8; 3], Stencil::twenty_seven_point().scaled(1.0 / 7.0).unwrap())
            .unwrap();
    let (mut b, mut x) = (nans(handle, 512), Vector::zeros(handle, 512).unwrap());
    a.apply(&mut b, &vector(handle, &[1.0; 512])).unwrap();
    let report = SolverCg::new(handle, SolverControl::new(100, 1e-4).with_history(true))
        .solve(&a, &mut x, &b, Identity)
        .unwrap();
    for (&found, expected) in
        report.history.iter().zip([3.106529462097, 1.495407695234, 0.9383188661251, 0.6419396394226])
    {
        assert_relative_eq!(found, expected, max_relative = by_precision::<T>(1e-12, 1e-5));
    }
}

/// Hat functions on the coarse points' true positions, evaluated at the fine points.
fn prolongation(size: [usize; 3], depth: usize) -> Matrix {
    let along = |len: usize| {
        let mut points = Vec::from_iter(1..=len);
        for _ in 0..depth {
            points = if points.len() == 1 { points } else { points.into_iter().skip(1).step_by(2).collect() };
        }
        let nodes = Vec::from_iter([0].iter().chain(&points).chain(&[len + 1]).map(|&node| node as f64));
        let hat = |at: f64, near: &[f64]| {
            ((at - near[0]) / (near[1] - near[0])).min((near[2] - at) / (near[2] - near[1])).max(0.0)
        };
        Vec::from_iter((1..=len).map(|at| Vec::from_iter(nodes.windows(3).map(|near| hat(at as f64, near)))))
    };
    let [x, y, z] = size.map(along);
    let (cx, cy) = (x[0].len(), y[0].len());
    let shape = (size.iter().product(), cx * cy * z[0].len());
    let weight = |i: usize, j: usize| {
        x[i % size[0]][j % cx] * y[i / size[0] % size[1]][j / cx % cy] * z[i / size[0] / size[1]][j / cx / cy]
    };
    let all = (0..shape.0).flat_map(|i| (0..shape.1).map(move |j| (i, j)));
    Matrix { shape, entries: all.map(|(i, j)| (i, j, weight(i, j))).filter(|entry| entry.2 != 0.0).collect() }
}

fn coarse_operators_are_galerkin_products<T: Real>(handle: &Handle) {
    for (size, depth) in
        [([8, 7, 6], 1), ([14, 13, 12], 2), ([22, 5, 1], 2), ([2, 3, 28], 3), ([15, 7, 7], 2)]
    {
        let p = prolongation(size, depth);
        let x = sines(p.shape.1, 0);
        let mut y = nans(handle, x.len());
        let check = |coarse: CsrMatrix<T>| coarse.apply(&mut y, &vector(handle, &x)).map(|()| Identity);
        let cycle = GeometricMultigrid::new()
            .with_coarse_size(x.len())
            .build_with(&lopsided_on(handle, size), check)
            .unwrap();
        assert_eq!(cycle.level_count(), depth + 1);
        assert_close(
            &y,
            &p.transposed().times(&Matrix::stencil(size, lopsided).times(&p.times(&x))),
            by_precision::<T>(1e-13, 1e-5),
        );
    }
}

fn the_cycle_is_symmetric_and_the_same_as_on_the_cpu<T: Real>(handle: &Handle) {
    fn cycle<T: Real>(handle: &Handle, size: [usize; 3], r: &[f64]) -> Vector<T> {
        let mut cycle = GeometricMultigrid::new()
            .with_single_precision(false)
            .with_coarse_size(1)
            .build(&lopsided_on::<T>(handle, size), &solver(handle, "LU_dense"))
            .unwrap();
        let mut z = nans(handle, r.len());
        cycle.apply(&mut z, &vector(handle, r)).unwrap();
        z
    }
    for size in BOXES {
        let (u, v) = (sines(size.iter().product(), 1), sines(size.iter().product(), 2));
        let (of_u, of_v) = (cycle::<T>(handle, size, &u), cycle::<T>(handle, size, &v));
        let energy = dot(&u, &host(&of_u));
        assert!(
            (dot(&v, &host(&of_u)) - dot(&u, &host(&of_v))).abs() < by_precision::<T>(1e-12, 1e-5) * energy,
            "{size:?}"
        );
        assert_close(&of_u, &host(&cycle::<f64>(&Handle::cpu(), size, &u)), by_precision::<T>(1e-12, 1e-4));
    }
}

fn iterations<T: Real>(a: &StencilOperator<T>, cycle: impl Preconditioner<T>) -> usize {
    let (handle, exact) = (a.handle(), Vec::from_iter(sines(a.shape().0, 0).iter().map(|noise| 2.0 + noise)));
    let (mut b, mut x) = (nans(handle, exact.len()), Vector::zeros(handle, exact.len()).unwrap());
    a.apply(&mut b, &vector(handle, &exact)).unwrap();
    let control = SolverControl::new(50, 0.0).with_reduction(by_precision::<T>(1e-8, 1e-5));
    let report = SolverCg::new(handle, control).solve(a, &mut x, &b, cycle).unwrap();
    assert_close(&x, &exact, by_precision::<T>(1e-6, 1e-3));
    report.steps
}

fn any_box_takes_few_iterations<T: Real>(handle: &Handle) {
    for size in [[32; 3], [33; 3], [31; 3], [50, 25, 12], [200, 9, 2], [65, 64, 1], [1, 1, 999]] {
        for stencil in [Stencil::seven_point(), Stencil::twenty_seven_point()] {
            let a = StencilOperator::<T>::new(handle, size, stencil).unwrap();
            let steps = iterations(
                &a,
                GeometricMultigrid::new()
                    .with_coarse_size(20)
                    .build(&a, &solver(handle, "Cholesky"))
                    .unwrap(),
            );
            assert!(steps <= 10, "{steps} steps on {size:?}");
        }
    }
}

fn every_coarse_solver_takes_the_same_iterations<T: Real>(handle: &Handle) {
    let a = StencilOperator::<T>::new(handle, [20; 3], Stencil::twenty_seven_point()).unwrap();
    let steps = Vec::from_iter(
        solvers(handle).map(|solver| iterations(&a, GeometricMultigrid::new().build(&a, &solver).unwrap())),
    );
    assert!(steps.iter().all(|&count| count == steps[0] && count <= 8), "{steps:?}");
}

fn either_precision_preconditions_f64<T: Real>(handle: &Handle) {
    fn cycle<T: Real>(handle: &Handle) -> impl Preconditioner<T> {
        let a = StencilOperator::new(handle, [24; 3], Stencil::seven_point()).unwrap();
        GeometricMultigrid::new().build(&a, &solver(handle, "Cholesky")).unwrap()
    }
    let a = StencilOperator::<f64>::new(handle, [24; 3], Stencil::seven_point()).unwrap();
    let steps = match size_of::<T>() {
        4 => iterations(&a, SinglePrecision::new(handle, a.shape().0, cycle::<f32>(handle)).unwrap()),
        _ => iterations(&a, cycle::<f64>(handle)),
    };
    assert!(steps <= 10, "{steps}");
}

fn bad_grids_are_refused<T: Real>(handle: &Handle) {
    let on = |size| StencilOperator::<T>::new(handle, size, Stencil::seven_point());
    assert_error!(on([4, 0, 4]), Error::InvalidArgument(_));
    assert_error!(on([1, 1, i32::MAX as usize - 1]), Error::TooLarge { .. });
    assert_error!(on([2000; 3]), Error::TooLarge { .. });
    assert_error!(on([usize::MAX; 3]), Error::TooLarge { .. });
    assert_error!(on([1200; 3]).unwrap().to_csr(), Error::TooLarge { .. });
    assert_error!(
        on([2; 3]).unwrap().apply(&mut nans(handle, 8), &nans(handle, 9)),
        Error::SizeMismatch { .. }
    );
    assert_error!(Stencil::new(std::array::from_fn(|k| k as f64)), Error::InvalidArgument(_));
    assert_error!(Stencil::seven_point().scaled(f64::NAN), Error::NotFinite { .. });
    let negative =
        StencilOperator::<T>::new(handle, [12; 3], Stencil::seven_point().scaled(-1.0).unwrap()).unwrap();
    assert_error!(
        GeometricMultigrid::new().build(&negative, &solver(handle, "Cholesky")),
        Error::Level { level: 0, .. }
    );
}
