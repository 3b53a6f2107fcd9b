//! Finds a CUDA library before cudarc needs it, since cudarc panics when one is missing and may take a wrong one.

#[cfg(target_os = "linux")]
mod linux;
mod names;

use std::error::Error as _;
use std::path::{Path, PathBuf};

pub use libloading::Library;
pub use names::{Name, add_library_folder};

/// A library that cannot be used.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// No file of that name could be opened.
    #[error("cannot load the library {name}: looked for {} on the system's library path (LD_LIBRARY_PATH); {reason}", tried.join(", "))]
    NotFound {
        /// The library's short name, such as `cusparse`.
        name: &'static str,
        /// The file names that were tried.
        tried: Vec<String>,
        /// What the system's loader said.
        reason: String,
    },
    /// NVIDIA's toolkit has stubs to link against, whose functions do nothing.
    #[error("the only {name} library that was found, {file}, is a stub for linking and cannot run anything")]
    Stub {
        /// The library's short name.
        name: &'static str,
        /// The file that was opened.
        file: String,
    },
    /// cudarc opens libraries by itself, and could not be led to the right one.
    #[error("{other} hides the library {file}; take its folder off the library path")]
    Hidden {
        /// The file that should be used.
        file: String,
        /// The name under which cudarc finds another.
        other: String,
    },
    /// The library is too old, or is not the real one.
    #[error("the library {file} lacks {symbol}; it must be one for CUDA 12.4 or later")]
    MissingSymbol {
        /// The file that was opened.
        file: String,
        /// The first symbol that it lacks.
        symbol: &'static str,
    },
}

