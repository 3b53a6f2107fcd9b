//! The names of the direct methods.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};

/// How [`SolverDirect`](crate::SolverDirect) factors a matrix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DirectMethod {
    /// `"Cholesky"`: for symmetric positive definite matrices, on the handle's device.
    Cholesky,
    /// `"LU_dense"`: LU with row pivoting of a dense copy, on the handle's device. It is the default, as in deal.II.
    #[default]
    LuDense,
    /// `"LU_host"`: sparse LU with row pivoting on the host. Each solve moves its vectors.
    LuHost,
    /// `"QR_host"`: sparse QR on the host. It takes several times as long as LU, and is stable where LU's entries grow.
    QrHost,
    /// `"auto"`: the fastest of these that solves the system, or CG with algebraic multigrid where the factor of a
    /// positive definite matrix does not fit. [`Factors::method`](crate::Factors::method) tells which it took.
    Auto,
}

impl DirectMethod {
    /// Every method that `Auto` chooses from.
    pub const ALL: &'static [Self] = &[Self::Cholesky, Self::LuDense, Self::LuHost, Self::QrHost];

    /// The name that [`FromStr`] reads, in any case and with or without the underscore.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cholesky => "Cholesky",
            Self::LuDense => "LU_dense",
            Self::LuHost => "LU_host",
            Self::QrHost => "QR_host",
            Self::Auto => "auto",
        }
    }
}

impl FromStr for DirectMethod {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let is_named =
            |method: &Self| method.name().replace('_', "").eq_ignore_ascii_case(&name.replace('_', ""));
        let all = Self::ALL.iter().copied().chain([Self::Auto]);
        all.clone().find(is_named).ok_or_else(|| {
            let known: Vec<&str> = all.map(Self::name).collect();
            Error::UnknownMethod { name: name.to_owned(), known: known.join(", ") }
        })
    }
}

impl AsRef<str> for DirectMethod {
    fn as_ref(&self) -> &str {
        self.name()
    }
}

impl fmt::Display for DirectMethod {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}
