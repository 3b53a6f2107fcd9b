//! Coarsening and linear interpolation along one axis of any length.
//!
//! Coarse point `I` is fine point `2 I + 1`, so the lower boundary stays one spacing away on every
//! level. The upper one does not, and interpolation follows its true distance. Towards an insulated end
//! it is constant.

use crate::backend::cuda::{Source, device_struct, source};
use crate::real::Real;

pub(super) static AXIS_HEADER: Source = source!("axis.cuh");

device_struct! {
    /// [`Axis::end_weights`] for a kernel.
    pub(super) struct Ends<T> { first: T, last: T }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Axis {
    pub(super) len: usize,
    /// From the last point to the boundary, in spacings.
    gap: f64,
    /// At the lower and the upper end.
    insulated: [bool; 2],
}

impl Axis {
    pub(super) fn finest(len: usize, insulated: [bool; 2]) -> Self {
        Self { len, gap: 1.0, insulated }
    }

    /// An axis of one point stays as it is.
    pub(super) fn coarsened(self) -> Self {
        match self.len {
            1 => self,
            len => Self { len: len / 2, gap: (self.gap + (len % 2) as f64) / 2.0, ..self },
        }
    }

    /// A rank's stretch of it, which starts at an even point. Its end weights are wrong at a cut, where only ghosts
    /// lie.
    pub(super) fn shortened(self, len: usize) -> Self {
        Self { len, ..self }
    }

    /// A short axis that ends like this one.
    pub(super) fn model(self) -> Self {
        Self { len: if self.len == 1 { 1 } else { 8 + self.len % 2 }, ..self }
    }

    /// The interpolation weights of the first and the last fine point, where those have a coarse neighbour on one side
    /// only.
    fn end_weights(self) -> [f64; 2] {
        let [first, last] = self.insulated;
        [if first { 1.0 } else { 0.5 }, if last { 1.0 } else { self.gap / (1.0 + self.gap) }]
    }

    pub(super) fn ends<T: Real>(self) -> Ends<T> {
        let [first, last] = self.end_weights().map(T::of);
        Ends { first, last }
    }

    /// What a fine point between coarse ones takes from each.
    fn share(self, fine: usize) -> f64 {
        match fine {
            0 => self.end_weights()[0],
            _ if fine == self.len - 1 => self.end_weights()[1],
            _ => 0.5,
        }
    }

    /// The fine points that a coarse one feeds, with the weights: a column of the prolongation.
    pub(super) fn children(self, coarse: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let centre = if self.len == 1 { 0 } else { 2 * coarse + 1 };
        let before = centre.wrapping_sub(1);
        [(before, self.share(before)), (centre, 1.0), (centre + 1, self.share(centre + 1))]
            .into_iter()
            .filter(move |&(fine, _)| fine < self.len)
    }

    /// The coarse points that feed a fine one, with the weights: a row of the prolongation.
    pub(super) fn parents(self, fine: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let (half, last) = (fine / 2, fine + 1 == self.len);
        let pair = if self.len == 1 || fine % 2 == 1 {
            [Some((half, 1.0)), None]
        } else {
            let share = self.share(fine);
            [(half > 0).then(|| (half - 1, share)), (!last).then_some((half, share))]
        };
        pair.into_iter().flatten()
    }
}
