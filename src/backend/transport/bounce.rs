//! Memory through which halos pass on their way between a GPU and MPI.
//!
//! A GPU-aware MPI gets some too, on the device: it registers what it is given, and cannot do so for the
//! stream's pool.

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::result;

use crate::backend::cuda::Gpu;
use crate::error::Result;

pub(super) struct Bounce {
    gpu: Arc<Gpu>,
    on_device: bool,
    address: u64,
    bytes: usize,
}

impl Bounce {
    pub(super) fn new(gpu: &Arc<Gpu>, on_device: bool) -> Self {
        Self { gpu: gpu.clone(), on_device, address: 0, bytes: 0 }
    }

    /// The address of at least so many bytes.
    pub(super) fn reserve(&mut self, bytes: usize) -> Result<u64> {
        if bytes > self.bytes {
            *self = Self::new(&self.gpu, self.on_device);
            // SAFETY: the context is current, and messages fill the memory before it is read.
            self.address = self.gpu.enter()?.alone(|| unsafe {
                if self.on_device {
                    result::malloc_sync(bytes)
                } else {
                    result::malloc_host(bytes, 0).map(|at| at as u64)
                }
            })?;
            self.bytes = bytes;
        }
        Ok(self.address)
    }
}

impl Drop for Bounce {
    fn drop(&mut self) {
        // A failure has nobody to go to.
        let Ok(call) = self.gpu.enter() else { return };
        if self.bytes > 0 && call.synchronize().is_ok() {
            // SAFETY: it is ours, and the GPU's stream has waited for the last copy.
            let _ = call.alone(|| unsafe {
                if self.on_device {
                    result::free_sync(self.address)
                } else {
                    result::free_host(self.address as *mut c_void)
                }
            });
        }
    }
}
