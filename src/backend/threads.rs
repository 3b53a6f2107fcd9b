//! Starts no more of rayon's threads than the process's limits have room for.
//!
//! Left alone, rayon starts one for each core and panics if it cannot. Each then maps an arena for malloc and a buffer
//! for faer's products. Those cost no memory until they are used, but they count against `ulimit -v`.

use std::cell::Cell;
use std::sync::{Once, mpsc};
use std::thread;

use super::host_memory::{is_capped, left_by_ulimit};
use crate::error::{Error, Result};

/// A stack, and glibc's arena.
const PER_THREAD: u64 = 66 << 20;

thread_local! {
    static HAS_BUFFER: Cell<bool> = const { Cell::new(false) };
}

/// Where the limits allow all threads, the pool is left for the program or for rayon to make.
pub(crate) fn start() {
    static STARTED: Once = Once::new();
    // A pool of the caller's is at work already.
    if rayon::current_thread_index().is_none() {
        STARTED.call_once(start_pool);
    }
}

fn start_pool() {
    let chosen = std::env::var("RAYON_NUM_THREADS")
        .ok()
        .and_then(|count| count.parse().ok())
        .filter(|&count| count > 0);
    let wanted = chosen
        .unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from))
        .min(rayon::max_num_threads());
    // The threads may take a third, and the rest is for the problem.
    let room = left_by_ulimit().map(|left| (left / 3 / (PER_THREAD + product_buffer())) as usize);
    if room == Some(0) {
        share_one_arena();
    }
    // Only a trial shows what `ulimit -u` and a container's limit on tasks allow.
    let spawn = |_| {
        let (sender, receiver) = mpsc::channel::<rayon::ThreadBuilder>();
        thread::Builder::new()
            .spawn(move || receiver.recv().map(rayon::ThreadBuilder::run))
            .ok()
            .map(|thread| (sender, thread))
    };
    let waiting: Vec<_> = (0..room.map_or(wanted, |room| wanted.min(room.max(1)))).map_while(spawn).collect();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(waiting.len().max(1));
    // Each fails only if the program has made the pool itself.
    if waiting.is_empty() {
        drop(pool.use_current_thread().build_global());
    } else if waiting.len() < wanted {
        let pool = pool.spawn_handler(|worker| {
            waiting[worker.index()].0.send(worker).map_err(|_| std::io::ErrorKind::Other.into())
        });
        if pool.build_global().is_ok() {
            // Their arenas are then mapped, and so counted.
            rayon::broadcast(|_| std::hint::black_box(Box::new(0)));
        }
    } else {
        waiting.into_iter().for_each(|(sender, thread)| {
            drop(sender);
            drop(thread.join());
        });
    }
}

/// A thread without room for an arena of its own would take a whole page for each allocation.
fn share_one_arena() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only sets a limit of malloc's, under malloc's own lock.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// What a thread maps for its first large product: twice the largest cache.
fn product_buffer() -> u64 {
    let size = |level: usize| {
        let text =
            std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{level}/size")).ok()?;
        text.trim().strip_suffix('K')?.parse::<u64>().ok()
    };
    2 * ((0..5).filter_map(size).max().unwrap_or(32 << 10) << 10) + (1 << 20)
}

/// Under a cap, has every thread map its buffer for faer's products now, if there is room. faer would abort for want
/// of it.
pub(crate) fn prepare_for_products() -> Result<()> {
    if HAS_BUFFER.get() {
        return Ok(());
    }
    if !is_capped() {
        return Ok(());
    }
    let lacking = rayon::broadcast(|_| !HAS_BUFFER.get()).into_iter().filter(|&lacks| lacks).count();
    let needed = (lacking + usize::from(rayon::current_thread_index().is_none())) as u64 * product_buffer();
    let available = left_by_ulimit().unwrap_or(u64::MAX);
    if needed > available {
        let what = "the threads' buffers for dense products";
        return Err(Error::OutOfMemory { what, needed: needed.into(), available: available.into() });
    }
    let multiply = || {
        cudirect_faer::allocate_product_buffer();
        HAS_BUFFER.set(true);
    };
    rayon::broadcast(|_| multiply());
    multiply();
    Ok(())
}
