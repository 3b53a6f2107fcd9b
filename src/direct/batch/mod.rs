//! Many matrices on one pattern. A team of threads takes each member from its values to its verdict.
//!
//! - `sample`, `order`, `layout`, `schedule`, then `plan`: what the members share.
//! - `cpu` and `cuda`, then `engine`: their factors, solves and checks. `shared`: the choice among plans.
//! - `alone`: the members that need factors of their own. `solves`: both kinds together.

mod alone;
mod cpu;
mod cuda;
mod engine;
mod layout;
mod order;
mod plan;
mod sample;
mod schedule;
mod shared;
mod solves;

use std::fmt;
use std::sync::Arc;

use alone::{Alone, Failures};
use engine::{NO_INERTIA, Rule, UNSUITED};
use shared::Shared;
use solves::LastSolve;

use super::inertia::Inertia;
use super::options::Options;
use super::system;
use crate::backend::{Buffer, require_host_memory};
use crate::csr::CsrPattern;
use crate::error::{Error, Result, check_len};
use crate::method::DirectMethod;
use crate::scalar::Scalar;
use crate::vector::MultiVector;

/// The factors of many matrices on one pattern, from [`SolverDirect::factor_batch`](crate::SolverDirect::factor_batch).
///
/// Column `k` of the values, of `x` and of `b` belongs to member `k`. With `r` times as many columns in `x` and `b`,
/// each member has `r` neighbouring ones. As a [`Preconditioner`](crate::Preconditioner), the batch is the inverse of
/// its block diagonal matrix.
///
/// ```
/// use cudirect::{CsrPattern, Error, Handle, MultiVector, SolverControl, SolverDirect};
///
/// let handle = Handle::auto()?;
/// let pattern = CsrPattern::new(&handle, (2, 2), &[0, 2, 3], &[0, 1, 1])?;
/// let values = MultiVector::from_slice(&handle, (3, 2), 3, &[1.0, 1.0, 0.0, 1.0, 2.0, 4.0])?;
/// let mut batch = SolverDirect::new(&handle, SolverControl::default(), "LU").factor_batch(&pattern, &values)?;
///
/// let b = MultiVector::from_slice(&handle, (2, 2), 2, &[1.0, 1.0, 3.0, 4.0])?;
/// let mut x = MultiVector::zeros(&handle, (2, 2))?;
/// assert!(matches!(batch.solve(&mut x, &b), Err(Error::Member { member: 0, count: 1, .. })));
/// assert_eq!(x.column(1)?.to_vec()?, [1.0, 1.0]);
/// # Ok::<(), cudirect::Error>(())
/// ```
pub struct BatchFactors<T: Scalar = f64> {
    options: Options,
    pattern: CsrPattern,
    /// The values in the order of the sorted pattern, if the caller's have another.
    sorted: Option<MultiVector<T>>,
    shared: Shared<T>,
    alone: Alone<T>,
    /// The members that the shared plan does not suit, and that have no factors of their own either.
    failures: Failures,
    /// False after a `refactor` that has failed as a whole.
    valid: bool,
    last: LastSolve,
}

impl<T: Scalar> BatchFactors<T> {
    pub(super) fn new(options: &Options, pattern: &CsrPattern, values: &MultiVector<T>) -> Result<Self> {
        let method = options.check_for::<T>(&pattern.handle, pattern.shape())?;
        if !method.properties().multifrontal {
            return Err(Error::InvalidArgument(format!(
                "{method} takes no batch; use Cholesky, LDLT, LU or auto"
            )));
        } else if options.single_precision_factor {
            let message = "a batch keeps its factors in the precision of its values";
            return Err(Error::InvalidArgument(message.to_owned()));
        }
        pattern.sorted.require_on_host("the analysis", [512, 96])?;
        let (count, stored) = (values.shape().1, pattern.sorted.indices.len());
        require_host_memory("the verdicts of the members", 64 * count as u128)?;
        let sorted = || MultiVector::zeros(&options.handle, (stored, count));
        let mut batch = Self {
            options: options.clone(),
            pattern: pattern.clone(),
            sorted: (!pattern.is_sorted()).then(sorted).transpose()?,
            shared: Shared::new(system::places::<T>(&pattern.sorted, options)?, count),
            alone: Alone::new(options, pattern),
            failures: Failures::new(),
            valid: false,
            last: LastSolve::default(),
        };
        batch.refactor(values).and(Ok(batch))
    }

