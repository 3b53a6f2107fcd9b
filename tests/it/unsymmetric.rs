//! GMRES and BiCGStab, and the norms that all iterative solvers can test.

use approx::assert_relative_eq;
use cudirect::{
    CsrMatrix, Error, Handle, Identity, IncompleteFactors, Jacobi, Krylov, Norm, Preconditioner, Real,
    Scalar, Side, SolverBicgstab, SolverCg, SolverControl, SolverGmres, Vector,
};

use crate::reference::{Matrix, combine, dot, norm};
use crate::support::{assert_close, by_precision, csr, host, nans, runs_graphs, sines, vector};

in_reals!(bicgstab_recovers_from_a_spoilt_pass);
everywhere!(
    histories_match_the_reference,
    either_side_meets_the_true_residual,
    each_norm_is_the_one_tested,
    small_systems_end_exactly,
    breakdowns_and_stagnation_are_errors,
    a_failed_solve_keeps_its_iterate_and_history,
    a_target_just_below_the_start_is_reached,
);

/// Convection and diffusion on 12 x 11 points.
fn convection() -> Matrix {
    let weight = |offset: [i64; 3]| match offset {
        [0, 0, 0] => 5.0,
        [-1, 0, 0] => -1.75,
        [0, -1, 0] => -1.5,
        [1, 0, 0] | [0, 1, 0] => -0.75,
        _ => 0.0,
    };
    Matrix::stencil([12, 11, 1], weight)
}

fn reduce_by<T: Scalar>() -> SolverControl {
    SolverControl::new(500, 0.0).with_reduction(by_precision::<T>(1e-10, 1e-5)).with_history(true)
}

/// GMRES(7) and BiCGStab.
fn both<T: Scalar, P: Preconditioner<T>>(
    a: &CsrMatrix<T>,
    control: SolverControl,
    side: Side,
    preconditioner: impl Fn() -> P,
) -> [Krylov<&CsrMatrix<T>, P, T>; 2] {
    [
        SolverGmres::new(a.handle(), control).with_side(side).with_restart(7).prepare(a, preconditioner()),
        SolverBicgstab::new(a.handle(), control).with_side(side).prepare(a, preconditioner()),
    ]
    .map(Result::unwrap)
}

fn histories_match_the_reference<T: Scalar>(handle: &Handle) {
    let (matrix, b) = (convection(), sines(132, 0));
    let (a, control) = (csr::<T>(handle, &matrix), reduce_by::<T>());
    let gmres = SolverGmres::new(handle, control);
    for (solver, expected) in [
        (gmres.prepare(&a, Identity), matrix.least_residuals(&b, 14)),
        (gmres.clone().with_reorthogonalization(false).prepare(&a, Identity), matrix.least_residuals(&b, 14)),
        (SolverBicgstab::new(handle, control).prepare(&a, Identity), matrix.bicgstab_history(&b, 6)),
    ] {
        let mut x = Vector::zeros(handle, 132).unwrap();
        let report = solver.unwrap().solve(&mut x, &vector(handle, &b)).unwrap();
        assert_eq!((report.history.len(), report.captured), (report.steps + 1, runs_graphs(handle)));
        for (step, &expected) in expected.iter().enumerate() {
            assert_relative_eq!(report.history[step], expected, max_relative = by_precision::<T>(1e-9, 1e-3));
        }
        assert_close(&x, &matrix.solve(&b), by_precision::<T>(1e-8, 1e-3));
    }
}

fn either_side_meets_the_true_residual<T: Scalar>(handle: &Handle) {
    let matrix = convection().map(|i, _, value| value * f64::from(1 << (i % 7)));
    let (a, control) = (csr::<T>(handle, &matrix), reduce_by::<T>());
    for side in [Side::Left, Side::Right] {
        for mut solver in both(&a, control, side, || IncompleteFactors::lu(&a).unwrap()) {
            for scale in [1.0, by_precision::<T>(1e-250, 1e-25), by_precision::<T>(1e250, 1e25)] {
                let exact = sines(132, 1);
                let b = vector(handle, &matrix.times(&combine(scale, &exact, 0.0, &exact)));
                let (mut x, allocations) = (Vector::zeros(handle, 132).unwrap(), handle.allocation_count());
                let report = solver.solve(&mut x, &b).unwrap();
                assert_eq!(handle.allocation_count(), allocations);
                let relative = |values: &[f64]| norm(&combine(scale.recip(), values, 0.0, values));
                assert!(
                    relative(&matrix.residual(&host(&x), &host(&b)))
                        <= 1.001 * control.reduction() * relative(&host(&b))
                );
                assert!(report.steps <= 25, "{} steps", report.steps);
                solver.preconditioner_mut();
            }
        }
    }
}

