//! The real and imaginary parts of a vector.

use super::Vector;
use crate::backend::cuda::{Grid, kernels};
use crate::backend::{Target, cpu};
use crate::error::Result;
use crate::real::Real;
use crate::scalar::Scalar;

kernels! {
    source!("parts.cu"), [scalar = T];
    fn join(n: usize, y: &Out<T>, real: &In<T::Real>, imaginary: &In<T::Real>);
    fn split(n: usize, x: &In<T>, real: &Out<T::Real>, imaginary: &Out<T::Real>);
    fn conjugate_all(n: usize, y: &Out<T>);
}

impl<T: Scalar> Vector<T> {
    /// `self = conj(self)`.
    #[inline(never)]
    pub fn conjugate(&mut self) -> Result<()> {
        let (n, y) = (self.len(), &mut self.buffer);
        match self.handle.enter()? {
            _ if !T::IS_COMPLEX => {}
            Target::Cpu(_) => cpu::map(y.host_mut(), 1, |_, old| old.conjugate()),
            Target::Cuda(call) => {
                // SAFETY: `y` has `n` entries.
                unsafe { kernel::conjugate_all(&call, Grid::Threads(n), n, &call.write(y)) }?;
            }
        }
        Ok(())
    }

    /// `self = real + i imaginary`. A real vector takes the first alone.
    #[inline(never)]
    pub fn copy_from_parts(&mut self, real: &Vector<T::Real>, imaginary: &Vector<T::Real>) -> Result<()> {
        self.check_parts(real, imaginary)?;
        let (n, y, parts) = (self.len(), &mut self.buffer, [&real.buffer, &imaginary.buffer]);
        match self.handle.enter()? {
            Target::Cpu(_) => {
                let [real, imaginary] = parts.map(|part| part.host());
                cpu::map(y.host_mut(), 1, |i, _| {
                    T::from_parts(Real::widen(real[i]), Real::widen(imaginary[i]))
                });
            }
            Target::Cuda(call) => {
                let [real, imaginary] = parts.map(|part| call.read(part));
                // SAFETY: all three have `n` entries.
                unsafe { kernel::join(&call, Grid::Threads(n), n, &call.write(y), &real, &imaginary) }?;
            }
        }
        Ok(())
    }

    /// Enqueues copies of its two parts.
    #[inline(never)]
    pub fn copy_to_parts(&self, real: &mut Vector<T::Real>, imaginary: &mut Vector<T::Real>) -> Result<()> {
        self.check_parts(real, imaginary)?;
        let (n, x) = (self.len(), &self.buffer);
        match self.handle.enter()? {
            Target::Cpu(_) => {
                let x = x.host();
                cpu::map(real.buffer.host_mut(), 1, |i, _| x[i].convert());
                cpu::map(imaginary.buffer.host_mut(), 1, |i, _| Real::of(x[i].imaginary_part()));
            }
            Target::Cuda(call) => {
                let (real, imaginary) = (call.write(&mut real.buffer), call.write(&mut imaginary.buffer));
                // SAFETY: all three have `n` entries.
                unsafe { kernel::split(&call, Grid::Threads(n), n, &call.read(x), &real, &imaginary) }?;
            }
        }
        Ok(())
    }

    fn check_parts(&self, real: &Vector<T::Real>, imaginary: &Vector<T::Real>) -> Result<()> {
        self.check_like("the real part", real)?;
        self.check_like("the imaginary part", imaginary)
    }
}
