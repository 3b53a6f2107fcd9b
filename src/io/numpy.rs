//! Reads NumPy's `.npy` arrays, and the `.npz` archives in which SciPy saves sparse matrices.

use std::io::{self, BufReader, Cursor, Read};
use std::path::Path;

use npyz::{DType, NpyFile, Order, TypeChar};
use num_complex::{Complex32, Complex64};
use zip::ZipArchive;

use super::collect::Sink;
use super::foreign;
use super::lines::quote;
use super::source::{Source, failure, refusal};
use crate::backend::require_host_memory;
use crate::error::{Error, Result};
use crate::scalar::Number;

pub(super) fn read_npy(source: Source, sink: &mut dyn Sink) -> Result<()> {
    let path = source.path;
    let file = open(source)?;
    let (shape, by_rows) = match *file.shape() {
        [] => ((1, 1), true),
        [len] => ((len as usize, 1), true),
        [rows, columns] => ((rows as usize, columns as usize), file.order() == Order::C),
        _ => return Err(refusal(path, format!("the array has {} axes, not one or two", file.shape().len()))),
    };
    sink.declare(shape)?;
    is_complex(&file).then(|| sink.turn_complex()).transpose()?;
    let place = |k: usize| if by_rows { (k / shape.1, k % shape.1) } else { (k % shape.0, k / shape.0) };
    for_numbers(path, file, &mut |k, value| sink.push_dense(place(k), value, None))
}

pub(super) fn read_npz(mut source: Source, sink: &mut dyn Sink) -> Result<()> {
    let (path, mut bytes) = (source.path, Vec::new());
    // The table of contents comes last, and the file may be a pipe.
    source.bytes.read_to_end(&mut bytes).map_err(failure(path))?;
    let zip = ZipArchive::new(Cursor::new(bytes)).map_err(|error| refusal(path, error))?;
    let names: Vec<String> = zip.file_names().map(String::from).collect();
    let mut archive = Archive { path, zip };
    match &names[..] {
        _ if names.iter().any(|name| name == "format.npy") => archive.sparse(sink),
        [only] if only.ends_with(".npy") => archive.member(only, |member| read_npy(member, sink)),
        _ if names.iter().any(|name| name == "[Content_Types].xml" || name == "mimetype") => {
            Err(refusal(path, foreign::SPREADSHEET))
        }
        _ => Err(refusal(
            path,
            "this zip archive holds neither one array nor a matrix from scipy.sparse.save_npz; unpack it",
        )),
    }
}

type File<'a> = NpyFile<BufReader<Box<dyn Read + Send + 'a>>>;

fn open(source: Source) -> Result<File> {
    // npyz believes the header's length, nesting and shape.
    let len = match source.head[..] {
        [_, _, _, _, _, _, 1, _, low, high, ..] => 10 + usize::from(u16::from_le_bytes([low, high])),
        [_, _, _, _, _, _, _, _, a, b, c, d, ..] => 12 + u32::from_le_bytes([a, b, c, d]) as usize,
        _ => usize::MAX,
    };
    let is_plain = source.head.get(10..len).map(String::from_utf8_lossy).is_some_and(|header| {
        let numbers =
            header.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse::<f64>().ok());
        header.matches(['(', '[', '{']).count() <= 2
            && numbers.map(|number| number.max(1.0)).product::<f64>() < 1e18
    });
    if !is_plain {
        return Err(refusal(source.path, "its header is not that of a plain array of numbers"));
    }
    NpyFile::new(BufReader::new(source.bytes)).map_err(failure(source.path))
}

fn is_complex(file: &File) -> bool {
    matches!(file.dtype(), DType::Plain(kind) if kind.type_char() == TypeChar::Complex)
}

