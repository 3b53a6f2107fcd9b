//! A matrix seen through factors and a filter, so that its variants need no copies.

use crate::backend::Buffer;
use crate::backend::cuda::{Call, Record};
use crate::csr::{CsrMatrix, Pattern, Teams};
use crate::handle::Handle;
use crate::real::Real;
use crate::vector::Vector;

/// How an entry's weight compares with the strongest in its row; entries.cuh has the same list.
pub(super) const WEAK: u8 = 0;
/// The diagonal is this too.
pub(super) const STRONG: u8 = 1;
/// Strong also beside the strongest in its column's row.
pub(super) const MUTUAL: u8 = 2;

/// Every array has the length that the pattern asks for, and lives on one handle.
#[derive(Clone, Copy)]
pub(super) struct Entries<'a, V: Real> {
    pub(super) pattern: &'a Pattern,
    pub(super) values: &'a Vector<V>,
    /// Where each entry is in `values`, if not in order.
    pub(super) sources: Option<&'a Buffer<u32>>,
    /// For the rows and for the columns.
    pub(super) factors: Option<[&'a Vector<f64>; 2]>,
    /// Products leave out the weak entries.
    pub(super) marks: Option<&'a Buffer<u8>>,
    /// Stands for the diagonal, factors included.
    pub(super) diagonal: Option<&'a Vector<f64>>,
}

impl<'a, V: Real> Entries<'a, V> {
    pub(super) fn new(pattern: &'a Pattern, values: &'a Vector<V>) -> Self {
        Self { pattern, values, sources: None, factors: None, marks: None, diagonal: None }
    }

    pub(super) fn of(a: &'a CsrMatrix<V>) -> Self {
        Self::new(&a.pattern, a.values())
    }

    /// With these factors on both sides.
    pub(super) fn scaled(self, factors: &'a Vector<f64>) -> Self {
        Self { factors: Some([factors; 2]), ..self }
    }

    pub(super) fn handle(&self) -> &'a Handle {
        self.values.handle()
    }

    pub(super) fn rows(&self) -> usize {
        self.pattern.shape.0
    }

    /// On the CPU: the place, column and value of every entry in a row, weak or not.
    #[inline]
    pub(super) fn host_row(&self, row: usize) -> impl Iterator<Item = (usize, usize, f64)> + use<'a, V> {
        let (indices, values) = (self.pattern.indices.host(), self.values.buffer.host());
        let sources = self.sources.map(Buffer::host);
        let factors = self.factors.map(|[rows, columns]| (rows.buffer.host()[row], columns.buffer.host()));
        let diagonal = self.diagonal.map(|diagonal| diagonal.buffer.host()[row]);
        self.pattern.host_range(row).map(move |entry| {
            let column = indices[entry] as usize;
            let value = values[sources.map_or(entry, |sources| sources[entry] as usize)].widen();
            let scaled = factors.map_or(value, |(own, columns)| own * value * columns[column]);
            (entry, column, diagonal.filter(|_| column == row).unwrap_or(scaled))
        })
    }

    /// On a GPU: `Entries` of entries.cuh, with the usual teams.
    pub(super) fn record(&self, call: &'a Call) -> Record<'a> {
        self.record_for(call, Teams::new(self.pattern))
    }

    pub(super) fn record_for(&self, call: &'a Call, teams: Teams<'a>) -> Record<'a> {
        let factors = |side: usize| call.read_if(self.factors.map(|factors| &factors[side].buffer));
        let (sources, marks) = (call.read_if(self.sources), call.read_if(self.marks));
        let diagonal = call.read_if(self.diagonal.map(|diagonal| &diagonal.buffer));
        let pointers = [call.read(&self.values.buffer), sources, factors(0), factors(1), marks, diagonal];
        teams.record(call).and(Record::new(pointers, []))
    }
}

/// Kernels that follow teams.cuh, entries.cuh and any further headers.
macro_rules! source {
    ($name:literal $(, $header:literal)*) => {
        $crate::backend::cuda::Source {
            name: $name,
            text: concat!(
                include_str!("../../csr/kernels/teams.cuh"),
                include_str!("../entries.cuh"),
                $(include_str!($header),)*
                include_str!($name)
            ),
        }
    };
}
pub(super) use source;
