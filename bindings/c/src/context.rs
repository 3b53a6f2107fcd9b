//! The device.

use std::ffi::{CString, c_char, c_void};

use cudirect::{Handle, Result};
use cudirect_bindings::{invalid, with_threads};

use crate::status::{c_text, create, cudirect_status, destroy};

/// For `cudirect_context_create`: the first GPU, or the CPU if the machine has none.
pub const CUDIRECT_DEVICE_AUTO: i32 = -1;
/// For `cudirect_context_create`: the CPU's threads.
pub const CUDIRECT_DEVICE_CPU: i32 = -2;

/// One GPU with a stream of its own and the loaded kernels, or the CPU. The calls on its solvers take turns.
pub struct cudirect_context {
    pub(crate) handle: Handle,
    name: CString,
}

/// Opens the GPU with the number `device`, or CUDIRECT_DEVICE_AUTO or CUDIRECT_DEVICE_CPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_context_create(
    device: i32,
    context: Option<&mut *mut cudirect_context>,
) -> cudirect_status {
    create("context", context, || {
        let handle = with_threads(|| match device {
            CUDIRECT_DEVICE_AUTO => Handle::auto(),
            CUDIRECT_DEVICE_CPU => Ok(Handle::cpu()),
            0.. => Handle::cuda(device as usize),
            _ => invalid(format!("there is no device {device}")),
        })?;
        Ok(cudirect_context { name: c_text(&handle.to_string()), handle })
    })
}

/// "cpu", or a GPU as in "cuda:0 (NVIDIA H100 80GB HBM3)". It lives as long as the context, and is empty for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_context_name(context: Option<&cudirect_context>) -> *const c_char {
    context.map_or(c"".as_ptr(), |context| context.name.as_ptr())
}

/// Like every `destroy`, it accepts NULL. The device stays open until its solvers are destroyed too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudirect_context_destroy(context: Option<Box<cudirect_context>>) {
    destroy(context);
}

/// Runs `work` in the order of a caller's stream.
///
/// # Safety
/// The stream is what the header asks for.
pub(crate) unsafe fn on_stream<R: Send>(
    handle: &Handle,
    stream: *mut c_void,
    work: impl FnOnce() -> Result<R> + Send,
) -> Result<R> {
    // SAFETY: the caller vouches for the stream.
    unsafe { handle.in_order_with(stream.cast(), || with_threads(work)) }
}