    /// Factors new values for all members. While the shared plan suits them, that is one launch and no allocation.
    ///
    /// A member that fails does not fail this call; see [`failures`](Self::failures). Values of another shape are
    /// refused and change nothing. After any other error, all members have failed until a `refactor` succeeds.
    #[inline(never)]
    pub fn refactor(&mut self, values: &MultiVector<T>) -> Result<()> {
        let _span = tracing::info_span!("refactor", members = self.members()).entered();
        self.options.handle.check_same("the array of values", values.values.handle())?;
        check_len("a column of the values", self.pattern.nnz(), values.shape().0)?;
        check_len("a row of the values", self.members(), values.shape().1)?;
        self.last = LastSolve::default();
        let outcome = self.factor(values);
        self.valid = outcome.is_ok();
        if !self.valid {
            let cause = Arc::new(Error::NotFactored);
            self.failures = (0..self.members()).map(|member| (member, cause.clone())).collect();
        }
        outcome
    }

    fn factor(&mut self, values: &MultiVector<T>) -> Result<()> {
        if let Some(sorted) = &mut self.sorted {
            self.pattern.sort_values(&mut sorted.values.buffer, &values.values.buffer)?;
        }
        let values = self.sorted.as_ref().unwrap_or(values);
        let were_unsuited = self.shared.unsuited.clone();
        self.shared.factor(&self.options, values)?;
        let unsuited = &self.shared.unsuited;
        if self.shared.engine.is_none() && !unsuited.is_empty() {
            self.alone.share_analysis(&values.values)?;
        }
        self.alone.factors.retain(|member, _| unsuited.binary_search(member).is_ok());
        let failures = self.alone.factor(unsuited, &values.values, self.spare_bytes())?;
        if !self.valid || *unsuited != were_unsuited || !failures.keys().eq(self.failures.keys()) {
            // A graph has recorded which members are alone, and only an allocation tells its owner to record it again.
            Buffer::<u8>::zeros(self.options.handle.context(), 1)?;
        }
        self.failures = failures;
        Ok(())
    }

    /// The members without factors in increasing order, each with the error that it would give as a single matrix.
    pub fn failures(&self) -> impl ExactSizeIterator<Item = (usize, &Error)> {
        self.failures.iter().map(|(&member, error)| (member, &**error))
    }

    /// The same for one member.
    pub fn failure(&self, member: usize) -> Option<&Error> {
        self.failures.get(&member).map(|error| &**error)
    }

    /// As [`Factors::inertia`](crate::Factors::inertia), for one member.
    pub fn inertia(&self, member: usize) -> Option<Inertia> {
        match self.shared.state(member).filter(|_| self.valid)? {
            UNSUITED => self.alone.factors.get(&member)?.inertia(),
            NO_INERTIA => None,
            negative => Some(Inertia {
                positive: self.unknowns() - negative as usize,
                negative: negative as usize,
                zero: 0,
            }),
        }
    }

    /// The method that has factored a member, if any has.
    pub fn method(&self, member: usize) -> Option<DirectMethod> {
        let state = self.shared.state(member).filter(|_| self.valid)?;
        if state == UNSUITED {
            return self.alone.factors.get(&member).map(|factors| factors.method());
        }
        Some(match self.shared.engine.as_ref()?.rule {
            Rule::Definite => DirectMethod::Cholesky,
            Rule::Unsymmetric => DirectMethod::Lu,
            _ if matches!(self.options.method(), Ok(DirectMethod::Lu)) => DirectMethod::Lu,
            Rule::Any if state == NO_INERTIA => DirectMethod::Lu,
            _ => DirectMethod::Ldlt,
        })
    }

    /// The members that have factors of their own, and so launches of their own: those that the shared pivots do not
    /// suit, or all if they are so few and large that this is faster.
    pub fn alone(&self) -> impl Iterator<Item = usize> {
        self.shared.unsuited.iter().copied().filter(|member| !self.failures.contains_key(member))
    }

    /// The number of members.
    pub fn members(&self) -> usize {
        self.shared.count
    }

    /// The number of rows in each.
    pub fn unknowns(&self) -> usize {
        self.pattern.shape().0
    }

    /// The bytes that all members' factors are stored in, which one `apply` reads.
    pub fn factor_bytes(&self) -> usize {
        let shared =
            self.shared.engine.as_ref().map_or(0, |engine| engine.members.factors.len() * size_of::<T>());
        shared + self.alone.factors.values().map(|factors| factors.factor_bytes()).sum::<usize>()
    }

    /// What the budget leaves beside the shared factors.
    fn spare_bytes(&self) -> Option<usize> {
        let shared = self.shared.engine.as_ref().map_or(0, |engine| engine.bytes as usize);
        self.options.memory_budget.map(|budget| budget.saturating_sub(shared))
    }
}

impl<T: Scalar> fmt::Debug for BatchFactors<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("BatchFactors")
            .field("members", &self.members())
            .field("unknowns", &self.unknowns())
            .field("failures", &self.failures.len())
            .finish_non_exhaustive()
    }
}
