//! The length of an array, which a borrowed one loses if it is moved out of its view.
//!
//! A view lends `&mut Vector`, so safe code can swap the vector out and keep it past the borrow. Its extent therefore
//! holds only at the address where the view has put it. Anywhere else it is zero, and no memory can be reached.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

pub(crate) struct Extent {
    len: usize,
    home: Option<Arc<AtomicUsize>>,
}

/// The view's side of a pinned extent. Drop it before the place that it names is freed.
pub(crate) struct Home(Arc<AtomicUsize>);

impl Extent {
    pub(super) fn new(len: usize) -> Self {
        Self { len, home: None }
    }

    #[inline]
    pub(super) fn get(&self) -> usize {
        if self.home.as_ref().is_none_or(|home| self.lies_at(home)) { self.len } else { 0 }
    }

    /// Ties it to the address that it has now.
    pub(super) fn pin(&mut self) -> Home {
        let home = Arc::new(AtomicUsize::new(std::ptr::from_ref(self).addr()));
        Home(self.home.insert(home).clone())
    }

    pub(super) fn belongs_to(&self, Home(home): &Home) -> bool {
        self.home.as_ref().is_some_and(|own| Arc::ptr_eq(own, home))
    }

    #[inline]
    fn lies_at(&self, home: &AtomicUsize) -> bool {
        home.load(Ordering::Acquire) == std::ptr::from_ref(self).addr()
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.0.store(0, Ordering::Release);
    }
}
