//! Compiles kernels with NVRTC, unless this process or the cache on disk has them.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::cache::{Cache, short_name};
use super::launch::{BLOCK, MOST_BLOCKS};
use super::nvrtc::Nvrtc;
use crate::error::{Error, Result};

const PRELUDE: &str = include_str!("prelude.cuh");

/// A file of kernels, written for the type `real`.
pub(crate) struct Source {
    /// Unique in the crate.
    pub(crate) name: &'static str,
    pub(crate) text: &'static str,
}

/// A source's name, the C type that `real` stands for, and the definitions put before it.
pub(super) type Key = (&'static str, &'static str, String);

/// Machine code for this architecture. A driver older than NVRTC would refuse its PTX.
pub(crate) fn cubin(
    source: &Source,
    real: &'static str,
    defines: &str,
    architecture: (i32, i32),
) -> Result<Vec<u8>> {
    type Known = BTreeMap<(Key, (i32, i32)), Vec<u8>>;
    static KNOWN: Mutex<Known> = Mutex::new(BTreeMap::new());
    let key = ((source.name, real, defines.to_owned()), architecture);
    let mut known = KNOWN.lock();
    if let Some(code) = known.get(&key) {
        return Ok(code.clone());
    }
    let head = format!(
        "#define BLOCK {BLOCK}\n#define MOST_BLOCKS {MOST_BLOCKS}\ntypedef {real} real;\n{defines}{PRELUDE}\n"
    );
    let code = Recipe::new(source.name, head, source.text, architecture)?.code()?;
    known.insert(key, code.clone());
    Ok(code)
}

/// The same for a text that gets no prelude.
pub(super) fn users_cubin(text: &str, architecture: (i32, i32)) -> Result<Vec<u8>> {
    let recipe = Recipe::new("your_source.cu", String::new(), text, architecture)?;
    // The cache would not notice a change in a header.
    let code = if text.contains("include") { recipe.compile() } else { recipe.code() };
    code.map_err(|error| if let Error::Device(log) = error { Error::InvalidArgument(log) } else { error })
}

/// All that the machine code depends on, beside the build of NVRTC.
#[derive(Debug)]
struct Recipe<'a> {
    name: &'a str,
    nvrtc: (i32, i32),
    options: Vec<String>,
    text: String,
    /// The file that line information points to.
    file: Option<CString>,
}

impl<'a> Recipe<'a> {
    fn new(name: &'a str, head: String, text: &str, (major, minor): (i32, i32)) -> Result<Self> {
        let mut options = vec![format!("--gpu-architecture=sm_{major}{minor}"), "--std=c++17".to_owned()];
        let (text, file) = match std::env::var_os("CUDIRECT_LINE_INFO").filter(|folder| !folder.is_empty()) {
            Some(folder) => {
                options.push("--generate-line-info".to_owned());
                let text = head + text;
                let path = keep_source(folder.as_ref(), name, &text)?;
                (text, CString::new(path.into_os_string().into_encoded_bytes()).ok())
            }
            None => (format!("{head}#line 1 \"{name}\"\n{text}"), None),
        };
        Ok(Self { name, nvrtc: Nvrtc::load()?.version()?, options, text, file })
    }

    fn code(&self) -> Result<Vec<u8>> {
        // The library's own tests are there to compile.
        match Cache::of_user().filter(|_| !cfg!(test)).zip(Nvrtc::load()?.stamp()) {
            Some((cache, stamp)) => cache.get_or_make(&format!("{stamp:?} {self:?}"), || self.compile()),
            None => self.compile(),
        }
    }

    fn compile(&self) -> Result<Vec<u8>> {
        let Self { name, nvrtc: (major, minor), options, text, file } = self;
        let _span = tracing::debug_span!("compile", name).entered();
        let code = Nvrtc::load()?.compile(text, file.as_deref(), options);
        code.map_err(|log| Error::Device(format!("NVRTC {major}.{minor} cannot compile {name}: {log}")))
    }
}

/// Writes the whole text where a profiler or the sanitizer finds the lines that it names.
fn keep_source(folder: &Path, name: &str, text: &str) -> Result<PathBuf> {
    let path = folder.join(format!("{}-{:08x}.cu", name.trim_end_matches(".cu"), short_name(text) as u32));
    let kept = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, text));
    kept.and_then(|()| std::path::absolute(&path)).map_err(|cause| Error::Io { path, cause })
}

#[cfg(test)]
mod tests {
    use std::path::{Path, PathBuf};

    use super::{Source, cubin, users_cubin};

    fn files_of(kind: &str, folder: &Path) -> Vec<PathBuf> {
        let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
        let files = entries.flat_map(|path| if path.is_dir() { files_of(kind, &path) } else { vec![path] });
        files.filter(|path| path.extension().is_some_and(|ending| ending == kind)).collect()
    }

    /// These need definitions, so their own modules test them.
    fn is_specialised(file: &Path) -> bool {
        std::fs::read_to_string(file).unwrap().starts_with("// Specialised")
    }

    /// A kernel file, after the headers that its first line names.
    fn with_headers(file: &Path) -> String {
        let text = std::fs::read_to_string(file).unwrap();
        let headers = text.lines().next().unwrap().split([' ', ',']).map(|word| word.trim_end_matches('.'));
        let read = |name| std::fs::read_to_string(file.with_file_name(name)).unwrap();
        headers.filter(|word| word.ends_with(".cuh")).map(read).collect::<String>() + &text
    }

    /// Modules are cached by name.
    #[test]
    fn sources_have_different_names() {
        let mut names = std::collections::HashSet::new();
        for file in files_of("rs", &Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
            let text = std::fs::read_to_string(&file).unwrap();
            let rests = ["name: \"", "source!(\""].into_iter().flat_map(|start| text.split(start).skip(1));
            for name in rests.filter_map(|rest| rest.split('"').next()).filter(|name| name.contains(".cu")) {
                assert!(names.insert(name.to_owned()), "{name} in {}", file.display());
            }
        }
        assert!(names.contains("product.cu") && names.contains("multiply.cu"));
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn every_kernel_compiles() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let files = [files_of("cu", &root.join("src")), files_of("cu", &root.join("examples"))].concat();
        assert!(!files.is_empty());
        for file in files.iter().filter(|file| !is_specialised(file)) {
            let (name, text) = (file.display().to_string().leak(), with_headers(file).leak());
            let source = Source { name, text };
            for (real, architecture) in
                [("float", (9, 0)), ("double", (9, 0)), ("double", (7, 5)), ("float", (8, 0))]
            {
                let code = cubin(&source, real, "", architecture);
                assert!(code.unwrap_or_else(|error| panic!("{error}")).starts_with(b"\x7fELF"));
            }
        }
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn a_compile_error_carries_the_log() {
        let error = users_cubin("\n__global__ void f() { absent(); }", (9, 0)).unwrap_err();
        assert!(error.to_string().contains("your_source.cu(2)"), "{error}");
    }
}
