use cudirect::{
    Error, Handle, Identity, Jacobi, Level, Multigrid, Preconditioner, Real, SolverCg, SolverControl, Vector,
};

use crate::reference::{Matrix, combine};
use crate::support::{assert_close, by_precision, csr, nans, sines, solver, solvers, vector};

in_reals!(
    two_levels_match_the_reference,
    a_hand_built_cycle_takes_any_coarse_solver,
    a_singular_coarse_matrix_names_its_level,
    misfits_name_their_level
);

fn interpolation(coarse: usize) -> Matrix {
    let entries =
        (0..coarse).flat_map(|j| [(2 * j, j, 0.5), (2 * j + 1, j, 1.0), (2 * j + 2, j, 0.5)]).collect();
    Matrix { shape: (2 * coarse + 1, coarse), entries }
}

/// The Galerkin operator `depth` levels below the tridiagonal (-1, 2, -1).
fn operator(n: usize, depth: i32) -> Matrix {
    Matrix::tridiagonal(n, 2.0).map(|_, _, value| value / 2_f64.powi(depth))
}

fn level<T: Real>(handle: &Handle, a: &Matrix, prolongation: &Matrix) -> Level<'static, T> {
    let a = csr::<T>(handle, a);
    let smoother = Jacobi::new(&a).unwrap().with_damping(T::of(0.75));
    Level::new(handle, a, smoother, csr(handle, prolongation), csr(handle, &prolongation.transposed()))
        .unwrap()
}

fn two_levels_match_the_reference<T: Real>(handle: &Handle) {
    let (a, coarse, p, b) = (operator(15, 0), operator(7, 1), interpolation(7), sines(15, 0));
    let x = combine(0.375, &b, 0.0, &b);
    let x = combine(1.0, &x, 1.0, &p.times(&coarse.solve(&p.transposed().times(&a.residual(&x, &b)))));
    let expected = combine(1.0, &x, 0.375, &a.residual(&x, &b));

    for solver in solvers(handle) {
        let mut cycle =
            Multigrid::from_coarse_matrix(vec![level::<T>(handle, &a, &p)], &solver, &csr(handle, &coarse))
                .unwrap();
        let mut z = nans(handle, 15);
        cycle.apply(&mut z, &vector(handle, &b)).unwrap();
        assert_close(&z, &expected, 100.0 * T::EPSILON);
    }
}

fn a_hand_built_cycle_takes_any_coarse_solver<T: Real>(handle: &Handle) {
    let (a, exact) = (operator(255, 0), sines(255, 0));
    let cg = SolverCg::new(handle, SolverControl::new(10, 0.0).with_reduction(by_precision::<T>(1e-8, 1e-5)));
    let solve = |depth: i32, coarse: Box<dyn Preconditioner<T> + Send>| {
        let levels =
            (0..depth).map(|k| level(handle, &operator(255 >> k, k), &interpolation(127 >> k))).collect();
        let cycle = Multigrid::new(handle, levels, coarse).unwrap();
        assert_eq!(cycle.level_count(), depth as usize + 1);
        let mut x = Vector::zeros(handle, 255).unwrap();
        cg.solve(csr(handle, &a), &mut x, &vector(handle, &a.times(&exact)), cycle).unwrap();
        assert_close(&x, &exact, by_precision::<T>(1e-6, 1e-3));
    };
    for solver in solvers(handle) {
        solve(3, Box::new(solver.factor(&csr(handle, &operator(31, 3))).unwrap()));
    }
    solve(7, Box::new(Jacobi::new(&csr(handle, &operator(1, 7))).unwrap()));
}

fn a_singular_coarse_matrix_names_its_level<T: Real>(handle: &Handle) {
    let neumann = |n: usize| {
        Matrix::tridiagonal(n, 2.0).map(|i, j, value| if i == j && i % (n - 1) == 0 { 1.0 } else { value })
    };
    let pairs = Matrix { shape: (64, 32), entries: (0..64).map(|i| (i, i / 2, 1.0)).collect() };
    let gap = Matrix { shape: (3, 3), entries: vec![(0, 0, 1.0), (2, 2, 1.0)] };
    let zero = Matrix { shape: (3, 3), entries: vec![(0, 0, 1.0), (1, 1, 0.0), (2, 2, 1.0)] };
    for solver in solvers(handle) {
        let message = |fine, p, coarse| {
            let cycle = Multigrid::from_coarse_matrix(
                vec![level::<T>(handle, fine, p)],
                &solver,
                &csr(handle, coarse),
            );
            assert_error!(cycle, Error::Level { level: 1, .. })
        };
        let (fine, coarse, seven, p) = (neumann(64), neumann(32), operator(7, 0), interpolation(3));
        assert!(message(&fine, &pairs, &coarse).contains("singular"));
        assert_eq!(message(&seven, &p, &zero), message(&seven, &p, &gap));
        assert!(
            message(&seven, &p, &gap)
                .ends_with("singular to working precision at row 1; if it has a null space, declare that")
        );
    }
}

fn misfits_name_their_level<T: Real>(handle: &Handle) {
    let of_order = |n| level::<T>(handle, &operator(n, 0), &interpolation(n / 2));
    assert_error!(
        Multigrid::new(handle, vec![of_order(15), of_order(5)], Identity),
        Error::Level { level: 1, .. }
    );
    let wrong_size = csr(handle, &operator(4, 2));
    assert_error!(
        Multigrid::from_coarse_matrix(
            vec![of_order(15), of_order(7)],
            &solver(handle, "LU_dense"),
            &wrong_size
        ),
        Error::Level { level: 2, .. }
    );
    let (a, p) = (csr::<T>(handle, &operator(7, 0)), csr(handle, &interpolation(3)));
    assert_error!(Level::new(handle, &a, Identity, &p, &p), Error::SizeMismatch { .. });
}
