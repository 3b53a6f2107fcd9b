use super::Labels;
use crate::csr::Pattern;
use crate::host::graph::NONE;

pub(super) fn scan(counts: &mut [u32]) -> u64 {
    counts.iter_mut().fold(0, |sum, count| sum + u64::from(std::mem::replace(count, sum as u32)))
}

/// Counts the entries of each row or, given room for them, fills them in.
pub(super) fn expand(
    labels: Labels,
    [height, width]: [usize; 2],
    offsets: &mut [u32],
    mut indices: Option<&mut [u32]>,
) {
    for (row, offset) in offsets.iter_mut().enumerate().take(labels.nodes * height) {
        let label = labels.of_nodes.map_or((row / height) as u32, |labels| labels.host()[row / height]);
        match &mut indices {
            _ if label == NONE => {}
            None => *offset = width as u32,
            Some(indices) => {
                (0..width).for_each(|k| indices[*offset as usize + k] = label * width as u32 + k as u32)
            }
        }
    }
}

pub(super) fn transpose(a: &Pattern, transpose: &mut Pattern, sources: &mut [u32]) {
    let (columns, offsets, rows) =
        (a.indices.host(), transpose.offsets.host_mut(), transpose.indices.host_mut());
    columns.iter().for_each(|&column| offsets[column as usize] += 1);
    scan(offsets);
    let mut ends = offsets.to_vec();
    for row in 0..a.shape.0 {
        for entry in a.host_range(row) {
            let end = &mut ends[columns[entry] as usize];
            (rows[*end as usize], sources[*end as usize]) = (row as u32, entry as u32);
            *end += 1;
        }
    }
}
