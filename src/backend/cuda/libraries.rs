//! Library handles, made on first use because each takes a tenth of a second or more.

use std::cell::OnceCell;

use cudarc::driver::sys::CUstream;

use super::Call;
use crate::backend::memory::{FOR_LIBRARIES, LIBRARY_ROOM, require};
use crate::backend::refuse_in_graph;
use crate::error::{Error, Result};

impl Call<'_> {
    pub(crate) fn cusparse(&self) -> Result<&cusparse_sys::Handle> {
        self.library(&self.state.cusparse, cusparse_sys::Handle::new)
    }

    pub(crate) fn cusolver_dense(&self) -> Result<&cusolver_sys::dense::Handle> {
        self.library(&self.state.dense, cusolver_sys::dense::Handle::new)
    }

    fn library<'s, H, E: Into<Error>>(
        &self,
        slot: &'s OnceCell<H>,
        create: unsafe fn(CUstream) -> Result<H, E>,
    ) -> Result<&'s H> {
        if let Some(handle) = slot.get() {
            return Ok(handle);
        }
        refuse_in_graph("loading a library")?;
        require(FOR_LIBRARIES, LIBRARY_ROOM, || self.available_memory())?;
        // SAFETY: `Gpu` drops its state before its stream, and reaches the handle only in a `Call`
        // or its own drop, where the context is current.
        let handle = self.once(|| unsafe { create(self.gpu.stream.cu_stream()) }.map_err(Into::into))?;
        Ok(slot.get_or_init(|| handle))
    }
}
