use std::ops::Range;

use super::RowValue;
use crate::backend::cpu;
use crate::csr::{CsrMatrix, Pattern};
use crate::host::compensated::sum_of_products;
use crate::real::Real;

impl Pattern {
    /// The places of one row's entries, for a CPU kernel.
    #[inline]
    pub(crate) fn host_range(&self, row: usize) -> Range<usize> {
        let offsets = self.offsets.host();
        offsets[row] as usize..offsets[row + 1] as usize
    }
}

impl<T: Real> CsrMatrix<T> {
    /// The columns and values of one row, for a CPU kernel.
    #[inline]
    pub(crate) fn host_row(&self, row: usize) -> impl Iterator<Item = (usize, T)> + Clone {
        let range = self.pattern.host_range(row);
        let columns = self.pattern.indices.host()[range.clone()].iter().map(|&column| column as usize);
        columns.zip(self.values.buffer.host()[range].iter().copied())
    }

    pub(crate) fn mean_row_length(&self) -> usize {
        self.pattern.mean_row_length()
    }
}

pub(super) fn multiply<T: Real>(a: &CsrMatrix<T>, y: &mut [T], x: &[T], beta: T) {
    cpu::map(y, a.mean_row_length(), |row, old| {
        let product = a.host_row(row).fold(T::zero(), |sum, (column, value)| sum + value * x[column]);
        if beta == T::zero() { product } else { product + beta * old }
    });
}

pub(super) fn residual<T: Real>(a: &CsrMatrix<T>, r: &mut [T], x: &[T], b: &[T]) {
    cpu::map(r, a.mean_row_length(), |row, _| {
        let pairs = a.host_row(row).map(|(column, value)| (-value.widen(), x[column].widen()));
        T::of(sum_of_products(b[row].widen(), pairs))
    });
}

pub(super) fn for_rows<T: Real>(a: &CsrMatrix<T>, result: &mut [T], value: RowValue) {
    cpu::map(result, a.mean_row_length(), |row, _| match value {
        RowValue::Diagonal => {
            a.host_row(row).find(|&(column, _)| column == row).map_or(T::zero(), |entry| entry.1)
        }
        RowValue::Magnitudes => T::of(a.host_row(row).map(|(_, value)| value.widen().abs()).sum()),
        RowValue::Largest => a.host_row(row).fold(T::zero(), |largest, (_, value)| largest.max(value.abs())),
    });
}

pub(super) fn scale<T: Real>(pattern: &Pattern, values: &mut [T], rows: &[T], columns: &[T]) {
    let (offsets, indices) = (pattern.offsets.host(), pattern.indices.host());
    cpu::for_pieces(values, cpu::PIECE, |start, part| {
        let mut row = offsets.partition_point(|&offset| offset as usize <= start) - 1;
        for (entry, value) in (start..).zip(part) {
            while offsets[row + 1] as usize <= entry {
                row += 1;
            }
            *value = rows[row] * *value * columns[indices[entry] as usize];
        }
    });
}
