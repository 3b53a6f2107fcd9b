//! Turns users' arrays into a valid matrix, or says what is wrong with them.

use sprs::SpIndex;

use super::{HostMatrix, entries};
use crate::error::{Error, Result, check_index, check_len};
use crate::scalar::Scalar;

pub(crate) fn check_shape((rows, columns): (usize, usize)) -> Result<()> {
    check_index("the number of rows", rows as u128)?;
    check_index("the number of columns", columns as u128).map(drop)
}

pub(crate) fn check_finite<T: Scalar>(a: &HostMatrix<T>) -> Result<()> {
    match entries(a).find(|(_, _, value)| !value.is_finite()) {
        Some((row, ..)) => Err(Error::NotFinite { what: "the matrix", row: Some(row) }),
        None => Ok(()),
    }
}

fn invalid<R>(cause: String) -> Result<R> {
    Err(Error::InvalidMatrix(cause))
}

/// For so many column `indices` and `values`.
pub(crate) fn check_offsets<O: SpIndex>(
    shape: (usize, usize),
    offsets: &[O],
    indices: usize,
    values: usize,
) -> Result<()> {
    let rows = shape.0;
    check_shape(shape)?;
    check_index("the number of entries", indices as u128)?;
    check_len("the array of row offsets", rows + 1, offsets.len())?;
    check_len("the array of values", indices, values)?;
    if offsets[0].try_index() != Some(0) || offsets[rows].try_index() != Some(indices) {
        let (first, last) = (offsets[0], offsets[rows]);
        return invalid(format!(
            "the row offsets run from {first:?} to {last:?}, and not from 0 to the {indices} entries"
        ));
    }
    match offsets.windows(2).position(|pair| pair[0] > pair[1]) {
        Some(row) => invalid(format!("row {row} ends before it starts")),
        None => Ok(()),
    }
}

pub(crate) fn from_parts<T: Scalar, O: SpIndex, I: SpIndex>(
    shape: (usize, usize),
    offsets: &[O],
    indices: &[I],
    values: &[T],
) -> Result<HostMatrix<T>> {
    let columns = shape.1;
    check_offsets(shape, offsets, indices.len(), values.len())?;
    for (row, pair) in offsets.windows(2).enumerate() {
        let part = &indices[pair[0].index()..pair[1].index()];
        check_columns(row, part, columns)?;
        if let Some(pair) = part.windows(2).find(|pair| pair[0] >= pair[1]) {
            let fault = if pair[0] == pair[1] { "repeated" } else { "out of order" };
            return invalid(format!(
                "row {row} has column {:?} {fault}; from_triplets sorts and sums",
                pair[1]
            ));
        }
    }
    let a = HostMatrix::new(shape, narrow(offsets), narrow(indices), values.to_vec());
    check_finite(&a)?;
    Ok(a)
}

/// Names the fault of arrays that a kernel has found invalid.
pub(crate) fn fault_of_pattern(shape: (usize, usize), offsets: &[i64], indices: &[i64]) -> Error {
    let checked = check_offsets(shape, offsets, indices.len(), indices.len()).and_then(|()| {
        let rows = offsets.windows(2).map(|pair| &indices[pair[0].index()..pair[1].index()]);
        rows.enumerate().try_for_each(|(row, part)| check_columns(row, part, shape.1))
    });
    checked
        .err()
        .unwrap_or_else(|| Error::InvalidMatrix("its arrays changed while they were read".to_owned()))
}

fn check_columns<I: SpIndex>(row: usize, part: &[I], columns: usize) -> Result<()> {
    match part.iter().find(|column| column.try_index().is_none_or(|column| column >= columns)) {
        Some(column) => invalid(format!("row {row} has column {column:?}, outside 0..{columns}")),
        None => Ok(()),
    }
}

/// A user's order of elimination, which must name each of `order` rows once.
pub(crate) fn permutation(order: usize, rows: &[usize]) -> Result<Vec<u32>> {
    check_len("the given ordering", order, rows.len())?;
    let mut seen = vec![false; order];
    match rows.iter().find(|&&row| seen.get_mut(row).is_none_or(|seen| std::mem::replace(seen, true))) {
        Some(row) if *row < order => {
            Err(Error::InvalidArgument(format!("the given ordering has row {row} twice")))
        }
        Some(row) => {
            Err(Error::InvalidArgument(format!("the given ordering has row {row}, outside 0..{order}")))
        }
        None => Ok(narrow(rows)),
    }
}

fn narrow<I: SpIndex>(indices: &[I]) -> Vec<u32> {
    indices.iter().map(|index| index.index() as u32).collect()
}

/// The host memory that `from_triplets` takes at most.
pub(crate) fn bytes_for_triplets<T>(rows: usize, count: usize) -> u128 {
    4 * rows as u128 + count as u128 * (size_of::<(u32, T)>() + 4 + size_of::<T>()) as u128
}

/// Sorts the entries and sums repeats in the order given. Zeros stay stored.
pub(crate) fn from_triplets<T: Scalar>(
    shape: (usize, usize),
    triplets: impl Iterator<Item = (usize, usize, T)> + Clone,
) -> Result<HostMatrix<T>> {
    let (rows, columns) = shape;
    let (mut offsets, mut count) = (vec![0_u32; rows + 1], 0);
    triplets.clone().try_for_each(|(row, column, _)| {
        if row >= rows || column >= columns {
            return invalid(format!("entry ({row}, {column}) is outside {rows} x {columns}"));
        }
        (offsets[row + 1], count) = (offsets[row + 1].wrapping_add(1), count + 1);
        Ok(())
    })?;
    check_index("the number of entries", count as u128)?;
    // Each row's second offset moves from its start to its end as the row fills.
    offsets[1..].iter_mut().fold(0, |start, offset| start + std::mem::replace(offset, start));
    let mut by_row = vec![(0, T::zero()); count];
    triplets.for_each(|(row, column, value)| {
        by_row[offsets[row + 1] as usize] = (column as u32, value);
        offsets[row + 1] += 1;
    });
    let (mut indices, mut values, mut start) = (Vec::with_capacity(count), Vec::with_capacity(count), 0);
    for end in &mut offsets[1..] {
        let row = &mut by_row[std::mem::replace(&mut start, *end as usize)..*end as usize];
        row.sort_by_key(|&(column, _)| column);
        for repeats in row.chunk_by(|a, b| a.0 == b.0) {
            indices.push(repeats[0].0);
            values.push(sum_of_repeats(repeats.iter().map(|&(_, value)| value)));
        }
        *end = indices.len() as u32;
    }
    let a = HostMatrix::new(shape, offsets, indices, values);
    check_finite(&a)?;
    Ok(a)
}

/// Rounded once, so that an entry does not depend on which rank or call has summed it.
pub(crate) fn sum_of_repeats<T: Scalar>(values: impl Iterator<Item = T>) -> T {
    T::of(values.map(T::widen).sum::<T::Wide>())
}
