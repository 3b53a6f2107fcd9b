//! Square sparse matrices by rows, and their forms by columns, which faer reads.

use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};

/// The pattern of a square matrix in compressed rows, each with increasing columns.
#[derive(Clone, Copy, Debug)]
pub struct Pattern<'a> {
    /// Where each row starts in `indices`, and the end.
    pub offsets: &'a [u32],
    /// The column of each entry.
    pub indices: &'a [u32],
}

/// A pattern with a value for each entry.
#[derive(Clone, Copy, Debug)]
pub struct Compressed<'a, T> {
    /// Where the entries are.
    pub pattern: Pattern<'a>,
    /// In the order of the pattern.
    pub values: &'a [T],
}

impl<'a> Pattern<'a> {
    /// The number of rows.
    #[inline]
    pub fn order(self) -> usize {
        self.offsets.len() - 1
    }

    /// The places of a row's entries.
    #[inline]
    pub fn row(self, row: usize) -> std::ops::Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// The place of an entry, if it is stored.
    #[inline]
    pub fn find(self, row: usize, column: usize) -> Option<usize> {
        Some(self.row(row).start + self.indices[self.row(row)].binary_search(&(column as u32)).ok()?)
    }

    /// The same arrays read by columns.
    pub(crate) fn as_transpose(self) -> SymbolicSparseColMatRef<'a, u32> {
        SymbolicSparseColMatRef::new_checked(self.order(), self.order(), self.offsets, None, self.indices)
    }

    pub(crate) fn by_columns(self) -> ByColumns<()> {
        Compressed { pattern: self, values: &vec![(); self.indices.len()] }.by_columns()
    }
}

impl<'a, T: Copy + Default> Compressed<'a, T> {
    /// The same arrays read by columns.
    pub(crate) fn as_transpose(self) -> SparseColMatRef<'a, u32, T> {
        SparseColMatRef::new(self.pattern.as_transpose(), self.values)
    }

    /// A copy, by counting sort.
    pub(crate) fn by_columns(self) -> ByColumns<T> {
        let Self { pattern, values } = self;
        // Each column's second offset moves from its start to its end as the column fills.
        let mut offsets = vec![0; pattern.offsets.len()];
        pattern.indices.iter().for_each(|&column| offsets[column as usize + 1] += 1);
        offsets[1..].iter_mut().fold(0, |start, offset| start + std::mem::replace(offset, start));
        let (mut rows, mut sorted) = (vec![0; values.len()], vec![T::default(); values.len()]);
        for row in 0..pattern.order() {
            for entry in pattern.row(row) {
                let end = &mut offsets[pattern.indices[entry] as usize + 1];
                (rows[*end as usize], sorted[*end as usize]) = (row as u32, values[entry]);
                *end += 1;
            }
        }
        ByColumns { offsets, rows, values: sorted }
    }
}

pub(crate) struct ByColumns<T> {
    offsets: Vec<u32>,
    rows: Vec<u32>,
    values: Vec<T>,
}

impl<T> ByColumns<T> {
    pub(crate) fn pattern(&self) -> SymbolicSparseColMatRef<'_, u32> {
        Pattern { offsets: &self.offsets, indices: &self.rows }.as_transpose()
    }

    pub(crate) fn matrix(&self) -> SparseColMatRef<'_, u32, T> {
        SparseColMatRef::new(self.pattern(), &self.values)
    }
}
