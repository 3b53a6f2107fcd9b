use crate::backend::cpu::map;
use crate::direct::scaling::Scaled;
use crate::host::compensated::sum_of_products;
use crate::real::Real;

pub(super) fn keep_signs<T: Real>(x: &mut [T], least: f64) {
    map(x, 1, |_, value| if value.widen().abs() >= least { value.signum() } else { T::zero() });
}

pub(super) fn multiply<T: Real>(y: &mut [T], s: Scaled<T>, x: &[T]) {
    let (rows, columns) = (s.scaling.rows.buffer.host(), s.scaling.columns.buffer.host());
    map(y, 16, |i, _| {
        let pair =
            |(j, value): (usize, T)| (rows[i].widen() * value.widen() * columns[j].widen(), x[j].widen());
        T::of(sum_of_products(0.0, s.a.host_row(i).map(pair)))
    });
}
