//! Checks, compares and sorts a caller's CSR arrays where they live.

use super::host::validate;
use super::{Pattern, scan};
use crate::backend::cuda::{Call, Grid, In, device_struct, kernels};
use crate::backend::{Buffer, NONE, Target, cpu, refuse_in_graph};
use crate::error::Result;
use crate::handle::Handle;

kernels! {
    source!("import.cu"), [];
    fn narrow(n: usize, words: &In<u32>, width: usize, indices: &Out<u32>);
    fn count_differences(
        n: usize, words: &In<u32>, width: usize, indices: &In<u32>, partials: &Out<f64>, result: &Out<f64>,
    );
    fn count_descents(a: DeviceGiven, partials: &Out<f64>, result: &Out<f64>);
    fn count_up(n: usize, numbers: &Out<u32>);
    fn find_rows(a: DeviceGiven, entries: &In<u32>, rows: &Out<u32>);
    fn compose(n: usize, first: &In<u32>, order: &Out<u32>);
    fn mark_runs(a: DeviceGiven, order: &In<u32>, marks: &Out<u32>);
    fn merge_runs(
        a: DeviceGiven, order: &In<u32>, before: &In<u32>, offsets: &Out<u32>, indices: &Out<u32>, starts: &Out<u32>,
    );
}

device_struct! {
    struct DeviceGiven<'a> { offsets: In<'a, u32>, indices: In<'a, u32>, rows: usize, columns: usize, entries: usize }
}

/// A caller's indices, as `width` words for each.
#[derive(Clone, Copy)]
pub(super) struct Words<'a> {
    pub(super) words: &'a Buffer<u32>,
    pub(super) width: usize,
}

/// Our copy of a caller's arrays. There is an offset for each row and one more, and nothing else is known.
pub(super) struct Given {
    pub(super) shape: (usize, usize),
    pub(super) offsets: Buffer<u32>,
    pub(super) indices: Buffer<u32>,
}

/// How a caller's values become those of the sorted pattern.
pub(super) struct Sorting {
    /// The caller's entries by row, then by column, and then as they came.
    pub(super) order: Buffer<u32>,
    /// Where each run of repeats starts in `order`, and where the last ends.
    pub(super) starts: Buffer<u32>,
}

impl Words<'_> {
    fn len(self) -> usize {
        self.words.len() / self.width
    }

    /// `NONE` for one that does not fit.
    fn on_cpu(self, k: usize) -> u32 {
        match self.words.host()[k * self.width..][..self.width] {
            [word] => word,
            ref pair => u32::try_from(signed(pair)).unwrap_or(NONE),
        }
    }

    fn narrowed(self, handle: &Handle) -> Result<Buffer<u32>> {
        let (n, mut indices) = (self.len(), Buffer::zeros(handle.context(), self.len())?);
        match handle.enter()? {
            Target::Cpu(_) => cpu::map(indices.host_mut(), 1, |k, _| self.on_cpu(k)),
            Target::Cuda(call) => {
                let (words, indices) = (call.read(self.words), call.write(&mut indices));
                // SAFETY: both arrays hold `n` indices.
                unsafe { kernel::narrow(&call, Grid::Threads(n), n, &words, self.width, &indices) }?;
            }
        }
        Ok(indices)
    }

    pub(super) fn equals(self, handle: &Handle, indices: &Buffer<u32>) -> Result<bool> {
        refuse_in_graph("comparing patterns")?;
        let n = indices.len();
        let differences = match handle.enter()? {
            _ if self.len() != n => return Ok(false),
            Target::Cpu(_) => {
                cpu::reduce(0..n, &|k| f64::from(self.on_cpu(k) != indices.host()[k]), |a, b| a + b)
            }
            Target::Cuda(call) => {
                let (words, indices, sums) = (call.read(self.words), call.read(indices), call.partials());
                // SAFETY: both arrays hold `n` indices.
                call.fetch(|result| unsafe {
                    kernel::count_differences(
                        &call,
                        Grid::Wave(n),
                        n,
                        &words,
                        self.width,
                        &indices,
                        &sums,
                        &result,
                    )
                })?
            }
        };
        Ok(differences == 0.0)
    }

    /// Fails unless these offsets end at so many entries. A wrong count must show before the indices are read.
    pub(super) fn check_end(self, shape: (usize, usize), entries: usize) -> Result<()> {
        if self.words.get(shape.0 * self.width)? as usize == entries {
            return Ok(());
        }
        validate::check_offsets(shape, &self.to_vec()?, entries, entries)
    }

    /// As the caller has written them, for a message.
    fn to_vec(self) -> Result<Vec<i64>> {
        Ok(self.words.to_vec()?.chunks(self.width).map(signed).collect())
    }
}

