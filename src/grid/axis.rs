//! Coarsening and linear interpolation along one axis of any length.
//!
//! Coarse point `I` is fine point `2 I + 1`, so the lower boundary stays one spacing away on every
//! level. The upper one does not, and interpolation follows its true distance.

#[derive(Debug, Clone, Copy)]
pub(super) struct Axis {
    pub(super) len: usize,
    /// From the last point to the boundary, in spacings.
    gap: f64,
}

impl Axis {
    pub(super) fn finest(len: usize) -> Self {
        Self { len, gap: 1.0 }
    }

    /// An axis of one point stays as it is.
    pub(super) fn coarsened(self) -> Self {
        match self.len {
            1 => self,
            len => Self { len: len / 2, gap: (self.gap + (len % 2) as f64) / 2.0 },
        }
    }

    /// A short axis that ends like this one.
    pub(super) fn model(self) -> Self {
        Self { len: if self.len == 1 { 1 } else { 8 + self.len % 2 }, ..self }
    }

    /// What a last fine point beyond the last coarse one takes from it.
    pub(super) fn last_weight(self) -> f64 {
        self.gap / (1.0 + self.gap)
    }

    /// The fine points that a coarse one feeds, with the weights: a column of the prolongation.
    pub(super) fn children(self, coarse: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let centre = if self.len == 1 { 0 } else { 2 * coarse + 1 };
        let after = if centre + 2 == self.len { self.last_weight() } else { 0.5 };
        [(centre.wrapping_sub(1), 0.5), (centre, 1.0), (centre + 1, after)]
            .into_iter()
            .filter(move |&(fine, _)| fine < self.len)
    }

    /// The coarse points that feed a fine one, with the weights: a row of the prolongation.
    pub(super) fn parents(self, fine: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let (half, last) = (fine / 2, fine + 1 == self.len);
        let pair = if self.len == 1 || fine % 2 == 1 {
            [Some((half, 1.0)), None]
        } else {
            let before = if last { self.last_weight() } else { 0.5 };
            [(half > 0).then(|| (half - 1, before)), (!last).then_some((half, 0.5))]
        };
        pair.into_iter().flatten()
    }
}
