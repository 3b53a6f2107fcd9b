//! Interpolation from a lower degree on the same mesh, and its transpose.
//!
//! Each free unknown of the higher degree belongs to the first element that has it, so it is
//! interpolated once and restricted once. With several ranks, that is an element of its owner.

mod cuda;

use super::runs::in_runs;
use super::space::Space;
use super::tensor::{Matrix, Product, gather};
use crate::backend::{Buffer, NONE, Target};
use crate::error::Result;
use crate::ranks::{Factor, Halo};
use crate::real::Real;
use crate::vector::{Vector, Window};

pub(super) struct Transfer<T: Real> {
    elements: Elements<T>,
    /// With several ranks.
    exchange: Option<Exchange<T>>,
}

/// The work on this rank's elements.
struct Elements<T: Real> {
    coarse: Space,
    /// The coarse unknowns from this one on count as zero, and get zero.
    free: usize,
    /// The unknown at each fine node of each element, or `NONE`.
    owned: Buffer<u32>,
    /// From the coarse nodes to the fine ones along an axis.
    values: Matrix<T>,
    launch: Option<cuda::Launch<T>>,
}

/// Coarse vectors with their ghosts.
struct Exchange<T: Real> {
    halo: Halo<T>,
    /// Nothing writes its fixed entries.
    up: Vector<T>,
    down: Vector<T>,
}

impl<T: Real> Transfer<T> {
    pub(super) fn new(fine: &Space, coarse: &Space) -> Result<Self> {
        let (handle, mut taken) = (fine.handle(), vec![false; fine.reach()]);
        taken[fine.fixed().start..].fill(true);
        let take = |&dof: &u32| if std::mem::replace(&mut taken[dof as usize], true) { NONE } else { dof };
        let owned: Vec<u32> = fine.0.element_dofs.iter().map(take).collect();
        let values = coarse.node_rule().values(&fine.node_rule()).cast();
        let plan = coarse.0.ghosts.as_ref().map(|ghosts| &ghosts.free);
        let free = plan.map_or(coarse.fixed().start, |plan| coarse.unknowns() + plan.len());
        let launch = match handle.enter()? {
            Target::Cpu(_) => None,
            Target::Cuda(call) => Some(cuda::Launch::new(&call, coarse, free, &values)?),
        };
        let exchange = |plan| -> Result<_> {
            let halo = Halo::both_ways(handle, plan, coarse.unknowns())?;
            Ok(Exchange { halo, up: Vector::zeros(handle, free)?, down: Vector::zeros(handle, free)? })
        };
        let owned = Buffer::from_slice(handle.context(), &owned)?;
        let elements = Elements { coarse: coarse.clone(), free, owned, values, launch };
        Ok(Self { elements, exchange: plan.map(exchange).transpose()? })
    }

    /// Adds the interpolant of `coarse` to the free unknowns of `fine`.
    pub(super) fn prolong(&mut self, fine: &mut Vector<T>, coarse: &Vector<T>) -> Result<()> {
        let Some(Exchange { halo, up, .. }) = &mut self.exchange else {
            return self.elements.prolong(fine, coarse);
        };
        up.copy_window(coarse, Window::whole(self.elements.coarse.fixed().start))?;
        halo.fetch(&mut up.buffer, &coarse.buffer, |_| Ok(()))?;
        self.elements.prolong(fine, up)
    }

    /// The transpose. The fixed unknowns of `coarse` are zero, and stay so.
    pub(super) fn restrict(&mut self, coarse: &mut Vector<T>, fine: &Vector<T>) -> Result<()> {
        let Some(Exchange { halo, down, .. }) = &mut self.exchange else {
            return self.elements.restrict(coarse, fine);
        };
        self.elements.restrict(down, fine)?;
        coarse.copy_window(down, Window::whole(self.elements.coarse.fixed().start))?;
        halo.add_back(&mut coarse.buffer, &down.buffer, Factor::of(T::one()), |_| Ok(()))
    }
}

impl<T: Real> Elements<T> {
    fn prolong(&self, fine: &mut Vector<T>, coarse: &Vector<T>) -> Result<()> {
        match (self.coarse.handle().enter()?, &self.launch) {
            (Target::Cuda(call), Some(launch)) => {
                launch.prolong(&call, &self.owned, &mut fine.buffer, &coarse.buffer)
            }
            (_scope, _) => prolong_on_cpu(self, fine.buffer.host_mut(), coarse.buffer.host()),
        }
    }

    fn restrict(&mut self, coarse: &mut Vector<T>, fine: &Vector<T>) -> Result<()> {
        match (fine.handle().enter()?, &mut self.launch) {
            (Target::Cuda(call), Some(launch)) => {
                launch.restrict(&call, &self.owned, &mut coarse.buffer, &fine.buffer)
            }
            (_scope, _) => restrict_on_cpu(self, coarse.buffer.host_mut(), fine.buffer.host()),
        }
    }
}

fn prolong_on_cpu<T: Real>(elements: &Elements<T>, fine: &mut [T], coarse: &[T]) -> Result<()> {
    let Elements { coarse: space, free, owned, values, .. } = elements;
    let work = |product: &mut Product<T>, element, out: &mut [T]| {
        let local = gather(out, &coarse[..*free], space.dofs(element));
        let interpolated = product.apply([values; 3], local);
        out.copy_from_slice(interpolated);
        Ok(())
    };
    in_runs((space.elements(), values.rows.pow(3)), &Product::default(), work, |first, run| {
        let own = owned.host()[first..].iter().zip(run).filter(|&(&dof, _)| dof != NONE);
        own.for_each(|(&dof, &value)| fine[dof as usize] += value);
        Ok(())
    })
}

fn restrict_on_cpu<T: Real>(elements: &Elements<T>, coarse: &mut [T], fine: &[T]) -> Result<()> {
    let Elements { coarse: space, free, owned, values, .. } = elements;
    let (back, nodes) = (values.transposed(), values.rows.pow(3));
    let work = |(product, local): &mut (Product<T>, Vec<T>), element: usize, out: &mut [T]| {
        let local = gather(local, fine, &owned.host()[element * nodes..][..nodes]);
        out.copy_from_slice(product.apply([&back; 3], local));
        Ok(())
    };
    coarse.fill(T::zero());
    space.scatter(&(Product::default(), vec![T::zero(); nodes]), work, |dof, value| {
        if dof < *free {
            coarse[dof] += value;
        }
    })
}
