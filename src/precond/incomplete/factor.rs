//! ILU(0) on a GPU. No kernel has a barrier between levels: a row polls for the rows that it needs.

use super::schedule::Schedule;
use super::solve::{Factors, TICKETS_HEADER, Triangle};
use super::{Pivots, ROUNDINGS, check_factors};
use crate::backend::cuda::{Call, Grid, kernels};
use crate::backend::{Buffer, Context, require_host_memory};
use crate::csr::{CsrMatrix, describe};
use crate::error::Result;
use crate::scalar::Scalar;

kernels! {
    source!("factor.cu", TICKETS_HEADER), [scalar = T];
    fn compare_mirrored(n: usize, offsets: &In<u32>, columns: &In<u32>, values: &In<T>, differs: &Out<u32>);
    fn find_diagonal(n: usize, offsets: &In<u32>, columns: &In<u32>, diagonal: &Out<u32>, bad: &Out<u32>);
    fn find_levels(
        n: usize, offsets: &In<u32>, columns: &In<u32>, diagonal: &In<u32>, upper: bool, levels: &Out<u32>,
        ticket: &Out<u32>,
    );
    fn eliminate(
        n: usize, offsets: &In<u32>, columns: &In<u32>, diagonal: &In<u32>, rows: &In<u32>, values: &Out<T>,
        least: f64, positive: bool, done: &Out<u32>, counters: &Out<u32>,
    );
    fn pack(
        n: usize, indices: &In<u32>, both: &In<T>, diagonal: &In<u32>, upper: bool, rows: &In<u32>, places: &In<u32>,
        offsets: &In<u32>, columns: &Out<u32>, values: &Out<T>,
    );
    fn pack_pivots(
        n: usize, rows: &In<u32>, diagonal: &In<u32>, both: &In<T>, lower_places: &In<u32>, pivots: &Out<T>,
        sources: &Out<u32>,
    );
}

/// Whether the matrix has the same pattern and bits as its conjugate transpose.
pub(super) fn is_own_adjoint<T: Scalar>(call: &Call, a: &CsrMatrix<T>) -> Result<bool> {
    let (n, (_, (offsets, columns, values))) = (a.shape().0, describe(call, a));
    let mut differs = Buffer::<u32>::zeros(a.handle().context(), 1)?;
    // SAFETY: the matrix is valid and square.
    unsafe {
        kernel::compare_mirrored(
            call,
            Grid::Threads(n),
            n,
            &offsets,
            &columns,
            &values,
            &call.write(&mut differs),
        )
    }?;
    Ok(differs.to_vec()? == [0])
}

impl<T: Scalar> Factors<T> {
    pub(super) fn new(call: &Call, a: &CsrMatrix<T>, pivots: Pivots) -> Result<Self> {
        let (context, n, real) = (a.handle().context(), a.shape().0, size_of::<T>());
        context.require_memory(
            "the incomplete factors",
            (a.nnz() * (4 + 2 * real) + n * (32 + 2 * real)) as u128,
        )?;
        require_host_memory("the order of the incomplete factors", 56 * n as u128)?;
        let work = Work::new(call, a, pivots)?;
        let [lower, upper] = work.schedules()?;
        let rows = [Buffer::from_slice(context, &lower.rows)?, Buffer::from_slice(context, &upper.rows)?];
        let both = work.eliminate(&rows[0], pivots)?;

        let (mut pivots, mut sources) = (Buffer::zeros(context, n)?, Buffer::zeros(context, n)?);
        let places =
            [Buffer::from_slice(context, &lower.places)?, Buffer::from_slice(context, &upper.places)?];
        let (from, diagonal) = (call.read(&both), call.read(&work.diagonal));
        // SAFETY: all have an entry for each row, and those that index are permutations or valid entries.
        unsafe {
            let (upper_rows, lower_places) = (call.read(&rows[1]), call.read(&places[0]));
            let (pivots, sources) = (call.write(&mut pivots), call.write(&mut sources));
            kernel::pack_pivots(
                call,
                Grid::Threads(n),
                n,
                &upper_rows,
                &diagonal,
                &from,
                &lower_places,
                &pivots,
                &sources,
            )
        }?;
        let [lower_rows, upper_rows] = rows;
        Ok(Self {
            lower: work.pack(&both, false, lower_rows, &places[0], &lower.offsets)?,
            upper: work.pack(&both, true, upper_rows, &places[1], &upper.offsets)?,
            pivots,
            sources,
            tickets: Buffer::zeros(context, 2)?,
        })
    }
}

/// A square matrix with all its diagonal entries, while it is factored.
struct Work<'a, T: Scalar> {
    call: &'a Call<'a>,
    context: &'a Context,
    a: &'a CsrMatrix<T>,
    diagonal: Buffer<u32>,
}

