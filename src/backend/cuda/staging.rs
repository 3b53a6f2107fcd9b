//! Large copies between the device and ordinary host memory.
//!
//! The driver moves such memory through a pinned buffer with one thread, far below the speed of the
//! bus. Here several threads do so, each with a pinned slot of its own.

use std::ffi::c_void;
use std::slice;

use cudarc::driver::{DriverError, result};

use super::Call;
use crate::error::{Error, Result};

const THREADS: usize = 8;
const SLOT_BYTES: usize = 4 << 20;

/// Whether a copy keeps all threads busy.
pub(super) fn pays<T>(values: &[T]) -> bool {
    size_of_val(values) >= THREADS * SLOT_BYTES / 2
}

/// The address of the pinned slots.
pub(super) struct Slots(usize);

impl Drop for Slots {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and every copy has waited for its end.
        let _ = unsafe { result::free_host(self.0 as *mut c_void) };
    }
}

impl Call<'_> {
    /// Copies after the work on the stream, and waits.
    ///
    /// # Safety
    /// `to` has room for `from`.
    pub(super) unsafe fn upload_staged(&self, to: u64, from: &[u8]) -> Result<()> {
        let (stream, start) = (&self.gpu.stream, to);
        self.share_out(from.chunks(SLOT_BYTES), |slot, offset, piece| {
            slot[..piece.len()].copy_from_slice(piece);
            // SAFETY: the piece lies within `to`, and the slot is not touched until the copy has ended.
            unsafe { result::memcpy_htod_async(start + offset, &slot[..piece.len()], stream.cu_stream()) }?;
            stream.synchronize()
        })
    }

    /// Copies after the work on the stream, and waits.
    ///
    /// # Safety
    /// `from` has as many bytes as `to`.
    pub(super) unsafe fn download_staged(&self, to: &mut [u8], from: u64) -> Result<()> {
        let (stream, start) = (&self.gpu.stream, from);
        self.share_out(to.chunks_mut(SLOT_BYTES), |slot, offset, piece| {
            // SAFETY: the piece lies within `from`, and the slot is not touched until the copy has ended.
            unsafe {
                result::memcpy_dtoh_async(&mut slot[..piece.len()], start + offset, stream.cu_stream())
            }?;
            stream.synchronize()?;
            piece.copy_from_slice(&slot[..piece.len()]);
            Ok(())
        })
    }

    /// Calls `copy` with a slot, a piece's offset in bytes and the piece. Not on rayon's threads, which
    /// could be waiting for the stream that this one holds.
    fn share_out<Piece: Send>(
        &self,
        pieces: impl Iterator<Item = Piece> + Send,
        copy: impl Fn(&mut [u8], u64, Piece) -> Result<(), DriverError> + Sync,
    ) -> Result<()> {
        let context = self.gpu.stream.context();
        // SAFETY: the slots were cleared when they were allocated. This call has the stream's lock, and with it the
        // slots.
        let slots = unsafe { slice::from_raw_parts_mut(self.slots()?.0 as *mut u8, THREADS * SLOT_BYTES) };
        let pieces = parking_lot::Mutex::new(pieces.enumerate());
        let work = |slot: &mut [u8]| -> Result<()> {
            context.bind_to_thread()?;
            let mut left = std::iter::from_fn(|| pieces.lock().next());
            Ok(left.try_for_each(|(index, piece)| copy(slot, (index * SLOT_BYTES) as u64, piece))?)
        };
        std::thread::scope(|scope| {
            let spawn = |slot| std::thread::Builder::new().spawn_scoped(scope, || work(slot));
            let threads: Vec<_> = slots.chunks_mut(SLOT_BYTES).map(spawn).collect();
            threads.into_iter().try_for_each(|thread| {
                let thread =
                    thread.map_err(|cause| Error::Device(format!("no thread for a copy: {cause}")))?;
                thread.join().expect("copying does not panic")
            })
        })
    }

    fn slots(&self) -> Result<&Slots> {
        if let Some(slots) = self.state.slots.get() {
            return Ok(slots);
        }
        // SAFETY: the context is current, and the new memory has the size that is cleared.
        let slots = self.once(|| unsafe {
            let start = result::malloc_host(THREADS * SLOT_BYTES, 0)?;
            start.cast::<u8>().write_bytes(0, THREADS * SLOT_BYTES);
            Ok(Slots(start as usize))
        })?;
        Ok(self.state.slots.get_or_init(|| slots))
    }
}
