//! Counts memory, and refuses what cannot fit before it is allocated.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::host_memory::{available_host_memory, is_capped};
use super::{Context, Target};
use crate::error::{Error, Result};

/// Asking the system for its free memory costs more than allocating less than this. Under `ulimit -v` a failed
/// allocation ends the process, so smaller ones count too.
const WORTH_ASKING: u128 = 16 << 20;
const WORTH_ASKING_UNDER_A_CAP: u128 = 64 << 10;

/// NVIDIA's libraries load their kernels on first use. One that found no room for them can go on failing.
pub(super) const LIBRARY_ROOM: u128 = 256 << 20;
pub(super) const FOR_LIBRARIES: &str = "the kernels of NVIDIA's libraries";

#[derive(Default)]
pub(crate) struct Ledger {
    bytes: AtomicUsize,
    peak: AtomicUsize,
    allocations: AtomicUsize,
}

impl Ledger {
    pub(crate) fn reserve(self: &Arc<Self>, bytes: usize) -> Reservation {
        self.peak.fetch_max(self.bytes.fetch_add(bytes, Relaxed) + bytes, Relaxed);
        self.allocations.fetch_add(1, Relaxed);
        Reservation { ledger: self.clone(), bytes }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub(crate) fn take_peak(&self) -> usize {
        self.peak.swap(self.bytes(), Relaxed)
    }

    pub(crate) fn allocations(&self) -> usize {
        self.allocations.load(Relaxed)
    }
}

/// Bytes that count as in use until this is dropped.
pub(crate) struct Reservation {
    ledger: Arc<Ledger>,
    bytes: usize,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.ledger.bytes.fetch_sub(self.bytes, Relaxed);
    }
}

impl Context {
    pub(crate) fn available_memory(&self) -> Result<u128> {
        match self.enter()? {
            Target::Cpu(_) => Ok(available_host_memory()),
            Target::Cuda(call) => call.available_memory(),
        }
    }

    /// Fails unless `needed` more bytes fit on the device.
    pub(crate) fn require_memory(&self, what: &'static str, needed: u128) -> Result<()> {
        require(what, needed, || self.available_memory())
    }

    /// For the first calls of a library on a matrix of a new size.
    pub(crate) fn require_library_room(&self) -> Result<()> {
        self.require_memory(FOR_LIBRARIES, if self.gpu.is_some() { LIBRARY_ROOM } else { 0 })
    }
}

/// Fails unless `needed` more bytes fit on the host.
pub(crate) fn require_host_memory(what: &'static str, needed: u128) -> Result<()> {
    require(what, needed, || Ok(available_host_memory()))
}

pub(super) fn require(
    what: &'static str,
    needed: u128,
    available: impl FnOnce() -> Result<u128>,
) -> Result<()> {
    if needed < WORTH_ASKING_UNDER_A_CAP || needed < WORTH_ASKING && !is_capped() {
        return Ok(());
    }
    let available = available()?;
    if needed <= available { Ok(()) } else { Err(Error::OutOfMemory { what, needed, available }) }
}
