//! Columns of numbers in plain text, as spreadsheets, NumPy, pandas, R and MATLAB save them.
//!
//! Only the whole table tells what a comma means, so its lines are kept until the end. The number of rows is known,
//! which bounds them, and shows whether a line of numbers was taken for a title.

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::path::Path;

use num_complex::Complex64;

use super::cells::{Cells, not_a_number};
use super::collect::Sink;
use super::lines::{Line, complex_number, quote};
use super::source::refusal;
use crate::backend::require_host_memory;
use crate::error::{Error, Result};

/// Lines of text above the numbers.
const MOST_TITLES: usize = 1000;
/// What a spreadsheet writes for a formula that fails. They are no comments.
const FAILED_CELLS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"];

pub(super) struct Table<'a> {
    path: &'a Path,
    rows: usize,
    titles: usize,
    /// The last line of text above the numbers, with its number.
    header: Option<(usize, String)>,
    /// The last comment there, which is how NumPy writes a header.
    comment: String,
    /// The lines of numbers one after another, and the number and the end of each.
    text: String,
    ends: Vec<(usize, usize)>,
}

impl<'a> Table<'a> {
    pub(super) fn new(path: &'a Path, rows: usize) -> Self {
        Self {
            path,
            rows,
            titles: 0,
            header: None,
            comment: String::new(),
            text: String::new(),
            ends: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, line: Line) -> Result<()> {
        let is_failed = FAILED_CELLS.iter().any(|cell| line.text.contains(cell));
        if !line.has_data() && !is_failed {
            if self.ends.is_empty() {
                line.text.clone_into(&mut self.comment);
            }
            return Ok(());
        }
        let text = if is_failed || line.before_comment() == line.text {
            line.raw
        } else {
            line.before_comment().trim_end()
        };
        match words(text).find(|word| complex_number(word).is_none()) {
            Some(word) if is_failed || !self.ends.is_empty() || self.titles >= MOST_TITLES => {
                Err(not_a_number(line, word))
            }
            Some(_) => {
                (self.titles, self.header) = (self.titles + 1, Some((line.number, text.to_owned())));
                Ok(())
            }
            // A spreadsheet writes the separators of its empty rows.
            None if words(text).next().is_none() => Ok(()),
            // One line more may be a header of numbers.
            None if self.ends.len() > self.rows => Err(refusal(
                self.path,
                format!("the file has more than {} rows, but the matrix has {}", self.ends.len(), self.rows),
            )),
            None => {
                if self.text.capacity() - self.text.len() < text.len() {
                    require_host_memory("the file's text", 4 * (self.text.len() + text.len()) as u128)?;
                }
                self.text.push_str(text);
                self.ends.push((line.number, self.text.len()));
                Ok(())
            }
        }
    }

    pub(super) fn finish(self, sink: &mut dyn Sink) -> Result<()> {
        let Some(first) = self.lines().next() else {
            let last = self.header().and_then(|line| {
                Some(not_a_number(line, words(line.text).find(|word| complex_number(word).is_none())?))
            });
            return last.map_or_else(|| sink.declare((0, 1)), Err);
        };
        let mut cells = Cells::new(self.lines(), |count| self.has_columns(count))?;
        let first_cells = cells.numbers(first)?;
        self.refuse_other_formats(first, &first_cells)?;
        // pandas numbers the columns that have no names.
        let are_numbered = (0..)
            .zip(first_cells.iter().skip_while(|cell| cell.is_none()))
            .all(|(k, name)| *name == Some(f64::from(k).into()));
        let is_header = self.ends.len() == self.rows + 1 && first_cells.len() > 1 && are_numbered;
        let rows = || self.lines().skip(is_header.into());
        let Some(top) = rows().next() else { return sink.declare((0, 1)) };
        let form: Vec<bool> = cells.numbers(top)?.iter().map(Option::is_some).collect();
        // pandas and R leave the column of row labels without a name. R may leave out its cell too, but then quotes
        // the labels.
        let mut is_labelled = false;
        if let Some(header) =
            if is_header { Some(first) } else { self.header() }.filter(|_| form.len() > 1 && form[0])
        {
            let names: Vec<bool> = cells.words(header)?.map(|name| !name.is_empty()).collect();
            is_labelled = names.first() == Some(&false)
                || names.len() + 1 == form.len() && top.text.starts_with('"') && !top.text.ends_with('"');
        }
        self.declare(
            sink,
            (rows().count(), form.iter().skip(is_labelled.into()).filter(|&&filled| filled).count()),
        )?;

        let mut labels = HashSet::new();
        for (row, line) in rows().enumerate() {
            let values = cells.numbers(line)?;
            if !values.iter().map(Option::is_some).eq(form.iter().copied()) {
                return Err(
                    line.error("its numbers do not stand in the same columns as those of the first row")
                );
            }
            let mut values = values.into_iter().flatten();
            if is_labelled
                && !values
                    .next()
                    .is_some_and(|label| label == label.re.trunc().into() && labels.insert(label.re as i64))
            {
                return Err(line.error(
                    "the first column has no name, but does not number the rows either; name it or delete it",
                ));
            }
            values
                .enumerate()
                .try_for_each(|(column, value)| sink.push_dense((row, column), value, Some(line.number)))?;
        }
        Ok(())
    }

    fn lines(&self) -> impl Iterator<Item = Line<'_>> + Clone {
        let starts = std::iter::once(0).chain(self.ends.iter().map(|&(_, end)| end));
        starts
            .zip(&self.ends)
            .map(|(start, &(number, end))| Line::with(self.path, number, &self.text[start..end]))
    }

