use super::{ALPHA, BATCH, BETA, BREAKDOWN, Breakdown, LIMIT, NORM, PREVIOUS_RZ, STEPS, Scalars, TARGET};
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
    if broke_down(rz, pq, scalars) {
        return;
    }
    let alpha = T::of(rz / pq);
    map(x, 1, |i, old| old + alpha * p[i]);
    map(r, 1, |i, old| old - alpha * q[i]);
    scalars.state.host_mut()[PREVIOUS_RZ] = rz;
    count_step(reduce(0..r.len(), &|i| r[i].widen().powi(2), |a, b| a + b).sqrt(), scalars);
}

pub(super) fn update<T: Real>([x, r, p]: [&mut [T]; 3], q: &[T], d: Option<&[T]>, scalars: &Scalars) {
    let [alpha, beta] = [ALPHA, BETA].map(|place| T::of(scalars.state.host()[place]));
    if alpha != T::zero() {
        map(x, 1, |i, old| old + alpha * p[i]);
        map(r, 1, |i, old| old - alpha * q[i]);
    }
    let z = |i: usize| d.map_or(r[i], |d| d[i] * r[i]);
    map(p, 1, |i, old| if beta == T::zero() { z(i) } else { z(i) + beta * old });
}

pub(super) fn measure<T: Real>([r, p, q]: [&[T]; 3], d: Option<&[T]>, scalars: &mut Scalars) {
    let sum = |term: &(dyn Fn(usize) -> f64 + Sync)| reduce(0..r.len(), &term, |a, b| a + b);
    let dot = |(a, b): (&[T], &[T])| reduce(0..r.len(), &|i| a[i].widen() * b[i].widen(), |a, b| a + b);
    let pairs = [(r, r), (r, q), (q, q)];
    let (pq, plain) = (dot((p, q)), pairs.map(dot));
    let scaled = |d: &[T]| pairs.map(|(a, b)| sum(&|i| d[i].widen() * a[i].widen() * b[i].widen()));
    let ([rr, rq, qq], [rdr, rdq, qdq]) = (plain, d.map_or(plain, scaled));

    let state = scalars.state.host_mut();
    (state[ALPHA], state[BETA], state[NORM]) = (0.0, 0.0, rr.sqrt());
    if state[NORM] <= state[TARGET] {
        scalars.running.host_mut()[0] = 0.0;
    } else if !broke_down(rdr, pq, scalars) {
        let (alpha, state) = (rdr / pq, scalars.state.host_mut());
        (state[ALPHA], state[BETA]) = (alpha, (alpha * qdq - rdq) / pq);
        count_step((rr + alpha * (alpha * qq - 2.0 * rq)).abs().sqrt(), scalars);
    }
}

fn count_step(norm: f64, scalars: &mut Scalars) {
    let state = scalars.state.host_mut();
    scalars.history.host_mut()[state[STEPS] as usize % BATCH] = norm;
    state[STEPS] += 1.0;
    state[NORM] = norm;
    scalars.running.host_mut()[0] = f64::from(norm > state[TARGET] && state[STEPS] < state[LIMIT]);
}

/// Ends the batch if so.
fn broke_down(rz: f64, pq: f64, scalars: &mut Scalars) -> bool {
    let Some(breakdown) = breakdown(rz, pq) else { return false };
    scalars.state.host_mut()[BREAKDOWN] = f64::from(breakdown as u8);
    scalars.running.host_mut()[0] = 0.0;
    true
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
