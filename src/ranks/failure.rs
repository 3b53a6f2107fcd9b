//! Keeps one rank's failure from leaving the others waiting.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::{Error, Result};
use crate::handle::Handle;

/// The exit status of a Rust program that panics.
const PANIC_STATUS: u8 = 101;

/// The name that every preconditioner passes to `check_alike`, so that ranks which build different ones get one
/// message.
pub(crate) const PRECONDITIONER: &str = "the preconditioner with its options";

impl Handle {
    /// Runs `work`, and sees to it that no rank is left waiting for one that has failed.
    ///
    /// If it fails on any rank and ends on all within three seconds of that, all return the error. Otherwise,
    /// or after a panic, the rank prints its message and aborts the job with
    /// [`exit_status`](crate::ErrorKind::exit_status). With one rank it only runs `work`.
    pub fn together<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let Some(ranks) = &self.ranks else { return work() };
        let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| ranks.host.abort(PANIC_STATUS));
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
        if self.ranks.is_none() {
            return Ok(());
        }
        let mut hasher = DefaultHasher::new();
        (what, value).hash(&mut hasher);
        self.check_same_hash(what, hasher.finish())
    }

    fn check_same_hash(&self, what: &str, hash: u64) -> Result<()> {
        let all = self.all_gather(hash)?;
        match all.iter().position(|&hash| hash != all[0]) {
            Some(rank) => Err(Error::InvalidArgument(format!(
                "{what} must be the same on all ranks, but differs on 0 and {rank}"
            ))),
            None => Ok(()),
        }
    }
}
