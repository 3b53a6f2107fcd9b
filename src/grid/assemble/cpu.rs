use crate::grid::coefficients::Coefficients;
use crate::grid::weights::{class_of, neighbour, position};
use crate::real::Real;

pub(super) fn fill<T: Real>(a: &Coefficients<T>, offsets: &mut [u32], indices: &mut [u32], values: &mut [T]) {
    let (size, reach, table, mut entry) = (a.size(), a.reach(), a.table(), 0);
    for (row, end) in offsets[1..].iter_mut().enumerate() {
        let point = position(size, row);
        let own = &table[class_of(size, point)];
        for (k, column) in reach.weights().filter_map(|k| Some((k, neighbour(size, point, k)?))) {
            indices[entry] = column as u32;
            values[entry] = a.stored.as_ref().map_or(own[k], |stored| stored.host_weight(row, point, k));
            entry += 1;
        }
        *end = entry as u32;
    }
}
