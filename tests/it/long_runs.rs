//! What many calls leave behind, and a device without memory.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cudirect::{
    AlgebraicMultigrid, Error, ErrorKind, Handle, IncompleteFactors, Real, Result, SolverCg, SolverControl,
    SolverGmres, Vector,
};
use tracing::span::{Attributes, Id};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::heap;
use crate::reference::Matrix;
use crate::support::{assert_close, by_precision, csr, gpu, nans, sines, solver, solvers, vector};

in_reals!(solves_repeat_no_setup);
in_f64!(memory_stays_flat_and_comes_back, auto_orders_a_pattern_once);

/// Whether this test has a process to itself. If not, it is run in one, and must pass there.
fn is_alone() -> bool {
    const MARK: &str = "CUDIRECT_TEST_ALONE";
    if std::env::var_os(MARK).is_some() {
        return true;
    }
    let mut copy = assert_cmd::Command::new(std::env::current_exe().unwrap());
    copy.env(MARK, "1").args(["--include-ignored", "--exact", std::thread::current().name().unwrap()]);
    assert!(String::from_utf8_lossy(&copy.assert().success().get_output().stdout).contains("1 passed"));
    false
}

/// Counts the spans of these names.
struct Setups(&'static [&'static str]);

static SETUPS: AtomicUsize = AtomicUsize::new(0);

impl<S: tracing::Subscriber> Layer<S> for Setups {
    fn on_new_span(&self, span: &Attributes, _: &Id, _: Context<S>) {
        SETUPS.fetch_add(self.0.contains(&span.metadata().name()).into(), Relaxed);
    }
}

fn solves_repeat_no_setup<T: Real>(handle: &Handle) {
    if !is_alone() {
        return;
    }
    let _counting = tracing::subscriber::set_default(
        tracing_subscriber::registry().with(Setups(&["analyse", "factor", "refactor", "compile"])),
    );
    // In f32, the diagonal 2 is singular to working precision.
    let a = csr::<T>(handle, &Matrix::tridiagonal(1000, by_precision::<T>(2.0, 2.01)));
    let (b, mut x) = (vector(handle, &sines(1000, 0)), nans(handle, 1000));
    for solver in solvers(handle) {
        let mut factors = solver.factor(&a).unwrap();
        factors.solve(&mut x, &b).unwrap();
        assert!(SETUPS.swap(0, Relaxed) > 0);
        let before = handle.allocation_count();
        (0..1000).for_each(|_| factors.apply(&mut x, &b).unwrap());
        (0..20).for_each(|_| drop(factors.solve(&mut x, &b).unwrap()));
        assert_eq!((handle.allocation_count(), SETUPS.load(Relaxed)), (before, 0), "{solver:?}");
        factors.refactor(&a).unwrap();
        assert_eq!(SETUPS.swap(0, Relaxed), 1, "a refactor needs no analysis");
    }
}

fn auto_orders_a_pattern_once(handle: &Handle) {
    if !is_alone() {
        return;
    }
    let _counting = tracing::subscriber::set_default(tracing_subscriber::registry().with(Setups(&["order"])));
    let with = |diagonal: f64, above: f64| {
        let weight = |i, j| {
            if i == j {
                diagonal / 4.0
            } else if j > i {
                above
            } else {
                1.0
            }
        };
        csr::<f64>(handle, &Matrix::laplacian([40, 30, 1]).map(|i, j, value| weight(i, j) * value))
    };
    // Cholesky finds the first matrix indefinite by a pivot, and the second before it orders.
    for diagonal in [3.7, 0.01] {
        let mut factors = solver(handle, "auto").factor(&with(diagonal, 1.0)).unwrap();
        assert_eq!((factors.method().name(), SETUPS.swap(0, Relaxed)), ("LDLT", 1));
        if diagonal > 1.0 {
            factors.refactor(&with(5.0, 0.5)).unwrap();
            assert_eq!((factors.method().name(), SETUPS.swap(0, Relaxed)), ("LU", 0));
        }
    }
}

/// The bytes of the handle's arrays, of Rust's heap, of the whole process and of the whole GPU.
fn memory(handle: &Handle) -> [isize; 4] {
    let on_gpu = if handle.is_gpu() { -(handle.memory_available().unwrap() as isize) } else { 0 };
    let pages =
        std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse::<isize>();
    [handle.memory_in_use() as isize, heap::in_use(), 4096 * pages.unwrap(), on_gpu]
}

