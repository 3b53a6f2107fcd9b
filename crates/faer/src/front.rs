//! One front of a multifrontal LDLᵀ or LU, with pivoting inside its diagonal tiles.
//!
//! A front has two sides: the lower triangle of its matrix, and that of the transpose. A symmetric front stores only
//! the first, and is `L S Lᵀ` or `L S Lᴴ` with signs in S. A factored panel has the inverses of its diagonal tiles in
//! their places.

use std::cell::RefCell;

use faer::linalg::matmul::{matmul, matmul_with_conj};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::ComplexField;
use faer::{Accum, Conj, Mat, MatMut, MatRef, Par};
use num_complex::Complex64;
use rayon::prelude::*;

use crate::Number;
use crate::tile::{Pivot, PivotRule, TILE, Tile};

/// Pivots are noted with their largest multiplier if it is above this.
pub const NOTED_MULTIPLIER: f64 = 10.0;
/// So many columns are factored before they update the later ones, in products that run near the processor's peak.
const BLOCK: usize = 256;
/// The columns of one product, and the multiplications from which products are worth other threads.
pub(crate) const STRIP: usize = 96;
pub(crate) const WORTH_THREADS: usize = 1 << 22;
/// Up to so many rows, a product with a vector takes less time than a call of faer.
const SHORT: usize = 96;

thread_local! {
    /// Clearing a new tile would take longer than most fronts do.
static REAL_TILE: RefCell<Box<Tile<f64>>> = RefCell::default();
static COMPLEX_TILE: RefCell<Box<Tile<Complex64>>> = RefCell::default();
}

/// The first `width` columns of a front of order `height`.
#[derive(Clone, Copy)]
pub struct PanelShape {
    /// The number of pivots.
    pub width: usize,
    /// The order of the front.
    pub height: usize,
    /// The distance between the columns.
    pub leading: usize,
}

/// One side of an assembled front.
pub struct FrontSide<'a, T> {
    /// Its first columns.
    pub panel: &'a mut [T],
    /// The rest, as a square of which the lower triangle counts.
    pub update: &'a mut [T],
}

pub(crate) trait Field: ComplexField + Number {}

impl<T: ComplexField + Number> Field for T {}

pub(crate) fn factor<T: Field>(
    shape: PanelShape,
    sides: &mut [FrontSide<T>],
    rule: PivotRule,
    pivots: &mut [Pivot],
) {
    let PanelShape { width, height, leading } = shape;
    let (symmetric, below) = (sides.len() == 1, height - width);
    let conjugates = if rule.hermitian { Conj::Yes } else { Conj::No };
    let (mut panels, mut updates): (Vec<_>, Vec<_>) = (sides.iter_mut())
        .map(|FrontSide { panel, update }| {
            let panel = MatMut::from_column_major_slice_mut(panel, leading, width).subrows_mut(0, height);
            (panel, MatMut::from_column_major_slice_mut(update, below, below))
        })
        .unzip();
    for start in (0..width).step_by(TILE) {
        let end = width.min(start + TILE);
        let rule = PivotRule { signs: rule.signs.map(|signs| &signs[start..]), ..rule };
        let own = &mut pivots[start..end];
        match T::COMPLEX {
            true => COMPLEX_TILE.with_borrow_mut(|tile| factor_diagonal(&mut panels, tile, start, rule, own)),
            false => REAL_TILE.with_borrow_mut(|tile| factor_diagonal(&mut panels, tile, start, rule, own)),
        }
        solve_below(&mut panels, start, conjugates, own);

        let ends_block = end % BLOCK == 0 || end == width;
        let (first, last) = if ends_block {
            (start / BLOCK * BLOCK, width)
        } else {
            (start, width.min(end.next_multiple_of(BLOCK)))
        };
        let (done, mut rest): (Vec<_>, Vec<_>) = panels
            .iter_mut()
            .map(|panel| panel.rb_mut().subrows_mut(end, height - end).split_at_col_mut(end))
            .unzip();
        let signs = symmetric.then_some(&pivots[first..end]);
        for (side, (rest, update)) in rest.iter_mut().zip(&mut updates).enumerate() {
            let [own, other] =
                [side, done.len() - 1 - side].map(|side| done[side].rb().subcols(first, end - first));
            subtract_product(rest.rb_mut().subcols_mut(0, last - end), own, (other, conjugates), signs);
            if ends_block {
                let [own, other] = [own, other].map(|factor| factor.subrows(width - end, below));
                subtract_product(update.rb_mut(), own, (other, conjugates), signs);
            }
        }
    }
}

