//! What the Python and C bindings share: cudirect's solvers for arrays whose type and place are known only at run time.
//!
//! Every object here may be used from any thread, and the calls on one take turns. All calls but
//! the two `apply` wait for their work, so that the caller's arrays are then free.

#[macro_use]
mod number;

#[macro_use]
mod inverse;

mod array;
mod batch;
mod dense;
mod iteration;
mod process;
mod schur;
mod sparse;

pub use array::{Array, Element};
pub use batch::{Batch, Failure};
pub use dense::Dense;
pub use inverse::{Analysed, Form, Inverse, Recipe, Selection, Summary};
pub use iteration::{Iteration, Method, Preconditioning};
pub use number::with_near_null_space;
pub use process::with_threads;
pub use schur::Complement;
pub use sparse::{Singular, Sparse};

/// The error for a bad argument.
pub fn invalid<R>(why: impl Into<String>) -> cudirect::Result<R> {
    Err(cudirect::Error::InvalidArgument(why.into()))
}
