//! A rank's share of a multigrid level, which does exactly what the level of one rank would.

use std::sync::Arc;

use super::partition::{Partition, Region};
use super::spread::Spread;
use crate::backend::Buffer;
use crate::error::Result;
use crate::grid::axis::Axis;
use crate::grid::coefficients::Coefficients;
use crate::grid::stored::Stored;
use crate::grid::weights::Weights;
use crate::grid::{galerkin, level};
use crate::handle::Handle;
use crate::multigrid::{Level, Steps};
use crate::precond::Gather;
use crate::precond::chebyshev::positive_reciprocals;
use crate::real::Real;
use crate::vector::{Vector, Window};

/// Layers of ghosts. A level's two products and its transfer each invalidate one. The fourth is needed at the upper
/// end because the last layer has its own step length, and at the lower one because a box must start at an even point.
const MARGIN: usize = 4;
/// A level with thin parts is gathered if it has at most so many points.
const SMALL: usize = 1 << 18;

pub(in crate::grid) struct Share<T: Real> {
    pub(in crate::grid) handle: Handle,
    pub(in crate::grid) partition: Partition,
    /// The weights of the whole level.
    pub(in crate::grid) weights: Weights,
    /// The stored weights of this rank's points, those towards other ranks included.
    pub(in crate::grid) stored: Option<Arc<Stored<T>>>,
}

impl<T: Real> Share<T> {
    /// Once ghosts would come from beyond a rank's neighbours, it is cheaper for each rank to do all the rest.
    pub(in crate::grid) fn is_worth_splitting(&self) -> bool {
        self.partition.thinnest() >= MARGIN || self.weights.points() > SMALL
    }

    /// The level, and the share of the next.
    pub(in crate::grid) fn coarsen(
        &self,
        axes: [Axis; 3],
        new_level: level::New<T>,
    ) -> Result<(Level<'static, T>, Self)> {
        let Self { handle, partition, weights, stored } = self;
        let (own, below, local) = (partition.own, partition.coarsened(), handle.local());
        let wide = Region::new([0, 1, 2].map(|axis| {
            own.start[axis].saturating_sub(MARGIN - 1) / 2 * 2
                ..(own.range(axis).end + MARGIN).min(axes[axis].len)
        }));
        let wide_axes = [0, 1, 2].map(|axis| axes[axis].shortened(wide.size[axis]));
        let wide_below =
            Region { start: wide.start.map(|at| at / 2), size: wide_axes.map(|axis| axis.coarsened().len) };
        let (mut fine, coarse) =
            (Spread::new(handle, partition, &[wide])?, Spread::new(handle, &below, &[wide_below])?);

        let widen =
            |stored: &Arc<Stored<T>>| by_layer(stored, wide, |to, from| fine.widen(to, from, || Ok(())));
        let stored = stored.as_ref().map(widen).transpose()?;
        let a = Coefficients {
            handle: local.clone(),
            weights: Weights { size: wide.size, ..weights.clone() },
            stored,
        };
        if let Some(stored) = &a.stored {
            // The level would name the row by its place in the wide box.
            let number = |row: usize| partition.whole().index(wide.point(row));
            handle
                .agree(positive_reciprocals(&stored.diagonal()?).map_err(|error| error.renumbered(number)))?;
        }
        let inner = new_level(&a, wide_axes, handle)?.into_steps();
        let crop = |stored: Arc<Stored<T>>| by_layer(&stored, below.own, |to, from| coarse.crop(to, from));
        let stored = galerkin::stored(a.stored, wide_axes)?.map(crop).transpose()?;

        let [b, x, under] = [wide, wide, wide_below].map(|region| Vector::zeros(&local, region.points()));
        let steps = Widened { inner, fine, coarse, b: b?, x: x?, under: under? };
        let level = Level::from_steps(handle, own.points(), below.own.points(), steps);
        Ok((
            level,
            Self {
                handle: handle.clone(),
                partition: below,
                weights: galerkin::classes(weights, axes),
                stored,
            },
        ))
    }

    /// The whole level on each rank, and what brings its vectors there.
    pub(in crate::grid) fn gather(self) -> Result<(Coefficients<T>, Gather)> {
        let Self { handle, partition, weights, stored } = self;
        let places = (0..partition.own.points()).map(|row| partition.number(row));
        let mut gather = Gather::new(&handle, weights.points(), places)?;
        let whole = |own: Arc<Stored<T>>| -> Result<_> {
            let mut whole = Stored::zeros(&handle.local(), weights.size, own.reach)?;
            gather.run(&mut whole.layers, &own.layers)?;
            Ok(Arc::new(whole))
        };
        let stored = stored.map(whole).transpose()?;
        Ok((Coefficients { handle: handle.local(), weights, stored }, gather))
    }
}

/// The weights on another box, where `carry` takes each layer.
fn by_layer<T: Real>(
    stored: &Stored<T>,
    region: Region,
    mut carry: impl FnMut(&mut Buffer<T>, &Buffer<T>) -> Result<()>,
) -> Result<Arc<Stored<T>>> {
    let local = stored.layers.handle().local();
    let mut moved = Stored::zeros(&local, region.size, stored.reach)?;
    let (mut to, mut from) =
        (Vector::zeros(&local, moved.points())?, Vector::zeros(&local, stored.points())?);
    for layer in 0..stored.layer_count() {
        from.copy_window(&stored.layers, Window { from: layer * from.len(), ..Window::whole(from.len()) })?;
        carry(&mut to.buffer, &from.buffer)?;
        moved.layers.copy_window(&to, Window { to: layer * to.len(), ..Window::whole(to.len()) })?;
    }
    Ok(Arc::new(moved))
}

/// A level on the rank's box with its margin. The iterate stays valid far enough into the margin that the way down and
/// the way up each need one halo exchange.
struct Widened<T: Real> {
    inner: Box<dyn Steps<T>>,
    fine: Spread<T>,
    coarse: Spread<T>,
    b: Vector<T>,
    x: Vector<T>,
    /// The coarse `b` on the way down, and the coarse `x` on the way up.
    under: Vector<T>,
}

impl<T: Real> Steps<T> for Widened<T> {
    fn descend(&mut self, _: &mut Vector<T>, b: &Vector<T>, coarse_b: &mut Vector<T>) -> Result<()> {
        self.fine.widen(&mut self.b.buffer, &b.buffer, || Ok(()))?;
        self.inner.descend(&mut self.x, &self.b, &mut self.under)?;
        self.coarse.crop(&mut coarse_b.buffer, &self.under.buffer)
    }

    fn ascend(&mut self, x: &mut Vector<T>, _: &Vector<T>, coarse_x: &Vector<T>) -> Result<()> {
        self.coarse.widen(&mut self.under.buffer, &coarse_x.buffer, || Ok(()))?;
        self.inner.ascend(&mut self.x, &self.b, &self.under)?;
        self.fine.crop(&mut x.buffer, &self.x.buffer)
    }

    fn capturable(&self) -> bool {
        false
    }
}
