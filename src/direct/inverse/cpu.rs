use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef};

use crate::backend::cpu::parallelism;
use crate::real::Real;

pub(super) fn set_diagonal<T: Real>(square: &mut [T], diagonal: &[T]) {
    for (entry, &value) in square.iter_mut().step_by(diagonal.len() + 1).zip(diagonal) {
        *entry = value;
    }
}

pub(super) fn multiply<T: Real>(order: usize, x: &mut [T], inverse: &[T], b: &[T]) {
    let columns = b.len() / order;
    let (inverse, b) = (
        MatRef::from_row_major_slice(inverse, order, order),
        MatRef::from_column_major_slice(b, order, columns),
    );
    matmul(
        MatMut::from_column_major_slice_mut(x, order, columns),
        Accum::Replace,
        inverse,
        b,
        T::one(),
        parallelism(order),
    );
}