/// Replaces the diagonal tile at `start` by the inverses of its factors.
fn factor_diagonal<T: Field, Wide: Number>(
    panels: &mut [MatMut<T>],
    tile: &mut Tile<Wide>,
    start: usize,
    rule: PivotRule,
    pivots: &mut [Pivot],
) {
    let (size, last_side) = (pivots.len(), panels.len() - 1);
    for (i, j) in (0..size).flat_map(|j| (j..size).map(move |i| (i, j))) {
        tile.a[i][j] = panels[last_side][(start + i, start + j)].conjugate_if(rule.hermitian).convert();
        tile.a[j][i] = panels[0][(start + i, start + j)].convert();
    }
    tile.factor(last_side == 0, rule, pivots);
    for (panel, inverse) in panels.iter_mut().zip(&tile.inverses) {
        (0..size)
            .for_each(|j| (0..size).for_each(|k| panel[(start + k, start + j)] = inverse[k][j].convert()));
    }
}

/// Solves with the factored tile at `start` for the rows below it.
fn solve_below<T: Field>(panels: &mut [MatMut<T>], start: usize, conjugates: Conj, pivots: &mut [Pivot]) {
    let (size, last_side) = (pivots.len(), panels.len() - 1);
    let (end, below) = (start + size, panels[0].nrows() - start - size);
    let mut solved = Mat::zeros(below, size);
    for side in 0..=last_side {
        let inverse = panels[last_side - side].rb().submatrix(start, start, size, size);
        let rows = panels[side].rb().submatrix(end, start, below, size);
        matmul_with_conj(
            solved.as_mut(),
            Accum::Replace,
            rows,
            Conj::No,
            inverse.transpose(),
            conjugates,
            T::one(),
            Par::Seq,
        );
        for (k, pivot) in pivots.iter_mut().enumerate() {
            let column = solved.col_as_slice_mut(k);
            if side == 0 {
                note_multiplier(pivot, column, end);
            }
            if last_side == 0 && pivot.value < 0.0 {
                column.iter_mut().for_each(|entry| *entry = -*entry);
            }
        }
        panels[side].rb_mut().submatrix_mut(end, start, below, size).copy_from(&solved);
    }
}

/// `column` is that of L from row `first` on, which has one root of the pivot in it.
fn note_multiplier<T: Field>(pivot: &mut Pivot, column: &[T], first: usize) {
    let root = pivot.value.abs().sqrt();
    let mut largest = NOTED_MULTIPLIER * root;
    for (row, &entry) in (first..).zip(column) {
        if entry.magnitude() > largest {
            largest = entry.magnitude();
            (pivot.multiplier, pivot.row_of_largest) = ((largest / root) as f32, row as u32);
        }
    }
}

/// `c -= left · S · rightᵀ`, or with `rightᴴ`, on and below the diagonal and on some entries above it. The strips are
/// the same for any number of threads, and so is the result.
fn subtract_product<T: Field>(
    c: MatMut<T>,
    left: MatRef<T>,
    (right, conjugates): (MatRef<T>, Conj),
    signs: Option<&[Pivot]>,
) {
    let (rows, work) = (c.nrows(), c.nrows() * c.ncols() * left.ncols());
    let signs = signs.filter(|pivots| pivots.iter().any(|pivot| pivot.value < 0.0));
    let strip = |(index, strip): (usize, MatMut<T>)| {
        let (first, columns) = (index * STRIP, strip.ncols());
        let right = right.subrows(first, columns);
        let signed = signs.map(|pivots| {
            Mat::from_fn(columns, pivots.len(), |i, k| {
                if pivots[k].value < 0.0 { -right[(i, k)] } else { right[(i, k)] }
            })
        });
        let (left, right) = (left.subrows(first, rows - first), signed.as_ref().map_or(right, Mat::as_ref));
        matmul_with_conj(
            strip.subrows_mut(first, rows - first),
            Accum::Add,
            left,
            Conj::No,
            right.transpose(),
            conjugates,
            -T::one(),
            Par::Seq,
        );
    };
    let (mut strips, mut rest) = (Vec::new(), c);
    while rest.ncols() > 0 {
        let columns = STRIP.min(rest.ncols());
        let (next, later) = rest.split_at_col_mut(columns);
        strips.push((strips.len(), next));
        rest = later;
    }
    if work < WORTH_THREADS {
        strips.into_iter().for_each(strip)
    } else {
        strips.into_par_iter().for_each(strip)
    }
}

