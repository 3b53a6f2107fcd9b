//! The tentative prolongation `T`: on each aggregate, an orthonormal basis of the modes.

mod cpu;
mod cuda;

use super::aggregate::Aggregates;
use super::patterns::{expand, transpose};
use crate::backend::{Buffer, Target};
use crate::csr::Pattern;
use crate::error::Result;
use crate::handle::Handle;
use crate::vector::Vector;

/// A mode with no more than this share of its norm outside the earlier ones gets a column of zeros.
const DEPENDENT: f64 = 1e-8;

pub(super) struct Tentative {
    pub(super) pattern: Pattern,
    /// The nodes of each aggregate.
    members: Pattern,
    /// Rows in a node.
    block: usize,
    modes: usize,
}

impl Tentative {
    pub(super) fn new(handle: &Handle, aggregates: &Aggregates, block: usize, modes: usize) -> Result<Self> {
        let members = transpose(handle, &expand(handle, aggregates.labels(), [1, 1])?)?.0;
        Ok(Self { pattern: expand(handle, aggregates.labels(), [block, modes])?, members, block, modes })
    }

    /// The values of `T`, and the coarse modes that it maps to these.
    pub(super) fn fit(&self, modes: &Vector<f64>) -> Result<(Vector<f64>, Vector<f64>)> {
        let handle = modes.handle();
        let mut values = Vector::zeros(handle, self.pattern.indices.len())?;
        let mut coarse = Vector::zeros(handle, self.pattern.shape.1 * self.modes)?;
        let out = [&mut values.buffer, &mut coarse.buffer];
        match handle.enter()? {
            Target::Cpu(_) => cpu::fit(self, modes.buffer.host(), out.map(Buffer::host_mut)),
            Target::Cuda(call) => cuda::fit(&call, self, &modes.buffer, out)?,
        }
        Ok((values, coarse))
    }
}
