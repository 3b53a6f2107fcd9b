//! The members that the shared plan does not serve. Each takes the path of a single matrix, which has the last word.

use std::collections::BTreeMap;
use std::sync::Arc;

use cudirect_analysis::SMALL;

use super::engine::Form;
use crate::amg::AlgebraicMultigrid;
use crate::backend::cpu;
use crate::control::Report;
use crate::csr::{CsrMatrix, CsrPattern, Pattern};
use crate::direct::factorization::analyse;
use crate::direct::factors::Factors;
use crate::direct::options::Options;
use crate::direct::ordering::Orderer;
use crate::direct::symbolic::Symbolic;
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Handle;
use crate::scalar::Scalar;
use crate::vector::{Vector, Window};

/// Why members, or columns, have failed.
pub(super) type Failures = BTreeMap<usize, Arc<Error>>;

pub(super) struct Alone<T: Scalar> {
    options: Options,
    pattern: Arc<Pattern>,
    /// An analysis for all, where no member has a share in the plan.
    known: Option<Symbolic>,
    pub(super) factors: BTreeMap<usize, Factors<T>>,
}

/// One member's work, which the threads of the CPU backend share.
struct Job<T: Scalar, W> {
    member: usize,
    factors: Option<Factors<T>>,
    work: W,
}

impl<T: Scalar> Alone<T> {
    pub(super) fn new(options: &Options, pattern: &CsrPattern) -> Self {
        // An inverse for each would take far more memory than the batch.
        let options = Options { explicit_inverse: false, may_iterate: false, ..options.clone() };
        Self { options, pattern: pattern.sorted.clone(), known: None, factors: BTreeMap::new() }
    }

    /// Makes one analysis serve them all. If this member is unfit for that, each makes its own.
    pub(super) fn share_analysis(&mut self, values: &Vector<T>) -> Result<()> {
        if self.known.is_none() && self.options.method()?.has_analysis() {
            let first = member_of(&self.pattern, values, 0)?;
            self.known = analyse(&self.options, &Orderer::default(), &first, false).ok();
        }
        Ok(())
    }

    /// Gives these members factors of their part of `values`, which take at most `spare` bytes in all.
    pub(super) fn factor(
        &mut self,
        members: &[usize],
        values: &Vector<T>,
        spare: Option<usize>,
    ) -> Result<Failures> {
        let held: usize = self
            .factors
            .iter()
            .filter(|own| members.binary_search(own.0).is_err())
            .map(|own| own.1.factor_bytes())
            .sum();
        let memory_budget = spare.map(|spare| spare.saturating_sub(held) / members.len().max(1));
        let options = Options { memory_budget, ..self.options.clone() };
        let mut failures = self.refusals_of_host(members, values)?;
        self.factors.retain(|member, _| !failures.contains_key(member));
        let job = |&member: &usize| Job { member, factors: self.factors.remove(&member), work: Ok(()) };
        let mut jobs =
            Vec::from_iter(members.iter().filter(|member| !failures.contains_key(member)).map(job));
        let (pattern, known) = (&self.pattern, self.known.as_ref());
        share(&options.handle, &mut jobs, &|job| {
            job.work = member_of(pattern, values, job.member).and_then(|a| match &mut job.factors {
                Some(factors) => factors.refactor(&a),
                None => Factors::new(&options, &AlgebraicMultigrid::new(), &a, known)
                    .map(|new| job.factors = Some(new)),
            });
        });
        for Job { member, factors, work } in jobs {
            match work {
                Ok(()) => self.factors.extend(factors.map(|factors| (member, factors))),
                Err(error) => drop(failures.insert(member, of_member(error)?)),
            }
        }
        Ok(failures)
    }

