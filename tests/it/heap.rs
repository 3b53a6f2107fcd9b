//! Counts the bytes on Rust's heap, for tests that have a process to themselves.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static IN_USE: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

// SAFETY: it only counts what it passes on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let size = layout.size() as isize;
        PEAK.fetch_max(IN_USE.fetch_add(size, Relaxed) + size, Relaxed);
        // SAFETY: the caller's duties are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        IN_USE.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(start, layout) }
    }
}

pub fn in_use() -> isize {
    IN_USE.load(Relaxed)
}

/// The result of `work`, and the most bytes that it added at any time.
#[cfg(all(feature = "mpi", feature = "cli"))]
pub fn peak_of<R>(work: impl FnOnce() -> R) -> (R, usize) {
    let before = in_use();
    PEAK.store(before, Relaxed);
    (work(), (PEAK.load(Relaxed) - before) as usize)
}
