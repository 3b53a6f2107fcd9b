//! Pivoting inside a diagonal tile of a front. Pivots are taken in order as long as they are strong, and from then on by
//! complete pivoting, or by Bunch and Parlett's for a symmetric matrix.
//!
//! The result is the inverses of the tile's two factors, with the permutations and the pivots' square roots in them:
//! `left · A · rightᵀ` is the identity or, where `right` is `left`, a diagonal of signs. They come out of Gauss-Jordan
//! elimination in place: when a row becomes the pivot row, its eliminated columns hold its row of `left`.
//!
//! For a Hermitian matrix, `right` is the conjugate of `left`. A complex symmetric one needs no signs, since every
//! pivot has a square root.

use num_complex::Complex64;

use crate::Number;

/// The most pivots in a tile.
pub const TILE: usize = 32;
/// Bunch and Parlett's (1 + √17) / 8, which bounds the growth of 1 × 1 and 2 × 2 pivots alike.
const ALPHA: f64 = 0.64;
/// A strong pivot has at least this magnitude, in a matrix that is scaled near 1, and at least half that of any entry
/// in its row and its column of the tile.
const STRONG: f64 = 1.0 / 1024.0;

/// By columns.
pub(crate) type Square<T> = [[T; TILE]; TILE];

/// How the pivots of a front are chosen.
#[derive(Clone, Copy)]
pub struct PivotRule<'a> {
    /// A pivot of a smaller magnitude is replaced by one of this.
    pub least_pivot: f64,
    /// For a quasi-definite matrix, the sign of each pivot. They are then taken in order.
    pub signs: Option<&'a [i8]>,
    /// Whether a complex front with one side is Hermitian, and not symmetric.
    pub hermitian: bool,
}

/// What a factorisation notes of a pivot.
#[derive(Clone, Copy, Default)]
pub struct Pivot {
    /// For a 2 × 2 pivot, one of its eigenvalues. Of one that need not be real, this is the magnitude.
    pub value: f64,
    /// The argument of such a one.
    pub angle: f64,
    /// Its place in the tile. The halves of a 2 × 2 pivot have its two entries off the diagonal.
    pub row: u8,
    /// See `row`.
    pub column: u8,
    /// Whether it was too small, and was replaced.
    pub is_perturbed: bool,
    /// The largest ratio of an entry below the tile to it, if that is above [`NOTED_MULTIPLIER`](crate::NOTED_MULTIPLIER).
    pub multiplier: f32,
    /// The row of that entry in the front.
    pub row_of_largest: u32,
}

impl Pivot {
    /// The pivot itself.
    pub fn number(&self) -> Complex64 {
        Complex64::from_polar(self.value, self.angle)
    }
}

#[derive(Default)]
pub(crate) struct Tile<T> {
    pub(crate) a: Square<T>,
    /// Row after row. A symmetric matrix has only the first.
    pub(crate) inverses: [Square<T>; 2],
    size: usize,
    symmetric: bool,
    /// Whether it is Hermitian or real symmetric, and so has real pivots.
    self_adjoint: bool,
    /// The rows and the columns, of which the first `done` are eliminated, in that order.
    rows: [usize; TILE],
    columns: [usize; TILE],
    done: usize,
}

impl<T: Number> Tile<T> {
    /// Factors the leading block of `a` that has as many rows as there are `pivots`.
    pub(crate) fn factor(&mut self, symmetric: bool, rule: PivotRule, pivots: &mut [Pivot]) {
        let order = std::array::from_fn(|k| k);
        (self.symmetric, self.self_adjoint) = (symmetric, symmetric && (rule.hermitian || !T::COMPLEX));
        let signs = rule.signs.filter(|_| self.self_adjoint);
        (self.size, self.done, self.rows, self.columns) = (pivots.len(), 0, order, order);
        let mut is_in_order = true;
        while self.done < self.size {
            let k = self.done;
            is_in_order = signs.is_some() || is_in_order && self.is_strong(k);
            let (p, q) = if is_in_order { (k, k) } else { self.search(rule.least_pivot) };
            if self.symmetric && p != q {
                self.two_by_two(p, q, &mut pivots[k..]);
                continue;
            }
            let found = self.as_pivot(self.a[q][p]);
            let phase = signs.map_or_else(|| found.phase(), |signs| f64::from(signs[k]).convert());
            let is_perturbed = phase.real_dot(found) < rule.least_pivot;
            let value = if is_perturbed { phase.times(rule.least_pivot) } else { found };
            let (mut column, mut row) = (self.a[q], [T::zero(); TILE]);
            (0..self.size).for_each(|j| row[j] = self.a[j][p]);
            (column[p], row[q]) = (T::one(), T::one());
            self.retire(p, q);
            self.eliminate(k, value, column, row);
            pivots[k] = Pivot { is_perturbed, ..self.note(value, p, q) };
        }
    }

    /// Rounding leaves an imaginary part on the diagonal of a Hermitian matrix.
    fn as_pivot(&self, entry: T) -> T {
        if self.self_adjoint { entry.real_part().convert() } else { entry }
    }

