//! The files that each library may be in, the best first.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// Where distributions and containers put the driver. The system's own search would stop at a stub that has its soname.
const DRIVER_FOLDERS: &[&str] = &[
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
    "/usr/lib/wsl/lib",
];

static PREFERRED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// On Linux, has NVIDIA's libraries sought in this folder before the library path, and after the folders of earlier
/// calls. One that the process has already loaded is still taken first. Call it before the first GPU is opened.
pub fn add_library_folder(folder: PathBuf) {
    PREFERRED.lock().unwrap_or_else(PoisonError::into_inner).push(folder);
}

/// The libraries that may be opened. Opening one runs its code, so they cannot be named freely.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "they are NVIDIA's names")]
pub enum Name {
    Driver,
    Nvrtc,
    Nvtx,
    Nccl,
    Cublas,
    Cusparse,
    Cusolver,
}

impl Name {
    pub(super) fn stem(self) -> &'static str {
        match self {
            Self::Driver => "cuda",
            Self::Nvrtc => "nvrtc",
            Self::Nvtx => "nvtx3interop",
            Self::Nccl => "nccl",
            Self::Cublas => "cublas",
            Self::Cusparse => "cusparse",
            Self::Cusolver => "cusolver",
        }
    }

    pub(super) fn is_bound_by_cudarc(self) -> bool {
        !matches!(self, Self::Nvrtc | Self::Nvtx | Self::Nccl)
    }

    pub(super) fn files(self) -> Vec<String> {
        if cfg!(windows) {
            return self.on_windows();
        }
        let path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let mut files = self.in_folders(&PREFERRED.lock().unwrap_or_else(PoisonError::into_inner));
        files.extend(self.on_linux(&std::env::split_paths(&path).collect::<Vec<_>>()));
        files
    }

    /// Its files in these folders, after any that is loaded: a second copy would only waste memory.
    fn in_folders(self, folders: &[PathBuf]) -> Vec<String> {
        let loaded = self.sonames().iter().filter(|soname| !folders.is_empty() && crate::is_loaded(soname));
        loaded
            .map(ToString::to_string)
            .chain(self.whole_paths(folders.iter().map(PathBuf::as_path)))
            .collect()
    }

    fn whole_paths<'a>(self, folders: impl Iterator<Item = &'a Path>) -> impl Iterator<Item = String> {
        let files = folders.flat_map(move |folder| self.sonames().iter().map(|soname| folder.join(soname)));
        files
            .filter(|file| file.is_absolute() && file.exists())
            .filter_map(|file| file.into_os_string().into_string().ok())
    }

    pub(super) fn files_of_cudarc(self) -> Vec<String> {
        let stems = [Some(self.stem()), (self == Self::Driver).then_some("nvcuda")];
        stems.into_iter().flatten().flat_map(cudarc::get_lib_name_candidates).collect()
    }

    /// Of CUDA 13, then of CUDA 12.
    fn sonames(self) -> &'static [&'static str] {
        match self {
            Self::Driver => &["libcuda.so.1"],
            Self::Nvrtc => &["libnvrtc.so.13", "libnvrtc.so.12"],
            Self::Nvtx => &["libnvtx3interop.so.1", "libnvToolsExt.so.1"],
            Self::Nccl => &["libnccl.so.2"],
            Self::Cublas => &["libcublas.so.13", "libcublas.so.12"],
            Self::Cusparse => &["libcusparse.so.12"],
            Self::Cusolver => &["libcusolver.so.12", "libcusolver.so.11"],
        }
    }

    /// Sonames in the order of the library `path`. The name without a version comes last: wheels and drivers need not
    /// have it, but stubs and toolkits of any age do.
    fn on_linux(self, path: &[PathBuf]) -> Vec<String> {
        let mut sonames = self.sonames().to_vec();
        sonames.sort_by_key(|soname| {
            path.iter().position(|folder| folder.join(soname).exists()).unwrap_or(usize::MAX)
        });
        // The system finds a soname in its first folder, or among the loaded libraries. Whole paths get past a bad
        // one there.
        let system = DRIVER_FOLDERS.iter().filter(|_| self == Self::Driver).map(Path::new);
        let whole = self.whole_paths(path.iter().map(PathBuf::as_path).chain(system));
        sonames.into_iter().map(String::from).chain(whole).chain([format!("lib{}.so", self.stem())]).collect()
    }

    fn on_windows(self) -> Vec<String> {
        match self {
            Self::Nvrtc => vec!["nvrtc64_130_0.dll".into(), "nvrtc64_120_0.dll".into()],
            Self::Nvtx => vec!["nvtx3interop.dll".into(), "nvToolsExt64_1.dll".into()],
            // cudarc knows the names of both versions for the others, and must find the same file.
            _ => self.files_of_cudarc(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Name;

    #[test]
    fn sonames_follow_the_path_and_come_before_the_plain_name() {
        let root = tempfile::tempdir().unwrap();
        let [toolkit, old_wheel, wheel] =
            ["toolkit", "old wheel", "wheel"].map(|name| root.path().join(name));
        for (folder, file) in
            [(&toolkit, "libnvrtc.so"), (&old_wheel, "libnvrtc.so.12"), (&wheel, "libnvrtc.so.13")]
        {
            std::fs::create_dir(folder).and_then(|()| std::fs::write(folder.join(file), "")).unwrap();
        }
        let files = Name::Nvrtc.on_linux(&[toolkit.clone(), old_wheel.clone(), wheel.clone()]);
        assert_eq!([&files[0], &files[files.len() - 1]], ["libnvrtc.so.12", "libnvrtc.so"]);
        assert_eq!(Name::Nvrtc.on_linux(&[toolkit, wheel, old_wheel])[0], "libnvrtc.so.13");
    }

    #[test]
    fn added_folders_give_whole_paths_in_their_order() {
        let roots = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let folders = roots.each_ref().map(|root| root.path().to_owned());
        let files = [folders[0].join("libcusolver.so.11"), folders[2].join("libcusolver.so.12")];
        files.iter().for_each(|file| std::fs::write(file, "").unwrap());
        assert_eq!(Name::Cusolver.in_folders(&folders), files.map(|file| file.display().to_string()));
        assert!(crate::is_loaded("libc.so.6") && !crate::is_loaded("libcusolver.so.12"));
    }

    #[test]
    fn cuda_12_is_tried_on_windows() {
        for (name, file) in [
            (Name::Nvrtc, "nvrtc64_120_0"),
            (Name::Cublas, "cublas64_12"),
            (Name::Cusparse, "cusparse64_12"),
            (Name::Cusolver, "cusolver64_11"),
        ] {
            assert!(name.on_windows().iter().any(|tried| tried.contains(file)), "{file}");
        }
    }
}
