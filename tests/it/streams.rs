use cudirect::cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cudirect::cudarc::nvrtc::compile_ptx;
use cudirect::{
    AlgebraicMultigrid, Error, Handle, Identity, Operator, Real, SolverCg, SolverControl, Vector,
};

use crate::reference::Matrix;
use crate::support::{assert_close, csr, gpu, nans, runs_graphs, sines, solver, solvers, vector};

in_reals!(threads_share_a_handle, four_threads_have_a_handle_each);

const SLOW_ONES: &str = r#"
extern "C" __global__ void slow_ones(double* b) {
    for (const long long start = clock64(); clock64() - start < 40000000;) {}
    b[threadIdx.x] = 1;
}"#;

#[test]
#[ignore = "needs a GPU"]
fn solvers_wait_for_a_users_kernel_on_an_adopted_stream() {
    let _turn = gpu();
    let context = CudaContext::new(0).unwrap();
    let kernel =
        context.load_module(compile_ptx(SLOW_ONES).unwrap()).unwrap().load_function("slow_ones").unwrap();
    for stream in [context.new_stream().unwrap(), context.default_stream()] {
        let handle = Handle::from_stream(stream.clone()).unwrap();
        let a = csr::<f64>(&handle, &Matrix::tridiagonal(2, 2.0));
        let after_slow_kernel = |solve: &mut dyn FnMut(&mut Vector, &Vector)| {
            let (mut b, mut x) = (nans::<f64>(&handle, 2), vector(&handle, &[0.0; 2]));
            let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (2, 1, 1), shared_mem_bytes: 0 };
            // SAFETY: two threads write the two entries of `b`.
            unsafe { stream.launch_builder(&kernel).arg(&mut b.cuda_view_mut().unwrap()).launch(config) }
                .unwrap();
            solve(&mut x, &b);
            assert_close(&x, &[1.0, 1.0], 1e-15);
        };
        for solver in solvers(&handle) {
            for inverse in [true, false] {
                let mut factors = solver.clone().with_explicit_inverse(inverse).factor(&a).unwrap();
                // The matrix's values wait behind the kernel too, and so must each library that reads them.
                let mut late = csr::<f64>(&handle, &Matrix::tridiagonal(2, 7.0));
                after_slow_kernel(&mut |x, b| {
                    late.copy_values_from(a.values()).unwrap();
                    factors.refactor(&late).unwrap();
                    factors.apply(x, b).unwrap();
                });
                after_slow_kernel(&mut |x, b| factors.apply(x, b).unwrap());
                after_slow_kernel(&mut |x, b| drop(factors.solve(x, b).unwrap()));
            }
        }
        after_slow_kernel(&mut |x, b| a.apply(x, b).unwrap());
        let mut cg = SolverCg::new(&handle, SolverControl::default()).prepare(&a, Identity).unwrap();
        after_slow_kernel(&mut |x, b| drop(cg.solve(x, b).unwrap()));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn an_adopted_stream_without_event_tracking_runs_graphs() {
    let _turn = gpu();
    let context = CudaContext::new(0).unwrap();
    // SAFETY: all work of this context goes to one stream.
    unsafe { context.disable_event_tracking() };
    let handle = Handle::from_stream(context.new_stream().unwrap()).unwrap();
    let (a, mut x) = (csr::<f64>(&handle, &Matrix::tridiagonal(3, 2.0)), vector(&handle, &[0.0; 3]));
    let report = SolverCg::new(&handle, SolverControl::default())
        .solve(&a, &mut x, &vector(&handle, &[0.0, 0.0, 4.0]), Identity)
        .unwrap();
    assert_eq!(report.captured, runs_graphs(&handle));
    assert_close(&x, &[1.0, 2.0, 3.0], 1e-14);
}

fn threads_share_a_handle<T: Real>(handle: &Handle) {
    let matrix = Matrix::tridiagonal(200, 3.0);
    let a = csr::<T>(handle, &matrix);
    let work = |seed| {
        let exact = sines(200, seed);
        let b = vector(handle, &matrix.times(&exact));
        for solver in solvers(handle) {
            let mut x = vector(handle, &[0.0; 200]);
            let cg = SolverCg::new(handle, SolverControl::new(5, 1e-4));
            cg.solve(&a, &mut x, &b, solver.factor(&a).unwrap()).unwrap();
            assert_close(&x, &exact, 1e-4);
        }
    };
    std::thread::scope(|scope| {
        for seed in 0..4 {
            scope.spawn(move || work(seed));
        }
    });
}

fn four_threads_have_a_handle_each<T: Real>(like: &Handle) {
    let (matrix, start) = (Matrix::laplacian([14; 3]), std::sync::Barrier::new(4));
    let work = |seed| {
        start.wait();
        // Handles come and go, and graphs are recorded, while the others work.
        for round in 0..3 {
            let handle = &if like.is_gpu() { Handle::cuda(0).unwrap() } else { Handle::cpu() };
            let (a, exact) = (csr::<T>(handle, &matrix), sines(2744, seed + 4 * round));
            let (b, mut x) = (vector(handle, &matrix.times(&exact)), nans(handle, 2744));
            solver(handle, "Cholesky").solve(&a, &mut x, &b).unwrap();
            assert_close(&x, &exact, 1000.0 * T::EPSILON);

            let coarse = solver(handle, ["Cholesky", "LU_dense", "LU_host"][round]);
            let cycle = AlgebraicMultigrid::new().build(&a, &coarse).unwrap();
            let control = SolverControl::new(20, 0.0).with_relative_tolerance(1e-5);
            x.fill(T::zero()).unwrap();
            let report = SolverCg::new(handle, control).solve(&a, &mut x, &b, cycle).unwrap();
            assert_eq!(report.captured, round < 2 && runs_graphs(handle));
            assert_close(&x, &exact, 1e-3);
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|seed| drop(scope.spawn(move || work(seed)))));
}

#[test]
#[ignore = "needs a GPU"]
fn the_per_thread_stream_is_refused() {
    let _turn = gpu();
    assert_error!(
        Handle::from_stream(CudaContext::new(0).unwrap().per_thread_stream()),
        Error::InvalidArgument(_)
    );
}

#[test]
#[ignore = "needs a GPU"]
fn the_callers_context_stays_current() {
    use cudirect::cudarc::driver::result::ctx;
    let _turn = gpu();
    let own = CudaContext::new_non_primary(0, 0).unwrap();
    for callers in [Some(own.cu_ctx()), None] {
        // SAFETY: the context is null, or alive until the end of the test.
        unsafe { ctx::set_current(callers.unwrap_or(std::ptr::null_mut())) }.unwrap();
        let is_current = || assert_eq!(ctx::get_current().unwrap(), callers);
        let handle = Handle::cuda(0).unwrap();
        is_current();
        let (a, b) = (csr::<f64>(&handle, &Matrix::tridiagonal(2, 2.0)), vector(&handle, &[1.0; 2]));
        let mut x = Vector::zeros(&handle, 2).unwrap();
        SolverCg::new(&handle, SolverControl::default()).solve(&a, &mut x, &b, Identity).unwrap();
        is_current();
        for direct in solvers(&handle) {
            direct.solve(&a, &mut x, &b).unwrap();
            is_current();
        }
        assert_close(&x, &[1.0, 1.0], 1e-15);
        drop((handle, a, x, b));
        is_current();
    }
}

#[test]
#[ignore = "needs a GPU"]
fn what_the_pool_keeps_counts_as_free() {
    use cudirect::cudarc::driver::{result, sys};
    let (handle, context) = (gpu(), CudaContext::new(0).unwrap());
    // SAFETY: every supported GPU has pools, and the threshold is a 64-bit number.
    let keep = |mut bytes: u64| unsafe {
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        let pool = result::device::get_mem_pool(context.cu_device()).unwrap();
        sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut bytes).cast()).result().unwrap();
    };
    let before = handle.memory_available().unwrap();
    keep(u64::MAX);
    drop(Vector::<f64>::zeros(&handle, before / 16).unwrap());
    let (after, by_the_driver) = (handle.memory_available().unwrap(), context.mem_get_info().unwrap().0);
    keep(0);
    handle.synchronize().unwrap();
    assert!(by_the_driver < before / 10 * 6 && after > before / 10 * 9, "{before} {after} {by_the_driver}");
}
