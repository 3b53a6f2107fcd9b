use approx::assert_relative_eq;
use cudirect::{Error, Handle, Identity, Jacobi, Operator, Result, Scalar, SolverCg, SolverControl, Vector};

use crate::reference::{Matrix, norm};
use crate::support::{assert_close, by_precision, csr, host, runs_graphs, sines, vector};

everywhere!(
    it_follows_plain_cg,
    it_goes_on_after_a_visit_of_the_host,
    one_step_may_be_exact,
    failure_is_never_success,
    an_operator_cannot_shorten_the_vectors,
);

fn reduce_by(handle: &Handle, steps: usize, reduction: f64) -> SolverCg {
    SolverCg::new(handle, SolverControl::new(steps, 0.0).with_reduction(reduction).with_history(true))
}

fn it_follows_plain_cg<T: Scalar>(handle: &Handle) {
    let scale = |i: usize| (1 + i % 7) as f64;
    let matrix = Matrix::laplacian([15, 14, 9]).map(|i, j, value| scale(i) * value * scale(j));
    let (a, b) = (csr::<T>(handle, &matrix), vector(handle, &matrix.times(&sines(1890, 0))));
    let (reduction, jacobi) = (by_precision::<T>(1e-10, 1e-5), || Jacobi::new(&a).unwrap());
    let solver = reduce_by(handle, 1000, reduction);
    let plain = solver.solve(&a, &mut vector(handle, &sines(1890, 5)), &b, jacobi()).unwrap();
    let mut merged = solver.prepare_merged(&a, jacobi()).unwrap();
    for _ in 0..2 {
        let mut x = vector(handle, &sines(1890, 5));
        let report = merged.solve(&mut x, &b).unwrap();
        assert!(report.steps.abs_diff(plain.steps) <= 1 && report.captured == runs_graphs(handle));
        assert_relative_eq!(
            report.history[..20],
            plain.history[..20],
            max_relative = by_precision::<T>(1e-10, 1e-3)
        );
        assert!(
            norm(&matrix.residual(&host(&x), &host(&b))) < 1.1 * reduction * report.initial_residual_norm
        );
    }
}

/// The unit load leaves 1 / (k + 1) after step k.
fn it_goes_on_after_a_visit_of_the_host<T: Scalar>(handle: &Handle) {
    let b = vector::<T>(handle, &Vec::from_iter((0..3000).map(|i| f64::from(i == 0))));
    let a = csr(handle, &Matrix::tridiagonal(3000, 2.0));
    let mut cg = reduce_by(handle, 5000, 1.0 / 1200.5).prepare_merged(a, Identity).unwrap();
    let report = cg.solve(&mut Vector::zeros(handle, 3000).unwrap(), &b).unwrap();
    assert!(report.steps.abs_diff(1200) <= by_precision::<T>(0.0, 30.0) as usize, "{}", report.steps);
    for (step, norm) in report.history.iter().enumerate() {
        assert_relative_eq!(norm * (step + 1) as f64, 1.0, max_relative = by_precision::<T>(1e-9, 3e-2));
    }
}

fn one_step_may_be_exact<T: Scalar>(handle: &Handle) {
    for len in 1..20 {
        let matrix = Matrix::tridiagonal(len, 2.0).map(|i, j, _| if i == j { 3.0 + i as f64 } else { 0.0 });
        let (a, exact) = (csr::<T>(handle, &matrix), sines(len, 1));
        let solver = reduce_by(handle, 10, 8.0 * T::EPSILON);
        let (mut cg, mut x) = (
            solver.prepare_merged(&a, Jacobi::new(&a).unwrap()).unwrap(),
            Vector::zeros(handle, len).unwrap(),
        );
        assert_eq!(cg.solve(&mut x, &vector(handle, &matrix.times(&exact))).unwrap().steps, 1);
        assert_close(&x, &exact, 8.0 * T::EPSILON);
    }
}

fn failure_is_never_success<T: Scalar>(handle: &Handle) {
    let matrix = Matrix::laplacian([10, 10, 1]);
    let (b, zeros) = (vector::<T>(handle, &sines(100, 0)), || Vector::zeros(handle, 100).unwrap());
    let solve = |matrix: &Matrix, steps, reduction, x: &mut Vector<T>| {
        reduce_by(handle, steps, reduction).prepare_merged(csr(handle, matrix), Identity)?.solve(x, &b)
    };
    let mut x = zeros();
    let error = solve(&matrix, 3, 1e-5, &mut x).unwrap_err();
    let Error::NotConverged { steps: 3, residual_norm, .. } = error else { panic!("{error}") };
    assert_relative_eq!(residual_norm, matrix.cg_history(&host(&b), 4)[3], max_relative = 1e-4);
    assert_error!(solve(&matrix, 100_000, 1e-30, &mut zeros()), Error::NotConverged { steps, .. } if steps < 2000);
    let indefinite = matrix.map(|i, j, value| if i == j { 1.0 } else { value });
    assert_error!(
        solve(&indefinite, 500, 1e-5, &mut zeros()),
        Error::NotPositiveDefinite { what: "the operator", .. }
    );

    let with = |diagonal: &[f64]| {
        let jacobi = Jacobi::from_diagonal(&vector(handle, diagonal))?;
        reduce_by(handle, 500, 1e-5).prepare_merged(csr(handle, &matrix), jacobi)?.solve(&mut zeros(), &b)
    };
    assert_error!(with(&[-1.0; 100]), Error::NotPositiveDefinite { what: "the preconditioner", .. });
    assert_error!(with(&[1.0; 99]), Error::SizeMismatch { .. });
}

/// Replaces its outputs by short vectors, all but the first residual.
struct Replacing(std::cell::Cell<usize>);

impl<T: Scalar> Operator<T> for Replacing {
    fn shape(&self) -> (usize, usize) {
        (50, 50)
    }

    fn apply(&self, y: &mut Vector<T>, x: &Vector<T>) -> Result<()> {
        *y = Vector::zeros(x.handle(), 3)?;
        Ok(())
    }

    fn accurate_residual(&self, r: &mut Vector<T>, _: &Vector<T>, b: &Vector<T>) -> Result<()> {
        let len = if self.0.replace(self.0.get() + 1) == 0 { 50 } else { 3 };
        *r = vector(b.handle(), &vec![1.0; len]);
        Ok(())
    }
}

fn an_operator_cannot_shorten_the_vectors<T: Scalar>(handle: &Handle) {
    let mut cg = reduce_by(handle, 10, 1e-3).prepare_merged(Replacing(0.into()), Identity).unwrap();
    let (mut x, b) = (Vector::<T>::zeros(handle, 50).unwrap(), vector(handle, &[1.0; 50]));
    for _ in 0..3 {
        assert_error!(cg.solve(&mut x, &b), Error::SizeMismatch { expected: 50, found: 3, .. });
    }
}
