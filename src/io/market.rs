//! A Matrix Market file after its banner. Memory follows the entries found, never the counts declared.

use std::collections::HashSet;
use std::path::Path;

use rayon::prelude::*;

use super::banner::{Banner, Layout, Symmetry};
use super::collect::Underflow;
use super::entries::{Entry, Form, Parsed};
use super::foreign;
use super::lines::{Line, Lines};
use super::listing::{Block, Listing, Share};
use super::source::{Content, refusal};
use super::text::{Idle, Text, decode};
use crate::backend::require_host_memory;
use crate::csr::host::validate::check_shape;
use crate::error::{Error, Result, check_index};
use crate::real::Real;

pub(super) fn after_banner<T: Real>(mut text: Text, banner: Banner, wanted: Content) -> Result<Listing<T>> {
    let (missing, most_characters) = (Line::at(text.path, text.lines_seen), text.most_characters);
    let size_line = |line: Line| match line.has_data() {
        true => Body::new(line, banner, most_characters, wanted.share()).map(Some),
        false if foreign::is_amgx_system(line.text) => Err(line.error(foreign::AMGX)),
        false => Ok(None),
    };
    let mut body = text.visit(size_line)?.ok_or_else(|| missing.error("the size line is missing"))?;
    wanted.check(text.path, body.form.shape)?;
    body.lines = text.lines_seen;

    // One set of blocks is read while the one before it is parsed.
    let mut buffers = [(); 2].map(|()| vec![Vec::new(); (4 * rayon::current_num_threads()).min(64)]);
    let ([this, next], path, form) = (&mut buffers, text.path, body.form);
    let mut fill = |blocks: &mut [Vec<u8>]| blocks.iter_mut().try_for_each(|block| text.next_block(block));
    fill(this)?;
    while !this[0].is_empty() {
        let parse = |scratch: &mut _, block: &Vec<u8>| form.parse(&decode(block), scratch);
        let (filled, parsed): (_, Vec<_>) =
            rayon::join(|| fill(next), || this.par_iter().map_init(Vec::new, parse).collect());
        this.iter().zip(parsed).try_for_each(|(block, parsed)| body.append(path, block, parsed))?;
        filled?;
        std::mem::swap(this, next);
    }
    let Body { declared, found, last_entry, listing, .. } = body;
    if found < declared {
        let cause = format!("the file is truncated: {declared} entries declared, {found} found");
        return Err(Line::at(path, last_entry).error(cause));
    }
    listing.check_diagonal().map_err(|error| refusal(path, error))?;
    Ok(listing)
}

/// The blocks so far, checked against each other and the size line.
struct Body<T: Real> {
    form: Form,
    listing: Listing<T>,
    declared: usize,
    /// The most entries that the file can hold, for each rank.
    possible: usize,
    found: usize,
    lines: usize,
    last_entry: usize,
    idle: Idle,
    /// Where the next value of an array goes.
    cell: (usize, usize),
    /// Which triangle the first entry off the diagonal lay in.
    lower: Option<bool>,
    /// The positions written in the file; filled only once both triangles have turned up.
    given: HashSet<(u32, u32)>,
}

impl<T: Real> Body<T> {
    fn new(
        size: Line,
        Banner { layout, symmetry, is_vector, is_complex }: Banner,
        most_characters: Option<u64>,
        share: Share,
    ) -> Result<Self> {
        let mut words = size.words();
        let sizes = size.before_comment().split_whitespace().count();
        let has_columns = if layout == Layout::Array { sizes > 1 } else { sizes > 2 || !is_vector };
        let rows = words.count("number of rows")?;
        let shape @ (_, columns) = (rows, if has_columns { words.count("number of columns")? } else { 1 });
        check_shape(shape).map_err(|error| size.error(error))?;
        if symmetry != Symmetry::General && rows != columns {
            return Err(size.error(format!(
                "the banner declares a symmetry, but the matrix is not square: {rows} x {columns}"
            )));
        }
        let declared = match (layout, symmetry) {
            (Layout::Array, Symmetry::General) => rows * columns,
            (Layout::Array, Symmetry::Symmetric | Symmetry::Hermitian) => rows * (rows + 1) / 2,
            (Layout::Array, Symmetry::Skew) => rows * rows.saturating_sub(1) / 2,
            _ => words.count("number of entries")?,
        };
        words.finish()?;
        check_index("the number of entries", declared as u128).map_err(|error| size.error(error))?;
        // A file that is too short for its count is truncated, which says more than a lack of memory.
        let possible = most_characters.map_or(declared, |most| declared.min(most as usize / 2)) / share.ranks;
        let listing = Listing::empty(shape, symmetry, is_complex, share);
        listing.require_room(possible, 0)?;
        Ok(Self {
            form: Form { layout, shape, has_columns, is_complex },
            listing,
            declared,
            possible,
            found: 0,
            lines: 0,
            last_entry: size.number,
            idle: Idle::default(),
            cell: (first_row(symmetry, 0), 0),
            lower: None,
            given: HashSet::new(),
        })
    }

