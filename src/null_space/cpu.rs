use super::basis::Basis;
use crate::backend::{Buffer, cpu};
use crate::real::Real;

/// With the column that starts at `first`.
pub(super) fn remove<T: Real>(basis: &Basis, first: usize, x: &mut [T], sums: &mut [f64]) {
    let (pieces, rows) = (basis.pieces.host().as_chunks::<4>().0, basis.rows.as_ref().map(Buffer::host));
    let column = basis.columns.as_ref().map(|columns| &columns.buffer.host()[first..]);
    let entry = |row: usize| column.map_or(1.0, |column| column[row]);
    let rows_in = |start: u32, end: u32| {
        (start as usize..end as usize).map(move |place| rows.map_or(place, |rows| rows[place] as usize))
    };
    cpu::map(&mut sums[..pieces.len()], x.len() / pieces.len().max(1), |piece, _| {
        rows_in(pieces[piece][0], pieces[piece][1]).map(|row| entry(row) * x[row].widen()).sum()
    });
    for group in pieces.chunk_by(|a, b| a[2] == b[2]) {
        let ([start, _, first, last], end) = (group[0], group[group.len() - 1][1]);
        let squares = if column.is_some() { 1.0 } else { f64::from(end - start) };
        let along = sums[first as usize..last as usize].iter().sum::<f64>() / squares;
        let reduced = |row: usize, value: T| T::of(value.widen() - along * entry(row));
        match rows {
            None => cpu::map(x, 1, reduced),
            Some(_) => rows_in(start, end).for_each(|row| x[row] = reduced(row, x[row])),
        }
    }
}
