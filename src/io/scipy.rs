//! Reads `.npz` archives: one array, or a sparse matrix as SciPy saves it. Its arrays are read side by side, so that
//! a rank holds only the entries that it keeps.

use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use num_complex::Complex64;
use zip::ZipArchive;

use super::collect::Sink;
use super::foreign;
use super::lines::quote;
use super::numpy::{self, Array};
use super::source::{Source, failure, refusal};
use crate::backend::require_host_memory;
use crate::error::{Error, Result};

pub(super) fn read(mut source: Source, sink: &mut dyn Sink) -> Result<()> {
    let path = source.path;
    let bytes: Arc<Mutex<dyn Seekable>> = match source.file {
        Some(file) => Arc::new(Mutex::new(file)),
        None => {
            // The table of contents comes last, and a pipe cannot go back.
            let mut bytes = Vec::new();
            source.bytes.read_to_end(&mut bytes).map_err(failure(path))?;
            Arc::new(Mutex::new(Cursor::new(bytes)))
        }
    };
    let zip = ZipArchive::new(Reader { bytes, position: 0 }).map_err(|error| refusal(path, error))?;
    let archive = Archive { path, zip };
    match Vec::from_iter(archive.zip.file_names())[..] {
        _ if archive.has("format.npy") => archive.sparse(sink),
        [only] if only.ends_with(".npy") => archive.member(only, |member| numpy::read(member, sink)),
        _ if archive.has("[Content_Types].xml") || archive.has("mimetype") => {
            Err(refusal(path, foreign::SPREADSHEET))
        }
        _ => Err(refusal(
            path,
            "this zip archive holds neither one array nor a matrix from scipy.sparse.save_npz; unpack it",
        )),
    }
}

trait Seekable: Read + Seek + Send {}

impl<S: Read + Seek + Send> Seekable for S {}

/// Its clones share the bytes, and each has its own position.
#[derive(Clone)]
struct Reader {
    bytes: Arc<Mutex<dyn Seekable>>,
    position: u64,
}

impl Reader {
    fn in_turn<R>(&mut self, act: impl FnOnce(&mut dyn Seekable) -> io::Result<R>) -> io::Result<R> {
        let mut bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        bytes.seek(SeekFrom::Start(self.position))?;
        let outcome = act(&mut *bytes)?;
        self.position = bytes.stream_position()?;
        Ok(outcome)
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.in_turn(|bytes| bytes.read(buffer))
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.in_turn(|bytes| bytes.seek(to))
    }
}

/// Takes the two indices of an entry or a block.
type Each<'a> = &'a mut dyn FnMut(usize, usize) -> Result<()>;

struct Archive<'a> {
    path: &'a Path,
    zip: ZipArchive<Reader>,
}

