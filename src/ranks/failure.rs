//! Keeps one rank's failure from leaving the others waiting.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::{Error, Result};
use crate::handle::Handle;

/// As of a Rust program that panics.
const PANIC_STATUS: u8 = 101;

/// What `check_alike` is told when one is made.
pub(crate) const PRECONDITIONER: &str = "the preconditioner with its options";

impl Handle {
    /// Runs `work`, and sees to it that no rank is left waiting for one that has failed.
    ///
    /// If it fails on any rank and ends on all within three seconds of that, all return the error. Otherwise,
    /// or after a panic, the rank prints its message and aborts the job with
    /// [`exit_status`](crate::ErrorKind::exit_status). With one rank it only runs `work`.
    pub fn together<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let Some(ranks) = &self.ranks else { return work() };
        let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| ranks.wire.abort(PANIC_STATUS));
        // A rank whose stream waits for a message that will never come must not count as having ended.
        let ended = self.synchronize();
        ranks.conclude(result.and_then(|value| ended.and(Ok(value))))
    }

    /// Fails on all ranks if `result`, of work that does not communicate, is an error on any.
    pub(crate) fn agree<R>(&self, result: Result<R>) -> Result<R> {
        match &self.ranks {
            Some(ranks) => ranks.agree(result),
            None => result,
        }
    }

    /// Fails unless all ranks have the same `value`. Each solver and preconditioner starts with this, before any other
    /// message, so that ranks which make different ones also meet here.
    pub(crate) fn check_alike(&self, what: &str, value: impl Hash) -> Result<()> {
        let Some(ranks) = &self.ranks else { return Ok(()) };
        let mut hasher = DefaultHasher::new();
        (what, value).hash(&mut hasher);
        let all = ranks.all_gather(hasher.finish())?;
        match all.iter().position(|&hash| hash != all[0]) {
            Some(rank) => Err(Error::InvalidArgument(format!(
                "{what} must be the same on all ranks, but differs on 0 and {rank}"
            ))),
            None => Ok(()),
        }
    }
}
