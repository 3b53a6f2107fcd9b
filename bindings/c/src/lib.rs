//! The C interface. `include/cudirect.h` is generated from these items and their comments.

#![allow(non_camel_case_types, reason = "the names are those of the header")]
#![allow(
    clippy::missing_safety_doc,
    reason = "the head of the header has the rules, which are the same for all"
)]

mod status;

mod context;

mod arrays;
mod options;
mod report;

mod direct;

mod batch;

mod schur;

mod amg;

pub use amg::*;
pub use arrays::*;
pub use batch::*;
pub use context::*;
pub use direct::*;
pub use options::*;
pub use report::*;
pub use schur::*;
pub use status::*;