/// Calls `each` with the position and the value of every number, in the order of the file.
fn for_numbers(path: &Path, file: File, each: &mut dyn FnMut(usize, Complex64) -> Result<()>) -> Result<()> {
    let DType::Plain(kind) = file.dtype() else {
        return Err(refusal(path, "the array holds records, not numbers"));
    };
    macro_rules! numbers {
        ($type:ty) => {
            numbers!($type, |number| (number as f64).into())
        };
        ($type:ty, $convert:expr) => {
            Box::new(
                file.data::<$type>()
                    .map_err(|error| refusal(path, error))?
                    .map(|number| number.map($convert)),
            )
        };
    }
    let numbers: Box<dyn Iterator<Item = io::Result<Complex64>>> = match (kind.type_char(), kind.size_field())
    {
        (TypeChar::Float, 8) => numbers!(f64),
        (TypeChar::Float, 4) => numbers!(f32),
        (TypeChar::Int, 8) => numbers!(i64),
        (TypeChar::Int, 4) => numbers!(i32),
        (TypeChar::Int, 2) => numbers!(i16),
        (TypeChar::Int, 1) => numbers!(i8),
        (TypeChar::Uint, 8) => numbers!(u64),
        (TypeChar::Uint, 4) => numbers!(u32),
        (TypeChar::Uint, 2) => numbers!(u16),
        (TypeChar::Uint, 1) => numbers!(u8),
        (TypeChar::Complex, 16) => numbers!(Complex64, Number::convert),
        (TypeChar::Complex, 8) => numbers!(Complex32, Number::convert),
        (TypeChar::Object, _) => {
            return Err(refusal(
                path,
                "it holds pickled objects; save a sparse matrix by scipy.sparse.save_npz",
            ));
        }
        _ => {
            return Err(refusal(
                path,
                format!(
                    "numbers of the type {kind} are not read; convert them by astype(float) or astype(complex)"
                ),
            ));
        }
    };
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::UnexpectedEof => refusal(path, "the array is truncated"),
        _ => failure(path)(error),
    };
    numbers.enumerate().try_for_each(|(k, number)| each(k, number.map_err(failed)?))
}

struct Archive<'a> {
    path: &'a Path,
    zip: ZipArchive<Cursor<Vec<u8>>>,
}

/// Indices are exact as f64 too.
struct Array {
    shape: Vec<usize>,
    strides: Vec<usize>,
    values: Vec<f64>,
    /// Beside the values, if their type is complex.
    imaginary: Option<Vec<f64>>,
}

impl Array {
    fn number(&self, k: usize) -> Complex64 {
        Complex64::new(self.values[k], self.imaginary.as_ref().map_or(0.0, |parts| parts[k]))
    }

    fn at(&self, place: &[usize]) -> Complex64 {
        self.number(place.iter().zip(&self.strides).map(|(index, stride)| index * stride).sum())
    }
}

