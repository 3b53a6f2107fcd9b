//! Runs an iteration until its flag on the device says stop.

use super::capture::Scope;
use super::cuda::Graph;
use super::{Buffer, Context, Target};
use crate::error::{Error, Result};

pub(crate) trait Iteration {
    /// Enqueues one step: always the same work on the same buffers.
    fn step(&mut self) -> Result<()>;

    /// One number, which a step leaves non-zero to ask for another.
    fn running(&self) -> &Buffer<f64>;
}

pub(crate) enum Loop {
    /// Steps are launched one by one, and the host reads the flag.
    Eager,
    /// The same under a graph's rules, so that a breach shows on the CPU and with graphs off.
    Strict,
    /// The device loops by itself.
    Graph(Graph),
}

impl Loop {
    /// Sets the loop up. This may run a step, whose results mean nothing.
    pub(crate) fn new(context: &Context, iteration: &mut dyn Iteration, capturable: bool) -> Result<Self> {
        if !capturable || context.gpu.as_ref().is_some_and(|gpu| !gpu.can_capture()) {
            return Ok(Self::Eager);
        }
        // Kernels, library handles and workspaces come on first use, which a graph cannot hold.
        iteration.step()?;
        match context.enter()? {
            Target::Cuda(call) if graphs_are_on() => match Graph::record(&call, iteration) {
                // A full device breaks a recording, and so does a thread that waits for the whole device.
                // A failure of the step itself comes again when it runs.
                Err(error @ (Error::Device(_) | Error::AllocationFailed(_))) => {
                    tracing::warn!(%error, "the iteration runs without a graph");
                    Ok(Self::Eager)
                }
                other => other.map(Self::Graph),
            },
            _ => Ok(Self::Strict),
        }
    }

    /// Runs at least one step.
    pub(crate) fn run(&mut self, iteration: &mut dyn Iteration) -> Result<()> {
        if let Self::Graph(graph) = self {
            return graph.launch();
        }
        let mut running = [1.0];
        while running[0] != 0.0 {
            let scope = Scope::new(matches!(self, Self::Strict));
            iteration.step()?;
            drop(scope);
            iteration.running().download(&mut running)?;
        }
        Ok(())
    }

    pub(crate) fn is_graph(&self) -> bool {
        matches!(self, Self::Graph(_))
    }
}

/// On a shared GPU, compute-sanitizer faults in graphs that loop, so debugging needs a way round them.
fn graphs_are_on() -> bool {
    std::env::var_os("CUDIRECT_GRAPHS").is_none_or(|value| value != "0")
}
