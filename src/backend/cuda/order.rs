//! Keeps our stream in order with a caller's, by events.

use cudarc::driver::sys::{self, CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT, CUstream};
use cudarc::driver::{CudaEvent, result};

use super::Call;
use crate::error::{Error, Result};

impl Call<'_> {
    /// Makes our later work wait for all that `other` holds now.
    ///
    /// # Safety
    /// `other` is a live stream of our context.
    pub(crate) unsafe fn follow(&self, other: CUstream) -> Result<()> {
        if other == self.gpu.stream.cu_stream() {
            return Ok(());
        }
        let mut status = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the stream is live, and the call writes one status.
        unsafe { sys::cuStreamIsCapturing(other, &mut status) }.result()?;
        // Ours would join the recording, and with it the work of every other user of the handle.
        if status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE {
            let why = "the caller's stream is being captured into a graph, which a solver cannot join";
            return Err(Error::InvalidArgument(why.to_owned()));
        }
        // SAFETY: both streams are live.
        unsafe { self.order(other, self.gpu.stream.cu_stream()) }
    }

    /// Makes the later work of `other` wait for all of ours.
    ///
    /// # Safety
    /// As for `follow`.
    pub(crate) unsafe fn lead(&self, other: CUstream) {
        let own = self.gpu.stream.cu_stream();
        // SAFETY: both streams are live.
        if own != other && unsafe { self.order(own, other) }.is_err() {
            // Waiting keeps the order too. If that fails as well, the device reports it to the next call.
            let _ = self.synchronize();
        }
    }

    /// An event that is complete once our work so far is.
    pub(crate) fn mark(&self) -> Result<CudaEvent> {
        Ok(self.gpu.stream.record_event(None)?)
    }

    /// A wait refers to the event's latest record at the time of the call, so one event serves all.
    unsafe fn order(&self, first: CUstream, then: CUstream) -> Result<()> {
        let event = match self.state.event.get() {
            Some(event) => event,
            None => {
                let event = self.gpu.stream.context().new_event(None)?;
                self.state.event.get_or_init(|| event)
            }
        };
        // SAFETY: the event is ours, and the caller vouches for the streams.
        unsafe {
            result::event::record(event.cu_event(), first)?;
            Ok(result::stream::wait_event(then, event.cu_event(), CU_EVENT_WAIT_DEFAULT)?)
        }
    }
}

/// A slice is freed on its own stream, and its view may be forgotten before that. So the stream waits for every call
/// that uses the slice, and not only for the end of the view.
impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.state.depth.set(self.state.depth.get() - 1);
        if self.state.depth.get() == 0 {
            let mut lenders = self.state.lenders.take();
            lenders.dedup();
            // SAFETY: the streams are alive, and were checked to have our context.
            lenders.iter().for_each(|stream| unsafe { self.lead(stream.cu_stream()) });
        }
    }
}
