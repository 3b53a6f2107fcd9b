//! The memory that a factorisation may take.

use crate::backend::require_host_memory;
use crate::error::{Error, Result};
use crate::handle::Handle;

/// A handle and the user's limit on the factors.
#[derive(Clone, Copy)]
pub(super) struct Budget<'a> {
    pub(super) handle: &'a Handle,
    pub(super) limit: Option<usize>,
}

impl Budget<'_> {
    pub(super) fn allows(self, bytes: u128) -> bool {
        self.limit.is_none_or(|limit| bytes <= limit as u128)
    }

    pub(super) fn require(self, what: &'static str, bytes: u128) -> Result<()> {
        self.check_limit(what, bytes)?;
        self.handle.context().require_memory(what, bytes)
    }

    /// The same for bytes beside those that factors already hold.
    pub(super) fn require_beside(self, what: &'static str, held: u128, bytes: u128) -> Result<()> {
        self.check_limit(what, held + bytes)?;
        self.handle.context().require_memory(what, bytes)
    }

    pub(super) fn require_on_host(self, what: &'static str, bytes: u128) -> Result<()> {
        self.check_limit(what, bytes)?;
        require_host_memory(what, bytes)
    }

    pub(super) fn check_limit(self, what: &'static str, needed: u128) -> Result<()> {
        match self.limit {
            Some(limit) if !self.allows(needed) => {
                Err(Error::OutOfMemory { what, needed, available: limit as u128 })
            }
            _ => Ok(()),
        }
    }
}
