//! The entries of a rank's rows whose columns other ranks own.

mod cpu;
mod cuda;

use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;

use super::kernels::RowValue;
use super::{CsrMatrix, Pattern};
use crate::backend::{Buffer, Target};
use crate::error::{Result, check_index};
use crate::handle::Handle;
use crate::ranks::{Halo, Plan, Wanted};
use crate::real::Real;
use crate::vector::Vector;

/// One such entry. Its column is the one that `rank` knows by `key`.
pub(crate) struct Crossing<T> {
    pub(crate) row: u32,
    pub(crate) rank: u32,
    pub(crate) key: u64,
    pub(crate) value: T,
}

pub(crate) struct Coupling<T: Real> {
    handle: Handle,
    /// The rows that have such entries, and the entries, with a column for each ghost.
    rows: Buffer<u32>,
    matrix: CsrMatrix<T>,
    plan: Plan,
    /// With the ghosts. Locked after the stream.
    halo: Mutex<(Halo<T>, Buffer<T>)>,
}

impl<T: Real> Coupling<T> {
    /// No two entries have the same row and column. `find` gives the own column with a key.
    pub(crate) fn new(
        handle: &Handle,
        mut entries: Vec<Crossing<T>>,
        find: impl Fn(u64) -> Option<usize>,
    ) -> Result<Self> {
        handle.agree(check_index("the number of entries between ranks", entries.len() as u128))?;
        entries.par_sort_unstable_by_key(|entry| (entry.row, entry.rank, entry.key));
        let mut columns: Vec<_> = entries.iter().map(|entry| (entry.rank, entry.key)).collect();
        columns.par_sort_unstable();
        columns.dedup();
        let wanted = columns.iter().zip(0..).map(|(&(rank, key), place)| Wanted { rank, key, place });
        let plan = Plan::new(handle, wanted.collect(), find)?;

        let (mut rows, mut offsets) = (Vec::new(), vec![0]);
        for row in entries.chunk_by(|a, b| a.row == b.row) {
            offsets.push(offsets[rows.len()] + row.len() as u32);
            rows.push(row[0].row);
        }
        let ghost =
            |entry: &Crossing<T>| columns.partition_point(|&column| column < (entry.rank, entry.key)) as u32;
        let (indices, values): (Vec<u32>, Vec<T>) =
            entries.par_iter().map(|entry| (ghost(entry), entry.value)).unzip();
        let upload = |list: &[u32]| Buffer::from_slice(handle.context(), list);
        let pattern = Pattern::from_valid((rows.len(), columns.len()), upload(&offsets)?, upload(&indices)?);
        Ok(Self {
            handle: handle.clone(),
            rows: upload(&rows)?,
            matrix: CsrMatrix::assemble(Arc::new(pattern), Vector::from_slice(&handle.local(), &values)?),
            halo: Mutex::new((Halo::new(handle, &plan, 0)?, Buffer::zeros(handle.context(), columns.len())?)),
            plan,
        })
    }

    /// Lets `own` form `y` and `dot[0] = x · y` from the own columns while the ghosts travel. Then it adds
    /// `sign` times these entries' share, and sums `dot` over the ranks.
    pub(crate) fn multiply(
        &self,
        (y, x): (&mut Vector<T>, &Vector<T>),
        sign: T,
        mut dot: Option<&mut Vector<f64>>,
        own: impl FnOnce(&mut Vector<T>, Option<&mut Vector<f64>>) -> Result<()>,
    ) -> Result<()> {
        let (target, (halo, ghosts)) = (self.handle.enter()?, &mut *self.halo.lock());
        halo.fetch(ghosts, &x.buffer, |_| own(y, dot.as_deref_mut()))?;
        let (y, x, mut dot) = (&mut y.buffer, &x.buffer, dot.map(|dot| &mut dot.buffer));
        match target {
            Target::Cpu(_) => {
                cpu::add(self, ghosts.host(), (y.host_mut(), x.host()), sign, dot.as_deref_mut())
            }
            Target::Cuda(call) => cuda::add(&call, self, ghosts, (y, x), sign, dot.as_deref_mut())?,
        }
        dot.map_or(Ok(()), |dot| self.handle.sum_on_device(dot))
    }

    /// `r = b - A x` in twice the precision of f64, where `block` has the own columns.
    pub(super) fn residual(
        &self,
        block: &CsrMatrix<T>,
        r: &mut Vector<T>,
        x: &Vector<T>,
        b: &Vector<T>,
    ) -> Result<()> {
        let (target, (halo, ghosts)) = (self.handle.enter()?, &mut *self.halo.lock());
        halo.fetch(ghosts, &x.buffer, |_| super::kernels::residual(block, r, x, b))?;
        // The two shares of a row may cancel, so it is summed again as a whole.
        let given = [&*ghosts, &x.buffer, &b.buffer];
        match target {
            Target::Cpu(_) => cpu::residual(self, block, r.buffer.host_mut(), given.map(Buffer::host)),
            Target::Cuda(call) => cuda::residual(&call, self, block, &mut r.buffer, given)?,
        }
        Ok(())
    }

    /// With the own rows, and the columns of all ranks numbered rank after rank. `own` are this rank's.
    pub(super) fn to_triplets(&self, own: std::ops::Range<usize>) -> Result<Vec<(usize, usize, T)>> {
        let numbers =
            self.plan.fetch(&self.handle, &own.clone().map(|column| column as f64).collect::<Vec<_>>())?;
        let (rows, ghosts) = (self.rows.to_vec()?, &numbers[own.len()..]);
        let entries = self.matrix.to_triplets()?.into_iter();
        Ok(entries.map(|(row, ghost, value)| (rows[row] as usize, ghosts[ghost] as usize, value)).collect())
    }

    /// Adds the largest of these entries in each row to `sizes`.
    pub(super) fn add_row_sizes(&self, sizes: &mut Vector<T>) -> Result<()> {
        let largest = self.matrix.for_rows(self.rows.len(), RowValue::Largest)?;
        sizes.add_at(&self.rows.to_vec()?, &largest.to_vec()?)
    }

    pub(super) fn nnz(&self) -> usize {
        self.matrix.nnz()
    }
}
