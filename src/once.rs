//! Values that are made on first use, by work that can fail.

use std::sync::OnceLock;

use crate::error::Result;

/// What `make` gave when it first succeeded. No lock is held while it runs, so it may use the pool of threads; two
/// callers may then both run it.
pub(crate) fn cached<V>(cell: &OnceLock<V>, make: impl FnOnce() -> Result<V>) -> Result<&V> {
    match cell.get() {
        Some(known) => Ok(known),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}
