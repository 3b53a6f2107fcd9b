//! Weights that are stored for each point.
//!
//! A point holds its centre and the weights towards later points, each in a layer of its own. The
//! others are read where their mirror image is stored. Weights that leave the whole box are zero,
//! and those that only leave a rank's part of it are never used there.

use super::stencil::{CENTRE, Reach};
use super::weights::neighbour;
use crate::backend::cuda::{Source, device_struct, source};
use crate::error::Result;
use crate::handle::Handle;
use crate::real::Real;
use crate::vector::{Vector, Window};

pub(super) static STORED_HEADER: Source = source!("stored.cuh");

device_struct! {
    /// The points of a box along each axis.
    #[derive(Clone, Copy)]
    pub(super) struct Size { len: [u32; 3] }
}

impl Size {
    pub(super) fn of(size: [usize; 3]) -> Self {
        Self { len: size.map(|len| len as u32) }
    }
}

#[derive(Debug)]
pub(super) struct Stored<T: Real> {
    pub(super) size: [usize; 3],
    /// The weights that may be other than zero.
    pub(super) reach: Reach,
    pub(super) layers: Vector<T>,
}

impl<T: Real> Stored<T> {
    pub(super) fn zeros(handle: &Handle, size: [usize; 3], reach: Reach) -> Result<Self> {
        let len = layer_count(reach) * size.iter().product::<usize>();
        handle.context().require_memory("the stored weights", len as u128 * size_of::<T>() as u128)?;
        Ok(Self { size, reach, layers: Vector::zeros(handle, len)? })
    }

    pub(super) fn points(&self) -> usize {
        self.size.iter().product()
    }

    pub(super) fn layer_count(&self) -> usize {
        layer_count(self.reach)
    }

    /// Where the layer of weight `k`, or of its mirror image, starts.
    pub(super) fn start_of(&self, k: usize) -> usize {
        let before = self.reach.rounded().0 >> CENTRE & ((1 << k.abs_diff(CENTRE)) - 1);
        before.count_ones() as usize * self.points()
    }

    /// Weight `k` of the point with this index and position, for a CPU kernel.
    pub(super) fn host_weight(&self, index: usize, point: [usize; 3], k: usize) -> T {
        match neighbour(self.size, point, k).filter(|_| self.reach.has(k)) {
            Some(other) => self.layers.buffer.host()[self.start_of(k) + index.min(other)],
            None => T::zero(),
        }
    }

    pub(super) fn diagonal(&self) -> Result<Vector<T>> {
        let mut diagonal = Vector::zeros(self.layers.handle(), self.points())?;
        diagonal.copy_window(&self.layers, Window::whole(self.points()))?;
        Ok(diagonal)
    }

    /// The weights times `scale`, in any precision.
    pub(super) fn scaled<U: Real>(&self, scale: f64) -> Result<Stored<U>> {
        let mut copy = Stored::zeros(self.layers.handle(), self.size, self.reach)?;
        copy.layers.copy_window(&self.layers, Window { scale, ..Window::whole(self.layers.len()) })?;
        Ok(copy)
    }
}

fn layer_count(reach: Reach) -> usize {
    (reach.rounded().0 >> CENTRE).count_ones() as usize
}
