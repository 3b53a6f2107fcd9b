//! Cuts dense matrices of many sizes into pieces for the warps and blocks of one launch.

use std::ops::Range;

use super::arrays::{FRONT_HEADER, Front};
use super::schedule::TILE;
use super::solve::Operands;
use crate::backend::cuda::{Call, Grid, In, Source, device_element, device_struct, source};
use crate::scalar::Scalar;

pub(super) static PIECES_HEADER: Source = source!("pieces.cuh", FRONT_HEADER);

device_element! {
    /// As pieces.cuh describes it.
    pub(super) struct Piece {
        owner: u32,
        side: u32,
        row: u32,
        column: u32,
    }
}

device_struct! {
    /// As pieces.cuh describes them.
    pub(super) struct Pieces<'a> {
        all: In<'a, Piece>,
        count: usize,
    }
}

/// The pieces of one step, as ranges in the list of all: those for warps, and those for blocks.
#[derive(Clone, Default)]
pub(super) struct Step([Range<usize>; 2]);

/// A matrix that a step makes.
#[derive(Clone, Copy)]
pub(super) struct Job {
    pub(super) owner: u32,
    pub(super) side: u32,
    pub(super) shape: [u32; 2],
    /// The terms in each entry, or 0 if it is no product.
    pub(super) inner: u32,
    /// Whether pieces above the diagonal are left out.
    pub(super) is_lower: bool,
}

impl Job {
    /// A block shares its loads and has them in flight earlier, but wastes more of its piece on a small matrix.
    fn is_for_blocks(&self) -> bool {
        let [rows, columns] = self.shape;
        self.inner >= 96 && rows >= 48 || self.inner >= 16 && rows >= 96 && columns >= 48
    }
}

impl Step {
    pub(super) fn new(all: &mut Vec<Piece>, jobs: impl Iterator<Item = Job> + Clone) -> Self {
        Self([false, true].map(|for_blocks| {
            let (start, [height, width]) =
                (all.len(), if for_blocks { [4 * TILE, 2 * TILE] } else { [TILE; 2] });
            for Job { owner, side, shape, is_lower, .. } in
                jobs.clone().filter(|job| job.is_for_blocks() == for_blocks)
            {
                for row in (0..shape[0]).step_by(height as usize) {
                    let end = if is_lower { shape[1].min(row + height) } else { shape[1] };
                    all.extend((0..end).step_by(width as usize).map(|column| Piece {
                        owner,
                        side,
                        row,
                        column,
                    }));
                }
            }
            start..all.len()
        }))
    }

    /// The launches, each with its place in a pair of kernels for warps and for blocks.
    pub(super) fn launches<'a>(
        &self,
        all: &'a In<Piece>,
    ) -> impl Iterator<Item = (usize, Grid<'static>, Pieces<'a>)> {
        self.0.clone().into_iter().enumerate().filter(|(_, own)| !own.is_empty()).map(|(kind, own)| {
            let grid = if kind == 0 { Grid::Threads(32 * own.len()) } else { Grid::Blocks(own.len()) };
            (kind, grid, Pieces { all: all.skip(own.start), count: own.len() })
        })
    }
}

device_struct! {
    /// As pieces.cuh describes them.
    pub(super) struct Panels<'a, T> {
        fronts: In<'a, Front>,
        factor: In<'a, T>,
        signs: In<'a, f64>,
        backward_offset: u64,
        tile_mask: u32,
        hermitian: bool,
    }
}

impl<'a, T: Scalar> Panels<'a, T> {
    pub(super) fn new(call: &'a Call, operands: &Operands<'a, T>) -> Self {
        Self {
            fronts: call.read(&operands.indices.fronts),
            factor: call.read(operands.factor),
            signs: call.read_if(operands.signs),
            backward_offset: operands.layout.backward_offset,
            tile_mask: operands.layout.tile_mask(),
            hermitian: operands.hermitian,
        }
    }
}
