//! Many matrices on one pattern.

use std::ffi::c_void;

use cudirect::{DirectMethod, Error, Handle, Result};
use cudirect_bindings::{Batch, invalid};

use crate::arrays::{count, cudirect_csr, cudirect_dense, dense, pattern};
use crate::context::{cudirect_context, on_stream};
use crate::direct::{cudirect_form, form_of};
use crate::options::cudirect_options;
use crate::report::{self, cudirect_report};
use crate::status::{
    CUDIRECT_SUCCESS, create, cudirect_status, destroy, given, guard, set_last_error, status_of,
};

/// The factors of many matrices on one pattern, with a copy of their values.
pub struct cudirect_batch {
    handle: Handle,
    batch: Box<dyn Batch>,
}

impl cudirect_batch {
    fn member(&self, member: i64) -> Result<usize> {
        match (count("member", member)?, self.batch.members()) {
            (member, members) if member < members => Ok(member),
            (member, members) => invalid(format!("there is no member {member} among {members}")),
        }
    }
}

/// Factors matrices with the pattern of `a`, whose own values are not read. Each column of `values` is a member, and
/// takes the place of a->values. The method is "auto", "Cholesky", "LDLT" or "LU". A member that fails does not fail
/// this call: ask `cudirect_batch_status`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_batch_factor(
    context: Option<&cudirect_context>,
    a: Option<&cudirect_csr>,
    values: Option<&cudirect_dense>,
    options: *const cudirect_options,
    stream: *mut c_void,
    batch: Option<&mut *mut cudirect_batch>,
) -> cudirect_status {
    create("batch", batch, || {
        let handle = &given("context", context)?.handle;
        // SAFETY: the caller keeps the rules of the header.
        let batch = unsafe {
            let (a, values, options) =
                (pattern(handle, a)?, dense(handle, "values", values)?, cudirect_options::read(options)?);
            if options.singular().is_some() {
                return invalid("a batch takes no null space");
            }
            on_stream(handle, stream, || {
                <dyn Batch>::of(&options.solver(handle, DirectMethod::Auto)?, handle, &a, values)
            })
        }?;
        Ok(cudirect_batch { handle: handle.clone(), batch })
    })
}

/// Factors new values for all members, without a new analysis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_batch_refactor(
    batch: Option<&cudirect_batch>,
    values: Option<&cudirect_dense>,
    stream: *mut c_void,
) -> cudirect_status {
    guard(|| {
        let cudirect_batch { handle, batch } = given("batch", batch)?;
        // SAFETY: the caller keeps the rules of the header.
        unsafe { on_stream(handle, stream, || batch.refactor(dense(handle, "values", values)?)) }
    })
}

/// What `cudirect_factor` would have returned for this member, with its cause in `cudirect_last_error`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_batch_status(
    batch: Option<&cudirect_batch>,
    member: i64,
) -> cudirect_status {
    let mut failure = None;
    let status = guard(|| {
        given("batch", batch)
            .and_then(|own| own.member(member).map(|member| failure = own.batch.failure(member)))
    });
    failure.map_or(status, |(kind, message)| {
        set_last_error(&message);
        status_of(kind)
    })
}

/// Solves, refines and checks. Each member has equally many neighbouring columns of x and b. If some fail, they stay as
/// they were, the others are solved, and the status is that of the first. `statuses` and `reports` are each NULL, or
/// have room for one for each column; the report of a failed column is not written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_batch_solve(
    batch: Option<&cudirect_batch>,
    form: cudirect_form,
    x: Option<&cudirect_dense>,
    b: Option<&cudirect_dense>,
    stream: *mut c_void,
    statuses: *mut cudirect_status,
    reports: *mut cudirect_report,
) -> cudirect_status {
    guard(|| {
        let (cudirect_batch { handle, batch }, form, columns) =
            (given("batch", batch)?, form_of(form)?, given("b", b)?.columns);
        // SAFETY: the caller keeps the rules of the header.
        unsafe {
            let (x, b) = (dense(handle, "x", x)?, dense(handle, "b", b)?);
            let outcome = on_stream(handle, stream, || batch.solve(x, b, form));
            let is_wanted = !(statuses.is_null() && reports.is_null())
                && matches!(outcome, Ok(()) | Err(Error::Member { .. }));
            let outcomes =
                (0..columns as usize).map_while(|column| is_wanted.then(|| batch.report(column))?);
            for (column, own) in outcomes.enumerate() {
                if !statuses.is_null() {
                    statuses.add(column).write(
                        own.as_ref().map_or_else(|failure| status_of(failure.0), |_| CUDIRECT_SUCCESS),
                    );
                }
                if !reports.is_null() {
                    report::write(own.ok().as_slice(), reports.add(column));
                }
            }
            outcome
        }
    })
}

/// The same with no refinement and no check. Like `cudirect_apply`, it only enqueues. The columns of failed members
/// become NaN, and the status is then that of the first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_batch_apply(
    batch: Option<&cudirect_batch>,
    form: cudirect_form,
    x: Option<&cudirect_dense>,
    b: Option<&cudirect_dense>,
    stream: *mut c_void,
) -> cudirect_status {
    guard(|| {
        let (cudirect_batch { handle, batch }, form) = (given("batch", batch)?, form_of(form)?);
        // SAFETY: the caller keeps the rules of the header.
        unsafe {
            on_stream(handle, stream, || batch.apply(dense(handle, "x", x)?, dense(handle, "b", b)?, form))
        }
    })
}

/// How many eigenvalues of a member are above zero, and how many below. It fails as `cudirect_inertia` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_batch_inertia(
    batch: Option<&cudirect_batch>,
    member: i64,
    positive: Option<&mut i64>,
    negative: Option<&mut i64>,
) -> cudirect_status {
    guard(|| {
        let (own, positive, negative) =
            (given("batch", batch)?, given("positive", positive)?, given("negative", negative)?);
        let Some(inertia) = own.batch.inertia(own.member(member)?) else {
            return invalid(format!("member {member} has no certain inertia"));
        };
        (*positive, *negative) = (inertia.positive as i64, inertia.negative as i64);
        Ok(())
    })
}

/// Work that is still enqueued ends first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_batch_destroy(batch: Option<Box<cudirect_batch>>) {
    destroy(batch);
}
