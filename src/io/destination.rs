//! What the name of an output leads to.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// Linux gives up after as many.
const MOST_LINKS: usize = 40;

pub(super) enum Destination {
    /// Standard output or error, under any name. They keep their place in a file, and what it holds.
    Standard(File),
    /// A pipe, a device or another open descriptor. A rename would put a plain file in its place.
    Stream,
    /// A plain file after all links, which need not exist yet.
    File { target: PathBuf, old: Option<Metadata> },
}

impl Destination {
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        let old = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            other => Some(other?),
        };
        if old.as_ref().is_some_and(Metadata::is_dir)
            || path.to_string_lossy().ends_with(std::path::is_separator)
        {
            return Err(io::Error::new(ErrorKind::IsADirectory, "the output is a folder"));
        } else if let Some(stream) = old.as_ref().and_then(standard_stream) {
            return Ok(Self::Standard(stream));
        }
        let target = resolve(path)?;
        let Some(facts) = &old else { return Ok(Self::File { target, old }) };
        if !facts.is_file() || is_descriptor(&target) {
            return Ok(Self::Stream);
        } else if facts.permissions().readonly() {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "the output is read-only"));
        }
        // A rename asks only the folder for permission.
        File::options().write(true).open(&target)?;
        Ok(Self::File { target, old })
    }
}

/// Whether two paths lead to one file, through any links. It need not exist yet.
pub fn is_same_file(first: impl AsRef<Path>, second: impl AsRef<Path>) -> bool {
    let (first, second) = (first.as_ref(), second.as_ref());
    let identities = [first, second].map(|path| fs::metadata(path).ok().as_ref().and_then(identity));
    matches!(identities, [Some(a), Some(b)] if a == b)
        || matches!([first, second].map(resolve), [Ok(a), Ok(b)] if a == b)
}

/// As `canonicalize`, but the last link may dangle, and that of a descriptor is not followed.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return Ok(path) };
        let folder = folder.canonicalize().map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                io::Error::new(ErrorKind::NotFound, "the output lies in a folder that does not exist")
            }
            _ => error,
        })?;
        let here = folder.join(name);
        match fs::read_link(&here) {
            Ok(next) if !is_descriptor(&here) => path = folder.join(next),
            _ => return Ok(here),
        }
    }
    Err(io::Error::other("too many symbolic links"))
}

fn is_descriptor(resolved: &Path) -> bool {
    resolved.parent().is_some_and(|folder| {
        folder == Path::new("/dev/fd") || folder.starts_with("/proc") && folder.ends_with("fd")
    })
}

#[cfg(unix)]
fn identity(facts: &Metadata) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    Some((facts.dev(), facts.ino()))
}

#[cfg(unix)]
fn standard_stream(facts: &Metadata) -> Option<File> {
    use std::os::fd::AsFd;
    let copies = [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
    copies
        .into_iter()
        .flatten()
        .map(File::from)
        .find(|stream| stream.metadata().is_ok_and(|own| identity(&own) == identity(facts)))
}

#[cfg(not(unix))]
fn identity(_: &Metadata) -> Option<(u64, u64)> {
    None
}

#[cfg(not(unix))]
fn standard_stream(_: &Metadata) -> Option<File> {
    None
}