    fn header(&self) -> Option<Line<'_>> {
        self.header.as_ref().map(|(number, text)| Line::with(self.path, *number, text))
    }

    /// Whether the header has so many names between commas, or the only line must have so many numbers.
    fn has_columns(&self, count: usize) -> bool {
        let header = self.header().map_or(&*self.comment, |line| line.text);
        // A title has blanks after its commas.
        header.split(',').count() == count && !header.contains(", ")
            || (self.ends.len(), self.rows) == (1, count)
    }

    /// Lists of indices and values would pass for tables.
    fn refuse_other_formats(&self, first: Line, cells: &[Option<Complex64>]) -> Result<()> {
        let (rows, below) = (self.rows as f64, self.ends.len() as f64 - 1.0);
        let starts_with_indices =
            |line: Line| line.text.split_whitespace().take(2).all(|word| word.parse::<NonZeroU32>().is_ok());
        match Vec::from_iter(
            cells.iter().map(|cell| cell.filter(|number| number.im == 0.0).map(|number| number.re)),
        )[..]
        {
            _ if self.header.is_some() => Ok(()),
            [Some(len), Some(_), Some(entries)]
                if [len, entries] == [rows, below] && self.lines().all(starts_with_indices) =>
            {
                Err(first.error("this looks like the size line of coordinates; add a banner, or a header"))
            }
            [Some(low), Some(high)] if [high - low + 1.0, below] == [rows; 2] && first.text.contains(' ') => {
                Err(first.error("this looks like a hypre IJ vector; delete this line and the first column"))
            }
            _ => Ok(()),
        }
    }

    fn declare(&self, sink: &mut dyn Sink, shape: (usize, usize)) -> Result<()> {
        sink.declare(shape).map_err(|error| match self.header() {
            Some(line) if shape.0 < self.rows => Error::InvalidArgument(format!(
                "{error}; line {}, {}, was taken for a header",
                line.number,
                quote(line.text)
            )),
            None if shape.0 == self.rows + 1 => Error::InvalidArgument(format!(
                "{error}; if line {} is a header or a count, delete it",
                self.ends[0].0
            )),
            _ => error,
        })
    }
}

/// Whatever the separator.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || ",;\"".contains(c)).filter(|word| !word.is_empty())
}
