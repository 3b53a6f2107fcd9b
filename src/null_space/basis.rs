//! An orthogonal basis, laid out for projecting.

use cudirect_analysis::Groups;

use super::project::Piece;
use crate::backend::Buffer;
use crate::error::Result;
use crate::handle::Handle;
use crate::vector::Vector;

/// Rows that one block or thread sums, unless a group would then have more than `MOST_PIECES`.
const PIECE: usize = 2048;
const MOST_PIECES: usize = 1024;

/// Disjoint groups of rows, each with the constant vector or with its part of every column.
pub(super) struct Basis {
    pub(super) handle: Handle,
    pub(super) order: usize,
    pub(super) dimension: usize,
    /// Where each group starts in `rows`, and where the last ends.
    pub(super) starts: Vec<u32>,
    /// Absent if all rows are one group.
    pub(super) rows: Option<Buffer<u32>>,
    /// Within a group they are orthonormal, or zero.
    pub(super) columns: Option<Vector<f64>>,
    pub(super) pieces: Buffer<Piece>,
    /// Where each group's pieces start, and the end.
    pub(super) first_pieces: Vec<usize>,
    /// The columns that share rows with each other, as a body's translations do through its rotations.
    pub(super) families: Groups,
}

impl Basis {
    pub(super) fn new(
        handle: &Handle,
        order: usize,
        groups: Option<&Groups>,
        columns: Option<&[Vec<f64>]>,
    ) -> Result<Self> {
        handle.require_one_rank("a NullSpace")?;
        let groups = groups.filter(|groups| groups.len() != 1 || groups.rows.len() != order);
        let starts = groups.map_or_else(|| vec![0, order as u32], |groups| groups.starts.clone());
        let (mut pieces, mut first_pieces, mut dimension) = (Vec::new(), vec![0], 0);
        for ends in starts.windows(2).filter(|ends| ends[0] < ends[1]) {
            let (group, first) = (ends[0] as usize..ends[1] as usize, pieces.len());
            let size = PIECE.max(group.len().div_ceil(MOST_PIECES));
            for start in group.clone().step_by(size) {
                let piece = [start, group.end.min(start + size), first, first + group.len().div_ceil(size)];
                let [start, end, first, last] = piece.map(|number| number as u32);
                pieces.push(Piece { start, end, first, last });
            }
            first_pieces.push(pieces.len());
            let row = |place: usize| groups.map_or(place, |groups| groups.rows[place] as usize);
            let is_used = |column: &&Vec<f64>| group.clone().any(|place| column[row(place)] != 0.0);
            dimension += columns.map_or(1, |columns| columns.iter().filter(is_used).count());
        }
        Ok(Self {
            handle: handle.clone(),
            order,
            dimension,
            starts,
            rows: groups.map(|groups| Buffer::from_slice(handle.context(), &groups.rows)).transpose()?,
            columns: columns.map(|columns| Vector::from_slice(handle, &columns.concat())).transpose()?,
            pieces: Buffer::from_slice(handle.context(), &pieces)?,
            first_pieces,
            families: columns.map_or_else(|| Groups::connected(1, std::iter::empty()), families),
        })
    }

    pub(super) fn piece_count(&self) -> usize {
        self.pieces.len()
    }

    pub(super) fn column_count(&self) -> usize {
        self.columns.as_ref().map_or(1, |columns| columns.len() / self.order.max(1))
    }

    /// The rows, group after group, and the columns, on the host.
    pub(super) fn to_host(&self) -> Result<(Vec<u32>, Vec<f64>)> {
        let rows = self.rows.as_ref().map_or_else(|| Ok((0..self.order as u32).collect()), Buffer::to_vec)?;
        Ok((rows, self.columns.as_ref().map_or_else(|| Ok(vec![1.0; self.order]), Vector::to_vec)?))
    }

    /// The pivot rows of Gaussian elimination on each group's vectors. Fixing x there makes the matrix nonsingular.
    pub(super) fn anchors(&self, diagonal: &[f64]) -> Result<Vec<usize>> {
        let ((rows, values), mut anchors) = (self.to_host()?, Vec::new());
        for rows in self.starts.windows(2).map(|ends| &rows[ends[0] as usize..ends[1] as usize]) {
            let part = |column: &[f64]| rows.iter().map(|&row| column[row as usize]).collect();
            let mut parts: Vec<Vec<f64>> = values.chunks(self.order.max(1)).map(part).collect();
            while let Some(part) = parts.pop() {
                let largest = part.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
                let score = |&place: &usize| part[place].abs() * diagonal[rows[place] as usize].abs().sqrt();
                // A rounding error in a row with a huge diagonal must not become the pivot.
                let candidates = (0..rows.len()).filter(|&place| part[place].abs() > 1e-3 * largest);
                let Some(pivot) = candidates.max_by(|a, b| score(a).total_cmp(&score(b))) else { continue };
                for other in &mut parts {
                    let factor = other[pivot] / part[pivot];
                    other.iter_mut().zip(&part).for_each(|(other, value)| *other -= factor * value);
                    other[pivot] = 0.0;
                }
                anchors.push(rows[pivot] as usize);
            }
        }
        anchors.sort_unstable();
        Ok(anchors)
    }
}

/// Groups the orthonormal columns whose supports overlap.
fn families(columns: &[Vec<f64>]) -> Groups {
    // Computed null vectors have rounding errors outside their rows.
    let overlap = |&(k, l): &(usize, usize)| {
        columns[k].iter().zip(&columns[l]).map(|(a, b)| (a * b).abs()).sum::<f64>() > 1e-3
    };
    Groups::connected(
        columns.len(),
        (0..columns.len()).flat_map(|k| (0..k).map(move |l| (k, l))).filter(overlap),
    )
}

/// Makes `vector` a unit vector orthogonal to the orthonormal `basis`. Returns the share of its norm
/// that was left; where that is small, the vector means nothing.
pub(crate) fn orthonormalise(vector: &mut [f64], basis: &[Vec<f64>]) -> f64 {
    let dot = |a: &[f64], b: &[f64]| crate::backend::cpu::dot(a, b);
    let divide = |vector: &mut [f64], by: f64| vector.iter_mut().for_each(|value| *value /= by);
    let largest = vector.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    if largest == 0.0 {
        return 0.0;
    }
    divide(vector, largest);
    let before = dot(vector, vector).sqrt();
    // The second round removes what rounding has left of the first.
    for other in basis.iter().chain(basis) {
        let along = dot(vector, other);
        vector.iter_mut().zip(other).for_each(|(value, other)| *value -= along * other);
    }
    let after = dot(vector, vector).sqrt();
    divide(vector, after);
    after / before
}
