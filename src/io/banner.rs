//! The first line of a Matrix Market file.

use super::lines::{Line, quote};
use crate::error::Result;

pub(super) const ONLY_REAL: &str = "complex values stand where real ones are needed";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    Coordinate,
    /// Coordinates without values; every entry is 1.
    Pattern,
    Array,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Symmetry {
    General,
    Symmetric,
    Hermitian,
    Skew,
}

#[derive(Clone, Copy)]
pub(super) struct Banner {
    pub(super) layout: Layout,
    pub(super) symmetry: Symmetry,
    /// Whether sizes and coordinates may leave out the one column.
    pub(super) is_vector: bool,
    pub(super) is_complex: bool,
}

impl Banner {
    pub(super) fn is_on(line: &Line) -> bool {
        after_mark(line).is_some()
    }

    pub(super) fn parse(line: &Line, takes_complex: bool) -> Result<Self> {
        let text = after_mark(line).ok_or_else(|| line.error("no %%MatrixMarket banner"))?;
        let unknown = |word: &str, known: &str| {
            line.error(format!("the banner has {} where {known} belongs", quote(word)))
        };
        let [object, format, field, symmetry] = text.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(line
                .error("the banner needs four words, as in %%MatrixMarket matrix coordinate real general"));
        };
        if !matches!(object, "matrix" | "vector") {
            return Err(unknown(object, "matrix or vector"));
        }
        let layout = match (format, field) {
            (_, "complex") if !takes_complex => return Err(line.error(ONLY_REAL)),
            ("coordinate", "pattern") => Layout::Pattern,
            ("coordinate", "real" | "double" | "integer" | "complex") => Layout::Coordinate,
            ("array", "real" | "double" | "integer" | "complex") => Layout::Array,
            ("coordinate", _) => return Err(unknown(field, "real, complex, integer or pattern")),
            ("array", _) => return Err(unknown(field, "real, complex or integer")),
            _ => return Err(unknown(format, "coordinate or array")),
        };
        let symmetry = match symmetry {
            "general" => Symmetry::General,
            "hermitian" if field == "complex" => Symmetry::Hermitian,
            "symmetric" | "hermitian" => Symmetry::Symmetric,
            "skew-symmetric" => Symmetry::Skew,
            _ => return Err(unknown(symmetry, "general, symmetric, hermitian or skew-symmetric")),
        };
        Ok(Self { layout, symmetry, is_vector: object == "vector", is_complex: field == "complex" })
    }
}

/// Writers that pass the banner through printf lose one of its percent signs.
fn after_mark(line: &Line) -> Option<String> {
    let text = line.text.strip_prefix('%')?.trim_start_matches('%').trim_start().to_ascii_lowercase();
    text.strip_prefix("matrixmarket").map(String::from)
}
