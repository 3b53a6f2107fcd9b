//! PETSc's binary files: matrices and vectors one after another, big-endian, each after its class number.

use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use num_complex::Complex64;

use super::collect::Sink;
use super::source::{Content, Source, failure, refusal};
use crate::backend::require_host_memory;
use crate::error::{Error, Result, check_index};

const MATRIX: i64 = 1_211_216;
const VECTOR: i64 = 1_211_214;
/// In the place of a matrix's number of entries.
const DENSE: i64 = -1;

/// Nothing in a file tells its type of scalar, but any other makes it too long or too short.
const SCALARS: &str = "only real numbers in double precision are read, not PETSc's complex or single ones";

/// The bytes of an integer, if this is the start of such a file. They are 8 in a build with 64-bit indices.
pub(super) fn integer_width(head: &[u8]) -> Option<usize> {
    [4, 8].into_iter().find(|&width| {
        [MATRIX, VECTOR].iter().any(|class| head.starts_with(&class.to_be_bytes()[8 - width..]))
    })
}

/// Returns whether a vector follows the matrix.
pub(super) fn read(source: Source, wanted: Content, sink: &mut dyn Sink) -> Result<bool> {
    let (path, width) = (source.path, integer_width(&source.head).expect("its kind is known"));
    let mut file = File { path, width, bytes: BufReader::new(source.bytes), most_bytes: source.most_bytes };
    if file.class()? == Some(VECTOR) {
        return match wanted {
            Content::Matrix(_) => Err(refusal(path, "it holds a PETSc vector, not a matrix")),
            Content::Columns(_) => file.vectors(sink, usize::MAX).and(Ok(false)),
        };
    }
    let shape = (file.size()?, file.size()?);
    if matches!(wanted, Content::Matrix(_)) || shape.0 != shape.1 {
        sink.declare(shape)?;
        file.matrix(shape, sink)?;
        return Ok(file.class()? == Some(VECTOR));
    }
    // A whole system has its b after the matrix, and then perhaps a solution.
    file.matrix(shape, &mut Skip)?;
    match file.class()? {
        Some(VECTOR) => file.vectors(sink, 1).and(Ok(false)),
        _ => Err(refusal(path, "it holds a square PETSc matrix, and no vector after it")),
    }
}

struct Skip;

impl Sink for Skip {
    fn declare(&mut self, _: (usize, usize)) -> Result<()> {
        Ok(())
    }

    fn require_room(&self, _: usize, _: usize) -> Result<()> {
        Ok(())
    }

    fn keeps(&self, _: (usize, usize)) -> bool {
        false
    }

    fn turn_complex(&mut self) -> Result<()> {
        Ok(())
    }

    fn push(&mut self, _: (usize, usize), _: Complex64, _: Option<usize>) -> Result<()> {
        Ok(())
    }
}

struct File<'a> {
    path: &'a Path,
    width: usize,
    bytes: BufReader<Box<dyn Read + Send + 'a>>,
    most_bytes: Option<u64>,
}

impl File<'_> {
    /// Reads what follows the shape of a matrix.
    fn matrix(&mut self, (rows, columns): (usize, usize), sink: &mut dyn Sink) -> Result<()> {
        let count = match self.integer()? {
            DENSE => {
                return (0..rows * columns)
                    .try_for_each(|k| sink.push_dense((k / columns, k % columns), self.real()?, None));
            }
            count => self.as_size(count)?,
        };
        if self.most_bytes.is_some_and(|most| most / 4 < (rows + count) as u64) {
            return Err(self.truncated());
        }
        sink.require_room(count, 2 * size_of::<(u32, u32)>())?;
        require_host_memory("the file's rows", 8 * rows as u128)?;
        let lengths = (0..rows).map(|_| self.size().map(|len| len as u32)).collect::<Result<Vec<_>>>()?;
        if lengths.iter().map(|&len| len as usize).sum::<usize>() != count {
            return Err(refusal(
                self.path,
                format!("the lengths of its rows do not add up to its {count} entries"),
            ));
        }
        let entries = lengths
            .iter()
            .enumerate()
            .flat_map(|(row, &len)| std::iter::repeat_n(row, len as usize))
            .zip(0_u32..);
        // All indices come before the first value, so those of the entries to keep must wait.
        let mut waiting = Vec::new();
        for (row, entry) in entries.clone() {
            let column = self.size()?;
            if sink.keeps((row, column)) {
                waiting.push((entry, column as u32));
            }
        }
        let mut waiting = waiting.into_iter().peekable();
        for (row, entry) in entries {
            let value = self.real()?;
            if let Some((_, column)) = waiting.next_if(|first| first.0 == entry) {
                sink.push((row, column as usize), value, None)?;
            }
        }
        Ok(())
    }

    /// At most so many, as columns, after the class number of the first.
    fn vectors(&mut self, sink: &mut dyn Sink, most: usize) -> Result<()> {
        for column in 0..most {
            let rows = self.size()?;
            sink.declare((rows, column + 1))?;
            (0..rows).try_for_each(|row| sink.push_dense((row, column), self.real()?, None))?;
            if self.class()? != Some(VECTOR) {
                break;
            }
        }
        Ok(())
    }

    /// The class number of the next object, or `None` at the end.
    fn class(&mut self) -> Result<Option<i64>> {
        if self.bytes.fill_buf().map_err(failure(self.path))?.is_empty() {
            return Ok(None);
        }
        match self.integer()? {
            // The classes of index sets and other objects lie nearby.
            class if (1_211_200..1_211_300).contains(&class) => Ok(Some(class)),
            _ => Err(refusal(
                self.path,
                format!("this PETSc file has more numbers than it declares; {SCALARS}"),
            )),
        }
    }

    fn size(&mut self) -> Result<usize> {
        self.integer().and_then(|size| self.as_size(size))
    }

    fn as_size(&self, size: i64) -> Result<usize> {
        let size = u128::try_from(size)
            .map_err(|_| refusal(self.path, format!("{size} stands where a size or an index belongs")))?;
        check_index("a size or an index", size).map_err(|error| refusal(self.path, error))
    }

    fn integer(&mut self) -> Result<i64> {
        if self.width == 4 {
            self.take().map(|bytes| i32::from_be_bytes(bytes).into())
        } else {
            self.take().map(i64::from_be_bytes)
        }
    }

    fn real(&mut self) -> Result<Complex64> {
        self.take().map(|bytes| f64::from_be_bytes(bytes).into())
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        match self.bytes.read_exact(&mut bytes) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(self.truncated()),
            other => other.map_err(failure(self.path)).and(Ok(bytes)),
        }
    }

    fn truncated(&self) -> Error {
        refusal(self.path, format!("this PETSc file is truncated; {SCALARS}"))
    }
}
