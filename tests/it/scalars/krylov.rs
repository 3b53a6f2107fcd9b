use cudirect::{
    Complex, Handle, Identity, IncompleteFactors, Jacobi, Preconditioner, Real, RealPreconditioner, Scalar,
    Side, SolverBicgstab, SolverCg, SolverControl, SolverGmres, Vector,
};

use super::{Kind, Z, waves};
use crate::reference::Matrix;
use crate::support::{assert_close, by_precision, csr, nans, runs_graphs, solver, vector};

everywhere!(
    histories_match_the_reference,
    incomplete_factors_match_the_reference,
    preconditioners_are_replayed
);
in_reals!(real_factors_precondition_a_damped_problem, a_part_that_is_noise_is_judged_by_the_whole);

fn control<T: Scalar>() -> SolverControl {
    SolverControl::new(500, 0.0).with_relative_tolerance(by_precision::<T>(1e-11, 1e-5)).with_history(true)
}

/// Its eigenvalues lie in one half of the plane, so that a restarted method converges.
fn damped<T: Scalar>() -> Matrix<Z> {
    let matrix = Kind::Definite.matrix::<T>(&Matrix::laplacian([12, 11, 1]));
    matrix.map(|i, j, value| {
        value * super::z::<T>(if i < j { 0.5 } else { 1.0 }, if i == j { 0.5 } else { 0.0 })
    })
}

fn histories_match_the_reference<T: Scalar>(handle: &Handle) {
    let (definite, general, b) =
        (Kind::Definite.matrix::<T>(&Matrix::laplacian([12, 11, 1])), damped::<T>(), waves::<T>(132, 0));
    let [hermitian, a] = [&definite, &general].map(|matrix| csr::<T>(handle, matrix));
    let (cg, gmres) = (SolverCg::new(handle, control::<T>()), SolverGmres::new(handle, control::<T>()));
    for (solver, matrix, expected) in [
        (cg.prepare(&hermitian, Identity), &definite, definite.cg_history(&b, 6)),
        (cg.prepare_merged(&hermitian, Identity), &definite, definite.cg_history(&b, 6)),
        (gmres.prepare(&a, Identity), &general, general.least_residuals(&b, 6)),
        (
            gmres.clone().with_reorthogonalization(false).prepare(&a, Identity),
            &general,
            general.least_residuals(&b, 6),
        ),
        (
            SolverBicgstab::new(handle, control::<T>()).prepare(&a, Identity),
            &general,
            general.bicgstab_history(&b, 3),
        ),
    ] {
        let mut x = Vector::zeros(handle, 132).unwrap();
        let report = solver.unwrap().solve(&mut x, &vector(handle, &b)).unwrap();
        assert_eq!(report.captured, runs_graphs(handle));
        for (found, expected) in report.history.iter().zip(expected) {
            approx::assert_relative_eq!(*found, expected, max_relative = by_precision::<T>(1e-9, 1e-3));
        }
        assert_close(&x, &matrix.solve(&b), by_precision::<T>(1e-10, 1e-4));
    }
}

fn incomplete_factors_match_the_reference<T: Scalar>(handle: &Handle) {
    let (definite, general, r) =
        (Kind::Definite.matrix::<T>(&Matrix::laplacian([12, 11, 1])), damped::<T>(), waves::<T>(132, 0));
    for (matrix, factors) in [
        (&definite, IncompleteFactors::cholesky(&csr::<T>(handle, &definite))),
        (&general, IncompleteFactors::lu(&csr::<T>(handle, &general))),
    ] {
        let mut z = nans(handle, 132);
        factors.unwrap().apply(&mut z, &vector(handle, &r)).unwrap();
        assert_close(&z, &matrix.incomplete_solve(&r), 50.0 * T::EPSILON);
    }
}

