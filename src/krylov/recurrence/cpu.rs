use super::{BATCH, BREAKDOWN, Breakdown, LIMIT, NORM, PREVIOUS_RZ, STEPS, Scalars, TARGET};
use crate::backend::cpu::{map, reduce};
use crate::real::Real;

pub(super) fn turn<T: Real>(p: &mut [T], z: &[T], scalars: &Scalars) {
    let previous = scalars.state.host()[PREVIOUS_RZ];
    if previous == 0.0 {
        p.copy_from_slice(z);
    } else {
        let beta = T::of(scalars.rz.buffer.host()[0] / previous);
        map(p, 1, |i, old| z[i] + beta * old);
    }
}

pub(super) fn advance<T: Real>(x: &mut [T], r: &mut [T], p: &[T], q: &[T], scalars: &mut Scalars) {
    let (rz, pq) = (scalars.rz.buffer.host()[0], scalars.pq.buffer.host()[0]);
    let (state, running) = (scalars.state.host_mut(), &mut scalars.running.host_mut()[0]);
    if let Some(breakdown) = breakdown(rz, pq) {
        state[BREAKDOWN] = f64::from(breakdown as u8);
        *running = 0.0;
        return;
    }
    let alpha = T::of(rz / pq);
    map(x, 1, |i, old| old + alpha * p[i]);
    map(r, 1, |i, old| old - alpha * q[i]);
    let norm = reduce(0..r.len(), &|i| r[i].widen().powi(2), |a, b| a + b).sqrt();

    scalars.history.host_mut()[state[STEPS] as usize % BATCH] = norm;
    state[PREVIOUS_RZ] = rz;
    state[STEPS] += 1.0;
    state[NORM] = norm;
    *running = f64::from(norm > state[TARGET] && state[STEPS] < state[LIMIT]);
}

fn breakdown(rz: f64, pq: f64) -> Option<Breakdown> {
    if !(rz.is_finite() && pq.is_finite()) {
        Some(Breakdown::NotFinite)
    } else if rz <= 0.0 {
        Some(Breakdown::Preconditioner)
    } else if pq <= 0.0 {
        Some(Breakdown::Operator)
    } else {
        None
    }
}
