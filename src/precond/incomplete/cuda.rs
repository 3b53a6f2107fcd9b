//! No kernel here has a barrier between levels: a row polls for the rows that it needs.

use super::schedule::Schedule;
use super::{Pivots, ROUNDINGS, check_factors};
use crate::backend::cuda::{BLOCK, Call, Grid, Source};
use crate::backend::{Buffer, Context, require_host_memory};
use crate::csr::{CsrMatrix, describe};
use crate::error::Result;
use crate::real::Real;

const FACTOR: Source = Source {
    name: "incomplete/factor.cu",
    text: concat!(include_str!("turns.cuh"), include_str!("factor.cu")),
};
const SOLVE: Source = Source {
    name: "incomplete/solve.cu",
    text: concat!(include_str!("turns.cuh"), include_str!("solve.cu")),
};

/// The entries that a lane polls for at a time, as in solve.cu.
const HELD: usize = 4;
/// Blocks on a multiprocessor in a solve. More of them mostly poll, and slow down those whose turn it is.
const RESIDENT: usize = 2;

pub(super) struct Factors<T: Real> {
    lower: Triangle<T>,
    upper: Triangle<T>,
    /// For each place of the upper triangle: its pivot, and its row's place in the lower one.
    pivots: Buffer<T>,
    sources: Buffer<u32>,
    /// One counter for each triangle.
    tickets: Buffer<u32>,
}

/// A triangle without its diagonal. Rows and columns are places in its schedule, so that
/// neighbouring threads read neighbouring numbers.
struct Triangle<T: Real> {
    rows: Buffer<u32>,
    offsets: Buffer<u32>,
    columns: Buffer<u32>,
    values: Buffer<T>,
    solution: Buffer<T>,
}

/// Whether the matrix has the same pattern and bits as its transpose.
pub(super) fn is_own_transpose<T: Real>(call: &Call, a: &CsrMatrix<T>) -> Result<bool> {
    let (n, (_, [offsets, columns, values])) = (a.shape().0, describe(call, a));
    let mut differs = Buffer::<u32>::zeros(a.handle().context(), 1)?;
    // SAFETY: the matrix is valid and square.
    unsafe {
        call.launch::<T>(
            &FACTOR,
            "compare_mirrored",
            Grid::Threads(n),
            &[&n, &offsets, &columns, &values, &call.write(&mut differs)],
        )
    }?;
    Ok(differs.to_vec()? == [0])
}

impl<T: Real> Factors<T> {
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
            call.launch::<T>(
                &FACTOR,
                "pack_pivots",
                Grid::Threads(n),
                &[
                    &n,
                    &call.read(&rows[1]),
                    &diagonal,
                    &from,
                    &call.read(&places[0]),
                    &call.write(&mut pivots),
                    &call.write(&mut sources),
                ],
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

    pub(super) fn solve(&mut self, call: &Call, z: &mut Buffer<T>, r: &Buffer<T>) -> Result<()> {
        let (n, tickets) = (r.len(), call.write(&mut self.tickets));
        let [lower, upper] = [&mut self.lower, &mut self.upper].map(|triangle| {
            let lanes = triangle.values.len().div_ceil(HELD * n.max(1)).next_power_of_two().min(32);
            let arrays = [&triangle.rows, &triangle.offsets, &triangle.columns].map(|array| call.read(array));
            (lanes as u32, arrays, call.read(&triangle.values), call.write(&mut triangle.solution))
        });
        // SAFETY: both solutions have `n` entries.
        unsafe { call.launch::<T>(&SOLVE, "forget", Grid::Threads(n), &[&n, &lower.3, &upper.3, &tickets]) }?;
        let (r, z, sources, pivots) =
            (call.read(r), call.write(z), call.read(&self.sources), call.read(&self.pivots));
        for (kernel, (lanes, [rows, offsets, columns], values, solution), from) in
            [("forward", &lower, &r), ("backward", &upper, &lower.3)]
        {
            let grid = Grid::Resident { blocks: (n * *lanes as usize).div_ceil(BLOCK), each: RESIDENT };
            // SAFETY: the vectors have `n` entries, and the triangle refers only to earlier places, so
            // every wait ends. The forward solve ignores the last three.
            unsafe {
                call.launch::<T>(
                    &SOLVE,
                    kernel,
                    grid,
                    &[
                        &n, lanes, rows, offsets, columns, values, solution, from, &tickets, &sources,
                        &pivots, &z,
                    ],
                )
            }?;
        }
        Ok(())
    }
}

/// A square matrix with all its diagonal entries, while it is factored.
struct Work<'a, T: Real> {
    call: &'a Call<'a>,
    context: &'a Context,
    a: &'a CsrMatrix<T>,
    diagonal: Buffer<u32>,
}

