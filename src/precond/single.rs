//! Mixed precision.

use crate::error::Result;
use crate::handle::Handle;
use crate::operator::Preconditioner;
use crate::vector::Vector;

/// Runs an f32 preconditioner inside an f64 solver, which still reaches f64 accuracy.
#[derive(Debug)]
pub struct SinglePrecision<P> {
    inner: P,
    z: Vector<f32>,
    r: Vector<f32>,
}

impl<P: Preconditioner<f32>> SinglePrecision<P> {
    /// Wraps a preconditioner for vectors of `order` entries.
    pub fn new(handle: &Handle, order: usize, inner: P) -> Result<Self> {
        Ok(Self { inner, z: Vector::zeros(handle, order)?, r: Vector::zeros(handle, order)? })
    }
}

impl<P: Preconditioner<f32>> Preconditioner<f64> for SinglePrecision<P> {
    fn apply(&mut self, z: &mut Vector<f64>, r: &Vector<f64>) -> Result<()> {
        self.r.check_like("z", z)?;
        self.r.check_like("r", r)?;
        self.r.copy_from(r)?;
        self.inner.apply(&mut self.z, &self.r)?;
        z.copy_from(&self.z)
    }

    fn capturable(&self) -> bool {
        self.inner.capturable()
    }
}
