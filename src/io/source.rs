//! A file's bytes, unpacked, and the kind of content that they start with.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::listing::Share;
use super::{foreign, petsc};
use crate::error::{Error, Result};

/// Enough to see the mark of a tar archive, and the header of a NumPy array.
const HEAD: u64 = 512;
/// How many times its size a gzip file can hold.
const BEST_COMPRESSION: u64 = 1032;

/// What the caller expects a file to hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    Matrix(Share),
    /// Columns of so many rows. One row of that length counts as a column.
    Columns(usize),
}

impl Content {
    pub(super) fn share(self) -> Share {
        if let Self::Matrix(share) = self { share } else { Share::WHOLE }
    }

    pub(super) fn check(self, path: &Path, shape: (usize, usize)) -> Result<()> {
        match self {
            Self::Columns(rows) if shape.0 != rows && shape != (1, rows) => {
                Err(refusal(path, format!("the file has {} rows, but the matrix has {rows}", shape.0)))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Text,
    Npy,
    Zip,
    Petsc,
    Tar,
}

pub(super) struct Source<'a> {
    pub(super) path: &'a Path,
    /// The first bytes, which `bytes` gives again.
    pub(super) head: Vec<u8>,
    pub(super) bytes: Box<dyn Read + Send + 'a>,
    /// A bound on their number, unless they come through a pipe.
    pub(super) most_bytes: Option<u64>,
    /// The file that holds them as they are, for a reader that must seek.
    pub(super) file: Option<File>,
}

impl<'a> Source<'a> {
    pub(super) fn open(path: &'a Path) -> Result<Self> {
        let file = File::open(path).map_err(failure(path))?;
        let facts = file.metadata().map_err(failure(path))?;
        let seekable = facts.is_file().then(|| file.try_clone()).transpose().map_err(failure(path))?;
        let source = Self::new(path, file, facts.is_file().then_some(facts.len()))?;
        if !source.head.starts_with(&[0x1f, 0x8b]) {
            return Ok(Self { file: seekable, ..source });
        }
        Self::new(
            path,
            MultiGzDecoder::new(source.bytes),
            source.most_bytes.map(|len| len.saturating_mul(BEST_COMPRESSION)),
        )
    }

    pub(super) fn new(
        path: &'a Path,
        mut bytes: impl Read + Send + 'a,
        most_bytes: Option<u64>,
    ) -> Result<Self> {
        let mut head = Vec::new();
        bytes.by_ref().take(HEAD).read_to_end(&mut head).map_err(failure(path))?;
        Ok(Self {
            path,
            bytes: Box::new(Cursor::new(head.clone()).chain(bytes)),
            head,
            most_bytes,
            file: None,
        })
    }

    /// Names do not count, since release 0.1.0 wrote Matrix Market under any.
    pub(super) fn kind(&self) -> Result<Kind> {
        Ok(match &self.head[..] {
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Kind::Npy,
            [b'P', b'K', 3, 4, ..] => Kind::Zip,
            head if petsc::integer_width(head).is_some() => Kind::Petsc,
            head if matches!(head.get(257..263), Some(b"ustar\0" | b"ustar "))
                && head[..100].contains(&0) =>
            {
                Kind::Tar
            }
            head => {
                foreign::by_mark(head).map_or(Ok(Kind::Text), |advice| Err(refusal(self.path, advice)))?
            }
        })
    }
}

pub(super) fn failure(path: &Path) -> impl Fn(io::Error) -> Error + Copy {
    move |cause| match cause.kind() {
        io::ErrorKind::OutOfMemory => {
            Error::AllocationFailed(format!("the host has no room for {}", path.display()))
        }
        _ => Error::Io { path: path.into(), cause },
    }
}

/// For a fault that no line can be named for.
pub(crate) fn refusal(path: &Path, cause: impl Display) -> Error {
    Error::InvalidArgument(format!("{}: {cause}", path.display()))
}
