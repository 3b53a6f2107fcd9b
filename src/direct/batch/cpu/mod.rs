//! The engine's work on the CPU, one member to a thread at a time. It takes the steps of the kernels.

mod factor;
mod judge;
mod member;
mod scale;

use member::Member;

use super::engine::{FACTS, FIGURES, Form, Members, Rule, UNSUITED};
use super::plan::Plan;
use crate::backend::cpu::{PIECE, for_pieces};
use crate::scalar::Scalar;

pub(super) fn factor<T: Scalar>(plan: &Plan, rule: Rule, members: &mut Members<T>, given: &[T]) {
    let (sizes, stored) = (plan.sizes, given.len() / members.states.len());
    members.values.buffer.host_mut().copy_from_slice(given);
    let factors = members
        .factors
        .host_mut()
        .chunks_mut(sizes.factor_len)
        .zip(members.pivots.host_mut().chunks_mut(sizes.order));
    let verdicts = members.states.host_mut().iter_mut().zip(members.facts.host_mut().chunks_mut(FACTS));
    share(
        plan,
        &mut Vec::from_iter(factors.zip(verdicts)),
        &|index, ((factor, pivots), (state, facts)), work| {
            let values = &given[index * stored..][..stored];
            **state = scale::fit(plan, rule, values, pivots).map_or(UNSUITED, |hermitian| {
                let state = factor::eliminate(plan, (rule, hermitian), values, factor, pivots);
                facts[0] = judge::probe(&Member { plan, values, factor, pivots }, work);
                if facts[0].is_nan() { UNSUITED } else { state }
            });
        },
    );
}

pub(super) fn apply<T: Scalar>(plan: &Plan, members: &Members<T>, (x, b): (&mut [T], &[T]), form: Form) {
    let (order, each) = (plan.sizes.order, b.len() / plan.sizes.order / members.states.len());
    share(plan, &mut Vec::from_iter(x.chunks_mut(order).zip(b.chunks(order))), &|column, (x, b), work| {
        match Member::of(plan, members, column / each) {
            Some(member) => member.apply(x, b, form, work),
            None => x.fill(T::of(f64::NAN)),
        }
    });
}

pub(super) fn estimate<T: Scalar>(plan: &Plan, members: &mut Members<T>) {
    let mut norms = vec![[0.0; FACTS - 1]; members.states.len()];
    share(plan, &mut norms, &|index, norms, work| {
        *norms = Member::of(plan, members, index).map_or(*norms, |member| judge::estimate(&member, work));
    });
    let facts = members.facts.host_mut().chunks_mut(FACTS);
    facts.zip(norms).for_each(|(facts, norms)| facts[1..].copy_from_slice(&norms));
}

pub(super) fn solve<T: Scalar>(
    plan: &Plan,
    members: &Members<T>,
    (x, b): (&mut [T], &[T]),
    form: Form,
    (tolerances, figures): ([f64; 2], &mut [f64]),
) {
    let (order, each) = (plan.sizes.order, b.len() / plan.sizes.order / members.states.len());
    let columns = x.chunks_mut(order).zip(b.chunks(order)).zip(figures.as_chunks_mut::<FIGURES>().0);
    share(plan, &mut Vec::from_iter(columns), &|column, ((x, b), figures), work| {
        let (member, facts) =
            (Member::of(plan, members, column / each), members.facts.host().as_chunks().0[column / each]);
        **figures = member
            .and_then(|member| judge::refine(&member, (x, b), form, (facts, tolerances), work))
            .unwrap_or_default();
    });
}

/// Three vectors of a member's order.
type Work<'a, T> = [&'a mut [T]; 3];

/// Calls `each` on every job with its index.
fn share<T: Scalar, J: Send>(plan: &Plan, jobs: &mut [J], each: &(dyn Fn(usize, &mut J, Work<T>) + Sync)) {
    for_pieces(jobs, PIECE.div_ceil(plan.sizes.factor_len), |first, jobs| {
        let mut work = [(); 3].map(|()| vec![T::zero(); plan.sizes.order]);
        (first..).zip(jobs).for_each(|(index, job)| each(index, job, work.each_mut().map(Vec::as_mut_slice)));
    });
}
