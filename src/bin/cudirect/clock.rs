//! Times without one-off costs.

use std::time::{Duration, Instant};

use cudirect::{Handle, Result};
use serde_json::Value;

/// Wall-clock seconds until the slowest rank's device is done, less what its handle spent on one-off costs.
pub fn time<R>(handle: &Handle, work: impl FnOnce() -> Result<R>) -> Result<(R, f64)> {
    let start = start(handle)?;
    Ok((work()?, seconds_since(handle, start)?))
}

/// The time and the one-off costs so far, once all ranks are ready.
fn start(handle: &Handle) -> Result<(Instant, Duration)> {
    handle.synchronize()?;
    handle.sum_over_ranks(0.0)?;
    Ok((Instant::now(), handle.startup_time()))
}

fn seconds_since(handle: &Handle, (start, one_off): (Instant, Duration)) -> Result<f64> {
    handle.synchronize()?;
    let (wall, one_off) = (start.elapsed().as_secs_f64(), (handle.startup_time() - one_off).as_secs_f64());
    Ok((handle.max_over_ranks(wall)? - handle.max_over_ranks(one_off)?).max(0.0))
}

/// The same, with fields for the most that one of several ranks has sent meanwhile.
pub fn time_and_count<R>(handle: &Handle, work: impl FnOnce() -> Result<R>) -> Result<(R, f64, Value)> {
    let ((before, result, after), seconds) =
        time(handle, || Ok((handle.traffic(), work()?, handle.traffic())))?;
    let counts = [
        ("halo_messages", after.messages - before.messages),
        ("halo_bytes", after.message_bytes - before.message_bytes),
        ("reductions", after.reductions - before.reductions),
        ("reduction_bytes", after.reduction_bytes - before.reduction_bytes),
    ];
    let most = |(key, count): (&'static str, u64)| Ok((key, handle.max_over_ranks(count as f64)? as u64));
    Ok((result, seconds, counts.into_iter().filter(|_| handle.ranks() > 1).map(most).collect::<Result<_>>()?))
}

/// The one-off costs of a command.
pub struct Startup<'a> {
    handle: &'a Handle,
    rehearsal: f64,
}

impl<'a> Startup<'a> {
    /// NVIDIA's libraries load kernels inside their first call, where the handle cannot see the
    /// time. A tiny problem brings that cost forward.
    pub fn rehearse<R>(handle: &'a Handle, tiny_problem: impl FnOnce() -> Result<R>) -> Result<Self> {
        let rehearsal = if handle.is_gpu() { time(handle, tiny_problem)?.1 } else { 0.0 };
        Ok(Self { handle, rehearsal })
    }

    pub fn seconds(&self) -> f64 {
        self.handle.startup_time().as_secs_f64() + self.rehearsal
    }
}
