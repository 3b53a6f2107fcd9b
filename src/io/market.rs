//! The body of a Matrix Market file. Memory follows the entries found, never the counts declared.

use std::collections::HashSet;

use super::banner::{Banner, Layout, Symmetry};
use super::lines::Line;
use super::read::Triplets;
use crate::error::Result;
use crate::host::validate::check_shape;
use crate::real::Real;

pub(super) fn parse<'a, T: Real>(
    first: Line<'a>,
    rest: impl Iterator<Item = Line<'a>>,
) -> Result<Triplets<T>> {
    let Banner { layout, symmetry } = Banner::parse(&first)?;
    let mut data = rest.filter(Line::has_data);
    let mut last = data.next().ok_or_else(|| first.error("the size line is missing"))?;
    let (shape, declared) = size(last, layout, symmetry)?;

    let mut entries = Entries { symmetry, list: Vec::new(), lower: None, given: HashSet::new() };
    let mut cells =
        (0..shape.1).flat_map(|column| (first_row(symmetry, column)..shape.0).map(move |row| (row, column)));
    let mut found = 0;
    for line in data {
        if found == declared {
            return Err(line.error(format!("more entries than the {declared} declared")));
        }
        let mut words = line.words();
        let (row, column) = match layout {
            Layout::Array => cells.next().expect("as many cells as declared"),
            _ => (words.index("row", shape.0)?, words.index("column", shape.1)?),
        };
        let value = if layout == Layout::Pattern { T::one() } else { words.value()? };
        words.finish()?;
        if layout != Layout::Array || value != T::zero() {
            entries.add(&line, row, column, value)?;
        }
        (found, last) = (found + 1, line);
    }
    if found < declared {
        return Err(last.error(format!("the file is truncated: {declared} entries declared, {found} found")));
    }
    Ok(Triplets { shape, entries: entries.list })
}

/// The shape, and the number of entries that follow.
fn size(line: Line, layout: Layout, symmetry: Symmetry) -> Result<((usize, usize), usize)> {
    let mut words = line.words();
    let (rows, columns) = (words.count("number of rows")?, words.count("number of columns")?);
    check_shape((rows, columns)).map_err(|error| line.error(error))?;
    if symmetry != Symmetry::General && rows != columns {
        return Err(line.error(format!(
            "the banner declares a symmetry, but the matrix is not square: {rows} x {columns}"
        )));
    }
    let declared = match (layout, symmetry) {
        (Layout::Array, Symmetry::General) => rows * columns,
        (Layout::Array, Symmetry::Symmetric) => rows * (rows + 1) / 2,
        (Layout::Array, Symmetry::Skew) => rows * rows.saturating_sub(1) / 2,
        _ => words.count("number of entries")?,
    };
    words.finish()?;
    Ok(((rows, columns), declared))
}

/// Where an array's column starts.
fn first_row(symmetry: Symmetry, column: usize) -> usize {
    match symmetry {
        Symmetry::General => 0,
        Symmetry::Symmetric => column,
        Symmetry::Skew => column + 1,
    }
}

struct Entries<T> {
    symmetry: Symmetry,
    /// With a symmetry, each entry off the diagonal is followed by its mirror image.
    list: Vec<(usize, usize, T)>,
    /// Which triangle the first such entry lay in.
    lower: Option<bool>,
    /// The positions written in the file; filled only once both triangles have turned up.
    given: HashSet<(usize, usize)>,
}

impl<T: Real> Entries<T> {
    fn add(&mut self, line: &Line, row: usize, column: usize, value: T) -> Result<()> {
        let mirrored = match self.symmetry {
            Symmetry::Skew if row == column && value != T::zero() => {
                return Err(line.error("a skew-symmetric matrix has only zeros on its diagonal"));
            }
            Symmetry::Symmetric if row != column => Some(value),
            Symmetry::Skew if row != column => Some(-value),
            _ => None,
        };
        if mirrored.is_some() && self.repeats_its_mirror(row, column) {
            let (row, column) = (row + 1, column + 1);
            return Err(line.error(format!(
                "the banner declares a symmetry, but both ({column}, {row}) and ({row}, {column}) are given; declare the matrix general or keep one triangle"
            )));
        }
        self.list.push((row, column, value));
        self.list.extend(mirrored.map(|value| (column, row, value)));
        Ok(())
    }

    fn repeats_its_mirror(&mut self, row: usize, column: usize) -> bool {
        if self.given.is_empty() {
            if *self.lower.get_or_insert(row > column) == (row > column) {
                return false;
            }
            self.given
                .extend(self.list.iter().filter(|(i, j, _)| i != j).step_by(2).map(|&(i, j, _)| (i, j)));
        }
        self.given.insert((row, column));
        self.given.contains(&(column, row))
    }
}
