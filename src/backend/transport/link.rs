//! A GPU's route to the other ranks. Halos travel on a second stream, beside the work on the first.

use std::sync::Arc;

use cudarc::driver::{CudaEvent, CudaStream, sys};

use super::bounce::Bounce;
use super::communicator::{HostCommunicator, Meanwhile, Message, Reduction};
use super::nccl;
use crate::backend::Buffer;
use crate::backend::cuda::{Call, CallersContext, Gpu};
use crate::error::Result;

/// Above the default, so that NCCL's blocks start before the waiting ones of a long kernel.
const PRIORITY: i32 = -1;

pub(super) struct Link {
    route: Route,
    main: Arc<CudaStream>,
    side: Arc<CudaStream>,
    event: CudaEvent,
    /// Set while dropping. It is declared last, because the fields above make our context current as they go.
    callers: Option<CallersContext>,
}

impl Drop for Link {
    fn drop(&mut self) {
        self.callers = Some(CallersContext::save());
    }
}

enum Route {
    Nccl(nccl::Communicator),
    Mpi(Bounce),
}

impl Link {
    /// Through MPI.
    pub(super) fn new(gpu: &Arc<Gpu>, gpu_aware: bool) -> Result<Self> {
        let (_call, context) = (gpu.enter()?, gpu.stream().context());
        Ok(Self {
            route: Route::Mpi(Bounce::new(gpu, gpu_aware)),
            main: gpu.stream().clone(),
            side: context.new_stream_with_priority(PRIORITY)?,
            event: context.new_event(None)?,
            callers: None,
        })
    }

    pub(super) fn use_nccl(&mut self, nccl: nccl::Communicator) {
        self.route = Route::Nccl(nccl);
    }

    pub(super) fn sum(
        &self,
        call: &Call,
        host: &dyn HostCommunicator,
        values: &mut Buffer<f64>,
    ) -> Result<()> {
        if let Route::Nccl(nccl) = &self.route {
            let len = values.len();
            // SAFETY: the buffer has this length.
            return unsafe { nccl.sum(call.write(values).address, len) };
        }
        let mut on_host = values.to_vec()?;
        host.reduce(&mut on_host, Reduction::Sum)?;
        values.upload(&on_host)
    }

    /// The first stream waits for the messages after what `meanwhile` enqueues.
    ///
    /// # Safety
    /// Each list lies end to end in a buffer of this GPU that `meanwhile` leaves alone.
    pub(super) unsafe fn exchange(
        &mut self,
        _: &Call,
        host: &dyn HostCommunicator,
        sends: &[Message],
        receives: &[Message],
        meanwhile: Meanwhile,
    ) -> Result<()> {
        let Self { route, main, side, event, .. } = self;
        event.record(main)?;
        side.wait(event)?;
        // SAFETY: the caller vouches for the buffers, and the second stream now follows what filled them.
        let outcome = unsafe {
            match route {
                Route::Nccl(nccl) => {
                    nccl.exchange(side.cu_stream(), sends, receives).and_then(|()| meanwhile())
                }
                Route::Mpi(bounce) => through_mpi(bounce, side, host, (sends, receives), meanwhile),
            }
        };
        event.record(side)?;
        main.wait(event)?;
        outcome
    }
}

/// # Safety
/// As for `Link::exchange`.
unsafe fn through_mpi(
    bounce: &mut Bounce,
    side: &CudaStream,
    host: &dyn HostCommunicator,
    (sends, receives): (&[Message], &[Message]),
    meanwhile: Meanwhile,
) -> Result<()> {
    let extent = |all: &[Message]| {
        (all.first().map_or(0, |first| first.address), all.iter().map(|one| one.bytes).sum())
    };
    let ((from, sent), (to, received)): ((u64, usize), (u64, usize)) = (extent(sends), extent(receives));
    let outbox = bounce.reserve(sent + received)?;
    let inbox = outbox + sent as u64;
    let moved = |all: &[Message], old: u64, new: u64| -> Vec<Message> {
        all.iter().map(|&one| Message { address: one.address - old + new, ..one }).collect()
    };
    // SAFETY: the bounce memory has room for both lists, and the wait separates MPI's use of it from this
    // copy and from the last exchange's.
    unsafe {
        let copy = |to, from, bytes| match bytes {
            0 => Ok(()),
            _ => sys::cuMemcpyAsync(to, from, bytes, side.cu_stream()).result(),
        };
        copy(outbox, from, sent)?;
        meanwhile()?;
        side.synchronize()?;
        host.transfer(&moved(sends, from, outbox), &moved(receives, to, inbox), Box::new(|| Ok(())))?;
        Ok(copy(to, inbox, received)?)
    }
}