/// Opens the first file of this library that is real and has `symbols`, and sees to it that cudarc uses the same.
pub fn load(name: Name, symbols: &[&'static str]) -> Result<Library, LoadError> {
    let (library, file) = load_first(name.stem(), name.files(), symbols)?;
    if name.is_bound_by_cudarc() {
        lead_cudarc(name, &library, file, symbols)?;
    }
    Ok(library)
}

/// The file that this library, which has `symbol`, was loaded from. Where the system does not tell, it is sought as
/// Windows seeks it: beside the program, and then on the `PATH`.
pub fn file_of(name: Name, library: &Library, symbol: &str) -> Option<PathBuf> {
    location(library, symbol).or_else(|| {
        let beside = std::env::current_exe().ok()?.parent()?.to_owned();
        let folders: Vec<_> =
            std::iter::once(beside).chain(std::env::split_paths(&std::env::var_os("PATH")?)).collect();
        name.files()
            .iter()
            .find_map(|file| folders.iter().map(|folder| folder.join(file)).find(|path| path.is_file()))
    })
}

fn location(library: &Library, symbol: &str) -> Option<PathBuf> {
    #[cfg(target_os = "linux")]
    return linux::file_of(address(library, symbol)?);
    #[cfg(not(target_os = "linux"))]
    address(library, symbol).and(None)
}

fn is_loaded(soname: &str) -> bool {
    #[cfg(target_os = "linux")]
    // SAFETY: with this flag nothing is loaded, so no initialiser runs.
    return unsafe { libloading::os::unix::Library::open(Some(soname), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }
        .is_ok();
    #[cfg(not(target_os = "linux"))]
    return {
        let _ = soname;
        false
    };
}

fn address(library: &Library, symbol: &str) -> Option<*const ()> {
    // SAFETY: the symbol is only looked up, never called through this type.
    unsafe { library.get::<*const ()>(symbol) }.ok().map(|symbol| *symbol)
}

fn open(file: &str) -> Result<Library, String> {
    // SAFETY: these are NVIDIA's libraries, whose initialisers have no preconditions.
    unsafe { Library::new(file) }
        .map_err(|error| error.source().map_or_else(|| error.to_string(), ToString::to_string))
}

fn load_first(
    name: &'static str,
    files: Vec<String>,
    symbols: &[&'static str],
) -> Result<(Library, String), LoadError> {
    let (mut unfit, mut stub, mut telling) = (None, None, None);
    for file in &files {
        match open(file) {
            Ok(library) => {
                let place = symbols.iter().find_map(|symbol| location(&library, symbol));
                let shown = place.as_ref().map_or_else(|| file.clone(), |place| place.display().to_string());
                if place.as_deref().is_some_and(lies_among_stubs) || is_stub_driver(&library) {
                    stub.get_or_insert(LoadError::Stub { name, file: shown });
                } else if let Some(&symbol) =
                    symbols.iter().find(|symbol| address(&library, symbol).is_none())
                {
                    unfit.get_or_insert(LoadError::MissingSymbol { file: shown, symbol });
                } else {
                    return Ok((library, file.clone()));
                }
            }
            Err(reason) if reason.starts_with(&format!("{file}: cannot open")) => {}
            // A file that exists but does not load, for want of a dependency say, is the real news.
            Err(reason) => drop(telling.get_or_insert(reason)),
        }
    }
    let reason = telling.unwrap_or_else(|| "none of them exists".to_owned());
    Err(unfit.or(stub).unwrap_or(LoadError::NotFound { name, tried: files, reason }))
}

fn lies_among_stubs(file: &Path) -> bool {
    file.canonicalize().is_ok_and(|file| file.parent().is_some_and(|folder| folder.ends_with("stubs")))
}

/// The driver's stub owns up wherever it has been copied to.
fn is_stub_driver(library: &Library) -> bool {
    const STUB_LIBRARY: i32 = 34;
    // SAFETY: this is the function's type in cuda.h, and it writes one number.
    unsafe {
        let version = library.get::<unsafe extern "C" fn(*mut i32) -> i32>("cuDriverGetVersion");
        version.is_ok_and(|version| version(&mut 0) == STUB_LIBRARY)
    }
}

/// cudarc asks the system for the name without a version first, which any stub or old toolkit on the path answers to.
fn lead_cudarc(
    name: Name,
    library: &Library,
    file: String,
    symbols: &[&'static str],
) -> Result<(), LoadError> {
    let wishes = name.files_of_cudarc();
    #[cfg(target_os = "linux")]
    linux::alias(&wishes[0], &file);
    let is_ours =
        |found: &Library| symbols.iter().all(|symbol| address(found, symbol) == address(library, symbol));
    match wishes.into_iter().find_map(|wish| Some((open(&wish).ok()?, wish))) {
        Some((found, _)) if is_ours(&found) => Ok(()),
        Some((_, other)) => Err(LoadError::Hidden { file, other }),
        None => Err(LoadError::NotFound {
            name: name.stem(),
            tried: name.files(),
            reason: format!("{file} is not on that path"),
        }),
    }
}

/// Declares a struct of a library's functions, and `open`, which loads them once.
#[macro_export]
macro_rules! bind {
    ($visibility:vis struct $name:ident in $library:ident; $($field:ident = $symbol:ident($($parameter:ty),*) -> $result:ty;)*) => {
        $visibility struct $name {
            $($field: unsafe extern "C" fn($($parameter),*) -> $result,)*
            #[allow(dead_code, reason = "it keeps the functions loaded")]
            library: $crate::Library,
        }

        impl $name {
            fn open() -> ::std::result::Result<&'static Self, $crate::LoadError> {
                static LOADED: ::std::sync::OnceLock<::std::result::Result<$name, $crate::LoadError>> =
                    ::std::sync::OnceLock::new();
                let loaded = LOADED.get_or_init(|| {
                    let library = $crate::load($crate::Name::$library, &[$(stringify!($symbol)),*])?;
                    // SAFETY: the types are those of the library's header, and it is kept beside its functions.
                    Ok(unsafe { Self { $($field: *library.get(stringify!($symbol)).expect("checked"),)* library } })
                });
                loaded.as_ref().map_err(Clone::clone)
            }
        }
    };
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::load_first;

    #[test]
    fn an_absent_library_is_named_with_the_places_tried() {
        let files = vec!["libabsent.so".into(), "libabsent.so.13".into()];
        let message = load_first("absent", files, &[]).unwrap_err().to_string();
        let expected =
            "the library absent: looked for libabsent.so, libabsent.so.13 on the system's library path";
        assert!(message.contains(expected), "{message}");
    }

    #[test]
    fn only_the_symbols_in_use_matter() {
        let load = |symbols| load_first("m", vec!["libabsent.so".into(), "libm.so.6".into()], symbols);
        load(&["cos"]).unwrap();
        assert!(
            load(&["cos", "cusparseSpMV"]).unwrap_err().to_string().contains("libm.so.6 lacks cusparseSpMV")
        );
    }
}
