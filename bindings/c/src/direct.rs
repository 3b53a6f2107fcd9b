//! The direct solvers.

use std::ffi::{CString, c_char, c_void};
use std::sync::LazyLock;

use cudirect::{DirectMethod, Handle, Result, SolverDirect};
use cudirect_bindings::{Analysed, Form, Inverse, Recipe, Sparse, invalid, with_threads};

use crate::arrays::{cudirect_csr, cudirect_dense, dense, sparse};
use crate::context::{cudirect_context, on_stream};
use crate::options::cudirect_options;
use crate::report::{self, cudirect_report};
use crate::status::{c_text, create, cudirect_status, destroy, given, guard};

/// Which system is solved: CUDIRECT_PLAIN, CUDIRECT_TRANSPOSE or CUDIRECT_ADJOINT.
pub type cudirect_form = i32;

/// A x = b.
pub const CUDIRECT_PLAIN: cudirect_form = 0;
/// The same with the transpose of A.
pub const CUDIRECT_TRANSPOSE: cudirect_form = 1;
/// The same with its conjugate transpose.
pub const CUDIRECT_ADJOINT: cudirect_form = 2;

/// The ordering and the schedule for one pattern. It serves any number of factorisations.
pub struct cudirect_analysis {
    handle: Handle,
    analysis: Box<dyn Analysed>,
}

/// The factors of a matrix, with a copy of the matrix.
pub struct cudirect_factors {
    handle: Handle,
    factors: Box<dyn Inverse>,
}

/// Orders the pattern and plans its factorisation. The method must be "Cholesky", "LDLT" or "LU". The last two choose
/// their pivots by these values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_analyse(
    context: Option<&cudirect_context>,
    a: Option<&cudirect_csr>,
    options: *const cudirect_options,
    stream: *mut c_void,
    analysis: Option<&mut *mut cudirect_analysis>,
) -> cudirect_status {
    create("analysis", analysis, || {
        let handle = &given("context", context)?.handle;
        // SAFETY: the caller keeps the rules of the header.
        let analysis = unsafe {
            let (a, options) = (sparse(handle, a)?, cudirect_options::read(options)?);
            on_stream(handle, stream, || {
                <dyn Analysed>::of(&solver(handle, &a, &options)?, handle, &a, options.singular())
            })
        }?;
        Ok(cudirect_analysis { handle: handle.clone(), analysis })
    })
}

/// The entries that the factors will have, and all the bytes that they will take on the device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_analysis_size(
    analysis: Option<&cudirect_analysis>,
    entries: Option<&mut i64>,
    bytes: Option<&mut usize>,
) -> cudirect_status {
    guard(|| {
        let (size, entries, bytes) = (
            given("analysis", analysis)?.analysis.size(),
            given("entries", entries)?,
            given("bytes", bytes)?,
        );
        (*entries, *bytes) = (size.0 as i64, size.1);
        Ok(())
    })
}

/// Factors a matrix with the analysed pattern, with the options of the analysis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_analysis_factor(
    analysis: Option<&cudirect_analysis>,
    a: Option<&cudirect_csr>,
    stream: *mut c_void,
    factors: Option<&mut *mut cudirect_factors>,
) -> cudirect_status {
    create("factors", factors, || {
        let cudirect_analysis { handle, analysis } = given("analysis", analysis)?;
        // SAFETY: the caller keeps the rules of the header.
        let factors = unsafe { on_stream(handle, stream, || analysis.factor(&sparse(handle, a)?)) }?;
        Ok(cudirect_factors { handle: handle.clone(), factors })
    })
}

/// Factors that were made from it stay usable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_analysis_destroy(analysis: Option<Box<cudirect_analysis>>) {
    destroy(analysis);
}

/// Analyses and factors in one call, by any method.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_factor(
    context: Option<&cudirect_context>,
    a: Option<&cudirect_csr>,
    options: *const cudirect_options,
    stream: *mut c_void,
    factors: Option<&mut *mut cudirect_factors>,
) -> cudirect_status {
    create("factors", factors, || {
        let handle = &given("context", context)?.handle;
        // SAFETY: the caller keeps the rules of the header.
        let factors = unsafe {
            let (a, options) = (sparse(handle, a)?, cudirect_options::read(options)?);
            on_stream(handle, stream, || {
                Recipe::Direct(solver(handle, &a, &options)?).make(handle, &a, options.singular())
            })
        }?;
        Ok(cudirect_factors { handle: handle.clone(), factors })
    })
}

/// Factors new values on the same pattern, without a new analysis. Another pattern or a NaN is refused and changes
/// nothing. After any other failure, solves are refused until a refactor succeeds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_refactor(
    factors: Option<&cudirect_factors>,
    a: Option<&cudirect_csr>,
    stream: *mut c_void,
) -> cudirect_status {
    guard(|| {
        let cudirect_factors { handle, factors } = given("factors", factors)?;
        // SAFETY: the caller keeps the rules of the header.
        unsafe { on_stream(handle, stream, || factors.update(&sparse(handle, a)?)) }
    })
}

