//! Sets the ranks up, and chooses their transport.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use mpi::traits::Communicator;
use parking_lot::Mutex;

use super::link::Link;
use super::mpi::{Mpi, place_on_node};
use super::{Ranks, Transport, nccl};
use crate::backend::cuda::Gpu;
use crate::error::{Error, Result};

impl Ranks {
    /// With plain MPI, which serves the CPU backend and the setup of any other transport.
    pub(crate) fn new(communicator: &impl Communicator) -> Self {
        Self {
            rank: communicator.rank() as usize,
            count: communicator.size() as usize,
            transport: Transport::Mpi,
            sharing: place_on_node(communicator).1,
            link: None,
            host: Box::new(Mpi::new(communicator)),
            traffic: Mutex::default(),
        }
    }

    /// Links the ranks' GPUs. Either all have one or none has.
    pub(crate) fn with_link(self, gpu: Option<&Arc<Gpu>>, wish: Transport) -> Result<Self> {
        let id = self.agree(gpu.map(|gpu| gpu.id()).transpose())?;
        let ids = self.all_gather([id.unwrap_or(0), id.is_some().into(), wish as u128])?;
        let refuse = |why: String| Err(Error::InvalidArgument(why));
        if let Some(other) = ids.iter().position(|id| id[1..] != ids[0][1..]) {
            return refuse(format!(
                "ranks 0 and {other} differ in their transport, or only one of them has a GPU"
            ));
        }
        let Some(gpu) = gpu else {
            let plain = matches!(wish, Transport::Auto | Transport::Mpi);
            return if plain { Ok(self) } else { refuse(format!("the transport {wish} needs GPUs")) };
        };
        let shared = {
            // NCCL tells hosts apart by this variable too, and then lets their ranks share a GPU.
            let host =
                BuildHasherDefault::<DefaultHasher>::default().hash_one(std::env::var_os("NCCL_HOSTID"));
            let mut all = self.all_gather([id.unwrap_or(0), host.into()])?;
            all.sort_unstable();
            all.windows(2).any(|pair| pair[0] == pair[1])
        };
        let mut link = self.agree(Link::new(gpu, wish == Transport::GpuAwareMpi))?;
        let nccl = match wish {
            Transport::Nccl => Some(self.join_nccl(gpu, shared)?),
            // It may be absent, or refuse the GPUs, as it does the slices of MIG. All ranks learn of a failure.
            Transport::Auto if !shared => self
                .join_nccl(gpu, shared)
                .inspect_err(|error| tracing::warn!(%error, "the ranks use MPI"))
                .ok(),
            _ => None,
        };
        let transport = match wish {
            Transport::Auto if nccl.is_some() => Transport::Nccl,
            Transport::Auto => Transport::Mpi,
            chosen => chosen,
        };
        nccl.into_iter().for_each(|nccl| link.use_nccl(nccl));
        let sharing = ids.iter().filter(|other| Some(other[0]) == id).count();
        Ok(Self { transport, sharing, link: Some(Mutex::new(link)), ..self })
    }

    fn join_nccl(&self, gpu: &Arc<Gpu>, shared: bool) -> Result<nccl::Communicator> {
        let library = self.agree(nccl::load())?;
        let mut id = self.agree(if self.rank == 0 { library.new_id() } else { Ok([0; 128]) })?;
        self.host.broadcast(0, &mut id)?;
        // Inside NCCL, a rank would no longer help MPI to pass the id on.
        self.host.all_arrive(None)?;
        let joined = library.join(gpu, id, self.rank, self.count).map_err(|error| match error {
            Error::Device(why) if shared => {
                Error::Device(format!("{why}; ranks that share a GPU need the transport mpi"))
            }
            other => other,
        });
        // Both joining and leaving wait for all ranks, those that have failed included.
        self.conclude(joined.map(ManuallyDrop::new)).map(ManuallyDrop::into_inner)
    }
}
