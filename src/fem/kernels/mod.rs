//! The product of an operator that is a sum over elements, fused with what follows it.

mod borders;
mod cpu;
mod cuda;
mod robin;
mod shape;

use parking_lot::Mutex;

pub(super) use shape::patch_capacity;

use robin::Robin;

use super::form::Quadrature;
use super::modes::Modes;
use super::samples::Terms;
use super::space::Space;
use super::tensor::Matrix;
use super::weights::{Kind, Weights};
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
    Smooth(Step<'a, T>),
}

/// `y = own latest + old y + fresh scales (b - A x)`. What is absent is zero, and if `old` is 0, `y` is not read.
#[derive(Clone, Copy)]
pub(super) struct Step<'a, T: Real> {
    pub(super) b: Option<&'a Vector<T>>,
    pub(super) scales: &'a Vector<T>,
    pub(super) latest: Option<&'a Vector<T>>,
    /// `own`, `old` and `fresh`.
    pub(super) factors: [T; 3],
}

pub(super) struct Kernels<T: Real> {
    pub(super) space: Space,
    local: Local<T>,
    pub(super) robin: Option<Robin<T>>,
    launch: Option<cuda::Launch<T>>,
    /// With several ranks. Locked after the stream.
    exchange: Option<Mutex<Exchange<T>>>,
}

/// What is applied to each element.
enum Local<T: Real> {
    Form(Box<Integrals<T>>),
    Schwarz(Modes<T>),
}

struct Integrals<T: Real> {
    kind: Kind,
    /// Whether the points are others than the nodes.
    gauss: bool,
    basis: Basis<T>,
    weights: Weights<T>,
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
    pub(super) fn of_form(terms: &Terms) -> Result<Self> {
        let Terms { space, rule, .. } = terms;
        let both = |matrix: Matrix<f64>| [matrix.cast(), matrix.transposed().cast()];
        let basis = Basis {
            points: rule.points.iter().map(|&point| T::of(point)).collect(),
            weights: rule.weights.iter().map(|&weight| T::of(weight)).collect(),
            values: both(space.node_rule().values(rule)),
            derivatives: both(rule.derivatives(rule)),
        };
        let (kind, gauss) = (Kind::of(terms), terms.quadrature != Quadrature::Lobatto);
        let weights = space.handle().agree(Weights::new(terms))?;
        let robin = terms.robin.as_ref().map(|weights| Robin::new(space, weights)).transpose()?;
        Self::new(space, Local::Form(Box::new(Integrals { kind, gauss, basis, weights })), robin)
    }

    pub(super) fn of_schwarz(space: &Space, modes: Modes<T>) -> Result<Self> {
        Self::new(space, Local::Schwarz(modes), None)
    }

    #[inline(never)]
    fn new(space: &Space, local: Local<T>, robin: Option<Robin<T>>) -> Result<Self> {
        let exchange = space
            .0
            .ghosts
            .as_ref()
            .map(|ghosts| Exchange::new(space, &ghosts.free))
            .transpose()?
            .map(Mutex::new);
        let mut kernels = Self { space: space.clone(), local, robin, launch: None, exchange };
        if let Target::Cuda(call) = space.handle().enter()? {
            kernels.launch = Some(cuda::Launch::new(&call, &kernels)?);
        }
        Ok(kernels)
    }

    pub(super) fn run(&self, y: &mut Vector<T>, x: &Vector<T>, finish: Finish<T>) -> Result<()> {
        self.run_with(y, x, finish, None)
    }

    /// `y = A x` and `dot[0] = x · y`. A GPU sums that from the elements' energies, without a pass over the vectors.
    pub(super) fn run_dot(&self, y: &mut Vector<T>, x: &Vector<T>, dot: &mut Vector<f64>) -> Result<()> {
        if self.launch.is_none() {
            return self.run(y, x, Finish::Product).and_then(|()| x.dot_into(y, dot));
        }
        dot.check("the dot product's vector", self.space.handle(), 1)?;
        self.run_with(y, x, Finish::Product, Some(&mut dot.buffer))?;
        self.space.handle().sum_on_device(&mut dot.buffer)
    }

    #[inline(never)]
    fn run_with(
        &self,
        y: &mut Vector<T>,
        x: &Vector<T>,
        finish: Finish<T>,
        mut dot: Option<&mut Buffer<f64>>,
    ) -> Result<()> {
        self.space.check("x", x)?;
        x.check_like("y", y)?;
        finish.vectors().into_iter().flatten().try_for_each(|vector| x.check_like("b", vector))?;
        let (target, y, x) = (self.space.handle().enter()?, &mut y.buffer, &x.buffer);
        let mut run = |y: &mut Buffer<T>, stage: Stage<T>| match (&target, &self.launch) {
            (Target::Cuda(call), Some(launch)) => {
                launch.run(call, self, (y, dot.as_deref_mut()), x, finish, stage)
            }
            _ => cpu::run(self, y.host_mut(), x.host(), finish, stage),
        };
        let mut through = |y: &mut Buffer<T>, Exchange { halo, ghosts, shares }: &mut Exchange<T>| {
            halo.fetch(ghosts, x, |_| run(y, Stage::Early))?;
            run(y, Stage::Edge(ghosts, shares))?;
            halo.add_back(y, shares, finish.factor(), |y| run(y, Stage::Late))
        };
        match (self.space.0.ghosts.as_ref().zip(self.exchange.as_ref()), finish) {
            (None, _) => run(y, Stage::Whole),
            (Some((ghosts, _)), Finish::Lift(_)) => through(y, &mut Exchange::new(&self.space, &ghosts.all)?),
            (Some((_, exchange)), _) => through(y, &mut exchange.lock()),
        }?;
        self.robin.as_ref().map_or(Ok(()), |robin| robin.add(&target, y, x, finish, dot))
    }

    /// The entries of `x` that the elements read; the rest count as zero.
    fn readable(&self, finish: Finish<T>) -> usize {
        if let Finish::Lift(_) = finish { self.space.unknowns() } else { self.space.fixed().start }
    }
}

impl<'a, T: Real> Finish<'a, T> {
    /// `b`, `scales` and `latest`.
    fn vectors(self) -> [Option<&'a Vector<T>>; 3] {
        match self {
            Self::Product => [None; 3],
            Self::Residual(b) | Self::Lift(b) => [Some(b), None, None],
            Self::Smooth(Step { b, scales, latest, .. }) => [b, Some(scales), latest],
        }
    }

    /// What `A x` is multiplied by in the result.
    fn factor(self) -> Factor<'a, T> {
        match self {
            Self::Product => Factor::of(T::one()),
            Self::Residual(_) | Self::Lift(_) => Factor::of(-T::one()),
            Self::Smooth(step) => Factor { scale: -step.factors[2], rows: Some(&step.scales.buffer) },
        }
    }
}
