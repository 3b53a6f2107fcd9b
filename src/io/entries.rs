//! The entries on a block of lines. Blocks are parsed side by side, so none knows where in the file it is.

use std::path::Path;

use super::banner::Layout;
use super::lines::{Line, Lines, exact_in, is_line_end};
use crate::error::Result;
use crate::real::Real;

/// Row, column and value or its real part, from 0. In an array, the place is filled in later.
pub(super) type Entry<T> = (u32, u32, T);

/// What each line of a body must hold.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub(super) layout: Layout,
    pub(super) shape: (usize, usize),
    /// False for a vector whose coordinates are rows alone.
    pub(super) has_columns: bool,
    pub(super) is_complex: bool,
}

pub(super) struct Parsed<T> {
    /// One for each line of data, up to the first that is wrong.
    pub(super) entries: Vec<Entry<T>>,
    /// Beside them, in a complex file.
    pub(super) imaginary: Vec<T>,
    /// The places among them of the values that have underflowed, with the numbers of their lines within the block.
    pub(super) underflows: Vec<(usize, usize)>,
    pub(super) is_whole: bool,
    pub(super) lines: usize,
    /// The number of the last entry's line within the block.
    pub(super) last_entry: usize,
}

impl Form {
    /// `scratch` spares the result from growing.
    pub(super) fn parse<T: Real>(self, text: &str, scratch: &mut Vec<Entry<T>>) -> Parsed<T> {
        let (mut lines, mut last_entry, mut underflows) = (Lines::new(Path::new(""), text, 0), 0, Vec::new());
        let mut imaginary = Vec::new();
        scratch.clear();
        let is_whole = loop {
            let (entry, part) = if let Some((entry, length)) = self.plain_entry(lines.rest().as_bytes()) {
                last_entry = lines.seen() + 1;
                lines.pass(length);
                entry
            } else {
                let Some(line) = lines.find(Line::has_data) else { break true };
                let Ok((entry, underflowed)) = self.entry(line) else { break false };
                underflows.extend(underflowed.then_some((scratch.len(), line.number)));
                last_entry = line.number;
                entry
            };
            scratch.push(entry);
            if self.is_complex {
                imaginary.push(part);
            }
        };
        Parsed { entries: scratch.clone(), imaginary, underflows, is_whole, lines: lines.seen(), last_entry }
    }

    /// With its imaginary part, and whether its value has underflowed.
    pub(super) fn entry<T: Real>(self, line: Line) -> Result<((Entry<T>, T), bool)> {
        let mut words = line.words();
        let (row, column) = match self.layout {
            Layout::Array => (0, 0),
            _ if !self.has_columns => (words.index("row", self.shape.0)?, 0),
            _ => (words.index("row", self.shape.0)?, words.index("column", self.shape.1)?),
        };
        let (value, first) =
            if self.layout == Layout::Pattern { (T::one(), false) } else { words.value("value")? };
        let (part, second) =
            if self.is_complex { words.value("imaginary part")? } else { (T::zero(), false) };
        words.finish()?;
        Ok((((row as u32, column as u32, value), part), first || second))
    }

    /// The same in one pass over a line as programs write it, with the line's length. It leaves all else to `entry`.
    #[inline]
    fn plain_entry<T: Real>(self, bytes: &[u8]) -> Option<((Entry<T>, T), usize)> {
        let mut rest = after_blanks(bytes);
        let (row, column) = match self.layout {
            Layout::Array => (0, 0),
            _ if !self.has_columns => return None,
            _ => (plain_index(&mut rest, self.shape.0)?, plain_index(&mut rest, self.shape.1)?),
        };
        let value = if self.layout == Layout::Pattern { T::one() } else { plain_value(&mut rest)? };
        let part = if self.is_complex { plain_value(&mut rest)? } else { T::zero() };
        is_line_end(*rest.first()?).then_some((((row, column, value), part), bytes.len() - rest.len()))
    }
}

/// Takes a number, which must end its word, and the blanks after it.
#[inline]
fn plain_value<T: Real>(rest: &mut &[u8]) -> Option<T> {
    let (number, length) = fast_float2::parse_partial(*rest).ok()?;
    let ends = rest.get(length)?.is_ascii_whitespace();
    *rest = after_blanks(&rest[length..]);
    exact_in(number).filter(|_| ends)
}

/// Takes an index from 1, which must end its word, and the blanks after it.
#[inline]
fn plain_index(rest: &mut &[u8], len: usize) -> Option<u32> {
    let (mut index, mut digits) = (0, 0);
    while digits < 10 && rest.get(digits)?.is_ascii_digit() {
        (index, digits) = (10 * index + u64::from(rest[digits] - b'0'), digits + 1);
    }
    let fits = (1..=len as u64).contains(&index) && rest.get(digits)?.is_ascii_whitespace();
    *rest = after_blanks(&rest[digits..]);
    fits.then(|| index as u32 - 1)
}

#[inline]
fn after_blanks(mut bytes: &[u8]) -> &[u8] {
    while let [b' ' | b'\t', rest @ ..] = bytes {
        bytes = rest;
    }
    bytes
}
