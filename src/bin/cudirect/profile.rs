//! Calls, device time and bandwidth of the library's tracing spans.

use std::sync::Arc;
use std::time::Instant;

use cudirect::cudarc::driver::CudaEvent;
use cudirect::cudarc::driver::sys::CUDA_VERSION;
use cudirect::cudarc::driver::sys::CUevent_flags::CU_EVENT_DEFAULT;
use cudirect::{Error, Handle, NvtxRanges, Result};
use cudirect_loader as loader;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tracing::Subscriber;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::output;

/// Spans whose events may be in flight. Reading them waits for the device.
const MOST_PENDING: usize = 4096;

/// Shows the spans to a profiler, if one has started the process.
pub fn name_ranges() {
    match NvtxRanges::if_profiled() {
        Ok(None) => {}
        Ok(Some(ranges)) => {
            let subscriber = tracing_subscriber::registry().with(ranges);
            tracing::subscriber::set_global_default(subscriber).expect("nothing else sets one");
        }
        Err(error) => output::remark(format_args!("the profile will have no NVTX ranges: {error}")),
    }
}

/// Runs `work`, and gives a row for each span in each enclosing one. No graph may be recorded meanwhile.
pub fn record<R>(handle: &Handle, work: impl FnOnce() -> Result<R>) -> Result<(R, Vec<Value>)> {
    if handle.is_gpu() {
        // A build for CUDA 13 times events by a call that drivers before 12.8 lack.
        let elapsed = if CUDA_VERSION >= 13_000 { "cuEventElapsedTime_v2" } else { "cuEventElapsedTime" };
        loader::load(loader::Name::Driver, &[elapsed]).map_err(|_| {
            Error::Library("timing the phases needs a driver for CUDA 12.8 or later".to_owned())
        })?;
    }
    let log = Arc::new(Mutex::new(Log::default()));
    let subscriber = tracing_subscriber::registry()
        .with(Recorder { handle: handle.clone(), log: log.clone() })
        .with(NvtxRanges::if_profiled().unwrap_or_default());
    let result = tracing::subscriber::with_default(subscriber, work)?;
    let mut log = log.lock();
    log.settle();
    log.failure.take().map_or(Ok(()), Err)?;
    let mut rows = Vec::new();
    log.list(None, 0, &mut rows);
    Ok((result, rows))
}

#[derive(Default)]
struct Log {
    phases: Vec<Phase>,
    /// A phase, and the start and the end of one call.
    pending: Vec<(usize, Result<[Stamp; 2]>)>,
    failure: Option<Error>,
}

#[derive(Default)]
struct Phase {
    name: &'static str,
    parent: Option<usize>,
    calls: usize,
    bytes: u64,
    seconds: f64,
}

/// A moment on the host's clock and, with a GPU, in its stream.
struct Stamp(Instant, Option<CudaEvent>);

/// What an open span carries.
struct Open {
    phase: usize,
    start: Result<Stamp>,
}

struct Recorder {
    handle: Handle,
    log: Arc<Mutex<Log>>,
}

impl Recorder {
    fn now(&self) -> Result<Stamp> {
        // SAFETY: events touch no memory.
        let event = unsafe { self.handle.stream() }
            .map(|stream| stream.record_event(Some(CU_EVENT_DEFAULT)))
            .transpose()?;
        Ok(Stamp(Instant::now(), event))
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Recorder {
    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        let Some(span) = context.span(id) else { return };
        let parent =
            span.parent().and_then(|parent| parent.extensions().get::<Open>().map(|open| open.phase));
        let (phases, name) = (&mut self.log.lock().phases, span.name());
        let phase = phases
            .iter()
            .position(|phase| (phase.name, phase.parent) == (name, parent))
            .unwrap_or_else(|| {
                phases.push(Phase { name, parent, ..Phase::default() });
                phases.len() - 1
            });
        phases[phase].calls += 1;
        attributes.record(&mut phases[phase]);
        span.extensions_mut().insert(Open { phase, start: self.now() });
    }

    fn on_close(&self, id: Id, context: Context<S>) {
        let Some(Open { phase, start }) = context.span(&id).and_then(|span| span.extensions_mut().remove())
        else {
            return;
        };
        let mut log = self.log.lock();
        log.pending.push((phase, start.and_then(|start| Ok([start, self.now()?]))));
        if log.pending.len() >= MOST_PENDING {
            log.settle();
        }
    }
}

impl Visit for Phase {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.bytes += if field.name() == "bytes" { value } else { 0 };
    }

    fn record_debug(&mut self, _: &Field, _: &dyn std::fmt::Debug) {}
}

impl Log {
    fn settle(&mut self) {
        for (phase, stamps) in self.pending.drain(..) {
            let seconds = stamps.and_then(|stamps| match stamps {
                [Stamp(_, Some(start)), Stamp(_, Some(end))] => Ok(f64::from(start.elapsed_ms(&end)?) / 1e3),
                [Stamp(start, _), Stamp(end, _)] => Ok((end - start).as_secs_f64()),
            });
            match seconds {
                Ok(seconds) => self.phases[phase].seconds += seconds,
                Err(error) => self.failure = Some(error),
            }
        }
    }

    fn list(&self, parent: Option<usize>, depth: usize, rows: &mut Vec<Value>) {
        for (index, phase) in self.phases.iter().enumerate().filter(|(_, phase)| phase.parent == parent) {
            rows.push(json!({
                "phase": format!("{}{}", "  ".repeat(depth), phase.name),
                "calls": phase.calls,
                "seconds": phase.seconds,
                "gigabytes_per_second": (phase.bytes > 0).then(|| phase.bytes as f64 / phase.seconds / 1e9),
            }));
            self.list(Some(index), depth + 1, rows);
        }
    }
}
