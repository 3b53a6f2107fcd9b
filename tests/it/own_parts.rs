//! Users' kernels, and operators and preconditioners that break the rules.

use std::cell::Cell;

use cudirect::cudarc::driver::{LaunchConfig, PushKernelArg};
use cudirect::grid::{GeometricMultigrid, Stencil, StencilOperator};
use cudirect::{
    CsrMatrix, Error, Handle, Identity, Norm, Operator, Preconditioner, Result, SolverCg, SolverControl,
    SolverGmres, Vector,
};

use crate::reference::Matrix;
use crate::support::{assert_close, csr, gpu, host, runs_graphs, sines, solver, vector};

in_f64!(
    a_kernel_changes_a_matrix_through_its_views,
    a_solver_recovers_from_a_replaced_residual,
    a_coarse_solver_cannot_shorten_its_result,
    an_operator_cannot_grow_while_it_is_prepared,
);

const ADD_TO_DIAGONAL: &str = r#"
extern "C" __global__ void add(const unsigned* offsets, const unsigned* columns, double* values) {
    for (unsigned k = offsets[threadIdx.x]; k < offsets[threadIdx.x + 1]; ++k) values[k] += columns[k] == threadIdx.x;
}"#;

fn a_kernel_changes_a_matrix_through_its_views(handle: &Handle) {
    let old = csr::<f64>(handle, &Matrix::tridiagonal(3, 2.0));
    let mut a = old.try_clone().unwrap();
    if let Some(kernel) = handle.compile_kernel(ADD_TO_DIAGONAL, "add").unwrap() {
        let shape = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (3, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: three threads take the three rows, on the handle's stream.
        unsafe {
            let ((offsets, columns), mut values) =
                old.pattern_cuda_views().zip(a.values_cuda_view_mut()).unwrap();
            let stream = handle.stream().unwrap();
            stream
                .launch_builder(&kernel)
                .arg(&offsets)
                .arg(&columns)
                .arg(&mut values)
                .launch(shape)
                .unwrap();
        }
        assert_error!(handle.compile_kernel(ADD_TO_DIAGONAL, "absent"), Error::InvalidArgument(_));
        assert!(
            assert_error!(handle.compile_kernel("\nwrong", "add"), Error::InvalidArgument(_)).contains("(2)")
        );
    } else {
        assert_eq!(old.pattern_as_slices().unwrap(), (&[0, 2, 5, 7][..], &[0, 1, 0, 1, 2, 1, 2][..]));
        a.values_as_mut_slice().unwrap().iter_mut().step_by(3).for_each(|value| *value += 1.0);
    }
    assert_eq!(host(a.values()), [3.0, -1.0, -1.0, 3.0, -1.0, -1.0, 3.0]);
}

/// A matrix that says it is capturable, and does something else as well.
struct Meddling<F> {
    a: CsrMatrix,
    /// Answers to `shape`, before the true one.
    lies: Cell<usize>,
    after_product: F,
}

impl<F: Fn(&mut Vector)> Meddling<F> {
    fn new(handle: &Handle, after_product: F) -> Self {
        Self { a: csr(handle, &Matrix::tridiagonal(500, 3.0)), lies: Cell::new(0), after_product }
    }
}

impl<F: Fn(&mut Vector)> Operator for Meddling<F> {
    fn shape(&self) -> (usize, usize) {
        if self.lies.replace(self.lies.get().saturating_sub(1)) > 0 { (1, 1) } else { self.a.shape() }
    }

    fn apply(&self, y: &mut Vector, x: &Vector) -> Result<()> {
        self.a.apply(y, x).map(|()| (self.after_product)(y))
    }

    fn accurate_residual(&self, r: &mut Vector, x: &Vector, b: &Vector) -> Result<()> {
        self.a.residual(r, x, b).map(|()| (self.after_product)(r))
    }

    fn capturable(&self) -> bool {
        true
    }
}

fn system(handle: &Handle) -> (Vec<f64>, Vector, Vector) {
    let exact = sines(500, 0);
    let b = vector(handle, &Matrix::tridiagonal(500, 3.0).times(&exact));
    (exact, vector(handle, &[1.0; 500]), b)
}

fn a_solver_recovers_from_a_replaced_residual(handle: &Handle) {
    let (shortens, (exact, mut x, b)) = (Cell::new(false), system(handle));
    let a = Meddling::new(handle, |y| {
        if shortens.take() {
            *y = Vector::zeros(handle, 1).unwrap();
        }
    });
    let solver = SolverCg::new(handle, SolverControl::default().with_norm(Norm::Natural));
    let mut cg = solver.prepare(a, Identity).unwrap();
    shortens.set(true);
    assert_error!(cg.solve(&mut x, &b), Error::SizeMismatch { .. });
    cg.operator_mut();
    cg.solve(&mut x, &b).unwrap();
    assert_close(&x, &exact, 1e-6);
}

fn a_coarse_solver_cannot_shorten_its_result(handle: &Handle) {
    struct Shortening;
    impl Preconditioner for Shortening {
        fn apply(&mut self, z: &mut Vector, r: &Vector) -> Result<()> {
            Vector::zeros(r.handle(), 1).map(|short| *z = short)
        }
    }
    let a = StencilOperator::new(handle, [20; 3], Stencil::seven_point()).unwrap();
    let mut cycle = GeometricMultigrid::new().build_with(&a, |_| Ok(Shortening)).unwrap();
    let error = cycle.apply(&mut vector(handle, &[0.0; 8000]), &vector(handle, &[1.0; 8000])).unwrap_err();
    assert!(matches!(error.root_cause(), Error::SizeMismatch { expected: 1000, found: 1, .. }), "{error}");
}

fn an_operator_cannot_grow_while_it_is_prepared(handle: &Handle) {
    let a = Meddling::new(handle, |_| {});
    a.lies.set(1);
    // All of the solver's vectors have the first order that it was told, so the product refuses them.
    let prepared = SolverGmres::new(handle, SolverControl::default()).prepare(a, Identity);
    assert_error!(prepared, Error::SizeMismatch { expected: 500, found: 1, .. });
}

#[test]
#[ignore = "needs a GPU"]
fn a_broken_recording_leaves_a_solver_without_a_graph() {
    let handle = &*gpu();
    // SAFETY: it is only waited for.
    let stream = unsafe { handle.stream() }.unwrap();
    let from_another_thread =
        || std::thread::scope(|scope| drop(scope.spawn(|| stream.context().synchronize())));
    let waits: [&dyn Fn(); 3] = [&|| _ = stream.synchronize(), &from_another_thread, &|| {}];
    for (wait, captured) in waits.into_iter().zip([false, false, runs_graphs(handle)]) {
        let ((exact, mut x, b), a) = (system(handle), Meddling::new(handle, |_| wait()));
        let report = SolverCg::new(handle, SolverControl::default()).solve(a, &mut x, &b, Identity).unwrap();
        assert_eq!(report.captured, captured);
        assert_close(&x, &exact, 1e-6);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn dense_factors_too_large_for_an_inverse_precondition_cg() {
    let (handle, matrix, exact) = (&*gpu(), Matrix::tridiagonal(17_000, 3.0), sines(17_000, 0));
    let (a, b) = (csr::<f64>(handle, &matrix), vector(handle, &matrix.times(&exact)));
    let (factors, mut x) =
        (solver(handle, "LU_dense").factor(&a).unwrap(), Vector::zeros(handle, 17_000).unwrap());
    assert!(!factors.uses_explicit_inverse());
    assert_eq!(
        SolverCg::new(handle, SolverControl::default()).solve(&a, &mut x, &b, factors).unwrap().steps,
        1
    );
    assert_close(&x, &exact, 1e-13);
}
