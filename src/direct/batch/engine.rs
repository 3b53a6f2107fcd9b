//! Factors and solves all members on one plan, and tells which of them that suits.

use std::sync::OnceLock;

use super::cpu;
use super::cuda::Kernels;
use super::plan::{Draft, Plan};
use crate::backend::cuda::device_element;
use crate::backend::{Buffer, NONE, Target};
use crate::control::SolverControl;
use crate::direct::budget::Budget;
use crate::error::Result;
use crate::once::cached;
use crate::scalar::Scalar;
use crate::vector::Vector;

/// A member's state is its number of negative eigenvalues, or one of these.
pub(super) const UNSUITED: u32 = NONE;
pub(super) const NO_INERTIA: u32 = NONE - 1;

/// The numbers that are known of a member's factors, and those that a checked solve leaves of a column. judge.cuh
/// and solve.cu name them.
pub(super) const FACTS: usize = 4;
pub(super) const FIGURES: usize = 6;

/// Which members are taken, and how they pivot. In the order of member.cuh.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rule {
    /// Hermitian ones, with positive pivots in order.
    Definite,
    /// Hermitian ones, with Bunch and Parlett's pivots.
    Hermitian,
    /// Also complex symmetric ones, with partial pivoting.
    Symmetric,
    /// All others too.
    Any,
    /// All, with partial pivoting.
    Unsymmetric,
}

device_element! {
    /// As member.cuh describes it.
    #[repr(align(8))]
    pub(super) struct Pivot {
        pub(super) row_exponent: i16,
        pub(super) column_exponent: i16,
        pub(super) row: u16,
        pub(super) column: u16,
    }
}

/// Which system is solved.
#[derive(Clone, Copy, Default)]
pub(in crate::direct) struct Form {
    pub(super) transposed: bool,
    pub(super) conjugated: bool,
}

/// The arrays of `Members` in member.cuh.
pub(super) struct Members<T: Scalar> {
    pub(super) values: Vector<T>,
    pub(super) factors: Buffer<T>,
    pub(super) pivots: Buffer<Pivot>,
    pub(super) states: Buffer<u32>,
    pub(super) facts: Buffer<f64>,
    /// A GPU counts here the members and the columns that it has refused, so that the host need not read all verdicts.
    pub(super) refusals: Buffer<u32>,
}

/// Those of a checked solve, as solve.cu lists them. They stay on the device until one is asked for.
pub(super) struct Figures {
    on_device: Buffer<f64>,
    on_host: OnceLock<Vec<f64>>,
}

impl Figures {
    pub(super) fn all(&self) -> Result<&[[f64; FIGURES]]> {
        Ok(cached(&self.on_host, || self.on_device.to_vec())?.as_chunks().0)
    }
}

pub(super) struct Engine<T: Scalar> {
    pub(super) plan: Plan,
    pub(super) rule: Rule,
    pub(super) members: Members<T>,
    /// All that it has allocated.
    pub(super) bytes: u128,
    kernels: Option<Kernels<T>>,
    /// Whether the facts have the norms of the inverses, which only a checked solve needs.
    has_norms: bool,
    /// The last count of the refusals.
    refused: u32,
    /// A copy on the host, made when it is first asked for.
    states: OnceLock<Vec<u32>>,
}

impl<T: Scalar> Engine<T> {
    /// For `count` members of so many `stored` values.
    pub(super) fn new(
        budget: Budget,
        draft: &Draft,
        rule: Rule,
        (stored, count): (usize, usize),
    ) -> Result<Self> {
        let (handle, sizes) = (budget.handle, draft.sizes);
        let mut kernels = match handle.enter()? {
            Target::Cpu(_) => None,
            Target::Cuda(call) => Some(Kernels::new(&call, sizes, rule, count)?),
        };
        let each =
            size_of::<T>() * (stored + sizes.factor_len) + size_of::<Pivot>() * sizes.order + 4 + 8 * FACTS;
        let scratch = kernels.as_ref().map_or(0, Kernels::scratch_len) * size_of::<T>();
        let bytes = each as u128 * count as u128 + (draft.bytes() + scratch + size_of::<u32>()) as u128;
        budget.require("the factors of the batch", bytes)?;
        let context = handle.context();
        kernels.iter_mut().try_for_each(|kernels| kernels.allocate(context))?;
        let members = Members {
            values: Vector::zeros(handle, count * stored)?,
            factors: Buffer::zeros(context, count * sizes.factor_len)?,
            pivots: Buffer::zeros(context, count * sizes.order)?,
            states: Buffer::zeros(context, count)?,
            facts: Buffer::zeros(context, count * FACTS)?,
            refusals: Buffer::zeros(context, 1)?,
        };
        Ok(Self {
            plan: draft.upload(context)?,
            rule,
            members,
            bytes,
            kernels,
            has_norms: false,
            refused: 0,
            states: OnceLock::new(),
        })
    }