impl Archive<'_> {
    fn sparse(&mut self, sink: &mut dyn Sink) -> Result<()> {
        let path = self.path;
        let format = self.member("format.npy", |member| {
            let mut words = open(member)?.data::<String>().map_err(|error| refusal(path, error))?;
            words.next().transpose().map_err(failure(path))
        })?;
        let format = format.unwrap_or_default();
        let shape = match self.indices("shape")?[..] {
            [len] => (1, len),
            [rows, columns] => (rows, columns),
            _ => return Err(self.damaged()),
        };
        sink.declare(shape)?;
        let data = self.array("data")?;
        data.imaginary.is_some().then(|| sink.turn_complex()).transpose()?;
        match (format.as_str(), &data.shape[..]) {
            ("csr", &[count]) => {
                self.compressed(count, &mut |row, column, k| sink.push((row, column), data.number(k), None))
            }
            ("csc", &[count]) => {
                self.compressed(count, &mut |column, row, k| sink.push((row, column), data.number(k), None))
            }
            ("bsr", &[count, height, width]) => self.compressed(count, &mut |row, column, k| {
                let place = |i, j| {
                    (
                        row.saturating_mul(height).saturating_add(i),
                        column.saturating_mul(width).saturating_add(j),
                    )
                };
                let mut block = (0..height * width).map(|entry| (entry / width, entry % width));
                block.try_for_each(|(i, j)| sink.push(place(i, j), data.at(&[k, i, j]), None))
            }),
            ("coo", &[count]) => {
                let both = match self.zip.index_for_name("coords.npy") {
                    Some(_) if shape.0 == 1 => [vec![0; count], self.indices("coords")?].concat(),
                    Some(_) => self.indices("coords")?,
                    None => [self.indices("row")?, self.indices("col")?].concat(),
                };
                let both = both.get(both.len().wrapping_sub(2 * count)..).ok_or_else(|| self.damaged())?;
                (0..count).try_for_each(|k| sink.push((both[k], both[count + k]), data.number(k), None))
            }
            ("dia", &[count, len]) => {
                let offsets = Some(self.array("offsets")?.values).filter(|offsets| offsets.len() == count);
                for (k, offset) in offsets.ok_or_else(|| self.damaged())?.into_iter().enumerate() {
                    let places = (0..len.min(shape.1)).map(|column| (column as f64 - offset, column));
                    for (row, column) in places.filter(|(row, _)| (0.0..shape.0 as f64).contains(row)) {
                        sink.push_dense((row as usize, column), data.at(&[k, column]), None)?;
                    }
                }
                Ok(())
            }
            _ => Err(refusal(path, format!("this is no sparse matrix of SciPy's format {}", quote(&format)))),
        }
    }

    /// Calls `each` with the outer index, the inner one and the position of so many entries.
    fn compressed(
        &mut self,
        count: usize,
        each: &mut dyn FnMut(usize, usize, usize) -> Result<()>,
    ) -> Result<()> {
        let (offsets, indices) = (self.indices("indptr")?, self.indices("indices")?);
        if offsets.first() != Some(&0)
            || !offsets.is_sorted()
            || offsets[offsets.len() - 1] > count.min(indices.len())
        {
            return Err(self.damaged());
        }
        let mut entries = offsets
            .windows(2)
            .enumerate()
            .flat_map(|(outer, ends)| (ends[0]..ends[1]).map(move |k| (outer, k)));
        entries.try_for_each(|(outer, k)| each(outer, indices[k], k))
    }

    fn indices(&mut self, name: &str) -> Result<Vec<usize>> {
        let index = |value: f64| (value >= 0.0).then_some(value as usize);
        self.array(name)?.values.into_iter().map(index).collect::<Option<_>>().ok_or_else(|| self.damaged())
    }

    fn array(&mut self, name: &str) -> Result<Array> {
        self.member(&format!("{name}.npy"), |member| {
            let path = member.path;
            let file = open(member)?;
            require_host_memory(
                "the file's entries",
                if is_complex(&file) { 32 } else { 16 } * u128::from(file.len()),
            )?;
            let [shape, strides] =
                [file.shape(), file.strides()].map(|all| all.iter().map(|&len| len as usize).collect());
            let (mut values, mut imaginary) = (Vec::new(), is_complex(&file).then(Vec::new));
            for_numbers(path, file, &mut |_, value| {
                values.push(value.re);
                imaginary.iter_mut().for_each(|parts| parts.push(value.im));
                Ok(())
            })?;
            Ok(Array { shape, strides, values, imaginary })
        })
    }

    fn member<R>(&mut self, name: &str, read: impl FnOnce(Source) -> Result<R>) -> Result<R> {
        let path = self.path;
        let mut member =
            self.zip.by_name(name).map_err(|error| refusal(path, format!("{}: {error}", quote(name))))?;
        let found = read(Source::new(path, &mut member, None)?)?;
        // The checksum is compared at the end.
        io::copy(&mut member, &mut io::sink()).map_err(failure(path)).and(Ok(found))
    }

    fn damaged(&self) -> Error {
        refusal(self.path, "the arrays of this sparse matrix do not fit each other")
    }
}