fn preconditioners_are_replayed<T: Scalar>(handle: &Handle) {
    let unit = |i: usize| f64::from(1 << (i % 4));
    let definite = Kind::Definite.matrix::<T>(&Matrix::laplacian([12, 11, 1]));
    for (is_definite, matrix) in [(true, definite), (false, damped::<T>())] {
        let matrix = matrix.map(|i, j, value| value * unit(i) * unit(j));
        let (a, b) = (csr::<T>(handle, &matrix), waves::<T>(132, 0));
        let make = |kind: usize| -> Box<dyn Preconditioner<T>> {
            match kind {
                0 => Box::new(Jacobi::new(&a).unwrap()),
                1 => Box::new(IncompleteFactors::lu(&a).unwrap()),
                _ => Box::new(solver(handle, "auto").with_single_precision(true).factor(&a).unwrap()),
            }
        };
        for (kind, most_steps) in [35, 16, 3].into_iter().enumerate() {
            let sided = [Side::Left, Side::Right].into_iter().flat_map(|side| {
                [
                    SolverGmres::new(handle, control::<T>())
                        .with_side(side)
                        .with_restart(9)
                        .prepare(&a, make(kind)),
                    SolverBicgstab::new(handle, control::<T>()).with_side(side).prepare(&a, make(kind)),
                ]
            });
            for krylov in sided
                .chain(is_definite.then(|| SolverCg::new(handle, control::<T>()).prepare(&a, make(kind))))
            {
                let mut x = Vector::zeros(handle, 132).unwrap();
                let report = krylov.unwrap().solve(&mut x, &vector(handle, &b)).unwrap();
                assert!(report.steps <= most_steps && report.captured == runs_graphs(handle), "{report:?}");
                assert_close(&x, &matrix.solve(&b), by_precision::<T>(1e-9, 1e-3));
            }
        }
    }
}

fn real_factors_precondition_a_damped_problem<T: Real>(handle: &Handle)
where
    Complex<T>: Scalar<Real = T>,
{
    let stiffness = Matrix::laplacian([12, 11, 1]);
    let matrix = stiffness.map(|i, j, value| Z::new(value, f64::from(i == j) / 64.0));
    let factors = solver(handle, "Cholesky").factor(&csr::<T>(handle, &stiffness)).unwrap();
    let (b, mut x) = (waves::<Complex<T>>(132, 0), Vector::zeros(handle, 132).unwrap());
    let preconditioner = RealPreconditioner::new(handle, 132, factors).unwrap();
    let gmres = SolverGmres::new(handle, control::<T>());
    let report =
        gmres.solve(csr::<Complex<T>>(handle, &matrix), &mut x, &vector(handle, &b), preconditioner).unwrap();
    assert!(report.steps < 10 && report.captured == runs_graphs(handle), "{report:?}");
    assert_close(&x, &matrix.solve(&b), by_precision::<T>(1e-9, 1e-3));
}

fn a_part_that_is_noise_is_judged_by_the_whole<T: Real>(handle: &Handle)
where
    Complex<T>: Scalar<Real = T>,
{
    let mut a = csr::<T>(handle, &Matrix::neumann([3, 1, 1]));
    a.set_null_space(a.constants().unwrap()).unwrap();
    let mut factors = solver(handle, "auto").factor(&a).unwrap();
    let mut cg = SolverCg::new(handle, control::<T>()).prepare(&a, Identity).unwrap();
    let dipole = |imaginary: [f64; 2]| [Z::new(1.0, imaginary[0]), Z::ZERO, Z::new(-1.0, imaginary[1])];
    let (noise, subnormal) = (T::EPSILON / 2.0, by_precision::<T>(1e-320, 1e-43));
    for (b, is_solvable) in
        [([0.0, noise], true), ([noise, -0.9 * noise], true), ([subnormal, 0.0], true), ([1.0, 0.0], false)]
    {
        let b = vector::<Complex<T>>(handle, &dipole(b));
        let [mut direct, mut iterated] = [(); 2].map(|()| Vector::zeros(handle, 3).unwrap());
        for (outcome, x) in [
            (factors.solve_complex(&mut direct, &b), direct),
            (cg.solve_complex(&mut iterated, &b), iterated),
        ] {
            if !is_solvable {
                assert_error!(outcome, cudirect::Error::Incompatible { .. });
                continue;
            }
            let report = outcome.unwrap();
            assert!(
                report.incompatible_part.unwrap().max(report.relative_residual()) < 8.0 * T::EPSILON,
                "{report:?}"
            );
            assert_close(&x, &[1.0, 0.0, -1.0], 8.0 * T::EPSILON);
        }
    }
}
