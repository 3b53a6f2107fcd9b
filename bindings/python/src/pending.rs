//! Keeps a caller's array alive while enqueued work still reads it.
//!
//! Its library would otherwise hand the memory out again, perhaps on another stream than the one that waits for us.

use std::collections::VecDeque;

use cudirect::{Handle, Mark, Result};
use parking_lot::Mutex;

use crate::tensor::Tensor;

/// A loop that runs far ahead of the device would else hold on to the input of every step.
const MOST: usize = 16;

/// Oldest first, for one solver.
#[derive(Default)]
pub struct Pending(Mutex<VecDeque<(Mark, Tensor)>>);

impl Pending {
    /// Keeps `array` for the work that the handle has so far, and returns those that are free. They must be dropped
    /// under the interpreter's lock.
    pub fn keep(&self, handle: &Handle, array: Tensor) -> Result<Vec<Tensor>> {
        let (mut queue, mut free) = (self.0.lock(), Vec::new());
        queue.push_back((handle.mark()?, array));
        if queue.len() > MOST {
            queue[0].0.wait()?;
        }
        // The newest was enqueued a moment ago, so asking about it would be in vain.
        while queue.len() > 1 && queue[0].0.is_reached()? {
            free.extend(queue.pop_front().map(|(_, array)| array));
        }
        Ok(free)
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        // A device that has failed reads nothing more.
        let _ = self.0.get_mut().back().map(|(mark, _)| mark.wait());
    }
}
