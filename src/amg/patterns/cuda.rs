use super::Labels;
use crate::amg::entries::source;
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, Source};
use crate::csr::{Pattern, Teams};
use crate::error::Result;

const KERNELS: Source = source!("patterns.cu", "../lists.cuh");

pub(super) fn scan(call: &Call, counts: &mut Buffer<u32>) -> Result<u64> {
    let (n, counts, sums) = (counts.len(), call.write(counts), call.partials());
    // SAFETY: both kernels stay below `n`, and a wave has a partial result for each block.
    let total = call.fetch(|total| unsafe {
        call.launch::<f64>(&KERNELS, "sum_parts", Grid::Wave(n), &[&n, &counts, &sums])?;
        call.launch::<f64>(&KERNELS, "scan_parts", Grid::Wave(n), &[&n, &counts, &sums, &total])
    })?;
    Ok(total as u64)
}

/// Counts the entries of each row or, given room for them, fills them in.
pub(super) fn expand(
    call: &Call,
    labels: Labels,
    [height, width]: [usize; 2],
    offsets: &mut Buffer<u32>,
    indices: Option<&mut Buffer<u32>>,
) -> Result<()> {
    let (rows, labels) = (labels.nodes * height, call.read_if(labels.of_nodes));
    let (block, offsets, indices) =
        ([height as u32, width as u32], call.write(offsets), call.write_if(indices));
    // SAFETY: there is an offset for each row, and the indices have the room that was counted.
    unsafe {
        call.launch::<f64>(
            &KERNELS,
            "expand",
            Grid::Threads(rows),
            &[&rows, &labels, &block, &offsets, &indices],
        )
    }
}

/// `filled` has a zero for each column of `a`.
pub(super) fn transpose(
    call: &Call,
    a: &Pattern,
    transpose: &mut Pattern,
    sources: &mut Buffer<u32>,
    filled: &mut Buffer<u32>,
) -> Result<()> {
    let (teams, entries, columns) = (Teams::new(a), a.indices.len(), call.read(&a.indices));
    // SAFETY: there is a count for each column.
    unsafe {
        let counts = call.write(&mut transpose.offsets);
        call.launch::<f64>(&KERNELS, "count_columns", Grid::Threads(entries), &[&entries, &columns, &counts])
    }?;
    scan(call, &mut transpose.offsets)?;
    // SAFETY: each column gets as many rows as were counted.
    unsafe {
        let (offsets, rows) = (call.read(&transpose.offsets), call.write(&mut transpose.indices));
        call.launch::<f64>(
            &KERNELS,
            "scatter",
            teams.grid(),
            &[&teams.record(call), &offsets, &call.write(filled), &rows],
        )
    }?;
    let sorters = Teams::with_lanes(transpose, transpose.mean_row_length() / 2);
    // SAFETY: the transpose lists entries of `a`. It is ours alone, so the kernel may sort its indices.
    unsafe {
        let arguments = (sorters.record(call), teams.record(call), call.write(sources));
        call.launch::<f64>(
            &KERNELS,
            "sort_and_locate",
            sorters.grid(),
            &[&arguments.0, &arguments.1, &arguments.2],
        )
    }
}
