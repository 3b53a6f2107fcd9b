//! Sums over the ranks and messages between them, for buffers of either backend.

mod agreement;
mod bounce;
mod communicator;
mod link;
#[cfg(feature = "mpi")]
mod mpi;
mod nccl;
#[cfg(feature = "mpi")]
mod open;

use std::fmt;

use bytemuck::Pod;
use parking_lot::Mutex;

#[cfg(feature = "mpi")]
pub(crate) use self::mpi::place_on_node;
pub(crate) use communicator::{HostCommunicator, Reduction};

use self::communicator::{Meanwhile, Message};
use self::link::Link;
use super::{Buffer, Context, Element, Target};
use crate::error::Result;

/// How the GPUs of several ranks exchange halos and sums. The CPU backend always uses plain MPI.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Transport {
    /// NCCL if every rank has a GPU of its own and NCCL starts on all, and else `Mpi`.
    #[default]
    Auto,
    /// NCCL, in order with the stream.
    Nccl,
    /// MPI, staged through the host's memory.
    Mpi,
    /// MPI with halos in device memory. An MPI that is not built for that crashes.
    GpuAwareMpi,
}

/// `auto`, `nccl`, `mpi` or `gpu-aware-mpi`.
impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::Nccl => "nccl",
            Self::Mpi => "mpi",
            Self::GpuAwareMpi => "gpu-aware-mpi",
        })
    }
}

/// What one rank has sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub struct Traffic {
    /// Messages of halo exchanges.
    pub messages: u64,
    /// The bytes in those.
    pub message_bytes: u64,
    /// Sums and maxima over all ranks, those that gather a coarse level included.
    pub reductions: u64,
    /// The bytes that it gave to those.
    pub reduction_bytes: u64,
}

/// The next `len` entries of a buffer go to this rank, or come from it.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub(crate) rank: usize,
    pub(crate) len: usize,
}

/// The ranks of a handle, of which there are at least two.
pub(crate) struct Ranks {
    pub(crate) rank: usize,
    pub(crate) count: usize,
    pub(crate) transport: Transport,
    /// How many of them use the memory of this one's device.
    pub(crate) sharing: usize,
    /// On a GPU. Locked after the stream.
    link: Option<Mutex<Link>>,
    pub(crate) host: Box<dyn HostCommunicator>,
    traffic: Mutex<Traffic>,
}

impl Ranks {
    pub(crate) fn traffic(&self) -> Traffic {
        *self.traffic.lock()
    }

    /// Reduces numbers in the host's memory over all ranks.
    pub(crate) fn reduce(&self, values: &mut [f64], reduction: Reduction) -> Result<()> {
        let _span = self.count_reduction(values.len());
        self.host.reduce(values, reduction)
    }

    /// Sums a buffer in place. Only NCCL does so without waiting for the device.
    pub(crate) fn sum(&self, context: &Context, values: &mut Buffer<f64>) -> Result<()> {
        let _span = self.count_reduction(values.len());
        match context.enter()? {
            Target::Cpu(_) => self.host.reduce(values.host_mut(), Reduction::Sum),
            Target::Cuda(call) => self.link().lock().sum(&call, &*self.host, values),
        }
    }

    /// Sends and receives, and runs `meanwhile` while the messages travel. It must not communicate.
    pub(crate) fn exchange<T: Element + Pod>(
        &self,
        context: &Context,
        (outbox, sends): (&Buffer<T>, &[Part]),
        (inbox, receives): (&mut Buffer<T>, &[Part]),
        meanwhile: Meanwhile,
    ) -> Result<()> {
        let total = |parts: &[Part]| parts.iter().map(|part| part.len).sum::<usize>();
        assert!(total(sends) == outbox.len() && total(receives) == inbox.len());
        let bytes = outbox.len() * size_of::<T>();
        let _span = tracing::trace_span!("halo exchange", bytes).entered();
        let mut traffic = self.traffic.lock();
        traffic.messages += sends.len() as u64;
        traffic.message_bytes += bytes as u64;
        drop(traffic);

        let laid = |address: u64, parts: &[Part]| Message::laid_out(address, parts, size_of::<T>());
        match context.enter()? {
            Target::Cpu(_) => {
                let (from, to) = (outbox.host().as_ptr() as u64, inbox.host_mut().as_mut_ptr() as u64);
                // SAFETY: the parts fill their buffers, which are borrowed until the transfer is over.
                unsafe { self.host.transfer(&laid(from, sends), &laid(to, receives), meanwhile) }
            }
            Target::Cuda(call) => {
                let (from, to) = (call.read(outbox), call.write(inbox));
                let (sends, receives) = (laid(from.address, sends), laid(to.address, receives));
                // SAFETY: as above, and whatever uses or frees the buffers later does so on the stream.
                unsafe { self.link().lock().exchange(&call, &*self.host, &sends, &receives, meanwhile) }
            }
        }
    }

    /// Sends each rank its list, and returns what each has sent. Both are on the host.
    pub(crate) fn all_to_all<E: Pod>(&self, lists: &[&[E]]) -> Result<Vec<Vec<E>>> {
        let lens: Vec<u64> = lists.iter().map(|list| list.len() as u64).collect();
        let mut got: Vec<Vec<E>> =
            self.host.swap_lengths(&lens)?.into_iter().map(|len| vec![E::zeroed(); len as usize]).collect();
        let message = |rank, address: *const E, len| Message {
            rank,
            address: address as u64,
            bytes: len * size_of::<E>(),
        };
        let sends: Vec<_> =
            (0..).zip(lists).map(|(rank, list)| message(rank, list.as_ptr(), list.len())).collect();
        let receives: Vec<_> =
            (0..).zip(&mut got).map(|(rank, list)| message(rank, list.as_mut_ptr(), list.len())).collect();
        // SAFETY: each message is one whole list, and any bytes are a valid `E`.
        unsafe { self.host.transfer(&sends, &receives, Box::new(|| Ok(()))) }?;
        Ok(got)
    }

    fn link(&self) -> &Mutex<Link> {
        self.link.as_ref().expect("ranks on GPUs have one")
    }

    fn count_reduction(&self, len: usize) -> tracing::span::EnteredSpan {
        let mut traffic = self.traffic.lock();
        traffic.reductions += 1;
        traffic.reduction_bytes += 8 * len as u64;
        tracing::trace_span!("reduction over ranks").entered()
    }
}
