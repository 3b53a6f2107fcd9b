use super::Smoother;
use crate::backend::cpu::{PIECE, for_pieces, map};
use crate::error::Result;
use crate::grid::axis::Axis;
use crate::grid::coefficients::Coefficients;
use crate::grid::level::lengths::Lengths;
use crate::grid::product::cpu::{for_lines, multiply};
use crate::grid::weights::{class_of, position};
use crate::multigrid::Steps;
use crate::real::Real;
use crate::vector::Vector;

/// One pass over the grid for each step.
pub(super) struct Passes<S: Real> {
    smoother: Smoother<S>,
    work: Vector<S>,
}

impl<S: Real> Passes<S> {
    pub(super) fn new(smoother: Smoother<S>) -> Result<Self> {
        Ok(Self { work: Vector::zeros(smoother.x.handle(), smoother.x.len())?, smoother })
    }
}

impl<T: Real, S: Real> Steps<T> for Passes<S> {
    fn descend(&mut self, _: &mut Vector<T>, b: &Vector<T>, coarse_b: &mut Vector<T>) -> Result<()> {
        let Smoother { axes, a, lengths, x, .. } = &mut self.smoother;
        let _target = a.handle.enter()?;
        let (x, work, b) = (x.buffer.host_mut(), self.work.buffer.host_mut(), b.buffer.host());
        for_lines(work, axes[0].len, |start, line| {
            line.fill(S::zero());
            correct(a, (lengths, 0), start, line, b);
        });
        relax(a, (lengths, 1), x, work, b);
        multiply(a, work, x, |start, line| subtract_from(&b[start..], line));
        restrict(*axes, coarse_b.buffer.host_mut(), work);
        Ok(())
    }

    fn ascend(&mut self, out: &mut Vector<T>, b: &Vector<T>, coarse_x: &Vector<T>) -> Result<()> {
        let Smoother { axes, a, scale, lengths, x } = &mut self.smoother;
        let _target = a.handle.enter()?;
        let (x, work, b) = (x.buffer.host_mut(), self.work.buffer.host_mut(), b.buffer.host());
        prolong_add(*axes, x, coarse_x.buffer.host(), scale.recip());
        relax(a, (lengths, 1), work, x, b);
        relax(a, (lengths, 0), x, work, b);
        map(out.buffer.host_mut(), 1, |i, _| T::of(*scale * x[i].widen()));
        Ok(())
    }

    fn capturable(&self) -> bool {
        true
    }
}

/// `out = x + length * (b - A x)`.
fn relax<T: Real, S: Real>(a: &Coefficients<S>, step: (&Lengths<S>, usize), out: &mut [S], x: &[S], b: &[T]) {
    multiply(a, out, x, |start, line| {
        correct(a, step, start, line, b);
        line.iter_mut().zip(&x[start..]).for_each(|(out, &x)| *out += x);
    });
}

/// `line = length * (b - line)`.
fn correct<T: Real, S: Real>(
    a: &Coefficients<S>,
    (lengths, step): (&Lengths<S>, usize),
    start: usize,
    line: &mut [S],
    b: &[T],
) {
    subtract_from(&b[start..], line);
    if let Some(reciprocals) = &lengths.reciprocals {
        line.iter_mut().zip(&reciprocals.buffer.host()[start..]).for_each(|(out, &factor)| *out *= factor);
    }
    let (class, last) = (class_of(a.size(), position(a.size(), start)), line.len() - 1);
    line[..last].iter_mut().for_each(|out| *out *= lengths.by_class[step][class]);
    line[last] *= lengths.by_class[step][class | 1];
}

fn subtract_from<T: Real, S: Real>(b: &[T], line: &mut [S]) {
    line.iter_mut().zip(b).for_each(|(out, b)| *out = S::of(b.widen()) - *out);
}

/// The transpose of trilinear interpolation.
fn restrict<T: Real, S: Real>(axes: [Axis; 3], coarse: &mut [T], fine: &[S]) {
    coarse.fill(T::zero());
    let (to, from) = (axes.map(|axis| axis.coarsened().len), axes.map(|axis| axis.len));
    gather((coarse, to), (fine, from), 1.0, |axis, index| axes[axis].children(index));
}

fn prolong_add<T: Real, S: Real>(axes: [Axis; 3], fine: &mut [S], coarse: &[T], factor: f64) {
    let (to, from) = (axes.map(|axis| axis.len), axes.map(|axis| axis.coarsened().len));
    gather((fine, to), (coarse, from), factor, |axis, index| axes[axis].parents(index));
}

/// Adds a tensor product's action, times `factor`. `sources(axis, index)` is a row of that axis's factor.
fn gather<U: Real, T: Real, I: Iterator<Item = (usize, f64)>>(
    (out, to): (&mut [U], [usize; 3]),
    (input, from): (&[T], [usize; 3]),
    factor: f64,
    sources: impl Fn(usize, usize) -> I + Sync,
) {
    for_pieces(out, to[0] * (PIECE / 4).div_ceil(to[0]), |first, part| {
        let mut blend = vec![T::zero(); from[0]];
        for (start, line) in (first..).step_by(to[0]).zip(part.chunks_mut(to[0])) {
            let [_, j, k] = position(to, start);
            blend.fill(T::zero());
            for (z, z_weight) in sources(2, k) {
                for (y, y_weight) in sources(1, j) {
                    let (weight, source) =
                        (T::of(factor * z_weight * y_weight), &input[from[0] * (y + from[1] * z)..]);
                    blend.iter_mut().zip(source).for_each(|(sum, &value)| *sum += weight * value);
                }
            }
            for (i, out) in line.iter_mut().enumerate() {
                sources(0, i).for_each(|(x, weight)| *out += U::of(weight * blend[x].widen()));
            }
        }
    });
}
