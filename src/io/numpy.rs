//! Reads NumPy's `.npy` arrays.

use std::io::{self, BufReader, Read};
use std::path::Path;

use npyz::{DType, NpyFile, Order, TypeChar};
use num_complex::{Complex32, Complex64};

use super::collect::Sink;
use super::source::{Source, failure, refusal};
use crate::error::Result;
use crate::scalar::Number;

pub(super) fn read(source: Source, sink: &mut dyn Sink) -> Result<()> {
    let array = Array::open(source)?;
    let shape = match array.shape[..] {
        [] => (1, 1),
        [len] => (len, 1),
        [rows, columns] => (rows, columns),
        ref axes => {
            return Err(refusal(array.path, format!("the array has {} axes, not one or two", axes.len())));
        }
    };
    sink.declare(shape)?;
    array.is_complex.then(|| sink.turn_complex()).transpose()?;
    let by_rows = array.by_rows;
    array.enumerate().try_for_each(|(k, value)| sink.push_dense(place(k, shape, by_rows), value?, None))
}

/// The row and the column of an array's `k`-th number, in C's order if `by_rows`, and else in Fortran's.
pub(super) fn place(k: usize, (rows, columns): (usize, usize), by_rows: bool) -> (usize, usize) {
    if by_rows { (k / columns, k % columns) } else { (k % rows, k / rows) }
}

/// The first string of an array.
pub(super) fn word(source: Source) -> Result<String> {
    let path = source.path;
    let mut words = open(source)?.data::<String>().map_err(|error| refusal(path, error))?;
    Ok(words.next().transpose().map_err(failure(path))?.unwrap_or_default())
}

/// Gives its numbers in the order of the file.
pub(super) struct Array<'a> {
    pub(super) shape: Vec<usize>,
    /// Whether the last axis is the fastest, as in C.
    pub(super) by_rows: bool,
    pub(super) is_complex: bool,
    path: &'a Path,
    numbers: Numbers<'a>,
}

impl<'a> Array<'a> {
    pub(super) fn open(source: Source<'a>) -> Result<Self> {
        let path = source.path;
        let file = open(source)?;
        Ok(Self {
            shape: file.shape().iter().map(|&len| len as usize).collect(),
            by_rows: file.order() == Order::C,
            is_complex: matches!(file.dtype(), DType::Plain(kind) if kind.type_char() == TypeChar::Complex),
            path,
            numbers: numbers(path, file)?,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.shape.iter().product()
    }
}

impl Iterator for Array<'_> {
    type Item = Result<Complex64>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.numbers.next()?.map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => refusal(self.path, "the array is truncated"),
            _ => failure(self.path)(error),
        }))
    }
}

type Numbers<'a> = Box<dyn Iterator<Item = io::Result<Complex64>> + 'a>;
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

fn numbers<'a>(path: &Path, file: File<'a>) -> Result<Numbers<'a>> {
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
    Ok(match (kind.type_char(), kind.size_field()) {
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
    })
}
