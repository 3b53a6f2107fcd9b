//! The product of an element operator, fused with what follows it.

mod borders;
mod cpu;
mod cuda;
mod shape;

use parking_lot::Mutex;

pub(super) use shape::patch_capacity;

use super::form::Form;
use super::space::Space;
use super::tensor::Matrix;
use super::weights::Weights;
use crate::backend::{Buffer, Target};
use crate::error::Result;
use crate::ranks::{Factor, Halo, HaloPlan};
use crate::real::Real;
use crate::vector::Vector;

/// What becomes of `A x`.
#[derive(Clone, Copy)]
pub(super) enum Finish<'a, T: Real> {
    /// `y = A x`.
    Product,
    /// `y = b - A x`.
    Residual(&'a Vector<T>),
    /// The same, but the fixed unknowns of `x` act on the free rows. The fixed rows mean nothing.
    Lift(&'a Vector<T>),
    /// `y = own x + old y + fresh reciprocals (b - A x)`. If `old` is 0, `y` is not read.
    Smooth { b: &'a Vector<T>, reciprocals: &'a Vector<T>, own: T, old: T, fresh: T },
}

pub(super) struct Kernels<T: Real> {
    pub(super) space: Space,
    pub(super) form: Form,
    basis: Basis<T>,
    weights: Weights<T>,
    launch: Option<cuda::Launch<T>>,
    /// With several ranks. Locked after the stream.
    exchange: Option<Mutex<Exchange<T>>>,
}

struct Exchange<T: Real> {
    halo: Halo<T>,
    /// The ghosts of `x`. Those that the halo does not fill stay zero.
    ghosts: Buffer<T>,
    /// What the own elements add to the ghosts' rows.
    shares: Buffer<T>,
}

impl<T: Real> Exchange<T> {
    #[inline(never)]
    fn new(space: &Space, plan: &HaloPlan) -> Result<Self> {
        let zeros = || Buffer::zeros(space.handle().context(), space.reach() - space.unknowns());
        Ok(Self { halo: Halo::both_ways(space.handle(), plan, 0)?, ghosts: zeros()?, shares: zeros()? })
    }
}

/// A part of a product. With several ranks, the elements without ghosts hide the two halo exchanges. The CPU does
/// not split its work, and does all of it in `Edge`.
enum Stage<'a, T: Real> {
    /// All of it, on one rank.
    Whole,
    /// Half of the elements without ghosts.
    Early,
    /// Those with ghosts, and their shares.
    Edge(&'a Buffer<T>, &'a mut Buffer<T>),
    /// The rest.
    Late,
}

/// Values go from the nodes to the points, and are differentiated there.
struct Basis<T> {
    points: Vec<T>,
    weights: Vec<T>,
    /// Each of these is followed by its transpose.
    values: [Matrix<T>; 2],
    derivatives: [Matrix<T>; 2],
}

impl<T: Real> Kernels<T> {
    #[inline(never)]
    pub(super) fn new(space: &Space, form: &Form) -> Result<Self> {
        let rule = form.quadrature.rule(space.degree())?;
        let both = |matrix: Matrix<f64>| [matrix.cast(), matrix.transposed().cast()];
        let basis = Basis {
            points: rule.points.iter().map(|&point| T::of(point)).collect(),
            weights: rule.weights.iter().map(|&weight| T::of(weight)).collect(),
            values: both(space.node_rule().values(&rule)),
            derivatives: both(rule.derivatives(&rule)),
        };
        let weights = space.handle().agree(Weights::new(space, form, &rule))?;
        let exchange = space
            .0
            .ghosts
            .as_ref()
            .map(|ghosts| Exchange::new(space, &ghosts.free))
            .transpose()?
            .map(Mutex::new);
        let mut kernels =
            Self { space: space.clone(), form: form.clone(), basis, weights, launch: None, exchange };
        if let Target::Cuda(call) = space.handle().enter()? {
            kernels.launch = Some(cuda::Launch::new(&call, &kernels)?);
        }
        Ok(kernels)
    }

    #[inline(never)]
    pub(super) fn run(&self, y: &mut Vector<T>, x: &Vector<T>, finish: Finish<T>) -> Result<()> {
        self.space.check("x", x)?;
        x.check_like("y", y)?;
        finish.b().map_or(Ok(()), |b| x.check_like("b", b))?;
        finish.reciprocals().map_or(Ok(()), |reciprocals| x.check_like("the diagonal", reciprocals))?;
        let (target, y, x) = (self.space.handle().enter()?, &mut y.buffer, &x.buffer);
        let run = |y: &mut Buffer<T>, stage: Stage<T>| match (&target, &self.launch) {
            (Target::Cuda(call), Some(launch)) => launch.run(call, self, y, x, finish, stage),
            _ => cpu::run(self, y.host_mut(), x.host(), finish, stage),
        };
        let through = |y: &mut Buffer<T>, Exchange { halo, ghosts, shares }: &mut Exchange<T>| {
            halo.fetch(ghosts, x, |_| run(y, Stage::Early))?;
            run(y, Stage::Edge(ghosts, shares))?;
            halo.add_back(y, shares, finish.factor(), |y| run(y, Stage::Late))
        };
        match (self.space.0.ghosts.as_ref().zip(self.exchange.as_ref()), finish) {
            (None, _) => run(y, Stage::Whole),
            (Some((ghosts, _)), Finish::Lift(_)) => through(y, &mut Exchange::new(&self.space, &ghosts.all)?),
            (Some((_, exchange)), _) => through(y, &mut exchange.lock()),
        }
    }

    /// The entries of `x` that the elements read; the rest count as zero.
    fn readable(&self, finish: Finish<T>) -> usize {
        if let Finish::Lift(_) = finish { self.space.unknowns() } else { self.space.fixed().start }
    }
}

impl<'a, T: Real> Finish<'a, T> {
    fn b(self) -> Option<&'a Vector<T>> {
        match self {
            Self::Product => None,
            Self::Residual(b) | Self::Lift(b) | Self::Smooth { b, .. } => Some(b),
        }
    }

    /// What `A x` is multiplied by in the result.
    fn factor(self) -> Factor<'a, T> {
        match self {
            Self::Product => Factor::of(T::one()),
            Self::Residual(_) | Self::Lift(_) => Factor::of(-T::one()),
            Self::Smooth { reciprocals, fresh, .. } => {
                Factor { scale: -fresh, rows: Some(&reciprocals.buffer) }
            }
        }
    }

    fn reciprocals(self) -> Option<&'a Vector<T>> {
        if let Self::Smooth { reciprocals, .. } = self { Some(reciprocals) } else { None }
    }
}