    /// Solves for these columns, which rise, and of which each member has `each`. It has factors, or else is skipped.
    /// With `is_checked`, it gives a report or an error for each.
    pub(super) fn solve(
        &mut self,
        (x, b): (&mut Vector<T>, &Vector<T>),
        (columns, each): (&[usize], usize),
        form: Form,
        is_checked: bool,
    ) -> Result<Vec<(usize, Result<Report>)>> {
        let (order, mut jobs) = (self.pattern.shape.0, Vec::new());
        let range = |column: usize| column * order..(column + 1) * order;
        let mut outputs =
            x.parts_mut(&Vec::from_iter(columns.iter().map(|&column| range(column))))?.into_iter();
        for own in columns.chunk_by(|a, b| a / each == b / each) {
            let (member, outputs) = (own[0] / each, outputs.by_ref().take(own.len()));
            let work = Vec::from_iter(own.iter().zip(outputs).map(|(&column, x)| (column, x, None)));
            jobs.push(Job { member, factors: self.factors.remove(&member), work });
        }
        share(b.handle(), &mut jobs, &|Job { factors, work, .. }| {
            let Some(factors) = factors else { return };
            for (column, x, outcome) in work {
                *outcome =
                    Some(b.part(range(*column)).and_then(|b| solve_one(factors, x, &b, form, is_checked)));
            }
        });
        let mut outcomes = Vec::new();
        for Job { member, factors, work } in jobs {
            self.factors.extend(factors.map(|factors| (member, factors)));
            outcomes.extend(work.into_iter().filter_map(|(column, _, outcome)| Some((column, outcome?))));
        }
        Ok(outcomes)
    }

    /// A GPU takes milliseconds to refuse a small matrix, and takes them in turn. The host's threads do it far sooner.
    fn refusals_of_host(&self, members: &[usize], values: &Vector<T>) -> Result<Failures> {
        let new = Vec::from_iter(members.iter().filter(|member| !self.factors.contains_key(member)));
        if !self.options.handle.is_gpu() || self.pattern.shape.0 > SMALL || new.is_empty() {
            return Ok(Failures::new());
        }
        let options = Options { handle: Handle::cpu(), memory_budget: None, ..self.options.clone() };
        let stored = self.pattern.indices.len();
        let pattern =
            CsrMatrix::<T>::zeros_like(&options.handle, &self.pattern.download(vec![(); stored])?)?.pattern;
        let mut jobs = Vec::new();
        for &member in new {
            let own = Vector::from_slice(
                &options.handle,
                &values.part(member * stored..(member + 1) * stored)?.to_vec()?,
            )?;
            jobs.push(Job::<T, _> {
                member,
                factors: None,
                work: (CsrMatrix::assemble(pattern.clone(), own), None),
            });
        }
        share(&options.handle, &mut jobs, &|Job { work: (a, refusal), .. }| {
            *refusal = Factors::new(&options, &AlgebraicMultigrid::new(), a, None).err();
        });
        let refused = jobs.into_iter().filter_map(|job| Some((job.member, job.work.1?)));
        refused.map(|(member, error)| Ok((member, of_member(error)?))).collect()
    }
}

/// `Ok` with an error that is one member's own, and `Err` with one that ends the call.
pub(super) fn of_member(error: Error) -> Result<Arc<Error>> {
    if matches!(error.kind(), ErrorKind::Memory | ErrorKind::Device) {
        Err(error)
    } else {
        Ok(Arc::new(error))
    }
}

fn member_of<T: Scalar>(pattern: &Arc<Pattern>, values: &Vector<T>, member: usize) -> Result<CsrMatrix<T>> {
    let mut own = Vector::zeros(values.handle(), pattern.indices.len())?;
    own.copy_window(values, Window { from: member * own.len(), ..Window::whole(own.len()) })?;
    Ok(CsrMatrix::assemble(pattern.clone(), own))
}

/// An unchecked solve has an empty report.
fn solve_one<T: Scalar>(
    factors: &mut Factors<T>,
    x: &mut Vector<T>,
    b: &Vector<T>,
    form: Form,
    is_checked: bool,
) -> Result<Report> {
    match (form.conjugated, is_checked) {
        (false, true) => factors.solve_one(x, b, form.transposed),
        (true, true) => factors.solve_adjoint(x, b),
        (false, false) => factors.apply_one(x, b, form.transposed).and(Ok(Report::default())),
        (true, false) => factors.apply_adjoint(x, b).and(Ok(Report::default())),
    }
}

/// A GPU's stream would have threads take turns, and its lock may be this thread's.
fn share<J: Send>(handle: &Handle, jobs: &mut [J], work: &(dyn Fn(&mut J) + Sync)) {
    let piece = if handle.is_gpu() { jobs.len().max(1) } else { 1 };
    cpu::for_pieces(jobs, piece, |_, jobs| jobs.iter_mut().for_each(work));
}
