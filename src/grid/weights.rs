//! The operator of one grid level.
//!
//! Coarsening moves the upper boundaries off the grid, which changes the weights of the last layer
//! along each axis and of no other point. So eight stencils describe any level.

use super::stencil::{Stencil, offset};
use crate::backend::require_host_memory;
use crate::csr::CsrMatrix;
use crate::error::{Result, check_index};
use crate::handle::Handle;
use crate::real::Real;

/// Bit `axis` of a point's class is set if it lies in the last layer along that axis.
pub(super) const CLASSES: usize = 8;

#[derive(Debug, Clone)]
pub(super) struct Weights {
    pub(super) size: [usize; 3],
    pub(super) classes: [[f64; 27]; CLASSES],
}

impl Weights {
    pub(super) fn constant(size: [usize; 3], stencil: Stencil) -> Self {
        Self::new(size, [stencil.weights(); CLASSES])
    }

    /// Drops what an axis of one point cannot use, so that class 0 describes a typical point.
    pub(super) fn new(size: [usize; 3], given: [[f64; 27]; CLASSES]) -> Self {
        let flat = || (0..3).filter(|&axis| size[axis] == 1);
        let always_last: usize = flat().map(|axis| 1 << axis).sum();
        let weight = |class: usize, k: usize| {
            if flat().all(|axis| offset(k)[axis] == 0) { given[class | always_last][k] } else { 0.0 }
        };
        let mut classes = std::array::from_fn(|class| std::array::from_fn(|k| weight(class, k)));
        // Classes that differ by rounding alone would cost the level its faster kernel.
        let typical: [f64; 27] = classes[0];
        let rounding = 1e-14 * typical.iter().map(|weight| weight.abs()).sum::<f64>();
        if classes.iter().all(|class| distance(class, &typical) <= rounding) {
            classes = [typical; CLASSES];
        }
        Self { size, classes }
    }

    pub(super) fn points(&self) -> usize {
        self.size.iter().product()
    }

    pub(super) fn is_uniform(&self) -> bool {
        self.classes.iter().all(|class| *class == self.classes[0])
    }

    /// The same operator as a matrix, without its zero weights.
    pub(super) fn to_csr<T: Real>(&self, handle: &Handle) -> Result<CsrMatrix<T>> {
        let points = self.points();
        let used: Vec<usize> =
            (0..27).filter(|&k| self.classes.iter().any(|class| class[k] != 0.0)).collect();
        let reach = |k: usize| {
            (0..3).map(move |axis| self.size[axis].saturating_sub(offset(k)[axis].unsigned_abs()) as u128)
        };
        let entries =
            check_index("the number of entries", used.iter().map(|&k| reach(k).product::<u128>()).sum())?;
        // These arrays, their validated copy and, on the CPU, the matrix itself.
        require_host_memory(
            "the assembled stencil",
            3 * (entries + points) as u128 * (4 + size_of::<T>()) as u128,
        )?;

        let (mut offsets, mut indices, mut values) =
            (vec![0], Vec::with_capacity(entries), Vec::with_capacity(entries));
        for row in 0..points {
            let point = position(self.size, row);
            for &k in &used {
                if let Some(column) = neighbour(self.size, point, k) {
                    indices.push(column as u32);
                    values.push(T::of(self.classes[class_of(self.size, point)][k]));
                }
            }
            offsets.push(indices.len() as u32);
        }
        CsrMatrix::from_raw_parts(handle, (points, points), &offsets, &indices, &values)
    }
}

/// The 1-norm of the difference.
pub(super) fn distance(a: &[f64; 27], b: &[f64; 27]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum()
}

pub(super) fn position([nx, ny, _]: [usize; 3], index: usize) -> [usize; 3] {
    [index % nx, index / nx % ny, index / nx / ny]
}

pub(super) fn class_of(size: [usize; 3], point: [usize; 3]) -> usize {
    (0..3).map(|axis| usize::from(point[axis] + 1 == size[axis]) << axis).sum()
}

/// The index of the point that weight `k` reaches, if it is in the box.
pub(super) fn neighbour(size: [usize; 3], point: [usize; 3], k: usize) -> Option<usize> {
    let along = |axis: usize| point[axis].checked_add_signed(offset(k)[axis]).filter(|&i| i < size[axis]);
    Some(along(0)? + size[0] * (along(1)? + size[1] * along(2)?))
}