impl<'a, T: Scalar> Work<'a, T> {
    fn new(call: &'a Call<'a>, a: &'a CsrMatrix<T>, pivots: Pivots) -> Result<Self> {
        let (context, n, (_, (offsets, columns, _))) = (a.handle().context(), a.shape().0, describe(call, a));
        let (mut diagonal, mut bad) = (Buffer::zeros(context, n)?, Buffer::from_slice(context, &[u32::MAX])?);
        // SAFETY: the matrix is valid, and has `n` rows.
        unsafe {
            let (diagonal, bad) = (call.write(&mut diagonal), call.write(&mut bad));
            kernel::find_diagonal::<T>(call, Grid::Threads(n), n, &offsets, &columns, &diagonal, &bad)
        }?;
        match bad.to_vec()?[0] {
            u32::MAX => Ok(Self { call, context, a, diagonal }),
            row => Err(pivots.error(row as usize, 0.0)),
        }
    }

    /// The schedules of the lower and the upper triangle.
    fn schedules(&self) -> Result<[Schedule; 2]> {
        let (lower, upper) = (self.levels(false)?, self.levels(true)?);
        let (offsets, diagonal) = (self.a.pattern.offsets.to_vec()?, self.diagonal.to_vec()?);
        // Not on rayon's threads, which could wait for the stream that this one holds.
        Ok(std::thread::scope(|scope| {
            let second = scope.spawn(|| Schedule::new(&upper, |row| offsets[row + 1] - diagonal[row] - 1));
            [
                Schedule::new(&lower, |row| diagonal[row] - offsets[row]),
                second.join().expect("it does not panic"),
            ]
        }))
    }

    fn levels(&self, upper: bool) -> Result<Vec<u32>> {
        let (call, n, (_, (offsets, columns, _))) =
            (self.call, self.diagonal.len(), describe(self.call, self.a));
        let (mut levels, mut ticket) =
            (Buffer::zeros(self.context, n)?, Buffer::<u32>::zeros(self.context, 1)?);
        let (diagonal, grid) = (call.read(&self.diagonal), Grid::Wave(n));
        // SAFETY: the matrix is valid, and a row waits only for rows that were handed out before it.
        unsafe {
            let (levels, ticket) = (call.write(&mut levels), call.write(&mut ticket));
            kernel::find_levels::<T>(call, grid, n, &offsets, &columns, &diagonal, upper, &levels, &ticket)
        }?;
        levels.to_vec()
    }

    /// Both factors, in the places of the matrix. `rows` is the schedule of the lower triangle.
    fn eliminate(&self, rows: &Buffer<u32>, pivots: Pivots) -> Result<Buffer<T>> {
        let (call, n, (_, (offsets, columns, _))) = (self.call, rows.len(), describe(self.call, self.a));
        let (mut both, mut done) = (self.a.values().try_clone()?, Buffer::<u32>::zeros(self.context, n)?);
        // The ticket and the first bad row.
        let mut counters = Buffer::from_slice(self.context, &[0, u32::MAX])?;
        let (diagonal, least, positive) =
            (call.read(&self.diagonal), ROUNDINGS * T::EPSILON, pivots == Pivots::Positive);
        // SAFETY: as for the levels.
        unsafe {
            let (grid, rows, both) = (Grid::Wave(32 * n), call.read(rows), call.write(&mut both.buffer));
            let (done, counters) = (call.write(&mut done), call.write(&mut counters));
            kernel::eliminate(
                call, grid, n, &offsets, &columns, &diagonal, &rows, &both, least, positive, &done, &counters,
            )
        }?;
        match counters.to_vec()?[1] {
            u32::MAX => check_factors(&both).map(|()| both.buffer),
            row => {
                Err(pivots.error(row as usize, both.buffer.get(self.diagonal.get(row as usize)? as usize)?))
            }
        }
    }

    fn pack(
        &self,
        both: &Buffer<T>,
        upper: bool,
        rows: Buffer<u32>,
        places: &Buffer<u32>,
        offsets: &[u32],
    ) -> Result<Triangle<T>> {
        let (call, context, n) = (self.call, self.context, rows.len());
        let (mut columns, mut values) =
            (Buffer::zeros(context, offsets[n] as usize)?, Buffer::zeros(context, offsets[n] as usize)?);
        let offsets = Buffer::from_slice(context, offsets)?;
        {
            let [indices, diagonal, rows, places, offsets] =
                [&self.a.pattern.indices, &self.diagonal, &rows, places, &offsets]
                    .map(|array| call.read(array));
            let (both, columns, values) =
                (call.read(both), call.write(&mut columns), call.write(&mut values));
            // SAFETY: the offsets count the entries on this side of each row's diagonal.
            unsafe {
                let grid = Grid::Threads(8 * n);
                kernel::pack(
                    call, grid, n, &indices, &both, &diagonal, upper, &rows, &places, &offsets, &columns,
                    &values,
                )
            }?;
        }
        Ok(Triangle { rows, offsets, columns, values, solution: Buffer::zeros(context, n)? })
    }
}
