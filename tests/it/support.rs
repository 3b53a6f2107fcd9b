//! Runs one test body on both backends in each type of number, and moves data to and from the reference.

use std::sync::{Mutex, MutexGuard, PoisonError};

use cudirect::{Complex, CsrMatrix, DirectMethod, Handle, Scalar, SolverControl, SolverDirect, Vector};

use crate::reference::{Matrix, Number};

/// Makes a test for each backend and each of these types.
macro_rules! for_types {
    ($name:ident: $($type:ty => $cpu:ident, $cuda:ident);*) => {
        mod $name {$(
            #[test]
            fn $cpu() {
                super::$name::<$type>(&cudirect::Handle::cpu());
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn $cuda() {
                super::$name::<$type>(&crate::support::gpu());
            }
        )*}
    };
}

/// Makes eight tests of each `fn name<T: Scalar>(handle: &Handle)`.
macro_rules! everywhere {
    ($($name:ident),* $(,)?) => {$(
        for_types!($name:
            f64 => cpu_f64, cuda_f64; f32 => cpu_f32, cuda_f32;
            cudirect::Complex<f64> => cpu_complex_f64, cuda_complex_f64;
            cudirect::Complex<f32> => cpu_complex_f32, cuda_complex_f32
        );
    )*};
}

/// Makes four tests of each `fn name<T: Real>(handle: &Handle)`.
macro_rules! in_reals {
    ($($name:ident),* $(,)?) => {$(
        for_types!($name: f64 => cpu_f64, cuda_f64; f32 => cpu_f32, cuda_f32);
    )*};
}

/// Makes four tests of each body that is for complex numbers alone.
macro_rules! in_complex {
    ($($name:ident),* $(,)?) => {$(
        for_types!($name:
            cudirect::Complex<f64> => cpu_complex_f64, cuda_complex_f64;
            cudirect::Complex<f32> => cpu_complex_f32, cuda_complex_f32
        );
    )*};
}

/// Makes two tests of each `fn name(handle: &Handle)`.
macro_rules! in_f64 {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn cpu() {
                super::$name(&cudirect::Handle::cpu());
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn cuda() {
                super::$name(&crate::support::gpu());
            }
        }
    )*};
}

/// Asserts that a call fails with this pattern, and gives the message.
macro_rules! assert_error {
    ($result:expr, $pattern:pat $(if $guard:expr)?) => {{
        let error = $result.map(drop).expect_err(stringify!($result));
        let message = error.to_string();
        assert!(matches!(error, $pattern $(if $guard)?), "{}: {message}", stringify!($result));
        message
    }};
}

/// The GPU, for one test at a time, so that memory counts are that test's own.
pub fn gpu() -> MutexGuard<'static, Handle> {
    static GPU: std::sync::LazyLock<Mutex<Handle>> =
        std::sync::LazyLock::new(|| Mutex::new(Handle::cuda(0).unwrap()));
    GPU.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A run under a debugging tool may turn graphs off.
pub fn runs_graphs(handle: &Handle) -> bool {
    handle.is_gpu() && std::env::var("CUDIRECT_GRAPHS").as_deref() != Ok("0")
}

/// Picks the tolerance of the precision.
pub fn by_precision<T: Scalar>(double: f64, single: f64) -> f64 {
    if size_of::<T::Real>() == 8 { double } else { single }
}

pub fn solvers(handle: &Handle) -> impl Iterator<Item = SolverDirect> {
    DirectMethod::ALL.iter().map(move |method| solver(handle, method.name()))
}

pub fn solver(handle: &Handle, method: &str) -> SolverDirect {
    SolverDirect::new(handle, SolverControl::default(), method)
}

/// A real type drops the imaginary part.
pub fn number<T: Scalar>(value: impl Number) -> T {
    T::from_complex(Complex::new(value.re(), value.im()))
}

pub fn csr<T: Scalar>(handle: &Handle, a: &Matrix<impl Number>) -> CsrMatrix<T> {
    let triplets: Vec<_> = a.entries.iter().map(|&(i, j, value)| (i, j, number(value))).collect();
    CsrMatrix::from_triplets(handle, a.shape, &triplets).unwrap()
}

pub fn vector<T: Scalar>(handle: &Handle, values: &[impl Number]) -> Vector<T> {
    Vector::from_slice(handle, &values.iter().map(|&value| number(value)).collect::<Vec<_>>()).unwrap()
}

/// An output that shows any entry left unwritten, or read before it was written.
pub fn nans<T: Scalar>(handle: &Handle, len: usize) -> Vector<T> {
    vector(handle, &vec![f64::NAN; len])
}

pub fn complex_host<T: Scalar>(x: &Vector<T>) -> Vec<Complex<f64>> {
    x.to_vec().unwrap().into_iter().map(T::to_complex).collect()
}

/// For entries that should be real. An imaginary part counts as an error of the real one.
pub fn host<T: Scalar>(x: &Vector<T>) -> Vec<f64> {
    complex_host(x)
        .into_iter()
        .map(|entry| if entry.im == 0.0 { entry.re } else { entry.re + entry.im.abs() })
        .collect()
}

/// Numbers without a pattern that are exact in f32.
pub fn sines(len: usize, seed: usize) -> Vec<f64> {
    (0..len).map(|i| f64::from(((i * i % 1009 + i + seed) as f64).sin() as f32)).collect()
}

/// Each entry is within `tolerance` times the largest expected one.
#[track_caller]
pub fn assert_close<T: Scalar>(x: &Vector<T>, expected: &[impl Number], tolerance: f64) {
    let (x, expected) =
        (complex_host(x), Vec::from_iter(expected.iter().map(|&value| number::<Complex<f64>>(value))));
    let scale = expected.iter().fold(0.0, |largest: f64, value| largest.max(value.norm()));
    assert_eq!(x.len(), expected.len());
    for (i, (found, expected)) in x.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).norm() <= tolerance * scale,
            "entry {i} of {} is {found}, not {expected}",
            x.len()
        );
    }
}
