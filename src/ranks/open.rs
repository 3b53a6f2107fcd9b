//! Handles from MPI communicators.

use std::sync::Arc;

use mpi::traits::Communicator;

use crate::backend::cuda::device_count;
use crate::backend::transport::{Ranks, Transport, place_on_node};
use crate::error::{Error, Result};
use crate::handle::Handle;

impl Handle {
    /// One device for each rank: the GPUs that a process sees go round the ranks of its node, and without any it
    /// takes the CPU. Every rank of the communicator calls this, and with NCCL the ranks also wait for each other
    /// when the handle is dropped. Do that before MPI ends.
    ///
    /// ```no_run
    /// use cudirect::{Handle, Transport, Vector, mpi};
    ///
    /// let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
    /// let handle = Handle::from_communicator(&universe.world(), Transport::Auto)?;
    /// let sum = handle.together(|| Vector::from_slice(&handle, &[1.0])?.norm1())?;
    /// assert_eq!(sum, handle.ranks() as f64);
    /// # Ok::<(), cudirect::Error>(())
    /// ```
    pub fn from_communicator(communicator: &impl Communicator, transport: Transport) -> Result<Self> {
        check(communicator)?;
        let (place, _) = place_on_node(communicator);
        let own = match device_count() {
            Ok(0) | Err(Error::NoGpu(_)) => Ok(Self::cpu()),
            count => count.and_then(|count| Self::cuda(place % count)),
        };
        join(own, communicator, transport)
    }

    /// The same on this handle's device and stream, which you have chosen.
    pub fn with_communicator(&self, communicator: &impl Communicator, transport: Transport) -> Result<Self> {
        check(communicator)?;
        join(Ok(self.local()), communicator, transport)
    }
}

fn check(communicator: &impl Communicator) -> Result<()> {
    let running = mpi::environment::is_initialized() && !mpi::environment::is_finalized();
    if running && !communicator.test_inter() {
        return Ok(());
    }
    Err(Error::InvalidArgument("a handle needs an intra-communicator of an MPI that is running".into()))
}

fn join(own: Result<Handle>, communicator: &impl Communicator, transport: Transport) -> Result<Handle> {
    if communicator.size() == 1 {
        return own;
    }
    let ranks = Ranks::new(communicator);
    let mut handle = ranks.agree(own)?;
    handle.ranks = Some(Arc::new(ranks.with_link(handle.context().gpu.as_ref(), transport)?));
    Ok(handle)
}
