//! Arithmetic on vectors. Sums are formed in f64 and in a fixed order.

use super::kernels::{self, Map, Reduction, Update, Window};
use super::{Vector, span};
use crate::backend::Buffer;
use crate::error::Result;
use crate::real::reciprocal_power_of_two;
use crate::scalar::{Number, Scalar};

impl<T: Scalar> Vector<T> {
    /// Sets every entry to `value`.
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.update(Update { a: value, d: None, x: None, b: T::zero() })
    }

    /// `self = factor * self`.
    pub fn scale(&mut self, factor: T) -> Result<()> {
        self.update(Update { a: T::zero(), d: None, x: None, b: factor })
    }

    /// Adds `value` to every entry.
    pub fn add_constant(&mut self, value: T) -> Result<()> {
        self.update(Update { a: value, d: None, x: None, b: T::one() })
    }

    /// `self = x`, rounded or widened if `x` has the other precision. A complex vector can take a real one.
    pub fn copy_from<U: Scalar>(&mut self, x: &Vector<U>) -> Result<()> {
        const { assert!(T::IS_COMPLEX || !U::IS_COMPLEX, "the imaginary part would be lost; use copy_to_parts") };
        self.check_like("x", x)?;
        self.copy_window(x, Window::whole(x.len()))
    }

    /// `self = a * x + self`.
    pub fn axpy(&mut self, a: T, x: &Self) -> Result<()> {
        self.axpby(a, x, T::one())
    }

    /// `self = a * x + b * self`. With `b = 0`, what `self` held does not matter.
    pub fn axpby(&mut self, a: T, x: &Self, b: T) -> Result<()> {
        self.check_like("x", x)?;
        self.update(Update { a, d: None, x: Some(&x.buffer), b })
    }

    /// `self[i] = x[i] * y[i]`.
    pub fn pointwise_product(&mut self, x: &Self, y: &Self) -> Result<()> {
        self.check_like("x", x)?;
        self.check_like("y", y)?;
        self.add_scaled_rows(T::one(), x, y, T::zero())
    }

    /// `self[i] = d[i] * self[i]`.
    pub fn pointwise_scale(&mut self, d: &Self) -> Result<()> {
        self.check_like("d", d)?;
        self.scale_rows(d)
    }

    /// The dot product `Σ conj(self[i]) other[i]`.
    pub fn dot(&self, other: &Self) -> Result<T::Wide> {
        self.check_like("the other vector", other)?;
        self.reduce(Reduction::Dot(&other.buffer))
    }

    /// Enqueues the dot product into a vector of length 1, where it stays on the device.
    pub fn dot_into(&self, other: &Self, dot: &mut Vector<T::Wide>) -> Result<()> {
        self.own_dot_into(other, dot)?;
        self.handle.sum_on_device(&mut dot.buffer)
    }

    /// The same over this rank's entries.
    #[inline(never)]
    pub(crate) fn own_dot_into(&self, other: &Self, dot: &mut Vector<T::Wide>) -> Result<()> {
        self.check_like("the other vector", other)?;
        dot.check("the dot product's vector", &self.handle, 1)?;
        let _span = span!("vector sum", 2, self);
        kernels::reduce_into(&self.handle, &self.buffer, Reduction::Dot(&other.buffer), &mut dot.buffer)
    }

    /// The sum of the magnitudes.
    pub fn norm1(&self) -> Result<f64> {
        self.measure(Reduction::Magnitudes)
    }

    /// The Euclidean norm, also where the squares overflow or underflow.
    #[inline(never)]
    pub fn norm2(&self) -> Result<f64> {
        let squares = self.measure(Reduction::Squares(1.0))?;
        if (1e-280..1e280).contains(&squares) {
            return Ok(squares.sqrt());
        }
        let largest = self.norm_inf()?;
        if largest == 0.0 || !largest.is_finite() {
            return Ok(largest);
        }
        let scale = reciprocal_power_of_two::<f64>(largest);
        Ok(self.measure(Reduction::Squares(scale))?.sqrt() / scale)
    }

    /// The largest magnitude, or NaN if any entry is.
    pub fn norm_inf(&self) -> Result<f64> {
        self.measure(Reduction::Largest)
    }

    /// The mean of the entries, or 0 if there are none.
    pub fn mean(&self) -> Result<T::Wide> {
        Ok(self.reduce(Reduction::Sum)? / self.global_len()?.max(1) as f64)
    }

    pub(crate) fn map(&mut self, map: Map) -> Result<()> {
        match map {
            Map::Probe => self.fill_with_probe(0),
            Map::Reciprocal | Map::Root => kernels::map(&self.handle, &mut self.buffer, map, 0),
        }
    }

    /// [`Map::Probe`], with other numbers for each `seed`.
    pub(crate) fn fill_with_probe(&mut self, seed: usize) -> Result<()> {
        let starts = self.handle.starts(self.len())?;
        let first = seed * starts[self.handle.ranks()] + starts[self.handle.rank()];
        kernels::map(&self.handle, &mut self.buffer, Map::Probe, first)
    }

    /// `self[i] = max(self[i], |x[i]|)`.
    pub(crate) fn keep_larger(&mut self, x: &Self) -> Result<()> {
        self.check_like("x", x)?;
        kernels::keep_larger(&self.handle, &mut self.buffer, &x.buffer)
    }

    /// `self[places[i]] += values[i]`, for increasing places.
    pub(crate) fn add_at(&mut self, places: &[u32], values: &[T]) -> Result<()> {
        assert!(places.len() == values.len() && places.is_sorted_by(|a, b| a < b));
        assert!(places.last().is_none_or(|&last| (last as usize) < self.len()));
        let context = self.handle.context();
        let (places, values) = (Buffer::from_slice(context, places)?, Buffer::from_slice(context, values)?);
        kernels::add_at(&self.handle, &mut self.buffer, &places, &values)
    }

    /// The least magnitude other than zero, or infinity if there is none.
    pub(crate) fn least_magnitude(&self) -> Result<f64> {
        self.measure(Reduction::LargestReciprocal).map(f64::recip)
    }

    /// `self = a * diag(d) x + b * self`, for columns of `d`'s length stored one after another.
    pub(crate) fn add_scaled_rows(&mut self, a: T, d: &Self, x: &Self, b: T) -> Result<()> {
        self.check_like("x", x)?;
        self.update(Update { a, d: Some(self.rows_of(d)?), x: Some(&x.buffer), b })
    }

    /// `self = diag(d) self`, for columns of `d`'s length stored one after another.
    pub(crate) fn scale_rows(&mut self, d: &Self) -> Result<()> {
        let d = self.rows_of(d)?;
        kernels::scale_rows(&self.handle, &mut self.buffer, d)
    }

    /// `x` is on the same device, but its handle may have other ranks.
    #[inline(never)]
    pub(crate) fn copy_window<U: Scalar>(&mut self, x: &Vector<U>, window: Window) -> Result<()> {
        self.handle.local().check_same("x", &x.handle.local())?;
        let _span =
            tracing::trace_span!("vector update", bytes = window.len * (size_of::<T>() + size_of::<U>()))
                .entered();
        kernels::copy(&self.handle, &mut self.buffer, &x.buffer, window)
    }

    fn rows_of<'d>(&self, d: &'d Self) -> Result<&'d Buffer<T>> {
        self.handle.check_same("d", &d.handle)?;
        assert!(self.len().is_multiple_of(d.len()), "whole columns");
        Ok(&d.buffer)
    }

    #[inline(never)]
    fn update(&mut self, update: Update<T>) -> Result<()> {
        let read = [update.d.is_some(), update.x.is_some(), update.b != T::zero()];
        let _span = span!("vector update", 1 + read.map(usize::from).iter().sum::<usize>(), self);
        kernels::update(&self.handle, &mut self.buffer, update)
    }

    /// A reduction whose result is real.
    fn measure(&self, reduction: Reduction<T>) -> Result<f64> {
        self.reduce(reduction).map(Number::real_part)
    }

    #[inline(never)]
    fn reduce(&self, reduction: Reduction<T>) -> Result<T::Wide> {
        let pair = matches!(reduction, Reduction::Dot(_));
        let _span = span!("vector sum", 1 + usize::from(pair), self);
        let largest = matches!(reduction, Reduction::Largest | Reduction::LargestReciprocal);
        let own = kernels::reduce(&self.handle, &self.buffer, reduction)?;
        if largest {
            self.handle.max_over_ranks(own.real_part()).map(Into::into)
        } else {
            self.handle.sums([own]).map(|[sum]| sum)
        }
    }
}
