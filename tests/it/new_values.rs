//! Solving again: from the last answer, and with other values on the same pattern.

use cudirect::{
    AlgebraicMultigrid, Error, Handle, Identity, IncompleteFactors, Jacobi, MatrixPreconditioner, Norm, Real,
    SolverCg, SolverControl, SolverGmres, Stop, Vector,
};

use crate::reference::{Matrix, combine, norm};
use crate::support::{assert_close, csr, host, nans, sines, solver, vector};

in_reals!(triplets_give_new_values_in_any_order, an_updated_preconditioner_is_like_a_new_one);
in_f64!(a_good_start_saves_steps, a_stop_says_why);

fn triplets_give_new_values_in_any_order<T: Real>(handle: &Handle) {
    let mut a = csr::<T>(handle, &Matrix::tridiagonal(3, 2.0));
    let given =
        [(2, 2, 5.0), (0, 1, 1.0), (1, 0, 3.0), (0, 1, 1.0)].map(|(i, j, value)| (i, j, T::of(value)));
    a.set_values_from_triplets(&given).unwrap();
    for (row, column) in [(0, 2), (3, 0), (0, usize::MAX)] {
        let refused = a.set_values_from_triplets(&[(0, 0, T::one()), (row, column, T::one())]);
        assert!(assert_error!(refused, Error::InvalidMatrix(_)).contains(&format!("({row}, {column})")));
    }
    assert_error!(a.set_values_from_triplets(&[(1, 1, T::nan())]), Error::NotFinite { row: Some(1), .. });
    assert_eq!(host(a.values()), [0.0, 2.0, 3.0, 0.0, 0.0, 0.0, 5.0]);
}

fn an_updated_preconditioner_is_like_a_new_one<T: Real>(handle: &Handle) {
    let old = Matrix::laplacian([8, 8, 8]);
    let (new, r) = (csr::<T>(handle, &old.map(|_, _, value| 4.0 * value)), vector(handle, &sines(512, 0)));
    let all = |a| -> [Box<dyn MatrixPreconditioner<T>>; 6] {
        let cholesky = solver(handle, "Cholesky");
        [
            Box::new(Identity),
            Box::new(Jacobi::new(a).unwrap().with_damping(T::of(0.5))),
            Box::new(IncompleteFactors::lu(a).unwrap()),
            Box::new(IncompleteFactors::cholesky(a).unwrap()),
            Box::new(cholesky.factor(a).unwrap()),
            Box::new(AlgebraicMultigrid::new().with_coarse_size(50).build(a, &cholesky).unwrap()),
        ]
    };
    let old = csr(handle, &old);
    for (mut updated, mut fresh) in all(&old).into_iter().zip(all(&new)) {
        let (mut found, mut expected) = (nans(handle, 512), nans(handle, 512));
        updated.update(&new).unwrap();
        updated.apply(&mut found, &r).unwrap();
        fresh.apply(&mut expected, &r).unwrap();
        assert_close(&found, &host(&expected), 1e-5);
    }
}

fn a_good_start_saves_steps(handle: &Handle) {
    let (matrix, first) = (Matrix::laplacian([20, 20, 1]), sines(400, 0));
    let (a, next) = (csr::<f64>(handle, &matrix), combine(1.0, &first, 1e-5, &sines(400, 1)));
    for tested in [Norm::Residual, Norm::Preconditioned, Norm::Natural] {
        let (control, jacobi) = (SolverControl::default().with_norm(tested), || Jacobi::new(&a).unwrap());
        let cg = SolverCg::new(handle, control).prepare(&a, jacobi()).unwrap();
        for mut krylov in [cg, SolverGmres::new(handle, control).prepare(&a, jacobi()).unwrap()] {
            let mut x = Vector::zeros(handle, 400).unwrap();
            let [cold, again, warm] =
                [&first, &first, &next].map(|b| krylov.solve(&mut x, &vector(handle, b)).unwrap());
            assert!(again.steps == 0 && (1..cold.steps * 2 / 3).contains(&warm.steps), "{cold:?} {warm:?}");
            let expected = norm(&matrix.residual(&host(&x), &next)) / norm(&next);
            approx::assert_relative_eq!(warm.relative_residual(), expected, max_relative = 1e-5);
            assert!(expected <= 1e-8 && warm.initial_residual_norm < 1e-4 * warm.rhs_norm);

            let none = krylov.solve(&mut x, &Vector::zeros(handle, 400).unwrap()).unwrap();
            assert_eq!((none.steps, none.relative_residual(), host(&x)), (0, 0.0, vec![0.0; 400]));
        }
    }
}

fn a_stop_says_why(handle: &Handle) {
    let (a, b) = (csr::<f64>(handle, &Matrix::laplacian([10, 10, 1])), vector(handle, &[1.0; 100]));
    for (steps, expected) in [(2, Stop::StepLimit), (10_000, Stop::Stalled)] {
        let cg = SolverCg::new(handle, SolverControl::new(steps, 1e-30));
        let outcome = cg.solve(&a, &mut Vector::zeros(handle, 100).unwrap(), &b, Identity);
        assert_error!(outcome, Error::NotConverged { reason, rhs_norm: 10.0, .. } if reason == expected);
    }
}
