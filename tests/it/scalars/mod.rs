//! Systems whose entries have imaginary parts. In a real type the same bodies run on the real parts.

mod algebra;
mod direct;
mod files;
mod krylov;
mod refusals;

use cudirect::{Complex, Handle, MultiVector, Scalar};

use crate::reference::Matrix;
use crate::support::{number, sines};

pub type Z = Complex<f64>;

/// As `T` holds it.
pub fn z<T: Scalar>(real: f64, imaginary: f64) -> Z {
    T::from_complex(Z::new(real, imaginary)).to_complex()
}

/// Numbers without a pattern.
pub fn waves<T: Scalar>(len: usize, seed: usize) -> Vec<Z> {
    sines(len, seed)
        .into_iter()
        .zip(sines(len, seed + 17))
        .map(|(real, imaginary)| z::<T>(real, imaginary))
        .collect()
}

pub fn columns<T: Scalar>(handle: &Handle, rows: usize, values: &[Z]) -> MultiVector<T> {
    let values = Vec::from_iter(values.iter().map(|&value| number(value)));
    MultiVector::from_slice(handle, (rows, values.len() / rows), rows, &values).unwrap()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Definite,
    Hermitian,
    Symmetric,
    General,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Definite, Self::Hermitian, Self::Symmetric, Self::General];

    /// A well-conditioned matrix of this kind and of no other, from a Laplacian. Unless it is definite, some unknowns
    /// come in pairs without a diagonal, which need pivots of 2 x 2 or exchanges of rows.
    pub fn matrix<T: Scalar>(self, laplacian: &Matrix) -> Matrix<Z> {
        let is_paired = |i: usize| self != Self::Definite && i % 14 >= 12 && (i | 1) < laplacian.shape.0;
        let mut all = laplacian.map(|i, j, value| {
            let (low, high) = (i.min(j), i.max(j));
            let link = Z::cis((3 * low + high) as f64)
                * if low % 2 == 0 && high == low + 1 && is_paired(i) { 0.0 } else { value };
            match self {
                _ if i == j && is_paired(i) => Z::ZERO,
                Self::Definite if i == j => (1.5 * value).into(),
                Self::Hermitian if i == j => (if i % 3 == 0 { -1.5 } else { 1.5 } * value).into(),
                _ if i == j => Z::cis(if T::IS_COMPLEX { i as f64 } else { 0.0 }) * 1.5 * value,
                _ => self.entry(i < j, link),
            }
        });
        for i in (0..laplacian.shape.0).filter(|&i| is_paired(i)) {
            all.entries.push((i, i ^ 1, self.entry(i % 2 == 0, Z::new(12.0, 5.0 - (i / 2 % 11) as f64))));
        }
        all.map(|_, _, value| z::<T>(value.re, value.im))
    }

    /// For the entry below the diagonal, or the one `above` it.
    fn entry(self, above: bool, below: Z) -> Z {
        match self {
            Self::Definite | Self::Hermitian if above => below.conj(),
            Self::General if above => below * Z::new(0.75, 0.25),
            _ => below,
        }
    }

    /// The fastest method that takes it.
    pub fn method(self) -> &'static str {
        match self {
            Self::Definite => "Cholesky",
            Self::General => "LU",
            _ => "LDLT",
        }
    }
}