/// `work` has the front's rows one after another, each with an entry for each right-hand side.
pub(crate) fn sweep<T: Field>(shape: PanelShape, panel: &[T], work: &mut [T], backward: bool) {
    let PanelShape { width, height, leading } = shape;
    let (tiles, columns) = (width.div_ceil(TILE), work.len() / height);
    for start in (0..tiles).map(|tile| TILE * if backward { tiles - 1 - tile } else { tile }) {
        let (size, work) = (TILE.min(width - start), &mut work[start * columns..]);
        let panel = &panel[start * leading + start..];
        if columns == 1 && height - start <= SHORT {
            sweep_short(panel, leading, work.split_at_mut(size), backward);
            continue;
        }
        let panel = MatRef::from_column_major_slice_with_stride(panel, height - start, size, leading);
        let (inverse, below) = panel.split_at_row(size);
        let work = match columns {
            1 => MatMut::from_column_major_slice_mut(work, height - start, 1),
            _ => MatMut::from_row_major_slice_mut(work, height - start, columns),
        };
        let (mut own, rest) = work.split_at_row_mut(size);
        if backward {
            matmul(own.rb_mut(), Accum::Add, below.transpose(), rest.rb(), -T::one(), Par::Seq);
        }
        let (given, inverse) = (own.to_owned(), if backward { inverse.transpose() } else { inverse });
        matmul(own.rb_mut(), Accum::Replace, inverse, &given, T::one(), Par::Seq);
        if !backward {
            matmul(rest, Accum::Add, below, own.rb(), -T::one(), Par::Seq);
        }
    }
}

/// One tile's step on one right-hand side. Wider vectors give the same bits, since no operations are fused.
fn sweep_short<T: Field>(panel: &[T], leading: usize, work: (&mut [T], &mut [T]), backward: bool) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        #[target_feature(enable = "avx")]
        fn with_avx<T: Field>(panel: &[T], leading: usize, work: (&mut [T], &mut [T]), backward: bool) {
            sweep_by_loops(panel, leading, work, backward);
        }
        // SAFETY: the processor has the instructions.
        return unsafe { with_avx(panel, leading, work, backward) };
    }
    sweep_by_loops(panel, leading, work, backward);
}

/// Closures would be compiled apart, and so without the caller's instructions.
#[inline(always)]
fn sweep_by_loops<T: Field>(panel: &[T], leading: usize, (own, rest): (&mut [T], &mut [T]), backward: bool) {
    let (size, mut other) = (own.len(), [T::zero(); TILE]);
    let other = &mut other[..size];
    if backward {
        for k in 0..size {
            other[k] = own[k] - dot(&panel[k * leading + size..], rest);
        }
        for k in 0..size {
            own[k] = dot(&panel[k * leading..], other);
        }
    } else {
        for k in 0..size {
            add(other, own[k], &panel[k * leading..]);
        }
        for k in 0..size {
            own[k] = other[k];
            add(rest, -other[k], &panel[k * leading + size..]);
        }
    }
}

#[inline(always)]
fn add<T: Field>(y: &mut [T], factor: T, column: &[T]) {
    for (y, &entry) in y.iter_mut().zip(column) {
        *y += factor * entry;
    }
}

/// Over the length of `x`, in four sums so that they need not wait for each other.
#[inline(always)]
fn dot<T: Field>(column: &[T], x: &[T]) -> T {
    let ((column, last), (x, tail)) = (column[..x.len()].as_chunks::<4>(), x.as_chunks::<4>());
    let mut sums = [T::zero(); 4];
    for (column, x) in column.iter().zip(x) {
        for k in 0..4 {
            sums[k] += column[k] * x[k];
        }
    }
    let mut sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    for (&entry, &x) in last.iter().zip(tail) {
        sum += entry * x;
    }
    sum
}