fn each_norm_is_the_one_tested<T: Scalar>(handle: &Handle) {
    let scale = |i: usize| f64::from(1 << (i % 4));
    let matrix = Matrix::laplacian([12, 11, 1]).map(|i, j, value| scale(i) * value * scale(j));
    let (a, b) = (csr::<T>(handle, &matrix), sines(132, 0));
    let (jacobi, cg) = (|| Jacobi::new(&a).unwrap(), SolverCg::new(handle, reduce_by::<T>()));
    let mut solvers = vec![cg.prepare(&a, jacobi()).unwrap(), cg.prepare_merged(&a, jacobi()).unwrap()];
    solvers.extend(
        [Side::Left, Side::Right].into_iter().flat_map(|side| both(&a, reduce_by::<T>(), side, jacobi)),
    );
    for tested in [Norm::Preconditioned, Norm::Natural, Norm::Residual] {
        let measure = |r: &[f64]| {
            let z = Vec::from_iter(r.iter().enumerate().map(|(i, r)| r / (4.0 * scale(i) * scale(i))));
            match tested {
                Norm::Preconditioned => norm(&z),
                Norm::Natural => dot(r, &z).sqrt(),
                _ => norm(r),
            }
        };
        for solver in &mut solvers {
            solver.set_control(reduce_by::<T>().with_reduction(1e-3).with_norm(tested)).unwrap();
            let mut x = Vector::zeros(handle, 132).unwrap();
            let report = solver.solve(&mut x, &vector(handle, &b)).unwrap();
            let (r, last) = (matrix.residual(&host(&x), &b), report.history[report.steps]);
            assert_relative_eq!(report.history[0], measure(&b), max_relative = 1e-6);
            assert_relative_eq!(last, measure(&r), max_relative = 1e-5);
            assert_relative_eq!(report.residual_norm, norm(&r), max_relative = 1e-5);
            assert!((1e-5..=1e-3).contains(&(last / report.history[0])), "{tested:?}");
        }
    }
}

