//! The few calls of NCCL that we need. cudarc's bindings look for `libnccl.so` alone, which most systems lack.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Arc;

use cudarc::driver::sys::CUstream;

use super::communicator::Message;
use crate::backend::cuda::Gpu;
use crate::error::{Error, Result};

// From nccl.h.
const UINT8: c_int = 1;
const FLOAT64: c_int = 8;
const SUM: c_int = 0;

#[repr(C)]
struct UniqueId([u8; 128]);

type Comm = *mut c_void;
type Status = c_int;

cudirect_loader::bind! {
    pub(super) struct Nccl in Nccl;
    error_text = ncclGetErrorString(Status) -> *const c_char;
    unique_id = ncclGetUniqueId(*mut UniqueId) -> Status;
    init = ncclCommInitRank(*mut Comm, c_int, UniqueId, c_int) -> Status;
    destroy = ncclCommDestroy(Comm) -> Status;
    all_reduce = ncclAllReduce(u64, u64, usize, c_int, c_int, Comm, CUstream) -> Status;
    send = ncclSend(u64, usize, c_int, c_int, Comm, CUstream) -> Status;
    receive = ncclRecv(u64, usize, c_int, c_int, Comm, CUstream) -> Status;
    group_start = ncclGroupStart() -> Status;
    group_end = ncclGroupEnd() -> Status;
}

pub(super) fn load() -> Result<&'static Nccl> {
    Ok(Nccl::open()?)
}

impl Nccl {
    /// The name under which the ranks of one communicator meet.
    pub(super) fn new_id(&self) -> Result<[u8; 128]> {
        let mut id = UniqueId([0; 128]);
        // SAFETY: it only fills `id`.
        self.check(unsafe { (self.unique_id)(&mut id) })?;
        Ok(id.0)
    }

    /// Waits for all ranks.
    pub(super) fn join(
        &'static self,
        gpu: &Arc<Gpu>,
        id: [u8; 128],
        rank: usize,
        count: usize,
    ) -> Result<Communicator> {
        let mut raw = std::ptr::null_mut();
        // SAFETY: the GPU's context is current, and the id is one that NCCL made.
        let mut init = || unsafe { (self.init)(&mut raw, count as c_int, UniqueId(id), rank as c_int) };
        self.check(gpu.enter()?.once(|| Ok(init()))?)?;
        Ok(Communicator { library: self, raw, gpu: gpu.clone() })
    }

    fn check(&self, status: Status) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: NCCL returns a static text for any status.
        let text = unsafe { CStr::from_ptr((self.error_text)(status)) };
        Err(Error::Device(format!("NCCL: {}", text.to_string_lossy())))
    }
}

pub(super) struct Communicator {
    library: &'static Nccl,
    raw: Comm,
    gpu: Arc<Gpu>,
}

// SAFETY: a communicator is tied to no thread, and is not `Sync`.
unsafe impl Send for Communicator {}

impl Communicator {
    /// Enqueues the sum of `len` numbers in place, on the GPU's stream.
    ///
    /// # Safety
    /// They are in its memory, and its context is current.
    pub(super) unsafe fn sum(&self, address: u64, len: usize) -> Result<()> {
        let (library, stream) = (self.library, self.gpu.stream().cu_stream());
        // SAFETY: the caller vouches for it.
        library.check(unsafe { (library.all_reduce)(address, address, len, FLOAT64, SUM, self.raw, stream) })
    }

    /// Enqueues the messages as one group, so that their order cannot block any.
    ///
    /// # Safety
    /// As for `sum`, and the stream is of the same GPU.
    pub(super) unsafe fn exchange(
        &self,
        stream: CUstream,
        sends: &[Message],
        receives: &[Message],
    ) -> Result<()> {
        let library = self.library;
        let calls = sends.iter().map(|message| (library.send, message));
        let mut calls = calls.chain(receives.iter().map(|message| (library.receive, message)));
        // SAFETY: the caller vouches for the messages, and the group is ended whatever they return.
        unsafe {
            library.check((library.group_start)())?;
            let posted = calls.try_for_each(|(post, &Message { rank, address, bytes })| {
                library.check(post(address, bytes, UINT8, rank as c_int, self.raw, stream))
            });
            posted.and(library.check((library.group_end)()))
        }
    }
}

impl Drop for Communicator {
    fn drop(&mut self) {
        // A failure has nobody to go to.
        let Ok(call) = self.gpu.enter() else { return };
        if call.synchronize().is_ok() {
            // SAFETY: its work is done, since the GPU's stream has waited for all of it.
            call.alone(|| unsafe { (self.library.destroy)(self.raw) });
        }
    }
}