/// Runs `work` 1,000 times, after enough runs to fill every cache.
#[track_caller]
fn assert_flat(handle: &Handle, mut work: impl FnMut()) {
    (0..20).for_each(|_| work());
    let before = memory(handle);
    (0..1000).for_each(|_| work());
    let growth = Vec::from_iter(memory(handle).into_iter().zip(before).map(|(after, before)| after - before));
    // Thread pools hold some garbage for a while.
    assert!(growth[0] == 0 && growth[1] < 32_000 && growth[2] < 2 << 20 && growth[3] <= 0, "{growth:?}");
}

fn memory_stays_flat_and_comes_back(handle: &Handle) {
    if !is_alone() {
        return;
    }
    let (matrix, solves) = (Matrix::tridiagonal(100, 2.0), if handle.is_gpu() { 100 } else { 10 });
    let good = csr::<f64>(handle, &matrix);
    let singular = csr(handle, &matrix.map(|i, j, value| if i == j && i % 99 == 0 { 1.0 } else { value }));
    let (b, mut x) = (vector(handle, &sines(100, 0)), nans(handle, 100));
    for solver in solvers(handle) {
        assert_flat(handle, || drop(solver.factor(&good).unwrap()));
        let (at_rest, mut factors) = (handle.memory_in_use(), solver.factor(&good).unwrap());
        assert!(handle.memory_in_use() > at_rest);
        assert_flat(handle, || {
            assert_error!(factors.refactor(&singular), Error::Singular { .. });
            factors.refactor(&good).unwrap();
            (0..solves).for_each(|_| drop(factors.solve(&mut x, &b).unwrap()));
        });
        drop(factors);
        assert_eq!(handle.memory_in_use(), at_rest);
    }
    let factors = solver(handle, "Cholesky").factor(&good).unwrap();
    let mut cg = SolverCg::new(handle, SolverControl::default()).prepare(&good, factors).unwrap();
    assert_flat(handle, || {
        assert_error!(cg.preconditioner_mut().refactor(&singular), Error::Singular { .. });
        cg.preconditioner_mut().refactor(&good).unwrap();
        for _ in 0..solves {
            x.fill(0.0).unwrap();
            assert_eq!(cg.solve(&mut x, &b).unwrap().steps, 1);
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_full_device_is_an_error_that_the_handle_survives() {
    let _turn = gpu();
    if !is_alone() {
        return;
    }
    // A new handle has yet to load its kernels and libraries.
    let (handle, matrix, exact) = (&Handle::cuda(0).unwrap(), Matrix::laplacian([18; 3]), sines(5832, 0));
    let (control, rhs) = (SolverControl::default(), matrix.times(&exact));
    let (a, b, mut x) = (csr::<f64>(handle, &matrix), vector(handle, &rhs), nans(handle, 5832));
    assert_error!(Vector::<f64>::zeros(handle, 1 << 40), Error::OutOfMemory { .. });
    let jobs: [&dyn Fn(&mut Vector) -> Result<_>; 4] = [
        &|x| solver(handle, "Cholesky").solve(&a, x, &b),
        &|x| solver(handle, "LU_dense").solve(&a, x, &b),
        &|x| SolverGmres::new(handle, control).solve(&a, x, &b, IncompleteFactors::lu(&a)?),
        &|x| {
            let cycle = AlgebraicMultigrid::new().build(&a, &solver(handle, "Cholesky"))?;
            SolverCg::new(handle, control).solve(&a, x, &b, cycle)
        },
    ];
    for job in jobs {
        let mut ballast = Vec::new();
        for len in [1 << 28, 1 << 21, 1 << 14, 1 << 6] {
            let spare = if len == 1 << 28 { 4 << 30 } else { 0 };
            while spare == 0 || handle.memory_available().unwrap() > spare {
                let Ok(more) = Vector::<f64>::zeros(handle, len) else { break };
                ballast.push(more);
            }
        }
        let mut refusals = 0;
        x.copy_from_slice(&vec![0.0; 5832]).unwrap();
        // Memory comes back in ever larger steps, so that one allocation after another is the one that fails.
        while let Err(error) = job(&mut x) {
            assert_eq!(error.kind(), ErrorKind::Memory, "{error}");
            let (before, step) = (handle.memory_in_use(), (1e4 * 1.3_f64.powi(refusals)) as usize);
            while before - handle.memory_in_use() < step {
                ballast.pop().unwrap();
            }
            handle.synchronize().unwrap();
            refusals += 1;
        }
        assert!(refusals > 0);
        drop(ballast);
        assert_close(&x, &exact, 1e-5);
    }
}
