//! This process among those that a launcher has started. The first speaks for all.

#[cfg_attr(not(feature = "mpi"), path = "without_mpi.rs")]
mod world;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::OnceLock;

use clap::{ArgMatches, Id, ValueEnum};
use cudirect::{Error, Handle, Result, Transport};

use crate::device::Device;
use crate::output::note;

/// Where launchers put the number of processes. mpirun comes first, since it may itself run under Slurm.
const COUNTS: [&str; 5] =
    ["OMPI_COMM_WORLD_SIZE", "JSM_NAMESPACE_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"];
/// What launchers set that do not tell the number.
const MARKS: [&str; 3] = ["PMIX_RANK", "PMI_RANK", "PALS_RANKID"];

/// The CPUs of all ranks, once MPI runs.
static WORLD: OnceLock<Handle> = OnceLock::new();

/// See `note_options`.
static OPTIONS: OnceLock<f64> = OnceLock::new();

/// The `--transport` option.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Way {
    Auto,
    Nccl,
    Mpi,
    GpuAwareMpi,
    None,
}

/// Starts MPI if a launcher may have started other processes. It runs until the result is dropped.
pub fn start(way: Way) -> Result<Option<world::Running>> {
    let count = COUNTS.iter().find_map(|name| std::env::var(name).ok()?.parse::<usize>().ok());
    // A count of 1 may be that of the shell that the launcher ran in.
    let count = count.filter(|&count| count > 1);
    let launched = count.is_some() || MARKS.iter().any(|name| std::env::var_os(name).is_some());
    if launched && way != Way::None { world::start(count) } else { Ok(None) }
}

/// The hosts of all ranks.
pub fn hosts() -> Handle {
    WORLD.get().cloned().unwrap_or_else(Handle::cpu)
}

pub fn ranks() -> usize {
    WORLD.get().map_or(1, Handle::ranks)
}

pub fn is_first() -> bool {
    WORLD.get().is_none_or(|world| world.rank() == 0)
}

/// See [`Handle::together`].
pub fn together<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    match WORLD.get() {
        Some(world) => world.together(work),
        None => work(),
    }
}

/// Work on files, which the first rank does while the others wait for the outcome. They have all come this
/// far before it starts, so no failure of theirs can cut it short.
pub fn on_first(work: impl FnOnce() -> Result<()>) -> Result<()> {
    check_options()?;
    together(|| if is_first() { work() } else { Ok(()) })
}

/// A handle over all ranks.
pub fn open(device: Device, way: Way) -> Result<Handle> {
    check_options()?;
    let transport = match way {
        Way::Auto | Way::None => Transport::Auto,
        Way::Nccl => Transport::Nccl,
        Way::Mpi => Transport::Mpi,
        Way::GpuAwareMpi => Transport::GpuAwareMpi,
    };
    let handle = if ranks() == 1 { device.open() } else { world::open(device, transport) }?;
    if let Some(why) = Handle::driver_warning() {
        note(format_args!("running on the CPU: {why}"));
    }
    Ok(handle)
}

/// Keeps a hash of the options, apart from the device, which each rank may have its own of.
pub fn note_options(mut options: &ArgMatches) {
    let mut hasher = DefaultHasher::new();
    loop {
        let names = options.ids().map(Id::as_str).filter(|&name| name != "device");
        let given = names.map(|name| (name, options.get_raw(name).map(Vec::from_iter)));
        // Groups of options list the names of their members, in the order given.
        BTreeMap::from_iter(given.filter(|(name, _)| !name.starts_with(char::is_uppercase)))
            .hash(&mut hasher);
        let Some((command, inner)) = options.subcommand() else { break };
        command.hash(&mut hasher);
        options = inner;
    }
    // These bits are exact in f64.
    OPTIONS.get_or_init(|| (hasher.finish() >> 12) as f64);
}

/// Fails unless all ranks were given the same options, since they would wait for each other.
fn check_options() -> Result<()> {
    let Some((world, &own)) = WORLD.get().zip(OPTIONS.get()) else { return Ok(()) };
    match world.max_over_ranks(own)? == -world.max_over_ranks(-own)? {
        true => Ok(()),
        false => Err(Error::InvalidArgument(
            "the command and its options must be the same on all ranks, apart from --device".into(),
        )),
    }
}

pub fn require_one_rank(what: &'static str) -> Result<()> {
    if ranks() == 1 { Ok(()) } else { Err(Error::NotDistributed { what, ranks: ranks() }) }
}

/// Fails unless there are as many ranks as `what` needs GPUs, and then says how to launch `command`.
pub fn require_ranks(needed: usize, what: &str, command: &str) -> Result<()> {
    if ranks() == needed {
        return Ok(());
    }
    Err(Error::InvalidArgument(format!(
        "{what} takes one process for each GPU, {needed} in all, but this run has {}; {}start it as `mpirun -n {needed} \
         cudirect {command} ...`, or likewise under srun or jsrun",
        ranks(),
        world::MISSING
    )))
}

/// Fails unless `needed` more bytes fit, on every rank.
pub fn require_memory(handle: &Handle, what: &'static str, needed: u128) -> Result<()> {
    let available = handle.memory_available()? as u128;
    together(
        || {
            if needed <= available { Ok(()) } else { Err(Error::OutOfMemory { what, needed, available }) }
        },
    )
}
