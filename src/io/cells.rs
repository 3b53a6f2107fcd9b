//! What separates the cells of a table, and what its commas mean.

use std::io::{Cursor, SeekFrom};

use num_complex::Complex64;

use super::lines::{IMAGINARY_UNITS, Line, SIGNS, complex_number, number, quote};
use crate::error::{Error, Result};

/// Splits lines into cells.
pub(super) struct Cells {
    /// `None` for any run of blanks.
    separator: Option<u8>,
    /// Making one costs more than reading a line, so it is rewound for each.
    reader: csv::Reader<Cursor<Vec<u8>>>,
    record: csv::StringRecord,
}

impl Cells {
    /// For a table of these `lines`. `is_column_count` tells whether anything else confirms that a line has so many
    /// cells.
    pub(super) fn new<'a>(
        lines: impl Iterator<Item = Line<'a>> + Clone,
        is_column_count: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        let separator = separator(lines, is_column_count)?;
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(separator.unwrap_or(b' '));
        Ok(Self {
            separator,
            reader: builder.from_reader(Cursor::default()),
            record: csv::StringRecord::new(),
        })
    }

    pub(super) fn words(&mut self, line: Line) -> Result<impl Iterator<Item = &str>> {
        if self.separator.is_some() {
            line.raw.as_bytes().clone_into(self.reader.get_mut().get_mut());
            self.reader
                .seek_raw(SeekFrom::Start(0), csv::Position::new())
                .map_err(|error| line.error(error))?;
            self.reader.read_record(&mut self.record).map_err(|error| line.error(error))?;
        } else {
            // A space that does not break marks thousands, and so separates nothing.
            self.record.clear();
            self.record.extend(line.text.split_ascii_whitespace());
        }
        Ok(self.record.iter().map(|cell| cell.trim().trim_matches('"')))
    }

    /// `None` stands for an empty cell. Those at the end are left out.
    pub(super) fn numbers(&mut self, line: Line) -> Result<Vec<Option<Complex64>>> {
        // Among separating commas, a quoted one may as well mark thousands.
        let commas_separate = self.separator == Some(b',');
        let with_comma = |cell: &str| {
            number(&cell.replacen(',', ".", 1))
                .map(Complex64::from)
                .filter(|_| !(commas_separate && has_thousands(cell)))
        };
        let parse = |cell: &str| match cell {
            "" => Ok(None),
            _ => complex_number(cell)
                .or_else(|| with_comma(cell))
                .map(Some)
                .ok_or_else(|| not_a_number(line, cell)),
        };
        // The second half of `1 -2i` must not pass for a column of its own.
        let is_half = |word: &&str| {
            word.starts_with(SIGNS) && word.strip_suffix(IMAGINARY_UNITS).and_then(number).is_some()
        };
        if let Some(half) =
            line.text.split_ascii_whitespace().skip(1).find(is_half).filter(|_| self.separator.is_none())
        {
            return Err(line.error(format!(
                "{} may belong to the number before it; write it as 1-2i or 0-2i",
                quote(half)
            )));
        }
        let mut cells = self.words(line)?.map(parse).collect::<Result<Vec<_>>>()?;
        while cells.pop_if(|cell| cell.is_none()).is_some() {}
        Ok(cells)
    }
}

pub(super) fn not_a_number(line: Line, word: &str) -> Error {
    line.error(format!("the value {} is not a number", quote(word)))
}

/// Unless it is the comma, any comma is a decimal one.
fn separator<'a>(
    lines: impl Iterator<Item = Line<'a>> + Clone,
    is_column_count: impl Fn(usize) -> bool,
) -> Result<Option<u8>> {
    let Some(first) = lines.clone().next() else { return Ok(None) };
    if lines.clone().all(|line| has_decimal_comma(line.text) || has_thousands(line.text)) {
        return match is_column_count(first.text.split(',').count()) {
            true => Ok(Some(b',')),
            false => Err(first.error(format!(
                "{} may be one number or several; use decimal points and no marks for thousands, or name the columns in a header",
                quote(first.text)
            ))),
        };
    }
    let with_commas = || {
        let words = |line: Line<'a>| {
            line.text.split([' ', '\t', ';']).map(move |word| (line, word.trim_matches('"')))
        };
        lines.clone().flat_map(words).filter(|(_, word)| word.contains(','))
    };
    let has_semicolons = lines.clone().any(|line| line.text.contains(';'));
    if !has_semicolons && !with_commas().all(|(_, word)| has_decimal_comma(word)) {
        return Ok(Some(b','));
    } else if let Some((line, word)) = with_commas().next()
        && (lines.clone().any(|line| line.text.contains('.'))
            || with_commas().all(|(_, word)| has_thousands(word)))
    {
        let cause = "may be a decimal one or not; use decimal points, and no marks for thousands";
        return Err(line.error(format!("the comma in {} {cause}", quote(word))));
    }
    // A program writes a tab for every cell, also an empty one. Tabs that only align come in any number.
    let tabs = |line: Line| line.raw.matches('\t').count();
    let is_tabbed =
        |line: Line| tabs(line) == tabs(first) && line.raw.split('\t').all(|cell| !cell.trim().contains(' '));
    Ok(if has_semicolons {
        Some(b';')
    } else {
        (tabs(first) > 0 && lines.clone().all(is_tabbed)).then_some(b'\t')
    })
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// As in `-2,5e3`.
fn has_decimal_comma(word: &str) -> bool {
    word.trim_start_matches(['-', '+']).split_once(',').is_some_and(|(whole, rest)| {
        let (fraction, power) = rest.split_once(['e', 'E']).unwrap_or((rest, "0"));
        [whole, fraction, power.trim_start_matches(['-', '+'])].into_iter().all(is_digits)
    })
}

/// As in `1,234`, `1,234.5`, `1.234,5` or `1 234,5`.
fn has_thousands(word: &str) -> bool {
    let is_written_with = |(mark, point): (char, char)| {
        let (whole, fraction) = word.split_once(point).unwrap_or((word, "0"));
        let Some((head, groups)) = whole.trim_start_matches(['-', '+']).split_once(mark) else {
            return false;
        };
        let is_head = is_digits(head) && head.len() <= 3 && !head.starts_with('0');
        is_head && is_digits(fraction) && groups.split(mark).all(|group| is_digits(group) && group.len() == 3)
    };
    word.contains(',') && [(',', '.'), ('.', ','), (' ', ',')].into_iter().any(is_written_with)
}
