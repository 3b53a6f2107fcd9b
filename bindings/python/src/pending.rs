//! Keeps a caller's array alive while enqueued work still reads it.
//!
//! Its library would otherwise hand the memory out again, perhaps on another stream than the one that waits for us.

use std::collections::VecDeque;

use cudirect::{Handle, Mark, Result};
use cudirect_bindings::Dense;
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::device::{Stream, run};
use crate::error::raise;
use crate::tensor::Tensor;

/// A mark costs microseconds, which count only beside the solve of a small system. So arrays share one, until there are
/// so many of them or so many bytes.
const MOST_ARRAYS: usize = 16;
const MOST_BYTES: usize = 1 << 20;

/// A loop that runs far ahead of the device would else hold on to the input of every step.
const MOST_MARKS: usize = 16;

/// For one solver.
pub struct Pending {
    handle: Handle,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    marked: VecDeque<(Mark, Vec<Tensor>)>,
    recent: Vec<Tensor>,
    recent_bytes: usize,
}

impl Pending {
    pub fn new(handle: &Handle) -> Self {
        Self { handle: handle.clone(), state: Mutex::default() }
    }

    /// Runs `work`, which only enqueues, on `b`. That is kept after an error too, since work may precede it.
    pub fn enqueue(
        &self,
        py: Python,
        b: Tensor,
        stream: Stream,
        work: impl FnOnce(Dense) -> Result<()> + Send,
    ) -> PyResult<()> {
        let (outcome, _free) = run(py, &self.handle, stream, || {
            let outcome = b.dense("b").and_then(work);
            Ok((outcome, if b.is_on_gpu() { self.keep(b)? } else { vec![b] }))
        })?;
        outcome.map_err(raise)
    }

    /// Keeps `array` for the work that the handle has so far, and returns those that are free. Dropping them takes the
    /// interpreter's lock, which the caller will have anyway.
    fn keep(&self, array: Tensor) -> Result<Vec<Tensor>> {
        let (State { marked, recent, recent_bytes }, mut free) = (&mut *self.state.lock(), Vec::new());
        *recent_bytes += array.bytes();
        recent.push(array);
        if recent.len() < MOST_ARRAYS && *recent_bytes < MOST_BYTES {
            return Ok(free);
        }
        marked.push_back((self.handle.mark()?, std::mem::take(recent)));
        *recent_bytes = 0;
        if marked.len() > MOST_MARKS {
            marked[0].0.wait()?;
        }
        // The newest was enqueued a moment ago, so asking about it would be in vain.
        while marked.len() > 1 && marked[0].0.is_reached()? {
            free.extend(marked.pop_front().into_iter().flat_map(|(_, arrays)| arrays));
        }
        Ok(free)
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        let State { marked, recent, .. } = self.state.get_mut();
        if !(marked.is_empty() && recent.is_empty()) {
            // A device that has failed reads nothing more.
            let _ = self.handle.synchronize();
        }
    }
}
