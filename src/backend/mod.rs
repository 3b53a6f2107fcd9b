//! Where numbers live and how work is launched. Algorithms never see this.

mod buffer;
mod capture;
pub(crate) mod cpu;
pub(crate) mod cuda;
mod extent;
mod host_memory;
mod memory;
mod repeat;
pub(crate) mod threads;
#[cfg_attr(not(feature = "mpi"), allow(dead_code, reason = "only MPI makes several ranks"))]
pub(crate) mod transport;

use std::sync::Arc;

pub(crate) use buffer::{Buffer, Element};
pub(crate) use capture::refuse_in_graph;
pub(crate) use cudirect_analysis::NONE;
pub(crate) use extent::Home;
pub(crate) use memory::{Reservation, require_host_memory};
pub(crate) use repeat::{Iteration, Loop};

use crate::error::Result;

/// One device with its stream, and the account of what was allocated on it.
pub(crate) struct Context {
    pub(crate) gpu: Option<Arc<cuda::Gpu>>,
    pub(crate) ledger: Arc<memory::Ledger>,
}

/// The right to run kernels. Each family of kernels matches on it once.
pub(crate) enum Target<'a> {
    Cpu(#[expect(dead_code, reason = "held for its Drop")] capture::Scope),
    Cuda(cuda::Call<'a>),
}

impl<'a> Target<'a> {
    /// For objects that only a CUDA handle can have made.
    pub(crate) fn expect_cuda(self) -> cuda::Call<'a> {
        match self {
            Self::Cuda(call) => call,
            Self::Cpu(_) => unreachable!("a CUDA object keeps its CUDA handle"),
        }
    }
}

impl Context {
    pub(crate) fn new(gpu: Option<cuda::Gpu>) -> Self {
        threads::start();
        Self { gpu: gpu.map(Arc::new), ledger: Arc::default() }
    }

    #[inline(never)]
    pub(crate) fn enter(&self) -> Result<Target<'_>> {
        Ok(match &self.gpu {
            Some(gpu) => Target::Cuda(gpu.enter()?),
            // While it waits for a kernel, a rayon thread may run unrelated jobs that allocate.
            None => Target::Cpu(capture::Scope::new(false)),
        })
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        refuse_in_graph("waiting for the device")?;
        match self.enter()? {
            Target::Cpu(_) => Ok(()),
            Target::Cuda(call) => call.synchronize(),
        }
    }
}