/// Solves for each column of b, refines, and checks the answers. A failure leaves x as it was, and x may be b.
/// `reports` is NULL, or has room for one report for each column.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_solve(
    factors: Option<&cudirect_factors>,
    form: cudirect_form,
    x: Option<&cudirect_dense>,
    b: Option<&cudirect_dense>,
    stream: *mut c_void,
    reports: *mut cudirect_report,
) -> cudirect_status {
    guard(|| {
        let (cudirect_factors { handle, factors }, form) = (given("factors", factors)?, form_of(form)?);
        // SAFETY: the caller keeps the rules of the header.
        unsafe {
            let (x, b) = (dense(handle, "x", x)?, dense(handle, "b", b)?);
            on_stream(handle, stream, || factors.solve(x, b, form))
                .map(|found| report::write(&found, reports))
        }
    })
}

/// The same with no refinement and no check, for inner loops. With x and b on the device it only enqueues, and they
/// must live until the stream has come that far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_apply(
    factors: Option<&cudirect_factors>,
    form: cudirect_form,
    x: Option<&cudirect_dense>,
    b: Option<&cudirect_dense>,
    stream: *mut c_void,
) -> cudirect_status {
    guard(|| {
        let (cudirect_factors { handle, factors }, form) = (given("factors", factors)?, form_of(form)?);
        // SAFETY: the caller keeps the rules of the header.
        unsafe {
            on_stream(handle, stream, || factors.apply(dense(handle, "x", x)?, dense(handle, "b", b)?, form))
        }
    })
}

/// How many eigenvalues have each sign, after "Cholesky" or "LDLT" of a real symmetric or a Hermitian matrix.
/// It fails where the signs are unknown or not certain.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_inertia(
    factors: Option<&cudirect_factors>,
    positive: Option<&mut i64>,
    negative: Option<&mut i64>,
    zero: Option<&mut i64>,
) -> cudirect_status {
    guard(|| {
        let summary = given("factors", factors)?.factors.summary()?;
        let (positive, negative, zero) =
            (given("positive", positive)?, given("negative", negative)?, given("zero", zero)?);
        let Some(inertia) = summary.inertia else {
            return invalid(format!("these factors, by {}, give no certain inertia", summary.method));
        };
        [*positive, *negative, *zero] =
            [inertia.positive, inertia.negative, inertia.zero].map(|count| count as i64);
        Ok(())
    })
}

/// The logarithm of the determinant's magnitude, and the real and imaginary parts of its sign.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_log_determinant(
    factors: Option<&cudirect_factors>,
    log_abs: Option<&mut f64>,
    sign_real: Option<&mut f64>,
    sign_imaginary: Option<&mut f64>,
) -> cudirect_status {
    guard(|| {
        let (factors, log_abs) = (given("factors", factors)?, given("log_abs", log_abs)?);
        let (real, imaginary) = (given("sign_real", sign_real)?, given("sign_imaginary", sign_imaginary)?);
        let (sign, logarithm) = with_threads(|| factors.factors.log_determinant())?;
        (*real, *imaginary, *log_abs) = (sign.re, sign.im, logarithm);
        Ok(())
    })
}

/// The name of the method that made them, which "auto" has chosen. It is "auto" only where that iterates, and empty for
/// NULL. The string lives for ever.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_factors_method(factors: Option<&cudirect_factors>) -> *const c_char {
    static NAMES: LazyLock<Vec<CString>> =
        LazyLock::new(|| DirectMethod::ALL.iter().map(|method| c_text(method.name())).collect());
    let mut name = c"".as_ptr();
    guard(|| {
        let method = given("factors", factors)?.factors.summary()?.method;
        name = DirectMethod::ALL
            .iter()
            .position(|&known| known == method)
            .map_or(c"auto".as_ptr(), |index| NAMES[index].as_ptr());
        Ok(())
    });
    name
}

/// Work that is still enqueued ends first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_factors_destroy(factors: Option<Box<cudirect_factors>>) {
    destroy(factors);
}

/// # Safety
/// The pointers in the options are what the header asks for.
unsafe fn solver(handle: &Handle, a: &Sparse, options: &cudirect_options) -> Result<SolverDirect> {
    // SAFETY: the caller vouches for them.
    unsafe {
        Ok(options.solver(handle, DirectMethod::Auto)?.with_multigrid(options.multigrid(handle, a.order)?))
    }
}

pub(crate) fn form_of(form: cudirect_form) -> Result<Form> {
    match form {
        CUDIRECT_PLAIN => Ok(Form::Plain),
        CUDIRECT_TRANSPOSE => Ok(Form::Transpose),
        CUDIRECT_ADJOINT => Ok(Form::Adjoint),
        _ => invalid(format!("form is {form}, which is no cudirect_form")),
    }
}
