//! Numbered lines, and the numbers on them.

use std::fmt::Display;
use std::path::Path;
use std::str::SplitWhitespace;

use num_complex::Complex64;

use crate::error::{Error, Result};
use crate::real::Real;

/// A line that is not blank.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    path: &'a Path,
    pub(super) number: usize,
    /// Without the blanks at its ends, and with them.
    pub(super) text: &'a str,
    pub(super) raw: &'a str,
}

/// Takes LF, CRLF and a lone CR as line ends. CRs before a CRLF belong to it.
pub(super) struct Lines<'a> {
    path: &'a Path,
    rest: &'a str,
    seen: usize,
}

impl<'a> Lines<'a> {
    /// For a text that follows so many lines.
    pub(super) fn new(path: &'a Path, text: &'a str, seen: usize) -> Self {
        Self { path, rest: text, seen }
    }

    pub(super) fn seen(&self) -> usize {
        self.seen
    }

    pub(super) fn rest(&self) -> &'a str {
        self.rest
    }

    /// Passes the next line, which has so many bytes before its end.
    #[inline]
    pub(super) fn pass(&mut self, bytes: usize) {
        let end = &self.rest.as_bytes()[bytes..];
        let returns = end.iter().take_while(|&&byte| byte == b'\r').count();
        let (length, lines) =
            if end.get(returns) == Some(&b'\n') { (returns + 1, 1) } else { (returns, returns) };
        self.rest = &self.rest[bytes + length..];
        self.seen += lines.max(1);
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    fn next(&mut self) -> Option<Line<'a>> {
        while !self.rest.is_empty() {
            let length = self.rest.bytes().position(is_line_end).unwrap_or(self.rest.len());
            let line = Line::with(self.path, self.seen + 1, &self.rest[..length]);
            self.pass(length);
            if !line.text.is_empty() {
                return Some(line);
            }
        }
        None
    }
}

#[inline]
pub(super) fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// The length up to the last line end that further bytes cannot prolong.
pub(super) fn last_line_end(bytes: &[u8]) -> Option<usize> {
    let settled = bytes.iter().rposition(|&byte| byte != b'\r')?;
    bytes[..=settled].iter().rposition(|&byte| is_line_end(byte)).map(|at| at + 1)
}

impl<'a> Line<'a> {
    /// For an error on a line whose text is gone.
    pub(super) fn at(path: &'a Path, number: usize) -> Self {
        Self::with(path, number, "")
    }

    pub(super) fn with(path: &'a Path, number: usize, raw: &'a str) -> Self {
        Self { path, number, text: raw.trim(), raw }
    }

    pub(super) fn error(&self, cause: impl Display) -> Error {
        Error::Parse { path: self.path.into(), line: self.number, cause: cause.to_string() }
    }

    pub(super) fn has_data(&self) -> bool {
        !self.text.starts_with(['%', '#'])
    }

    /// A mark inside a word, as in `1.#INF`, starts no comment.
    pub(super) fn before_comment(self) -> &'a str {
        let comment = self
            .text
            .match_indices(['%', '#'])
            .find(|(at, _)| self.text[..*at].ends_with(char::is_whitespace));
        &self.text[..comment.map_or(self.text.len(), |(at, _)| at)]
    }

    pub(super) fn words(self) -> Words<'a> {
        Words { line: self, rest: self.before_comment().split_whitespace() }
    }
}

pub(super) struct Words<'a> {
    line: Line<'a>,
    rest: SplitWhitespace<'a>,
}

impl<'a> Words<'a> {
    pub(super) fn count(&mut self, what: &str) -> Result<usize> {
        let word = self.next(what)?;
        // NumPy and MATLAB write all of an array in one format, so indices may look like 1.0e+00.
        let whole = || number(word).filter(|number| number.fract() == 0.0 && (0.0..9e15).contains(number));
        word.parse().ok().or_else(|| whole().map(|number| number as usize)).ok_or_else(|| {
            self.line.error(format!(
                "the {what} {} is not a whole number from 0 to {}",
                quote(word),
                usize::MAX
            ))
        })
    }

    /// Reads an index from 1, and returns it from 0.
    pub(super) fn index(&mut self, what: &str, len: usize) -> Result<usize> {
        match self.count(what)? {
            0 => Err(self.line.error(format!("{what} index 0; indices start at 1"))),
            index if index > len => Err(self.line.error(format!("{what} {index} is outside 1..{len}"))),
            index => Ok(index - 1),
        }
    }

    /// With whether it has underflowed.
    pub(super) fn value<T: Real>(&mut self, what: &str) -> Result<(T, bool)> {
        let word = self.next(what)?;
        let fault = match number(word) {
            Some(number) if T::of(number).is_finite() => {
                return Ok((T::of(number), exact_in::<T>(number).is_none()));
            }
            Some(_) => format!("is not finite in {}", T::NAME),
            None if word.contains(',') => {
                "is not a number; use a decimal point, and spaces between numbers".into()
            }
            None => "is not a number".into(),
        };
        Err(self.line.error(format!("the {what} {} {fault}", quote(word))))
    }

    /// Refuses leftovers, which would otherwise be lost in silence.
    pub(super) fn finish(mut self) -> Result<()> {
        self.rest
            .next()
            .map_or(Ok(()), |word| Err(self.line.error(format!("{} is one word too many", quote(word)))))
    }

    fn next(&mut self, what: &str) -> Result<&'a str> {
        self.rest.next().ok_or_else(|| self.line.error(format!("{what} missing")))
    }
}

pub(super) fn number(word: &str) -> Option<f64> {
    // Fortran writes D for the exponent of a double, and word processors have a minus of their own.
    word.parse().or_else(|_| word.replacen(['D', 'd'], "e", 1).replace('−', "-").parse()).ok()
}

pub(super) const SIGNS: [char; 3] = ['+', '-', '−'];
pub(super) const IMAGINARY_UNITS: [char; 4] = ['i', 'j', 'I', 'J'];

/// A real number, or a complex one as NumPy, pandas, MATLAB and R write it: `(1+2j)`, `2j` or `1-2i`.
pub(super) fn complex_number(word: &str) -> Option<Complex64> {
    number(word).map(Complex64::from).or_else(|| {
        let bare = word.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')).unwrap_or(word);
        let both = bare.strip_suffix(IMAGINARY_UNITS)?;
        let split = |(at, _): (usize, &str)| Some(Complex64::new(number(&both[..at])?, number(&both[at..])?));
        both.rmatch_indices(SIGNS).find_map(split).or_else(|| Some(Complex64::new(0.0, number(both)?)))
    })
}

/// The number, if `T` holds it to its full precision.
#[inline]
pub(super) fn exact_in<T: Real>(number: f64) -> Option<T> {
    let value = T::of(number);
    ((value.widen() - number).abs() <= T::EPSILON * number.abs()).then_some(value)
}

/// Short and escaped, since the file may not be text at all.
pub(super) fn quote(word: &str) -> String {
    format!("{:?}", word.chars().take(40).collect::<String>())
}
