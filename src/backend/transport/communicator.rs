//! What is needed of MPI, so that the rest builds without it.

use std::time::Duration;

use super::Part;
use crate::error::Result;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reduction {
    Sum,
    Max,
}

/// Bytes in host or device memory, for or from one rank.
#[derive(Clone, Copy)]
pub(crate) struct Message {
    pub(super) rank: usize,
    pub(super) address: u64,
    pub(super) bytes: usize,
}

impl Message {
    /// One after another from `address` on, with entries of `size` bytes.
    pub(super) fn laid_out(mut address: u64, parts: &[Part], size: usize) -> Vec<Self> {
        let next = |&Part { rank, len }: &Part| {
            let message = Self { rank, address, bytes: len * size };
            address += message.bytes as u64;
            message
        };
        parts.iter().map(next).collect()
    }
}

/// Work that runs while messages travel.
pub(crate) type Meanwhile<'a> = Box<dyn FnOnce() -> Result<()> + 'a>;

/// All ranks make the same calls in the same order.
pub(crate) trait HostCommunicator: Send + Sync {
    /// Leaves the same bits on all ranks.
    fn reduce(&self, values: &mut [f64], reduction: Reduction) -> Result<()>;

    /// Gives every rank the bytes of rank `from`. All have the same length.
    fn broadcast(&self, from: usize, bytes: &mut [u8]) -> Result<()>;

    /// The bytes of each rank in turn, which all have the same length.
    fn all_gather(&self, own: &[u8]) -> Result<Vec<u8>>;

    /// Sends each rank one number, and gets one from each.
    fn swap_lengths(&self, lens: &[u64]) -> Result<Vec<u64>>;

    /// Starts the messages, runs `meanwhile`, and waits for them whatever it returns.
    ///
    /// # Safety
    /// MPI can reach the memory, and nothing else writes any of it or reads what is received.
    unsafe fn transfer(&self, sends: &[Message], receives: &[Message], meanwhile: Meanwhile) -> Result<()>;

    /// Whether all ranks call this in time. It matches no other call, so it is safe after the ranks have taken
    /// different paths.
    fn all_arrive(&self, patience: Option<Duration>) -> Result<bool>;

    /// Ends the processes of all ranks.
    fn abort(&self, status: u8) -> !;
}
