//! Chooses the plan that the members share, and plans anew while it leaves too many of them unsuited.

use super::engine::{Engine, Rule, UNSUITED};
use super::layout::Layout;
use super::order::{Order, Strategy, TINY, WIDEST};
use super::plan::Draft;
use super::sample::Sample;
use crate::csr::Symmetry;
use crate::csr::host::HostMatrix;
use crate::direct::options::Options;
use crate::error::{ErrorKind, Result};
use crate::method::DirectMethod;
use crate::scalar::Scalar;
use crate::vector::MultiVector;

/// One member in so many may need factors of its own before another plan is tried.
const TOLERATED: usize = 128;

pub(super) struct Shared<T: Scalar> {
    /// The members' pattern with both triangles, as `system::places` gives it.
    places: HostMatrix<u32>,
    /// Absent where members are so large that each is better factored by itself, and after a failure.
    pub(super) engine: Option<Engine<T>>,
    is_declined: bool,
    pub(super) count: usize,
    /// The members that the engine has no factors for, in increasing order.
    pub(super) unsuited: Vec<usize>,
    /// The unsuited members that were left when every plan had been tried.
    settled_for: usize,
}

impl<T: Scalar> Shared<T> {
    pub(super) fn new(places: HostMatrix<u32>, count: usize) -> Self {
        let is_declined = places.rows() == 0 || count == 0;
        Self { places, engine: None, is_declined, count, unsuited: (0..count).collect(), settled_for: 0 }
    }

    /// `None` if there is no such member, or the device fails.
    pub(super) fn state(&self, member: usize) -> Option<u32> {
        match &self.engine {
            Some(engine) => engine.states().ok()?.get(member).copied(),
            None => (member < self.count).then_some(UNSUITED),
        }
    }

    pub(super) fn factor(&mut self, options: &Options, values: &MultiVector<T>) -> Result<()> {
        let (order, is_fresh) = (self.places.rows(), self.engine.is_none());
        let first = if order <= TINY { Strategy::OneFront } else { Strategy::Sparse };
        match &mut self.engine {
            _ if self.is_declined => return Ok(()),
            Some(engine) => self.unsuited = engine.factor(&values.values)?,
            None => match self.draft(options, values, first)? {
                Some(draft) => self.take(options, values, &draft)?,
                None => self.is_declined = true,
            },
        }
        let is_final = self.is_declined || order <= TINY || options.method()?.properties().definite;
        if is_final || self.unsuited.len() <= 2 * self.settled_for + self.count / TOLERATED {
            return Ok(());
        }
        let strategies = [Strategy::Sparse, Strategy::Paired, Strategy::OneFront];
        self.climb(options, values, &strategies[..2 + usize::from(order <= WIDEST)], is_fresh)
    }

    /// Tries these in turn on the current values, and keeps the first that suits the most. `is_fresh` says that the
    /// engine is that of the first.
    fn climb(
        &mut self,
        options: &Options,
        values: &MultiVector<T>,
        strategies: &[Strategy],
        is_fresh: bool,
    ) -> Result<()> {
        let (mut best, mut is_current) = (is_fresh.then(|| (self.unsuited.len(), strategies[0])), true);
        for &strategy in &strategies[usize::from(is_fresh)..] {
            let Some(draft) = self.draft(options, values, strategy)? else { continue };
            match self.take(options, values, &draft) {
                Err(error) if error.kind() == ErrorKind::Memory && best.is_some() => is_current = false,
                Err(error) => return Err(error),
                Ok(()) => is_current = best.is_none_or(|best| self.unsuited.len() < best.0),
            }
            if is_current {
                best = Some((self.unsuited.len(), strategy));
                if self.unsuited.len() <= self.count / TOLERATED {
                    break;
                }
            }
        }
        if let Some((_, strategy)) = best.filter(|_| !is_current) {
            let draft = self.draft(options, values, strategy)?;
            draft.map(|draft| self.take(options, values, &draft)).transpose()?;
        }
        self.settled_for = self.unsuited.len();
        Ok(())
    }

    fn draft(
        &self,
        options: &Options,
        values: &MultiVector<T>,
        strategy: Strategy,
    ) -> Result<Option<(Draft, Rule)>> {
        let _span = tracing::info_span!("analyse").entered();
        let (sample, method) = (Sample::new(&self.places, values)?, options.method()?);
        let rule = match method.properties() {
            properties if properties.definite => Rule::Definite,
            properties
                if (properties.symmetric || T::IS_COMPLEX)
                    && options.symmetry == Some(Symmetry::Hermitian) =>
            {
                Rule::Hermitian
            }
            properties if properties.symmetric => Rule::Symmetric,
            _ if method == DirectMethod::Auto && sample.is_symmetric => Rule::Any,
            _ => Rule::Unsymmetric,
        };
        let (order, count) = (self.places.rows() as f64, self.count as f64);
        let is_worth = |flops: f64, entries: u64| match options.handle.is_gpu() {
            // In seconds: each team of threads takes a member, or the whole device takes one after another.
            true => {
                (flops / 1e10 + order * 1e-6) * (count / 256.0).ceil() < count * (2e-3 + flops / 1e13)
                    && flops < 1e10
            }
            // Fronts that are this tall repay the dense products of a member's own factors.
            false => flops < 100.0 * entries as f64,
        };
        let order =
            Order::new(options, &self.places, (&sample, rule != Rule::Unsymmetric), strategy, &is_worth)?;
        order
            .filter(|order| Layout::fits(&order.supernodes))
            .map(|order| Ok((Draft::new(order, &self.places)?, rule)))
            .transpose()
    }

    /// The old factors go first, so that two sets are never held together.
    fn take(
        &mut self,
        options: &Options,
        values: &MultiVector<T>,
        (draft, rule): &(Draft, Rule),
    ) -> Result<()> {
        (self.engine, self.unsuited) = (None, (0..self.count).collect());
        let engine = Engine::new(options.budget(), draft, *rule, values.shape())?;
        self.unsuited = self.engine.insert(engine).factor(&values.values)?;
        Ok(())
    }
}