    fn append(&mut self, path: &Path, block: &[u8], parsed: Parsed<T>) -> Result<()> {
        let Parsed { mut entries, imaginary, underflows, is_whole, lines, last_entry } = parsed;
        let (room, count, form, seen) = (self.declared - self.found, entries.len(), self.form, self.lines);
        let on_entry = |index: usize, error: &dyn Fn(Line) -> Error| {
            let text = decode(block);
            error(Lines::new(path, &text, seen).filter(Line::has_data).nth(index).expect("it was parsed"))
        };
        entries.truncate(room);
        if form.layout == Layout::Array {
            self.place(&mut entries);
        }
        let mut own = Block { entries, imaginary };
        if let Some((index, cause)) = self.breach_of_symmetry(&own)? {
            return Err(on_entry(index, &|line| line.error(&cause)));
        }
        if count + usize::from(!is_whole) > room {
            let cause = format!("more entries than the {} declared", self.declared);
            return Err(on_entry(room, &|line| line.error(&cause)));
        } else if !is_whole {
            return Err(on_entry(count, &|line| form.entry::<T>(line).expect_err("it was refused")));
        }
        self.idle.count(path, block.len(), count > 0)?;
        for (index, line) in underflows {
            let (row, column, _) = own.entries[index];
            self.listing.underflows.push(Underflow { row, column, line: Some(seen + line) });
        }
        if form.layout == Layout::Array || self.listing.share.ranks > 1 {
            let keeps = self.listing.share.keeps(form.shape);
            own.retain(&|row, column, is_zero| {
                keeps(row, column) && !(is_zero && form.layout == Layout::Array)
            });
        }
        if count > 0 {
            self.last_entry = seen + last_entry;
        }
        (self.found, self.lines) = (self.found + count, seen + lines);
        self.listing.nnz += own.entries.len();
        if self.listing.symmetry != Symmetry::General {
            self.listing.nnz += own.entries.iter().filter(|(row, column, _)| row != column).count();
        }
        self.listing.blocks.extend((!own.entries.is_empty()).then_some(own));
        Ok(())
    }

    /// Gives the values of an array their places.
    fn place(&mut self, entries: &mut [Entry<T>]) {
        for entry in entries {
            let (row, column) = self.cell;
            (entry.0, entry.1) = (row as u32, column as u32);
            self.cell = match row + 1 < self.form.shape.0 {
                true => (row + 1, column),
                false => (first_row(self.listing.symmetry, column + 1), column + 1),
            };
        }
    }

    /// The first of these entries that the banner's symmetry forbids, and why.
    fn breach_of_symmetry(&mut self, block: &Block<T>) -> Result<Option<(usize, String)>> {
        let (symmetry, entries) = (self.listing.symmetry, &block.entries);
        if symmetry == Symmetry::General {
            return Ok(None);
        }
        let keeps = self.listing.share.keeps(self.form.shape);
        for (index, &(row, column, value)) in entries.iter().enumerate() {
            if row == column
                && symmetry == Symmetry::Skew
                && [value, block.imaginary_part(index)] != [T::zero(); 2]
            {
                return Ok(Some((index, "a skew-symmetric matrix has only zeros on its diagonal".into())));
            } else if row != column
                && self.form.layout != Layout::Array
                && keeps(row, column)
                && self.repeats_its_mirror((row, column), &entries[..index])?
            {
                let (row, column) = (row + 1, column + 1);
                let cause = format!(
                    "the banner declares a symmetry, but both ({column}, {row}) and ({row}, {column}) are given; declare the matrix general or keep one triangle"
                );
                return Ok(Some((index, cause)));
            }
        }
        Ok(None)
    }

    /// For an entry that follows the blocks so far and those `before` it in its own.
    fn repeats_its_mirror(&mut self, (row, column): (u32, u32), before: &[Entry<T>]) -> Result<bool> {
        if self.given.is_empty() {
            if *self.lower.get_or_insert(row > column) == (row > column) {
                return Ok(false);
            }
            // The table doubles as it grows, beside the entries that are still to come.
            require_host_memory("the file's entries in both triangles", 48 * self.possible as u128)?;
            let earlier = self.listing.blocks.iter().flat_map(|block| &block.entries).chain(before);
            self.given.extend(earlier.map(|&(row, column, _)| (row, column)));
        }
        self.given.insert((row, column));
        Ok(self.given.contains(&(column, row)))
    }
}

/// Where an array's column starts.
fn first_row(symmetry: Symmetry, column: usize) -> usize {
    match symmetry {
        Symmetry::General => 0,
        Symmetry::Symmetric | Symmetry::Hermitian => column,
        Symmetry::Skew => column + 1,
    }
}
