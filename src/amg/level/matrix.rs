//! A level's scaled matrix as the cycle stores it, with products that end in a smoothing step.

use std::marker::PhantomData;

use super::cuda::Kernels;
use super::packed::Packed;
use super::{Scales, cpu};
use crate::amg::rows::materialise;
use crate::backend::{Buffer, Target};
use crate::csr::{CsrMatrix, Entries};
use crate::error::Result;
use crate::operator::Operator;
use crate::precond::chebyshev::estimate_bound;
use crate::real::Real;
use crate::vector::{Map, Vector, span};

pub(in crate::amg) struct Smoother<T: Real, S: Real> {
    pub(super) storage: Storage<S>,
    pub(super) diagonal: Vector<S>,
    /// An upper bound on the eigenvalues of `D⁻¹A`.
    pub(in crate::amg) bound: f64,
    kernels: Option<Kernels>,
    outer: PhantomData<T>,
}

pub(super) enum Storage<S: Real> {
    /// On the level's own pattern.
    Rows(CsrMatrix<S>),
    /// Without the diagonal.
    Packed(Packed),
}

/// What becomes of `A x`.
pub(super) enum Finish<'a, T: Real, S: Real> {
    Product,
    Residual(&'a Vector<S>),
    /// The `factors` weigh `x`, what the output holds, and `D⁻¹ (b - A x)`. The sum goes to the output or,
    /// scaled back, to the level's `result`, whose dot product with the level's `b` may be asked for.
    Smooth {
        b: &'a Vector<S>,
        factors: [S; 3],
        result: Option<Outcome<'a, T>>,
    },
}

pub(super) type Outcome<'a, T> = (&'a Scales, &'a mut Vector<T>, Option<&'a mut Vector<f64>>);

impl<T: Real, S: Real> Smoother<T, S> {
    /// For `diag(scales) a diag(scales)`, which has this `diagonal`. It may be packed if its diagonal is
    /// `dominant`, and then needs fewer Lanczos steps too.
    pub(in crate::amg) fn new<V: Real>(
        a: &CsrMatrix<V>,
        [scales, diagonal]: [&Vector<f64>; 2],
        dominant: bool,
    ) -> Result<Self> {
        let _span = tracing::debug_span!("smoother").entered();
        let (handle, scaled) = (a.handle(), Entries::of(a).scaled(scales));
        let mut own = Vector::zeros(handle, diagonal.len())?;
        own.copy_from(diagonal)?;
        let (kernels, packed) = match handle.enter()? {
            Target::Cpu(_) => (None, None),
            Target::Cuda(call) => {
                let packs = dominant && S::NAME == f32::NAME;
                (
                    Some(Kernels::new::<T, S>(&call)?),
                    if packs { Packed::new(&call, scaled, &mut own.buffer)? } else { None },
                )
            }
        };
        let storage = match packed {
            Some(packed) => Storage::Packed(packed),
            None => Storage::Rows(CsrMatrix::assemble(a.pattern.clone(), materialise(scaled, false)?)),
        };
        let mut reciprocals = own.try_clone()?;
        reciprocals.map(Map::Reciprocal)?;
        let mut smoother = Self { storage, diagonal: own, bound: 1.0, kernels, outer: PhantomData };
        let _span = tracing::debug_span!("largest eigenvalue").entered();
        // A level whose rows have all been taken out has no eigenvalue to find.
        if scales.norm_inf()? > 0.0 {
            smoother.bound = estimate_bound(&smoother, &reciprocals, if dominant { 10 } else { 15 })?;
        }
        Ok(smoother)
    }

    /// The size of the stored matrix.
    pub(in crate::amg) fn bytes(&self) -> usize {
        match &self.storage {
            Storage::Rows(a) => a.bytes(),
            Storage::Packed(packed) => packed.bytes(),
        }
    }

    pub(super) fn kernels(&self) -> &Kernels {
        self.kernels.as_ref().expect("made on a GPU")
    }

    /// Scales the level's right-hand side into `b`, and takes the first step, from zero, into `x`.
    pub(super) fn start(
        &self,
        out: [&mut Vector<S>; 2],
        given: &Vector<T>,
        scales: &Scales,
        length: S,
    ) -> Result<()> {
        let (_span, out) = (span!("vector update", 3, given), out.map(|out| &mut out.buffer));
        match given.handle().enter()? {
            Target::Cpu(_) => cpu::start(
                out.map(Buffer::host_mut),
                given.buffer.host(),
                scales,
                self.diagonal.buffer.host(),
                length,
            ),
            Target::Cuda(call) => {
                self.kernels().start(&call, out, &given.buffer, scales, &self.diagonal.buffer, length)?
            }
        }
        Ok(())
    }

    /// All vectors have the level's order.
    pub(super) fn run(&self, out: &mut Vector<S>, x: &Vector<S>, finish: Finish<T, S>) -> Result<()> {
        let _span = tracing::trace_span!("smoothing product", bytes = self.bytes() + 4 * x.bytes()).entered();
        match (x.handle().enter()?, &self.storage) {
            (Target::Cpu(_), Storage::Rows(a)) => {
                cpu::run(a, self.diagonal.buffer.host(), out.buffer.host_mut(), x.buffer.host(), finish)
            }
            (target, _) => {
                self.kernels().run(&target.expect_cuda(), self, &mut out.buffer, &x.buffer, finish)?
            }
        }
        Ok(())
    }
}

impl<T: Real, S: Real> Operator<S> for Smoother<T, S> {
    fn shape(&self) -> (usize, usize) {
        (self.diagonal.len(), self.diagonal.len())
    }

    fn apply(&self, y: &mut Vector<S>, x: &Vector<S>) -> Result<()> {
        self.run(y, x, Finish::Product)
    }
}
