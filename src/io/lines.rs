//! Numbered lines, and the numbers on them.

use std::fmt::Display;
use std::path::Path;
use std::str::SplitWhitespace;

use crate::error::{Error, Result};
use crate::real::Real;

/// A line that is not blank.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    path: &'a Path,
    number: usize,
    pub(super) text: &'a str,
}

/// Takes LF, CRLF and a lone CR as line ends.
pub(super) fn lines<'a>(path: &'a Path, text: &'a str) -> impl Iterator<Item = Line<'a>> + Clone {
    let all = text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    (1..)
        .zip(all)
        .map(move |(number, text)| Line { path, number, text: text.trim() })
        .filter(|line| !line.text.is_empty())
}

impl<'a> Line<'a> {
    /// Stands in for the first line of an empty file.
    pub(super) fn first(path: &'a Path) -> Self {
        Self { path, number: 1, text: "" }
    }

    pub(super) fn error(&self, cause: impl Display) -> Error {
        Error::Parse { path: self.path.into(), line: self.number, cause: cause.to_string() }
    }

    pub(super) fn has_data(&self) -> bool {
        !self.text.starts_with(['%', '#'])
    }

    /// The words before any comment. A mark inside a word, as in `1.#INF`, starts none.
    pub(super) fn words(self) -> Words<'a> {
        let comment = self
            .text
            .match_indices(['%', '#'])
            .find(|(at, _)| self.text[..*at].ends_with(char::is_whitespace));
        Words {
            line: self,
            rest: self.text[..comment.map_or(self.text.len(), |(at, _)| at)].split_whitespace(),
        }
    }
}

pub(super) struct Words<'a> {
    line: Line<'a>,
    rest: SplitWhitespace<'a>,
}

impl<'a> Words<'a> {
    pub(super) fn count(&mut self, what: &str) -> Result<usize> {
        let word = self.next(what)?;
        word.parse().map_err(|_| {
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

    pub(super) fn value<T: Real>(&mut self) -> Result<T> {
        let word = self.next("value")?;
        // Fortran writes D for the exponent of a double.
        let number = word.parse::<f64>().or_else(|_| word.replacen(['D', 'd'], "e", 1).parse());
        let fault = match number {
            Ok(number) if !T::of(number).is_finite() => format!("is not finite in {}", T::NAME),
            Ok(number) if (T::of(number).widen() - number).abs() > T::EPSILON * number.abs() => {
                format!("is too small for {}", T::NAME)
            }
            Ok(number) => return Ok(T::of(number)),
            Err(_) if word.contains(',') => {
                "is not a number; use a decimal point, and spaces between numbers".into()
            }
            Err(_) => "is not a number".into(),
        };
        Err(self.line.error(format!("the value {} {fault}", quote(word))))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rest.clone().next().is_none()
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

/// Short and escaped, since the file may not be text at all.
pub(super) fn quote(word: &str) -> String {
    format!("{:?}", word.chars().take(40).collect::<String>())
}