fn signed(words: &[u32]) -> i64 {
    match *words {
        [word] => (word as i32).into(),
        _ => bytemuck::pod_read_unaligned(bytemuck::cast_slice(words)),
    }
}

impl Given {
    /// A valid copy, and whether its columns increase along each row. The copy is what is checked, since the caller's
    /// arrays could change meanwhile.
    pub(super) fn new(
        handle: &Handle,
        shape: (usize, usize),
        offsets: Words,
        indices: Words,
    ) -> Result<(Self, bool)> {
        let given = Self { shape, offsets: offsets.narrowed(handle)?, indices: indices.narrowed(handle)? };
        let descents = given.count_descents(handle)?;
        if descents.is_finite() {
            return Ok((given, descents == 0.0));
        }
        Err(validate::fault_of_pattern(shape, &offsets.to_vec()?, &indices.to_vec()?))
    }

    /// The sorted pattern, in which repeats are one entry.
    pub(super) fn sort(&self, handle: &Handle) -> Result<(Pattern, Sorting)> {
        match handle.enter()? {
            Target::Cpu(_) => self.sort_on_cpu(handle),
            Target::Cuda(call) => self.merge_on_gpu(&call, handle, self.order_on_gpu(&call, handle)?),
        }
    }

    /// Infinite if the arrays are invalid.
    fn count_descents(&self, handle: &Handle) -> Result<f64> {
        let ((rows, columns), entries) = (self.shape, self.indices.len());
        match handle.enter()? {
            Target::Cpu(_) => {
                let (offsets, indices) = (self.offsets.host(), self.indices.host());
                let of_row = |row: usize| match indices.get(offsets[row] as usize..offsets[row + 1] as usize)
                {
                    Some(own) if own.iter().all(|&column| (column as usize) < columns) => {
                        own.windows(2).filter(|pair| pair[0] >= pair[1]).count() as f64
                    }
                    _ => f64::INFINITY,
                };
                let offsets_are_valid =
                    offsets[0] == 0 && offsets[rows] as usize == entries && offsets.is_sorted();
                Ok(if offsets_are_valid {
                    cpu::reduce(0..rows, &of_row, |a, b| a + b)
                } else {
                    f64::INFINITY
                })
            }
            Target::Cuda(call) => call.fetch(|result| {
                let (grid, a) = (Grid::Wave(rows.max(entries)), self.on_device(&call));
                // SAFETY: the kernel indexes by an offset only once it has checked it.
                unsafe { kernel::count_descents(&call, grid, a, &call.partials(), &result) }
            }),
        }
    }

