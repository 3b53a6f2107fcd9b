//! Compiles kernels with NVRTC, unless this process or the cache on disk has them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::cache::{Cache, short_name};
use super::nvrtc::Nvrtc;
use super::source::{Instance, Key};
use crate::error::{Error, Result};

/// A compute capability: major and minor.
pub(crate) type Architecture = (i32, i32);

/// Machine code for this architecture. A driver older than NVRTC would refuse its PTX.
///
/// Each module has its own lock, so threads wait only for one that they need too.
pub(super) fn cubin(instance: Instance, defines: &str, architecture: Architecture) -> Result<Vec<u8>> {
    type Slot = Arc<Mutex<Option<Vec<u8>>>>;
    static KNOWN: Mutex<BTreeMap<(Key, Architecture), Slot>> = Mutex::new(BTreeMap::new());
    let slot = KNOWN.lock().entry((instance.key(defines), architecture)).or_default().clone();
    let mut known = slot.lock();
    if let Some(code) = &*known {
        return Ok(code.clone());
    }
    let recipe =
        Recipe::new(instance.source.name(), instance.main_file(defines), instance.files(), architecture)?;
    Ok(known.insert(recipe.code()?).clone())
}

/// The same for a text that gets no prelude.
pub(super) fn users_cubin(text: &str, architecture: Architecture) -> Result<Vec<u8>> {
    let name = "your_source.cu";
    let recipe = Recipe::new(name, format!("#include \"{name}\"\n"), vec![(name, text)], architecture)?;
    // The cache would not notice a change in a header.
    let code = if text.contains("include") { recipe.compile() } else { recipe.code() };
    code.map_err(|error| if let Error::Device(log) = error { Error::InvalidArgument(log) } else { error })
}

/// All that the machine code depends on, beside the build of NVRTC.
#[derive(Debug)]
pub(super) struct Recipe<'a> {
    name: &'a str,
    nvrtc: (i32, i32),
    options: Vec<String>,
    main_file: String,
    /// The name and the text of each file that may be included.
    files: Vec<(&'a str, &'a str)>,
}

impl<'a> Recipe<'a> {
    pub(super) fn new(
        name: &'a str,
        main_file: String,
        files: Vec<(&'a str, &'a str)>,
        (major, minor): Architecture,
    ) -> Result<Self> {
        let options = vec![format!("--gpu-architecture=sm_{major}{minor}"), "--std=c++17".to_owned()];
        let mut recipe = Self { name, nvrtc: Nvrtc::load()?.version()?, options, main_file, files };
        if let Some(folder) = std::env::var_os("CUDIRECT_LINE_INFO").filter(|folder| !folder.is_empty()) {
            // Line information has a path only for a file that NVRTC has read from disk.
            let folder = recipe.write_files(folder.as_ref())?;
            recipe
                .options
                .extend(["--generate-line-info".to_owned(), format!("--include-path={}", folder.display())]);
            recipe.files.clear();
        }
        Ok(recipe)
    }

    fn code(&self) -> Result<Vec<u8>> {
        // The library's own tests are there to compile.
        match Cache::of_user().filter(|_| !cfg!(test)).zip(Nvrtc::load()?.stamp()) {
            Some((cache, stamp)) => cache.get_or_make(&format!("{stamp:?} {self:?}"), || self.compile()),
            None => self.compile(),
        }
    }

    pub(super) fn compile(&self) -> Result<Vec<u8>> {
        let Self { name, nvrtc: (major, minor), options, main_file, files } = self;
        let _span = tracing::debug_span!("compile", name).entered();
        let code = Nvrtc::load()?.compile(main_file, files, options);
        code.map_err(|log| Error::Device(format!("NVRTC {major}.{minor} cannot compile {name}: {log}")))
    }

    /// Writes the files where a profiler or the sanitizer finds them, in a folder that is named after their content.
    fn write_files(&self, parent: &Path) -> Result<PathBuf> {
        let hash = short_name(&format!("{self:?}")) as u32;
        let path = parent.join(format!("{}-{hash:08x}", self.name.trim_end_matches(".cu")));
        let write = || {
            std::fs::create_dir_all(&path)?;
            for (name, text) in self.files.iter().chain([&("main.cu", &*self.main_file)]) {
                // Another rank may be compiling from the same folder.
                let draft = tempfile::NamedTempFile::new_in(&path)?;
                std::fs::write(&draft, text)?;
                draft.persist(path.join(name))?;
            }
            std::path::absolute(&path)
        };
        write().map_err(|cause| Error::Io { path, cause })
    }
}

#[cfg(test)]
mod tests {
    use super::users_cubin;

    #[test]
    #[ignore = "needs NVRTC"]
    fn the_kernel_of_the_examples_compiles() {
        let text = include_str!("../../../examples/time_stepping.cu");
        assert!(users_cubin(text, (9, 0)).unwrap().starts_with(b"\x7fELF"));
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn a_compile_error_carries_the_log() {
        let error = users_cubin("\n__global__ void f() { absent(); }", (9, 0)).unwrap_err();
        assert!(error.to_string().contains("your_source.cu(2)"), "{error}");
    }
}
