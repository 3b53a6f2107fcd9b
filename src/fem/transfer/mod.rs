//! Interpolation from a lower degree on the same mesh, and its transpose.
//!
//! Each free unknown of the higher degree belongs to the first element that has it, so it is
//! interpolated once and restricted once.

mod cpu;
mod cuda;

use super::space::Space;
use super::tensor::Matrix;
use crate::backend::{Buffer, Target};
use crate::error::Result;
use crate::real::Real;
use crate::vector::Vector;

/// In place of an unknown that is fixed or belongs to another element.
const NONE: u32 = u32::MAX;

pub(super) struct Transfer<T: Real> {
    coarse: Space,
    /// The unknown at each fine node of each element, or `NONE`.
    owned: Buffer<u32>,
    /// From the coarse nodes to the fine ones along an axis.
    values: Matrix<T>,
    launch: Option<cuda::Launch<T>>,
}

impl<T: Real> Transfer<T> {
    pub(super) fn new(fine: &Space, coarse: &Space) -> Result<Self> {
        let mut taken = vec![false; fine.unknowns()];
        taken[fine.fixed()].fill(true);
        let take = |&dof: &u32| if std::mem::replace(&mut taken[dof as usize], true) { NONE } else { dof };
        let owned: Vec<u32> = fine.0.element_dofs.iter().map(take).collect();
        let values = coarse.node_rule().values(&fine.node_rule()).cast();
        let launch = match fine.handle().enter()? {
            Target::Cpu(_) => None,
            Target::Cuda(call) => Some(cuda::Launch::new(&call, coarse, &values)?),
        };
        let owned = Buffer::from_slice(fine.handle().context(), &owned)?;
        Ok(Self { coarse: coarse.clone(), owned, values, launch })
    }

    /// Adds the interpolant of `coarse` to the free unknowns of `fine`.
    pub(super) fn prolong(&self, fine: &mut Vector<T>, coarse: &Vector<T>) -> Result<()> {
        match (self.coarse.handle().enter()?, &self.launch) {
            (Target::Cuda(call), Some(launch)) => {
                launch.prolong(&call, &self.owned, &mut fine.buffer, &coarse.buffer)
            }
            (_scope, _) => cpu::prolong(self, fine.buffer.host_mut(), coarse.buffer.host()),
        }
    }

    /// The transpose, which leaves zero at the fixed unknowns.
    pub(super) fn restrict(&mut self, coarse: &mut Vector<T>, fine: &Vector<T>) -> Result<()> {
        match (fine.handle().enter()?, &mut self.launch) {
            (Target::Cuda(call), Some(launch)) => {
                launch.restrict(&call, &self.owned, &mut coarse.buffer, &fine.buffer)
            }
            (_scope, _) => cpu::restrict(self, coarse.buffer.host_mut(), fine.buffer.host()),
        }
    }
}
