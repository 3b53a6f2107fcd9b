use super::basis::Basis;
use crate::backend::{Buffer, cpu};
use crate::real::Real;

/// The column of a basis that starts at `first`, as in project.cu.
#[derive(Clone, Copy)]
struct Column<'a> {
    pieces: &'a [[u32; 4]],
    rows: Option<&'a [u32]>,
    values: Option<&'a [f64]>,
}

impl<'a> Column<'a> {
    fn new(basis: &'a Basis, first: usize) -> Self {
        Self {
            pieces: basis.pieces.host().as_chunks().0,
            rows: basis.rows.as_ref().map(Buffer::host),
            values: basis.columns.as_ref().map(|columns| &columns.buffer.host()[first..]),
        }
    }

    fn entry(self, row: usize) -> f64 {
        self.values.map_or(1.0, |values| values[row])
    }

    fn rows_in(self, start: u32, end: u32) -> impl Iterator<Item = usize> {
        (start as usize..end as usize).map(move |place| self.rows.map_or(place, |rows| rows[place] as usize))
    }

    /// The products with the entries of `x` in one piece.
    fn terms<T: Real>(self, piece: usize, x: &[T]) -> impl Iterator<Item = f64> {
        self.rows_in(self.pieces[piece][0], self.pieces[piece][1])
            .map(move |row| self.entry(row) * x[row].widen())
    }
}

pub(super) fn remove<T: Real>(basis: &Basis, first: usize, x: &mut [T], sums: &mut [f64]) {
    let (column, count) = (Column::new(basis, first), basis.piece_count());
    cpu::map(&mut sums[..count], x.len() / count.max(1), |piece, _| column.terms(piece, x).sum());
    for group in column.pieces.chunk_by(|a, b| a[2] == b[2]) {
        let ([start, _, first, last], end) = (group[0], group[group.len() - 1][1]);
        let squares = if column.values.is_some() { 1.0 } else { f64::from(end - start) };
        let along = sums[first as usize..last as usize].iter().sum::<f64>() / squares;
        let reduced = |row: usize, value: T| T::of(value.widen() - along * column.entry(row));
        match column.rows {
            None => cpu::map(x, 1, reduced),
            Some(_) => column.rows_in(start, end).for_each(|row| x[row] = reduced(row, x[row])),
        }
    }
}

pub(super) fn sources<T: Real>(basis: &Basis, first: usize, b: &[T], sums: &mut [f64]) {
    let (column, count) = (Column::new(basis, first), basis.piece_count());
    cpu::map(&mut sums.as_chunks_mut().0[..count], b.len() / count.max(1), |piece, _| {
        column.terms(piece, b).fold([0.0; 2], |[net, total], term| [net + term, total + term.abs()])
    });
}
