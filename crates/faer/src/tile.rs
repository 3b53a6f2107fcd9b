//! Pivoting inside a diagonal tile of a front. Pivots are taken in order as long as they are strong, and from then on by
//! complete pivoting, or by Bunch and Parlett's for a symmetric matrix.
//!
//! The result is the inverses of the tile's two factors, with the permutations and the pivots' square roots in them:
//! `left · A · rightᵀ` is the identity or, where `right` is `left`, a diagonal of signs. They come out of Gauss-Jordan
//! elimination in place: when a row becomes the pivot row, its eliminated columns hold its row of `left`.

/// The most pivots in a tile.
pub const TILE: usize = 32;
/// Bunch and Parlett's (1 + √17) / 8, which bounds the growth of 1 × 1 and 2 × 2 pivots alike.
const ALPHA: f64 = 0.64;
/// A strong pivot has at least this magnitude, in a matrix that is scaled near 1, and at least half that of any entry
/// in its row and its column of the tile.
const STRONG: f64 = 1.0 / 1024.0;

/// By columns.
pub(crate) type Square = [[f64; TILE]; TILE];

/// How the pivots of a front are chosen.
#[derive(Clone, Copy)]
pub struct PivotRule<'a> {
    /// A pivot of a smaller magnitude is replaced by one of this.
    pub least_pivot: f64,
    /// For a quasi-definite matrix, the sign of each pivot. They are then taken in order.
    pub signs: Option<&'a [i8]>,
}

/// What a factorisation notes of a pivot.
#[derive(Clone, Copy, Default)]
pub struct Pivot {
    /// For a 2 × 2 pivot, one of its eigenvalues.
    pub value: f64,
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

#[derive(Default)]
pub(crate) struct Tile {
    pub(crate) a: Square,
    /// Row after row. A symmetric matrix has only the first.
    pub(crate) inverses: [Square; 2],
    size: usize,
    symmetric: bool,
    /// The rows and the columns, of which the first `done` are eliminated, in that order.
    rows: [usize; TILE],
    columns: [usize; TILE],
    done: usize,
}

impl Tile {
    /// Factors the leading block of `a` that has as many rows as there are `pivots`.
    pub(crate) fn factor(&mut self, symmetric: bool, rule: PivotRule, pivots: &mut [Pivot]) {
        let order = std::array::from_fn(|k| k);
        self.symmetric = symmetric;
        (self.size, self.done, self.rows, self.columns) = (pivots.len(), 0, order, order);
        let mut is_in_order = true;
        while self.done < self.size {
            let k = self.done;
            is_in_order = rule.signs.is_some() || is_in_order && self.is_strong(k);
            let (p, q) = if is_in_order { (k, k) } else { self.search(rule.least_pivot) };
            if self.symmetric && p != q {
                self.two_by_two(p, q, &mut pivots[k..]);
                continue;
            }
            let found = self.a[q][p];
            let sign = rule.signs.map_or(1.0_f64.copysign(found), |signs| signs[k].into());
            let is_perturbed = sign * found < rule.least_pivot;
            let value = if is_perturbed { sign * rule.least_pivot } else { found };
            let (mut column, mut row) = (self.a[q], [0.0; TILE]);
            (0..self.size).for_each(|j| row[j] = self.a[j][p]);
            (column[p], row[q]) = (1.0, 1.0);
            self.retire(p, q);
            self.eliminate(k, value, column, row);
            pivots[k] = Pivot { value, row: p as u8, column: q as u8, is_perturbed, ..Pivot::default() };
        }
    }

    /// For the pivot that follows `k` in order.
    fn is_strong(&self, k: usize) -> bool {
        let pivot = self.a[k][k].abs();
        pivot >= STRONG && (k..self.size).all(|i| self.a[k][i].abs().max(self.a[i][k].abs()) <= 2.0 * pivot)
    }

    /// The place of the largest entry, unless the matrix is symmetric and its largest diagonal entry will do.
    fn search(&self, least: f64) -> (usize, usize) {
        let (rows, columns) = (&self.rows[self.done..self.size], &self.columns[self.done..self.size]);
        let (mut largest, mut diagonal) = ((-1.0, rows[0], columns[0]), (-1.0, rows[0]));
        for (place, &j) in columns.iter().enumerate() {
            for &i in &rows[if self.symmetric { place } else { 0 }..] {
                if self.a[j][i].abs() > largest.0 {
                    largest = (self.a[j][i].abs(), i, j);
                }
            }
            if self.a[j][j].abs() > diagonal.0 {
                diagonal = (self.a[j][j].abs(), j);
            }
        }
        let stays = self.symmetric && (diagonal.0 >= ALPHA * largest.0 || largest.0 < least);
        if stays { (diagonal.1, diagonal.1) } else { (largest.1, largest.2) }
    }

    /// A Jacobi rotation makes two pivots of the block.
    fn two_by_two(&mut self, p: usize, q: usize, pivots: &mut [Pivot]) {
        let (first, second, k) = (self.a[p], self.a[q], self.done);
        let ratio = (second[q] - first[p]) / (2.0 * first[q]);
        let tangent = 1.0_f64.copysign(ratio) / (ratio.abs() + (1.0 + ratio * ratio).sqrt());
        let cosine = (1.0 + tangent * tangent).sqrt().recip();
        self.retire(p, p);
        self.retire(q, q);
        let halves = [
            (first[p] - tangent * first[q], cosine, -tangent * cosine, (p, q)),
            (second[q] + tangent * first[q], tangent * cosine, cosine, (q, p)),
        ];
        for (half, (value, at_p, at_q, (row, column))) in halves.into_iter().enumerate() {
            let mut vector = std::array::from_fn(|i| at_p * first[i] + at_q * second[i]);
            (vector[p], vector[q]) = (at_p, at_q);
            self.eliminate(k + half, value, vector, vector);
            pivots[half] = Pivot { value, row: row as u8, column: column as u8, ..Pivot::default() };
        }
    }

    /// Clears a row and a column, and counts them as eliminated.
    fn retire(&mut self, p: usize, q: usize) {
        self.a[q] = [0.0; TILE];
        self.a[..self.size].iter_mut().for_each(|column| column[p] = 0.0);
        for (order, taken) in [(&mut self.rows, p), (&mut self.columns, q)] {
            let place = order.iter().position(|&index| index == taken).expect("the order is a permutation");
            order[self.done..=place].rotate_right(1);
        }
        self.done += 1;
    }

    /// Subtracts `column · row / pivot`, and makes row `k` of both inverses.
    fn eliminate(&mut self, k: usize, pivot: f64, mut column: [f64; TILE], mut row: [f64; TILE]) {
        let (size, sign, root) = (self.size, 1.0_f64.copysign(pivot), pivot.abs().sqrt().recip());
        column[..size].iter_mut().chain(&mut row[..size]).for_each(|entry| *entry *= root);
        for (entries, factor) in self.a[..size].iter_mut().zip(row) {
            entries[..size].iter_mut().zip(&column).for_each(|(entry, own)| *entry -= sign * factor * own);
        }
        let [left, right] = self.inverses.each_mut().map(|inverse| &mut inverse[k]);
        (*left, *right) = ([0.0; TILE], [0.0; TILE]);
        for (&i, &j) in self.rows.iter().zip(&self.columns).take(self.done) {
            (left[i], right[j]) = (if self.symmetric { row[j] } else { sign * row[j] }, column[i]);
        }
    }
}
