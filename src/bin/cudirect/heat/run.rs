//! Takes the room to the device and back, and times each part.

use cudirect::{Handle, Report, Result, Vector};

use super::room::Room;
use crate::clock::{Startup, time};
use crate::device::require_memory;

/// Times are in seconds.
pub struct Outcome {
    pub u: Vec<f64>,
    pub sweeps: usize,
    /// Of the solve for the steady state.
    pub report: Option<Report>,
    /// Allocation, upload, download and release on a GPU.
    pub transfer: f64,
    pub kernel: f64,
    pub startup: f64,
}

/// So many sweeps from an interior at `start`, with the source `stored` or computed.
pub fn sweeps(handle: &Handle, room: Room, start: f64, sweeps: usize, stored: bool) -> Result<Outcome> {
    let sources = usize::from(stored);
    require_arrays(handle, room, 1 + sources, 2 + sources)?;
    let (mut u, source) = (room.start(start), stored.then(|| room.source()));
    let ((mut jacobi, mut field), up) =
        time(handle, || Ok((room.sweeps(handle, source.as_deref())?, Vector::from_slice(handle, &u)?)))?;
    let ((), kernel) = time(handle, || jacobi.run(&mut field, sweeps))?;
    let ((), down) = time(handle, || {
        drop(jacobi);
        download(field, &mut u)
    })?;
    let startup = handle.startup_time().as_secs_f64();
    Ok(Outcome { u, sweeps, report: None, transfer: on_gpu(handle, up + down), kernel, startup })
}

pub fn steady(handle: &Handle, room: Room) -> Result<Outcome> {
    require_arrays(handle, room, 2, 8)?;
    let upload =
        |source: &[f64]| Ok((Vector::zeros(handle, source.len())?, Vector::from_slice(handle, source)?));
    let startup = Startup::rehearse(handle, || {
        let (mut x, mut b) = upload(&Room(14).inner_source())?;
        Room(14).solve(&mut x, &mut b)
    })?;
    let mut unknowns = room.inner_source();
    let ((mut x, mut b), up) = time(handle, || upload(&unknowns))?;
    let (report, kernel) = time(handle, || room.solve(&mut x, &mut b))?;
    let ((), down) = time(handle, || {
        drop(b);
        download(x, &mut unknowns)
    })?;
    let mut u = room.start(0.0);
    room.embed(&mut u, &unknowns);
    Ok(Outcome {
        u,
        sweeps: 0,
        report: Some(report),
        transfer: on_gpu(handle, up + down),
        kernel,
        startup: startup.seconds(),
    })
}

/// Also releases the field.
fn download(field: Vector, to: &mut [f64]) -> Result<()> {
    field.copy_to_slice(to)
}

fn on_gpu(handle: &Handle, seconds: f64) -> f64 {
    if handle.stream().is_some() { seconds } else { 0.0 }
}

/// Fails unless so many fields fit.
pub fn require_arrays(handle: &Handle, room: Room, on_host: usize, on_device: usize) -> Result<()> {
    let bytes = |arrays: usize| (arrays * room.points() * size_of::<f64>()) as u128;
    require_memory(handle, "the room", bytes(on_device))?;
    let shared = if handle.stream().is_some() { 0 } else { on_device };
    require_memory(&Handle::cpu(), "the room on the host", bytes(on_host + shared))
}
