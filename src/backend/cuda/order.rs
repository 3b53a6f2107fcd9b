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
    pub(crate) unsafe fn lead(&self, other: CUstream) -> Result<()> {
        match self.gpu.stream.cu_stream() {
            own if own == other => Ok(()),
            // SAFETY: both streams are live.
            own => unsafe { self.order(own, other) },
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
