//! Conjugate gradients with algebraic multigrid.

use std::ffi::c_void;

use cudirect::{DirectMethod, Handle};
use cudirect_bindings::{Iteration, Method, Preconditioning, Recipe, invalid};

use crate::arrays::{cudirect_csr, cudirect_dense, dense, sparse};
use crate::context::{cudirect_context, on_stream};
use crate::options::cudirect_options;
use crate::report::{self, cudirect_report};
use crate::status::{create, cudirect_status, destroy, given, guard};

/// CG with a cycle of algebraic multigrid, and a copy of the matrix.
pub struct cudirect_amg {
    handle: Handle,
    iteration: Box<dyn Iteration>,
}

/// Sets up the levels for a real symmetric positive definite matrix, of which both triangles are given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_amg_create(
    context: Option<&cudirect_context>,
    a: Option<&cudirect_csr>,
    options: *const cudirect_options,
    stream: *mut c_void,
    amg: Option<&mut *mut cudirect_amg>,
) -> cudirect_status {
    create("amg", amg, || {
        let handle = &given("context", context)?.handle;
        // SAFETY: the caller keeps the rules of the header.
        let iteration = unsafe {
            let (a, options) = (sparse(handle, a)?, cudirect_options::read(options)?);
            if options.triangle != 0 {
                return invalid("multigrid needs both triangles of the matrix");
            }
            on_stream(handle, stream, || {
                let cycle = Recipe::Multigrid(
                    options.multigrid(handle, a.order)?,
                    options.solver(handle, DirectMethod::Cholesky)?,
                );
                Method::Cg.prepare(
                    handle,
                    options.control(a.values.element().default_tolerance())?,
                    (&a, options.singular()),
                    Preconditioning::Own(cycle),
                )
            })
        }?;
        Ok(cudirect_amg { handle: handle.clone(), iteration })
    })
}

/// Takes new values on the same pattern, and keeps the aggregates. Invalid input changes nothing. After any other
/// failure, solves are refused until an update succeeds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_amg_update(
    amg: Option<&cudirect_amg>,
    a: Option<&cudirect_csr>,
    stream: *mut c_void,
) -> cudirect_status {
    guard(|| {
        let cudirect_amg { handle, iteration } = given("amg", amg)?;
        // SAFETY: the caller keeps the rules of the header.
        unsafe { on_stream(handle, stream, || iteration.update(&sparse(handle, a)?)) }
    })
}

/// Iterates on each column in turn, starting from what x holds, until the true residual meets the tolerance. After
/// CUDIRECT_NO_SOLUTION, x holds the last iterate. `reports` is NULL, or has room for one report for each column.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_amg_solve(
    amg: Option<&cudirect_amg>,
    x: Option<&cudirect_dense>,
    b: Option<&cudirect_dense>,
    stream: *mut c_void,
    reports: *mut cudirect_report,
) -> cudirect_status {
    guard(|| {
        let cudirect_amg { handle, iteration } = given("amg", amg)?;
        // SAFETY: the caller keeps the rules of the header.
        unsafe {
            let (x, b) = (dense(handle, "x", x)?, dense(handle, "b", b)?);
            on_stream(handle, stream, || iteration.solve(x, b)).map(|found| report::write(&found, reports))
        }
    })
}

/// One V-cycle on r, as the preconditioner of your own CG. It smooths in `float`, so a GMRES around it must be
/// flexible. Like `cudirect_apply`, it only enqueues.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_amg_apply(
    amg: Option<&cudirect_amg>,
    z: Option<&cudirect_dense>,
    r: Option<&cudirect_dense>,
    stream: *mut c_void,
) -> cudirect_status {
    guard(|| {
        let cudirect_amg { handle, iteration } = given("amg", amg)?;
        // SAFETY: the caller keeps the rules of the header.
        unsafe {
            on_stream(handle, stream, || {
                iteration.precondition(dense(handle, "z", z)?, dense(handle, "r", r)?)
            })
        }
    })
}

/// Work that is still enqueued ends first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_amg_destroy(amg: Option<Box<cudirect_amg>>) {
    destroy(amg);
}