impl Archive<'_> {
    fn sparse(&self, sink: &mut dyn Sink) -> Result<()> {
        let format = self.member("format.npy", numpy::word)?;
        let shape = match self.indices("shape")?[..] {
            [len] => (1, len),
            [rows, columns] => (rows, columns),
            _ => return Err(self.damaged()),
        };
        sink.declare(shape)?;
        self.array("data", |data| {
            data.is_complex.then(|| sink.turn_complex()).transpose()?;
            sink.require_room(data.len(), 0)?;
            let layout = data.shape.clone();
            let mut push = |row, column| sink.push((row, column), self.number(data)?, None);
            match (format.as_str(), &layout[..]) {
                ("csr", &[count]) => self.compressed(&self.offsets(count)?, &mut push),
                ("csc", &[count]) => {
                    self.compressed(&self.offsets(count)?, &mut |column, row| push(row, column))
                }
                ("coo", &[count]) => self.coordinates(shape, count, &mut push),
                ("bsr", &[count, height, width]) => self.blocks(data, count, (height, width), sink),
                ("dia", &[count, len]) => self.diagonals(data, (count, len), shape, sink),
                _ => Err(refusal(
                    self.path,
                    format!("this is no sparse matrix of SciPy's format {}", quote(&format)),
                )),
            }
        })
    }

    /// Those of a matrix with room for `count` entries, of which it may use fewer.
    fn offsets(&self, count: usize) -> Result<Vec<usize>> {
        let offsets = self.indices("indptr")?;
        let fit = offsets.first() == Some(&0) && offsets.is_sorted() && offsets[offsets.len() - 1] <= count;
        if fit { Ok(offsets) } else { Err(self.damaged()) }
    }

    /// `each` gets the outer index first.
    fn compressed(&self, offsets: &[usize], each: Each) -> Result<()> {
        self.array("indices", |indices| {
            offsets.windows(2).enumerate().try_for_each(|(outer, ends)| {
                (ends[0]..ends[1]).try_for_each(|_| each(outer, self.index(indices)?))
            })
        })
    }

    fn coordinates(&self, shape: (usize, usize), count: usize, each: Each) -> Result<()> {
        let names = if self.has("coords.npy") { ["coords"; 2] } else { ["row", "col"] };
        self.array(names[0], |rows| {
            self.array(names[1], |columns| {
                // An array of one axis has no indices of rows.
                let has_rows = match (names[0], &rows.shape[..]) {
                    ("row", &[len]) if len == count && columns.shape == [count] => true,
                    ("coords", &[1, len]) if len == count && shape.0 == 1 => false,
                    ("coords", &[2, len]) if len == count && rows.by_rows => {
                        self.pass(columns, count)?;
                        true
                    }
                    _ => return Err(self.damaged()),
                };
                (0..count).try_for_each(|_| {
                    each(if has_rows { self.index(rows)? } else { 0 }, self.index(columns)?)
                })
            })
        })
    }

    fn blocks(
        &self,
        data: &mut Array,
        count: usize,
        (height, width): (usize, usize),
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let offsets = self.offsets(count)?;
        let (used, by_rows) = (offsets[offsets.len() - 1], data.by_rows);
        let mut push = |data: &mut Array, (row, column): (usize, usize), k| {
            let (i, j) = numpy::place(k, (height, width), by_rows);
            let place = (
                row.saturating_mul(height).saturating_add(i),
                column.saturating_mul(width).saturating_add(j),
            );
            sink.push(place, self.number(data)?, None)
        };
        if by_rows || used == 0 {
            return self.compressed(&offsets, &mut |row, column| {
                (0..height * width).try_for_each(|k| push(data, (row, column), k))
            });
        }
        // In Fortran's order, one entry of all blocks comes before their next.
        (0..height * width).try_for_each(|k| {
            self.compressed(&offsets, &mut |row, column| push(data, (row, column), k))?;
            self.pass(data, count - used)
        })
    }

    fn diagonals(
        &self,
        data: &mut Array,
        (count, len): (usize, usize),
        shape: (usize, usize),
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let offsets = self.whole("offsets", |offsets| Ok(self.number(offsets)?.re))?;
        if offsets.len() != count {
            return Err(self.damaged());
        }
        (0..count * len).try_for_each(|k| {
            let (diagonal, column) = numpy::place(k, (count, len), data.by_rows);
            let (row, value) = (column as f64 - offsets[diagonal], self.number(data)?);
            let is_inside = column < shape.1 && (0.0..shape.0 as f64).contains(&row);
            if is_inside { sink.push_dense((row as usize, column), value, None) } else { Ok(()) }
        })
    }

    fn number(&self, array: &mut Array) -> Result<Complex64> {
        array.next().unwrap_or_else(|| Err(self.damaged()))
    }

    /// Indices are exact as f64 too.
    fn index(&self, array: &mut Array) -> Result<usize> {
        let value = self.number(array)?.re;
        if value >= 0.0 { Ok(value as usize) } else { Err(self.damaged()) }
    }

    fn pass(&self, array: &mut Array, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.number(array).map(drop))
    }

    fn indices(&self, name: &str) -> Result<Vec<usize>> {
        self.whole(name, |array| self.index(array))
    }

    fn whole<V>(&self, name: &str, next: impl Fn(&mut Array) -> Result<V>) -> Result<Vec<V>> {
        self.array(name, |array| {
            require_host_memory("the file's offsets", 16 * array.len() as u128)?;
            (0..array.len()).map(|_| next(array)).collect()
        })
    }

    fn array<R>(&self, name: &str, read: impl FnOnce(&mut Array) -> Result<R>) -> Result<R> {
        self.member(&format!("{name}.npy"), |member| read(&mut Array::open(member)?))
    }

    fn member<R>(&self, name: &str, read: impl FnOnce(Source) -> Result<R>) -> Result<R> {
        let (path, mut zip) = (self.path, self.zip.clone());
        let mut member =
            zip.by_name(name).map_err(|error| refusal(path, format!("{}: {error}", quote(name))))?;
        let found = read(Source::new(path, &mut member, None)?)?;
        // The checksum is compared at the end.
        io::copy(&mut member, &mut io::sink()).map_err(failure(path)).and(Ok(found))
    }

    fn has(&self, name: &str) -> bool {
        self.zip.index_for_name(name).is_some()
    }

    fn damaged(&self) -> Error {
        refusal(self.path, "the arrays of this sparse matrix do not fit each other")
    }
}
