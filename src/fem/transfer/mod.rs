//! Interpolation from a lower degree on the same mesh, and its transpose.
//!
//! Each free unknown of the higher degree belongs to the first element that has it, so it is
//! interpolated once and restricted once. With several ranks, that is an element of its owner.

mod cuda;

use super::runs::in_runs;
use super::space::Space;
use super::tensor::{Matrix, Product, gather};
use crate::backend::cpu::map;
use crate::backend::{NONE, Target};
use crate::error::Result;
use crate::ranks::{Factor, Halo};
use crate::real::Real;
use crate::vector::{Vector, Window};

pub(super) struct Transfer<T: Real> {
    elements: Elements<T>,
    backend: Backend<T>,
    /// With several ranks.
    exchange: Option<Exchange<T>>,
}

/// The work on this rank's elements.
struct Elements<T: Real> {
    fine: Space,
    coarse: Space,
    /// The coarse unknowns from this one on count as zero, and get zero.
    free: usize,
    /// From the coarse nodes to the fine ones along an axis.
    values: Matrix<T>,
}

enum Backend<T: Real> {
    /// The unknown that each fine node of each element owns, or `NONE`.
    Cpu(Vec<u32>),
    Cuda(Box<cuda::Launch<T>>),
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
        let (handle, values) = (fine.handle(), coarse.node_rule().values(&fine.node_rule()).cast());
        let plan = coarse.0.ghosts.as_ref().map(|ghosts| &ghosts.free);
        let free = plan.map_or(coarse.fixed().start, |plan| coarse.unknowns() + plan.len());
        let backend = match handle.enter()? {
            Target::Cpu(_) => {
                let restriction = &fine.0.restriction;
                let is_owned =
                    |node: usize, dof: u32| (dof as usize) < fine.fixed().start && restriction.is_first(node);
                let mut owned = restriction.dofs().into_owned();
                map(&mut owned, 8, |node, dof| if is_owned(node, dof) { dof } else { NONE });
                Backend::Cpu(owned)
            }
            Target::Cuda(call) => Backend::Cuda(cuda::Launch::new(&call, coarse, &values)?.into()),
        };
        let exchange = |plan| -> Result<_> {
            let halo = Halo::both_ways(handle, plan, coarse.unknowns())?;
            Ok(Exchange { halo, up: Vector::zeros(handle, free)?, down: Vector::zeros(handle, free)? })
        };
        let elements = Elements { fine: fine.clone(), coarse: coarse.clone(), free, values };
        Ok(Self { elements, backend, exchange: plan.map(exchange).transpose()? })
    }

    /// Adds the interpolant of `coarse` to the free unknowns of `fine`.
    pub(super) fn prolong(&mut self, fine: &mut Vector<T>, coarse: &Vector<T>) -> Result<()> {
        let Some(Exchange { halo, up, .. }) = &mut self.exchange else {
            return self.backend.prolong(&self.elements, fine, coarse);
        };
        up.copy_window(coarse, Window::whole(self.elements.coarse.fixed().start))?;
        halo.fetch(&mut up.buffer, &coarse.buffer, |_| Ok(()))?;
        self.backend.prolong(&self.elements, fine, up)
    }

    /// The transpose. The fixed unknowns of `coarse` are zero, and stay so.
    pub(super) fn restrict(&mut self, coarse: &mut Vector<T>, fine: &Vector<T>) -> Result<()> {
        let Some(Exchange { halo, down, .. }) = &mut self.exchange else {
            return self.backend.restrict(&self.elements, coarse, fine);
        };
        self.backend.restrict(&self.elements, down, fine)?;
        coarse.copy_window(down, Window::whole(self.elements.coarse.fixed().start))?;
        halo.add_back(&mut coarse.buffer, &down.buffer, Factor::of(T::one()), |_| Ok(()))
    }
}

impl<T: Real> Backend<T> {
    fn prolong(&self, elements: &Elements<T>, fine: &mut Vector<T>, coarse: &Vector<T>) -> Result<()> {
        let (target, fine, coarse) = (elements.fine.handle().enter()?, &mut fine.buffer, &coarse.buffer);
        match self {
            Self::Cpu(owned) => prolong_on_cpu(elements, owned, fine.host_mut(), coarse.host()),
            Self::Cuda(launch) => launch.prolong(&target.expect_cuda(), elements, fine, coarse),
        }
    }

    fn restrict(&mut self, elements: &Elements<T>, coarse: &mut Vector<T>, fine: &Vector<T>) -> Result<()> {
        let (target, coarse, fine) = (elements.fine.handle().enter()?, &mut coarse.buffer, &fine.buffer);
        match self {
            Self::Cpu(owned) => restrict_on_cpu(elements, owned, coarse.host_mut(), fine.host()),
            Self::Cuda(launch) => launch.restrict(&target.expect_cuda(), elements, coarse, fine),
        }
    }
}

fn prolong_on_cpu<T: Real>(
    elements: &Elements<T>,
    owned: &[u32],
    fine: &mut [T],
    coarse: &[T],
) -> Result<()> {
    let Elements { coarse: space, free, values, .. } = elements;
    let (dofs, nodes) = (space.0.restriction.dofs(), space.nodes());
    let work = |product: &mut Product<T>, element: usize, out: &mut [T]| {
        let local = gather(out, &coarse[..*free], &dofs[element * nodes..][..nodes]);
        let interpolated = product.apply([values; 3], local);
        out.copy_from_slice(interpolated);
        Ok(())
    };
    in_runs((space.elements(), values.rows.pow(3)), &Product::default(), work, |first, run| {
        let own = owned[first..].iter().zip(run).filter(|&(&dof, _)| dof != NONE);
        own.for_each(|(&dof, &value)| fine[dof as usize] += value);
        Ok(())
    })
}

fn restrict_on_cpu<T: Real>(
    elements: &Elements<T>,
    owned: &[u32],
    coarse: &mut [T],
    fine: &[T],
) -> Result<()> {
    let Elements { coarse: space, free, values, .. } = elements;
    let (back, nodes) = (values.transposed(), values.rows.pow(3));
    let work = |(product, local): &mut (Product<T>, Vec<T>), element: usize, out: &mut [T]| {
        let local = gather(local, fine, &owned[element * nodes..][..nodes]);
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
