//! The product of an element operator, fused with what follows it.

mod cpu;
mod cuda;
mod shape;

pub(super) use shape::patch_capacity;

use super::form::Form;
use super::space::Space;
use super::tensor::Matrix;
use super::weights::Weights;
use crate::backend::Target;
use crate::error::Result;
use crate::real::Real;
use crate::vector::Vector;

/// What becomes of `A x`.
#[derive(Clone, Copy)]
pub(super) enum Finish<'a, T: Real> {
    /// `y = A x`.
    Product,
    /// `y = b - A x`.
    Residual(&'a Vector<T>),
    /// The same, but the fixed unknowns of `x` act on the free rows.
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
    pub(super) fn new(space: &Space, form: &Form) -> Result<Self> {
        let rule = form.quadrature.rule(space.degree())?;
        let both = |matrix: Matrix<f64>| [matrix.cast(), matrix.transposed().cast()];
        let basis = Basis {
            points: rule.points.iter().map(|&point| T::of(point)).collect(),
            weights: rule.weights.iter().map(|&weight| T::of(weight)).collect(),
            values: both(space.node_rule().values(&rule)),
            derivatives: both(rule.derivatives(&rule)),
        };
        let weights = Weights::new(space, form, &rule)?;
        let mut kernels = Self { space: space.clone(), form: form.clone(), basis, weights, launch: None };
        if let Target::Cuda(call) = space.handle().enter()? {
            kernels.launch = Some(cuda::Launch::new(&call, &kernels)?);
        }
        Ok(kernels)
    }

    pub(super) fn run(&self, y: &mut Vector<T>, x: &Vector<T>, finish: Finish<T>) -> Result<()> {
        self.space.check("x", x)?;
        x.check_like("y", y)?;
        finish.b().map_or(Ok(()), |b| x.check_like("b", b))?;
        finish.reciprocals().map_or(Ok(()), |reciprocals| x.check_like("the diagonal", reciprocals))?;
        match (self.space.handle().enter()?, &self.launch) {
            (Target::Cuda(call), Some(launch)) => launch.run(&call, self, &mut y.buffer, &x.buffer, finish),
            (_scope, _) => cpu::run(self, y.buffer.host_mut(), x.buffer.host(), finish),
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

    fn reciprocals(self) -> Option<&'a Vector<T>> {
        if let Self::Smooth { reciprocals, .. } = self { Some(reciprocals) } else { None }
    }
}