    fn note(&self, pivot: T, row: usize, column: usize) -> Pivot {
        let (value, angle) = match T::COMPLEX && !self.self_adjoint {
            true => pivot.convert::<Complex64>().to_polar(),
            false => (pivot.real_part(), 0.0),
        };
        Pivot { value, angle, row: row as u8, column: column as u8, ..Pivot::default() }
    }

    /// For the pivot that follows `k` in order.
    fn is_strong(&self, k: usize) -> bool {
        let pivot = self.a[k][k].magnitude();
        pivot >= STRONG
            && (k..self.size).all(|i| self.a[k][i].magnitude().max(self.a[i][k].magnitude()) <= 2.0 * pivot)
    }

    /// The place of the largest entry, unless the matrix is symmetric and its largest diagonal entry will do.
    fn search(&self, least: f64) -> (usize, usize) {
        let (rows, columns) = (&self.rows[self.done..self.size], &self.columns[self.done..self.size]);
        let (mut largest, mut diagonal) = ((-1.0, rows[0], columns[0]), (-1.0, rows[0]));
        for (place, &j) in columns.iter().enumerate() {
            for &i in &rows[if self.symmetric { place } else { 0 }..] {
                if self.a[j][i].magnitude() > largest.0 {
                    largest = (self.a[j][i].magnitude(), i, j);
                }
            }
            if self.a[j][j].magnitude() > diagonal.0 {
                diagonal = (self.a[j][j].magnitude(), j);
            }
        }
        let stays = self.symmetric && (diagonal.0 >= ALPHA * largest.0 || largest.0 < least);
        if stays { (diagonal.1, diagonal.1) } else { (largest.1, largest.2) }
    }

    /// A Jacobi rotation makes two pivots of the block. That of a complex symmetric one is complex, and is
    /// well-conditioned because the block's diagonal is small.
    fn two_by_two(&mut self, p: usize, q: usize, pivots: &mut [Pivot]) {
        let (first, second, k, one) = (self.a[p], self.a[q], self.done, T::one());
        // This phase on the second unknown makes a Hermitian block real.
        let phase = if T::COMPLEX && self.self_adjoint { second[p].conjugate().phase() } else { one };
        let [upper, off, lower] = [first[p], second[p] * phase, second[q]].map(|entry| self.as_pivot(entry));
        let ratio = (lower - upper) / off.times(2.0);
        let sign = ratio.real_part().phase();
        let tangent = (one / (ratio.times(sign) + (one + ratio * ratio).square_root())).times(sign);
        let cosine = one / (one + tangent * tangent).square_root();
        self.retire(p, p);
        self.retire(q, q);
        let halves = [
            (upper - tangent * off, cosine, -tangent * cosine * phase, (p, q)),
            (lower + tangent * off, tangent * cosine, cosine * phase, (q, p)),
        ];
        for (half, (value, at_p, at_q, (row, column))) in halves.into_iter().enumerate() {
            let mut vector = std::array::from_fn(|i| at_p * first[i] + at_q * second[i]);
            (vector[p], vector[q]) = (at_p, at_q);
            self.eliminate(
                k + half,
                value,
                vector,
                vector.map(|entry| entry.conjugate_if(self.self_adjoint)),
            );
            pivots[half] = self.note(value, row, column);
        }
    }

    /// Clears a row and a column, and counts them as eliminated.
    fn retire(&mut self, p: usize, q: usize) {
        self.a[q] = [T::zero(); TILE];
        self.a[..self.size].iter_mut().for_each(|column| column[p] = T::zero());
        for (order, taken) in [(&mut self.rows, p), (&mut self.columns, q)] {
            let place = order.iter().position(|&index| index == taken).expect("the order is a permutation");
            order[self.done..=place].rotate_right(1);
        }
        self.done += 1;
    }

    /// Subtracts `column · row / pivot`, and makes row `k` of both inverses.
    fn eliminate(&mut self, k: usize, pivot: T, mut column: [T; TILE], mut row: [T; TILE]) {
        let (size, mut sign) = (self.size, pivot.phase().conjugate());
        let mut root: T = pivot.magnitude().sqrt().recip().convert();
        if T::COMPLEX && self.symmetric && !self.self_adjoint {
            (root, sign) = (root * sign.square_root(), T::one());
        }
        column[..size].iter_mut().chain(&mut row[..size]).for_each(|entry| *entry *= root);
        for (entries, factor) in self.a[..size].iter_mut().zip(row) {
            entries[..size].iter_mut().zip(&column).for_each(|(entry, &own)| *entry -= sign * factor * own);
        }
        let [left, right] = self.inverses.each_mut().map(|inverse| &mut inverse[k]);
        (*left, *right) = ([T::zero(); TILE], [T::zero(); TILE]);
        for (&i, &j) in self.rows.iter().zip(&self.columns).take(self.done) {
            (left[i], right[j]) = (if self.symmetric { row[j] } else { sign * row[j] }, column[i]);
        }
    }
}