    /// Copies the values and factors them. Returns the unsuited members.
    pub(super) fn factor(&mut self, values: &Vector<T>) -> Result<Vec<usize>> {
        (self.has_norms, self.states) = (false, OnceLock::new());
        let Self { plan, rule, members, kernels, .. } = self;
        match (values.handle().enter()?, kernels) {
            (Target::Cuda(call), Some(kernels)) => kernels.factor(&call, plan, members, &values.buffer)?,
            _ => cpu::factor(plan, *rule, members, values.buffer.host()),
        }
        let states = if self.may_have_refused()? { self.states()? } else { &[] };
        Ok((0..states.len()).filter(|&member| states[member] == UNSUITED).collect())
    }

    pub(super) fn states(&self) -> Result<&[u32]> {
        Ok(cached(&self.states, || self.members.states.to_vec())?)
    }

    /// Waits for the last factorisation or solve.
    fn may_have_refused(&mut self) -> Result<bool> {
        let refused = self.members.refusals.get(0)?;
        Ok(std::mem::replace(&mut self.refused, refused) != refused || self.kernels.is_none())
    }

    /// Enqueues the solves. Each member has equally many columns, and those of an unsuited one become NaN.
    pub(super) fn apply(&mut self, x: &mut Vector<T>, b: &Vector<T>, form: Form) -> Result<()> {
        let Self { plan, members, kernels, .. } = self;
        match (b.handle().enter()?, kernels) {
            (Target::Cuda(call), Some(kernels)) => {
                kernels.apply(&call, plan, members, (&mut x.buffer, &b.buffer), form)?
            }
            _ => cpu::apply(plan, members, (x.buffer.host_mut(), b.buffer.host()), form),
        }
        Ok(())
    }

    /// Refines each column. Returns the figures of all, and the columns that were not accepted, nor written.
    pub(super) fn solve(
        &mut self,
        x: &mut Vector<T>,
        b: &Vector<T>,
        form: Form,
        control: &SolverControl,
    ) -> Result<(Figures, Vec<usize>)> {
        let (Self { plan, members, kernels, has_norms, .. }, handle) = (&mut *self, b.handle());
        let mut figures = Buffer::zeros(handle.context(), FIGURES * (b.len() / plan.sizes.order))?;
        let tolerances = [control.tolerance(), control.relative_target(1.0, 1.0)];
        match (handle.enter()?, kernels) {
            (Target::Cuda(call), Some(kernels)) => {
                (!*has_norms).then(|| kernels.estimate(&call, plan, members)).transpose()?;
                kernels.solve(
                    &call,
                    plan,
                    members,
                    (&mut x.buffer, &b.buffer),
                    form,
                    (tolerances, &mut figures),
                )?;
            }
            _ => {
                (!*has_norms).then(|| cpu::estimate(plan, members));
                cpu::solve(
                    plan,
                    members,
                    (x.buffer.host_mut(), b.buffer.host()),
                    form,
                    (tolerances, figures.host_mut()),
                );
            }
        }
        *has_norms = true;
        let figures = Figures { on_device: figures, on_host: OnceLock::new() };
        let all = if self.may_have_refused()? { figures.all()? } else { &[] };
        let refused = (0..all.len()).filter(|&column| all[column][0] == 0.0).collect();
        Ok((figures, refused))
    }
}
