//! Schur complements.

use std::ffi::c_void;

use cudirect::{DirectMethod, Handle, Result};
use cudirect_bindings::{Complement, invalid};

use crate::arrays::{count, cudirect_csr, cudirect_dense, dense, sparse};
use crate::context::{cudirect_context, on_stream};
use crate::options::cudirect_options;
use crate::status::{create, cudirect_status, destroy, given, guard};

/// A22 - A21 inv(A11) A12 for the unknowns that are kept, with the factors of A11 and a copy of the matrix.
pub struct cudirect_schur {
    handle: Handle,
    schur: Box<dyn Complement>,
}

/// Eliminates all unknowns but the `kept` ones in `indices`, which lie on the host. Only A11 must be regular.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_schur_create(
    context: Option<&cudirect_context>,
    a: Option<&cudirect_csr>,
    kept: i64,
    indices: *const i64,
    options: *const cudirect_options,
    stream: *mut c_void,
    schur: Option<&mut *mut cudirect_schur>,
) -> cudirect_status {
    create("schur", schur, || {
        let (handle, kept) = (&given("context", context)?.handle, count("kept", kept)?);
        // SAFETY: the caller keeps the rules of the header.
        let schur = unsafe {
            let (a, options) = (sparse(handle, a)?, cudirect_options::read(options)?);
            if options.singular().is_some() {
                return invalid("a complement takes no null space");
            } else if kept > a.order {
                return invalid(format!("kept is {kept}, more than the {} rows", a.order));
            } else if kept > 0 && indices.is_null() {
                return invalid("indices is a null pointer");
            }
            let indices =
                (0..kept).map(|k| count("an index", indices.add(k).read())).collect::<Result<Vec<_>>>()?;
            on_stream(handle, stream, || {
                <dyn Complement>::of(&options.solver(handle, DirectMethod::Auto)?, handle, &a, &indices)
            })
        }?;
        Ok(cudirect_schur { handle: handle.clone(), schur })
    })
}

/// Takes new values on the same pattern, as `cudirect_refactor` does. Where that refuses solves, the complement is NaN.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_schur_refactor(
    schur: Option<&cudirect_schur>,
    a: Option<&cudirect_csr>,
    stream: *mut c_void,
) -> cudirect_status {
    guard(|| {
        let cudirect_schur { handle, schur } = given("schur", schur)?;
        // SAFETY: the caller keeps the rules of the header.
        unsafe { on_stream(handle, stream, || schur.refactor(&sparse(handle, a)?)) }
    })
}

/// Copies the dense complement, with both triangles, and with its rows and columns in the order of the indices.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_schur_matrix(
    schur: Option<&cudirect_schur>,
    matrix: Option<&cudirect_dense>,
    stream: *mut c_void,
) -> cudirect_status {
    guard(|| {
        let cudirect_schur { handle, schur } = given("schur", schur)?;
        // SAFETY: the caller keeps the rules of the header.
        unsafe { on_stream(handle, stream, || schur.matrix(dense(handle, "matrix", matrix)?)) }
    })
}

/// The complement's right-hand side b2 - A21 inv(A11) b1 for each column of b, by a checked solve.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_schur_condense(
    schur: Option<&cudirect_schur>,
    condensed: Option<&cudirect_dense>,
    b: Option<&cudirect_dense>,
    stream: *mut c_void,
) -> cudirect_status {
    guard(|| {
        let cudirect_schur { handle, schur } = given("schur", schur)?;
        // SAFETY: the caller keeps the rules of the header.
        unsafe {
            on_stream(handle, stream, || {
                schur.condense(dense(handle, "condensed", condensed)?, dense(handle, "b", b)?)
            })
        }
    })
}

/// The whole solution for each column of b, given its `kept` entries, by a checked solve. x may be b.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_schur_expand(
    schur: Option<&cudirect_schur>,
    x: Option<&cudirect_dense>,
    kept: Option<&cudirect_dense>,
    b: Option<&cudirect_dense>,
    stream: *mut c_void,
) -> cudirect_status {
    guard(|| {
        let cudirect_schur { handle, schur } = given("schur", schur)?;
        // SAFETY: the caller keeps the rules of the header.
        unsafe {
            let (x, kept, b) = (dense(handle, "x", x)?, dense(handle, "kept", kept)?, dense(handle, "b", b)?);
            on_stream(handle, stream, || schur.expand(x, kept, b))
        }
    })
}

/// Work that is still enqueued ends first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_schur_destroy(schur: Option<Box<cudirect_schur>>) {
    destroy(schur);
}
