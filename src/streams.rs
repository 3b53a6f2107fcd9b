//! The order between a handle's work, a caller's stream and the host.

use cudarc::driver::CudaEvent;
use cudarc::driver::sys::CUstream;

use crate::backend::{Target, refuse_in_graph};
use crate::error::Result;
use crate::handle::Handle;

impl Handle {
    /// Runs `work` as if its calls were enqueued on your `stream`: they start after what that holds now, and its later
    /// work waits for them, also after an error. The host does not wait. On the CPU this just runs `work`.
    ///
    /// A stream that is being captured into a graph is refused.
    ///
    /// # Safety
    /// `stream` is a default stream, or a live one in the context of this handle's GPU.
    pub unsafe fn in_order_with<R>(&self, stream: CUstream, work: impl FnOnce() -> Result<R>) -> Result<R> {
        // SAFETY: the caller vouches for the stream.
        let _order = unsafe { StreamOrder::begin(self, stream) }?;
        work()
    }

    /// The point that its enqueued work has reached, which tells when memory that was lent to it may be freed.
    pub fn mark(&self) -> Result<Mark> {
        refuse_in_graph("marking the stream")?;
        let event = match self.enter()? {
            Target::Cpu(_) => None,
            Target::Cuda(call) => Some(call.mark()?),
        };
        Ok(Mark { event, handle: self.clone() })
    }
}

/// A point in a handle's work, from [`Handle::mark`].
#[derive(Debug)]
pub struct Mark {
    event: Option<CudaEvent>,
    handle: Handle,
}

impl Mark {
    /// Whether all work before it has ended. This does not wait.
    pub fn is_reached(&self) -> Result<bool> {
        refuse_in_graph("waiting for the device")?;
        let _target = self.handle.enter()?;
        Ok(self.event.as_ref().map_or(Ok(true), CudaEvent::try_is_complete)?)
    }

    /// Waits until it has.
    pub fn wait(&self) -> Result<()> {
        refuse_in_graph("waiting for the device")?;
        let _target = self.handle.enter()?;
        Ok(self.event.as_ref().map_or(Ok(()), CudaEvent::synchronize)?)
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        // cudarc makes our context current, which must end with the call.
        let _target = self.handle.enter();
        self.event = None;
    }
}

/// While it lives, a handle's work takes its place in the order of another stream.
pub(crate) struct StreamOrder {
    handle: Handle,
    /// The driver's `CUstream`, which any thread may use.
    stream: usize,
}

impl StreamOrder {
    /// # Safety
    /// The stream belongs to the handle's context, and outlives this.
    #[inline(never)]
    pub(crate) unsafe fn begin(handle: &Handle, stream: CUstream) -> Result<Self> {
        refuse_in_graph("waiting for another stream")?;
        if let Target::Cuda(call) = handle.enter()? {
            // SAFETY: the caller vouches for the stream.
            unsafe { call.follow(stream) }?;
        }
        Ok(Self { handle: handle.clone(), stream: stream as usize })
    }
}

impl Drop for StreamOrder {
    fn drop(&mut self) {
        if let Ok(Target::Cuda(call)) = self.handle.enter() {
            // SAFETY: `begin` was given a stream that outlives this.
            unsafe { call.lead(self.stream as CUstream) };
        }
    }
}
