//! Times without one-off costs.

use std::time::Instant;

use cudirect::{Handle, Result};

/// Wall-clock seconds until the device is done, less what the handle spent on one-off costs.
pub fn time<R>(handle: &Handle, work: impl FnOnce() -> Result<R>) -> Result<(R, f64)> {
    handle.synchronize()?;
    let (start, one_off) = (Instant::now(), handle.startup_time());
    let result = work()?;
    handle.synchronize()?;
    Ok((result, start.elapsed().saturating_sub(handle.startup_time() - one_off).as_secs_f64()))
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
        let rehearsal = if handle.stream().is_some() { time(handle, tiny_problem)?.1 } else { 0.0 };
        Ok(Self { handle, rehearsal })
    }

    pub fn seconds(&self) -> f64 {
        self.handle.startup_time().as_secs_f64() + self.rehearsal
    }
}
