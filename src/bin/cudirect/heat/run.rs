//! Takes the room to the device and back, and times each part.

use cudirect::{Handle, Report, Result, Vector};
use serde_json::Value;

use super::room::Room;
use crate::clock::{Startup, time, time_and_count};
use crate::job;
use crate::job::require_memory;

/// Times are in seconds.
pub struct Outcome {
    /// The whole field on the first rank, if it was asked for.
    pub u: Vec<f64>,
    pub sweeps: usize,
    /// The report of the solve for the steady state.
    pub report: Option<Report>,
    /// Allocation, upload, download and release on a GPU.
    pub transfer: f64,
    pub kernel: f64,
    pub startup: f64,
    pub traffic: Value,
}

/// So many sweeps from an interior at `start`, with the source `stored` or computed.
pub fn sweeps(
    handle: &Handle,
    room: Room,
    start: f64,
    sweeps: usize,
    stored: bool,
    whole: bool,
) -> Result<Outcome> {
    let (sources, planes) = (usize::from(stored), room.planes(handle)?);
    require_arrays(handle, room, 1 + sources, 2 + sources)?;
    let (mut u, source) = (room.start(planes.clone(), start), stored.then(|| room.source(planes)));
    let ((mut jacobi, mut field), up) =
        time(handle, || Ok((room.sweeps(handle, source.as_deref())?, Vector::from_slice(handle, &u)?)))?;
    let ((), kernel, traffic) = time_and_count(handle, || jacobi.run(&mut field, sweeps))?;
    let ((), down) = time(handle, || {
        drop(jacobi);
        download(field, &mut u, whole)
    })?;
    let startup = handle.startup_time().as_secs_f64();
    Ok(Outcome { u, sweeps, report: None, transfer: on_gpu(handle, up + down), kernel, startup, traffic })
}

pub fn steady(handle: &Handle, room: Room, whole: bool) -> Result<Outcome> {
    require_arrays(handle, room, 2, 8)?;
    let upload =
        |source: &[f64]| Ok((Vector::zeros(handle, source.len())?, Vector::from_slice(handle, source)?));
    let startup = Startup::rehearse(handle, || {
        let (mut x, mut b) = upload(&Room(14).inner_source(handle)?)?;
        Room(14).solve(&mut x, &mut b)
    })?;
    let mut unknowns = room.inner_source(handle)?;
    let ((mut x, mut b), up) = time(handle, || upload(&unknowns))?;
    let (report, kernel, traffic) = time_and_count(handle, || room.solve(&mut x, &mut b))?;
    let ((), down) = time(handle, || {
        drop(b);
        download(x, &mut unknowns, whole)
    })?;
    let mut u = Vec::new();
    if whole && handle.rank() == 0 {
        u = room.start(0..room.0, 0.0);
        room.embed(&mut u, &unknowns);
    }
    let (transfer, startup) = (on_gpu(handle, up + down), startup.seconds());
    Ok(Outcome { u, sweeps: 0, report: Some(report), transfer, kernel, startup, traffic })
}

/// Also releases the field. For the `whole` of it, the first rank gets the planes of all.
fn download(field: Vector, to: &mut Vec<f64>, whole: bool) -> Result<()> {
    if !whole || field.handle().ranks() == 1 {
        return field.copy_to_slice(to);
    }
    *to = field.gather()?.unwrap_or_default();
    Ok(())
}

fn on_gpu(handle: &Handle, seconds: f64) -> f64 {
    if handle.is_gpu() { seconds } else { 0.0 }
}

/// Fails unless so many fields fit on each rank.
pub fn require_arrays(handle: &Handle, room: Room, on_host: usize, on_device: usize) -> Result<()> {
    let points = room.0 * room.0 * room.planes(handle)?.len();
    let bytes = |arrays: usize| (arrays * points * size_of::<f64>()) as u128;
    require_memory(handle, "the room", bytes(on_device))?;
    let shared = if handle.is_gpu() { 0 } else { on_device };
    require_memory(&job::hosts(), "the room on the host", bytes(on_host + shared))
}
