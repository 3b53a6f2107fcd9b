//! Marks code that must be fit for a graph, on either backend.

use std::cell::Cell;

use crate::error::{Error, Result};

thread_local! {
    static IN_GRAPH: Cell<bool> = const { Cell::new(false) };
}

/// Sets this thread's mark until dropped.
pub(crate) struct Scope {
    before: bool,
}

impl Scope {
    pub(super) fn new(in_graph: bool) -> Self {
        Self { before: IN_GRAPH.replace(in_graph) }
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        IN_GRAPH.set(self.before);
    }
}

/// Fails if `action` would end up in a graph, which cannot allocate, transfer or wait.
pub(crate) fn refuse_in_graph(action: &'static str) -> Result<()> {
    if IN_GRAPH.get() { Err(Error::Capture { action }) } else { Ok(()) }
}
