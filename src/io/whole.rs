//! Files that are written whole or not at all.

use std::fs::{File, Metadata};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::write::GzEncoder;
use tempfile::{Builder, NamedTempFile};

use super::destination::Destination;
use crate::error::{Error, Result};

/// Writes a file in a format of your own: what `content` writes, or nothing if that fails.
///
/// Links are followed, and a read-only file is refused. Standard output, pipes and devices are written in place.
pub fn write_whole(
    path: impl AsRef<Path>,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    write_boxed(path.as_ref(), Box::new(content))
}

type Content<'a> = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + 'a>;

fn write_boxed(path: &Path, content: Content) -> Result<()> {
    let fill = |file: &File| {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
            let mut out = BufWriter::new(GzEncoder::new(file, flate2::Compression::fast()));
            content(&mut out)?;
            out.into_inner()?.try_finish()
        } else {
            let mut out = BufWriter::new(file);
            content(&mut out)?;
            out.flush()
        }
    };
    let written = Destination::of(path).and_then(|destination| match destination {
        Destination::Standard(stream) => io::stdout().flush().and_then(|()| fill(&stream)),
        Destination::Stream => fill(&File::options().append(true).open(path)?),
        Destination::File { target, old } => {
            let draft = Draft::beside(&target)?;
            fill(draft.file())?;
            draft.publish(&target, old)
        }
    });
    written.map_err(|cause| Error::Io { path: path.into(), cause })
}

/// Fails now where [`write_whole`] would fail to begin, so that long work is not done in vain. It changes nothing.
pub fn check_writable(path: impl AsRef<Path>) -> Result<()> {
    let checked = Destination::of(path.as_ref()).and_then(|destination| match destination {
        Destination::File { target, .. } => Draft::beside(&target).map(drop),
        Destination::Standard(_) | Destination::Stream => Ok(()),
    });
    checked.map_err(|cause| Error::Io { path: path.as_ref().into(), cause })
}

/// The new content, until it takes the place of the old.
enum Draft {
    /// It has no name, so nothing is left of it if the process is killed.
    #[cfg(target_os = "linux")]
    Nameless(File),
    /// For file systems that cannot do that. Only its owner can read it.
    Hidden(NamedTempFile),
}

impl Draft {
    fn beside(target: &Path) -> io::Result<Self> {
        let folder = target.parent().unwrap_or(target);
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{Mode, OFlags, open};
            let nameless =
                open(folder, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::from_raw_mode(0o666));
            // It gets its name through /proc.
            if let Some(file) = nameless.ok().filter(|_| Path::new("/proc/self/fd").exists()) {
                return Ok(Self::Nameless(file.into()));
            }
        }
        let unwritable = |error: io::Error| {
            io::Error::new(error.kind(), format!("its folder cannot be written: {}", error.kind()))
        };
        NamedTempFile::new_in(folder).map(Self::Hidden).map_err(unwritable)
    }

    fn file(&self) -> &File {
        match self {
            #[cfg(target_os = "linux")]
            Self::Nameless(file) => file,
            Self::Hidden(file) => file.as_file(),
        }
    }

    fn publish(self, target: &Path, old: Option<Metadata>) -> io::Result<()> {
        let folder = target.parent().unwrap_or(target);
        // A network file system may report a full disk only now.
        self.file().sync_data()?;
        if let Some(old) = old {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // Only root may keep another's ownership, and only a member the group.
                let _ = fchown(self.file(), Some(old.uid()), Some(old.gid()))
                    .or_else(|_| fchown(self.file(), None, Some(old.gid())));
            }
            self.file().set_permissions(old.permissions())?;
        } else if let Self::Hidden(file) = &self {
            // An empty file shows what the umask and the folder give a new one.
            let usual = Builder::new().make_in(folder, |name| File::create_new(name))?;
            file.as_file().set_permissions(usual.as_file().metadata()?.permissions())?;
        }
        let named = match self {
            #[cfg(target_os = "linux")]
            Self::Nameless(file) => {
                use rustix::fs::{AtFlags, CWD, linkat};
                let own = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file));
                Builder::new()
                    .make_in(folder, |name| Ok(linkat(CWD, &own, CWD, name, AtFlags::SYMLINK_FOLLOW)?))?
                    .into_temp_path()
            }
            Self::Hidden(file) => file.into_temp_path(),
        };
        match named.persist(target) {
            // Another user's file in a sticky folder, or one that is mounted into a container, can only be overwritten.
            Err(refused)
                if matches!(
                    refused.error.kind(),
                    io::ErrorKind::PermissionDenied | io::ErrorKind::ResourceBusy
                ) =>
            {
                let mut draft = File::open(&refused.path)?;
                let mut old = File::options().write(true).truncate(true).open(target)?;
                io::copy(&mut draft, &mut old).and_then(|_| old.sync_data())
            }
            other => Ok(other?),
        }
    }
}
