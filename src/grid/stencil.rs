//! The weights of a point's neighbours.

use crate::error::{Error, Result};

pub(super) const CENTRE: usize = 13;

/// The offsets along x, y and z that weight `k` belongs to.
pub(super) fn offset(k: usize) -> [isize; 3] {
    [k % 3, k / 3 % 3, k / 9].map(|digit| digit as isize - 1)
}

/// The difference in index that weight `k` reaches across.
pub(super) fn shift([nx, ny, _]: [usize; 3], k: usize) -> isize {
    let [dx, dy, dz] = offset(k);
    dx + nx as isize * (dy + ny as isize * dz)
}

/// A set of weights, with bit `k` for weight `k`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Reach(pub(super) u32);

impl Reach {
    pub(super) const ALL: Self = Self((1 << 27) - 1);
    /// The centre and the faces.
    pub(super) const STAR: Self = Self(1 << 4 | 1 << 10 | 7 << 12 | 1 << 16 | 1 << 22);

    pub(super) fn of(has: impl Fn(usize) -> bool) -> Self {
        Self((0..27).map(|k| u32::from(has(k)) << k).sum())
    }

    pub(super) fn has(self, k: usize) -> bool {
        self.0 >> k & 1 == 1
    }

    pub(super) fn weights(self) -> impl Iterator<Item = usize> {
        (0..27).filter(move |&k| self.has(k))
    }

    /// The smaller of the two sets that kernels are made for.
    pub(super) fn rounded(self) -> Self {
        if self.0 & !Self::STAR.0 == 0 { Self::STAR } else { Self::ALL }
    }
}

/// Constant weights for a point and its 26 neighbours, equal at opposite offsets.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stencil([f64; 27]);

impl Stencil {
    /// The weight of offset `(dx, dy, dz)` stands at `(dx + 1) + 3 (dy + 1) + 9 (dz + 1)`.
    pub fn new(weights: [f64; 27]) -> Result<Self> {
        if !weights.iter().all(|weight| weight.is_finite()) {
            return Err(Error::NotFinite { what: "the stencil", row: None });
        }
        match (0..CENTRE).find(|&k| weights[k] != weights[26 - k]) {
            Some(k) => Err(Error::InvalidArgument(format!(
                "the stencil is not symmetric: it has {} at offset {:?} but {} opposite",
                weights[k],
                offset(k),
                weights[26 - k]
            ))),
            None => Ok(Self(weights)),
        }
    }

    /// The negative Laplacian at unit spacing: 6 at the centre and -1 at the faces.
    pub fn seven_point() -> Self {
        Self::by_distance([6.0, -1.0, 0.0, 0.0])
    }

    /// The same with 44/13 at the centre, -3/13 at the faces, -3/26 at the edges, -1/13 at the corners.
    pub fn twenty_seven_point() -> Self {
        Self::by_distance([44.0 / 13.0, -3.0 / 13.0, -3.0 / 26.0, -1.0 / 13.0])
    }

    /// Every weight times `factor`.
    pub fn scaled(self, factor: f64) -> Result<Self> {
        Self::new(self.0.map(|weight| weight * factor))
    }

    /// The weights, in the order of [`Stencil::new`].
    pub fn weights(&self) -> [f64; 27] {
        self.0
    }

    fn by_distance(weights: [f64; 4]) -> Self {
        Self(std::array::from_fn(|k| weights[offset(k).iter().filter(|&&step| step != 0).count()]))
    }
}