    fn sort_on_cpu(&self, handle: &Handle) -> Result<(Pattern, Sorting)> {
        let (given, mut order) = (self.indices.host(), Buffer::zeros(handle.context(), self.indices.len())?);
        let ends = self.offsets.host();
        cpu::for_rows(
            ends,
            order.host_mut(),
            || (),
            |(), row, own| {
                own.iter_mut().zip(ends[row]..).for_each(|(place, entry)| *place = entry);
                own.sort_by_key(|&entry| given[entry as usize]);
            },
        );
        let (mut offsets, mut indices, mut starts) = (vec![0], Vec::new(), vec![0]);
        for row in ends.windows(2) {
            let own = &order.host()[row[0] as usize..row[1] as usize];
            for run in own.chunk_by(|&a, &b| given[a as usize] == given[b as usize]) {
                starts.push(starts[indices.len()] + run.len() as u32);
                indices.push(given[run[0] as usize]);
            }
            offsets.push(indices.len() as u32);
        }
        let keep = |numbers: &[u32]| Buffer::from_slice(handle.context(), numbers);
        let pattern = Pattern::from_valid(self.shape, keep(&offsets)?, keep(&indices)?);
        Ok((pattern, Sorting { order, starts: keep(&starts)? }))
    }

    /// A radix sort with two digits: by column, and then by row.
    fn order_on_gpu(&self, call: &Call, handle: &Handle) -> Result<Buffer<u32>> {
        let ((rows, columns), n) = (self.shape, self.indices.len());
        let keys = Words { words: &self.indices, width: 1 }.narrowed(handle)?;
        let by_column = stable_order(call, handle, keys, columns)?;
        let (first, mut keys) = (call.read(&by_column), Buffer::zeros(handle.context(), n)?);
        // SAFETY: the arrays are valid, and `first` lists their entries.
        unsafe {
            kernel::find_rows(call, Grid::Threads(n), self.on_device(call), &first, &call.write(&mut keys))
        }?;
        let mut order = stable_order(call, handle, keys, rows)?;
        // SAFETY: both are permutations of `0..n`.
        unsafe { kernel::compose(call, Grid::Threads(n), n, &first, &call.write(&mut order)) }?;
        Ok(order)
    }

    fn merge_on_gpu(&self, call: &Call, handle: &Handle, order: Buffer<u32>) -> Result<(Pattern, Sorting)> {
        let (zeros, rows, n) = (|len| Buffer::zeros(handle.context(), len), self.shape.0, order.len());
        let (grid, mut before) = (Grid::Threads(n.max(rows) + 1), zeros(n + 1)?);
        // SAFETY: the arrays are valid, and `order` lists their entries row after row.
        unsafe {
            kernel::mark_runs(call, grid, self.on_device(call), &call.read(&order), &call.write(&mut before))
        }?;
        let runs = scan(handle, &mut before)?;
        let mut merged = [zeros(rows + 1)?, zeros(runs)?, zeros(runs + 1)?];
        {
            let [offsets, indices, starts] = merged.each_mut().map(|array| call.write(array));
            let (a, order, before) = (self.on_device(call), call.read(&order), call.read(&before));
            // SAFETY: as above, and the outputs have room for the runs that were counted.
            unsafe { kernel::merge_runs(call, grid, a, &order, &before, &offsets, &indices, &starts) }?;
        }
        let [offsets, indices, starts] = merged;
        Ok((Pattern::from_valid(self.shape, offsets, indices), Sorting { order, starts }))
    }

    fn on_device<'a>(&'a self, call: &'a Call) -> DeviceGiven<'a> {
        let (offsets, indices, (rows, columns)) =
            (call.read(&self.offsets), call.read(&self.indices), self.shape);
        DeviceGiven { offsets, indices, rows, columns, entries: self.indices.len() }
    }
}

/// The order that sorts `keys`, which are below `bound`, and leaves equal ones as they came. That is the transpose of a
/// pattern with one key in each row.
fn stable_order(call: &Call, handle: &Handle, keys: Buffer<u32>, bound: usize) -> Result<Buffer<u32>> {
    let (n, mut offsets) = (keys.len(), Buffer::zeros(handle.context(), keys.len() + 1)?);
    // SAFETY: the array has that length.
    unsafe { kernel::count_up(call, Grid::Threads(n + 1), n + 1, &call.write(&mut offsets)) }?;
    Ok(Pattern::from_valid((n, bound), offsets, keys).transpose(handle)?.1)
}