impl<'a, T: Real> Work<'a, T> {
    fn new(call: &'a Call<'a>, a: &'a CsrMatrix<T>, pivots: Pivots) -> Result<Self> {
        let (context, n, (_, [offsets, columns, _])) = (a.handle().context(), a.shape().0, describe(call, a));
        let (mut diagonal, mut bad) = (Buffer::zeros(context, n)?, Buffer::from_slice(context, &[u32::MAX])?);
        // SAFETY: the matrix is valid, and has `n` rows.
        unsafe {
            call.launch::<T>(
                &FACTOR,
                "find_diagonal",
                Grid::Threads(n),
                &[&n, &offsets, &columns, &call.write(&mut diagonal), &call.write(&mut bad)],
            )
        }?;
        match bad.to_vec()?[0] {
            u32::MAX => Ok(Self { call, context, a, diagonal }),
            row => Err(pivots.error(row as usize, 0.0)),
        }
    }

    /// Of the lower and the upper triangle.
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
        let (call, n, (_, [offsets, columns, _])) =
            (self.call, self.diagonal.len(), describe(self.call, self.a));
        let (mut levels, mut ticket) =
            (Buffer::zeros(self.context, n)?, Buffer::<u32>::zeros(self.context, 1)?);
        let (diagonal, grid) = (call.read(&self.diagonal), Grid::Wave(n));
        // SAFETY: the matrix is valid, and a row waits only for rows that were handed out before it.
        unsafe {
            call.launch::<T>(
                &FACTOR,
                "find_levels",
                grid,
                &[
                    &n,
                    &offsets,
                    &columns,
                    &diagonal,
                    &upper,
                    &call.write(&mut levels),
                    &call.write(&mut ticket),
                ],
            )
        }?;
        levels.to_vec()
    }

    /// Both factors, in the places of the matrix. `rows` is the schedule of the lower triangle.
    fn eliminate(&self, rows: &Buffer<u32>, pivots: Pivots) -> Result<Buffer<T>> {
        let (call, n, (_, [offsets, columns, _])) = (self.call, rows.len(), describe(self.call, self.a));
        let (mut both, mut done) = (self.a.values().try_clone()?, Buffer::<u32>::zeros(self.context, n)?);
        // The ticket and the first bad row.
        let mut counters = Buffer::from_slice(self.context, &[0, u32::MAX])?;
        let (diagonal, least, positive) =
            (call.read(&self.diagonal), ROUNDINGS * T::EPSILON, pivots == Pivots::Positive);
        // SAFETY: as for the levels.
        unsafe {
            call.launch::<T>(
                &FACTOR,
                "eliminate",
                Grid::Wave(32 * n),
                &[
                    &n,
                    &offsets,
                    &columns,
                    &diagonal,
                    &call.read(rows),
                    &call.write(&mut both.buffer),
                    &least,
                    &positive,
                    &call.write(&mut done),
                    &call.write(&mut counters),
                ],
            )
        }?;
        match counters.to_vec()?[1] {
            u32::MAX => check_factors(&both).map(|()| both.buffer),
            row => Err(pivots
                .error(row as usize, both.buffer.get(self.diagonal.get(row as usize)? as usize)?.widen())),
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
                call.launch::<T>(
                    &FACTOR,
                    "pack",
                    Grid::Threads(8 * n),
                    &[&n, &indices, &both, &diagonal, &upper, &rows, &places, &offsets, &columns, &values],
                )
            }?;
        }
        Ok(Triangle { rows, offsets, columns, values, solution: Buffer::zeros(context, n)? })
    }
}
