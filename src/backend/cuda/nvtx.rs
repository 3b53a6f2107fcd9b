//! Tracing spans as NVTX ranges.

use std::ffi::{CString, c_char, c_int};

use cudirect_loader::{self as loader, Library};
use tracing::Subscriber;
use tracing::span::Id;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use crate::error::Result;

const PUSH: &str = "nvtxRangePushA";
const POP: &str = "nvtxRangePop";

/// A layer for `tracing-subscriber` that shows every span, yours too, in Nsight Systems and Nsight Compute.
///
/// ```
/// use tracing_subscriber::layer::SubscriberExt;
///
/// if let Some(ranges) = cudirect::NvtxRanges::if_profiled()? {
///     tracing::subscriber::set_global_default(tracing_subscriber::registry().with(ranges)).unwrap();
/// }
/// # Ok::<(), cudirect::Error>(())
/// ```
#[derive(Debug)]
pub struct NvtxRanges {
    push: unsafe extern "C" fn(*const c_char) -> c_int,
    pop: unsafe extern "C" fn() -> c_int,
    _library: Library,
}

impl NvtxRanges {
    /// `None`, with nothing loaded, unless a profiler has started the process. It is an error if that is so
    /// and CUDA's `libnvtx3interop` or `libnvToolsExt` is not on the library path.
    pub fn if_profiled() -> Result<Option<Self>> {
        if std::env::var_os("NVTX_INJECTION64_PATH").is_none() {
            return Ok(None);
        }
        let library = loader::load(loader::Name::Nvtx, &[PUSH, POP])?;
        // SAFETY: the types are those of nvToolsExt.h, and the library is kept beside its functions.
        let (push, pop) =
            unsafe { (*library.get(PUSH).expect("checked"), *library.get(POP).expect("checked")) };
        Ok(Some(Self { push, pop, _library: library }))
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for NvtxRanges {
    fn on_enter(&self, id: &Id, context: Context<S>) {
        let name = CString::new(context.metadata(id).map_or("", |span| span.name())).unwrap_or_default();
        // SAFETY: the name ends with a zero, and NVTX copies it.
        unsafe { (self.push)(name.as_ptr()) };
    }

    fn on_exit(&self, _: &Id, _: Context<S>) {
        // SAFETY: it has no preconditions.
        unsafe { (self.pop)() };
    }
}
