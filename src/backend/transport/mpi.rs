//! The host communicator, on the `mpi` crate. A failure inside MPI ends the job.

use std::ffi::c_void;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use mpi::collective::SystemOperation;
use mpi::environment::{Threading, is_finalized, threading_support};
use mpi::ffi;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{AsRaw, Communicator, CommunicatorCollectives, FromRaw, Root};

use super::communicator::{HostCommunicator, Message, Reduction};
use crate::error::{Error, ErrorKind, Result};

/// MPI counts in 32 bits, so more bytes go in several pieces.
const PIECE: usize = 1 << 30;
const POLL: Duration = Duration::from_micros(200);

/// Copies of the user's communicator, so that no message of ours meets one of theirs.
pub(super) struct Mpi {
    work: ManuallyDrop<SimpleCommunicator>,
    arrivals: ManuallyDrop<SimpleCommunicator>,
    /// The one thread that may call MPI, unless any may.
    home: Option<ThreadId>,
}

// SAFETY: a communicator is only a name, and `enter` lets no thread use it that MPI does not allow.
unsafe impl Send for Mpi {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mpi {}

impl Mpi {
    pub(super) fn new(communicator: &impl Communicator) -> Self {
        let copy = || ManuallyDrop::new(duplicate(communicator));
        let home = (threading_support() != Threading::Multiple).then(|| thread::current().id());
        Self { work: copy(), arrivals: copy(), home }
    }

    fn enter(&self) -> Result<&SimpleCommunicator> {
        let refuse = |why: &str| Err(Error::InvalidArgument(why.into()));
        if is_finalized() {
            refuse("MPI has been finalised")
        } else if self.home.is_some_and(|home| home != thread::current().id()) {
            refuse(
                "without MPI_THREAD_MULTIPLE, only the thread that made a handle of several ranks may use it",
            )
        } else {
            Ok(&self.work)
        }
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        if self.enter().is_ok() {
            // SAFETY: neither is used again.
            unsafe {
                ManuallyDrop::drop(&mut self.work);
                ManuallyDrop::drop(&mut self.arrivals);
            }
        }
    }
}

/// A copy on which errors are fatal. It would inherit the parent's handler, and the `mpi` crate ignores every status,
/// so a handler that returns would let a failed sum pass for a result.
fn duplicate(parent: &impl Communicator) -> SimpleCommunicator {
    let mut copy = MaybeUninit::uninit();
    // SAFETY: the parent is a live intra-communicator. The copy is used only once MPI has made it, and has no other
    // owner.
    unsafe {
        let succeeded = |status| status == ffi::MPI_SUCCESS as i32;
        if !(succeeded(ffi::MPI_Comm_dup(parent.as_raw(), copy.as_mut_ptr()))
            && succeeded(ffi::MPI_Comm_set_errhandler(copy.assume_init(), ffi::RSMPI_ERRORS_ARE_FATAL)))
        {
            parent.abort(ErrorKind::Device.exit_status().into());
        }
        SimpleCommunicator::from_raw(copy.assume_init())
    }
}

/// This rank's number among those that share its host's memory, and how many they are.
pub(crate) fn place_on_node(communicator: &impl Communicator) -> (usize, usize) {
    let node = duplicate(communicator).split_shared(communicator.rank());
    (node.rank() as usize, node.size() as usize)
}

/// Messages under way. Their memory must outlive them, so even a panic waits.
struct Pending(Vec<ffi::MPI_Request>);

impl Drop for Pending {
    fn drop(&mut self) {
        // SAFETY: the requests are active, and ours alone.
        unsafe { ffi::MPI_Waitall(self.0.len() as i32, self.0.as_mut_ptr(), ffi::RSMPI_STATUSES_IGNORE) };
    }
}

impl HostCommunicator for Mpi {
    fn reduce(&self, values: &mut [f64], reduction: Reduction) -> Result<()> {
        let operation =
            if reduction == Reduction::Sum { SystemOperation::sum() } else { SystemOperation::max() };
        let work = self.enter()?;
        for piece in values.chunks_mut(PIECE / 8) {
            work.all_reduce_into(&piece.to_vec(), piece, operation);
        }
        Ok(())
    }

    fn broadcast(&self, from: usize, bytes: &mut [u8]) -> Result<()> {
        let root = self.enter()?.process_at_rank(from as i32);
        bytes.chunks_mut(PIECE).for_each(|piece| root.broadcast_into(piece));
        Ok(())
    }

    fn all_gather(&self, own: &[u8]) -> Result<Vec<u8>> {
        let work = self.enter()?;
        let mut all = vec![0; own.len() * work.size() as usize];
        work.all_gather_into(own, &mut all);
        Ok(all)
    }

    fn swap_lengths(&self, lens: &[u64]) -> Result<Vec<u64>> {
        let mut got = vec![0; lens.len()];
        self.enter()?.all_to_all_into(lens, &mut got);
        Ok(got)
    }

    unsafe fn transfer(
        &self,
        sends: &[Message],
        receives: &[Message],
        meanwhile: Box<dyn FnOnce() -> Result<()> + '_>,
    ) -> Result<()> {
        let (work, mut pending) = (self.enter()?.as_raw(), Pending(Vec::new()));
        for (messages, sending) in [(receives, false), (sends, true)] {
            for &Message { rank, address, bytes } in messages {
                for first in (0..bytes).step_by(PIECE) {
                    let (at, len) =
                        ((address + first as u64) as *mut c_void, PIECE.min(bytes - first) as i32);
                    let (rank, mut request) = (rank as i32, MaybeUninit::uninit());
                    // SAFETY: the caller vouches for the memory until `pending` is dropped, and MPI fills the request.
                    pending.0.push(unsafe {
                        let (byte, slot) = (ffi::RSMPI_UINT8_T, request.as_mut_ptr());
                        match sending {
                            true => ffi::MPI_Isend(at, len, byte, rank, 0, work, slot),
                            false => ffi::MPI_Irecv(at, len, byte, rank, 0, work, slot),
                        };
                        request.assume_init()
                    });
                }
            }
        }
        meanwhile()
    }

    fn all_arrive(&self, patience: Option<Duration>) -> Result<bool> {
        self.enter()?;
        let (start, mut request) = (Instant::now(), self.arrivals.immediate_barrier());
        while let Err(open) = request.test() {
            if patience.is_some_and(|patience| start.elapsed() > patience) {
                // It holds no memory, and MPI cannot cancel it.
                std::mem::forget(open);
                return Ok(false);
            }
            request = open;
            thread::sleep(POLL);
        }
        Ok(true)
    }

    fn abort(&self, status: u8) -> ! {
        match self.enter() {
            Ok(work) => work.abort(status.into()),
            Err(_) => std::process::exit(status.into()),
        }
    }
}
