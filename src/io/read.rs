//! Sends a file to the reader of its kind.

use std::path::Path;

use super::banner::Banner;
use super::collect::{Collector, check_underflows};
use super::lines::Line;
use super::listing::{Listing, Share};
use super::source::{Content, Kind, Source, refusal};
use super::table::Table;
use super::text::{LONGEST_LINE, Text};
use super::triplets::Triplets;
use super::{archive, foreign, market, numpy, petsc, scipy};
use crate::error::Result;
use crate::handle::Handle;
use crate::real::Real;
use crate::scalar::Scalar;

/// The bytes that a number may take in a list on one line.
const LONGEST_NUMBER: usize = 64;

/// Reads a matrix: Matrix Market on rayon's threads, SciPy's `.npz`, NumPy's `.npy`, PETSc's binary form, or an
/// archive of the SuiteSparse collection. Each may be compressed by gzip.
///
/// A real `T` refuses a complex file. A complex one takes both kinds, and [`Triplets::is_complex`] then tells which
/// it was.
pub fn read_matrix<T: Scalar>(path: impl AsRef<Path>) -> Result<Triplets<T>> {
    read(path.as_ref(), Content::Matrix(Share::WHOLE), T::IS_COMPLEX).map(Triplets)
}

/// The same on several ranks, for [`Triplets::to_partitioned`]. Each reads the whole file, but keeps only the entries
/// in an equal run of its rows or of its columns. No run ends inside a node of `block_size` rows.
pub fn read_matrix_part<T: Scalar>(
    path: impl AsRef<Path>,
    handle: &Handle,
    block_size: usize,
) -> Result<Triplets<T>> {
    handle.check_alike("the block size", block_size)?;
    let share = Share { rank: handle.rank(), ranks: handle.ranks(), block: block_size.max(1) };
    let listing = handle.agree(read(path.as_ref(), Content::Matrix(share), T::IS_COMPLEX))?;
    handle.check_alike("the size of the matrix in the file", listing.shape)?;
    Ok(Triplets(Listing { is_complex: handle.any(listing.is_complex)?, ..listing }))
}

#[inline(never)]
pub(super) fn read<T: Real>(path: &Path, wanted: Content, takes_complex: bool) -> Result<Listing<T>> {
    crate::backend::threads::start();
    let source = Source::open(path)?;
    if source.kind()? != Kind::Tar {
        return read_one(source, wanted, takes_complex);
    }
    let (listing, has_rhs) = archive::read(source, wanted, |member| read_one(member, wanted, takes_complex))?;
    Ok(Listing { has_rhs, ..listing })
}

fn read_one<T: Real>(source: Source, wanted: Content, takes_complex: bool) -> Result<Listing<T>> {
    let (path, mut collector) = (source.path, Collector::new(source.path, wanted, takes_complex));
    let listing = match source.kind()? {
        Kind::Text => read_text(source, wanted, takes_complex, collector)?,
        Kind::Npy => numpy::read(source, &mut collector).map(|()| collector.finish())?,
        Kind::Zip => scipy::read(source, &mut collector).map(|()| collector.finish())?,
        Kind::Petsc => petsc::read(source, wanted, &mut collector)
            .map(|has_rhs| Listing { has_rhs, ..collector.finish() })?,
        Kind::Tar => return Err(refusal(path, "it is an archive within an archive; unpack it")),
    };
    check_underflows(path, listing, wanted)
}

fn read_text<T: Real>(
    source: Source,
    wanted: Content,
    takes_complex: bool,
    mut collector: Collector<T>,
) -> Result<Listing<T>> {
    let (path, advice) = (source.path, foreign::by_text(&source.head));
    let Content::Columns(rows) = wanted else {
        let parse = |line: &Line| match advice {
            Some(advice) if !Banner::is_on(line) => {
                Err(line.error(format!("no %%MatrixMarket banner: {advice}")))
            }
            _ => Banner::parse(line, takes_complex),
        };
        let mut text = Text::new(source, LONGEST_LINE);
        let banner = text.visit(|line| parse(&line).map(Some))?;
        return market::after_banner(text, banner.map_or_else(|| parse(&Line::at(path, 1)), Ok)?, wanted);
    };
    let mut text = Text::new(source, rows.saturating_mul(LONGEST_NUMBER).max(LONGEST_LINE));
    let (mut table, mut is_first) = (Table::new(path, rows), true);
    let banner = text.visit(|line| match std::mem::take(&mut is_first) && Banner::is_on(&line) {
        true => Banner::parse(&line, takes_complex).map(Some),
        false => table.add(line).map(|()| None),
    })?;
    match banner {
        Some(banner) => market::after_banner(text, banner, wanted),
        None => table.finish(&mut collector).map(|()| collector.finish()),
    }
}
