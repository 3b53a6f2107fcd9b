//! A sparse matrix on the host, and the checks of its entries.

pub(crate) mod row_sums;
pub(crate) mod symmetry;
pub(crate) mod validate;

use cudirect_analysis::Groups;

use crate::backend::NONE;
use crate::error::{Result, check_index};
use crate::real::Real;

/// CSR with sorted columns and no repeats, whose sizes fit CUDA's 32-bit indices.
pub(crate) type HostMatrix<T> = sprs::CsMatI<T, u32>;

/// The columns and values of one row.
pub(crate) fn row<T: Copy>(a: &HostMatrix<T>, row: usize) -> impl Iterator<Item = (usize, T)> + Clone {
    let range = a.indptr().outer_inds_sz(row);
    a.indices()[range.clone()].iter().zip(&a.data()[range]).map(|(&column, &value)| (column as usize, value))
}

/// Every stored entry as row, column and value, in storage order.
pub(crate) fn entries<T: Copy>(a: &HostMatrix<T>) -> impl Iterator<Item = (usize, usize, T)> + Clone {
    (0..a.rows()).flat_map(move |i| row(a, i).map(move |(j, value)| (i, j, value)))
}

/// The sets of rows that entries other than zero connect.
pub(crate) fn components<T: Real>(a: &HostMatrix<T>) -> Groups {
    let links = entries(a).filter(|&(_, _, value)| value != T::zero()).map(|(i, j, _)| (i, j));
    Groups::connected(a.rows(), links)
}

/// A square matrix with `filler` wherever its diagonal has no entry.
pub(crate) fn with_diagonal<T: Copy>(a: &HostMatrix<T>, filler: T) -> Result<HostMatrix<T>> {
    let (mut offsets, mut whole) = (vec![0], (Vec::new(), Vec::new()));
    for i in 0..a.rows() {
        let diagonal = (i, a.get(i, i).copied().unwrap_or(filler));
        let (left, right) = (row(a, i).filter(|&(j, _)| j < i), row(a, i).filter(|&(j, _)| j > i));
        whole.extend(left.chain([diagonal]).chain(right).map(|(j, value)| (j as u32, value)));
        offsets.push(check_index("the number of entries", whole.0.len() as u128)? as u32);
    }
    Ok(HostMatrix::new(a.shape(), offsets, whole.0, whole.1))
}

/// A square matrix of places on the pattern of `a + aᵀ + I`. Each entry has its own place and the one opposite it,
/// either of which may be `NONE`.
pub(crate) fn with_mirrors(a: &HostMatrix<u32>) -> Result<HostMatrix<[u32; 2]>> {
    let (mirrored, mut offsets, mut whole) = (transpose(a), vec![0], (Vec::new(), Vec::new()));
    let mut line = Vec::new();
    for i in 0..a.rows() {
        line.extend(row(a, i).map(|(j, place)| (j as u32, [place, NONE])));
        line.extend(row(&mirrored, i).map(|(j, place)| (j as u32, [NONE, place])));
        line.push((i as u32, [NONE; 2]));
        line.sort_by_key(|entry| entry.0);
        line.dedup_by(|next, kept| {
            let repeats = next.0 == kept.0;
            if repeats {
                kept.1 = [0, 1].map(|side| kept.1[side].min(next.1[side]));
            }
            repeats
        });
        whole.extend(line.drain(..));
        offsets.push(check_index("the number of entries", whole.0.len() as u128)? as u32);
    }
    Ok(HostMatrix::new(a.shape(), offsets, whole.0, whole.1))
}

/// The rows of `a` in this order, with each column renamed by `names`, or dropped where that has `NONE`.
pub(crate) fn select(a: &HostMatrix<u32>, rows: &[u32], names: &[u32]) -> HostMatrix<u32> {
    let (mut offsets, mut kept, mut line) = (vec![0], (Vec::new(), Vec::new()), Vec::new());
    for &i in rows {
        line.extend(row(a, i as usize).map(|(j, place)| (names[j], place)).filter(|entry| entry.0 != NONE));
        line.sort_unstable();
        kept.extend(line.drain(..));
        offsets.push(kept.0.len() as u32);
    }
    let columns = names.iter().filter(|&&name| name != NONE).count();
    HostMatrix::new((rows.len(), columns), offsets, kept.0, kept.1)
}

pub(crate) fn transpose<T: Clone + Default>(a: &HostMatrix<T>) -> HostMatrix<T> {
    a.to_other_storage().transpose_into()
}
