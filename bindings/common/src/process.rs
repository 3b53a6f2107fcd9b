//! Keeps the CPU backend working in a child of `fork`, which has none of the threads in rayon's global pool.

use std::sync::{Arc, OnceLock};

use cudirect::{Error, Result};
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// The process that owns the global pool.
static FIRST: OnceLock<u32> = OnceLock::new();

/// A child's own pool, with that child's id.
static CHILD: Mutex<Option<(u32, Arc<Mutex<ThreadPool>>)>> = Mutex::new(None);

/// Runs `work` with threads that exist. Every call that opens or uses a device goes through here.
pub fn with_threads<R: Send>(work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
    match own_pool()? {
        // Callers take turns. A waiting worker would else pick up another call, and block on a lock that it holds.
        Some(pool) => pool.lock().install(work),
        None => work(),
    }
}

fn own_pool() -> Result<Option<Arc<Mutex<ThreadPool>>>> {
    let process = std::process::id();
    if *FIRST.get_or_init(|| process) == process {
        return Ok(None);
    }
    let mut child = CHILD.lock();
    if child.as_ref().is_none_or(|(owner, _)| *owner != process) {
        let pool = ThreadPoolBuilder::new().build();
        let pool = pool.map_err(|cause| Error::Device(format!("no threads could be started: {cause}")))?;
        // Ending the parent's pool would signal threads that this process does not have.
        std::mem::forget(child.replace((process, Arc::new(Mutex::new(pool)))));
    }
    Ok(child.as_ref().map(|(_, pool)| pool.clone()))
}
