//! The numbers by which messages name elements and vertices.

use rayon::prelude::*;

use crate::error::{Error, Result};

/// A file's tags. Without them, the count is from 0.
#[derive(Default)]
pub(super) struct Labels {
    pub(super) elements: Vec<u64>,
    pub(super) vertices: Vec<u64>,
}

impl Labels {
    pub(super) fn element(&self, element: usize) -> usize {
        self.elements.get(element).map_or(element, |&tag| tag as usize)
    }

    pub(super) fn vertex(&self, vertex: u32) -> u64 {
        self.vertices.get(vertex as usize).copied().unwrap_or(vertex.into())
    }

    pub(super) fn refuse(&self, element: usize, cause: String) -> Error {
        Error::InvalidElement { element: self.element(element), cause }
    }

    /// Fails with the first of so many elements that `check` has something against.
    pub(super) fn check_each(
        &self,
        elements: usize,
        check: &(dyn Fn(usize) -> Result<(), String> + Sync),
    ) -> Result<()> {
        let refusal = |element| check(element).err().map(|cause| self.refuse(element, cause));
        (0..elements).into_par_iter().with_min_len(256).find_map_first(refusal).map_or(Ok(()), Err)
    }
}