fn small_systems_end_exactly<T: Scalar>(handle: &Handle) {
    let cyclic = Matrix::dense(&[[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]);
    for (matrix, b, exact) in [
        (cyclic, vec![2.0, 3.0, 1.0], vec![1.0, 2.0, 3.0]),
        (Matrix::dense(&[[2.0, 0.0], [0.0, 2.0]]), vec![2.0, 4.0], vec![1.0, 2.0]),
        (Matrix::dense(&[[-4.0]]), vec![0.0], vec![0.0]),
        (Matrix::dense::<0>(&[]), vec![], vec![]),
    ] {
        let a = csr::<T>(handle, &matrix);
        for mut solver in both(&a, reduce_by::<T>(), Side::Right, || Identity) {
            let mut x = Vector::zeros(handle, b.len()).unwrap();
            assert!(solver.solve(&mut x, &vector(handle, &b)).unwrap().steps <= b.len());
            assert_close(&x, &exact, by_precision::<T>(1e-10, 1e-5));
        }
    }
}

fn breakdowns_and_stagnation_are_errors<T: Scalar>(handle: &Handle) {
    let (control, zeros, b) =
        (reduce_by::<T>(), || Vector::zeros(handle, 2).unwrap(), vector(handle, &[1.0, 1.0]));
    let (gmres, bicgstab) = (SolverGmres::new(handle, control), SolverBicgstab::new(handle, control));
    let rotation = csr::<T>(handle, &Matrix::dense(&[[0.0, 1.0], [-1.0, 0.0]]));
    // A complex shadow residual gets past this.
    if !T::IS_COMPLEX {
        assert_error!(bicgstab.solve(&rotation, &mut zeros(), &b, Identity), Error::Breakdown { .. });
    }
    assert_eq!(gmres.solve(&rotation, &mut zeros(), &b, Identity).unwrap().steps, 2);
    let short = gmres.clone().with_restart(1).solve(&rotation, &mut zeros(), &b, Identity);
    assert_error!(short, Error::NotConverged { steps: 3, .. });
    assert_error!(gmres.clone().with_restart(0).prepare(&rotation, Identity), Error::InvalidArgument(_));

    let singular = csr::<T>(handle, &Matrix::dense(&[[1.0, 0.0], [0.0, 0.0]]));
    let regular = csr::<T>(handle, &Matrix::tridiagonal(2, 3.0));
    for side in [Side::Left, Side::Right] {
        for mut solver in both(&singular, control, side, || Identity) {
            assert_error!(
                solver.solve(&mut zeros(), &b),
                Error::Breakdown { .. } | Error::NotConverged { .. }
            );
            assert_error!(solver.solve(&mut zeros(), &vector(handle, &[0.0, 1.0])), Error::Breakdown { .. });
        }
        let damped = |by: T| Jacobi::new(&regular).unwrap().with_damping(by);
        for mut solver in both(&regular, control.with_norm(Norm::Preconditioned), side, || damped(T::zero()))
        {
            assert_error!(solver.solve(&mut zeros(), &b), Error::Breakdown { .. });
        }
        for mut solver in both(&regular, control, side, || damped(T::of(f64::NAN))) {
            let mut x = zeros();
            assert_error!(solver.solve(&mut x, &b), Error::Overflow { .. });
            assert_eq!(host(&x), [0.0; 2]);
            assert_error!(solver.solve(&mut x, &nans(handle, 2)), Error::NotFinite { what: "b", .. });
        }
    }
}

fn a_failed_solve_keeps_its_iterate_and_history<T: Scalar>(handle: &Handle) {
    let (matrix, b) = (convection(), sines(132, 0));
    let a = csr::<T>(handle, &matrix);
    for mut solver in both(&a, SolverControl::new(9, 0.0).with_history(true), Side::Right, || Identity) {
        let mut x = Vector::zeros(handle, 132).unwrap();
        assert_error!(solver.solve(&mut x, &vector(handle, &b)), Error::NotConverged { steps: 9, .. });
        assert_relative_eq!(solver.history()[9], norm(&matrix.residual(&host(&x), &b)), max_relative = 1e-5);
        // The recurrence would reach this; the true residual cannot.
        solver.set_control(SolverControl::new(100_000, 1e-30)).unwrap();
        assert_error!(solver.solve(&mut x, &vector(handle, &b)), Error::NotConverged { steps, .. } if steps < 2000);
        assert_close(&x, &matrix.solve(&b), by_precision::<T>(1e-13, 1e-5));
    }
}

fn bicgstab_recovers_from_a_spoilt_pass<T: Real>(handle: &Handle) {
    let (edge, flow) = if size_of::<T>() == 8 { (150, 0.9) } else { (100, 0.5) };
    let windy = Matrix::stencil([edge, edge, 1], |offset| match offset {
        [0, 0, 0] => 4.0,
        [x, y, 0] if x * y == 0 => flow * (x + y) as f64 - 1.0,
        _ => 0.0,
    });
    // The first ω of the second is zero.
    for (matrix, b) in
        [(windy, vec![1.0; edge * edge]), (Matrix::dense(&[[1.0, 1.0], [1.0, 0.0]]), vec![1.0, 0.0])]
    {
        let control = SolverControl::default().with_relative_tolerance(by_precision::<T>(1e-8, 1e-3));
        let mut x = Vector::<T>::zeros(handle, b.len()).unwrap();
        SolverBicgstab::new(handle, control)
            .solve(csr(handle, &matrix), &mut x, &vector(handle, &b), Identity)
            .unwrap();
        assert!(norm(&matrix.residual(&host(&x), &b)) <= 1.1 * control.relative_tolerance() * norm(&b));
    }
}

fn a_target_just_below_the_start_is_reached<T: Scalar>(handle: &Handle) {
    let a = csr::<T>(handle, &Matrix::tridiagonal(9, 3.0));
    for seed in 0..40 {
        let control =
            SolverControl::new(9, 0.0).with_reduction(1.0_f64.next_down()).with_norm(Norm::Preconditioned);
        let mut merged = SolverCg::new(handle, control).prepare_merged(&a, Jacobi::new(&a).unwrap()).unwrap();
        let report =
            merged.solve(&mut Vector::zeros(handle, 9).unwrap(), &vector(handle, &sines(9, seed))).unwrap();
        assert!(report.steps > 0);
    }
}
